"""Reads and writes a Series or a DataFrame through `[]`, `loc` and `iloc`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ortcy._importers.tracing import (
    arithmetic,
    categories,
    strings,
    tables,
)
from ortcy._importers.tracing import columns as scalar
from ortcy._importers.tracing.columns import Column
from ortcy._importers.tracing.tables import Table, rearranged
from ortcy._importers.tracing.trace import expect
from ortcy._ir.description import MISSING_TEXT
from ortcy._ir.ops import BOOL, INT64, TEXT
from ortcy._ir.value import constant


@dataclass(frozen=True)
class Index:
    """Stands for the index of a table, which can only be handed to a new one."""

    is_new: bool | tables.Key


@dataclass(eq=False)
class Selection:
    """Stands for `frame.loc[mask, label]`, which can only be written back through that mask.

    Attributes:
        needs_cast: Whether pandas confuses text and numbers in it, if the mask picks no row.
    """

    mask: Column
    series: Table
    needs_cast: bool = False

    def under(self, mask: Column) -> Table:
        """Returns the Series of all rows. `mask` may have been computed anew."""
        expect(not self.needs_cast, "maps some rows, whose dtype depends on the batch; cast them")
        if mask.value is not self.mask.value or mask.sources != self.mask.sources:
            same = arithmetic.apply("equal", [mask, self.mask], BOOL)
            same.data.require(same.truths(), "the step's own code has two masks that differ here")
        return self.series


def labels_of(table: Table) -> list[Any]:
    assert table.labels is not None
    return table.labels


def expect_own_frame(table: Table) -> None:
    """Allows columns to be added, replaced or removed, which no other frame notices."""
    expect(table.is_frame, "changes a Series in place")
    expect(not table.is_argument, tables.CHANGES_ARGUMENT)


def get_item(table: Table, key: Any) -> Table:
    is_rows = isinstance(key, Table | slice) or callable(key) or not table.is_frame
    names = list(key) if np.ndim(key if not is_rows else 0) else [key]
    expect(
        not is_rows and not any(isinstance(x, bool | np.bool_) for x in names),
        "picks some rows of the batch",
    )
    tables.expect_labels(table, names)
    if isinstance(key, str) and key in labels_of(table):  # the usual case, without pandas' help
        column = table.columns[labels_of(table).index(key)]
        return table.shared_with(Table([column], 1, [key], table.has_new_index))
    part = rearranged(table, lambda real: real[key])
    return part.with_columns(part.columns) if isinstance(key, list) else part  # which is a copy


def as_column(value: Any, frame: Table) -> Column:
    value = value._series if isinstance(value, categories.Codes) else value
    if isinstance(value, Table):
        expect(len(value.columns) == 1, "puts several columns into one")
        tables.has_new_index([frame, value])
        column = value.columns[0]
    else:
        column = scalar.repeated(value)
    is_from_pandas = isinstance(value, Table) and value.is_pandas
    is_text = not is_from_pandas and column.value is not None and column.value.dtype == TEXT
    is_inferred = column.dtype.kind == "U" or (is_text and column.kind == "T")
    return replace(column, scalar=None, dtype=scalar.text_dtype() if is_inferred else column.dtype)


def put(frame: Table, label: Any, column: Column) -> None:
    expect(isinstance(label, str | int), "assigns to some rows of the batch")
    if label in (labels := labels_of(frame)):
        frame.columns[labels.index(label)] = column
    else:
        labels.append(label)
        frame.columns.append(column)


def _written(column: Column, mask: Column, other: Column) -> Column:
    """Writes into some rows. Only NaN makes floats of integers in every release of pandas."""
    if other.kind == "T" and column.is_assumed:
        column.assume(scalar.text_dtype())
    result = scalar.overwritten(column, mask, other)
    is_gap = other.scalar is not None and other.scalar != other.scalar
    if column.dtype == INT64 and other.may_be_integer:
        x = other.numbers()
        reason = "the step's own code writes it among integers"
        result.data.require(~mask.truths() | (x == np.floor(x)), reason)
    elif not (column.dtype == INT64 and is_gap):
        expect(result.dtype == column.dtype, f"writes {other.dtype} into {column.dtype}")
    return result


def _set_where(table: Table, mask: Table, value: Any) -> None:
    """Does `table[mask] = value`, where the mask has the table's own shape."""
    if isinstance(value, Selection) and mask.ndim == 1:
        value = value.under(as_column(mask, table))
    is_alike = mask.ndim == table.ndim and len(mask.columns) == len(table.columns)
    is_aligned = isinstance(value, Table) and value.is_pandas and table.ndim == 1
    expect(is_alike and (np.isscalar(value) or is_aligned), "assigns to some rows of the batch")
    # pandas 2 lets the result of `to_datetime` share the memory of its argument.
    expect(all(x.kind != "M" for x in table.columns), "writes into some dates")
    each = table.columns, tables.spread(mask, table), tables.spread(value, table)
    columns = list(map(_written, *each))
    table.before_writing()
    table.columns = columns


def set_item(frame: Table, key: Any, value: Any) -> None:
    if isinstance(key, Table):
        _set_where(frame, key, value)
        return
    expect_own_frame(frame)
    if frame.is_blank:
        expect(isinstance(value, Table), "puts a constant into a frame that has no rows")
        frame.has_new_index, frame.is_blank = value.has_new_index or not value.is_pandas, False
    if isinstance(key, list) or hasattr(key, "get_indexer"):
        expect(not any(isinstance(x, bool | np.bool_) for x in key), "assigns to some rows")
        values = (
            value._exactly(len(key)) if isinstance(value, strings.Pieces) else [value] * len(key)
        )
        if isinstance(value, Table):
            expect(value.ndim == 2, "puts one column into several")
            values = [
                value.with_columns([x], [0] if value.is_pandas else None) for x in value.columns
            ]
        for label, each in zip(key, values, strict=True):
            put(frame, label, as_column(each, frame))
    else:
        put(frame, key, as_column(value, frame))


def get_by(indexer: str, frame: Table, key: Any) -> Table | Selection:
    """Reads through `loc` or `iloc`."""
    if indexer == "loc" and isinstance(key, Table) and frame.ndim == key.ndim == 1:
        mask = as_column(key, frame)
        expect(mask.kind == "b", "picks some rows of the batch")
        return Selection(mask, frame.with_columns(frame.columns))
    expect(frame.is_frame, "picks some rows of the batch")
    if indexer == "loc" and type(key) is tuple and list(map(type, key)) == [Table, str]:
        mask = as_column(key[0], frame)
        expect(mask.kind == "b" and key[0].ndim == 1, "picks some rows of the batch")
        series = get_item(frame, key[1])
        return Selection(mask, series.with_columns(series.columns))
    names = tables.column_key(key)
    tables.expect_labels(frame, names if isinstance(names, list) else [names])
    return rearranged(frame, lambda real: getattr(real, indexer)[key])


def set_by_mask(frame: Table, key: Any, value: Any) -> None:
    """Does `frame.loc[mask, label] = value`."""
    if isinstance(key, Table) and frame.ndim == 1:
        _set_where(frame, key, value)
        return
    if isinstance(key, tuple) and isinstance(key[-1], list):
        is_frame = isinstance(value, Table) and value.is_frame and tables.is_all_rows(key[0])
        expect(is_frame or np.isscalar(value), "writes a table through `loc`")
        parts = [get_item(value, label) if is_frame else value for label in key[-1]]
        for label, part in zip(key[-1], parts, strict=True):
            expect(isinstance(label, str), "writes through `loc` with something other than names")
            set_by_mask(frame, (*key[:-1], label), part)
        return
    is_pair = isinstance(key, tuple) and len(key) == 2 and isinstance(key[1], str | int)
    if is_pair and frame.is_frame and tables.is_all_rows(key[0]):
        if key[1] not in labels_of(frame):
            set_item(frame, key[1], value)
            return
        key = Table([scalar.repeated(True)], 1), key[1]
    is_masked = is_pair and frame.is_frame and isinstance(key[0], Table) and key[0].ndim == 1
    expect(is_masked, "writes through `loc` with something other than a mask and one name")
    value = value.under(as_column(key[0], frame)) if isinstance(value, Selection) else value
    is_aligned = not isinstance(value, Table) or (value.is_pandas and value.ndim == 1)
    expect(is_aligned, "writes an array through a mask")
    mask, label = as_column(key[0], frame), key[1]
    other = as_column(value, frame) if isinstance(value, Table) else scalar.repeated(value)
    if label in labels_of(frame):
        column = frame.columns[labels_of(frame).index(label)]
    else:
        column = scalar.repeated(np.nan)
        if other.kind == "T":
            column = Column(scalar.text_dtype(), constant([MISSING_TEXT], TEXT))
    result = _written(column, mask, other)
    frame.before_writing()
    put(frame, label, result)


def set_labels(frame: Table, labels: Any) -> None:
    expect_own_frame(frame)
    expect(len(labels) == len(frame.columns), "gives a frame the wrong number of names")
    frame.labels = frame.with_columns(frame.columns, labels).labels
