"""Reads the answers of the estimators that a meta-estimator holds."""

from collections.abc import Sequence
from typing import Any

from ortcy._importers.answers import Answers
from ortcy._importers.arithmetic import total
from ortcy._ir.ops import FLOAT64
from ortcy._ir.value import Value
from ortcy.errors import ModelError


def response(estimator: Any, answers: Answers, *methods: str) -> Value:
    """Returns the result of the first of `methods` that the library's estimator has, as float64."""
    method = next(method for method in methods if hasattr(estimator, method))
    results = {"decision_function": answers.margin, "predict_proba": answers.probabilities}
    result = results.get(method, answers.prediction)
    if result is None:
        raise ModelError(f"ortcy has no {method} for its {type(estimator).__name__}")
    return result.astype(FLOAT64)


def weighted_mean(parts: Sequence[Value], weights: Any = None) -> Value:
    if weights is None:
        return total(parts) / len(parts)
    return total([x * float(w) for x, w in zip(parts, weights, strict=True)]) / float(sum(weights))
