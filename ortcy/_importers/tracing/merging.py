"""`merge` and `join` with a constant frame, which look up one row of it for each of the batch."""

from dataclasses import replace
from typing import Any

import numpy as np

from ortcy._importers.tracing import columns as scalar
from ortcy._importers.tracing.columns import Column
from ortcy._importers.tracing.indexing import get_item, labels_of
from ortcy._importers.tracing.tables import Table
from ortcy._importers.tracing.trace import expect
from ortcy._ir.ops import FLOAT64, INT64

NO_LOOKUP = "merges in a way that may drop or repeat rows"


def as_dict(series: Any) -> dict[Any, Any]:
    is_plain = Column(series.dtype).kind == "T" or series.dtype in (INT64, FLOAT64)
    expect(is_plain, "maps values to unusual ones")
    return dict(series.items())


def _numbered_keys(keys: Table, right: Any) -> tuple[Table, Any]:
    """Gives each combination of keys one number, in the batch and in a constant frame."""
    x: Any = 0
    numbers, count = np.zeros(len(right), INT64), 1
    for label, column in zip(labels_of(keys), keys.columns, strict=True):
        codes, values = right[label].factorize()
        expect((codes >= 0).all(), "merges with a frame that lacks some keys")
        size = len(values) + 1
        x = x * size + scalar.index_among(column, values.tolist()).astype(FLOAT64)
        numbers, count = numbers * size + codes, count * size
    expect(count < 2**52, "merges on too many keys")
    return Table([scalar.computed(x, INT64, keys.columns)], 1, [None]), numbers


def _looked_up(frame: Table, names: list[Any], keys: Any, right: Any) -> Table:
    """Adds the columns of a constant frame, whose `keys` must differ from row to row."""
    expect(not keys.duplicated().any() and keys.shape[1] == len(names), NO_LOOKUP)
    if len(names) == 1:
        series, numbers = get_item(frame, names[0]), keys.iloc[:, 0]
    else:
        series, numbers = _numbered_keys(get_item(frame, names), keys.set_axis(names, axis=1))
    table = right.set_axis(numbers)
    added = [scalar.mapped(series.columns[0], as_dict(table[label])) for label in table.columns]
    return frame.with_columns([*frame.columns, *added], [*labels_of(frame), *table.columns])


def _listed(labels: Any) -> list[Any]:
    return labels if isinstance(labels, list) else [labels]


def join(frame: Table, other: Any, on: Any, how: str) -> Table:
    expect(frame.is_frame and how == "left" and hasattr(other, "iloc"), NO_LOOKUP)
    right = other.to_frame() if other.ndim == 1 else other
    expect(other.ndim == 2 or other.name is not None, "joins a Series that has no name")
    return _looked_up(frame, _listed(on), right.index.to_frame(index=False), right)


def merge(
    frame: Table,
    right: Any,
    how: str = "inner",
    on: Any = None,
    *,
    left_on: Any = None,
    right_on: Any = None,
    right_index: bool = False,
    validate: Any = None,
    suffixes: Any = None,  # which change nothing, for no name may be there twice
) -> Table:
    expect(validate in (None, "m:1", "many_to_one"), "checks that the batch has no key twice")
    if right_on is not None:
        is_lookup = frame.is_frame and how == "left" and hasattr(right, "iloc")
        expect(is_lookup and left_on and on is None and not right_index, NO_LOOKUP)
        names, others = _listed(left_on), _listed(right_on)
        shared = [a for a, b in zip(names, others, strict=True) if a == b]
        result = _looked_up(frame, names, right[others], right.drop(columns=shared))
        return replace(result, has_new_index=True)
    if right_index and left_on is not None and on is None:
        return join(frame, right, left_on, how)
    is_lookup = frame.is_frame and how == "left" and on and hasattr(right, "iloc")
    expect(is_lookup and left_on is None and not right_index, NO_LOOKUP)
    names = _listed(on)
    right = right.reset_index() if set(names) == set(right.index.names) else right
    result = _looked_up(frame, names, right[names], right.drop(columns=names))
    return replace(result, has_new_index=True)
