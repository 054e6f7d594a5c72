"""Reads and writes some rows of one column of an array, as `x[mask]` and `X[mask, 0]` do."""

from typing import Any

import numpy as np

from ortcy._importers.tracing import arrays
from ortcy._importers.tracing import columns as scalar
from ortcy._importers.tracing.indexing import Selection
from ortcy._importers.tracing.tables import Table
from ortcy._importers.tracing.trace import expect


def _parts(key: Any) -> tuple[Any, Any]:
    return key if type(key) is tuple and len(key) == 2 else (key, 0)


def is_masked(array: Table, key: Any) -> bool:
    mask, index = _parts(key)
    is_mask = isinstance(mask, Table) and mask.ndim == 1 and mask.columns[0].kind == "b"
    is_index = type(index) is int or isinstance(index, np.integer)
    return is_mask and is_index and array.ndim == (2 if type(key) is tuple else 1)


def get_item(array: Table, key: Any) -> Selection:
    mask, index = _parts(key)
    return Selection(mask.columns[0], Table([array.columns[index]], 1))


def set_item(array: Table, key: Any, value: Any) -> None:
    (mask, index), columns = _parts(key), list(array.columns)
    is_plain = isinstance(value, Selection) or np.isscalar(value)
    expect(is_plain, "writes more than one number through a mask")
    (holds,), old = mask.columns, columns[index]
    new = value.under(holds).columns[0] if isinstance(value, Selection) else scalar.repeated(value)
    columns[index] = scalar.chosen(holds, arrays.stored(new, old), old, old.dtype)
    array.before_writing()
    array.columns = columns
