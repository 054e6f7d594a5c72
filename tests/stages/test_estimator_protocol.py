"""A Predictor works wherever a fitted estimator of scikit-learn's does."""

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn_data import assert_agrees, numbers

import ortcy


def centred(table):
    return table - table.mean(axis=0)


MODELS = {
    "classifier": (lambda: make_pipeline(StandardScaler(), LogisticRegression()), "roc_auc"),
    "booster": (lambda: xgboost.XGBClassifier(n_estimators=5, n_jobs=1), "neg_log_loss"),
    "regressor": (Ridge, "neg_mean_absolute_error"),
    "stage": (lambda: make_pipeline(FunctionTransformer(centred), LogisticRegression()), "f1"),
}


@pytest.mark.parametrize("name", MODELS)
def test_scorers_and_inspection(name):
    x, y = numbers()
    frame, y = pd.DataFrame(x, columns=list("abcd")), y if name == "regressor" else (y > 2) * 1
    make, scoring = MODELS[name]
    model = make().fit(frame, y)
    tools = [
        lambda m: [m.score(frame, y), get_scorer(scoring)(m, frame, y)],
        lambda m: permutation_importance(m, frame, y, n_repeats=2, random_state=0).importances,
        lambda m: partial_dependence(m, frame, ["b"], grid_resolution=4).average,
    ]
    predictor = ortcy.Predictor(model)
    for tool in tools:
        assert_agrees(np.array(tool(predictor)), np.array(tool(model)), 1e-6)


def test_as_the_last_step_of_a_pipeline():
    x, y = numbers()
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(x, y > 2)
    ours = make_pipeline(StandardScaler(), ortcy.Predictor(model[-1])).fit(x, y > 2)
    assert_agrees(ours.predict_proba(x), model.predict_proba(x), 1e-12)
    np.testing.assert_array_equal(ours.classes_, model.classes_)
    assert_agrees(ortcy.Predictor(ours).predict(x), model.predict(x))
