"""Interventional values and interactions of trained models, against `shap` and the libraries."""

import catboost
import lightgbm
import numpy as np
import pytest
import shap
import xgboost
from booster_data import classes, customers, numbers
from numpy.testing import assert_allclose
from shapley_games import coalitions, shapley_interactions, shapley_values
from sklearn import ensemble

import ortcy

RNG = np.random.default_rng(0)
WIDE = RNG.normal(size=(1500, 16)).astype(np.float32)
SCORE = np.sin(2 * WIDE).sum(axis=1) / 3 + WIDE[:, 0] * WIDE[:, 1] / 2
GAPS = np.where(RNG.random(WIDE.shape) < 0.05, np.float32(np.nan), WIDE)
FRAME, TARGET = customers()
NAMED = FRAME.assign(city=FRAME.city.astype(object).fillna("none"), shop=FRAME.shop.astype(int))
CATBOOST = {"iterations": 10, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
LIGHTGBM = {"n_estimators": 6, "min_child_samples": 2, "n_jobs": 1, "verbose": -1}
XGBOOST = {"n_estimators": 6, "n_jobs": 1}

# Most have paths that are too long for tables.
MODELS = {
    "xgboost": (xgboost.XGBClassifier(max_depth=14, min_child_weight=0, **XGBOOST), GAPS, 2),
    "xgboost classes": (xgboost.XGBClassifier(**XGBOOST), GAPS, 3),
    "lightgbm": (lightgbm.LGBMRegressor(num_leaves=200, **LIGHTGBM), GAPS.astype(float), 0),
    "catboost": (catboost.CatBoostRegressor(**CATBOOST), WIDE, 0),
    "forest": (ensemble.RandomForestClassifier(4, random_state=0), WIDE, 3),
    "boosting": (ensemble.GradientBoostingRegressor(n_estimators=6, random_state=0), WIDE, 0),
    "histograms": (ensemble.HistGradientBoostingRegressor(max_iter=6), GAPS.astype(float), 0),
}


@pytest.fixture(scope="module", params=MODELS)
def trained(request):
    model, x, class_count = MODELS[request.param]
    model.fit(x, classes(SCORE, class_count) if class_count else SCORE)
    return model, ortcy.Predictor(model), x


def outputs_first(values, rank):
    return np.moveaxis(values, -1, 1) if np.ndim(values) > rank else values


def test_interventional_values_equal_shaps(trained):
    model, predictor, x = trained
    rows, background = x[:70], x[-100:]
    explainer = shap.TreeExplainer(model, background)
    values = predictor.contributions(rows, background)
    assert_allclose(values[..., :-1], outputs_first(explainer.shap_values(rows), 2), atol=1e-5)
    is_catboost = isinstance(model, catboost.CatBoost)  # `shap` leaves out its starting value
    bias = model.predict(background).mean() if is_catboost else explainer.expected_value
    assert_allclose(values[0, ..., -1], bias, atol=1e-5)


def test_interactions_equal_shaps(trained):
    """For XGBoost and CatBoost, `shap` asks the library."""
    model, predictor, x = trained
    expected = outputs_first(shap.TreeExplainer(model).shap_interaction_values(x[:5]), 3)
    values = predictor.interactions(x[:5])
    assert_allclose(values[..., :-1, :-1], expected, atol=1e-5)
    assert_allclose(values.sum(axis=-1), predictor.contributions(x[:5]), atol=1e-5)


@pytest.mark.parametrize(
    ("x", "y", "options"),
    [
        (FRAME, TARGET, {"max_cat_to_onehot": 6}),
        (GAPS, classes(SCORE, 3), {"objective": "multi:softprob", "num_class": 3}),
        (*numbers(), {"booster": "dart", "rate_drop": 0.3}),
    ],
)
def test_interactions_equal_xgboosts(x, y, options):
    model = xgboost.train(options, xgboost.DMatrix(x, y, enable_categorical=True), 5)
    rows = xgboost.DMatrix(x[:20], enable_categorical=True)
    expected = model.predict(rows, pred_interactions=True)
    assert_allclose(ortcy.Predictor(model).interactions(x[:20]), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("model", "frame"),
    [
        (xgboost.XGBRegressor(enable_categorical=True, **XGBOOST), FRAME),
        (lightgbm.LGBMRegressor(min_data_per_group=5, cat_smooth=1, **LIGHTGBM), FRAME),
        (ensemble.HistGradientBoostingRegressor(max_iter=6), FRAME),
        (
            catboost.CatBoostRegressor(
                cat_features=["city", "shop"], max_ctr_complexity=1, **CATBOOST
            ),
            NAMED,
        ),
    ],
    ids=["xgboost", "lightgbm", "histograms", "catboost"],
)
def test_categories_and_missing_values_against_the_librarys_predictions(model, frame):
    """`shap` cannot read these trees, so the library predicts for every coalition."""
    model.fit(frame, TARGET)
    predictor, known = ortcy.Predictor(model), coalitions(frame.shape[1])
    background = np.arange(20, 50)
    values = predictor.contributions(frame[:3], frame.iloc[background])
    interactions = predictor.interactions(frame[:3], frame.iloc[background])
    for row in range(3):
        sources = np.where(known[:, None], row, background[:, None]).reshape(-1, frame.shape[1])
        mixed = frame.iloc[sources[:, 0]].assign(
            **{name: frame[name].array[sources[:, i]] for i, name in enumerate(frame)}
        )
        worth = model.predict(mixed).reshape(len(known), -1).mean(axis=1, dtype=float)
        assert_allclose(values[row], shapley_values(worth), atol=1e-5)
        assert_allclose(interactions[row], shapley_interactions(worth), atol=1e-5)
