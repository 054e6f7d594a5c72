"""SimpleImputer and MissingIndicator, on numbers and on text."""

from dataclasses import replace
from typing import Any

import numpy as np

from ortcy._importers.data import ALWAYS_FLOAT32, Data, side_by_side
from ortcy._importers.sklearn.registry import transformer
from ortcy._ir.description import MISSING_TEXT, NONE_TEXT
from ortcy._ir.ops import FLOAT32, FLOAT64, TEXT
from ortcy._ir.value import Value, concat, encode
from ortcy._values import casts


def means_missing(value: Any) -> bool:
    return bool(casts.is_missing(value) or value != value)


def is_marked(x: Value, marker: Any) -> Value:
    """Tests for the value that an imputer takes as missing."""
    return np.isnan(x) if means_missing(marker) else x == marker


def _is_marked_text(column: Data, marker: Any) -> Value:
    """An imputer of NaN lets None pass, and one of None lets NaN pass. pandas' NA finds both."""
    keeps_none = (marker is None or isinstance(marker, float)) and column.keeps_none(0)
    if means_missing(marker):
        marker = NONE_TEXT if keeps_none and marker is None else MISSING_TEXT
    return encode(column.values(TEXT), [marker]) == 0


def indicators(data: Data, indices: Any, marker: Any, is_text: Any) -> Data:
    def is_gap(index: int) -> Value:
        column = data.select(index)
        if column.is_raw and means_missing(marker) and not is_text[index]:
            column.keeps_none(0)
            return data.inputs.is_missing(int(data.origins[index]))
        if is_text[index]:
            return _is_marked_text(column, marker)
        return is_marked(column.values(FLOAT64), marker)

    columns = concat([is_gap(index).astype(FLOAT32) for index in indices])
    return data.derived(
        columns, ALWAYS_FLOAT32, origin=data.origins[indices], is_finite=True, rounding=0
    )


@transformer("MissingIndicator")
def _indicator(step: Any, data: Data) -> Data:
    is_text = np.full(data.width, isinstance(step.missing_values, str))
    if not len(step.features_):
        return data.select([])
    return indicators(data, step.features_, step.missing_values, is_text)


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
        traits: dict[str, Any] = {}
        if is_text[indices[0]]:
            result = np.where(
                _is_marked_text(columns, marker), fills[indices], columns.values(TEXT)
            )
        else:
            numbers = fills[indices].astype(getattr(step, "_fill_dtype", float)).astype(float)
            result = columns.compute(lambda x: np.where(is_marked(x, marker), numbers, x))
            if means_missing(marker):
                traits["curve"] = lambda x: np.where(np.isnan(x), numbers.astype(x.dtype), x)
            else:
                columns.needs_exact_values("an imputer looks for a value in the result")
            if data.is_sparse and not columns.columns["pattern"].any():  # it stores a fill of 0 too
                traits |= columns.stored_like(columns.values(FLOAT64))
        if means_missing(marker):
            traits |= {"is_filled": True, "is_verbatim": columns.columns["is_verbatim"]}
        return columns.mapped(result, **traits)

    # Texts go one by one, for a constant text may also have been given to a column of numbers.
    groups = [np.flatnonzero(is_kept & ~is_text & ~is_idle), *np.argwhere(is_text)]
    pieces = [filled(indices) for indices in groups if len(indices)]
    groups.append(np.flatnonzero(is_idle))
    pieces.append(data.select(groups[-1]))
    result = side_by_side(pieces).select(np.argsort(np.concatenate(groups)))
    if step.add_indicator and len(indices := step.indicator_.features_):
        result = side_by_side([result, indicators(data, indices, marker, is_text)])
    return replace(result, is_sparse=data.is_sparse)
