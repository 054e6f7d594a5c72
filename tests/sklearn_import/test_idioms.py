"""Ways in which people put pipelines together, where one step changes what another means."""

import catboost
import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost as xgb
from scipy import sparse
from sklearn import ensemble
from sklearn import preprocessing as pre
from sklearn.cluster import KMeans
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn_data import assert_agrees, assert_same, fitted, name_of, numbers, people

import ortcy

X, Y = numbers()
FOREST = ensemble.RandomForestRegressor(4, random_state=0)
XGBOOST = xgb.XGBRegressor(n_estimators=6, n_jobs=1)


def on_columns(names, *steps, last=None):
    return make_pipeline(make_column_transformer((make_pipeline(*steps), names)), last or Ridge())


@pytest.mark.parametrize("strategy", ["constant", "most_frequent"])
@pytest.mark.parametrize("share", [0.1, 0.7])
def test_nulls_that_the_imputer_lets_pass(strategy, share):
    frame, y = people()
    cities = np.where(np.arange(len(y)) < share * len(y), None, frame.city.fillna("Oslo"))
    frame = pl.DataFrame({"city": cities.tolist(), "plan": frame.plan.tolist()})
    pipeline = make_pipeline(SimpleImputer(strategy=strategy), pre.OneHotEncoder(), Ridge())
    assert_same(fitted(pipeline, frame, y), frame)


def test_a_constant_text_for_columns_of_numbers_too():
    imputer = SimpleImputer(strategy="constant", fill_value="missing")
    columns = make_column_transformer(
        (pre.StandardScaler(), ["shop"]),
        (make_pipeline(imputer, pre.OneHotEncoder(handle_unknown="ignore")), ["city", "shop"]),
    )
    assert_same(fitted(make_pipeline(columns, FOREST), *people()), people(seed=1)[0])


@pytest.mark.parametrize(
    "steps",
    [
        [SimpleImputer(strategy="most_frequent")],
        [SimpleImputer(strategy="most_frequent"), pre.OrdinalEncoder(dtype=int)],
    ],
    ids=["imputed", "encoded"],
)
def test_steps_before_catboosts_categories(steps):
    frame, y = people()
    last = catboost.CatBoostRegressor(8, thread_count=1, verbose=0, allow_writing_files=False)
    pipeline = on_columns(["city", "plan"], *steps)
    pipeline.steps[-1] = ("last", last)
    assert_same(pipeline.fit(frame, y, last__cat_features=[0, 1]), frame, fused=False)


def test_indicators_for_text_and_numbers():
    columns = make_column_transformer(
        (MissingIndicator(), ["city", "age"]), (pre.OneHotEncoder(), ["city"])
    )
    assert_same(fitted(make_pipeline(columns, Ridge()), *people()), people()[0])


def test_an_imputer_before_a_vectorizer():
    imputer = SimpleImputer(strategy="constant", fill_value="nowhere")
    pipeline = on_columns(["city"], imputer, pre.FunctionTransformer(np.ravel), CountVectorizer())
    assert_same(fitted(pipeline, *people()), people(seed=1)[0], fused=False)


@pytest.mark.parametrize(
    ("estimator", "needs_sample"),
    [
        (ensemble.VotingRegressor([("a", XGBOOST), ("b", FOREST)]), True),
        (ensemble.StackingRegressor([("a", XGBOOST), ("b", FOREST)], cv=2), True),
        (make_pipeline(pre.MaxAbsScaler(), FOREST), True),
        (make_pipeline(pre.QuantileTransformer(output_distribution="normal"), Ridge()), True),
        (make_pipeline(pre.MaxAbsScaler(), Ridge()), False),
        (make_pipeline(TruncatedSVD(2), XGBOOST), False),
    ],
    ids=name_of,
)
def test_sparse_data_is_answered_or_else_refused_by_a_file(estimator, needs_sample):
    x, new = (
        sparse.csr_matrix(np.where(rows > 0.3, rows, 0))
        for rows in (X.astype("f4"), numbers(seed=1, dtype="f4")[0])
    )
    estimator = fitted(estimator, x, Y)
    for model in (estimator, ortcy.convert(estimator, x if needs_sample else None)):
        assert_agrees(ortcy.Predictor(model).predict(new), estimator.predict(new), 1e-4)
    if needs_sample:
        with pytest.raises(ortcy.InputError, match="convert it with a sparse sample"):
            ortcy.Predictor(ortcy.convert(estimator)).predict(new)


def test_small_integers_beside_floats_stay_floats():
    encoder = pre.OneHotEncoder(dtype=np.uint8, sparse_output=False, handle_unknown="ignore")
    columns = make_column_transformer((encoder, [2]), remainder="passthrough")
    pipeline = fitted(make_pipeline(columns, pre.StandardScaler(), FOREST), X.astype("f4"), Y)
    assert_same(pipeline, numbers(seed=1, dtype="f4")[0])


def test_nullable_floats_are_scaled_as_doubles():
    old, new = (pd.DataFrame(rows).add_prefix("x") for rows in (X, numbers(seed=1)[0]))
    pipeline = fitted(make_pipeline(pre.StandardScaler(), FOREST), old.astype("Float32"), Y)
    predictor = ortcy.Predictor(pipeline)
    for dtype in ("float32", "Float32", "float32[pyarrow]", "float32"):
        assert_agrees(predictor.predict(new.astype(dtype)), pipeline.predict(new.astype(dtype)))


def test_a_sample_names_lightgbms_categories_after_other_steps():
    frame = pd.DataFrame(
        {"x": X[:, 0], "count": (X[:, 1] > -1) * 1, "size": np.digitize(Y, [1, 2])}
    )
    frame["size"] = pd.Categorical.from_codes(frame["size"], ["S", "M", "L"], ordered=True)
    columns = make_column_transformer((pre.StandardScaler(), ["x"]), remainder="passthrough")
    pipeline = make_pipeline(columns, lgb.LGBMRegressor(n_estimators=6, n_jobs=1, verbose=-1))
    assert_same(pipeline.set_output(transform="pandas").fit(frame, Y), frame, sample=frame)


def test_bagged_trees_of_several_outputs():
    assert_same(fitted(ensemble.BaggingRegressor(n_estimators=3), X, np.c_[Y, Y * Y]), X)


@pytest.mark.parametrize(
    "step",
    [LinearDiscriminantAnalysis(), LinearDiscriminantAnalysis(solver="eigen"), KMeans(3, n_init=1)],
    ids=name_of,
)
def test_a_model_as_a_step(step):
    assert_same(fitted(make_pipeline(step, Ridge()), X, np.digitize(Y, [1, 2])), X)


def test_a_pipeline_on_the_target():
    steps = make_pipeline(pre.FunctionTransformer(np.log, np.exp), pre.StandardScaler())
    assert_same(fitted(TransformedTargetRegressor(transformer=steps), X, np.exp(Y)), X)
