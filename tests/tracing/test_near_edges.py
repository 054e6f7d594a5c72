"""Code may cut a result that agrees only to rounding, and a row too near the edge is refused."""

import math

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import FunctionTransformer

import ortcy

pytestmark = pytest.mark.filterwarnings("ignore")

RANDOM = np.random.default_rng(0)
USUAL = pd.DataFrame(RANDOM.lognormal(1, 1, (300, 3)), columns=["x", "y", "z"])
_EDGES = [
    0,
    1,
    2,
    3,
    6,
    8,
    9,
    10,
    1000,
    0.1,
    0.5,
    -1,
    -8,
    np.e,
    np.pi,
    1e-320,
    1e300,
    np.inf,
    np.nan,
]
EDGES = pd.DataFrame(RANDOM.choice(_EDGES, (150, 3)), columns=USUAL.columns)


def step_for(function):
    def as_floats(X):
        return np.asarray(function(X), float).reshape(len(X), -1)

    return FunctionTransformer(as_floats).fit(USUAL)


def kilometers(X):
    a, b, c = np.radians(X.x), np.radians(X.y), np.radians(X.z)
    h = np.sin((b - a) / 2) ** 2 + np.cos(a) * np.cos(b) * np.sin(c / 2) ** 2
    return 2 * 6371 * np.arcsin(np.sqrt(h))


def wide(X):
    return pd.DataFrame({f"{name}{n}": X[name] * n for name in "xyz" for n in (1, 3, -2)})


def floored_at_zero(X):
    x = np.log(X.x)
    return x.mask(x < 0, 0.0).round(1)


CUTS = [
    lambda X: np.log1p(X.x) > 0,
    lambda X: np.floor(np.log10(X.x)),
    lambda X: np.ceil(np.log2(X.x)),
    lambda X: np.log(X.x) + np.log(X.y) >= np.log(X.z),
    lambda X: np.log(X.x) * 3 == np.log(X.y),
    lambda X: np.floor(np.exp(np.log(X.x))),
    lambda X: np.floor((np.exp(X.x * 1e-4) - 1) * 1e4),
    lambda X: np.sign(1 / (np.log(X.x) - np.log(X.y) * 2)),
    lambda X: np.cbrt(X.x) // 1,
    lambda X: (X.x * (1 + X.y / 1200) ** 36 / ((1 + X.z / 1200) ** 36 - 1)).round(2),
    lambda X: (X.x**0.5).round(1),
    lambda X: (X.x**3).round(-1),
    lambda X: kilometers(X).round(1),
    lambda X: pd.cut(kilometers(X), [0, 200, 500, np.inf], labels=False),
    lambda X: np.digitize(np.log(X.x), [0, 1, 2]),
    lambda X: np.degrees(np.arctan2(np.log(X.x), np.log(X.y))) % 360 // 45,
    lambda X: np.where(np.sin(X.x) > np.cos(X.y), X.z, 0),
    lambda X: np.log(X.x).where(X.y > 2, np.log1p(X.z)).fillna(0).clip(-3, 3).astype(int),
    lambda X: np.log(X.x).isin([0, 1]),
    lambda X: wide(X).sum(axis=1) > 12,
    lambda X: wide(X).mean(axis=1).round(1),
    lambda X: wide(X).std(axis=1).round(2),
    lambda X: np.round(np.mean(X.to_numpy(), axis=1), 2),
    lambda X: X.std(axis=1) > 1,
    lambda X: X.apply(lambda r: round(math.log(r.x) * r.y, 2), axis=1),
    lambda X: X.apply(lambda r: 1 if math.exp(r.x) > r.y else 0, axis=1),
    floored_at_zero,
]


@pytest.mark.parametrize("function", CUTS)
def test_a_file_is_right_or_refuses_the_row(function, tmp_path):
    step = step_for(function)
    ortcy.Predictor(step, sample=USUAL, allow_python=False).save(tmp_path / "model.onnx")
    stored, answered = ortcy.Predictor(tmp_path / "model.onnx"), 0
    np.testing.assert_array_equal(stored.transform(USUAL), step.transform(USUAL))
    for row in (EDGES[i : i + 1] for i in range(len(EDGES))):
        try:
            result = stored.transform(row)
        except ortcy.InputError:
            continue
        answered += 1
        np.testing.assert_array_equal(result, step.transform(row), str(row))
    assert answered > len(EDGES) / 4


@pytest.mark.parametrize("function", CUTS[:3])
def test_the_usual_edges_need_no_library(function, asked):
    step, rows = step_for(function), USUAL[:8].assign(x=[0, 1, 2, 8, 10, 1000, 1e15, np.nan])
    result = ortcy.Predictor(step, sample=USUAL, allow_python=False).transform(rows)
    np.testing.assert_array_equal(result, step.transform(rows))
    assert not asked


def test_the_library_answers_a_row_on_an_edge(asked):
    step, rows = step_for(CUTS[5]), USUAL.assign(x=np.arange(1.0, 301))
    predictor = ortcy.Predictor(step, sample=USUAL, allow_python=False)
    np.testing.assert_array_equal(predictor.transform(rows), step.transform(rows))
    assert asked


@pytest.mark.parametrize(
    "function",
    [
        lambda X: np.log(X.x.astype("float32")) > 1,
        lambda X: np.log(X.x).astype("float32").astype(float).round(3),
        lambda X: np.tan(X.x) > 1,
    ],
)
def test_a_result_without_bounds_is_not_cut(function):
    (report,) = ortcy.Predictor(step_for(function), sample=USUAL).explain()
    assert "only to rounding" in report.reason


PRICES = USUAL.round(2).assign(w=USUAL.x.round(1)).mask(RANDOM.random((300, 4)) < 0.1)


@pytest.mark.parametrize(
    "function",
    [
        lambda X: X.mean(axis=1).round(2),
        lambda X: X.sum(axis=1) * 1e13 % 7,
        lambda X: X.var(axis=1).fillna(0).clip(upper=9) * 1e13 % 7,
        lambda X: np.std(X.fillna(0).to_numpy(), axis=1, ddof=1) * 1e12 % 7,
    ],
)
def test_a_short_row_is_reduced_to_the_last_bit(function, tmp_path):
    step = FunctionTransformer(lambda X: np.asarray(function(X)).reshape(-1, 1)).fit(PRICES)
    ortcy.Predictor(step, sample=PRICES, allow_python=False).save(tmp_path / "model.onnx")
    stored = ortcy.Predictor(tmp_path / "model.onnx")
    for rows in (PRICES, PRICES.dropna(), *(PRICES[i : i + 1] for i in range(30))):
        np.testing.assert_array_equal(stored.transform(rows), step.transform(rows))


def steadiness(X):
    months = pd.DataFrame({str(n): X.x + X.y * n for n in range(12)})
    return months.mean(axis=1) / months.std(axis=1)


def test_the_library_divides_by_the_deviation_of_equal_decimals(asked):
    step = step_for(steadiness)
    predictor = ortcy.Predictor(step, sample=USUAL, allow_python=False)
    counts = USUAL[:3].assign(x=[0.0, 5.0, 80.5], y=0.0)
    np.testing.assert_array_equal(predictor.transform(counts), step.transform(counts))
    assert not asked
    for x in (1.81, 0.1, 29.99):
        row = USUAL[:1].assign(x=x, y=0.0)
        np.testing.assert_array_equal(predictor.transform(row), step.transform(row))


@pytest.mark.parametrize(
    "function",
    [
        lambda X: wide(X).mean(axis=1).pipe(lambda x: x * 9 / 4).round(2),
        lambda X: X.apply(lambda r: round(r.x * r.y, 3), axis=1),
    ],
)
def test_no_file_is_written_that_would_refuse_its_sample(function, tmp_path):
    step, prices = step_for(function), USUAL.round(2)
    predictor = ortcy.Predictor(step, sample=prices, allow_python=False)
    np.testing.assert_array_equal(predictor.transform(prices), step.transform(prices))
    with pytest.raises(ortcy.ModelError, match="would refuse rows like those of the sample"):
        predictor.save(tmp_path / "model.onnx")
