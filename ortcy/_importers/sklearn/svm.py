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
from ortcy._importers.sklearn.samples import dense, measured
from ortcy._ir.ops import FLOAT64
from ortcy._ir.value import Value, concat
from ortcy.errors import ModelError


def _kernel_sums(estimator: Any, data: Data, weights: Array, groups: list[slice]) -> Value:
    """For each group of support vectors, returns their kernel values times their `weights`."""
    kernel, vectors, gamma = estimator.kernel, estimator.support_vectors_, estimator._gamma
    if kernel == "linear":
        return product(data, np.hstack([vectors[rows].T @ weights[rows] for rows in groups]), 0)
    if kernel not in ("rbf", "poly", "sigmoid"):
        raise ModelError(f"its kernel {kernel!r:.80} is your own, which ortcy cannot follow")
    x, samples = data.finite_values(FLOAT64), dense(vectors)

    def values(rows: slice) -> Value:
        if kernel == "rbf":
            return np.exp(measured(x, samples[rows], "squares") * -gamma)
        inner = measured(x, samples[rows], "product") * gamma + estimator.coef0
        return inner**estimator.degree if kernel == "poly" else np.tanh(inner)

    zeros = np.zeros(weights.shape[1])  # for a class without support vectors
    return concat(
        [values(rows) @ weights[rows] if len(weights[rows]) else zeros for rows in groups]
    )


def _decision(estimator: Any, data: Data) -> Value:
    sums = _kernel_sums(estimator, data, dense(estimator._dual_coef_).T, [slice(None)])
    return sums + estimator._intercept_


def _pair_decisions(estimator: Any, data: Data, count: int) -> Value:
    """Each class's support vectors have a weight for each rival, and a pair adds two such sums."""
    if count == 2:
        return _decision(estimator, data)
    groups = [slice(*bounds) for bounds in pairwise(np.r_[0, np.cumsum(estimator._n_support)])]
    sums = _kernel_sums(estimator, data, dense(estimator._dual_coef_).T, groups)
    first, second = np.triu_indices(count, 1)
    of_first, of_second = first * (count - 1) + second - 1, second * (count - 1) + first
    return sums[:, of_first] + sums[:, of_second] + estimator._intercept_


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
    decisions = _pair_decisions(estimator, data, count)
    margin, prediction = -decisions, best_class(classes, pair_votes(decisions <= 0, count))
    if count > 2 and estimator.decision_function_shape == "ovr":
        margin = ranked_votes(decisions < 0, margin, count)
        prediction = best_class(classes, margin) if estimator.break_ties else prediction
    elif count > 2:
        margin = decisions
    answers = Answers(prediction=prediction, margin=margin, classes=classes)
    if not (hasattr(estimator, "predict_proba") and len(estimator._probA)):
        return answers
    first_wins = 1 / (np.exp(decisions * estimator._probA + estimator._probB) + 1)
    return replace(answers, probabilities=_coupled(first_wins, count))
