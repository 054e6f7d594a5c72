"""Sums, means and their like, along each row of a table."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from ortcy._importers.tracing import arithmetic, tables
from ortcy._importers.tracing import columns as scalar
from ortcy._importers.tracing.columns import Column
from ortcy._importers.tracing.tables import Table, labels_of
from ortcy._importers.tracing.trace import expect
from ortcy._ir.ops import BOOL, FLOAT32, FLOAT64, INT64


def along_rows(name: str, table: Table, axis: Any = None, *, keepdims: bool = False) -> Table:
    """Computes the sum, mean, std, max, min, any or all of each row."""
    is_rowwise = table.ndim == 2 and axis in ((1, "columns") if table.is_pandas else (1, -1))
    expect(is_rowwise, f"takes the {name} over the rows of the batch")
    options = {"keepdims": True} if keepdims else {}
    result = getattr(table.example(), name)(axis=1, **options)
    dtype, columns = result.dtype, table.columns
    if name in ("any", "all"):
        is_plain = all(x.kind in "biu" for x in columns) or not table.is_pandas  # which skips NaN
        expect(is_plain, f"takes {name} of numbers that may be missing")
        join = "logical_or" if name == "any" else "logical_and"
        column = reduce(lambda a, b: arithmetic.apply(join, [a, b], BOOL), columns)
    elif name in ("max", "min"):
        join = f"f{name}" if table.is_pandas else f"{name}imum"
        column = reduce(lambda a, b: tables.apply(join, [a, b], dtype), columns)
    elif name == "std":
        expect(dtype == FLOAT64, f"takes a {name} in {dtype}")
        column = _deviation(columns, table.is_pandas)
    else:
        expect(dtype in (FLOAT32, FLOAT64, INT64), f"takes a {name} in {dtype}")
        column = _total(columns, dtype, name == "mean", skips_nan=table.is_pandas)
    return Table([column], result.ndim, labels_of(result), table.has_new_index)


def _total(columns: Sequence[Column], dtype: Any, is_mean: bool, skips_nan: bool) -> Column:
    terms = [column.numbers() for column in columns]
    count: Any = len(terms)
    if skips_nan:
        count = reduce(add, [(~np.isnan(x)).astype(FLOAT64) for x in terms])
        terms = [np.where(np.isnan(x), 0, x) for x in terms]
    # The order in which numpy adds depends on the layout in memory, which only integers ignore.
    are_integers = all(column.kind in "biu" for column in columns)
    if are_integers:
        scalar.computed(reduce(add, map(abs, terms)), INT64, columns)
    total = reduce(add, terms)
    total = np.where(total == 0, 0, total)
    may_be_integer = not is_mean and all(column.is_whole for column in columns)
    is_exact = are_integers or (len(terms) < 3 and dtype != FLOAT32)
    return scalar.computed(
        total / count if is_mean else total, dtype, columns, is_exact, may_be_integer
    )


def _deviation(columns: Sequence[Column], is_pandas: bool) -> Column:
    """pandas skips missing values, and divides by one less than the number of the others."""
    terms = [column.numbers() for column in columns]
    mean = _total(columns, FLOAT64, True, is_pandas).numbers()
    squares = [np.where(np.isnan(x) & is_pandas, 0, np.square(x - mean)) for x in terms]
    count = reduce(add, [(~np.isnan(x)).astype(FLOAT64) for x in terms]) - is_pandas
    deviation: Any = np.sqrt(reduce(add, squares) / np.where(count > 0, count, np.nan))
    return scalar.computed(deviation, FLOAT64, columns, False)
