"""pandas' methods that stand for Python's operators, and those that run along a row."""

import operator
from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ortcy._importers.tracing import arithmetic, intervals, reductions, replacing, tables
from ortcy._importers.tracing import columns as scalar
from ortcy._importers.tracing.columns import Column
from ortcy._importers.tracing.indexing import as_column, get_item, labels_of
from ortcy._importers.tracing.rounded import bounded
from ortcy._importers.tracing.tables import Table, each_column
from ortcy._importers.tracing.trace import expect
from ortcy._ir.ops import FLOAT64, INT64

_ARITHMETIC = {"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide"}
_ARITHMETIC |= {"floordiv": "floor_divide", "mod": "remainder", "pow": "power"}
_COMPARISONS = {"lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal"}
_COMPARISONS |= {"eq": "equal", "ne": "not_equal"}
_ALIASES = {"div": "truediv", "divide": "truediv", "multiply": "mul", "subtract": "sub"}


def _aligned(table: Table, other: Any, axis: Any) -> Any:
    if table.is_frame and axis in (0, "index", "rows"):
        expect(isinstance(other, Table) and other.ndim == 1, "aligns a constant with the rows")
        return table.with_columns([as_column(other, table)] * len(table.columns))
    return other


def _operated(name: str, table: Table, other: Any, axis: Any = None) -> Table:
    ufunc = (_ARITHMETIC | _COMPARISONS)[name]
    return tables.ufunc(ufunc, getattr(operator, name), table, _aligned(table, other, axis))


def _reflected(name: str, table: Table, other: Any, axis: Any = None) -> Table:
    operands = _aligned(table, other, axis), table
    return tables.ufunc(_ARITHMETIC[name], getattr(operator, name), *operands)


def _filled(
    name: str, table: Table, other: Any, axis: Any = None, *, fill_value: Any = None
) -> Table:
    """A gap counts as `fill_value`, unless both operands have one."""
    if fill_value is not None:
        are_series = isinstance(other, Table) and other.is_pandas and table.ndim == other.ndim == 1
        expect(are_series, "fills the gaps of something other than two Series")
        are_floats = all(x.columns[0].dtype == FLOAT64 for x in (table, other))
        expect(are_floats, "fills other than floats")
        table, other = (
            replacing.where(
                replacing.fillna(a, fill_value), each_column(b, scalar.is_missing), a, keeps=False
            )
            for a, b in ((table, other), (other, table))
        )
    return _operated(name, table, other, axis)


def _difference(frame: Table, periods: int = 1, axis: Any = 0) -> Table:
    reductions.expect_wide_rows("diff", frame, axis)
    expect(periods == 1, "takes the `diff` of columns that are not neighbours")
    columns = [scalar.computed(frame.columns[0].numbers() * np.nan, FLOAT64, frame.columns[:1])]
    dtypes = tables.dtypes_of(frame.example().diff(axis=1))
    for (a, b), dtype in zip(pairwise(frame.columns), dtypes[1:], strict=True):
        columns.append(arithmetic.apply("subtract", [b, a], dtype))
    return frame.with_columns(columns)


def _running_sum(frame: Table, axis: Any = 0) -> Table:
    """A gap stays one, and adds nothing to the later sums."""
    reductions.expect_wide_rows("cumsum", frame, axis)
    array = frame.with_columns(tables.as_array(frame).columns)
    dtype = array.columns[0].dtype
    terms = replacing.fillna(array, 0).columns
    sums = accumulate(terms, lambda a, b: arithmetic.apply("add", [a, b], dtype))
    pairs = zip(array.columns, sums, strict=True)
    return frame.with_columns([scalar.chosen(scalar.is_missing(x), x, y, dtype) for x, y in pairs])


def _carried(step: int, frame: Table, *, axis: Any = 0) -> Table:
    """Does `ffill`, or `bfill` if the step is -1."""
    reductions.expect_wide_rows("ffill", frame, axis)
    expect(len({x.dtype for x in frame.columns}) == 1, "fills along a row of several dtypes")

    def fill(last: Column, column: Column) -> Column:
        return scalar.chosen(scalar.is_missing(column), last, column, column.dtype)

    columns = tables.as_array(frame).columns
    return frame.with_columns(list(accumulate(columns[::step], fill))[::step])


def _distinct(frame: Table, axis: Any = 0) -> Table:
    reductions.expect_wide_rows("nunique", frame, axis)
    expect(len(frame.columns) <= 32, "counts the distinct values of more than 32 columns")
    terms = [column.exact_numbers() for column in frame.columns]
    count: Any = 0
    for index, x in enumerate(terms):
        is_new = ~np.isnan(x)
        for earlier in terms[:index]:
            is_new = is_new & (x != earlier)
        count = count + is_new.astype(FLOAT64)
    return Table([scalar.computed(count, INT64, frame.columns)], 1, [None], frame.has_new_index)


def _dot(frame: Table, other: Any) -> Table:
    is_vector = not isinstance(other, Table) and np.ndim(other) == 1
    expect(frame.is_frame and is_vector, "multiplies something other than a frame by a vector")
    if hasattr(other, "iloc"):
        expect(set(other.index) == set(labels_of(frame)), "multiplies by weights of other columns")
        frame, other = get_item(frame, list(other.index)), other.to_numpy()
    array, weights = tables.as_array(frame), np.asarray(other)
    expect(weights.shape == (len(frame.columns),), "multiplies by the wrong number of weights")
    terms = tables.ufunc("multiply", operator.mul, array, weights)
    expect(terms.columns[0].dtype in (INT64, FLOAT64), "takes an unusual product")
    result = reductions.along_rows("sum", terms, 1)
    (total,) = result.columns
    if total.kind == "f":  # BLAS adds in an order of its own, and may not round the products
        x = total.numbers() * 1.0
        total = scalar.computed(x, FLOAT64, [total], False, total.may_be_integer)
        total = bounded(total, partial(intervals.dot, weights), array.columns)
    return Table([total], 1, [None], frame.has_new_index)


METHODS: dict[str, Callable[..., Table]] = {
    **{name: partial(_operated, name) for name in _COMPARISONS},
    **{name: partial(_filled, name) for name in _ARITHMETIC},
    **{alias: partial(_filled, name) for alias, name in _ALIASES.items()},
    **{f"r{name}": partial(_reflected, name) for name in _ARITHMETIC},
    "rdiv": partial(_reflected, "truediv"),
    "bfill": partial(_carried, -1),
    "cumsum": _running_sum,
    "diff": _difference,
    "dot": _dot,
    "ffill": partial(_carried, 1),
    "nunique": _distinct,
}
