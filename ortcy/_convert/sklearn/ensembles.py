"""Estimators that combine the answers of any others."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from ortcy._convert.answers import Answers, class_array, classified, labelled, second_if_above
from ortcy._convert.data import Data, side_by_side
from ortcy._convert.net import DOUBLE, FLOAT, Tensor, concat, shares, spread, total
from ortcy._convert.sklearn import forests
from ortcy._convert.sklearn.curves import interpolated
from ortcy._convert.sklearn.linear import by_labels, by_margin
from ortcy._convert.sklearn.registry import NoImporter, answer, model, release
from ortcy._convert.trees import add_trees
from ortcy._ir.forest import Mode


def _response(estimator: Any, answers: Answers, *methods: str) -> Tensor:
    """The result of the first of `methods` that the library's estimator has, as DOUBLE."""
    method = next(method for method in methods if hasattr(estimator, method))
    result = {"decision_function": answers.margin, "predict_proba": answers.probabilities}.get(
        method, answers.prediction
    )
    if result is None:
        raise NoImporter(f"ortcy has no {method} for its {type(estimator).__name__}")
    return result.cast(DOUBLE)


def _binary_score(estimator: Any, answers: Answers) -> Tensor:
    scores = _response(estimator, answers, "decision_function", "predict_proba", "predict")
    return scores.take(scores.width - 1)


def _cut(estimator: Any) -> float:
    return 0.0 if hasattr(estimator, "decision_function") else 0.5


def _votes(answers: Answers, width: int) -> Tensor:
    """Of a member that was trained on the classes' numbers."""
    return answers.label_index().pick(answers.classes.astype(np.int64)).one_hot(width).cast(DOUBLE)


def _are_trees(members: Sequence[Any]) -> bool:
    names = forests.TREES.split()
    return all(type(m).__name__ in names and type(m).__module__[:8] == "sklearn." for m in members)


def _weighted_mean(parts: Sequence[Tensor], weights: Any = None) -> Tensor:
    if weights is None:
        return total(parts) / len(parts)
    return total([x * float(w) for x, w in zip(parts, weights, strict=True)]) / float(sum(weights))


def _uncalibrated(fold: Any, data: Data) -> tuple[Answers, Tensor]:
    """From 1.10 on, scikit-learn prefers probabilities to margins, and calibrates their logits."""
    estimator, is_recent = fold.estimator, release() >= (1, 10)
    methods = ("decision_function", "predict_proba")[:: -1 if is_recent else 1]
    are_shares = next(name for name in methods if hasattr(estimator, name)) == "predict_proba"
    exactly = fold.method == "isotonic" or (is_recent and are_shares)
    answers = answer(estimator, replace(data, sums_exactly=exactly))
    scores = _response(estimator, answers, *methods)
    if not are_shares or fold.method == "isotonic":
        return answers, scores
    if not is_recent:
        return answers, (scores + 1e-12).apply("Log") if fold.method == "temperature" else scores
    in_floats = answers.probabilities is not None and answers.probabilities.element == FLOAT
    least = float(np.finfo(np.float32 if in_floats else np.float64).eps)
    scores = scores.apply("Max", least).apply("Min", 1 - least)
    return answers, (scores / (1 - scores) if fold.method == "sigmoid" else scores).apply("Log")


def _last_zero(calibrator: Any) -> float:
    """The highest score that an isotonic calibrator maps to 0, with room for rounding."""
    knots, zeros = calibrator.X_thresholds_, np.count_nonzero(calibrator.y_thresholds_ == 0)
    if not 0 < zeros < len(knots):
        return -np.inf
    last, following = knots[zeros - 1 : zeros + 1].tolist()
    rounding = abs(last) * (1e-6 if knots.dtype == np.float32 else 1e-9)
    return last + min(rounding, (following - last) * 1e-3)


def _calibrated_once(fold: Any, data: Data) -> Tensor:
    answers, scores = _uncalibrated(fold, data)
    count, calibrators = len(fold.classes), fold.calibrators
    if fold.method == "temperature":
        logits = concat([scores * -1, scores]) if scores.width == 1 else scores
        return (logits * calibrators[0].beta_).apply("Softmax")
    scores = scores.take(scores.width - 1) if count == 2 else scores
    if fold.method == "isotonic":
        each = interpolated(scores, [(c.X_thresholds_, c.y_thresholds_) for c in calibrators])
        if count > 2:
            # Trees give many rows the very score of a knot. If all other classes have 0, a rounding
            # error above it would take the whole probability.
            each = each.replaced(scores.apply("LessOrEqual", list(map(_last_zero, calibrators))), 0)
    elif fold.method == "sigmoid":
        slopes, offsets = np.array([(c.a_, c.b_) for c in calibrators]).T
        each = 1 / ((scores * slopes + offsets).apply("Exp") + 1)
    else:
        raise NoImporter(f"ortcy does not know the calibration {fold.method!r}")
    if count == 2:
        return concat([1 - each, each])
    return shares(spread(each, np.searchsorted(fold.classes, answers.classes), count), 1 / count)


@model("CalibratedClassifierCV")
def _calibrated(estimator: Any, data: Data) -> Answers:
    folds = [_calibrated_once(fold, data) for fold in estimator.calibrated_classifiers_]
    return classified(estimator.classes_, _weighted_mean(folds))


@model("VotingClassifier VotingRegressor")
def _voting(estimator: Any, data: Data) -> Answers:
    members, weights = estimator.estimators_, estimator._weights_not_none
    pairs = [(member, answer(member, replace(data, is_shared=True))) for member in members]
    if not hasattr(estimator, "voting"):
        predictions = [_response(*pair, "predict") for pair in pairs]
        return Answers(prediction=_weighted_mean(predictions, weights))
    if estimator.voting == "soft":
        parts = [_response(*pair, "predict_proba") for pair in pairs]
        return classified(estimator.classes_, _weighted_mean(parts, weights))
    votes = [_votes(answers, len(estimator.classes_)) for _, answers in pairs]
    answers = classified(estimator.classes_, _weighted_mean(votes, weights))
    return replace(answers, probabilities=None)


@model("StackingClassifier StackingRegressor")
def _stacking(estimator: Any, data: Data) -> Answers:
    classes, parts = getattr(estimator, "classes_", ()), []
    if isinstance(getattr(estimator, "_label_encoder", None), list):
        raise NoImporter("ortcy has no importer for a StackingClassifier of several labels")
    shared = replace(data, sums_exactly=True, is_shared=True)
    for member, method in zip(estimator.estimators_, estimator.stack_method_, strict=True):
        scores = _response(member, answer(member, shared), method)
        parts.append(scores.take(1) if method == "predict_proba" and len(classes) == 2 else scores)
    features = side_by_side([data.of(concat(parts)), *[data] * estimator.passthrough])
    answers = replace(answer(estimator.final_estimator_, features), explained=None)
    if not len(classes):
        return answers
    hot = answers.label_index().one_hot(len(classes))
    margin = answers.margin if hasattr(estimator, "decision_function") else None
    classes = class_array(classes)
    return replace(answers, prediction=labelled(classes, hot), classes=classes, margin=margin)


def _constant_label(member: Any, data: Data) -> Answers:
    """A label that every training row had, or none."""
    zero = data.select(0).tensor(FLOAT).apply("IsNaN").cast(DOUBLE) * 0
    value = zero + float(member.y_[0])
    return Answers(prediction=value, margin=value, probabilities=concat([1 - value, value]))


@model("OneVsRestClassifier")
def _one_versus_rest(estimator: Any, data: Data) -> Answers:
    pairs = [
        (
            m,
            _constant_label(m, data)
            if hasattr(m, "y_") and not hasattr(m, "classes_")
            else answer(m, data),
        )
        for m in estimator.estimators_
    ]
    scores = concat([_binary_score(*pair) for pair in pairs])
    margin = scores if hasattr(estimator, "decision_function") else None
    each, cut = None, _cut(estimator.estimators_[0])
    if hasattr(estimator, "predict_proba"):
        each = concat([_response(*pair, "predict_proba").take(1) for pair in pairs])
    if estimator.multilabel_:
        return by_labels(scores, cut, probabilities=each, margin=margin)
    classes = class_array(estimator.classes_)
    if scores.width > 1:
        prediction, probabilities = labelled(classes, scores), each and shares(each, 0)
    else:
        prediction = second_if_above(classes, scores, cut)
        probabilities = each and concat([1 - each, each])
    return Answers(
        prediction=prediction, probabilities=probabilities, margin=margin, classes=classes
    )


def pair_signs(count: int) -> Any:
    """For each pair of classes, -1 at the first and 1 at the second."""
    first, second = np.array(list(combinations(range(count), 2))).T
    return np.eye(count)[second] - np.eye(count)[first]


def pair_votes(second_wins: Tensor, count: int) -> Tensor:
    signs = pair_signs(count)
    return second_wins @ signs + (signs < 0).sum(axis=0)


def ranked_votes(second_wins: Tensor, confidences: Tensor, count: int) -> Tensor:
    """The votes of each class, and less than a third of a vote for its confidence."""
    sums = confidences @ pair_signs(count)
    return pair_votes(second_wins, count) + sums / ((sums.apply("Abs") + 1) * 3)


@model("OneVsOneClassifier")
def _one_versus_one(estimator: Any, data: Data) -> Answers:
    if estimator.pairwise_indices_ is not None:
        raise NoImporter("ortcy has no importer for a precomputed kernel")
    members, count = estimator.estimators_, len(estimator.classes_)
    scores = concat([_binary_score(member, answer(member, data)) for member in members])
    if all(getattr(member, "coef_", np.empty(0)).dtype == np.float32 for member in members):
        scores = scores.cast(FLOAT)
    wins = scores.apply("Greater", _cut(members[0])).cast(scores.element)
    margin = ranked_votes(wins, scores, count)
    answers = by_margin(estimator.classes_, margin)
    if count > 2:
        return answers
    prediction = second_if_above(answers.classes, margin.take(1), _cut(members[0]))
    return replace(answers, prediction=prediction, margin=margin.take(1))


def _bagged_trees(estimator: Any, data: Data) -> Answers:
    trees, classes = [], getattr(estimator, "classes_", ())
    for member, features in zip(estimator.estimators_, estimator.estimators_features_, strict=True):
        values = member.tree_.value.reshape(member.tree_.node_count, -1)
        if len(classes):
            values = values @ np.eye(len(classes))[member.classes_]
        trees.append(forests.tree_of(member, values, features))
    if len(classes):
        return forests.voted(classes, data, trees)
    mean, explained = forests.mean_of(data, trees)
    return Answers(prediction=mean).explaining(data, explained)


@model("BaggingClassifier BaggingRegressor")
def _bagging(estimator: Any, data: Data) -> Answers:
    if _are_trees(estimator.estimators_):
        return _bagged_trees(estimator, data)
    members = zip(estimator.estimators_, estimator.estimators_features_, strict=True)
    pairs = [(member, answer(member, data.select(features))) for member, features in members]
    if not hasattr(estimator, "classes_"):
        return Answers(prediction=_weighted_mean([_response(*pair, "predict") for pair in pairs]))
    count = len(estimator.classes_)
    parts = [
        spread(_response(member, answers, "predict_proba"), answers.classes, count)
        if hasattr(member, "predict_proba")
        else _votes(answers, count)
        for member, answers in pairs
    ]
    margin = None
    if hasattr(estimator, "decision_function"):
        margin = _weighted_mean([_response(*pair, "decision_function") for pair in pairs])
    return classified(estimator.classes_, _weighted_mean(parts), margin)


@model("AdaBoostClassifier")
def _boosted_votes(estimator: Any, data: Data) -> Answers:
    members, count = estimator.estimators_, len(estimator.classes_)
    weights = estimator.estimator_weights_ / estimator.estimator_weights_.sum()
    worth = np.where(np.eye(count, dtype=bool), 1, -1 / (count - 1))  # of a vote, to each class
    worth = worth[:, 1:] - worth[:, :1] if count == 2 else worth
    if _are_trees(members):
        trees = [
            forests.tree_of(member, worth[member.tree_.value[:, 0].argmax(axis=1)] * weight)
            for member, weight in zip(members, weights * len(members), strict=False)
        ]
        mean, explained = forests.mean_of(data, trees)
        margin = forests.guarded(mean, data, trees)
    else:
        explained = None
        pairs = zip(members, weights, strict=False)
        margin = total([answer(m, data).label_index().pick(worth * w) for m, w in pairs])
    each = margin.apply("Sigmoid") if count == 2 else (margin / (count - 1)).apply("Softmax")
    return by_margin(estimator.classes_, margin, each).explaining(data, explained)


@model("AdaBoostRegressor")
def _weighted_median(estimator: Any, data: Data) -> Answers:
    members = estimator.estimators_
    if _are_trees(members):
        trees = [forests.tree_of(m, m.tree_.value[:, 0], target=i) for i, m in enumerate(members)]
        each = add_trees(data.tensor(FLOAT), trees, Mode.LEQ, len(trees))
    else:
        each = concat([_response(member, answer(member, data), "predict") for member in members])
    ordered, order = each.smallest(each.width)
    reached = order.pick(estimator.estimator_weights_).apply("CumSum", each.net.integers([1]))
    is_past = reached.apply("GreaterOrEqual", reached.take(each.width - 1) * 0.5)
    median = ordered.take_each(is_past.cast(FLOAT).argmax()).cast(DOUBLE)
    return Answers(
        prediction=forests.guarded(median, data, trees) if _are_trees(members) else median
    )


@model("MultiOutputClassifier MultiOutputRegressor")
def _multi_output(estimator: Any, data: Data) -> Answers:
    outputs = [answer(member, data) for member in estimator.estimators_]
    if hasattr(estimator, "classes_"):
        return forests.several(outputs)
    predictions = [answers.prediction.cast(DOUBLE) for answers in outputs]
    return Answers(prediction=concat(predictions), keeps_column=True)


@model("FixedThresholdClassifier TunedThresholdClassifierCV")
def _threshold(estimator: Any, data: Data) -> Answers:
    inner = getattr(estimator, "estimator_", estimator.estimator)
    answers, method = answer(inner, data), estimator.response_method
    methods = ("predict_proba", "decision_function") if method == "auto" else (method,)
    scores = _response(inner, answers, *methods)
    scorer = getattr(estimator, "_curve_scorer", None)
    positive = scorer._get_pos_label() if scorer else estimator.pos_label
    place = 1 if positive is None else answers.classes.tolist().index(positive)
    cut = estimator.best_threshold_ if scorer else estimator.threshold
    cut = 0.5 * (scores.width == 2) if isinstance(cut, str) else cut
    score = scores.take(place) if scores.width == 2 else scores * (2 * place - 1)
    # A score at the threshold is positive.
    order = answers.classes[[place, 1 - place]]
    return replace(answers, prediction=second_if_above(order, score * -1, -cut))
