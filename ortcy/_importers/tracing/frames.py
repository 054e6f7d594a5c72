"""The methods of a Series and a DataFrame, and pandas' functions, that a stand-in supports."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ortcy._importers.tracing import arrays, categories, tables
from ortcy._importers.tracing import columns as scalar
from ortcy._importers.tracing.columns import Column
from ortcy._importers.tracing.tables import Table, each_column, rearranged, spread
from ortcy._importers.tracing.trace import expect
from ortcy._ir.ops import BOOL, FLOAT64, INT64, TEXT


@dataclass(frozen=True)
class Index:
    """Stands for the index of a table, which can only be handed to a new one."""

    is_new: bool


def _labels(table: Table) -> list[Any]:
    assert table.labels is not None
    return table.labels


def _expect_own_frame(table: Table) -> None:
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
    if isinstance(key, str) and key in _labels(table):  # the usual case, without pandas' help
        column = table.columns[_labels(table).index(key)]
        return table.shared_with(Table([column], 1, [key], table.has_new_index))
    return rearranged(table, lambda real: real[key])


def _as_column(value: Any, frame: Table) -> Column:
    if isinstance(value, Table):
        expect(len(value.columns) == 1, "puts several columns into one")
        tables.has_new_index([frame, value])
        column = value.columns[0]
    else:
        column = scalar.repeated(value)
    return replace(column, scalar=None, dtype=TEXT if column.dtype.kind == "U" else column.dtype)


def _put(frame: Table, label: Any, column: Column) -> None:
    expect(isinstance(label, str | int), "assigns to some rows of the batch")
    if label in (labels := _labels(frame)):
        frame.columns[labels.index(label)] = column
    else:
        labels.append(label)
        frame.columns.append(column)


def set_item(frame: Table, key: Any, value: Any) -> None:
    _expect_own_frame(frame)
    if isinstance(key, list) or hasattr(key, "get_indexer"):
        expect(not any(isinstance(x, bool | np.bool_) for x in key), "assigns to some rows")
        values = [value] * len(key)
        if isinstance(value, Table):
            expect(value.ndim == 2, "puts one column into several")
            values = [
                value.with_columns([x], [0] if value.is_pandas else None) for x in value.columns
            ]
        for label, each in zip(key, values, strict=True):
            _put(frame, label, _as_column(each, frame))
    else:
        _put(frame, key, _as_column(value, frame))


def get_by(indexer: str, frame: Table, key: Any) -> Table:
    """Reads through `loc` or `iloc`."""
    expect(frame.is_frame, "picks some rows of the batch")
    tables.column_key(key)
    return rearranged(frame, lambda real: getattr(real, indexer)[key])


def set_by_mask(frame: Table, key: Any, value: Any) -> None:
    """Does `frame.loc[mask, label] = value`."""
    is_pair = isinstance(key, tuple) and len(key) == 2 and isinstance(key[1], str | int)
    is_masked = is_pair and frame.is_frame and isinstance(key[0], Table) and key[0].ndim == 1
    expect(is_masked, "writes through `loc` with something other than a mask and one name")
    is_aligned = not isinstance(value, Table) or (value.is_pandas and value.ndim == 1)
    expect(is_aligned, "writes an array through a mask")
    mask, label = _as_column(key[0], frame), key[1]
    other = _as_column(value, frame) if isinstance(value, Table) else scalar.repeated(value)
    if label in _labels(frame):
        column = frame.columns[_labels(frame).index(label)]
    else:
        column = scalar.repeated(np.nan)
    result = scalar.overwritten(column, mask, other)
    expect(result.dtype == column.dtype, f"writes {other.dtype} into a column of {column.dtype}")
    frame.before_writing()
    _put(frame, label, result)


def set_labels(frame: Table, labels: Any) -> None:
    _expect_own_frame(frame)
    expect(len(labels) == len(frame.columns), "gives a frame the wrong number of names")
    frame.labels = frame.with_columns(frame.columns, labels).labels


def _assign(frame: Table, /, **values: Any) -> Table:
    result = frame.with_columns(frame.columns)
    for label, value in values.items():
        set_item(result, label, value(result) if callable(value) else value)
    return result


def _relabeled(frame: Table, change: Callable[[Any], Any], inplace: bool) -> Table | None:
    result = rearranged(frame, change)
    if not inplace:
        return result.with_columns(result.columns)
    _expect_own_frame(frame)
    frame.columns, frame.labels = list(result.columns), result.labels
    return None


def _drop(
    frame: Table,
    labels: Any = None,
    *,
    axis: Any = 0,
    columns: Any = None,
    inplace: bool = False,
    errors: str = "raise",
) -> Table | None:
    expect(frame.is_frame and (labels is None or axis in (1, "columns")), "drops rows")
    dropped = columns if labels is None else labels
    return _relabeled(frame, lambda real: real.drop(columns=dropped, errors=errors), inplace)


def _rename(table: Table, name: Any = None, *, columns: Any = None, inplace: bool = False) -> Any:
    if table.is_frame:
        expect(name is None, "renames rows")
        return _relabeled(table, lambda real: real.rename(columns=columns), inplace)
    expect(isinstance(name, str) and not inplace, "renames rows")
    return table.with_columns(table.columns, [name])


def pop(frame: Table, label: Any) -> Table:
    column = get_item(frame, label)
    _drop(frame, columns=label, inplace=True)
    return column


def _fillna(table: Table, value: Any) -> Table:
    def filled(column: Column, other: Column) -> Column:
        if column.kind in "biu":  # reading it refuses a record that has a gap all the same
            return scalar.computed(
                column.truths() if column.kind == "b" else column.numbers(), column.dtype, [column]
            )
        return scalar.overwritten(column, scalar.is_missing(column), other)

    if table.is_frame and not isinstance(value, Table) and hasattr(value, "keys"):
        pairs = zip(_labels(table), table.columns, strict=True)
        return table.with_columns(
            [
                filled(x, scalar.repeated(value[label])) if label in value else x
                for label, x in pairs
            ]
        )
    return table.with_columns(list(map(filled, table.columns, _others(value, table))))


def _others(value: Any, table: Table) -> list[Column]:
    expect(isinstance(value, Table) or np.isscalar(value), "fills from a constant table")
    return spread(value, table)


def _where(table: Table, cond: Any, other: Any = np.nan, *, keeps: bool = True) -> Table:
    cond, other = (x(table) if callable(x) else x for x in (cond, other))
    expect(isinstance(cond, Table), "has a constant mask")
    masks = spread(cond, table)
    masks = [scalar.apply("invert", [mask], BOOL) for mask in masks] if keeps else masks
    columns = map(scalar.overwritten, table.columns, masks, _others(other, table))
    return table.with_columns(list(columns))


def _replace(table: Table, to_replace: Any, value: Any) -> Table:
    values = to_replace if isinstance(to_replace, list) else [to_replace]
    are_numbers = all(isinstance(x, int | float) for x in (*values, value))
    expect(are_numbers, "replaces something other than numbers")
    other = scalar.repeated(value)
    for column in table.columns:
        scalar.leave_booleans(column, values)
    return each_column(table, lambda x: scalar.overwritten(x, scalar.is_in(x, values), other))


def _between(series: Table, left: Any, right: Any, inclusive: str = "both") -> Table:
    ends = {"both": (1, 1), "left": (1, 0), "right": (0, 1), "neither": (0, 0)}[inclusive]
    above = ("greater_equal", operator.ge) if ends[0] else ("greater", operator.gt)
    below = ("less_equal", operator.le) if ends[1] else ("less", operator.lt)
    sides = tables.ufunc(*above, series, left), tables.ufunc(*below, series, right)
    return tables.ufunc("bitwise_and", operator.and_, *sides)


def _isin(table: Table, values: Any) -> Table:
    is_listed = isinstance(values, list | tuple | set | frozenset | range | np.ndarray)
    expect(is_listed or hasattr(values, "get_indexer"), "looks for values that are not a list")
    return each_column(table, partial(scalar.is_in, values=list(values)))


def _map(series: Table, table: Any) -> Table:
    is_table = type(table) is dict or (hasattr(table, "iloc") and table.index.is_unique)
    expect(is_table and series.ndim == 1, "maps values with something other than a dict")
    expect(type(table) is dict or table.dtype in (INT64, FLOAT64), "maps values to unusual ones")
    return each_column(series, partial(scalar.mapped, table=dict(table.items())))


def _arithmetic(name: str, real: Any, table: Table, other: Any, axis: Any = None) -> Table:
    if table.is_frame and axis in (0, "index", "rows"):
        expect(isinstance(other, Table) and other.ndim == 1, "aligns a constant with the rows")
        other = table.with_columns([_as_column(other, table)] * len(table.columns))
    return tables.ufunc(name, real, table, other)


def _to_frame(series: Table, name: Any = None) -> Table:
    return rearranged(series, lambda real: real.to_frame() if name is None else real.to_frame(name))


def _apply(frame: Table, function: Any, /, **options: Any) -> Table:
    """Calls a function with each column."""
    is_by_column = frame.is_frame and callable(function)
    is_plain = options.keys() <= {"errors"}  # the others are mostly for `apply` itself
    expect(is_by_column and is_plain, "applies a function to each row or value")
    result = frame.with_columns([], [])
    for label in _labels(frame):
        series = function(get_item(frame, label), **options)
        expect(isinstance(series, Table) and series.ndim == 1, "applies a function with no Series")
        set_item(result, label, series)
    return result


def _to_numeric(series: Table, errors: str = "raise") -> Table:
    """Numbers stay as they are. A program refuses any text among them."""
    expect(series.is_pandas and series.ndim == 1, "converts something other than a Series")
    (column,) = series.columns
    expect(column.kind in "if", f"converts a column of {column.dtype} to numbers")
    same = scalar.computed(column.numbers(), column.dtype, [column], True, column.may_be_integer)
    return series.shared_with(series.with_columns([same]))


def _isna(table: Table) -> Table:
    return each_column(table, scalar.is_missing)


def _notna(table: Table) -> Table:
    return each_column(_isna(table), lambda column: scalar.apply("invert", [column], BOOL))


def _concat(objs: Sequence[Any], *, axis: Any = 0) -> Table:
    are_tables = isinstance(objs, list | tuple) and all(
        isinstance(x, Table) and x.is_pandas for x in objs
    )
    expect(are_tables and axis in (1, "columns"), "stacks tables on top of one another")
    labels = [label for table in objs for label in _labels(table)]
    expect(None not in labels, "joins a Series that has no name")
    return Table(
        [x for table in objs for x in table.columns], 2, labels, tables.has_new_index(objs)
    )


def _new_frame(data: Any = None, index: Any = None, columns: Any = None) -> Table:
    expect(index is None or isinstance(index, Index), "gives a table an index of its own")
    if isinstance(data, Table) and not data.is_pandas:
        labels = list(range(len(data.columns)) if columns is None else columns)
        expect(len(labels) == len(data.columns), "gives a frame the wrong number of names")
        frame = Table([], 2, [], index is None or index.is_new)
        for label, column in zip(Table([], 2, labels).labels or (), data.columns, strict=True):
            _put(frame, label, _as_column(Table([column], 1), frame))
        return data.shared_with(frame)
    if isinstance(data, Table):
        expect(data.is_frame and index is None, "makes a frame of a Series, or aligns one")
        return get_item(data, _labels(data) if columns is None else list(columns))
    expect(columns is None and isinstance(data, dict | None), "makes a frame in an unusual way")
    parts = [x for x in (data or {}).values() if isinstance(x, Table)]
    frame = Table([], 2, [], tables.has_new_index(parts) if index is None else index.is_new)
    for label, value in (data or {}).items():
        set_item(frame, label, value)
    return frame


_OPERATORS = {"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide"}
_OPERATORS |= {"pow": "power", "lt": "less", "le": "less_equal", "gt": "greater"}
_OPERATORS |= {"ge": "greater_equal", "eq": "equal", "ne": "not_equal"}
METHODS: dict[str, Callable[..., Any]] = {
    **{name: arrays.METHODS[name] for name in ("astype", "copy", "round", *arrays.REDUCTIONS)},
    **{k: partial(_arithmetic, name, getattr(operator, k)) for k, name in _OPERATORS.items()},
    "abs": partial(tables.ufunc, "absolute", abs),
    "apply": _apply,
    "assign": _assign,
    "between": _between,
    "clip": tables.clip,
    "div": partial(_arithmetic, "divide", operator.truediv),
    "drop": _drop,
    "fillna": _fillna,
    "isin": _isin,
    "isna": _isna,
    "isnull": _isna,
    "map": _map,
    "mask": partial(_where, keeps=False),
    "notna": _notna,
    "notnull": _notna,
    "pop": pop,
    "rename": _rename,
    "replace": _replace,
    "to_frame": _to_frame,
    "to_numpy": tables.as_array,
    "where": _where,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "DataFrame": _new_frame,
    "concat": _concat,
    "cut": categories.cut,
    "get_dummies": categories.Dummies,
    "to_numeric": _to_numeric,
    "isna": _isna,
    "isnull": _isna,
    "notna": _notna,
    "notnull": _notna,
}
