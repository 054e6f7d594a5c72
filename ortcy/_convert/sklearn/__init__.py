"""Imports fitted scikit-learn estimators. Each module registers the importers of one family."""

import importlib
import pkgutil
from typing import Any

from onnx import ModelProto

from ortcy._convert.answers import build_model
from ortcy._convert.data import Inputs
from ortcy._convert.sklearn.registry import answer

for _family in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_family.name}")


def import_estimator(estimator: Any, sample: Any) -> ModelProto:
    import sklearn

    names = getattr(estimator, "feature_names_in_", [])
    inputs = Inputs(getattr(estimator, "n_features_in_", 1), list(names), sample)
    answers = answer(estimator, inputs.data())
    return build_model(inputs, answers, f"scikit-learn {sklearn.__version__}")
