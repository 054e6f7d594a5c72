"""Records small models of an old release of XGBoost or LightGBM, with that release's answers.

    pip install numpy==1.23.5 scipy==1.10.1 scikit-learn==1.1.3 xgboost==1.2.1
    python tests/convert/old_releases/record.py xgboost 1.2.1

It writes one archive for the release. Each model is an entry NAME of bytes, and the entries
`NAME:METHOD` have the answers for the entry `rows`.
"""

import importlib
import sys
import tempfile
from pathlib import Path

import numpy as np

rng = np.random.RandomState(0)
X = rng.normal(size=(240, 3)).round(1)
X[:, 2] = rng.randint(6, size=len(X))
Y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + (X[:, 0] == 0)
X[:, :2][rng.rand(len(X), 2) < 0.1] = 0
Y += 3 * (X[:, 0] == 0)
X[:, :2][rng.rand(len(X), 2) < 0.1] = np.nan
Y -= 3 * np.isnan(X[:, 1])
THREE = np.searchsorted([-0.5, 0.5], Y)
ROWS = X[:40].copy()
ROWS[:5, 2] = [np.nan, 7, 2.5, 0.5, -1]
ROWS[5:8, 0] = [1e-21, -1e-21, 1e-19]


def saved(model, suffix):
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(f"{folder}/model.{suffix}")
        return np.frombuffer(Path(folder, f"model.{suffix}").read_bytes(), np.uint8)


def xgboost_models(xgb):
    has_json = not xgb.__version__.startswith("0.")
    boosters = {
        "binary": ({"objective": "binary:logistic", "base_score": 0.3}, Y > 0),
        "logitraw": ({"objective": "binary:logitraw", "base_score": 0.3}, Y > 0),
        "classes": ({"objective": "multi:softprob", "num_class": 3}, THREE),
        "poisson": ({"objective": "count:poisson"}, THREE),
        "pruned": ({"gamma": 15, "max_depth": 4, "tree_method": "exact"}, Y),
        "dart": ({"booster": "dart", "rate_drop": 0.5}, Y),
        "linear": ({"booster": "gblinear"}, Y),
    }
    for name, (settings, y) in boosters.items():
        booster = xgb.train({"max_depth": 2, "nthread": 1, **settings}, xgb.DMatrix(X, y), 3)
        # Before 1.0, dart drops trees in a prediction too, unless it is given a limit.
        limit = {"ntree_limit": 3} if name == "dart" else {}
        margins = booster.predict(xgb.DMatrix(ROWS), output_margin=True, **limit)
        for suffix in ["bin"] + ["json"] * has_json:
            yield f"{name}.{suffix}", saved(booster, suffix), {"decision_function": margins}
    if not has_json:
        return
    small = {"n_estimators": 3, "max_depth": 2, "n_jobs": 1}
    encodes_labels = xgb.__version__ < "1.6"
    labels = np.array(["low", "mid", "top"])[THREE] if encodes_labels else THREE
    stopped = xgb.XGBRegressor(**{**small, "n_estimators": 30}, num_parallel_tree=2)
    stopped.fit(X, Y, eval_set=[(X, Y / 2)], early_stopping_rounds=2, verbose=False)
    wrappers = {
        "labels": xgb.XGBClassifier(**small).fit(X, labels),
        "missing": xgb.XGBRegressor(**small, missing=0).fit(np.nan_to_num(X), Y),
        "forest": xgb.XGBRFRegressor(**small).fit(X, Y),
        "stopped": stopped,
    }
    for name, wrapper in wrappers.items():
        for suffix in ("bin", "json"):
            yield f"{name}.{suffix}", saved(wrapper, suffix), {"predict": wrapper.predict(ROWS)}


def lightgbm_models(lgb):
    boosters = {
        "regression": ({"objective": "regression"}, Y + 5),
        "binary": ({"objective": "binary"}, Y > 0),
        "classes": ({"objective": "multiclass", "num_class": 3}, THREE),
        "poisson": ({"objective": "poisson"}, THREE),
    }
    small = {"num_leaves": 6, "min_data_in_leaf": 3, "num_threads": 1, "verbose": -1}
    for name, (settings, y) in boosters.items():
        data = lgb.Dataset(X, y.astype(float))
        booster = lgb.train({**small, **settings}, data, 3, categorical_feature=[2])
        answers = {"decision_function": booster.predict(ROWS, raw_score=True)}
        answers["predict_proba" if name in ("binary", "classes") else "predict"] = booster.predict(
            ROWS
        )
        yield f"{name}.txt", saved(booster, "txt"), answers


def main(package, release):
    library, entries = importlib.import_module(package), {"rows": ROWS}
    models = {"xgboost": xgboost_models, "lightgbm": lightgbm_models}[package]
    for name, content, answers in models(library):
        entries |= {name: content} | {f"{name}:{method}": x for method, x in answers.items()}
    np.savez_compressed(Path(__file__).with_name(f"{package}-{release}.npz"), **entries)


if __name__ == "__main__":
    main(*sys.argv[1:])
