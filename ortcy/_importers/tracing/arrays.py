"""The methods of an array, and numpy's functions, that a stand-in supports."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ortcy._importers.tracing import columns as scalar
from ortcy._importers.tracing import tables
from ortcy._importers.tracing.columns import Column
from ortcy._importers.tracing.tables import Table, as_array, rearranged
from ortcy._importers.tracing.trace import expect
from ortcy._ir.ops import FLOAT32, INT64

REDUCTIONS = ("sum", "mean", "max", "min", "any", "all")


def get_item(array: Table, key: Any) -> Table:
    is_by_column = tables.column_key(key) is None or array.ndim == 2
    expect(is_by_column, "picks some rows of the batch")
    return rearranged(array, lambda real: real[key])


def _stored(column: Column, target: Column) -> Column:
    """An array casts what is put into it."""
    expect(target.kind in "biuf", f"writes into an array of {target.dtype}")
    is_safe = column.is_whole or not target.may_be_integer
    expect(is_safe, "writes floats into an array that may hold integers; cast it to float first")
    stored = scalar.cast(column, target.dtype)
    return replace(stored, may_be_integer=target.may_be_integer, scalar=None)


def set_item(array: Table, key: Any, value: Any) -> None:
    if isinstance(key, Table):
        is_mask = key.columns[0].kind == "b" and len(key.columns) == len(array.columns)
        expect(is_mask and np.isscalar(value), "writes more than one number through a mask")
        pairs = zip(tables.spread(key, array), array.columns, strict=True)
        fill = scalar.repeated(value)
        columns = [scalar.chosen(mask, _stored(fill, x), x, x.dtype) for mask, x in pairs]
    else:
        expect(array.ndim == 2 and tables.column_key(key) is not None, "writes into a vector")
        indices = np.arange(len(array.columns))[key[1]].reshape(-1)
        columns = list(array.columns)
        for index, column in zip(indices, tables.spread(value, get_item(array, key)), strict=True):
            columns[index] = _stored(column, columns[index])
    array.before_writing()
    array.columns = columns


def _reshape(array: Table, *shape: Any) -> Table:
    shape = tuple(shape[0]) if isinstance(shape[0], tuple | list) else shape
    width = len(array.columns)
    expect(shape == (-1, width) or (shape == (-1,) and width == 1), "reshapes across rows")
    return rearranged(array, lambda real: real.reshape(shape))


def _copy(table: Table) -> Table:
    return table.with_columns(table.columns)


def _round(table: Table, decimals: int = 0) -> Table:
    result = tables.each_column(table, partial(scalar.rounded, decimals=decimals))
    # Some releases of numpy give back the very array, if it holds integers.
    return table.shared_with(result) if table.columns[0].is_whole else result


def column_stack(parts: Sequence[Any]) -> Table:
    expect(all(isinstance(x, Table) for x in parts), "stacks the batch with a constant array")
    dtype = np.column_stack([part.example() for part in parts]).dtype
    columns = [column for part in parts for column in as_array(part).columns]
    expect(dtype.kind != "U", "stacks text with numbers")
    return Table(tables.of_one_dtype(columns, dtype), 2)


def _joined(parts: Sequence[Any], axis: int, ndim: int) -> Table:
    are_alike = all(isinstance(x, Table) and x.ndim == ndim for x in parts)
    expect(are_alike and axis in (1, -1), "stacks tables on top of one another")
    return column_stack(parts)


def _where(condition: Any, a: Any, b: Any) -> Table:
    operands = (as_array(x) if isinstance(x, Table) else x for x in (condition, a, b))
    return tables.elementwise(np.where, scalar.chosen, *operands)


def _select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Table:
    examples = [list(map(tables.example_of, x)) for x in (condlist, choicelist)]
    dtype, result = np.select(*examples, tables.example_of(default)).dtype, default
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        result = _where(condition, choice, result)
        is_rounded = result.columns[0].dtype == FLOAT32 and dtype != FLOAT32
        expect(not is_rounded, "selects among values of several dtypes")
    expect(result.columns[0].dtype == dtype, "selects among values of several dtypes")
    return result


def _isin(table: Table, values: Any) -> Table:
    expect(isinstance(values, list | tuple | np.ndarray), "looks for values that are not a list")
    return tables.each_column(as_array(table), partial(scalar.is_in, values=list(values)))


def _nan_to_num(table: Table, *, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Table:
    are_numbers = all(x is None or np.isscalar(x) for x in (nan, posinf, neginf))
    expect(are_numbers, "fills with something other than one number")

    def replaced(column: Column) -> Column:
        expect(column.kind == "f" or column.dtype == INT64, f"fills a column of {column.dtype}")
        x, largest = column.numbers(), np.finfo(column.dtype if column.kind == "f" else float).max
        result: Any = np.where(x == np.inf, largest if posinf is None else posinf, x)
        result = np.where(x == -np.inf, -largest if neginf is None else neginf, result)
        result = np.where(np.isnan(x), nan, result)
        return scalar.computed(result, column.dtype, [column], True, column.may_be_integer)

    return tables.each_column(as_array(table), replaced)


METHODS: dict[str, Callable[..., Any]] = {
    "astype": tables.astype,
    "clip": lambda array, min=None, max=None: tables.clip(array, min, max),
    "copy": _copy,
    "flatten": lambda array: _copy(_reshape(array, -1)),
    "ravel": lambda array: _reshape(array, -1),
    "reshape": _reshape,
    "round": _round,
    **{name: partial(tables.along_rows, name) for name in REDUCTIONS},
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "array": lambda table, dtype=None: _copy(as_array(table, dtype)),
    "asarray": as_array,
    "clip": lambda table, a_min, a_max: tables.clip(table, a_min, a_max),
    "column_stack": column_stack,
    "concatenate": lambda parts, axis=0: _joined(parts, axis, 2),
    "copy": lambda table: _copy(as_array(table)),
    "hstack": lambda parts: _joined(parts, 1, 2),
    "isin": _isin,
    "nan_to_num": _nan_to_num,
    "ravel": lambda table: _reshape(as_array(table), -1),
    "round": _round,
    "select": _select,
    "stack": lambda parts, axis=0: _joined(parts, axis, 1),
    "where": _where,
    **{name: METHODS[name] for name in REDUCTIONS},
}
