"""Contributions and leaves against those of the training libraries."""

import catboost
import lightgbm
import numpy as np
import pytest
import scipy.sparse
import xgboost
from booster_data import classes, customers, numbers
from brute_force import shapley_values

import ortcy

X, Y = numbers()
FRAME, TARGET = customers()
QUIET = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}


def assert_explains(model, x, expected, leaves):
    predictor = ortcy.Predictor(model)
    values = predictor.contributions(x)
    assert values.shape == expected.shape
    np.testing.assert_allclose(values, expected, atol=1e-5)
    margins = predictor.decision_function(x)
    np.testing.assert_allclose(values.sum(axis=-1).reshape(margins.shape), margins, atol=1e-5)
    ours = predictor.apply(x)
    assert ours.dtype == np.int32
    np.testing.assert_array_equal(ours, np.reshape(leaves, (len(values), -1)))
    return predictor


@pytest.mark.parametrize(
    ("x", "y", "options"),
    [
        (X, Y, {}),
        (X, classes(Y, 2), {"objective": "binary:logistic", "max_depth": 10, "gamma": 0.3}),
        (X, classes(Y, 3), {"objective": "multi:softprob", "num_class": 3, "num_parallel_tree": 2}),
        (X, np.c_[Y, -(Y**2)], {}),
        (X, Y, {"booster": "dart", "rate_drop": 0.3}),
        (X, Y, {"gamma": 1e9}),
        (scipy.sparse.csr_matrix(np.nan_to_num(X)), Y, {}),
        (FRAME, TARGET, {"max_cat_to_onehot": 6}),
    ],
)
def test_xgboost(x, y, options):
    data = xgboost.DMatrix(x, y, enable_categorical=True)
    model = xgboost.train(options, data, 8)
    assert_explains(
        model, x, model.predict(data, pred_contribs=True), model.predict(data, pred_leaf=True)
    )


@pytest.mark.parametrize(
    ("x", "y", "options"),
    [
        (X, Y, {}),
        (X, Y + 100, {"zero_as_missing": True}),
        (X, classes(Y, 2), {"objective": "binary", "bagging_fraction": 0.6, "bagging_freq": 1}),
        (X, classes(Y, 3), {"objective": "multiclass", "num_class": 3}),
        (X, Y, {"boosting": "rf", "bagging_fraction": 0.6, "bagging_freq": 1}),
        (X, Y, {"min_gain_to_split": 1e9}),
        (FRAME, TARGET, {"min_data_per_group": 5, "cat_smooth": 1}),
    ],
)
def test_lightgbm(x, y, options):
    data = lightgbm.Dataset(x, y, weight=np.linspace(0.5, 2, len(y)))
    model = lightgbm.train({"verbose": -1, "min_data_in_leaf": 3, **options}, data, 8)
    expected = model.predict(x, pred_contrib=True)
    if "num_class" in options:
        expected = expected.reshape(len(y), 3, -1)
    assert_explains(model, x, expected, model.predict(x, pred_leaf=True))


NAMED = FRAME.assign(city=FRAME.city.astype(object).fillna("none"), shop=FRAME.shop.astype(int))


@pytest.mark.parametrize(
    ("x", "y", "options"),
    [
        (X, Y, {}),
        (X, Y, {"nan_mode": "Max", "depth": 8}),
        (X, classes(Y, 2), {"loss_function": "Logloss"}),
        (X, classes(Y, 3), {"loss_function": "MultiClass"}),
        (X, Y, {"langevin": True, "diffusion_temperature": 10}),
        (X, Y, {"loss_function": "MAE"}),
        (NAMED, TARGET, {"max_ctr_complexity": 3}),
        (NAMED, TARGET, {"max_ctr_complexity": 3, "one_hot_max_size": 6}),
    ],
)
def test_catboost(x, y, options):
    data = catboost.Pool(x, y, cat_features=["city", "shop"] if x is NAMED else None)
    model = catboost.CatBoost({"iterations": 20, "learning_rate": 0.2, **QUIET, **options})
    expected = model.fit(data).get_feature_importance(data, type="ShapValues", thread_count=1)
    predictor = assert_explains(model, x, expected, model.calc_leaf_indexes(data))
    names = list(x) if x is NAMED else ["x0", "x1", "x2", "x3"]
    assert predictor.contribution_names() == predictor.contribution_names(False) == names


@pytest.mark.parametrize(
    "options",
    [
        {"grow_policy": "Depthwise"},
        {"grow_policy": "Lossguide"},
        {"monotone_constraints": [0, 0, 1, 1]},
    ],
)
def test_catboost_where_its_own_values_do_not_add_up(options):
    model = catboost.CatBoostRegressor(iterations=20, **QUIET, **options).fit(X, Y)
    predictor, rows = ortcy.Predictor(model), numbers(seed=1)[0]
    values = predictor.contributions(rows)
    np.testing.assert_allclose(values.sum(axis=1), model.predict(rows), atol=1e-5)
    np.testing.assert_allclose(values[:, -1], model.predict(X).mean(), atol=1e-5)
    np.testing.assert_array_equal(predictor.apply(rows), model.calc_leaf_indexes(rows))
    expected = shapley_values(model.predict, rows[:3], X[:5])
    np.testing.assert_allclose(predictor.contributions(rows[:3], X[:5]), expected, atol=1e-5)
