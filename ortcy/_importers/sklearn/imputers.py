"""SimpleImputer and MissingIndicator, on numbers and on text."""

from dataclasses import replace
from typing import Any

import numpy as np

from ortcy._importers.data import ALWAYS_FLOAT32, Data, side_by_side
from ortcy._importers.inputs import is_missing
from ortcy._importers.sklearn.registry import transformer
from ortcy._ir.ops import FLOAT32, FLOAT64, TEXT
from ortcy._ir.value import Value, concat, encode
from ortcy._values import casts


def means_missing(value: Any) -> bool:
    return bool(casts.is_missing(value) or value != value)


def _is_marked(x: Value, marker: Any) -> Value:
    """Tests for the value that an imputer takes as missing."""
    if means_missing(marker):
        return is_missing(x)
    return encode(x, [marker]) == 0 if x.dtype == TEXT else x == marker


def _indicators(data: Data, indices: Any, marker: Any, is_text: Any) -> Data:
    def is_marked(index: int) -> Value:
        column = data.select(index)
        if column.is_raw and means_missing(marker) and not is_text[index]:
            return data.inputs.is_missing(int(data.origins[index]))
        return _is_marked(column.values(TEXT if is_text[index] else FLOAT64), marker)

    columns = concat([is_marked(index).astype(FLOAT32) for index in indices])
    return data.derived(columns, ALWAYS_FLOAT32, origin=data.origins[indices], is_finite=True)


@transformer("MissingIndicator")
def _indicator(step: Any, data: Data) -> Data:
    is_text = np.full(data.width, isinstance(step.missing_values, str))
    if not len(step.features_):
        return data.select([])
    return _indicators(data, step.features_, step.missing_values, is_text)


@transformer("SimpleImputer")
def _imputer(step: Any, data: Data) -> Data:
    fills, marker = step.statistics_, step.missing_values
    is_text = np.array([isinstance(fill, str) for fill in fills])
    # To an imputer of NaN, None is a value, and it may be the most frequent.
    is_idle = np.array([fill is None for fill in fills])
    is_kept = np.array([step.keep_empty_features or not means_missing(fill) for fill in fills])
    data.note_training_dtype(step._fit_dtype)

    def filled(indices: Any) -> Data:
        columns = data.select(indices)
        if is_text[indices[0]]:
            texts = columns.values(TEXT)
            result = np.where(_is_marked(texts, marker), fills[indices], texts)
        else:
            numbers = fills[indices].astype(getattr(step, "_fill_dtype", float)).astype(float)
            result = columns.compute(lambda x: np.where(_is_marked(x, marker), numbers, x))
        if not means_missing(marker):
            return columns.mapped(result)
        return columns.mapped(result, is_filled=True, is_verbatim=columns.columns["is_verbatim"])

    # Texts go one by one, for a constant text may also have been given to a column of numbers.
    groups = [np.flatnonzero(is_kept & ~is_text & ~is_idle), *np.argwhere(is_text)]
    pieces = [filled(indices) for indices in groups if len(indices)]
    groups.append(np.flatnonzero(is_idle))
    pieces.append(data.select(groups[-1]))
    result = side_by_side(pieces).select(np.argsort(np.concatenate(groups)))
    if step.add_indicator and len(indices := step.indicator_.features_):
        result = side_by_side([result, _indicators(data, indices, marker, is_text)])
    return replace(result, is_sparse=data.is_sparse)
