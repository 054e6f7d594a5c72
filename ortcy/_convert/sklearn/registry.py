"""Finds a step's importer by its class, and refuses what the importer may misread."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ortcy._convert.answers import Answers
from ortcy._convert.booster import refuse_subclass
from ortcy._convert.data import Data
from ortcy._convert.libraries import booster_of
from ortcy.errors import ModelError

Result = TypeVar("Result")
Importer = Callable[[Any, Data], Result]
_COMMON_STATE = ("n_features_in_", "feature_names_in_")
_BEHAVIOUR = ("transform", "predict", "predict_proba", "decision_function")


@dataclass(frozen=True)
class Registry(Generic[Result]):
    importers: dict[str, tuple[Importer[Result], set[str]]]

    def __call__(self, classes: str, state: str) -> Callable[[Importer[Result]], Importer[Result]]:
        """Registers an importer. `state` has all attributes beyond the constructor's arguments.

        Both list names with spaces between.
        """

        def register(importer: Importer[Result]) -> Importer[Result]:
            known = {*state.split(), *_COMMON_STATE}
            self.importers.update(dict.fromkeys(classes.split(), (importer, known)))
            return importer

        return register

    def importer_of(self, step: Any) -> Importer[Result]:
        own = (kind for kind in type(step).__mro__ if kind.__module__.startswith("sklearn."))
        name = next((kind.__name__ for kind in own), "")
        if name not in self.importers:
            raise ModelError(f"ortcy has no importer for its step {type(step).__name__}")
        refuse_subclass(step, "sklearn", _BEHAVIOUR)
        importer, known = self.importers[name]
        if unknown := vars(step).keys() - known - step.get_params(deep=False).keys():
            raise ModelError(
                f"its {name} has the attribute {min(unknown)!r}, which this ortcy does not know; "
                "upgrade ortcy, or train with an earlier scikit-learn"
            )
        return importer


transformer: Registry[Data] = Registry({})
model: Registry[Answers] = Registry({})


def transform(step: Any, data: Data) -> Data:
    return transformer.importer_of(step)(step, data)


def answer(estimator: Any, data: Data) -> Answers:
    if booster := booster_of(estimator):
        return booster.answer(data)
    return model.importer_of(estimator)(estimator, data)
