"""Importers that users add, for classes whose own methods cannot be followed."""

from types import SimpleNamespace

import numpy as np
import pytest
from package_models import NUMBERS, compare, grade, loans, runs_in_python
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ortcy


def test_a_regressor_that_is_not_of_scikit_learn(tmp_path):
    class Tariff:
        rates = SimpleNamespace(debt=2.5, jobs={"cook": 1.0, "poet": 3.0})

        def predict(self, X):
            jobs, debt = self.rates.jobs, self.rates.debt
            return np.array([row.debt * debt + jobs.get(row.job, 0) for row in X.itertuples()])

    X, rows, _ = loans()
    assert not ortcy.Predictor(Tariff(), sample=X).explain()[0].compiled

    @ortcy.register(Tariff)
    def tariff(step, X):
        return X["debt"] * step.rates.debt + X["job"].map(step.rates.jobs).fillna(0)

    compare(Tariff(), rows, tmp_path, sample=X)


def classifier_class():
    class Tempered(BaseEstimator):
        def fit(self, X, y):
            self.inner_ = LogisticRegression().fit(X, y)
            self.classes_, self.n_features_in_ = self.inner_.classes_, X.shape[1]
            return self

        def predict_proba(self, X):
            return np.array([row**2 / (row**2).sum() for row in self.inner_.predict_proba(X)])

        def predict(self, X):
            return self.classes_[self.predict_proba(X).argmax(axis=1)]

    return Tempered


def tempered(step, X):
    squares = step.inner_.predict_proba(X) ** 2
    return squares / squares.sum(axis=1, keepdims=True)


def test_a_classifier_whose_predict_calls_the_registered_method(tmp_path):
    X, rows, y = loans()
    model = make_pipeline(StandardScaler(), classifier_class()()).fit(X[NUMBERS], grade(y))
    runs_in_python(model, rows[NUMBERS], "Tempered")
    ortcy.register(type(model[-1]))(tempered)
    compare(model, rows[NUMBERS], tmp_path, sample=X[NUMBERS])


def test_a_wrong_function_or_a_subclass_leaves_the_step_to_python():
    X, rows, y = loans()
    X, rows, kind = X[NUMBERS].to_numpy(), rows[NUMBERS].to_numpy(), classifier_class()
    ortcy.register(kind, "predict_proba")(tempered)
    runs_in_python(type("Derived", (kind,), {})().fit(X, grade(y)), rows, "Derived")
    ortcy.register(kind, "predict_proba")(lambda step, X: step.inner_.predict_proba(X))
    runs_in_python(kind().fit(X, grade(y)), rows, "Tempered")


def test_what_cannot_be_registered():
    with pytest.raises(TypeError, match="a class with a method transform,"):
        ortcy.register(Ridge, "transform")
    with pytest.raises(TypeError, match="a class with a method"):
        ortcy.register(Ridge())
    with pytest.raises(ValueError, match="one of the methods"):
        ortcy.register(Ridge, "score")
