"""Support vector machines."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.answers import Answers, best_class, class_array
from ortcy._importers.data import Data
from ortcy._importers.sklearn.forests import outlier_answers
from ortcy._importers.sklearn.linear import product
from ortcy._importers.sklearn.multiclass import by_rival, pair_votes, ranked_votes
from ortcy._importers.sklearn.registry import model
from ortcy._importers.sklearn.samples import MOST_SAMPLE_VALUES, dense, measured, stays_sparse
from ortcy._ir.ops import FLOAT64, sums_of_pairs
from ortcy._ir.value import Value, concat
from ortcy.errors import ModelError

# A program has columns for each pair of classes, and the search for probabilities a limit.
_MOST_CLASSES, _MOST_WITH_PROBABILITIES = 1024, 256


def _kernel_sums(estimator: Any, data: Data, weights: Array, groups: list[slice]) -> Value:
    """For each group of support vectors, returns their kernel values times their `weights`."""
    kernel, vectors, gamma = estimator.kernel, estimator.support_vectors_, estimator._gamma
    if kernel not in ("linear", "rbf", "poly", "sigmoid"):
        raise ModelError(f"its kernel {kernel!r:.80} is your own, which ortcy cannot follow")
    x, is_sparse = data.finite_values(FLOAT64), stays_sparse(data, vectors)

    def values(rows: slice) -> Value:
        if kernel == "rbf":
            return np.exp(measured(x, vectors[rows], "squares", is_sparse) * -gamma)
        inner = measured(x, vectors[rows], "product", is_sparse)
        if kernel == "linear":
            return inner
        inner = inner * gamma + estimator.coef0
        return inner**estimator.degree if kernel == "poly" else np.tanh(inner)

    zeros = np.zeros(weights.shape[1])  # for a class without support vectors
    return concat(
        [values(rows) @ weights[rows] if len(weights[rows]) else zeros for rows in groups]
    )


def _decision(estimator: Any, data: Data) -> Value:
    weights = dense(estimator._dual_coef_).T
    if estimator.kernel == "linear":
        return product(data, estimator.support_vectors_.T @ weights, estimator._intercept_)
    return _kernel_sums(estimator, data, weights, [slice(None)]) + estimator._intercept_


def _pair_decisions(estimator: Any, data: Data, count: int) -> tuple[Value, Value]:
    """Returns the decision of each pair of classes, and the votes of each class.

    Each class's support vectors have a weight for each rival, and a pair adds two such sums.
    """
    groups = [slice(*bounds) for bounds in pairwise(np.r_[0, np.cumsum(estimator._n_support)])]
    vectors, weights = estimator.support_vectors_, dense(estimator._dual_coef_).T
    (of_first, of_second), intercepts = sums_of_pairs(count), estimator._intercept_
    if count == 2:
        decisions = _decision(estimator, data)
    elif estimator.kernel == "linear" and data.width * len(intercepts) <= MOST_SAMPLE_VALUES // 16:
        planes = np.hstack([vectors[rows].T @ weights[rows] for rows in groups])
        decisions = product(data, planes[:, of_first] + planes[:, of_second], intercepts)
    else:
        sums = _kernel_sums(estimator, data, weights, groups)
        decisions = sums[:, of_first] + sums[:, of_second] + intercepts
        return decisions, Value("votes", sums, intercepts=intercepts)
    return decisions, pair_votes(decisions <= 0, count)


@model("SVR NuSVR OneClassSVM")
def _support_regressor(estimator: Any, data: Data) -> Answers:
    decision = _decision(estimator, data)
    finds_outliers = hasattr(estimator, "offset_")
    return outlier_answers(decision) if finds_outliers else Answers(prediction=decision)


def _coupled(first_wins: Value, count: int) -> Value:
    """Returns the probabilities of the classes, from that of the first class within each pair."""
    first_wins = first_wins.clip(1e-7, 1 - 1e-7)
    second_wins = 1 - first_wins
    diagonal = by_rival(second_wins * second_wins, first_wins * first_wins, count).sum(count)
    indices = np.diag(np.arange(count))
    indices[np.triu_indices(count, 1)] = count + np.arange(first_wins.width)
    matrix = concat([diagonal, -(first_wins * second_wins)])[:, np.maximum(indices, indices.T)]
    return Value("couple", matrix)


@model("SVC NuSVC")
def _support_classifier(estimator: Any, data: Data) -> Answers:
    classes = class_array(estimator.classes_)
    count = len(classes)
    has_probabilities = hasattr(estimator, "predict_proba") and len(estimator._probA) > 0
    if count > (most := _MOST_WITH_PROBABILITIES if has_probabilities else _MOST_CLASSES):
        kind = "with probabilities " * has_probabilities
        raise ModelError(f"it has {count:,} classes, and an SVC {kind}may have {most:,}")
    decisions, votes = _pair_decisions(estimator, data, count)
    margin, prediction = -decisions, best_class(classes, votes)
    if count > 2 and estimator.decision_function_shape == "ovr":
        margin = ranked_votes(decisions < 0, margin, count)
        prediction = best_class(classes, margin) if estimator.break_ties else prediction
    elif count > 2:
        margin = decisions
    answers = Answers(prediction=prediction, margin=margin, classes=classes)
    if not has_probabilities:
        return answers
    first_wins = 1 / (np.exp(decisions * estimator._probA + estimator._probB) + 1)
    return replace(answers, probabilities=_coupled(first_wins, count))
