"""Linear models, naive Bayes and MLPs."""

from dataclasses import replace
from typing import Any

import numpy as np

from ortcy._convert.answers import (
    Answers,
    class_array,
    explained_product,
    labelled,
    second_if_above,
)
from ortcy._convert.data import Data, Precision
from ortcy._convert.net import DOUBLE, FLOAT, INT64, Tensor, concat, shares, total
from ortcy._convert.sklearn.registry import NoImporter, model
from ortcy._dtypes import Array

# With weights up to this size on tame columns, floats keep a classifier's scores within 1e-5.
_MODEST = 8
_REGRESSORS = (
    "ARDRegression BayesianRidge ElasticNet ElasticNetCV HuberRegressor Lars LarsCV Lasso LassoCV "
    "LassoLars LassoLarsCV LassoLarsIC LinearRegression LinearSVR MultiTaskElasticNet "
    "MultiTaskElasticNetCV MultiTaskLasso MultiTaskLassoCV OrthogonalMatchingPursuit "
    "OrthogonalMatchingPursuitCV PassiveAggressiveRegressor QuantileRegressor Ridge RidgeCV "
    "SGDRegressor TheilSenRegressor GammaRegressor PoissonRegressor TweedieRegressor"
)
_CLASSIFIERS = (
    "LinearDiscriminantAnalysis LinearSVC LogisticRegression LogisticRegressionCV "
    "PassiveAggressiveClassifier Perceptron RidgeClassifier RidgeClassifierCV SGDClassifier"
)


def product(
    data: Data, weights: Array, bias: Any, *, may_round: bool = False
) -> tuple[Tensor, Precision]:
    """In numpy's precision, or in floats if `may_round` and little is lost. Refuses NaN."""
    data.refuse_missing()
    is_modest = data.is_tame and max(np.abs(weights).max(), np.abs(bias).max()) <= _MODEST
    if weights.dtype == np.float32:
        result, precision = data.computed(lambda x: x @ weights + bias), data.precision
    else:
        in_floats = may_round and is_modest and not data.sums_exactly
        result, precision = data.tensor(FLOAT if in_floats else DOUBLE) @ weights + bias, None
    return result.refusing(result.take(0).cast(FLOAT)), precision


def _weights(estimator: Any) -> Array:
    coefficients = estimator.coef_
    dense = coefficients.toarray() if hasattr(coefficients, "toarray") else coefficients
    return np.atleast_2d(dense).T


@model(_REGRESSORS)
def _regressor(estimator: Any, data: Data) -> Answers:
    weights = _weights(estimator)
    margin, _ = product(data, weights, estimator.intercept_)
    link = type(estimator._base_loss.link).__name__ if hasattr(estimator, "_base_loss") else ""
    if link not in ("", "IdentityLink", "LogLink"):
        raise NoImporter(f"ortcy does not know the {link} of its {type(estimator).__name__}")
    answers = Answers(
        prediction=margin.apply("Exp") if link == "LogLink" else margin,
        margin=margin if link == "LogLink" else None,
        keeps_column=np.ndim(estimator.coef_) == 2 and not hasattr(estimator.coef_, "toarray"),
    )
    return answers.explaining(data, explained_product(data, weights, estimator.intercept_))


def by_margin(classes: Any, margin: Tensor, probabilities: Tensor | None = None) -> Answers:
    """A margin or a probability of one column is that of the second class."""
    classes = class_array(classes)
    if probabilities is not None and probabilities.width == 1 and len(classes) == 2:
        probabilities = concat([1 - probabilities, probabilities])
    is_binary = margin.width == 1 and len(classes) == 2
    return Answers(
        prediction=second_if_above(classes, margin, 0) if is_binary else labelled(classes, margin),
        probabilities=probabilities and probabilities.cast(DOUBLE),
        margin=margin.cast(DOUBLE),
        classes=classes,
    )


def by_labels(scores: Tensor, cut: float, **answers: Tensor | None) -> Answers:
    """For several labels, each of which a row has or lacks."""
    prediction = scores.apply("Greater", cut).cast(INT64)
    return Answers(prediction=prediction, classes=np.arange(scores.width), **answers)  # type: ignore[arg-type]


def _is_one_versus_rest(estimator: Any) -> bool:
    """As a LogisticRegression could be, up to scikit-learn 1.7."""
    choice = getattr(estimator, "multi_class", "multinomial")
    return choice in ("ovr", "warn") or (
        choice != "multinomial" and estimator.solver == "liblinear"
    )


def _probabilities(estimator: Any, margin: Tensor) -> Tensor | None:
    if not hasattr(estimator, "predict_proba"):
        return None
    if margin.width == 1 and getattr(estimator, "multi_class", "") == "multinomial":
        return (margin * 2).apply("Sigmoid")
    loss, is_narrow = getattr(estimator, "loss", ""), estimator.coef_.dtype == np.float32
    if loss == "modified_huber":
        each = (margin.apply("Max", -1).apply("Min", 1) + 1) / 2
    elif loss or margin.width == 1 or _is_one_versus_rest(estimator):
        each = margin.apply("Sigmoid")
    else:
        return margin.cast(FLOAT if is_narrow else margin.element).apply("Softmax")
    if margin.width == 1:
        return each
    if loss != "modified_huber":  # onnxruntime's Sigmoid loses the small values
        each = 1 / ((margin.cast(DOUBLE) * -1).apply("Exp") + 1)
    return shares(each, 1 / margin.width)


@model(_CLASSIFIERS)
def _classifier(estimator: Any, data: Data) -> Answers:
    weights = _weights(estimator)
    margin, _ = product(data, weights, estimator.intercept_, may_round=True)
    binarizer = getattr(estimator, "_label_binarizer", None)
    if binarizer and binarizer.y_type_.startswith("multilabel"):
        answers = by_labels(margin, 0, margin=margin)
    else:
        answers = by_margin(estimator.classes_, margin, _probabilities(estimator, margin))
    return answers.explaining(data, explained_product(data, weights, estimator.intercept_))


def _by_likelihood(estimator: Any, logarithms: Tensor) -> Answers:
    answers = by_margin(estimator.classes_, logarithms, logarithms.apply("Softmax"))
    return replace(answers, margin=None)


@model("MultinomialNB ComplementNB BernoulliNB")
def _discrete_bayes(estimator: Any, data: Data) -> Answers:
    weights, bias = estimator.feature_log_prob_.astype(float), estimator.class_log_prior_
    if hasattr(estimator, "norm"):  # ComplementNB
        bias = bias * (len(bias) == 1)
    if hasattr(estimator, "binarize"):
        absent = np.log(1 - np.exp(weights))
        weights, bias = weights - absent, bias + absent.sum(axis=1)
    if getattr(estimator, "binarize", None) is not None:
        data.refuse_missing()
        x = data.computed(lambda x: x)
        bits = x.apply("Greater", estimator.binarize).cast(FLOAT)
        data = data.of(bits if data.is_sparse else bits.refusing(x))
    # A class without rows has a prior of 0, whose logarithm is no finite bias.
    return _by_likelihood(estimator, product(data, weights.T, 0)[0] + bias)


@model("GaussianNB")
def _gaussian_bayes(estimator: Any, data: Data) -> Answers:
    data.refuse_missing()
    x, count = data.tensor(DOUBLE), len(estimator.classes_)
    variances = estimator.var_.astype(float)
    gaps = x.take(np.tile(np.arange(x.width), count)) - estimator.theta_.ravel()
    squares = (gaps * gaps / variances.ravel()).reduce("ReduceSum", count)
    start = np.log(estimator.class_prior_) - np.log(2 * np.pi * variances).sum(axis=1) / 2
    return _by_likelihood(estimator, squares.refusing(squares.take(0)) * -0.5 + start)


@model("CategoricalNB")
def _categorical_bayes(estimator: Any, data: Data) -> Answers:
    data.refuse_missing()
    x = data.tensor(DOUBLE)
    codes = x.refusing(x.apply("Sqrt")).cast(INT64)  # negative codes are refused too
    tables = enumerate(estimator.feature_log_prob_)
    parts = [codes.take(index).pick(table.T.astype(float)) for index, table in tables]
    return _by_likelihood(estimator, total(parts) + estimator.class_log_prior_)


_ACTIVATIONS = {"relu": "Relu", "tanh": "Tanh", "logistic": "Sigmoid", "identity": "Identity"}
_ACTIVATIONS |= {"softmax": "Softmax", "exp": "Exp"}


@model("MLPClassifier MLPRegressor")
def _network(estimator: Any, data: Data) -> Answers:
    is_classifier = hasattr(estimator, "classes_")
    (weights, bias), *layers = zip(estimator.coefs_, estimator.intercepts_, strict=True)
    if weights.dtype == np.float32 or (is_classifier and data.is_tame and not data.sums_exactly):
        x = data.tensor(FLOAT)
    else:
        x = data.tensor(DOUBLE)
    data.refuse_missing()
    first = x = x @ weights + bias
    for weights, bias in layers:
        x = x.apply(_ACTIVATIONS[estimator.activation]) @ weights + bias
    output = x.refusing(first.take(0)).apply(_ACTIVATIONS[estimator.out_activation_])
    if not is_classifier:
        return Answers(prediction=output)
    if estimator._label_binarizer.y_type_.startswith("multilabel"):
        return by_labels(output, 0.5, probabilities=output)
    return replace(by_margin(estimator.classes_, x, output), margin=None)


@model("DummyRegressor")
def _constant(estimator: Any, data: Data) -> Answers:
    zero = data.select(0).tensor(DOUBLE).apply("IsNaN").cast(DOUBLE) * 0
    return Answers(prediction=zero + estimator.constant_.ravel())
