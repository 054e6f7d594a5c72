"""The other engines that can run a workload's estimator, each on one thread."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

# Takes rows, and returns what the ONNX model has as its last output.
Predict = Callable[[np.ndarray], np.ndarray]


def library_of(estimator: Any) -> str:
    names = {"xgboost": "XGBoost", "lightgbm": "LightGBM", "catboost": "CatBoost"}
    return names.get(type(estimator).__module__.split(".")[0], "scikit-learn")


def training_library(estimator: Any) -> Predict:
    library = library_of(estimator)
    if library == "XGBoost":
        return estimator.get_booster().inplace_predict
    if library == "LightGBM":
        return lambda rows: estimator.booster_.predict(rows, num_threads=1)
    if library == "CatBoost":
        return lambda rows: estimator.predict(rows, thread_count=1)
    methods = ("predict_proba", "decision_function", "predict")
    return next(getattr(estimator, name) for name in methods if hasattr(estimator, name))


def onedal(estimator: Any) -> Predict | None:
    import daal4py
    from daal4py.mb import convert_model

    if library_of(estimator) == "scikit-learn":
        return None
    daal4py.daalinit(1)
    model = convert_model(estimator)
    return model.predict_proba if hasattr(estimator, "predict_proba") else model.predict


def tl2cgen(estimator: Any) -> Predict | None:
    import tl2cgen as compiler
    import treelite

    library = library_of(estimator)
    if library == "CatBoost" or type(estimator).__name__ == "IsolationForest":
        return None
    if library == "XGBoost":
        model = treelite.frontend.from_xgboost(estimator.get_booster())
    elif library == "LightGBM":
        model = treelite.frontend.from_lightgbm(estimator.booster_)
    else:
        model = treelite.sklearn.import_model(estimator)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.so")
        compiler.export_lib(model, "gcc", path, params={"parallel_comp": 16})
        predictor = compiler.Predictor(path, nthread=1)
    return lambda rows: predictor.predict(compiler.DMatrix(rows))


def lleaves(estimator: Any) -> Predict | None:
    import lleaves as compiler

    if library_of(estimator) != "LightGBM":
        return None
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.txt")
        estimator.booster_.save_model(path)
        model = compiler.Model(str(path))
        model.compile()
    return lambda rows: model.predict(rows, n_jobs=1)


def ydf(estimator: Any) -> Predict | None:
    """YDF reads no other library's models, so the trees are copied into one of its own.

    Its fast engines give a feature one value for missing. Each feature therefore comes twice:
    with NaN as the lowest number, and as the highest.
    """
    import ydf as engine
    from ydf import tree

    if library_of(estimator) != "XGBoost" or getattr(estimator, "n_classes_", 2) > 2:
        return None
    booster, width = estimator.get_booster(), estimator.n_features_in_

    def columns(rows: np.ndarray) -> dict[str, np.ndarray]:
        both = np.vstack([np.fmax(rows.T, -1e30), np.fmin(rows.T, 1e30)])
        return {f"x{i}": column for i, column in enumerate(np.ascontiguousarray(both))}

    sample = np.random.default_rng(0).standard_normal((200, width), np.float32)
    learner = engine.GradientBoostedTreesLearner(
        label="y", task=engine.Task.REGRESSION, num_trees=1
    )
    model = learner.train(columns(sample) | {"y": sample[:, 0].copy()}, verbose=0)
    places = {feature.name: feature.column_idx for feature in model.input_features()}

    def copied(node: dict[str, Any]) -> Any:
        if "leaf" in node:
            return tree.Leaf(tree.RegressionValue(num_examples=1, value=node["leaf"]))
        children = {child["nodeid"]: copied(child) for child in node["children"]}
        column = int(node["split"][1:]) + width * (node["missing"] == node["no"])
        condition = tree.NumericalHigherThanCondition(
            missing=False,
            score=0,
            attribute=places[f"x{column}"],
            threshold=node["split_condition"],
        )
        return tree.NonLeaf(
            None, condition, pos_child=children[node["no"]], neg_child=children[node["yes"]]
        )

    for text in booster.get_dump(dump_format="json"):
        model.add_tree(tree.Tree(copied(json.loads(text))))
    model.remove_tree(0)
    base = (
        booster.inplace_predict(sample, predict_type="margin")[0]
        - model.predict(columns(sample))[0]
    )

    def predict(rows: np.ndarray) -> np.ndarray:
        margins = model.predict(columns(rows), num_threads=1) + base
        return 1 / (1 + np.exp(-margins)) if hasattr(estimator, "predict_proba") else margins

    return predict


# Each returns None for an estimator that it does not cover.
ENGINES: dict[str, Callable[[Any], Predict | None]] = {
    "oneDAL": onedal,
    "YDF": ydf,
    "tl2cgen": tl2cgen,
    "lleaves": lleaves,
}
