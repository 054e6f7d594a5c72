"""Makes a pandas frame of Python's own values, as records and JSON hold them."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

import numpy as np
import pandas

from ortcy.errors import InputError


@cache
def text_dtype() -> Any:
    return pandas.Series([""]).dtype


@lru_cache(64)
def _labels(names: tuple[Any, ...]) -> Any:
    return pandas.Index(names, tupleize_cols=False)


def _fit(integers: Sequence[Any], dtype: Any) -> bool:
    limits = np.iinfo(dtype)
    return bool(limits.min <= min(integers) and max(integers) <= limits.max)


def _categorical(cells: Sequence[Any], dtype: Any) -> Any:
    codes = dtype.categories.get_indexer(cells)
    unseen = [x for x, code in zip(cells, codes, strict=True) if code < 0 and not pandas.isna(x)]
    if not unseen:
        return pandas.Categorical.from_codes(codes, dtype=dtype)
    if dtype.categories.inferred_type == "string" and not all(isinstance(x, str) for x in unseen):
        raise InputError("a column of categories holds a value that is not text")
    # What an unseen category means is for the library to say.
    return pandas.Categorical(cells, [*dtype.categories, *dict.fromkeys(unseen)], dtype.ordered)


def as_dates(series: Any, dtype: Any) -> Any:
    """Reads ISO text and date objects. Anything else stays as it is, for the library to judge."""
    if not any(isinstance(x, int | float) and x == x for x in series):
        with suppress(ValueError, TypeError):
            dates = pandas.to_datetime(series, format="ISO8601")
            return dates.dt.as_unit(np.datetime_data(dtype)[0], round_ok=False)
        with suppress(ValueError, TypeError):  # they need another unit than that of training
            return pandas.to_datetime(series, format="ISO8601")
    return series


def _typed(values: Any, dtype: Any) -> Any:
    """Gives values the dtype of the training, if they fit it. Only text is left as a list."""
    if hasattr(values, "dtype"):
        is_matrix = getattr(values, "shape", ())[1:] == (1,)  # as onnxruntime takes a column
        return pandas.Series(values[:, 0] if is_matrix else values, copy=False).array
    values = values.to_pylist() if hasattr(values, "to_pylist") else values  # Arrow's
    cells = [np.nan if value is None else value for value in values]
    kinds = set(map(type, cells))
    if dtype is not None and not isinstance(dtype, np.dtype):
        if dtype.name == "category":
            return _categorical(cells, dtype)
        if not (dtype == text_dtype() and kinds == {str}):
            return pandas.array(cells, dtype=dtype)
    kind = "" if dtype is None else dtype.kind
    if kind == "M":
        return as_dates(pandas.Series(cells, dtype=object), dtype).array
    if kind == "m" and not any(isinstance(x, int | float) and x == x for x in cells):
        with suppress(ValueError, TypeError):  # a bare number would pass for nanoseconds
            return pandas.to_timedelta(cells).array
    if kinds == {str}:
        return cells
    if kind == "O" and kinds == {float}:  # text that is missing in every row
        return np.array(cells, object)
    if (kind == "f" and kinds <= {int, float}) or (
        kind in ("i", "u") and kinds == {int} and _fit(cells, dtype)
    ):
        return np.array(cells, dtype)
    if kinds == {bool} or all(issubclass(x, float | np.number) or x is int for x in kinds):
        return np.array(cells)
    return pandas.Series(cells).array


def frame_of(names: Sequence[Any], columns: Sequence[Any], dtypes: Sequence[Any]) -> Any:
    """`dtypes` has each column's dtype in training, or None where that is not known."""
    arrays = list(map(_typed, columns, dtypes))
    rows = len(arrays[0]) if arrays else 0
    for name, array in zip(names, arrays, strict=True):
        if len(array) != rows:
            raise InputError(f"it has {len(array):,} rows, and not {rows:,}", column=name)
    # Each array of text costs pandas much time, so we make one and slice it.
    if texts := [index for index, array in enumerate(arrays) if isinstance(array, list)]:
        joined = pandas.array([x for index in texts for x in arrays[index]], text_dtype())
        for number, index in enumerate(texts):
            arrays[index] = joined[number * rows : (number + 1) * rows]
    # The public constructor would infer all of this again, and take several times as long.
    labels, index = _labels(tuple(names)).view(), pandas.RangeIndex(rows)
    return pandas.DataFrame._from_arrays(arrays, labels, index, verify_integrity=False)
