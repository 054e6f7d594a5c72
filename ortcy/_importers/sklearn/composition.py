"""Estimators that only arrange others."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ortcy._importers.answers import Answers
from ortcy._importers.data import Data, side_by_side
from ortcy._importers.sklearn.functions import inverse
from ortcy._importers.sklearn.registry import answer, model, transform, transformer
from ortcy._ir.ops import FLOAT64
from ortcy.errors import ModelError

_MOST_NAMES = 2**17
_SEARCHES = "GridSearchCV RandomizedSearchCV HalvingGridSearchCV HalvingRandomSearchCV"


@transformer("Pipeline")
def _steps(pipeline: Any, data: Data) -> Data:
    for _, step in pipeline.steps:
        data = transform(step, data)
    return data


@model("Pipeline")
def _pipeline(pipeline: Any, data: Data) -> Answers:
    if len(pipeline) > 1:
        data = _steps(pipeline[:-1], data)
    if len(pipeline) > 1 and data.width <= _MOST_NAMES:
        with suppress(AttributeError, TypeError, ValueError):  # not every step has names
            data = replace(data, names=list(map(str, pipeline[:-1].get_feature_names_out())))
    return answer(pipeline[-1], data)


def _joined(owner: Any, branches: Iterable[tuple[str, Any, Data]]) -> Data:
    pieces = []
    for name, step, data in branches:
        if step == "drop" or not data.width:
            continue
        piece = transform(step, data)
        if (weight := (owner.transformer_weights or {}).get(name)) is not None:
            piece = piece.mapped(piece.compute(partial(np.multiply, weight)))
        pieces.append(piece)
    if not pieces:
        raise ModelError(f"its {type(owner).__name__} drops every column")
    return side_by_side(pieces)


@transformer("ColumnTransformer")
def _by_columns(step: Any, data: Data) -> Data:
    indices = step._transformer_to_input_indices
    branches = [(name, inner, data.select(indices[name])) for name, inner, _ in step.transformers_]
    return replace(_joined(step, branches), is_sparse=bool(step.sparse_output_))


@transformer("FeatureUnion")
def _union(step: Any, data: Data) -> Data:
    return _joined(step, [(name, inner, data) for name, inner in step.transformer_list])


model(_SEARCHES)(lambda search, data: answer(search.best_estimator_, data))
transformer(_SEARCHES)(lambda search, data: transform(search.best_estimator_, data))
model("FrozenEstimator")(lambda frozen, data: answer(frozen.estimator, data))
transformer("FrozenEstimator")(lambda frozen, data: transform(frozen.estimator, data))


@model("TransformedTargetRegressor")
def _transformed_target(estimator: Any, data: Data) -> Answers:
    inner = answer(estimator.regressor_, data)
    prediction = inverse(estimator.transformer_, inner.prediction.astype(FLOAT64))
    return Answers(prediction=prediction, keeps_column=estimator._training_dim > 1)
