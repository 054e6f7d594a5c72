"""A Predictor answers as the library does after a method of the user's class has been replaced."""

import cloudpickle
import numpy as np
import pytest
from package_models import assert_same
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import ortcy

X = np.random.default_rng(0).normal(size=(20, 2))


def fitted():
    """Makes the classes anew, so that a test may change them."""

    class Base(TransformerMixin, BaseEstimator):
        def fit(self, X, y=None):
            self.n_features_in_ = X.shape[1]
            return self

        def shifted(self, X):
            return X + 1

        def scaled(self, X):
            return X * self.factor

        @property
        def factor(self):
            return 2

    class Step(Base):
        def shifted(self, X):
            return super().shifted(X) + 1

        def transform(self, X):
            return self.scaled(self.shifted(X))

    return make_pipeline(Step(), Ridge()).fit(X, X[:, 0]), {"Base": Base, "Step": Step}


@pytest.mark.parametrize(
    "member",
    ["Step.transform", "Step.shifted", "Step.scaled", "Base.shifted", "Base.scaled", "Base.factor"],
)
def test_a_replaced_member_is_noticed(member, asked):
    (model, classes), (kind, name) = fitted(), member.split(".")
    predictor = ortcy.Predictor(model, allow_python=False)
    assert_same(before := predictor.predict(X), model.predict(X))
    assert not asked
    setattr(classes[kind], name, property(lambda _: 5) if name == "factor" else lambda _, X: -X)
    assert not np.allclose(model.predict(X), before)
    assert_same(predictor.predict(X), model.predict(X))
    with pytest.raises(ortcy.ModelError, match=f"{name}` has changed"):
        predictor.contributions(X, X)


@pytest.mark.parametrize("is_registered", [False, True])
def test_a_replaced_predict_is_noticed(is_registered):
    class Model(RegressorMixin, BaseEstimator):
        n_features_in_ = 2

        def predict(self, X):
            return X[:, 0] * 2.0

    if is_registered:
        ortcy.register(Model)(lambda _, X: X[:, 0] * 2.0)
    predictor = ortcy.Predictor(Model(), sample=X, allow_python=False)
    assert_same(predictor.predict(X), X[:, 0] * 2)
    Model.predict = lambda _, X: X[:, 1]
    assert_same(predictor.predict(X), X[:, 1])


def test_the_copies_that_cloudpickle_makes_are_no_change(asked):
    model, classes = fitted()
    predictor, method = ortcy.Predictor(model), classes["Step"].scaled
    predictor.predict(X)
    cloudpickle.loads(cloudpickle.dumps(model))
    assert classes["Step"].scaled is not method
    assert_same(predictor.predict(X), model.predict(X))
    assert not asked


def test_a_class_can_still_be_called_without_the_gil():
    model, classes = fitted()
    predictor = ortcy.Predictor(model)
    assert predictor.compiled_method("predict", X).dtype == np.float64
    classes["Step"].scaled = lambda _, X: -X
    with pytest.raises(ortcy.ModelError, match="without the GIL"):
        predictor.compiled_method("predict", X)
