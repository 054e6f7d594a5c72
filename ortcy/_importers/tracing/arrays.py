"""The methods of an array, and numpy's functions, that a stand-in supports."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from ortcy._importers.tracing import arithmetic, clipping, reductions, tables
from ortcy._importers.tracing import columns as scalar
from ortcy._importers.tracing.columns import Column
from ortcy._importers.tracing.rounded import clear_of
from ortcy._importers.tracing.tables import Table, as_array, rearranged
from ortcy._importers.tracing.trace import Intermediate, expect
from ortcy._ir.ops import BOOL, FLOAT32, FLOAT64, INT64, TEXT
from ortcy._ir.value import concat, lookup, searchsorted


class RowCount:
    """Stands for the length of the batch, which may only give a new array its own."""


class Stack(Intermediate):
    """Stands for tables of one shape along a new first axis."""

    reason = "stacks tables on top of one another"

    def __init__(self, parts: Sequence[Any]) -> None:
        expect(all(isinstance(x, Table) for x in parts), "stacks the batch with a constant array")
        dtype = np.array([np.asarray(part.example()) for part in parts]).dtype
        self._parts = [as_array(part, dtype) for part in parts]

    @property
    def T(self) -> Table:
        return _joined(self._parts, 1, 1)

    def _reduced(self, name: str, axis: Any = None) -> Table:
        expect(axis == 0, f"takes the {name} over the rows of the batch")
        across = zip(*(part.columns for part in self._parts), strict=True)
        columns = [reductions.along_rows(name, Table(list(x), 2), 1).columns[0] for x in across]
        return self._parts[0].with_columns(columns)

    def __getattr__(self, name: str) -> Any:
        if name not in reductions.NAMES:
            raise AttributeError(name)
        return partial(self._reduced, name)


def _reduce(name: str, table: Any, axis: Any = None, **options: Any) -> Table:
    if isinstance(table, Table):
        return reductions.along_rows(name, table, axis, **options)
    stack = table if isinstance(table, Stack) else Stack(table)
    return stack._reduced(name, axis, **options)


def _average(table: Any, axis: Any = None, weights: Any = None) -> Table:
    if weights is None:  # unlike `np.mean`, it does not let pandas skip missing values
        return _reduce("mean", as_array(table) if isinstance(table, Table) else table, axis)
    weights = np.asarray(weights)
    if isinstance(table, Table):
        expect(axis in (1, -1), "takes the average over the rows of the batch")
        return dot(as_array(table), weights / weights.sum())
    expect(axis == 0 and weights.ndim == 1, "takes the average over the rows of the batch")
    parts = (table if isinstance(table, Stack) else Stack(table))._parts
    across = zip(*(part.columns for part in parts), strict=True)
    columns = [_average(Table(list(x), 2), 1, weights).columns[0] for x in across]
    return parts[0].with_columns(columns)


def dot(array: Any, weights: Any) -> Table:
    is_plain = isinstance(array, Table) and array.ndim == 2 and not array.is_pandas
    is_constant = isinstance(weights, np.ndarray | list | tuple)
    expect(is_plain and is_constant, "multiplies something other than an array by a constant one")
    real = array.example() @ np.asarray(weights)
    expect(real.dtype in (FLOAT32, FLOAT64) and real.ndim < 3, f"takes a product in {real.dtype}")
    matrix = np.asarray(weights, FLOAT64).reshape(len(array.columns), -1)
    x = concat([column.numbers() for column in array.columns]) @ matrix
    columns = [scalar.computed(x[:, i], real.dtype, array.columns, False) for i in range(x.width)]
    return Table(columns, real.ndim)


def _skipping(name: str, table: Any, axis: Any = None) -> Table:
    """Does `np.nansum` and its like, which skip gaps as pandas does."""
    expect(isinstance(table, Table) and table.ndim == 2, f"takes the {name} of a whole column")
    array = as_array(table)
    expect(array.columns[0].dtype == FLOAT64, f"takes a {name} in {array.columns[0].dtype}")
    frame = Table(array.columns, 2, list(range(len(array.columns))))
    return Table(reductions.along_rows(name, frame, 1 if axis == -1 else axis).columns, 1)


def _median(table: Any, axis: Any = None) -> Table:
    if not isinstance(table, Table):
        parts = (table if isinstance(table, Stack) else Stack(table))._parts
        expect(axis == 0, "takes the median over the rows of the batch")
        across = zip(*(part.columns for part in parts), strict=True)
        return parts[0].with_columns([_median(Table(list(x), 2), 1).columns[0] for x in across])
    expect(table.ndim == 2 and axis in (1, -1), "takes the median over the rows of the batch")
    columns, count = as_array(table).columns, len(table.columns)
    expect(columns[0].dtype == FLOAT64, "takes an unusual median")
    columns = reductions.ordered(columns)
    return reductions.along_rows("mean", Table(columns[(count - 1) // 2 : count // 2 + 1], 2), 1)


def _interp(table: Table, xp: Any, fp: Any) -> Table:
    xp, fp = np.asarray(xp, FLOAT64), np.asarray(fp, FLOAT64)
    is_plain = xp.ndim == 1 and xp.shape == fp.shape and len(xp) > 1 and (np.diff(xp) > 0).all()
    expect(is_plain and np.isfinite([xp, fp]).all(), "interpolates between unusual points")
    slopes = np.r_[np.diff(fp) / np.diff(xp), 0]

    def interpolated(column: Column) -> Column:
        x: Any = np.clip(column.numbers(), xp[0], xp[-1])
        index = searchsorted([xp[1:]], x)
        result: Any = lookup(index, slopes) * (x - lookup(index, xp)) + lookup(index, fp)
        result = np.where(np.isnan(column.numbers()), np.nan, result)
        return scalar.computed(result, FLOAT64, [column], False)

    return tables.each_column(as_array(table), interpolated)


def divide_where(a: Any, b: Any, out: tuple[Table], where: Table) -> Table:
    """Does `np.divide(a, b, out=out, where=where)`, which guards against a division by 0."""
    (target,), given = out, [x for x in (a, b, where) if isinstance(x, Table)]
    is_plain = not target.is_pandas and all(x.dtype == FLOAT64 for x in target.columns)
    is_plain &= not any(x.is_frame or x.columns[0].dtype == FLOAT32 for x in given)
    expect(is_plain and where.columns[0].kind == "b", "divides into an unusual array")
    tables.has_new_index(given)
    columns = _where(where, tables.ufunc("divide", np.divide, a, b), target).columns
    expect(len(columns) == len(target.columns), "divides into an array of another shape")
    target.before_writing()
    target.columns = columns
    return target


def norm(array: Table, *, axis: Any = None, keepdims: bool = False) -> Table:
    squares = tables.ufunc("square", np.square, as_array(array, FLOAT64))
    expect(as_array(array).columns[0].dtype != FLOAT32, "takes a norm in float32")
    return tables.ufunc(
        "sqrt", np.sqrt, reductions.along_rows("sum", squares, axis, keepdims=keepdims)
    )


def _argmax(array: Table, axis: Any = None) -> Table:
    expect(array.ndim == 2 and axis in (1, -1), "takes the argmax over the rows of the batch")
    terms = arithmetic.comparable(array.columns)
    index = scalar.computed(concat(terms).argmax().astype(FLOAT64), INT64, array.columns)
    has_gap = np.isnan(reduce(add, map(abs, terms)))
    index.data.require(~has_gap, "the step's own code looks for the largest of missing values")
    return Table([replace(index, is_exact=True, is_coarse=False)], 1)


def taken(vector: Any, indices: Table) -> Table:
    """Does `vector[indices]`."""
    vector = np.asarray(vector)
    is_text = vector.dtype.kind in "OU" and all(isinstance(x, str) for x in vector)
    expect(is_text or all(scalar.repeated(x).kind in "bif" for x in vector), "picks unusual values")

    def entry(column: Column) -> Column:
        expect(column.is_whole and column.kind != "b", f"indexes an array with {column.dtype}")
        x = column.exact_numbers()
        is_index = (x >= 0) & (x < len(vector))
        if column.may_be_integer:
            is_index = is_index & (x == np.floor(x))
            if column.may_be_boolean:  # which would make a mask
                scalar.leave_if_all_boolean([column])
        column.data.require(is_index, "the step's own code has no such index")
        table = (
            np.array(scalar.checked_texts(vector.tolist()), TEXT)
            if is_text
            else vector.astype(FLOAT64)
        )
        result = lookup(np.clip(x, 0, len(vector) - 1).astype(INT64), table)
        return scalar.computed(
            result != 0 if vector.dtype == bool else result, vector.dtype, [column]
        )

    return tables.each_column(as_array(indices), entry)


def _digitize(table: Table, bins: Any, right: bool = False) -> Table:
    edges = np.asarray(bins, FLOAT64)
    expect(edges.ndim == 1 and (np.diff(edges) >= 0).all(), "has bins that do not increase")
    edges = np.nextafter(edges, np.inf) if right else edges
    expect(not right or np.isfinite(edges).all(), "has an infinite edge")

    def index(column: Column) -> Column:
        column = clear_of(column, np.asarray(bins, FLOAT64))
        x = searchsorted([edges], column.exact_numbers())
        return scalar.computed(x.astype(FLOAT64), INT64, [column])

    return tables.each_column(as_array(table), index)


def _searchsorted(a: Any, v: Table, side: str = "left") -> Table:
    is_plain = not isinstance(a, Table) and np.asarray(a).dtype in (INT64, FLOAT64)
    expect(is_plain and not hasattr(a, "iloc"), "searches something other than a constant array")
    return _digitize(v, a, {"left": True, "right": False}[side])


def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Table:
    rows, *widths = shape if isinstance(shape, tuple | list) else [shape]
    is_table = isinstance(rows, RowCount) and len(widths) < 2 and np.isscalar(fill_value)
    expect(is_table, "makes an array whose width is the length of the batch")
    cell = np.full(1, fill_value, dtype)[0]
    return Table([replace(scalar.repeated(cell), scalar=None)] * [*widths, 1][0], 1 + len(widths))


def _like(fill_value: int, table: Table, dtype: Any = None) -> Table:
    array = as_array(table, dtype)
    expect(not array.columns[0].may_be_integer, "fills an array that may hold integers or floats")
    shape = (RowCount(), len(array.columns))[: array.ndim]
    return _full(shape, fill_value, array.columns[0].dtype)


def _is_never_copied(table: Any) -> bool:
    """Some releases of pandas ignore numpy's wish for a copy."""
    if not getattr(table, "is_pandas", False):
        return False
    real = table.example()
    return bool(np.shares_memory(np.array(real), np.asarray(real)))


def _new_array(table: Any, dtype: Any = None) -> Any:
    array = _array(table, dtype)
    return array if _is_never_copied(table) else _copy(array)


def _array(table: Any, dtype: Any = None) -> Table | Stack:
    return (
        Stack(table)
        if dtype is None and isinstance(table, list | tuple)
        else as_array(table, dtype)
    )


def get_item(array: Table, key: Any) -> Table:
    is_by_column = tables.column_key(key) is None or array.ndim == 2
    expect(is_by_column, "picks some rows of the batch")
    return rearranged(array, lambda real: real[key])


def stored(column: Column, target: Column) -> Column:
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
        columns = [scalar.chosen(mask, stored(fill, x), x, x.dtype) for mask, x in pairs]
    else:
        expect(array.ndim == 2 and tables.column_key(key) is not None, "writes into a vector")
        indices = np.arange(len(array.columns))[key[1]].reshape(-1)
        columns = list(array.columns)
        for index, column in zip(indices, tables.spread(value, get_item(array, key)), strict=True):
            columns[index] = stored(column, columns[index])
    array.before_writing()
    array.columns = columns


def _reshape(array: Table, *shape: Any) -> Table:
    shape = tuple(shape[0]) if isinstance(shape[0], tuple | list) else shape
    width = len(array.columns)
    shape = (
        (-1, width if shape[1:] == (-1,) else shape[1]) if isinstance(shape[0], RowCount) else shape
    )
    expect(shape == (-1, width) or (shape == (-1,) and width == 1), "reshapes across rows")
    return rearranged(array, lambda real: real.reshape(shape))


def _expand_dims(table: Table, axis: int) -> Table:
    expect(table.ndim == 1 and axis in (1, -1), "reshapes across rows")
    return _reshape(as_array(table), -1, 1)


def _copy(table: Any, deep: bool = True) -> Any:
    expect(deep is True, "makes a shallow copy")
    return table.with_columns(table.columns) if isinstance(table, Table) else table


def _round(table: Table, decimals: int = 0) -> Table:
    result = tables.each_column(table, partial(arithmetic.rounded, decimals=decimals))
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


def _isclose(a: Table, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Table:
    def is_close(first: Column, second: Column, _: Any) -> Column:
        are_wide = all(x.dtype in (INT64, FLOAT64) for x in (first, second))
        expect(are_wide and np.isfinite(rtol + atol), "calls `isclose` on unusual numbers")
        x, y = first.exact_numbers(), second.exact_numbers()
        holds = ((abs(x - y) <= atol + rtol * abs(y)) & np.isfinite(y)) | (x == y)
        return scalar.computed(holds, BOOL, [first, second])

    operands = (as_array(x) if isinstance(x, Table) else x for x in (a, b))
    return tables.elementwise(np.isclose, is_close, *operands)


def _isin(table: Table, values: Any) -> Table:
    expect(isinstance(values, list | tuple | np.ndarray), "looks for values that are not a list")
    return tables.each_column(as_array(table), partial(scalar.is_in, values=list(values)))


def _nan_to_num(table: Table, *, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Table:
    are_numbers = all(x is None or np.isscalar(x) for x in (nan, posinf, neginf))
    expect(are_numbers, "fills with something other than one number")

    expect(not _is_never_copied(table), tables.ALIASED)

    def replaced(column: Column) -> Column:
        expect(column.kind == "f" or column.dtype == INT64, f"fills a column of {column.dtype}")
        x, largest = column.numbers(), np.finfo(column.dtype if column.kind == "f" else float).max
        result: Any = np.where(x == np.inf, largest if posinf is None else posinf, x)
        result = np.where(x == -np.inf, -largest if neginf is None else neginf, result)
        result = np.where(np.isnan(x), nan, result)
        return scalar.computed(result, column.dtype, [column], True, column.may_be_integer)

    return tables.each_column(as_array(table), replaced)


METHODS: dict[str, Callable[..., Any]] = {
    "argmax": _argmax,
    "astype": tables.astype,
    "dot": dot,
    "clip": lambda array, min=None, max=None: clipping.clip(array, min, max),
    "copy": _copy,
    "flatten": lambda array: _copy(_reshape(array, -1)),
    "ravel": lambda array: _reshape(array, -1),
    "reshape": _reshape,
    "round": _round,
    **{name: partial(reductions.along_rows, name) for name in reductions.NAMES},
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "array": _new_array,
    "append": lambda a, b, axis: _joined([a, b], axis, 2),
    "around": _round,
    "asarray": _array,
    "argmax": lambda table, axis=None: _argmax(as_array(table), axis),
    "average": _average,
    "digitize": _digitize,
    "dot": dot,
    "expand_dims": _expand_dims,
    "full": _full,
    "ones": lambda shape, dtype=float: _full(shape, 1, dtype),
    "ones_like": partial(_like, 1),
    "take": taken,
    "vstack": lambda parts: Stack([x if x.ndim == 1 else None for x in parts]),
    "zeros": lambda shape, dtype=float: _full(shape, 0, dtype),
    "zeros_like": partial(_like, 0),
    "clip": lambda table, a_min, a_max: clipping.clip(table, a_min, a_max),
    "column_stack": column_stack,
    "concatenate": lambda parts, axis=0: _joined(parts, axis, 2),
    "copy": lambda table: _new_array(table),
    "hstack": lambda parts: _joined(parts, 1, 2),
    "interp": _interp,
    "isclose": _isclose,
    "isin": _isin,
    "median": _median,
    "nan_to_num": _nan_to_num,
    "ravel": lambda table: _reshape(as_array(table), -1),
    "round": _round,
    "searchsorted": _searchsorted,
    "select": _select,
    "stack": lambda parts, axis=0: Stack(parts) if axis == 0 else _joined(parts, axis, 1),
    "where": _where,
    **{name: partial(_reduce, name) for name in reductions.NAMES if name not in ("std", "var")},
    **{f"nan{name}": partial(_skipping, name) for name in ("sum", "mean", "max", "min")},
}
