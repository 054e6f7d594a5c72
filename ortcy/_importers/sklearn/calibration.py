"""Estimators that change how a classifier's scores become probabilities or labels."""

from dataclasses import replace
from typing import Any

import numpy as np

from ortcy._importers.answers import Answers, classified, second_if_above
from ortcy._importers.arithmetic import proportions, scatter
from ortcy._importers.data import Data
from ortcy._importers.sklearn.curves import interpolated
from ortcy._importers.sklearn.members import response, weighted_mean
from ortcy._importers.sklearn.registry import answer, model, release
from ortcy._ir.explained import Explained
from ortcy._ir.ops import FLOAT64
from ortcy._ir.value import Value, concat, softmax
from ortcy.errors import ModelError


def _uncalibrated(fold: Any, answers: Answers) -> Value:
    """From 1.10 on, scikit-learn prefers probabilities to margins, and calibrates their logits."""
    estimator, is_recent = fold.estimator, release() >= (1, 10)
    methods = ("decision_function", "predict_proba")[:: -1 if is_recent else 1]
    are_probabilities = next(x for x in methods if hasattr(estimator, x)) == "predict_proba"
    scores = response(estimator, answers, *methods)
    if not are_probabilities or fold.method == "isotonic":
        return scores
    if not is_recent:
        return np.log(scores + 1e-12) if fold.method == "temperature" else scores
    dtype = FLOAT64 if answers.probabilities is None else answers.probabilities.dtype
    least = float(np.finfo(dtype).eps)
    scores = scores.clip(least, 1 - least)
    return np.log(scores / (1 - scores) if fold.method == "sigmoid" else scores)


def _last_zero(calibrator: Any) -> float:
    """Returns the highest score that an isotonic calibrator maps to 0, with room for rounding."""
    knots, zeros = calibrator.X_thresholds_, np.count_nonzero(calibrator.y_thresholds_ == 0)
    if not 0 < zeros < len(knots):
        return -np.inf
    last, following = knots[zeros - 1 : zeros + 1].tolist()
    rounding = abs(last) * (1e-6 if knots.dtype == np.float32 else 1e-9)
    return last + min(rounding, (following - last) * 1e-3)


def _calibrated_once(fold: Any, answers: Answers) -> Value:
    scores, count, calibrators = _uncalibrated(fold, answers), len(fold.classes), fold.calibrators
    if fold.method == "temperature":
        logits = concat([-scores, scores]) if scores.width == 1 else scores
        return softmax(logits * calibrators[0].beta_)
    scores = scores[:, -1] if count == 2 else scores
    if fold.method == "isotonic":
        each = interpolated(scores, [(c.X_thresholds_, c.y_thresholds_) for c in calibrators])
        if count > 2:
            # Trees give many rows the very score of a knot. If all other classes have 0, a rounding
            # error above it would take the whole probability.
            each = np.where(scores <= list(map(_last_zero, calibrators)), 0, each)
    elif fold.method == "sigmoid":
        slopes, offsets = np.array([(c.a_, c.b_) for c in calibrators]).T
        each = 1 / (np.exp(scores * slopes + offsets) + 1)
    else:
        raise ModelError(f"ortcy does not know the calibration {fold.method!r}")
    if count == 2:
        return concat([1 - each, each])
    return proportions(
        scatter(each, np.searchsorted(fold.classes, answers.classes), count), 1 / count
    )


@model("CalibratedClassifierCV")
def _calibrated(estimator: Any, data: Data) -> Answers:
    folds = estimator.calibrated_classifiers_
    inner = [answer(fold.estimator, data) for fold in folds]
    answers = classified(
        estimator.classes_, weighted_mean(list(map(_calibrated_once, folds, inner)))
    )
    # The folds' margins stand for the model only if a higher one means a likelier class.
    are_rising = all(getattr(x, "a_", -1) < 0 for fold in folds for x in fold.calibrators)
    are_whole = all(
        x.estimator is not None and len(x.classes) == len(answers.classes) for x in inner
    )
    if not (are_rising and are_whole):
        return answers
    explained = Explained(
        refused=type(estimator).__name__, averages_members=True, meaning="uncalibrated margin"
    )
    return replace(answers, explained=explained)


@model("FixedThresholdClassifier TunedThresholdClassifierCV")
def _threshold(estimator: Any, data: Data) -> Answers:
    inner = getattr(estimator, "estimator_", estimator.estimator)
    answers, method = answer(inner, data), estimator.response_method
    methods = ("predict_proba", "decision_function") if method == "auto" else (method,)
    scores = response(inner, answers, *methods)
    scorer = getattr(estimator, "_curve_scorer", None)
    positive = scorer._get_pos_label() if scorer else estimator.pos_label
    index = 1 if positive is None else answers.classes.tolist().index(positive)
    cut = estimator.best_threshold_ if scorer else estimator.threshold
    cut = 0.5 * (scores.width == 2) if isinstance(cut, str) else cut
    score = scores[:, index] if scores.width == 2 else scores * (2 * index - 1)
    # A score at the threshold is positive.
    order = answers.classes[[index, 1 - index]]
    return replace(answers, prediction=second_if_above(order, -score, -cut))
