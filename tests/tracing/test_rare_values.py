"""The answers are pandas' own for values that neither the sample nor the first batch holds."""

import datetime
import math
import pickle
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import ortcy
from ortcy._importers.tracing import cached

pytestmark = pytest.mark.filterwarnings("ignore")

USUAL = pd.DataFrame(
    {
        "x": [1.5, 2.0, 3.0],
        "y": [2.0, 1.0, 9.0],
        "n": [1, 2, 3],
        "text": ["a", "b", "a"],
        "day": pd.to_datetime(["2020-03-01", "2021-05-05", "2022-01-09"]),
    }
)
RARE = pd.DataFrame(
    {
        "x": [-7.5, np.nan, 2.5, 0.0, 1e9],
        "y": [np.nan, 3.0, 0.5, -1.0, 4.0],
        "n": [-7, 0, 2, 1, 2**31],
        "text": ["", np.nan, "b", "a", "İß"],
        "day": pd.to_datetime(["1969-12-31", None, "2023-12-25", "2000-02-29", "2021-01-03"]),
    },
    index=[4, 2, 0, 3, 1],
)
CHRISTMAS = datetime.date(2023, 12, 25)
LETTERS = Counter("aab")
WEIGHTS = pd.Series({"a": 1.0})
DEFAULTS = defaultdict(int, a=3)
PAIRS = pd.DataFrame({"text": ["a", "b", "a"], "n": [1, 2, -7], "rate": [0.5, 0.25, 4.0]})
SHRUNK = set(range(0, 400, 7))
SHRUNK -= set(range(7, 350))  # which leaves it in an order that a copy lacks
PRICES = {"a": 1.0, "b": 2.0}
price_of = PRICES.get


def step_for(function):
    def as_floats(X):
        result = function(X)
        return np.asarray(result, float).reshape(len(X), -1)

    return FunctionTransformer(as_floats).fit(USUAL)


def assert_alike(predictor, step):
    for rows in (USUAL, *(RARE[i : i + 1] for i in range(len(RARE))), RARE):
        np.testing.assert_allclose(predictor.transform(rows), step.transform(rows.copy()), 1e-12)


def or_else(function):
    def careful(text):
        try:
            return 1.0 if text in ("a", "b") else function()
        except Exception:
            return -1.0

    return lambda X: X.text.map(careful)


@pytest.mark.parametrize(
    "function",
    [
        lambda X: np.average(X[["x", "y"]], axis=1),
        lambda X: pd.cut(X.x, [0, 2, 10]).astype(str) == "(2, 10]",
        lambda X: pd.cut(X.x, [0, 2, 10], labels=[1, 2]).astype(str) == "2",
        lambda X: pd.cut(X.x, [0, 2, 10], labels=[0, 2]).astype(bool),
        lambda X: X[["n", "text"]].to_numpy()[:, 0] == "2",
        lambda X: X.day == CHRISTMAS,
        lambda X: X.day.isin([CHRISTMAS]),
        lambda X: X.text.replace([None, ""], "a") == "a",
        lambda X: X[["x", "y"]].replace(np.nan, 0, regex=True),
        lambda X: X.text.map(DEFAULTS, na_action="ignore"),
        lambda X: X.x.map(lambda x: float(x is np.nan)),
        or_else(lambda: float(LETTERS.most_common(1)[0][1])),
        or_else(lambda: float(LETTERS.copy()["z"])),
        or_else(lambda: float(len(WEIGHTS))),
        or_else(lambda: float(pd.Timestamp.fromisoformat("2020-01-31").day)),
        lambda X: X.text.map(lambda text: next(iter(SHRUNK)) if text == "" else 1),
    ],
)
def test_code_that_is_easily_misread(function):
    step = step_for(function)
    assert_alike(ortcy.Predictor(step, sample=USUAL), step)


def through_masks(X):
    X = X[["x", "y"]].copy()
    X.loc[X.x > 2, "y"] = 1 - X.loc[X.x > 2, "x"] * X.loc[X.x > 2, "y"]
    is_low = X.y < 2
    X.loc[is_low, "x"] *= np.float64(0.5)
    X.loc[is_low, "z"] = X.loc[is_low, "x"]
    return X


@pytest.mark.parametrize(
    "function",
    [
        through_masks,
        lambda X: X[["x", "y"]].assign(is_large=X.x > 2).to_numpy().astype(float),
        lambda X: X.n.isin(SHRUNK),
        lambda X: round(X.x / 7, 2),
        lambda X: X.x.clip(upper=X.y) + X.n.clip(lower=X.y),
        lambda X: X.merge(PAIRS, how="left", on=["text", "n"]).rate,
        lambda X: X[["x", "y"]].add_prefix("a_").add_suffix("_b").a_y_b,
        lambda X: sum(X[a] * X[b] for a, b in combinations(["x", "y", "n"], 2)),
        lambda X: (X.n / 2).apply(int) + (X.n / 2).apply(lambda x: round(x) + math.floor(x)),
        lambda X: (X.x + 1).apply(lambda x: math.log(x) if x > 0 else math.exp(x)),
        lambda X: pd.get_dummies(X[["text"]], dummy_na=True).reindex(
            columns=["text_a", "text_nan"], fill_value=0
        ),
    ],
)
def test_code_that_compiles_and_is_saved(function, tmp_path):
    step = step_for(function)
    ortcy.Predictor(step, sample=USUAL, allow_python=False).save(tmp_path / "model.onnx")
    assert_alike(ortcy.Predictor(tmp_path / "model.onnx"), step)


def with_two_masks(X):
    X = X[["x", "y"]].copy()
    X.loc[X.x > 0, "y"] = X.loc[X.y > 0, "x"]
    return X


def test_the_library_answers_where_two_masks_differ():
    step = step_for(with_two_masks)
    assert_alike(ortcy.Predictor(step, sample=USUAL, allow_python=False), step)


def test_an_error_of_math_is_not_lost():
    predictor = ortcy.Predictor(step_for(lambda X: (X.x + 1).apply(math.sqrt)), sample=USUAL)
    predictor.transform(USUAL)
    with pytest.raises(ortcy.InputError, match="no sqrt"):
        predictor.transform(RARE)


def looked_up(text, table):
    return table.get(text.lower(), 0.0)


lookup = partial(looked_up, table=PRICES)


class Priced(TransformerMixin, BaseEstimator):
    prices = PRICES

    def fit(self, X, y=None):
        self.feature_names_in_ = X.columns.to_numpy()
        return self


class Inheriting(Priced):
    def transform(self, X):
        return X.text.map(
            lambda text: self.prices["a"] if text == "İ" else 1.0 * len(text)
        ).to_frame()


@pytest.mark.parametrize(
    "step",
    [
        step_for(lambda X: X.text.map(lambda text: price_of(text.lower(), 0.0))),
        step_for(lambda X: X.text.map(lambda text: lookup(text))),
        Inheriting().fit(USUAL),
    ],
)
def test_a_cache_does_not_outlast_the_data_behind_it(step, monkeypatch):
    predictor = ortcy.Predictor(step, sample=USUAL, allow_python=False)
    predictor.transform(USUAL)
    rows = USUAL.assign(text=["a", "İ", "b"])
    predictor.transform(rows)
    monkeypatch.setitem(PRICES, "a", 5.0)
    np.testing.assert_array_equal(predictor.transform(rows), step.transform(rows))


def length_in_capitals(X):
    return X.text.str.upper().str.len().to_frame() * 1.0


def test_threads_share_a_cache_that_overflows(monkeypatch):
    monkeypatch.setattr(cached, "_MOST_TEXTS", 8)
    step = FunctionTransformer(length_in_capitals).fit(USUAL)
    predictor = pickle.loads(pickle.dumps(ortcy.Predictor(step, sample=USUAL, allow_python=False)))

    def lengths(first):
        records = [{"text": "x" * size} for size in range(first, first + 12)]
        ones = [predictor.transform(record).item() for record in records]
        return ones, predictor.transform(records).ravel().tolist()

    with ThreadPoolExecutor(4) as pool:
        for first, (ones, batch) in enumerate(pool.map(lengths, range(40))):
            assert ones == batch == list(range(first, first + 12))


@pytest.mark.parametrize("center", [lambda x: 2, lambda x: x.mean()])
def test_the_sample_is_left_as_it_is(center):
    def centered(X):
        X["x"] = X.x - center(X.x)
        return X[["x"]]

    sample = USUAL.copy()
    model = make_pipeline(FunctionTransformer(centered), Ridge()).fit(USUAL.copy(), USUAL.y)
    ortcy.Predictor(model, sample=sample)
    assert sample.equals(USUAL)


@pytest.mark.parametrize("kept", [["x", "text_a"], ["text", "n"]])
def test_dummies_keep_the_numbers_of_a_record_without_a_sample(kept):
    step = step_for(
        lambda X: pd.get_dummies(X[["x", "n", "text"]]).reindex(columns=kept, fill_value=0)
    )
    predictor = ortcy.Predictor(step)
    for record in RARE.dropna().to_dict("records"):
        expected = step.transform(pd.DataFrame([record]))
        np.testing.assert_array_equal(predictor.transform(record), expected)


def test_both_zeros_share_a_dummy():
    step = step_for(
        lambda X: pd.get_dummies(X, columns=["x"]).reindex(columns=["x_0.0"], fill_value=0)
    )
    predictor = ortcy.Predictor(step, sample=USUAL)
    for rows in (USUAL, USUAL.assign(x=[0.0, -0.0, 1.0]), USUAL.assign(x=[-0.0, 0.0, 1.0])):
        np.testing.assert_array_equal(predictor.transform(rows), step.transform(rows))
