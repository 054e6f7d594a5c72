"""Linear models, naive Bayes and MLPs."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.answers import Answers, best_class, class_array, margins_of, second_if_above
from ortcy._importers.arithmetic import proportions
from ortcy._importers.data import Data, Precision
from ortcy._importers.sklearn.registry import model
from ortcy._importers.sklearn.scalers import binarized
from ortcy._ir.ops import FLOAT32, FLOAT64, INT64
from ortcy._ir.value import Value, concat, constant, expit, lookup, softmax
from ortcy.errors import ModelError

_REGRESSORS = (
    "ARDRegression BayesianRidge ElasticNet ElasticNetCV HuberRegressor Lars LarsCV Lasso LassoCV "
    "LassoLars LassoLarsCV LassoLarsIC LinearRegression LinearSVR MultiTaskElasticNet "
    "MultiTaskElasticNetCV MultiTaskLasso MultiTaskLassoCV OrthogonalMatchingPursuit "
    "OrthogonalMatchingPursuitCV PassiveAggressiveRegressor QuantileRegressor Ridge RidgeCV "
    "SGDRegressor TheilSenRegressor GammaRegressor PoissonRegressor TweedieRegressor"
)
_MANY_FEATURES = 64  # a product adds up so many sooner than a sum does
_CLASSIFIERS = (
    "LinearDiscriminantAnalysis LinearSVC LogisticRegression LogisticRegressionCV "
    "PassiveAggressiveClassifier Perceptron RidgeClassifier RidgeClassifierCV SGDClassifier"
)


def precision_with(data: Data, weights: Array) -> Precision:
    """Returns the precision in which numpy multiplies these columns by `weights`."""
    return data.precision if weights.dtype == FLOAT32 else None


def _computed_with(data: Data, weights: Array, function: Callable[[Value], Value]) -> Value:
    return data.compute(function) if weights.dtype == FLOAT32 else function(data.values(FLOAT64))


def product(data: Data, weights: Array, bias: Any) -> Value:
    """Computes `x @ weights + bias` in numpy's precision, and refuses NaN and infinities."""
    result = _computed_with(data, weights, lambda x: x @ weights + bias)
    data.require_finite(_computed_with(data, weights, lambda x: x), witness=result[:, 0])
    return result


def _explained(answers: Answers, data: Data, margin: Value, bias: Any, **facts: Any) -> Answers:
    """`margin` is a result of `product`. If it has two precisions, float64 is explained."""
    biased = margin.arguments[-1] if margin.op == "where" else margin
    unbiased = biased.arguments[0]
    return answers.explained_by(data, unbiased, margins_of(unbiased, addends=bias), **facts)


def _weights(estimator: Any) -> Array:
    coefficients = estimator.coef_
    dense = coefficients.toarray() if hasattr(coefficients, "toarray") else coefficients
    return np.atleast_2d(dense).T


@model(_REGRESSORS)
def _regressor(estimator: Any, data: Data) -> Answers:
    margin = product(data, _weights(estimator), estimator.intercept_)
    link = type(estimator._base_loss.link).__name__ if hasattr(estimator, "_base_loss") else ""
    if link not in ("", "IdentityLink", "LogLink"):
        raise ModelError(f"ortcy does not know the {link} of its {type(estimator).__name__}")
    answers = Answers(
        prediction=np.exp(margin) if link == "LogLink" else margin,
        margin=margin if link == "LogLink" else None,
        keeps_column=np.ndim(estimator.coef_) == 2 and not hasattr(estimator.coef_, "toarray"),
    )
    return _explained(answers, data, margin, estimator.intercept_)


def by_margin(classes: Any, margin: Value, probabilities: Value | None = None) -> Answers:
    """Labels rows by their margins. One column of either kind is that of the second class."""
    classes = class_array(classes)
    if probabilities is not None:
        is_second = probabilities.width == 1 and len(classes) == 2
        both = concat([1 - probabilities, probabilities]) if is_second else probabilities
        probabilities = both.astype(FLOAT64)
    is_binary = margin.width == 1 and len(classes) == 2
    return Answers(
        prediction=second_if_above(classes, margin, 0)
        if is_binary
        else best_class(classes, margin),
        probabilities=probabilities,
        margin=margin.astype(FLOAT64),
        classes=classes,
    )


def by_labels(scores: Value, cut: float, **answers: Any) -> Answers:
    """Answers for several labels, each of which a row has or lacks."""
    prediction = (scores > cut).astype(INT64)
    return Answers(prediction=prediction, classes=np.arange(scores.width), **answers)


def _is_one_versus_rest(estimator: Any) -> bool:
    """Tells how a LogisticRegression was fitted, up to scikit-learn 1.7."""
    choice = getattr(estimator, "multi_class", "multinomial")
    return choice in ("ovr", "warn") or (
        choice != "multinomial" and estimator.solver == "liblinear"
    )


def _probabilities(estimator: Any, margin: Value) -> Value | None:
    if not hasattr(estimator, "predict_proba"):
        return None
    if margin.width == 1 and getattr(estimator, "multi_class", "") == "multinomial":
        return expit(margin * 2)
    loss = getattr(estimator, "loss", "")
    if not (loss or margin.width == 1 or _is_one_versus_rest(estimator)):
        return softmax(margin)
    if loss == "modified_huber":
        each = (margin.clip(-1, 1) + 1) / 2
    else:  # onnxruntime's Sigmoid loses the small values, which matter once they are normalized
        each = expit(margin) if margin.width == 1 else 1 / (np.exp(-margin.astype(FLOAT64)) + 1)
    return each if margin.width == 1 else proportions(each, 1 / margin.width)


@model(_CLASSIFIERS)
def _classifier(estimator: Any, data: Data) -> Answers:
    margin = product(data, _weights(estimator), estimator.intercept_)
    binarizer = getattr(estimator, "_label_binarizer", None)
    if binarizer and binarizer.y_type_.startswith("multilabel"):
        answers = by_labels(margin, 0, margin=margin)
    else:
        answers = by_margin(estimator.classes_, margin, _probabilities(estimator, margin))
    return _explained(answers, data, margin, estimator.intercept_)


def _by_likelihood(estimator: Any, logarithms: Value) -> Answers:
    return replace(by_margin(estimator.classes_, logarithms, softmax(logarithms)), margin=None)


@model("MultinomialNB ComplementNB BernoulliNB")
def _discrete_bayes(estimator: Any, data: Data) -> Answers:
    weights, bias = estimator.feature_log_prob_.astype(float), estimator.class_log_prior_
    if hasattr(estimator, "norm"):  # ComplementNB
        bias = bias * (len(bias) == 1)
    if hasattr(estimator, "binarize"):
        absent = np.log(1 - np.exp(weights))
        weights, bias = weights - absent, bias + absent.sum(axis=1)
    if getattr(estimator, "binarize", None) is not None:
        data = binarized(data, estimator.binarize)
    # A class without rows has a prior of 0, whose logarithm would look like a refused value.
    is_impossible = np.isneginf(weights.T)  # without smoothing, a word that a class never had
    sums = product(data, np.where(is_impossible, 0, weights.T), 0)
    if not is_impossible.any():
        answers = _by_likelihood(estimator, sums + bias)
        return _explained(answers, data, sums, bias, meaning="joint log-likelihood")
    if not data.is_sparse:
        raise ModelError("it is not smoothed, so scikit-learn multiplies zeros by infinity")
    logarithms: Any = np.where(data.values(FLOAT64) @ is_impossible > 0, -np.inf, sums + bias)
    return _by_likelihood(estimator, logarithms)


@model("GaussianNB")
def _gaussian_bayes(estimator: Any, data: Data) -> Answers:
    x, count = data.finite_values(FLOAT64), len(estimator.classes_)
    variances = estimator.var_.astype(float)
    if x.width >= _MANY_FEATURES and (variances > 1e-300).all():
        by_class = zip(estimator.theta_, variances, strict=True)
        squares = concat([np.square(x - mean) @ (1 / v[:, None]) for mean, v in by_class])
    else:
        gaps = x[:, np.tile(np.arange(x.width), count)] - estimator.theta_.ravel()
        squares = (gaps * gaps / variances.ravel()).sum(count)
    start = np.log(estimator.class_prior_) - np.log(2 * np.pi * variances).sum(axis=1) / 2
    return _by_likelihood(estimator, squares * -0.5 + start)


@model("CategoricalNB")
def _categorical_bayes(estimator: Any, data: Data) -> Answers:
    x, tables = data.finite_values(FLOAT64), estimator.feature_log_prob_
    is_code = (x >= 0) & (x < [table.shape[1] for table in tables])
    data.require(is_code, "it is not the code of a category that the model saw")
    codes = x.astype(INT64)
    parts = [lookup(codes[:, index], table.T.astype(float)) for index, table in enumerate(tables)]
    count = len(estimator.classes_)
    by_class = concat(parts)[:, np.arange(x.width * count).reshape(x.width, count).T]
    return _by_likelihood(estimator, by_class.sum(count) + estimator.class_log_prior_)


_ACTIVATIONS: dict[str, Callable[[Value], Value]] = {
    "identity": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "tanh": np.tanh,
    "logistic": expit,
    "softmax": softmax,
    "exp": np.exp,
}


@model("MLPClassifier MLPRegressor")
def _network(estimator: Any, data: Data) -> Answers:
    (first_weights, first_bias), *layers = zip(estimator.coefs_, estimator.intercepts_, strict=True)

    def last_layer(x: Value) -> Value:
        x = x @ first_weights + first_bias
        for weights, bias in layers:
            x = _ACTIVATIONS[estimator.activation](x) @ weights + bias
        return x

    data.require_finite(_computed_with(data, first_weights, lambda x: x))
    margin = _computed_with(data, first_weights, last_layer)
    output = _ACTIVATIONS[estimator.out_activation_](margin)
    if not hasattr(estimator, "classes_"):
        return Answers(prediction=output)
    if estimator._label_binarizer.y_type_.startswith("multilabel"):
        return by_labels(output, 0.5, probabilities=output)
    return replace(by_margin(estimator.classes_, margin, output), margin=None)


model("DummyRegressor")(lambda dummy, _: Answers(prediction=constant(dummy.constant_, FLOAT64)))
