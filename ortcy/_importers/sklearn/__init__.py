"""Imports fitted scikit-learn estimators. Each module registers the importers of one family."""

import importlib
import pkgutil
from typing import Any

from ortcy._importers.answers import Answers, build_program
from ortcy._importers.boosters import booster_of
from ortcy._importers.data import Data
from ortcy._importers.inputs import Inputs
from ortcy._importers.sklearn.registry import answer, release, transform
from ortcy._ir.program import Program
from ortcy._values.frames import as_frame
from ortcy.errors import ModelError

# A release can change an answer and no attribute, as 1.10 did in calibration.
_OLDEST, _NEWEST = (1, 7), (1, 10)

for _family in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_family.name}")


def _columns(estimator: Any, sample: Any) -> tuple[int, list[str]]:
    """Returns the number and the names of the columns that the first step was fitted on."""
    if booster := booster_of(estimator):
        return booster.feature_count, booster.feature_names
    steps = getattr(estimator, "steps", None) or getattr(estimator, "transformer_list", ())
    inner = [step for _, step in steps if step is not None and not isinstance(step, str)]
    inner += [vars(estimator).get("best_estimator_")]
    if inner[0] is not None:
        return _columns(inner[0], sample)
    if hasattr(estimator, "n_features_in_"):
        return estimator.n_features_in_, list(getattr(estimator, "feature_names_in_", ()))
    if (frame := as_frame(sample)) is not None:
        return len(frame.names()), list(map(str, frame.names()))
    return (*getattr(sample, "shape", (0,)), 1)[1], []  # a vectorizer takes one column


def import_estimator(estimator: Any, sample: Any) -> Program:
    import sklearn

    if not _OLDEST <= release() <= _NEWEST and sample is None:
        raise ModelError(
            f"scikit-learn {sklearn.__version__} is not one that this ortcy knows; "
            "pass a sample of rows to check the answers on"
        )
    inputs = Inputs(*_columns(estimator, sample), sample)
    if hasattr(estimator, "predict"):
        answers = answer(estimator, Data.of_user(inputs))
    elif hasattr(estimator, "transform"):
        features = transform(estimator, Data.of_user(inputs)).compute()
        answers = Answers(prediction=features, is_transform=True)
    else:
        raise ModelError("it has neither predict nor transform; has it been fitted?")
    return build_program(inputs, answers, f"scikit-learn {sklearn.__version__}")
