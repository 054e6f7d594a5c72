"""Finds a step's importer by its class, and refuses what the importer may misread."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ortcy._convert.answers import Answers
from ortcy._convert.booster import refuse_subclass
from ortcy._convert.data import Data
from ortcy._convert.libraries import booster_of
from ortcy._convert.sklearn.known_state import KNOWN_STATE
from ortcy.errors import ModelError

Result = TypeVar("Result")
Importer = Callable[[Any, Data], Result]
# What any estimator may have, beside that which `KNOWN_STATE` lists for its class.
_COMMON_STATE: tuple[str, ...] = ("n_features_in_", "feature_names_in_", "_sklearn_output_config")
_COMMON_STATE += ("_metadata_request", "classes_")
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


def _check_state(step: Any, kind: type) -> None:
    refuse_subclass(step, "sklearn", _BEHAVIOUR)
    known = {*KNOWN_STATE[kind.__name__].split(), *_COMMON_STATE}
    arguments = inspect.signature(type(step)).parameters
    own = arguments.keys() - inspect.signature(kind).parameters.keys()  # those of a subclass
    for name in sorted(vars(step).keys() - known - own):
        value = getattr(step, name)
        if name not in arguments or repr(value) != repr(arguments[name].default):
            raise ModelError(
                f"its {kind.__name__} has the attribute {name!r}, which this ortcy does not know; "
                "remove it if it is your own, or else upgrade ortcy or use an earlier scikit-learn"
            )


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
    """For an importer that reads an inner estimator itself."""
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(step)
    except NotFittedError:
        raise ModelError(f"its {type(step).__name__} has not been fitted") from None
    if kind := library_class(step):
        _check_state(step, kind)


def transform(step: Any, data: Data) -> Data:
    return data if step is None or step == "passthrough" else transformer.run(step, data)


def answer(estimator: Any, data: Data) -> Answers:
    if (booster := booster_of(estimator)) is None:
        return model.run(estimator, data).named(type(estimator).__name__)
    if booster.feature_count != data.width:
        raise ModelError(f"its booster takes {booster.feature_count} columns of {data.width}")
    return booster.answer(data)
