"""numpy's functions that move, sort or accumulate the columns of an array."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from itertools import accumulate
from typing import Any

import numpy as np

from ortcy._importers.tracing import arrays, reductions, tables
from ortcy._importers.tracing.tables import Table, as_array, rearranged
from ortcy._importers.tracing.trace import expect
from ortcy._ir.ops import FLOAT64, INT64

_BASIC = arrays.FUNCTIONS


def _apply(function: Any, *operands: Any) -> Table:
    return tables.ufunc(function.__name__, function, *operands)


def _matrix(name: str, table: Any, axis: Any) -> Table:
    """Returns the array for a function that must work along each row."""
    is_rowwise = isinstance(table, Table) and table.ndim == 2 and axis in (1, -1)
    expect(is_rowwise, f"takes the {name} over the rows of the batch")
    return as_array(table)


def _wide(name: str, table: Any, axis: Any) -> Table:
    array = _matrix(name, table, axis)
    expect(
        array.columns[0].dtype in (INT64, FLOAT64), f"takes a {name} in {array.columns[0].dtype}"
    )
    return array


def _vectors(array: Table) -> list[Table]:
    return [Table([column], 1) for column in array.columns]


def _expect_array(name: str, table: Any) -> None:
    """numpy hands some calls on to pandas' method of that name."""
    expect(isinstance(table, Table) and not table.is_pandas, f"calls numpy's {name} on no array")


def reduced(function: Any, parts: Any, axis: Any = 0) -> Table:
    """Does a ufunc's `reduce`."""
    if isinstance(parts, Table):
        _expect_array("reduce", parts)
        vectors = _vectors(_matrix(function.__name__, parts, axis))
    else:
        expect(axis == 0, f"takes the {function.__name__} over the rows of the batch")
        vectors = (parts if isinstance(parts, arrays.Stack) else arrays.Stack(parts))._parts
    return reduce(partial(_apply, function), vectors, vectors[0])


def _accumulated(function: Any, table: Table, axis: Any = None) -> Table:
    _expect_array("cumsum", table)
    vectors = _vectors(_wide("running total", table, axis))
    return arrays.column_stack(list(accumulate(vectors, partial(_apply, function))))


def _diff(table: Table, *, axis: Any = -1) -> Table:
    columns = _wide("difference", table, axis).columns
    return _apply(np.subtract, Table(columns[1:], 2), Table(columns[:-1], 2))


def _range(table: Table, axis: Any = None) -> Table:
    array = _wide("range", table, axis)
    return _apply(np.subtract, *(reductions.along_rows(x, array, 1) for x in ("max", "min")))


def _spread(
    name: str, table: Any, axis: Any = None, *, ddof: int = 0, keepdims: bool = False
) -> Table:
    """Does `np.std` or `np.var`."""
    if not isinstance(table, Table):
        stack = table if isinstance(table, arrays.Stack) else arrays.Stack(table)
        expect(axis == 0 and not keepdims, f"takes the {name} over the rows of the batch")
        table, axis = stack.T, 1
    _expect_array(name, table)
    return reductions.along_rows(name, table, axis, keepdims=keepdims, ddof=ddof)


def _sort(table: Table, axis: Any = -1) -> Table:
    array = _wide("order", table, axis)
    like = array.columns[0]
    expect(like.dtype == FLOAT64, f"sorts {like.dtype}")
    for column in array.columns:
        column.data.require(
            ~np.isnan(column.numbers()), "the step's own code sorts a missing value"
        )
    return Table(reductions.ordered(array.columns), 2)


def _argmin(table: Table, axis: Any = None) -> Table:
    return _BASIC["argmax"](_apply(np.negative, _wide("argmin", table, axis)), 1)


def _delete(table: Table, columns: Any, axis: Any = None) -> Table:
    expect(not isinstance(columns, Table), "picks columns by their values")
    rest = rearranged(_matrix("rest", table, axis), lambda real: np.delete(real, columns, 1))
    return rest.with_columns(rest.columns)


def _squeeze(table: Table, axis: Any = None) -> Table:
    """Without an axis, it would make a scalar of a batch of one row."""
    _expect_array("squeeze", table)
    expect(axis in (1, -1) and table.ndim == 2, "squeezes the rows of the batch")
    return rearranged(table, lambda real: real.squeeze(1))


def _at_least(ndim: int, table: Table) -> Table:
    expect(table.ndim >= ndim, "reshapes across rows")
    return as_array(table)


def _full_like(table: Table, fill_value: Any, dtype: Any = None) -> Table:
    zeros = _BASIC["zeros_like"](table, dtype)
    shape = (arrays.RowCount(), len(zeros.columns))[: zeros.ndim]
    return _BASIC["full"](shape, fill_value, zeros.columns[0].dtype)


def _polyval(coefficients: Any, table: Table) -> Table:
    is_plain = not isinstance(coefficients, Table) and np.asarray(coefficients).dtype == FLOAT64
    expect(is_plain and np.ndim(coefficients) == 1, "has an unusual polynomial")
    x = as_array(table)
    expect(x.columns[0].dtype in (INT64, FLOAT64), f"takes a polynomial in {x.columns[0].dtype}")
    result: Any = 0.0
    for coefficient in np.asarray(coefficients).tolist():
        result = _apply(np.add, _apply(np.multiply, result, x), coefficient)
    return result


def softmax(table: Table, axis: Any = None) -> Table:
    array = _wide("softmax", table, axis)
    largest = reductions.along_rows("max", array, 1, keepdims=True)
    powers = _apply(np.exp, _apply(np.subtract, array, largest))
    return _apply(np.divide, powers, reductions.along_rows("sum", powers, 1, keepdims=True))


def dot(a: Any, b: Any) -> Table:
    """A vector of weights may also come first, if the tables lie on top of one another."""
    if isinstance(a, Table) or not isinstance(b, arrays.Stack | list):
        return arrays.dot(a, b)
    expect(np.ndim(a) == 1, "multiplies a matrix by the rows of the batch")
    return arrays.dot((b if isinstance(b, arrays.Stack) else arrays.Stack(b)).T, a)


def _outer(table: Table, factors: Any) -> Table:
    is_plain = isinstance(table, Table) and table.ndim == 1 and not isinstance(factors, Table)
    expect(is_plain, "multiplies the rows of the batch with one another")
    return _apply(np.multiply, Table(as_array(table).columns, 2), np.ravel(factors))


def rows_at(matrix: Any, indices: Table) -> Table:
    """Does `matrix[indices]`."""
    expect(indices.ndim == 1 and matrix.dtype.kind in "biuf", "picks unusual values")
    return arrays.column_stack([arrays.taken(vector, indices) for vector in matrix.T])


def _quantile(scale: int, table: Table, q: Any, axis: Any = None) -> Table:
    expect(np.ndim(q) == 0 and 0 <= q <= scale, "takes unusual quantiles")
    vectors = _vectors(_sort(_wide("quantile", table, axis)))
    for column in table.columns:
        column.data.require(abs(column.numbers()) < 1e300, "the step's own code has no quantile")
    index, share = divmod((len(vectors) - 1) * q / scale, 1)
    low, high = vectors[int(index)], vectors[min(int(index) + 1, len(vectors) - 1)]
    result = _apply(np.add, low, _apply(np.multiply, _apply(np.subtract, high, low), share))
    return tables.each_column(result, partial(replace, is_exact=False))


def _reshape(table: Table, shape: Any) -> Table:
    _expect_array("reshape", table)
    return arrays.METHODS["reshape"](table, shape)


METHODS: dict[str, Callable[..., Any]] = {
    "argmin": _argmin,
    "cumprod": partial(_accumulated, np.multiply),
    "cumsum": partial(_accumulated, np.add),
    "squeeze": _squeeze,
    **{name: partial(_spread, name) for name in ("std", "var")},
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **METHODS,
    "asanyarray": _BASIC["asarray"],
    "ascontiguousarray": as_array,
    "atleast_1d": partial(_at_least, 1),
    "atleast_2d": partial(_at_least, 2),
    "delete": _delete,
    "diff": _diff,
    # The library's answer has no meaning for a cell that the code leaves unwritten.
    "empty": _BASIC["zeros"],
    "empty_like": _BASIC["zeros_like"],
    "full_like": _full_like,
    "dot": dot,
    "isneginf": lambda table: _apply(np.equal, table, -np.inf),
    "isposinf": lambda table: _apply(np.equal, table, np.inf),
    "outer": _outer,
    "percentile": partial(_quantile, 100),
    "quantile": partial(_quantile, 1),
    "repeat": lambda value, count: _BASIC["full"](count, value),
    "polyval": _polyval,
    "ptp": _range,
    "reshape": _reshape,
    "sort": _sort,
}
