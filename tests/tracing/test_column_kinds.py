"""An operation that is meant for floats also meets booleans, dates, text and large integers."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder

import ortcy

pytestmark = pytest.mark.filterwarnings("ignore")

LOANS = pd.DataFrame(
    {
        "debt": [10.5, 0.0, 7.25, -3.0],
        "cards": [2, 0, 0, 0],
        "owns": [True, False, True, False],
        "grade": ["a", "b", "a", "c"],
        "opened": pd.date_range("2024-01-30", periods=4),
    }
)


def ratios(X):
    X = X.assign(ratio=X.debt / X.cards).replace([np.inf, -np.inf], np.nan)
    X["grade"], X["opened"] = X.grade.map({"a": 1, "b": 2}), X.opened.dt.day
    return X.astype(float)


@pytest.mark.parametrize("sample", [None, LOANS])
def test_the_infinities_of_a_frame_of_many_dtypes_are_replaced(sample, asked):
    step = FunctionTransformer(ratios).fit(LOANS)
    predictor = ortcy.Predictor(step, sample=sample, allow_python=False)
    for rows in (LOANS, LOANS.to_dict("records")):
        np.testing.assert_array_equal(predictor.transform(rows), step.transform(LOANS))
    assert not asked


@pytest.mark.parametrize(
    "clean",
    [lambda X: X.fillna(0), lambda X: X.round(1), lambda X: X.replace([np.inf, np.nan], 0)],
)
def test_the_booleans_of_records_stay_booleans_in_a_cleaned_frame(clean):
    rows = LOANS[["debt", "owns"]]
    step = FunctionTransformer(lambda X: clean(X).select_dtypes("number").sum(axis=1).to_frame())
    predictor = ortcy.Predictor(step.fit(rows), allow_python=False)
    for data in (rows.to_dict("records"), rows):
        np.testing.assert_array_equal(predictor.transform(data), step.transform(rows))


def encoding(function, rows):
    spelled = FunctionTransformer(lambda X: function(X).astype(str).to_frame("text"))
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    return make_pipeline(spelled, encoder).fit(rows)


@pytest.mark.parametrize("function", [lambda X: X.owns * 2, lambda X: X.cards + X.owns])
def test_arithmetic_on_the_booleans_of_records_is_not_spelled_as_floats(function):
    rows = LOANS[["cards", "owns"]]
    model = encoding(function, rows)
    answer = ortcy.Predictor(model).transform(rows.to_dict("records"))
    np.testing.assert_array_equal(answer, model.transform(rows))


@pytest.mark.parametrize("function", [lambda X: X.cards * 3, lambda X: X.cards - 2**52])
def test_a_file_spells_no_integer_that_has_lost_digits(function, tmp_path):
    rows = LOANS[["cards"]]
    ortcy.Predictor(encoding(function, rows), sample=rows).save(tmp_path / "model.onnx")
    with pytest.raises(ortcy.InputError):
        ortcy.Predictor(tmp_path / "model.onnx").transform(pd.DataFrame({"cards": [2**53 + 1]}))


class BinnedRates(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.rates_ = {"debt": np.array([0.1, 0.4, 0.7])}
        return self

    def transform(self, X):
        return self.rates_["debt"][np.digitize(X["debt"], [0, 8])].reshape(-1, 1)


def test_a_column_indexes_an_array_in_a_dict():
    step = BinnedRates().fit(LOANS)
    answer = ortcy.Predictor(step, sample=LOANS, allow_python=False).transform(LOANS)
    np.testing.assert_array_equal(answer, step.transform(LOANS))
