"""Asks a library's own objects for their answers."""

import sys
from collections.abc import Sequence
from copy import deepcopy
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


def _fitted_trees(model: Any) -> list[Any]:
    """Finds the trees of a forest of scikit-learn's, which no later fit changes in place."""
    while hasattr(model, "steps"):
        model = model.steps[-1][1]
    members = np.ravel(np.array(getattr(model, "estimators_", [model]), object)[..., None])
    return [member.tree_ for member in members if "tree_" in getattr(member, "__dict__", ())]


def private_copy(model: Any) -> Any:
    """Returns a copy that refitting or changing the user's object leaves as it is."""
    is_forest = "sklearn" in packages_of(model)
    try:
        return deepcopy(model, {id(tree): tree for tree in _fitted_trees(model) if is_forest})
    except Exception:  # it holds something that cannot be copied, such as a lock or a connection
        return model


def methods_of(model: Any) -> list[str]:
    methods = [name for name in METHODS if hasattr(model, name)]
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
    if package == "lightgbm" and "boosters" in vars(model):  # a CVBooster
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
    return answer.toarray() if hasattr(answer, "toarray") else np.asarray(answer)
