"""imbalanced-learn, whose samplers act only in training. What remains is scikit-learn's."""

from typing import Any

from ortcy._importers.answers import Answers
from ortcy._importers.data import Data
from ortcy._importers.packages import imports
from ortcy._importers.sklearn.registry import answer, library_class, transform


def _without_samplers(step: Any) -> Any:
    from imblearn.pipeline import Pipeline as Resampling
    from sklearn.pipeline import Pipeline

    if type(step) is not Resampling:
        return step
    steps = [pair for pair in step.steps if not hasattr(pair[1], "fit_resample")]
    return steps[0][1] if len(steps) == 1 else Pipeline(steps)


@imports("transformer", "Pipeline")
def _steps(pipeline: Any, data: Data) -> Data:
    return transform(_without_samplers(pipeline), data)


@imports("model", "Pipeline")
def _pipeline(pipeline: Any, data: Data) -> Answers:
    return answer(_without_samplers(pipeline), data)


@imports(
    "model",
    "BalancedBaggingClassifier BalancedRandomForestClassifier EasyEnsembleClassifier "
    "RUSBoostClassifier",
)
def _ensemble(estimator: Any, data: Data) -> Answers:
    def as_base_class() -> Any:
        plain: Any = object.__new__(library_class(estimator) or object)
        members = list(map(_without_samplers, estimator.estimators_))
        vars(plain).update(vars(estimator), estimators_=members)
        return plain

    return answer(data.remember("base", as_base_class), data)
