"""Repeated values lie exactly on cuts, and must stay there through steps that round."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from sklearn import preprocessing as pre
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn_data import assert_same, fitted, name_of

import ortcy

LOGARITHM = pre.FunctionTransformer(np.log1p)
DECADES = pre.FunctionTransformer(np.log10)
STEPS = {
    "logarithm": [LOGARITHM],
    "centred logarithm": [DECADES, pre.RobustScaler()],
    "products of logarithms": [LOGARITHM, pre.StandardScaler(), pre.PolynomialFeatures()],
    "power": [pre.PowerTransformer()],
    "quantiles": [pre.QuantileTransformer(n_quantiles=20, output_distribution="normal")],
    "quantiles of logarithms": [LOGARITHM, pre.QuantileTransformer(n_quantiles=30)],
    "splines": [pre.SplineTransformer(n_knots=3)],
}
CUTTERS = [
    xgb.XGBRegressor(n_estimators=10, n_jobs=1),
    lgb.LGBMRegressor(n_estimators=10, n_jobs=1, verbose=-1),
    HistGradientBoostingRegressor(max_iter=10, max_bins=16),
    make_pipeline(pre.KBinsDiscretizer(10), Ridge()),
]


def counts(seed, dtype):
    rng = np.random.default_rng(seed)
    x = 1 + np.c_[rng.poisson(3, 500), rng.lognormal(2, 1, 500).round(), rng.geometric(0.1, 500)]
    return x.astype(dtype), np.sin(np.log(x) * 3).sum(axis=1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("last", CUTTERS, ids=lambda last: type(last).__name__)
@pytest.mark.parametrize("steps", STEPS)
def test_counts_keep_their_side(steps, last, dtype):
    pipeline = fitted(make_pipeline(*STEPS[steps], last), *counts(0, dtype))
    assert_same(pipeline, counts(1, dtype)[0])


@pytest.mark.parametrize("steps", ["quantiles", "splines", "logarithm"])
def test_zeros_of_a_sparse_result_stay_absent(steps):
    x, y = counts(0, np.float64)
    step = pre.QuantileTransformer(n_quantiles=20) if steps == "quantiles" else STEPS[steps][0]
    columns = make_column_transformer(
        (step, [0, 2]), (pre.OneHotEncoder(), [1]), sparse_threshold=1
    )
    assert_same(fitted(make_pipeline(columns, CUTTERS[0]), x - 1, y), x - 1)


@pytest.mark.parametrize("last", CUTTERS[::2], ids=lambda last: type(last).__name__)
@pytest.mark.parametrize("scalers", [[], [pre.StandardScaler()]], ids=["bare", "scaled"])
def test_each_column_of_a_frame_rounds_in_its_own_precision(scalers, last):
    x, y = counts(0, np.float64)
    frame = pd.DataFrame(x, columns=list("abc")).astype({"a": "int64", "b": "float32"})
    assert_same(fitted(make_pipeline(LOGARITHM, *scalers, last), frame, y), frame)


@pytest.mark.parametrize("steps", ["logarithm", "power"])
def test_repeated_quantiles_of_rounded_values(steps):
    x, _ = counts(0, np.float64)
    assert_same(fitted(make_pipeline(*STEPS[steps], pre.QuantileTransformer(n_quantiles=50)), x), x)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("distribution", ["uniform", "normal"])
@pytest.mark.filterwarnings("ignore:All-NaN")
def test_values_on_and_beside_repeated_quantiles(distribution, dtype):
    rng = np.random.default_rng(0)
    few, gaps = rng.integers(-2, 3, 400), np.full(400, np.nan)
    adjacent = 1 + few * np.finfo(dtype).eps
    mixed = np.where(few > 0, rng.normal(size=400), few)
    x = np.c_[few, few * 0, few + 1.7e9, adjacent, mixed, gaps].astype(dtype)
    step = pre.QuantileTransformer(n_quantiles=60, output_distribution=distribution).fit(x)
    rows = np.vstack([x, np.nextafter(x, dtype(9e9)), np.nextafter(x, dtype(-9e9)), x + 0.25])
    tolerance = 1e-6 if dtype == np.float32 else 1e-10
    for model in (step, ortcy.convert(step)):
        ours = ortcy.Predictor(model, allow_python=False).transform(rows)
        np.testing.assert_allclose(ours, step.transform(rows), rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("rounding", [np.floor, np.ceil], ids=name_of)
def test_whole_decades(rounding):
    x = 10.0 ** np.arange(16)[:, None]
    pipeline = fitted(make_pipeline(DECADES, pre.FunctionTransformer(rounding)), x)
    np.testing.assert_array_equal(ortcy.Predictor(pipeline).transform(x), pipeline.transform(x))


def test_an_infinity_and_a_gap_keep_their_sides():
    x, y = counts(0, np.float64)
    x[::7, 0] = np.nan
    pipeline = fitted(make_pipeline(DECADES, CUTTERS[2]), x, y)
    assert_same(pipeline, np.array([[0, 3, 20], [np.nan, np.inf, 20]]))


def test_logarithms_as_categories_are_refused():
    pipeline = fitted(make_pipeline(LOGARITHM, pre.OrdinalEncoder()), counts(0, np.float64)[0])
    with pytest.raises(ortcy.ModelError, match="agrees only to rounding"):
        ortcy.convert(pipeline)


def test_a_score_on_a_knot_of_an_isotonic_calibration():
    x, y = load_iris(return_X_y=True)
    known = np.random.default_rng(0).permutation(len(x))[:90]
    booster = lgb.LGBMClassifier(n_estimators=30, n_jobs=1, verbose=-1)
    calibrated = CalibratedClassifierCV(booster, method="isotonic", cv=3)
    assert_same(fitted(calibrated, x[known], y[known]), x)


def test_columns_with_one_cut_keep_their_own_curves():
    x, _ = counts(0, np.float64)
    frame = pd.DataFrame(x, columns=list("abc")).astype({"b": "float32"})
    steps = LOGARITHM, pre.PowerTransformer(), pre.Binarizer(threshold=0.3)
    assert_same(fitted(make_pipeline(*steps), frame), frame)
