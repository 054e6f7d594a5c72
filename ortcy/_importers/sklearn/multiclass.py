"""Estimators that hold one member for each class, each pair of classes, or each output."""

from dataclasses import replace
from typing import Any

import numpy as np

from ortcy._importers.answers import Answers, best_class, class_array, second_if_above
from ortcy._importers.arithmetic import proportions
from ortcy._importers.data import Data
from ortcy._importers.sklearn.forests import several_outputs
from ortcy._importers.sklearn.linear import by_labels, by_margin
from ortcy._importers.sklearn.members import response
from ortcy._importers.sklearn.registry import answer, model
from ortcy._ir.ops import FLOAT32, FLOAT64
from ortcy._ir.value import Value, concat, constant
from ortcy.errors import ModelError

# Up to so many classes, one product is quicker than a sum for each class.
_FEW_CLASSES = 32


def _binary_score(estimator: Any, answers: Answers) -> Value:
    return response(estimator, answers, "decision_function", "predict_proba", "predict")[:, -1]


def _cut(estimator: Any) -> float:
    return 0.0 if hasattr(estimator, "decision_function") else 0.5


def _member_answers(member: Any, data: Data) -> Answers:
    if hasattr(member, "classes_") or not hasattr(member, "y_"):
        return answer(member, data)
    label = constant(member.y_[0], FLOAT64)  # which every training row had, or none
    return Answers(prediction=label, margin=label, probabilities=concat([1 - label, label]))


@model("OneVsRestClassifier")
def _one_versus_rest(estimator: Any, data: Data) -> Answers:
    pairs = [(member, _member_answers(member, data)) for member in estimator.estimators_]
    scores = concat([_binary_score(*pair) for pair in pairs])
    margin = scores if hasattr(estimator, "decision_function") else None
    each, cut = None, _cut(estimator.estimators_[0])
    if hasattr(estimator, "predict_proba"):
        each = concat([response(*pair, "predict_proba")[:, 1] for pair in pairs])
    if estimator.multilabel_:
        return by_labels(scores, cut, probabilities=each, margin=margin)
    classes, is_binary = class_array(estimator.classes_), scores.width == 1
    if each is not None:
        each = concat([1 - each, each]) if is_binary else proportions(each, 0)
    prediction = second_if_above(classes, scores, cut) if is_binary else best_class(classes, scores)
    return Answers(prediction=prediction, probabilities=each, margin=margin, classes=classes)


def by_rival(of_first: Value, of_second: Value, count: int) -> Value:
    """From a column for each pair and each of its classes, makes a run for each class."""
    square, pairs = np.zeros((count, count), int), np.arange(of_first.width)
    square[np.triu_indices(count, 1)] = pairs
    square.T[np.triu_indices(count, 1)] = len(pairs) + pairs
    return concat([of_first, of_second])[:, square[~np.eye(count, dtype=bool)]]


def _signed_sums(by_pair: Value, count: int) -> Value:
    """For each class, adds the pairs in which it is second, and subtracts its other pairs."""
    if count > _FEW_CLASSES:
        return by_rival(-by_pair, by_pair, count).sum(count)
    first, second = np.triu_indices(count, 1)
    return by_pair @ (np.eye(count)[second] - np.eye(count)[first])


def pair_votes(second_wins: Value, count: int) -> Value:
    """Counts the pairs that each class wins."""
    return _signed_sums(second_wins.astype(FLOAT32), count) + np.arange(count)[::-1]


def ranked_votes(second_wins: Value, confidences: Value, count: int) -> Value:
    """Adds to the votes of each class less than a third of a vote for its confidence."""
    sums = _signed_sums(confidences, count)
    return pair_votes(second_wins, count) + sums / ((abs(sums) + 1) * 3)


@model("OneVsOneClassifier")
def _one_versus_one(estimator: Any, data: Data) -> Answers:
    if estimator.pairwise_indices_ is not None:
        raise ModelError("ortcy has no importer for a precomputed kernel")
    members, count = estimator.estimators_, len(estimator.classes_)
    scores = concat([_binary_score(member, answer(member, data)) for member in members])
    margin = ranked_votes(scores > _cut(members[0]), scores, count)
    answers = by_margin(estimator.classes_, margin)
    if count > 2:
        return answers
    prediction = second_if_above(answers.classes, margin[:, 1], _cut(members[0]))
    return replace(answers, prediction=prediction, margin=margin[:, 1])


@model("MultiOutputClassifier MultiOutputRegressor")
def _multi_output(estimator: Any, data: Data) -> Answers:
    outputs = [answer(member, data) for member in estimator.estimators_]
    if hasattr(estimator, "classes_"):
        return several_outputs(outputs)
    predictions = [answers.prediction.astype(FLOAT64) for answers in outputs]
    return Answers(prediction=concat(predictions), keeps_column=True)
