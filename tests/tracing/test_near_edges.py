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
    lambda X: X.mean(axis=1).round(2),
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
