"""Traced code computes in the dtypes that the library has, whichever step has made them."""

import numpy as np
import pandas as pd
import pytest
from package_models import assert_same
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer, FunctionTransformer, OneHotEncoder, OrdinalEncoder

import ortcy

# The first two rows are the sample. They show no difference between booleans and numbers.
BITS = pd.DataFrame({"a": [0, 1, 0, 1] * 5, "b": [0, 0, 1, 1] * 5})
GAPS = BITS.where(BITS == 0)
TARGET = np.random.default_rng(0).normal(size=20) + BITS.a + BITS.b


def added(X):
    X = np.asarray(X)
    return (X[:, [-2]] + X[:, [-1]]).astype(float)


def hundreds(X):
    return (X[:, [0]] * 100 + X[:, [1]] * 100).astype(float)


class Holder(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.n_features_in_, self.indicator_ = X.shape[1], MissingIndicator().fit(X)
        self.feature_names_in_ = X.columns.to_numpy()
        return self

    def transform(self, X):
        return self.indicator_.transform(X)[:, [0]] + self.indicator_.transform(X)[:, [1]]


def fitted(X, *steps):
    steps = [x if hasattr(x, "fit") else FunctionTransformer(x) for x in steps]
    return make_pipeline(*steps, Ridge()).fit(X, TARGET)


def stored(model, sample):
    return ortcy.Predictor(ortcy.convert(model, sample))


@pytest.mark.parametrize(
    ("X", "steps"),
    [
        (GAPS, [MissingIndicator(), added]),
        (GAPS, [MissingIndicator().set_output(transform="pandas"), added]),
        (GAPS, [SimpleImputer(add_indicator=True), added]),
        (GAPS, [Holder()]),
        (BITS, [OneHotEncoder(drop="first", dtype=bool, sparse_output=False), added]),
        (BITS, [OneHotEncoder(drop="first", dtype=bool), lambda X: added(X.toarray())]),
        (BITS.astype(bool), [Binarizer(), added]),
        (BITS.astype(bool), [make_column_transformer(("passthrough", ["a", "b"])), added]),
    ],
)
def test_booleans_add_up_as_in_the_library(X, steps):
    model = fitted(X, *steps)
    live = ortcy.Predictor(model, sample=X[:2], allow_python=False)
    for predictor in (live, stored(model, X[:2]), ortcy.Predictor(model)):
        for rows in (X, X.to_dict("records")):
            assert_same(predictor.predict(rows), model.predict(X))


def test_a_file_without_a_sample_knows_a_steps_booleans():
    model = fitted(X := GAPS.to_numpy(), MissingIndicator(), added)
    assert_same(stored(model, None).predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("X", "steps"),
    [
        (BITS, [OneHotEncoder(drop="first", dtype=np.int8, sparse_output=False), hundreds]),
        (BITS, [OrdinalEncoder(dtype=np.int8), hundreds]),
        (BITS.astype("int8"), [Binarizer(), hundreds]),
        (BITS.assign(a=BITS.a * BITS.b * 20).astype("int8"), [np.square]),
    ],
)
def test_small_integers_overflow_as_in_the_library_or_are_refused(X, steps):
    model = fitted(X, *steps)
    live, file = ortcy.Predictor(model, sample=X[:2]), stored(model, X[:2])
    assert_same(live.predict(X.to_dict("records")), model.predict(X))
    assert_same(file.predict(X[:3]), model.predict(X[:3]))
    with pytest.raises(ortcy.InputError, match=r"too large|overflows"):
        file.predict(X)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("int64", 2.5),
        ("int8", 2.5),
        ("int8", 300),
        ("uint8", -1),
        ("bool", 2),
        ("bool", 0.5),
        ("bool", np.nan),
    ],
)
@pytest.mark.parametrize("code", ["cast", "sum", "binarized"])
def test_a_value_that_does_not_fit_the_sample(dtype, value, code):
    X = BITS.astype(dtype)
    steps = {
        "cast": [lambda X: X.astype(dtype)],
        "sum": [lambda X: (X["a"] + X["b"]).fillna(7).to_frame()],
        "binarized": [Binarizer(), added],
    }[code]
    if code == "binarized" and np.isnan(value):  # which a Binarizer does not take
        value = -1
    model, record = fitted(X, *steps), {"a": value, "b": X.b.max().item()}
    expected = model.predict(X[3:4].assign(a=value))
    live, file = ortcy.Predictor(model, sample=X), stored(model, X)
    for rows in (record, [record], {name: [x] for name, x in record.items()}):
        assert_same(live.predict(rows), expected)
        try:
            answer = file.predict(rows)
        except ortcy.InputError as error:
            assert error.column == "a"
        else:
            assert_same(answer, expected)


def year_by_pandas():
    return lambda X: pd.to_datetime(X["day"]).dt.year.to_frame()


def year_by_feature_engine():
    dates = pytest.importorskip("feature_engine.datetime")
    return dates.DatetimeFeatures(features_to_extract=["year"], missing_values="ignore")


@pytest.mark.parametrize("make_step", [year_by_pandas, year_by_feature_engine])
def test_a_part_of_a_date_has_32_bits_unless_one_is_missing(make_step):
    whole = pd.DataFrame({"day": pd.date_range("2001-01-01", periods=20, freq="400D")})
    X = whole.where(BITS.a + BITS.b < 2)
    model = fitted(X, make_step(), lambda X: (X**3).fillna(0))
    for sample in (None, X):
        predictor = ortcy.Predictor(model, sample=sample, allow_python=False)
        for rows in (X, whole):
            assert_same(predictor.predict(rows), model.predict(rows))
            assert_same(predictor.predict(rows.to_dict("records")), model.predict(rows))
    with pytest.raises(ortcy.InputError, match="too large"):
        stored(model, X).predict(whole)
    model = fitted(X, make_step(), lambda X: (X**2).fillna(0))
    assert_same(stored(model, whole).predict(X), model.predict(X))
