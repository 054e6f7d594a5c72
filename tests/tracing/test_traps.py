"""Code that no program can stand for runs in Python, even where a sample would not show it."""

import datetime
import math
import random
import time

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import make_union
from sklearn.preprocessing import FunctionTransformer

import ortcy

FRAME = pd.DataFrame({"a": [1.0, 2.0, 3.0, 4.0], "b": [2.0, 1.0, 0.5, 7.0]})
MATRIX = FRAME.to_numpy()
SETTINGS = {"scale": 2}
SEEN = []
WHEN = ["today"]
TEXTS = pd.DataFrame({"text": ["2024-01-31", "2023-12-01"]})
OFFSETS = pd.Series([0.0, 0.0, 0.0, 0.0])
scale = 2
CALLS = 0


def reason_for(step, data):
    (report,) = ortcy.Predictor(step, sample=data.copy()).explain()
    assert not report.compiled
    return report.reason


def catches(X):
    try:
        return X if len(X) < 1000 else X * 2
    except BaseException:
        return X


def guarded_ratio(row):
    try:
        return row.a / row.b
    except ZeroDivisionError:
        return 0


def counts(X):
    global CALLS
    CALLS += 1
    return X


def imports_the_clock(X):
    import time

    return X + (time.time() < 0)


def changes_its_argument(X):
    X["a"] = X["a"].abs()
    return X


def writes_through_a_view(X):
    X = X.copy()
    column = X[:, 0]
    column[column > 100] = 0
    return X


def reads_a_view_after_a_write(X):
    X = X.copy()
    before = X[:, :1]
    X[X > 100] = 0
    return before


def updates_a_view(X):
    X = X.copy()
    column = X[:, 0]
    column *= 1
    return X


def updates_one_column_into_another(X):
    X = X.copy()
    column = X["a"]
    column *= 1
    X["b"] = column
    return X


def pipes_for_the_side_effect(X):
    def cap(frame):
        frame["a"] = frame["a"].clip(upper=100)

    X = X.copy()
    X.pipe(cap)
    return X


def draws_for_some(text):
    return random.choice("ab") if text == "rare" else text


def numbers_new_texts(text):
    if text == "new":
        SEEN.append(text)
    return len(SEEN)


def codes_in_order_of_appearance(X):
    codes = {}
    return X.text.map(lambda text: codes.setdefault(text, len(codes))).to_frame()


def remembers(X, seen=[]):  # noqa: B006
    seen.append(1)
    return X


def with_counter():
    calls = 0

    def function(X):
        nonlocal calls
        calls += 1
        return X

    return function


ON_FRAMES = [
    (lambda X: X - X.mean(), "mean over the rows"),
    (lambda X: X / np.max(X), "max over the rows"),
    (lambda X: X.fillna(X.median()), "`median`"),
    (lambda X: X.rank(), "`rank`"),
    (lambda X: X.ffill(), "`ffill`"),
    (lambda X: X.dropna(), "`dropna`"),
    (lambda X: X.iloc[:1000], "some rows"),
    (lambda X: X[:1000], "some rows"),
    (lambda X: X[X.a > 0], "some rows"),
    (lambda X: X[[True] * 4], "some rows"),
    (lambda X: X.drop([1000], errors="ignore"), "drops rows"),
    (lambda X: X * (len(X) > 0), "length of the batch"),
    (lambda X: X * (X.shape[0] != 1000), "length of the batch"),
    (lambda X: X if X.shape == (1000, 2) else X + 0, "length of the batch"),
    (lambda X: X if X.empty else X + 0, "`empty`"),
    (lambda X: X * (5 not in X.a), "values or the length"),
    (lambda X: X * ("nan" not in str(X)), "values or the length"),
    (lambda X: X.assign(a=[x + 1 for x in X.a]), "values or the length"),
    (lambda X: X.assign(a=X.index * 1.0), "index of the batch"),
    (lambda X: X.assign(a=X.a + OFFSETS), "order of the rows"),
    (lambda X: X.assign(a=X.a + pd.Series([0.0] * 2)), "would align"),
    (lambda X: X + pd.DataFrame(X.to_numpy(), columns=X.columns), "different indexes"),
    (lambda X: pd.DataFrame(X.to_numpy()), "drops the index"),
    (lambda X: X * pd.Series([1, 1], index=["a", "b"]).sample(frac=1), "`sample`"),
    (lambda X: X * (type(X) is pd.DataFrame), "`type`"),
    (lambda X: X + (np.random.random() < 0), "numpy.random"),
    (lambda X: X + (random.random() < 0), "module random"),
    (lambda X: X + (time.time() < 0), "module time"),
    (lambda X: X + (pd.Timestamp.now().year < 0), "`now`"),
    (lambda X: X + (pd.Timestamp("today").year < 0), "clock"),
    (lambda X: X + (pd.to_datetime(["10:00"])[0].year < 0), "clock"),
    (lambda X: X + (datetime.date.today().year < 0), "`today`"),
    (lambda X: X + (np.array("today", "M8[D]").astype(int) < 0), "clock"),
    (lambda X: X + (pd.Series(WHEN, dtype="M8[us]")[0].year < 0), "clock"),
    (lambda X: X + (pd.to_datetime(["2000-01-01"]) > "now")[0], "clock"),
    (lambda X: X.assign(a=X.loc[X.a > 0, "b"]), "Selection"),
    (lambda X: X * X.loc[X.a > 0, "b"].max(), "some rows"),
    (lambda X: X.assign(a=X.a + X.loc[X.a > 0, "b"]), "does not support"),
    (lambda X: X.a.add_prefix("row").to_frame(), "renames rows"),
    (lambda X: X / len(X), "does not support"),
    (lambda X: X.assign(a=np.arange(len(X))), "length of the batch"),
    (lambda X: X.assign(a=X.a.astype("category").cat.codes), "batch's own categories"),
    (lambda X: X.assign(a=X.apply(lambda row: row.a - X.a.mean(), axis=1)), "single values"),
    (lambda X: X.assign(a=X.apply(lambda row: row.name, axis=1)), "whole row"),
    (lambda X: X.assign(a=X.apply(lambda row: row.a is None, axis=1)), "with `is`"),
    (lambda X: X.assign(a=X.a.map(lambda x: x if x < 9 else time.time())), "module time"),
    (lambda X: pd.get_dummies(X, drop_first=True).reindex(columns=["a"]), "first dummy"),
    (
        lambda X: X * (SETTINGS.update(other=len(SETTINGS) + SETTINGS.get("other", 0)) or 1),
        "changes `SETTINGS`",
    ),
    (lambda X: print(end="") or X, "`print`"),
    (lambda X: (np.tan(X) > math.log(2)) * 1.0, "agrees only to rounding"),
    (lambda X: X.assign(a=pd.cut(X.a, 2, labels=False)), "bins from the batch"),
    (lambda X: pd.get_dummies(X), "not reindexed"),
    (lambda X: X.apply(lambda column: column / column.max()), "max over the rows"),
    (lambda X: X.apply(lambda row: row, axis=1), "each row"),
    (pipes_for_the_side_effect, "shares its memory"),
    (catches, "`try`"),
    (lambda X: X.assign(a=X.apply(guarded_ratio, axis=1)), "`try`"),
    (counts, "changes a global"),
    (imports_the_clock, "module time"),
    (updates_one_column_into_another, "shares its memory"),
    (remembers, "changes `seen`"),
    (with_counter(), "outer variable"),
]
ON_TEXTS = [
    (codes_in_order_of_appearance, "changes data"),
    (lambda X: X.text.map(draws_for_some).str.len().to_frame(), "module random"),
    (lambda X: pd.to_datetime(X.text, dayfirst=True).dt.day.to_frame(), "dayfirst"),
    (lambda X: pd.to_datetime(X.text.str[:7]).dt.month.to_frame(), "guess the format"),
    (lambda X: X.text.str.split("-", expand=True).astype(float), "how many there are"),
    (lambda X: X.text.str.get_dummies() * 1.0, "`get_dummies`"),
    (lambda X: X.text.map(X.text.value_counts()).to_frame(), "`value_counts`"),
]
ON_ARRAYS = [
    (lambda X: X - X.min(axis=0), "min over the rows"),
    (lambda X: X[::-1], "some rows"),
    (lambda X: X[:1000, :], "some rows"),
    (lambda X: X[:, :1] + X[:, 0], "order of the rows"),
    (lambda X: X.reshape(-1, 1), "across rows"),
    (lambda X: np.add.accumulate(X), "not element by element"),
    (lambda X: np.hstack([X[:, 0], X[:, 1]]), "on top of one another"),
    (lambda X: X * math.floor(X[:, 0][0]), "some rows"),
    (lambda X: X * np.float64(X).ndim, "values or the length"),
    (lambda X: X[:, 0][..., :1000].reshape(-1, 1), "some rows"),
    (lambda X: np.sum(X, 1, np.float32).reshape(-1, 1), "does not support"),
    (lambda X: np.nan_to_num(X, nan=np.array([1, 2])), "other than one number"),
    (lambda X: np.select([X > 9, X > 0], [X, X.astype("float32")], 0.1), "several dtypes"),
    (writes_through_a_view, "shares its memory"),
    (reads_a_view_after_a_write, "shares its memory"),
    (updates_a_view, "shares its memory"),
]


@pytest.mark.parametrize(
    ("function", "reason", "data"),
    [(*x, FRAME) for x in ON_FRAMES]
    + [(*x, MATRIX) for x in ON_ARRAYS]
    + [(*x, TEXTS) for x in ON_TEXTS],
)
def test_functions(function, reason, data):
    assert reason in reason_for(FunctionTransformer(function).fit(data), data)
    SETTINGS.pop("other", None)


class Base(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.seen_, self.rng_ = [], np.random.default_rng(0)
        return self


class Counts(Base):
    def transform(self, X):
        self.count_ = 1
        return X


class Appends(Base):
    def transform(self, X):
        self.seen_.append(1)
        return X


class Draws(Base):
    def transform(self, X):
        return X + (self.rng_.random() < 0)


class Shares(Base):
    factors = [1, 2]  # noqa: RUF012

    def transform(self, X):
        return X * self.factors


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        (Counts, "sets the attribute `count_`"),
        (Appends, "changes `seen_`"),
        (Draws, "`rng_`, which is a Generator"),
    ],
)
def test_classes(kind, reason):
    step = kind().fit(FRAME)
    assert reason in reason_for(step, FRAME)
    assert step.seen_ == []


def test_the_reason_names_the_line():
    step = FunctionTransformer(lambda X: X * len(X)).fit(FRAME)
    assert f"on line {step.func.__code__.co_firstlineno} of test_traps.py" in reason_for(
        step, FRAME
    )


def test_code_for_another_container_is_traced_anew():
    def function(X):
        return X * 2 if isinstance(X, pd.DataFrame) else X - X.mean()

    predictor = ortcy.Predictor(FunctionTransformer(function).fit(FRAME))
    assert predictor.explain()[0].compiled
    for data in (MATRIX, MATRIX[:2], FRAME):
        np.testing.assert_array_equal(predictor.transform(data), function(data))


def test_a_list_along_the_rows_is_not_taken_for_a_row():
    step = FunctionTransformer(lambda X: X.mul([1, 1], axis="rows")).fit(FRAME)
    with pytest.raises(ortcy.ModelError, match="constant with the rows"):
        ortcy.convert(step, FRAME[:2])


def test_the_callers_frame_is_left_as_it_is():
    predictor, rows = ortcy.Predictor(FunctionTransformer(changes_its_argument).fit(FRAME)), -FRAME
    assert predictor.explain()[0].compiled
    np.testing.assert_array_equal(predictor.transform(rows), changes_its_argument(-FRAME))
    assert rows.equals(-FRAME)


def test_a_change_that_another_branch_would_see_is_not_compiled():
    union = make_union(FunctionTransformer(changes_its_argument), FunctionTransformer())
    predictor = ortcy.Predictor(union.fit(FRAME.copy()))
    assert "changes its argument" in predictor.explain()[0].reason
    np.testing.assert_array_equal(predictor.transform(-FRAME), union.transform(-FRAME))


@pytest.mark.parametrize("variable", ["item", "global", "class", "array"])
def test_the_library_answers_while_a_variable_has_another_value(variable, monkeypatch, asked):
    weights, shares = np.array([1.0, 2.0]), Shares().fit(FRAME)
    step = FunctionTransformer(lambda X: X * SETTINGS["scale"] * scale * weights).fit(FRAME)
    step = shares if variable == "class" else step
    predictor = ortcy.Predictor(step, sample=FRAME, allow_python=False)
    before = predictor.transform(FRAME)
    assert not asked
    with monkeypatch.context() as changes:
        if variable == "item":
            changes.setitem(SETTINGS, "scale", 3)
        elif variable == "global":
            changes.setitem(globals(), "scale", 3)
        changes.setattr(Shares, "factors", [3, 2])
        weights[0] += variable == "array"
        for rows in (FRAME, FRAME.astype(np.float32)):
            np.testing.assert_array_equal(predictor.transform(rows), step.transform(rows))
        assert (predictor.transform(FRAME) != before).any()
    weights[0] = 1
    asked.clear()
    np.testing.assert_array_equal(predictor.transform(FRAME), before)
    assert not asked


def test_a_function_of_values_that_keeps_state_is_never_cached():
    step = FunctionTransformer(lambda X: X.text.map(numbers_new_texts).to_frame() * 1.0).fit(TEXTS)
    predictor = ortcy.Predictor(step, allow_python=False)
    predictor.transform(TEXTS)
    for _ in range(2):
        first = len(SEEN) + 1
        answers = predictor.transform(TEXTS[:1].assign(text="new"))
        assert first <= answers.item() == len(SEEN)


class Widths(Base):
    def transform(self, X):
        return X[["a"]] * len(X.columns) + X.iloc[:, [-1]].to_numpy()


def test_a_class_without_recorded_columns_gets_all_those_of_each_call():
    step = Widths().fit(FRAME)
    predictor = ortcy.Predictor(step, allow_python=False)
    for rows in (FRAME, FRAME[["b", "a"]], FRAME.assign(c=9.0), FRAME[["a"]]):
        for data in (rows, rows.to_dict("records")):
            np.testing.assert_array_equal(predictor.transform(data), step.transform(rows))
    with pytest.raises(ortcy.InputError, match="KeyError"):
        predictor.transform({"b": 1.0})
