"""The whole pipelines and the boosters with categories on which the benchmarks run."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from onnxmltools.convert.lightgbm.operator_converters.LightGbm import convert_lightgbm
from onnxmltools.convert.xgboost.operator_converters.XGBoost import convert_xgboost
from skl2onnx import convert_sklearn, update_registered_converter
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from skl2onnx.common.shape_calculator import calculate_linear_classifier_output_shapes
from sklearn import preprocessing
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier, LocalOutlierFactor
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, SVR, OneClassSVM
from workloads import classes, table
from xgboost import XGBClassifier

NUMBERS = [f"n{i}" for i in range(12)]
LEVELS = {
    **{"sex": 2, "plan": 4, "channel": 7, "month": 12},
    **{"job": 20, "device": 30, "state": 50, "city": 200},
}


class PipelineWorkload(NamedTuple):
    model: bytes  # skl2onnx's export; empty where it has none that is right
    feeds: dict[str, np.ndarray]  # rows that training did not see
    frame: pd.DataFrame | None  # the same rows, if the model takes columns
    estimator: Any


def customers(seed: int, train: int = 8_000) -> tuple[pd.DataFrame, np.ndarray, pd.DataFrame]:
    """12 columns of numbers with gaps, and 8 of text. One new row in 200 has an unknown city."""
    x, y, rows = table(seed, train, len(NUMBERS))
    rng = np.random.default_rng(seed + 1)
    frame = pd.DataFrame(np.vstack([x, rows]), columns=NUMBERS)
    frame = frame.mask(rng.random(frame.shape) < 0.03)
    for name, count in LEVELS.items():
        share = 1 / np.arange(1, count + 1)
        codes = rng.choice(count, len(frame), p=share / share.sum())
        frame[name] = np.array([f"{name} {i}" for i in range(count)], dtype=object)[codes]
        y = y + rng.standard_normal(count)[codes[:train]]
    frame.loc[train::200, "city"] = "Zürich"
    return frame[:train], y, frame[train:].reset_index(drop=True)


def export(pipeline: Any, feeds: dict[str, np.ndarray]) -> bytes:
    choices = {"nocl": [True, False], "zipmap": [True, False, "columns"]}
    shapes = calculate_linear_classifier_output_shapes
    for kind, converter in ((XGBClassifier, convert_xgboost), (LGBMClassifier, convert_lightgbm)):
        update_registered_converter(kind, kind.__name__, shapes, converter, options=choices)
    types = [
        (name, (StringTensorType if x.dtype == object else FloatTensorType)([None, x.shape[1]]))
        for name, x in feeds.items()
    ]
    options = {"zipmap": False} if is_classifier(pipeline) else None
    opsets = {"": 18, "ai.onnx.ml": 3}
    model = convert_sklearn(pipeline, initial_types=types, target_opset=opsets, options=options)
    return model.SerializeToString()


def on_columns(seed: int, last: Any, one_hot: bool = True) -> PipelineWorkload:
    """Imputes and scales the numbers, encodes the text, and then runs `last`."""
    x, y, rows = customers(seed)
    encoder = (
        preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        if one_hot
        else preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    )
    numbers = make_pipeline(SimpleImputer(), preprocessing.StandardScaler())
    columns = ColumnTransformer([("numbers", numbers, NUMBERS), ("text", encoder, list(LEVELS))])
    feeds = {
        name: np.ascontiguousarray(rows[[name]].to_numpy(object if name in LEVELS else np.float32))
        for name in rows
    }
    pipeline = make_pipeline(columns, last).fit(x, classes(y, 2))
    return PipelineWorkload(export(pipeline, feeds), feeds, rows, pipeline)


def on_categories(seed: int, booster: Any, cities: int = 0, **fit: Any) -> PipelineWorkload:
    """A booster that splits on categories itself. All are known, for XGBoost takes no others."""
    x, y, rows = customers(seed, 2 * cities or 8_000)
    if cities:  # so many, in place of the usual ones
        rng = np.random.default_rng(seed)
        codes = rng.integers(cities, size=len(x) + len(rows))
        names = np.array([f"city {i}" for i in range(cities)], dtype=object)[codes]
        x, rows = x.assign(city=names[: len(x)]), rows.assign(city=names[len(x) :])
        y = y + rng.standard_normal(cities)[codes[: len(x)]]
    kinds = {name: pd.CategoricalDtype(sorted(set(x[name]))) for name in LEVELS}
    known = {name: rows[name].where(rows[name].isin(x[name]), f"{name} 0") for name in LEVELS}
    booster.fit(x.astype(kinds), classes(y, 2), **fit)
    return PipelineWorkload(b"", {}, rows.assign(**known).astype(kinds), booster)


def on_matrix(
    seed: int,
    *steps: Any,
    labels: int = 0,
    train: int = 4_000,
    batch: int = 10_000,
    width: int = 20,
) -> PipelineWorkload:
    x, y, rows = table(seed, train, width)
    pipeline = make_pipeline(*steps).fit(x, classes(y, labels) if labels else y)
    return PipelineWorkload(export(pipeline, {"X": rows}), {"X": rows[:batch]}, None, pipeline)


def forest(trees: int) -> RandomForestClassifier:
    return RandomForestClassifier(trees, max_depth=12, random_state=0)


BOOSTING = {"n_estimators": 300, "learning_rate": 0.05, "n_jobs": 1}
WORKLOADS: dict[str, Callable[[int], PipelineWorkload]] = {
    "onehot_logistic": lambda seed: on_columns(seed, LogisticRegression(max_iter=300)),
    "onehot_mlp": lambda seed: on_columns(
        seed, MLPClassifier((64, 32), max_iter=10, random_state=0)
    ),
    "onehot_xgb": lambda seed: on_columns(seed, XGBClassifier(max_depth=6, **BOOSTING)),
    "ordinal_lgb": lambda seed: on_columns(seed, LGBMClassifier(verbose=-1, **BOOSTING), False),
    "onehot_rf": lambda seed: on_columns(seed, forest(100)),
    "calibrated": lambda seed: on_matrix(
        seed, CalibratedClassifierCV(forest(30), method="isotonic", cv=3), labels=2
    ),
    "ovr_rf": lambda seed: on_matrix(seed, OneVsRestClassifier(forest(20)), labels=5),
    "ovo_linear": lambda seed: on_matrix(seed, OneVsOneClassifier(LogisticRegression()), labels=10),
    "poly_ridge": lambda seed: on_matrix(
        seed, preprocessing.StandardScaler(), preprocessing.PolynomialFeatures(2), Ridge()
    ),
    "kbins_logistic": lambda seed: on_matrix(
        seed,
        preprocessing.KBinsDiscretizer(10, encode="onehot-dense", strategy="uniform"),
        LogisticRegression(max_iter=300),
        labels=3,
    ),
}
CATEGORY_WORKLOADS: dict[str, Callable[[int], PipelineWorkload]] = {
    "xgb_categories": lambda seed: on_categories(
        seed, XGBClassifier(max_depth=6, enable_categorical=True, **BOOSTING)
    ),
    "lgb_categories": lambda seed: on_categories(seed, LGBMClassifier(verbose=-1, **BOOSTING)),
    "hgb_categories": lambda seed: on_categories(
        seed, HistGradientBoostingClassifier(max_iter=300)
    ),
    "catboost_categories": lambda seed: on_categories(
        seed,
        CatBoostClassifier(iterations=300, thread_count=1, verbose=0, allow_writing_files=False),
        cat_features=list(LEVELS),
    ),
    "catboost_many_categories": lambda seed: on_categories(
        seed,
        CatBoostClassifier(iterations=300, thread_count=1, verbose=0, allow_writing_files=False),
        cities=50_000,
        cat_features=list(LEVELS),
    ),
}


def on_samples(*steps: Any, train: int, labels: int = 0) -> Callable[..., PipelineWorkload]:
    """A model that keeps its training rows. `scale` multiplies their number."""
    return lambda seed, scale=1, width=20: on_matrix(
        seed, *steps, labels=labels, train=train * scale, batch=1_000, width=width
    )


SAMPLE_WORKLOADS = {
    "svc": on_samples(preprocessing.StandardScaler(), SVC(probability=True), train=3_000, labels=3),
    "svr": on_samples(preprocessing.StandardScaler(), SVR(), train=3_000),
    "one_class_svm": on_samples(OneClassSVM(), train=3_000),
    "knn": on_samples(
        preprocessing.StandardScaler(), KNeighborsClassifier(), train=4_000, labels=3
    ),
    "lof": on_samples(LocalOutlierFactor(novelty=True), train=4_000),
}
