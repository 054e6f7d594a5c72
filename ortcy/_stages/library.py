"""Asks a library's own objects for their answers."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from numbers import Number
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from ortcy._importers.boosters import packages_of
from ortcy.errors import ModelError

METHODS = ("predict", "predict_proba", "decision_function", "transform")
_ASK_FOR_MARGINS: dict[str, dict[str, Any]] = {
    "xgboost": {"output_margin": True},
    "lightgbm": {"raw_score": True},
    "catboost": {"prediction_type": "RawFormulaVal"},
}


def _booster_package(model: object) -> str:
    return next(iter(packages_of(model) & _ASK_FOR_MARGINS.keys()), "")


def has_attribute(model: Any, name: str) -> bool:
    """As `hasattr`. A CVBooster claims every name, and so its first fold is asked."""
    return hasattr(model.boosters[0] if _has_folds(model) else model, name)


def _has_folds(model: Any) -> bool:
    return _booster_package(model) == "lightgbm" and bool(vars(model).get("boosters"))


def _parts(model: Any) -> Iterator[Any]:
    """Yields the objects that a model holds, at any depth."""
    seen, waiting = set(), [model]
    while waiting:
        if id(part := waiting.pop()) in seen or isinstance(part, str | int | float | type):
            continue
        seen.add(id(part))
        yield part
        if isinstance(part, list | tuple) or (type(part) is np.ndarray and part.dtype == object):
            waiting.extend(part.flat if isinstance(part, np.ndarray) else part)
        elif isinstance(part, dict):
            waiting.extend(part.values())
        elif not isinstance(part, ModuleType | FunctionType):
            waiting.extend(getattr(part, "__dict__", {}).values())


def _is_shared(part: Any) -> bool:
    if type(part).__module__ == "sklearn.tree._tree":  # it is large, and a later fit makes another
        return True
    if type(part).__module__ == "statsmodels.base.data":  # a copy would run its formula again
        return True
    # A wrapper that passes every attribute on would turn into a copy of what it holds.
    with suppress(Exception):
        if not hasattr(type(part), "__deepcopy__") and hasattr(part, "__deepcopy__"):
            return True
    # CatBoost crashes when it copies a model of text that it has loaded.
    is_catboost = hasattr(type(part), "get_text_feature_indices") and hasattr(part, "is_fitted")
    return is_catboost and part.is_fitted() and bool(part.get_text_feature_indices())


def private_copy(model: Any) -> Any:
    """Returns a copy that refitting or changing the user's object leaves as it is."""
    parts = list(_parts(model))
    shared = {id(part): part for part in parts if _is_shared(part)}
    with suppress(Exception):
        return deepcopy(model, dict(shared))
    # Something cannot be copied, such as a lock or a connection. The innermost parts come first.
    for part in reversed(parts):
        try:
            deepcopy(part, shared)
        except Exception:
            shared[id(part)] = part
    return deepcopy(model, shared)


def methods_of(model: Any) -> list[str]:
    methods = [name for name in METHODS if has_attribute(model, name)]
    if not {"predict", "predict_proba", "transform"} & set(methods):
        if hasattr(model, "fit"):
            raise ModelError(f"this {type(model).__name__} cannot predict; has it been fitted?")
        raise TypeError(
            "the model must be a fitted object with predict, predict_proba or transform, or the "
            f"path or the bytes of a model's file, not {type(model).__name__}"
        )
    return methods


def ask(model: Any, method: str, data: Any, missing: float | None = None) -> Any:
    """Calls one of Predictor's methods on the library's object, which may spell it otherwise."""
    package = _booster_package(model)
    if _has_folds(model):
        return np.mean([ask(fold, method, data) for fold in model.boosters], axis=0)
    if package == "xgboost" and hasattr(model, "inplace_predict"):
        matrix = sys.modules[package].DMatrix
        if not isinstance(data, matrix):
            names = None if hasattr(data, "columns") else model.feature_names
            data = matrix(data, missing=missing, feature_names=names, enable_categorical=True)
    if hasattr(model, method) or not package:
        return getattr(model, method)(data)
    if method == "decision_function":
        is_ranker = type(model).__name__ == "CatBoostRanker"  # which gives nothing but margins
        return model.predict(data, **({} if is_ranker else _ASK_FOR_MARGINS[package]))
    asked = {"prediction_type": "Probability"} if package == "catboost" else {}
    probabilities = model.predict(data, **asked)
    return np.c_[1 - probabilities, probabilities] if probabilities.ndim == 1 else probabilities


def run_steps(
    steps: Sequence[Any], methods: Sequence[str], data: Any, missing: float | None = None
) -> list[Any]:
    """Passes the data through all steps but the last, and calls that one's methods."""
    *transformers, last = steps
    for step in transformers:
        data = step.transform(data)
    return [ask(last, method, data, missing) for method in methods]


def as_array(answer: Any) -> Any:
    """Gives an answer the form that Predictor's have: an array, or a list of them."""
    if isinstance(answer, list) and answer and isinstance(answer[0], np.ndarray):
        return answer
    if isinstance(answer, list | tuple):
        forms = {(type(x), len(x) if isinstance(x, list | tuple) else 0) for x in answer}
        if len(forms) > 1 and not all(issubclass(kind, Number) for kind, _ in forms):
            return np.fromiter(answer, object)  # numpy would make text of all, or refuse
    return answer.toarray() if hasattr(answer, "toarray") else np.asarray(answer)
