"""`base_margin` and `iteration_range`, against each library's own way to give them."""

import pickle

import catboost as cb
import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from booster_data import assert_close, classes, customers, numbers
from scipy.special import expit
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ortcy

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")

X, Y = numbers()
OFFSETS = np.random.default_rng(0).normal(size=(len(X), 3))
XGBOOST = {"n_estimators": 6, "max_depth": 3, "n_jobs": 1}
LIGHTGBM = {"n_estimators": 6, "num_leaves": 6, "n_jobs": 1, "verbose": -1}
CATBOOST = {
    "iterations": 6,
    "depth": 3,
    "thread_count": 1,
    "verbose": 0,
    "allow_writing_files": False,
}


def forms_of(model):
    """Yields a Predictor of the object, its pickle, and one of the converted model."""
    yield (predictor := ortcy.Predictor(model))
    yield pickle.loads(pickle.dumps(predictor))
    yield ortcy.Predictor(ortcy.convert(model))


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (xgb.XGBRegressor(objective="count:poisson", **XGBOOST), np.exp(Y / 2)),
        (xgb.XGBClassifier(num_parallel_tree=2, subsample=0.5, **XGBOOST), classes(Y, 3)),
        (xgb.XGBClassifier(multi_strategy="multi_output_tree", **XGBOOST), classes(Y, 3)),
    ],
    ids=["poisson", "forests", "vectors"],
)
def test_xgboost(model, y):
    model.fit(X, y)
    offsets = OFFSETS if hasattr(model, "classes_") else OFFSETS[:, 0]
    method = "predict_proba" if hasattr(model, "classes_") else "predict"
    cases = [{"base_margin": offsets}, {"iteration_range": (0, 4)}, {"iteration_range": (0, 0)}]
    cases.append({"base_margin": offsets, "iteration_range": (2, 5)})
    for predictor in forms_of(model):
        for arguments in cases:
            for name in {method, "predict"}:
                expected = getattr(model, name)(X, **arguments)
                assert_close(getattr(predictor, name)(X, **arguments), expected)
            margins = model.predict(X, output_margin=True, **arguments)
            assert_close(predictor.decision_function(X, **arguments), margins)


def test_an_offset_takes_the_place_of_a_linear_boosters_base_score():
    model = xgb.XGBRegressor(booster="gblinear", n_estimators=3, n_jobs=1).fit(X, Y + 5)
    predictor, offsets = ortcy.Predictor(model), OFFSETS[:, 0]
    assert_close(predictor.predict(X, base_margin=offsets), model.predict(X, base_margin=offsets))
    with pytest.raises(ortcy.ModelError, match="plain trees"):
        predictor.predict(X, iteration_range=(0, 1))


@pytest.mark.parametrize(
    "settings",
    [{}, {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}],
    ids=["gbdt", "rf"],
)
def test_lightgbms_rounds(settings):
    model = lgb.LGBMClassifier(**LIGHTGBM, **settings).fit(X, np.array(list("abc"))[classes(Y, 3)])
    theirs = {"start_iteration": 1, "num_iteration": 3}
    for predictor in forms_of(model):
        for name in ("predict", "predict_proba"):
            expected = getattr(model, name)(X, **theirs)
            assert_close(getattr(predictor, name)(X, iteration_range=(1, 4)), expected)
        margins = model.predict(X, raw_score=True, **theirs)
        assert_close(predictor.decision_function(X, iteration_range=(1, 4)), margins)


@pytest.mark.parametrize("linear_tree", [False, True])
def test_lightgbms_offsets(linear_tree):
    offsets = OFFSETS[:, 0].copy()
    model = lgb.LGBMClassifier(**LIGHTGBM, linear_tree=linear_tree).fit(
        X, Y > 0, init_score=offsets
    )
    predictor = ortcy.Predictor(model.booster_.model_to_string().encode())
    expected = expit(model.predict(X, raw_score=True) + offsets)
    assert_close(predictor.predict_proba(X, base_margin=offsets)[:, 1], expected)
    assert_close(predictor.predict_proba(X[3], base_margin=offsets[3])[:, 1], expected[3:4])


def test_catboost():
    frame, y = customers()
    frame, offsets = frame.drop(columns="city"), np.resize(OFFSETS, len(y))
    model = cb.CatBoostRegressor(loss_function="Poisson", **CATBOOST)
    model.fit(frame, np.exp(y / 4), cat_features=["shop"]).set_scale_and_bias(0.8, 0.3)
    pool = cb.Pool(frame, cat_features=["shop"], baseline=offsets[:, None])
    for predictor in forms_of(model):
        assert_close(predictor.predict(frame, base_margin=offsets), model.predict(pool))
        for first in (0, 2):
            expected = model.predict(frame, ntree_start=first, ntree_end=5)
            assert_close(predictor.predict(frame, iteration_range=(first, 5)), expected)


def test_a_pipeline_that_ends_in_a_booster():
    pipeline = make_pipeline(StandardScaler(), xgb.XGBRegressor(**XGBOOST)).fit(X, Y)
    arguments = {"base_margin": OFFSETS[:, 0], "iteration_range": (0, 3)}
    assert_close(
        ortcy.Predictor(pipeline).predict(X, **arguments), pipeline.predict(X, **arguments)
    )


def test_what_does_not_fit_is_refused():
    predictor = ortcy.Predictor(xgb.XGBRegressor(**XGBOOST).fit(X, Y))
    with pytest.raises(ValueError, match="has 6 rounds"):
        predictor.predict(X, iteration_range=(0, 7))
    with pytest.raises(TypeError, match="two integers"):
        predictor.predict(X, iteration_range=3)
    with pytest.raises(ortcy.InputError, match=r"the shape \(5,\)"):
        predictor.predict(X, base_margin=np.zeros(5))
    with pytest.raises(ortcy.InputError, match="offset is missing") as refusal:
        predictor.predict(X[:3], base_margin=[0, 0, None])
    assert refusal.value.row == 2
    with pytest.raises(ortcy.ModelError, match="ends in XGBoost"):
        ortcy.Predictor(Ridge().fit(X[:, 3:], Y)).predict(X[:, 3:], base_margin=0)
