"""Selectors, and the steps that hold scikit-learn's."""

from typing import Any

from ortcy._importers.answers import Answers
from ortcy._importers.data import Data
from ortcy._importers.packages import imports
from ortcy._importers.packages.frames import Frame, changes_frame
from ortcy._importers.sklearn.registry import answer, transform
from ortcy.errors import ModelError


@changes_frame(
    "DropConstantFeatures DropCorrelatedFeatures DropDuplicateFeatures DropFeatures "
    "DropHighPSIFeatures MRMR ProbeFeatureSelection RecursiveFeatureAddition "
    "RecursiveFeatureElimination SelectByInformationValue SelectByShuffling "
    "SelectBySingleFeaturePerformance SelectByTargetMeanPerformance SmartCorrelatedSelection"
)
def _selector(step: Any, frame: Frame) -> None:
    frame.drop(step.features_to_drop_)


@changes_frame("MatchVariables")
def _match(step: Any, frame: Frame) -> None:
    if step.match_dtypes:
        raise ModelError("its MatchVariables casts the columns")
    frame.refuse_missing(frame if step.missing_values == "raise" else ())


@changes_frame("SklearnTransformerWrapper")
def _wrapper(step: Any, frame: Frame) -> None:
    if hasattr(step, "features_to_drop_"):
        return _selector(step, frame)
    names, result = step.variables_, frame.apply(step.transformer_, step.variables_)
    if type(step.transformer_).__name__ in ("OneHotEncoder", "PolynomialFeatures"):
        frame.drop(names)
        names = step.transformer_.get_feature_names_out(names)
    frame.put(names, result)


def _plain(pipeline: Any) -> Any:
    from sklearn.pipeline import Pipeline

    return Pipeline(pipeline.steps)


@imports("transformer", "Pipeline")
def _steps(pipeline: Any, data: Data) -> Data:
    return transform(_plain(pipeline), data)


@imports("model", "Pipeline")
def _pipeline(pipeline: Any, data: Data) -> Answers:
    return answer(_plain(pipeline), data)
