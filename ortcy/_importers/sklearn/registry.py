"""Finds a step's importer by its class, and refuses what the importer may misread."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ortcy._importers.answers import Answers
from ortcy._importers.boosters import booster_of
from ortcy._importers.boosters.base import refuse_overrides
from ortcy._importers.data import Data
from ortcy.errors import ModelError

Result = TypeVar("Result")
Importer = Callable[[Any, Data], Result]
_BEHAVIOUR: tuple[str, ...] = (
    "transform",
    "predict",
    "predict_proba",
    "decision_function",
    "build_analyzer",
)
_BEHAVIOUR += ("build_preprocessor", "build_tokenizer", "get_stop_words", "inverse_transform")
_BEHAVIOUR += ("score_samples", "kneighbors", "decode", "_decision_function", "_transform")
_BEHAVIOUR += ("_joint_log_likelihood", "_raw_predict", "_word_ngrams", "_validate_X_predict")


def release() -> tuple[int, ...]:
    import sklearn

    return tuple(map(int, re.findall(r"\d+", sklearn.__version__)[:2]))


class NoImporter(ModelError):
    """skl2onnx may still know the step."""


def library_class(step: Any) -> type | None:
    """The class of scikit-learn's that `step` is of, unless that is only a base."""
    for kind in type(step).__mro__:
        if kind.__module__.startswith("sklearn."):
            return None if kind.__module__ == "sklearn.base" else kind
    return None


@dataclass(frozen=True)
class Registry(Generic[Result]):
    importers: dict[str, Importer[Result]]

    def __call__(self, classes: str) -> Callable[[Importer[Result]], Importer[Result]]:
        """Registers an importer for the classes named, with spaces between."""

        def register(importer: Importer[Result]) -> Importer[Result]:
            self.importers.update(dict.fromkeys(classes.split(), importer))
            return importer

        return register

    def run(self, step: Any, data: Data) -> Result:
        """Through the importer registered as "other" if there is none that fits."""
        kind, name = library_class(step), type(step).__name__
        if getattr(step, "n_features_in_", data.width) != data.width:
            raise ModelError(f"its {name} takes {step.n_features_in_} columns of {data.width}")
        try:
            if kind is None or kind.__name__ not in self.importers:
                raise NoImporter(f"ortcy has no importer for its step {name}")
            check(step)
            return self.importers[kind.__name__](step, data)
        except NoImporter as lack:
            return self.importers["other"]((step, lack), data)


transformer: Registry[Data] = Registry({})
model: Registry[Answers] = Registry({})


def check(step: Any) -> None:
    """Refuses a step that is not fitted, or that has methods of the user's own."""
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(step)
    except NotFittedError:
        raise ModelError(f"its {type(step).__name__} has not been fitted") from None
    refuse_overrides(step, "sklearn", _BEHAVIOUR)


def transform(step: Any, data: Data) -> Data:
    return data if step is None or step == "passthrough" else transformer.run(step, data)


def answer(estimator: Any, data: Data) -> Answers:
    if (booster := booster_of(estimator)) is None:
        return model.run(estimator, data).named(type(estimator).__name__)
    if booster.feature_count != data.width:
        raise ModelError(f"its booster takes {booster.feature_count} columns of {data.width}")
    return booster.answer(data)
