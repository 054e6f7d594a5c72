"""Random pipelines of stock steps before boosted trees, on values that repeat, in any container.

Run as a script, it counts how many of a range of seeds agree with the library and need a stage:

    python tests/random_pipelines.py 0 5000
"""

import sys
import warnings
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import xgboost
from sklearn import feature_selection, impute, preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.pipeline import make_pipeline, make_union

import ortcy

NAMES = ["a", "b", "c", "d", "e"]
STEPS = [
    preprocessing.StandardScaler,
    lambda: preprocessing.StandardScaler(with_mean=False),
    preprocessing.MinMaxScaler,
    preprocessing.MaxAbsScaler,
    preprocessing.RobustScaler,
    preprocessing.PowerTransformer,
    lambda: preprocessing.QuantileTransformer(n_quantiles=12),
    lambda: preprocessing.Binarizer(threshold=0.3),
    lambda: preprocessing.PolynomialFeatures(interaction_only=True, include_bias=False),
    lambda: preprocessing.FunctionTransformer(np.log1p),
    lambda: preprocessing.FunctionTransformer(np.sqrt),
    lambda: preprocessing.KBinsDiscretizer(3, encode="ordinal", strategy="uniform"),
    lambda: impute.SimpleImputer(strategy="median"),
    lambda: impute.SimpleImputer(add_indicator=True),
    feature_selection.VarianceThreshold,
    lambda: feature_selection.SelectKBest(feature_selection.f_regression, k=2),
]
CONTAINERS = {
    "numpy": pd.DataFrame.to_numpy,
    "pandas": lambda frame: frame,
    "nullable": lambda frame: frame.convert_dtypes(convert_integer=False),
    "sparse": lambda frame: frame.astype(
        {k: pd.SparseDtype(t, 0) for k, t in frame.dtypes.items()}
    ),
    "polars": lambda frame: pl.DataFrame({name: frame[name].to_numpy() for name in frame}),
    "arrow": lambda frame: pa.table({name: frame[name].to_numpy() for name in frame}),
}
DTYPES = [["f8"], ["f4"], ["f4", "f8"], ["f4", "i2"], ["f4", "i8"], ["i4", "f8"], ["u1", "f4"]]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def table(rng, dtypes, has_gaps, rows=120):
    columns = {}
    for name, dtype in zip(NAMES, dtypes, strict=True):
        values = rng.integers(0, 12, rows) * (0.1 if dtype[0] == "f" else 1)
        if has_gaps and dtype[0] == "f":
            values[rng.random(rows) < 0.1] = np.nan
        columns[name] = values.astype(dtype)
    return pd.DataFrame(columns)


def some_steps(rng, most):
    return [pick(rng, STEPS)() for _ in range(rng.integers(1, most + 1))]


def pipeline(rng):
    steps = some_steps(rng, 2)
    if (shape := rng.random()) < 0.35:
        branches = [("left", make_pipeline(*some_steps(rng, 2)), [0, 1])]
        if rng.random() < 0.5:
            branches.append(("right", preprocessing.OneHotEncoder(handle_unknown="ignore"), [4]))
        remainder = pick(rng, ["passthrough", "drop"])
        steps[0] = ColumnTransformer(branches, remainder=remainder, sparse_threshold=rng.random())
    elif shape < 0.45:
        steps[0] = make_union(*some_steps(rng, 2))
    if rng.random() < 0.5:
        last = xgboost.XGBRegressor(n_estimators=4, max_depth=4, n_jobs=1)
    else:
        last = HistGradientBoostingRegressor(max_iter=4, min_samples_leaf=2, max_depth=4)
    model = make_pipeline(*steps, last)
    return model.set_output(transform="pandas") if rng.random() < 0.15 else model


def random_case(seed):
    """Returns a fitted pipeline, rows in a container that it takes, and its answers for them."""
    rng = np.random.default_rng(seed)
    while True:
        kinds, has_gaps = pick(rng, DTYPES), rng.random() < 0.4
        dtypes = [pick(rng, kinds) for _ in NAMES]
        trained_as = pick(rng, list(CONTAINERS.values()))
        is_alike = rng.random() < 0.6
        served_as = trained_as if is_alike else pick(rng, list(CONTAINERS.values()))
        served_dtypes = dtypes if is_alike else [pick(rng, kinds) for _ in NAMES]
        x = table(rng, dtypes, has_gaps)
        y = np.sin(x.fillna(2).to_numpy(float) * 7).sum(axis=1)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                model = pipeline(rng).fit(trained_as(x), y)
                # The first batch is checked, so the second must be right without that help.
                batches = [served_as(table(rng, served_dtypes, has_gaps, n)) for n in (1, 400)]
                return model, batches, [model.predict(batch) for batch in batches]
        except (ValueError, TypeError, AttributeError, KeyError):
            continue  # the library does not take this combination


def outcome(seed):
    """Returns the number of rows that differ, and the steps that run in Python."""
    model, batches, expected = random_case(seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        predictor = ortcy.Predictor(model, intra_op_num_threads=1)
        answers = [predictor.predict(batch) for batch in batches]
    differing = ~np.isclose(np.concatenate(answers), np.concatenate(expected), 1e-6, 1e-6)
    return int(differing.sum()), [report for report in predictor.explain() if report.reason]


if __name__ == "__main__":
    counts = Counter()
    for seed in range(*map(int, sys.argv[1:])):
        differing, stages = outcome(seed)
        counts.update(pipelines=1, agree=not differing, need_a_stage=bool(stages))
        if differing or stages:
            print(seed, differing, [report.reason for report in stages], flush=True)
    print(dict(counts))
