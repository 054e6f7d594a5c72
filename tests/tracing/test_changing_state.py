"""Validation, messages and helper objects give no way around the tracer's rules."""

import enum
import logging
import warnings
from collections import defaultdict
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import StandardScaler

import ortcy

log = logging.getLogger("ortcy.tests.state")
USUAL = pd.DataFrame({"a": np.random.default_rng(0).uniform(1, 9, 12), "t": ["x", "y"] * 6})
BAD = USUAL.assign(a=USUAL.a - 20)


class Runs(TransformerMixin, BaseEstimator):
    def __init__(self, function):
        self.function = function

    def fit(self, X, y=None):
        self.feature_names_in_, self.n_features_in_ = X.columns.to_numpy(), X.shape[1]
        self.shift_, self.codes_, self.known_ = 0.0, {"x": 1, "y": 2}, ["x", "y"]
        self.counts_, self.scaler_ = defaultdict(int, x=6, y=6), StandardScaler().fit(X[["a"]])
        return self

    def adapt(self, X):
        self.shift_ = X.a.min()

    def _adapt(self, X):
        self.adapt(X)

    def refit(self, X):
        self.scaler_.fit(X[["a"]])

    def transform(self, X):
        return np.asarray(self.function(self, X), float).reshape(-1, 1)


def compiled(step):
    return ortcy.Predictor(step.fit(USUAL), sample=USUAL, allow_python=False)


def on_bad_data(statement, result):
    source = f"def f(self, X):\n if (X.a < 0).any():\n  log.warning('bad')\n  {statement}\n"
    exec(f"{source} return {result}", space := dict(globals()))
    return space["f"]


def marks_a_failure(self, X):
    try:
        return X.a.astype(int) + self.shift_
    except ValueError:
        self.shift_ = 1.0
        raise


@pytest.mark.parametrize(
    "function",
    [
        on_bad_data("self.adapt(X)", "X.a - self.shift_"),
        on_bad_data("self.adapt(X)", "X.a.map(lambda x: x - self.shift_)"),
        on_bad_data("self.refit(X)", "self.scaler_.transform(X[['a']])"),
        on_bad_data("codes = self.codes_; codes['x'] = 7", "X.t.map(self.codes_)"),
    ],
)
def test_what_the_library_learns_from_a_bad_batch_counts(function, asked):
    predictor = compiled(step := Runs(function))
    before = predictor.transform(USUAL)
    assert not asked
    for rows in (BAD, USUAL):
        np.testing.assert_allclose(predictor.transform(rows), step.transform(rows))
    assert (predictor.transform(USUAL) != before).any()


def test_an_attribute_that_a_handler_sets_counts():
    predictor = compiled(Runs(marks_a_failure))
    with pytest.raises(ortcy.InputError):
        predictor.transform(USUAL.assign(a=np.nan))
    np.testing.assert_array_equal(predictor.transform(USUAL).ravel(), USUAL.a.astype(int) + 1)


class Level(enum.Enum):
    HIGH = 3


class Unit(enum.Enum):
    METER = 1


class Point(NamedTuple):
    x: float


class LimitError(Exception):
    limit = 5


Level.HIGH.weight, Unit.factor, Point.scale = 2, 2, 2
POINT = Point(1.0)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (on_bad_data("self.shift_ = X.a.min()", "X.a - self.shift_"), "change its state"),
        (on_bad_data("self._adapt(X)", "X.a - self.shift_"), "change its state"),
        (on_bad_data("self.known_.append('z')", "X.t.isin(self.known_)"), "change its state"),
        (on_bad_data("self.codes_['x'] += 1", "X.t.map(self.codes_)"), "change its state"),
        (lambda _, X: X.a if X[X.a < 0].empty is True else -X.a, "`is`"),
        (lambda _, X: -X.a if (len(X[X.a < 0]) > 0) is True else X.a, "`is`"),
        (lambda _, X: log.debug(round(X.a.mean())) or X.a, "mean over the rows"),
        (lambda _, X: log.debug("%d" % (X.a.sum() * 2)) or X.a, "sum over the rows"),  # noqa: UP031
        (lambda _, X: log.debug(f"{X.a.astype(int).max():d}") or X.a, "max over the rows"),
        (lambda step, X: X.t.map(step.counts_) / len(step.counts_), "defaultdict"),
        (lambda _, X: X.a * Level.HIGH.weight, "`Level`"),
        (lambda _, X: X.a * Unit.factor, "`Unit`"),
        (lambda _, X: X.a * hasattr(on_bad_data, "calls"), "`hasattr`"),
    ],
)
def test_code_that_stays_in_python(function, reason):
    (report,) = ortcy.Predictor(Runs(function).fit(USUAL), sample=USUAL).explain()
    assert not report.compiled and reason in report.reason


@dataclass
class Rule:
    name: str
    factor: float = field(compare=False)


CURVE, SETTINGS = np.sqrt, SimpleNamespace(curve=np.sqrt, dtype=float)
RULE, RULES = Rule("a", 2), [Rule("a", 2)]


@pytest.mark.parametrize(
    ("function", "change"),
    [
        (lambda _, X: CURVE(X.a), lambda patch: patch.setitem(globals(), "CURVE", np.log)),
        (lambda _, X: SETTINGS.curve(X.a), lambda patch: patch.setattr(SETTINGS, "curve", np.log)),
        (lambda _, X: X.a.astype(SETTINGS.dtype), lambda x: x.setattr(SETTINGS, "dtype", int)),
        (lambda _, X: X.a * RULE.factor, lambda x: x.setitem(globals(), "RULE", Rule("a", 5))),
        (lambda _, X: X.a * RULES[0].factor, lambda _: RULES.__setitem__(0, Rule("a", 5))),
        (lambda _, X: X.a * POINT.scale, lambda patch: patch.setattr(Point, "scale", 5)),
        (lambda _, X: X.a * LimitError.limit, lambda patch: patch.setattr(LimitError, "limit", 1)),
        (lambda step, X: X.a * getattr(step, "by", 1), lambda x: x.setattr(Runs, "by", 5, False)),
    ],
)
def test_a_change_after_loading_is_noticed(function, change, monkeypatch):
    predictor = compiled(step := Runs(function))
    before = predictor.transform(USUAL)
    change(monkeypatch)
    np.testing.assert_allclose(predictor.transform(USUAL), step.transform(USUAL))
    assert (predictor.transform(USUAL) != before).any()


def warns(_, X):
    if (X.a < 0).any():
        warnings.warn("negative values", stacklevel=1)
    return X.a


def test_a_warning_reaches_the_caller_and_may_be_an_error():
    predictor = compiled(Runs(warns))
    with pytest.warns(UserWarning, match="negative values"):
        predictor.transform(BAD)
    with warnings.catch_warnings(), pytest.raises(ortcy.InputError, match="checks its data"):
        warnings.simplefilter("error")
        predictor.transform(BAD)
