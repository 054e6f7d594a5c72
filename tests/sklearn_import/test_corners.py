"""Where exports go wrong, and what is refused."""

import pickle

import catboost
import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from scipy import sparse
from sklearn import preprocessing as pre
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.random_projection import GaussianRandomProjection
from sklearn_data import assert_agrees, assert_same, fitted, numbers, people

import ortcy

X, Y = numbers()
BOOSTERS = [
    xgb.XGBRegressor(n_estimators=8, n_jobs=1),
    lgb.LGBMRegressor(n_estimators=8, n_jobs=1, verbose=-1),
    catboost.CatBoostRegressor(iterations=8, thread_count=1, verbose=0, allow_writing_files=False),
]


@pytest.mark.parametrize("threshold", [0, 1])
@pytest.mark.parametrize("booster", BOOSTERS, ids=lambda booster: type(booster).__name__)
def test_a_booster_after_sparse_or_dense_columns(booster, threshold):
    columns = make_column_transformer(
        (pre.OneHotEncoder(handle_unknown="ignore"), ["city", "plan"]),
        remainder="passthrough",
        sparse_threshold=threshold,
    )
    assert_same(fitted(make_pipeline(columns, booster), *people()), people(seed=1)[0])


def test_sparse_data_through_a_scaler_into_xgboost():
    x = sparse.csr_matrix(np.where(X > 1, X, 0))
    pipeline = fitted(make_pipeline(pre.MaxAbsScaler(), BOOSTERS[0]), x, Y)
    for model in (pipeline, ortcy.convert(pipeline, x)):
        assert_agrees(ortcy.Predictor(model).predict(x), pipeline.predict(x))
    with pytest.raises(ortcy.InputError, match="convert it with a sparse sample"):
        ortcy.Predictor(ortcy.convert(pipeline)).predict(x)


@pytest.mark.parametrize(
    "last",
    [LogisticRegression(), GradientBoostingRegressor(n_estimators=9), KNeighborsRegressor()],
    ids=repr,
)
@pytest.mark.parametrize("value", [None, np.inf])
def test_a_value_that_the_library_refuses(last, value):
    frame, y = people()
    columns = make_column_transformer((SimpleImputer(), ["age"]), (pre.StandardScaler(), ["debt"]))
    if last.__sklearn_tags__().input_tags.allow_nan:
        pytest.skip("this scikit-learn has an answer")
    predictor = ortcy.Predictor(
        fitted(make_pipeline(columns, last), frame.fillna({"debt": 0}), y > 3)
    )
    assert len(predictor.predict({"age": None, "debt": 1})) == 1
    with pytest.raises(ortcy.InputError, match=r"row 0, column 'debt'"):
        predictor.predict({"age": None, "debt": value})


def test_a_category_that_the_encoder_refuses():
    frame, y = people()
    text = make_pipeline(SimpleImputer(strategy="most_frequent"), pre.OneHotEncoder())
    pipeline = make_pipeline(make_column_transformer((text, ["city"])), Ridge())
    predictor = ortcy.Predictor(fitted(pipeline, frame, y))
    assert predictor.predict({"city": None}) == predictor.predict({"city": "Oslo"})
    with pytest.raises(ortcy.InputError, match=r"column 'city'.*'Atlantis', a category"):
        predictor.predict({"city": "Atlantis"})


def test_a_step_that_makes_nan():
    pipeline = make_pipeline(pre.FunctionTransformer(np.log), Ridge()).fit(np.abs(X) + 1, Y)
    rows = np.abs(X) + 1
    rows[137, 2] = -1
    for model in (pipeline, ortcy.convert(pipeline), ortcy.accelerate(ortcy.convert(pipeline))):
        with pytest.raises(ortcy.InputError, match="such as a logarithm") as refusal:
            ortcy.Predictor(model).predict(rows)
        assert (refusal.value.row, refusal.value.column) == (137, 2)


class Doubled(pre.StandardScaler):
    def transform(self, x):
        return super().transform(x) * 2


class Named(pre.StandardScaler):
    def __init__(self, note=""):
        super().__init__()
        self.note = note


class Own(TransformerMixin, BaseEstimator):
    def fit(self, x, y):
        return self

    def transform(self, x):
        return x - x.mean()


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (Doubled(), "Doubled overrides transform"),
        (Own(), "cannot follow its step Own"),
        (pre.FunctionTransformer(lambda x: x / len(x)), "cannot follow the function <lambda>"),
    ],
)
@pytest.mark.parametrize("sample", [None, X])
def test_the_users_own_code_is_refused(step, message, sample):
    with pytest.raises(ortcy.ModelError, match=message):
        ortcy.convert(fitted(make_pipeline(step, Ridge()), X, Y), sample)


def test_an_unknown_release_is_not_converted(monkeypatch):
    ridge = fitted(Ridge(), X, Y)
    monkeypatch.setattr("sklearn.__version__", "2.0.1")
    with pytest.raises(ortcy.ModelError, match=r"2\.0\.1 is not one that this ortcy knows"):
        ortcy.convert(ridge, X)


def test_a_subclass_that_changes_nothing():
    assert_same(fitted(make_pipeline(Named("a note"), Ridge()), X, Y), X)


def test_attributes_of_the_users_own_do_no_harm():
    pipeline = fitted(make_pipeline(pre.StandardScaler(), RandomForestRegressor(2)), X, Y)
    for step in (pipeline, *pipeline, pipeline[-1].estimators_[1]):
        step._mlflow_run_id, step.model_version, step.on_alert = "8c1f", 3, print
    assert_same(pipeline, X)


def test_a_replaced_method_and_an_unfitted_step():
    ridge = fitted(Ridge(), X, Y)
    ridge.predict = np.sum
    with pytest.raises(ortcy.ModelError, match="this Ridge overrides predict"):
        ortcy.convert(ridge)
    with pytest.raises(ortcy.ModelError, match="Ridge has not been fitted"):
        ortcy.convert(Ridge())


@pytest.mark.parametrize(
    ("steps", "y"),
    [
        ((GaussianRandomProjection(3), Ridge()), Y),
        ((pre.StandardScaler(), PLSRegression()), Y),
        ((QuadraticDiscriminantAnalysis(),), np.where(Y > 2, "yes", "no")),
    ],
)
def test_other_steps_run_in_python(steps, y):
    pipeline = fitted(make_pipeline(*steps), X, y)
    assert_agrees(ortcy.Predictor(pipeline).predict(X), pipeline.predict(X), 1e-12)
    with pytest.raises(ortcy.ModelError, match=r"no importer for its step .*Predictor\(model\)"):
        ortcy.convert(pipeline, X)


def test_a_pickle_serves_both_precisions():
    pipeline = fitted(make_pipeline(pre.StandardScaler(), RandomForestRegressor(5)), X, Y)
    predictor, new = ortcy.Predictor(pipeline), numbers(seed=1)[0]
    for dtype in ("f4", "f8", "f4"):
        predictor = pickle.loads(pickle.dumps(predictor))
        assert_agrees(predictor.predict(new.astype(dtype)), pipeline.predict(new.astype(dtype)))


@pytest.mark.parametrize("extrapolation", ["constant", "continue", "linear", "periodic"])
def test_splines_of_a_constant_column(extrapolation):
    step = fitted(pre.SplineTransformer(extrapolation=extrapolation), np.c_[X[:, 0], Y * 0 + 3])
    x = np.c_[X[:, 0], Y.round()]
    assert_agrees(ortcy.Predictor(step).transform(x), step.transform(x))


def test_splines_that_the_library_gets_wrong():
    step = pre.SplineTransformer(degree=1, extrapolation="linear")
    assert_same(fitted(step, X[:, :1]), X[:, :1] * 2)
    with pytest.raises(ortcy.ModelError, match="use 'continue'"):
        ortcy.convert(fitted(step, X))
