"""Predictor on ONNX models that other converters made."""

import numpy as np
import pytest
from booster_data import assert_close, classes, customers, numbers
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import ortcy

X, Y = numbers(gaps=0)
X = X.astype(np.float32)


def test_a_classifier_of_columns():
    frame = customers()[0].dropna()[["net income", "city"]].astype({"city": object})
    columns = make_column_transformer((OneHotEncoder(), ["city"]), ("passthrough", ["net income"]))
    labels = np.array(list("abc"))[classes(Y[: len(frame)], 3)]
    estimator = make_pipeline(columns, LogisticRegression()).fit(frame, labels)
    predictor = ortcy.Predictor(to_onnx(estimator, frame[:1]))
    assert predictor.classes_.tolist() == list("abc")
    assert predictor.feature_names_in_.tolist() == ["net_income", "city"]
    assert predictor.n_features_in_ == 2
    wider = frame.assign(id=1)[["id", "city", "net income"]]
    for given in (wider, wider.to_dict("records"), wider.to_dict("list"), frame.to_numpy()):
        assert_close(predictor.predict_proba(given), estimator.predict_proba(frame))
        assert_close(predictor.predict(given), estimator.predict(frame))
    assert_close(predictor.predict(wider.to_dict("records")[0]), estimator.predict(frame[:1]))
    with pytest.raises(ortcy.InputError, match=r"lacks \['city'\]"):
        predictor.predict({"net income": 1.0})


def test_a_regressor_of_a_matrix():
    estimator = Ridge().fit(X, Y)
    predictor = ortcy.Predictor(to_onnx(estimator, X[:1], target_opset=18))
    for given in (X, X.tolist()):
        assert_close(predictor.predict(given), estimator.predict(X))
    assert predictor.n_features_in_ == 4
    assert not any(
        hasattr(predictor, n) for n in ("predict_proba", "classes_", "feature_names_in_")
    )


def test_scores_answer_decision_function():
    estimator = IsolationForest(n_estimators=3, random_state=0).fit(X)
    predictor = ortcy.Predictor(to_onnx(estimator, X[:1], target_opset={"": 18, "ai.onnx.ml": 3}))
    assert_close(predictor.predict(X), estimator.predict(X))
    assert_close(predictor.decision_function(X), estimator.decision_function(X))
