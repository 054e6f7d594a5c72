"""Estimators that only arrange others."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ortcy._importers.answers import Answers
from ortcy._importers.data import Data, side_by_side
from ortcy._importers.sklearn.functions import inverse
from ortcy._importers.sklearn.registry import answer, model, transform, transformer
from ortcy._importers.steps import with_names
from ortcy._ir.ops import FLOAT64
from ortcy.errors import ModelError

_SEARCHES = "GridSearchCV RandomizedSearchCV HalvingGridSearchCV HalvingRandomSearchCV"


@transformer("Pipeline")
def _steps(pipeline: Any, data: Data) -> Data:
    for _, step in pipeline.steps:
        data = transform(step, data)
    return data


@model("Pipeline")
def _pipeline(pipeline: Any, data: Data) -> Answers:
    *transformers, last = (step for _, step in pipeline.steps)
    for step in transformers:
        data = transform(step, data)
    return answer(
        last, data if data.inputs.has_library else with_names(data, [*transformers, last])
    )


def _joined(owner: Any, branches: Iterable[tuple[str, Any, Data]]) -> Data:
    from sklearn.utils._set_output import _get_output_config

    pieces, joins_frames = [], _get_output_config("transform", owner)["dense"] != "default"
    for name, step, data in branches:
        if step == "drop" or not data.width:
            continue
        piece = transform(step, replace(data, is_joined_by_index=joins_frames))
        if (weight := (owner.transformer_weights or {}).get(name)) is not None:
            weighted, piece = partial(np.multiply, weight), piece.as_passed_on()
            piece = piece.mapped(piece.compute(weighted), weighted)
        pieces.append(piece)
    if not pieces:
        raise ModelError(f"its {type(owner).__name__} drops every column")
    return side_by_side(pieces)


def _like(data: Data, result: Data) -> Data:
    """The joined table takes the place of the one that was divided."""
    is_joined = data.is_joined_by_index
    return replace(
        result, is_private=data.is_private, is_joined_by_index=is_joined, is_vector=False
    )


def columns_for_branch(table: Any, columns: Any) -> Any:
    """Returns what a ColumnTransformer hands to the branch for these columns."""
    from sklearn.compose._column_transformer import _check_X
    from sklearn.utils import _safe_indexing

    return _safe_indexing(_check_X(table), columns, axis=1)


@transformer("ColumnTransformer")
def _by_columns(step: Any, data: Data) -> Data:
    indices = step._transformer_to_input_indices
    branches = []
    for name, inner, columns in step.transformers_:
        is_one = np.isscalar(columns)  # which, like a slice, gives a view
        is_copy = not (is_one or isinstance(columns, slice))
        branch = replace(data.select(indices[name]), is_vector=is_one, is_private=is_copy)
        if data.probe is not None and branch.width and inner != "drop":
            branch = replace(branch, probe=columns_for_branch(data.probe, columns))
        branches.append((name, inner, branch))
    return replace(_like(data, _joined(step, branches)), is_sparse=bool(step.sparse_output_))


@transformer("FeatureUnion")
def _union(step: Any, data: Data) -> Data:
    shared = replace(data, is_private=False)
    return _like(data, _joined(step, [(name, x, shared) for name, x in step.transformer_list]))


model(_SEARCHES)(lambda search, data: answer(search.best_estimator_, data))
transformer(_SEARCHES)(lambda search, data: transform(search.best_estimator_, data))
model("FrozenEstimator")(lambda frozen, data: answer(frozen.estimator, data))
transformer("FrozenEstimator")(lambda frozen, data: transform(frozen.estimator, data))


@model("TransformedTargetRegressor")
def _transformed_target(estimator: Any, data: Data) -> Answers:
    inner = answer(estimator.regressor_, data)
    prediction = inverse(estimator.transformer_, inner.prediction.astype(FLOAT64))
    return Answers(prediction=prediction, keeps_column=estimator._training_dim > 1)
