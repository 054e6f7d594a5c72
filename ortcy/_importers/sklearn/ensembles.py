"""Voting, stacking, bagging and AdaBoost, which combine the answers of any estimators."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.answers import Answers, best_class, class_array, classified, margins_of
from ortcy._importers.arithmetic import scatter, total
from ortcy._importers.data import Data, side_by_side
from ortcy._importers.sklearn import forests
from ortcy._importers.sklearn.linear import by_margin
from ortcy._importers.sklearn.members import response, weighted_mean
from ortcy._importers.sklearn.registry import answer, model
from ortcy._importers.trees import renumbered, sum_of_trees
from ortcy._ir.forest import Mode
from ortcy._ir.ops import FLOAT32, FLOAT64
from ortcy._ir.value import Value, concat, expit, lookup, one_hot, softmax, take_along
from ortcy.errors import ModelError


def _votes(answers: Answers, width: int) -> Value:
    """Marks the class that a member chose. It was trained on the classes' numbers."""
    chosen = lookup(answers.label_index(), answers.classes.astype(np.int64))
    return one_hot(chosen, width).astype(FLOAT64)


def _are_trees(members: Sequence[Any]) -> bool:
    names = forests.TREES.split()
    return all(type(m).__name__ in names and type(m).__module__[:8] == "sklearn." for m in members)


@model("VotingClassifier VotingRegressor")
def _voting(estimator: Any, data: Data) -> Answers:
    members, weights = estimator.estimators_, estimator._weights_not_none
    pairs = [(member, answer(member, replace(data, is_shared=True))) for member in members]
    if not hasattr(estimator, "voting"):
        predictions = [response(*pair, "predict") for pair in pairs]
        return Answers(prediction=weighted_mean(predictions, weights))
    if estimator.voting == "soft":
        parts = [response(*pair, "predict_proba") for pair in pairs]
        return classified(estimator.classes_, weighted_mean(parts, weights))
    votes = [_votes(answers, len(estimator.classes_)) for _, answers in pairs]
    answers = classified(estimator.classes_, weighted_mean(votes, weights))
    return replace(answers, probabilities=None)


@model("StackingClassifier StackingRegressor")
def _stacking(estimator: Any, data: Data) -> Answers:
    classes, parts = getattr(estimator, "classes_", ()), []
    if isinstance(getattr(estimator, "_label_encoder", None), list):
        raise ModelError("ortcy has no importer for a StackingClassifier of several labels")
    for member, method in zip(estimator.estimators_, estimator.stack_method_, strict=True):
        scores = response(member, answer(member, replace(data, is_shared=True)), method)
        parts.append(scores[:, 1] if method == "predict_proba" and len(classes) == 2 else scores)
    stacked = data.derived(concat(parts), is_exact=False)
    features = side_by_side([stacked, *[data] * estimator.passthrough])
    if data.probe is not None:
        probe = estimator.transform(data.probe)
        features = replace(features, probe=probe, is_sparse=hasattr(probe, "tocsr"))
    answers = answer(estimator.final_estimator_, features).unexplained()
    if not len(classes):
        return answers
    classes = class_array(classes)
    prediction = best_class(classes, one_hot(answers.label_index(), len(classes)))
    margin = answers.margin if hasattr(estimator, "decision_function") else None
    return replace(answers, prediction=prediction, classes=classes, margin=margin)


def _bagged_trees(estimator: Any, data: Data) -> Answers:
    trees, classes = [], getattr(estimator, "classes_", ())
    for member, features in zip(estimator.estimators_, estimator.estimators_features_, strict=True):
        values = member.tree_.value.reshape(member.tree_.node_count, -1)
        if len(classes):
            values = values @ np.eye(len(classes))[member.classes_]
        trees.append(renumbered(forests.tree_of(member, values), features))
    return forests.averaged(data, forests.features_for(data, trees), trees, classes)


def _subset(data: Data, features: Array) -> Data:
    """A bagging makes one array of its data, and gives each member some of the columns."""
    if data.probe is None:
        return data.select(features)
    array = data.probe.tocsr() if hasattr(data.probe, "tocsr") else np.asarray(data.probe)
    return replace(data.select(features), probe=array[:, features])


@model("BaggingClassifier BaggingRegressor")
def _bagging(estimator: Any, data: Data) -> Answers:
    if _are_trees(estimator.estimators_):
        return _bagged_trees(estimator, data)
    members = zip(estimator.estimators_, estimator.estimators_features_, strict=True)
    pairs = [(member, answer(member, _subset(data, features))) for member, features in members]
    if not hasattr(estimator, "classes_"):
        return Answers(prediction=weighted_mean([response(*pair, "predict") for pair in pairs]))
    count = len(estimator.classes_)
    parts = [
        scatter(response(member, answers, "predict_proba"), answers.classes, count)
        if hasattr(member, "predict_proba")
        else _votes(answers, count)
        for member, answers in pairs
    ]
    margin = None
    if hasattr(estimator, "decision_function"):
        margin = weighted_mean([response(*pair, "decision_function") for pair in pairs])
    return classified(estimator.classes_, weighted_mean(parts), margin)


@model("AdaBoostClassifier")
def _boosted_votes(estimator: Any, data: Data) -> Answers:
    members, count = estimator.estimators_, len(estimator.classes_)
    whole = estimator.estimator_weights_.sum()
    worth = np.where(np.eye(count, dtype=bool), 1, -1 / (count - 1))  # of a vote, to each class
    worth = worth[:, 1:] - worth[:, :1] if count == 2 else worth
    pairs = list(zip(members, estimator.estimator_weights_, strict=False))
    if _are_trees(members):
        trees = [
            forests.tree_of(member, worth[member.tree_.value[:, 0].argmax(axis=1)] * weight)
            for member, weight in pairs
        ]
        sums = sum_of_trees(
            forests.features_for(data, trees, takes_missing=False), trees, Mode.LEQ, worth.shape[1]
        )
    else:
        sums = total([lookup(answer(m, data).label_index(), worth * w) for m, w in pairs])
    margin = sums / whole
    probabilities = expit(margin) if count == 2 else softmax(margin / (count - 1))
    answers = by_margin(estimator.classes_, margin, probabilities)
    if sums.op != "forest":
        return answers
    return answers.explained_by(data, sums, margins_of(sums, 1 / whole), tree_count=len(members))


@model("AdaBoostRegressor")
def _weighted_median(estimator: Any, data: Data) -> Answers:
    members = estimator.estimators_
    if _are_trees(members):
        trees = [forests.tree_of(m, m.tree_.value[:, 0], target=i) for i, m in enumerate(members)]
        each = sum_of_trees(
            forests.features_for(data, trees, takes_missing=False), trees, Mode.LEQ, len(trees)
        )
    else:
        each = concat([response(member, answer(member, data), "predict") for member in members])
    ordered, order = each.smallest(each.width)
    reached = lookup(order, estimator.estimator_weights_).cumsum()
    is_past_half = reached >= reached[:, -1] * 0.5
    return Answers(prediction=take_along(ordered, is_past_half.astype(FLOAT32).argmax()))
