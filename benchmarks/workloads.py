"""The models on which the benchmarks run, each trained by its own library.

    python benchmarks/workloads.py [FOLDER [SEED]]    trains all of them ahead of time

Needs the `bench` extra. A trained workload is kept as a pickle: use only a folder that you trust.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from timing import CACHE, cached

BATCH = 10_000
FOLDER = CACHE


class Workload(NamedTuple):
    model: bytes  # the converter's ONNX export; it has one input
    rows: np.ndarray  # rows that training did not see
    estimator: Any  # the training library's own object, to time as a peer


def command_line(summary: str, names: Collection[str], rounds: int) -> argparse.ArgumentParser:
    """The arguments of every benchmark that trains models."""
    parser = argparse.ArgumentParser(description=summary.splitlines()[0])
    parser.add_argument("names", nargs="*", default=names, help=f"of {', '.join(names)}")
    parser.add_argument("--folder", type=Path, default=FOLDER, help="for trained models")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=rounds)
    return parser


def table(seed: int, train: int, columns: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Training rows, their non-linear target, and BATCH unseen rows."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((train + BATCH, columns)).astype(np.float32)
    half = columns // 2
    y = np.sin(x * rng.standard_normal(columns)).sum(1)
    y += 0.5 * (x[:, :half] * x[:, half : 2 * half]).sum(1) + 0.3 * rng.standard_normal(len(x))
    return x[:train], y[:train], x[train:]


def classes(y: np.ndarray, count: int) -> np.ndarray:
    return np.searchsorted(np.quantile(y, np.arange(1, count) / count), y)


def booster(estimator: Any, rows: np.ndarray, converter: str, **options: Any) -> Workload:
    import onnxmltools
    from onnxmltools.convert.common.data_types import FloatTensorType

    types = [("X", FloatTensorType([None, rows.shape[1]]))]
    model = getattr(onnxmltools, converter)(estimator, initial_types=types, **options)
    return Workload(model.SerializeToString(), rows, estimator)


def scikit(estimator: Any, rows: np.ndarray, **options: Any) -> Workload:
    from skl2onnx import to_onnx

    model = to_onnx(estimator, rows[:1], target_opset={"": 18, "ai.onnx.ml": 3}, **options)
    return Workload(model.SerializeToString(), rows, estimator)


def xgb_binary(seed: int) -> Workload:
    """500 trees of depth 6 over 28 columns, 5% of the values missing."""
    from xgboost import XGBClassifier

    x, y, rows = table(seed, 20_000, 28)
    rng = np.random.default_rng(seed + 1)
    for part in (x, rows):
        part[rng.random(part.shape) < 0.05] = np.nan
    estimator = XGBClassifier(n_estimators=500, max_depth=6, learning_rate=0.05, n_jobs=1)
    return booster(estimator.fit(x, classes(y, 2)), rows, "convert_xgboost")


def lgb_regression(seed: int) -> Workload:
    """500 trees of 63 leaves over 50 columns."""
    from lightgbm import LGBMRegressor

    x, y, rows = table(seed, 20_000, 50)
    estimator = LGBMRegressor(
        n_estimators=500, num_leaves=63, learning_rate=0.05, n_jobs=1, verbose=-1
    )
    return booster(estimator.fit(x, y), rows, "convert_lightgbm")


def lgb_multiclass(seed: int) -> Workload:
    """7 classes, 700 trees of 31 leaves over 200 columns, two of them categorical."""
    from lightgbm import LGBMClassifier

    x, y, rows = table(seed, 10_000, 200)
    for part in (x, rows):
        part[:, :2] = np.floor(np.abs(part[:, :2]) * 12)
    y = y + 3 * np.sin(x[:, 0] * 7) + 3 * np.sin(x[:, 1] * 5)
    estimator = LGBMClassifier(n_estimators=100, n_jobs=1, verbose=-1)
    estimator.fit(x, classes(y, 7), categorical_feature=[0, 1])
    return booster(estimator, rows, "convert_lightgbm", zipmap=False)


def xgb_depth10(seed: int) -> Workload:
    """600 trees of depth 10 over 20 columns."""
    from xgboost import XGBClassifier

    x, y, rows = table(seed, 60_000, 20)
    estimator = XGBClassifier(n_estimators=600, max_depth=10, learning_rate=0.05, n_jobs=1)
    return booster(estimator.fit(x, classes(y, 2)), rows, "convert_xgboost")


def lgb_255(seed: int) -> Workload:
    """600 trees of 255 leaves over 20 columns."""
    from lightgbm import LGBMClassifier

    x, y, rows = table(seed, 60_000, 20)
    estimator = LGBMClassifier(
        n_estimators=600, num_leaves=255, learning_rate=0.05, n_jobs=1, verbose=-1
    )
    return booster(estimator.fit(x, classes(y, 2)), rows, "convert_lightgbm", zipmap=False)


def catboost_regression(seed: int) -> Workload:
    """500 symmetric trees of depth 6 over 28 columns."""
    from catboost import CatBoostRegressor

    x, y, rows = table(seed, 20_000, 28)
    estimator = CatBoostRegressor(
        iterations=500, thread_count=1, verbose=0, allow_writing_files=False
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        estimator.fit(x, y).save_model(str(path), format="onnx")
        return Workload(path.read_bytes(), rows, estimator)


def gb_exact(seed: int) -> Workload:
    """300 trees of depth 5 over 8 columns, with far more than 255 thresholds a column."""
    from sklearn.ensemble import GradientBoostingRegressor

    x, y, rows = table(seed, 5_000, 8)
    return scikit(
        GradientBoostingRegressor(n_estimators=300, max_depth=5, random_state=seed).fit(x, y), rows
    )


def rf_deep(seed: int) -> Workload:
    """100 unpruned trees, about 1.3 million nodes."""
    from sklearn.ensemble import RandomForestRegressor

    x, y, rows = table(seed, 10_000, 20)
    return scikit(RandomForestRegressor(100, max_features=0.3, random_state=seed).fit(x, y), rows)


def rf_digits(seed: int) -> Workload:
    """100 unpruned trees with 10 classes, on scikit-learn's digits."""
    from sklearn.datasets import load_digits
    from sklearn.ensemble import RandomForestClassifier

    x, y = load_digits(return_X_y=True)
    rng = np.random.default_rng(seed)
    rows = (x[rng.integers(len(x), size=BATCH)] + rng.normal(0, 2, (BATCH, 64))).astype(np.float32)
    return scikit(
        RandomForestClassifier(100, random_state=seed).fit(x, y), rows, options={"zipmap": False}
    )


def isolation(seed: int) -> Workload:
    """100 isolation trees, which the converter spreads over thousands of graph nodes."""
    from sklearn.ensemble import IsolationForest

    x, _, rows = table(seed, 5_000, 20)
    return scikit(IsolationForest(random_state=seed).fit(x), rows[:1_000])


def text_pipeline(seed: int, classifier: Any) -> Workload:
    """60,000 1- and 2-grams into a classifier; 1,000 texts of 20 to 200 words."""
    from skl2onnx import convert_sklearn
    from skl2onnx.common.data_types import StringTensorType
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline

    rng = np.random.default_rng(seed)
    letters = list("abcdefghijklmnopqrstuvwxyz")
    words = np.array(["".join(rng.choice(letters, rng.integers(2, 10))) for _ in range(30_000)])
    picks = (rng.zipf(1.2, rng.integers(20, 200)) % len(words) for _ in range(5_000))
    texts = np.array([" ".join(words[pick]).capitalize() + "." for pick in picks], dtype=object)
    estimator = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), max_features=60_000), classifier)
    estimator.fit(texts[:4_000], rng.integers(4, size=4_000))
    options = {TfidfVectorizer: {"locale": "C.UTF-8"}, type(classifier): {"zipmap": False}}
    model = convert_sklearn(
        estimator, initial_types=[("X", StringTensorType([None, 1]))], options=options
    )
    return Workload(model.SerializeToString(), texts[4_000:, None], estimator)


def text_logistic(seed: int) -> Workload:
    from sklearn.linear_model import LogisticRegression

    return text_pipeline(seed, LogisticRegression())


def text_forest(seed: int) -> Workload:
    from sklearn.ensemble import RandomForestClassifier

    return text_pipeline(seed, RandomForestClassifier(100, max_depth=30, random_state=seed))


WORKLOADS: dict[str, Callable[[int], Workload]] = {
    build.__name__: build
    for build in (
        xgb_binary,
        lgb_regression,
        lgb_multiclass,
        xgb_depth10,
        lgb_255,
        catboost_regression,
        gb_exact,
        rf_deep,
        rf_digits,
        isolation,
        text_logistic,
        text_forest,
    )
}


def trained(name: str, train: Callable[[int], Any], folder: Path, seed: int) -> tuple:
    """The fields of a workload, trained now unless `folder` already holds them."""
    return cached(f"{name}-{seed}", lambda: tuple(train(seed)), folder)


def load(name: str, folder: Path = FOLDER, seed: int = 0) -> Workload:
    return Workload(*trained(name, WORKLOADS[name], folder, seed))


if __name__ == "__main__":
    for workload in WORKLOADS:
        size = len(load(workload, *map(Path, sys.argv[1:2]), *map(int, sys.argv[2:3])).model)
        print(f"{workload:20} {size / 1e6:6.1f} MB", flush=True)
