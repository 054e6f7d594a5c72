"""`clip`, which numpy and pandas each do in their own way."""

from dataclasses import replace
from typing import Any

import numpy as np

from ortcy._importers.tracing import arithmetic, dates, integers
from ortcy._importers.tracing import columns as scalar
from ortcy._importers.tracing.columns import Column
from ortcy._importers.tracing.tables import (
    Table,
    apply,
    astype,
    each_column,
    example_of,
    spread,
    ufunc,
)
from ortcy._importers.tracing.trace import expect
from ortcy._ir.ops import BOOL, FLOAT64


def clip(table: Table, lower: Any = None, upper: Any = None, *, axis: Any = None) -> Table:
    if not table.is_pandas:
        expect(lower is not None or upper is not None, "clips without bounds")
        if any(column.kind != "f" or column.dtype != FLOAT64 for column in table.columns):
            table = astype(table, np.clip(*map(example_of, (table, lower, upper))).dtype)
        if np.isscalar(lower) and np.isscalar(upper):  # then numpy keeps the sign of a zero
            return ufunc("minimum", np.minimum, upper, ufunc("maximum", np.maximum, lower, table))
        table = table if lower is None else ufunc("maximum", np.maximum, table, lower)
        return table if upper is None else ufunc("minimum", np.minimum, table, upper)
    if table.is_frame and axis in (1, "columns"):  # each column has bounds of its own
        sides = [
            [x[label] if hasattr(x, "iloc") else x for x in (lower, upper)]
            for label in table.labels or ()
        ]
        each = zip(table.columns, sides, strict=True)
        return table.with_columns([clip(Table([x], 1, [None]), *y).columns[0] for x, y in each])
    if isinstance(lower, Table) or isinstance(upper, Table):
        if lower is not None and upper is not None:
            is_crossed = ufunc("greater", np.greater, lower, upper).columns[0]
            is_crossed.data.require(~is_crossed.truths(), "the step's own bounds cross here")
            return clip(clip(table, lower), upper=upper)
        test, limits = ("less", lower) if upper is None else ("greater", upper)
        expect(table.ndim == 1 and limits.is_pandas, "clips a frame at a column")
        (x,), (limit,) = table.columns, spread(limits, table)
        return table.with_columns([scalar.overwritten(x, apply(test, [x, limit], BOOL), limit)])
    bounds = [x for x in (lower, upper) if x is not None]
    if table.ndim == 1 and bounds and all(map(dates.is_temporal, bounds)):
        expect(sorted(bounds) == bounds, "clips at bounds that cross")
        for test, bound in (("less", lower), ("greater", upper)):
            if bound is not None:
                (is_beyond,) = ufunc(test, getattr(np, test), table, bound).columns
                limit = scalar.repeated(bound)
                table = table.with_columns([scalar.overwritten(table.columns[0], is_beyond, limit)])
        return table
    are_numbers = all(isinstance(x, int | float | np.number) and x == x for x in bounds)
    expect(are_numbers and sorted(bounds) == bounds, "clips at bounds other than two numbers")

    def clipped(column: Column) -> Column:
        for bound, join in ((lower, "maximum"), (upper, "minimum")):
            if bound is not None:
                limit = scalar.repeated(bound)
                # This has the dtype that pandas gives, and needs no exact comparison.
                like = scalar.overwritten(column, scalar.repeated(False), limit)
                result = arithmetic.apply(join, [limit, column], like.dtype)  # which keeps a -0
                result = replace(result, may_be_integer=like.may_be_integer)
                column = integers.noted("clip", result, [column, limit])
        return column

    return each_column(table, clipped)
