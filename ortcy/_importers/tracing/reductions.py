"""Sums, means and their like, along each row of a table."""

import sys
from collections.abc import Callable, Sequence
from functools import cache, partial, reduce
from operator import add, mul, or_
from typing import Any

import numpy as np

from ortcy._importers.tracing import arithmetic, intervals, tables
from ortcy._importers.tracing import columns as scalar
from ortcy._importers.tracing.columns import Column
from ortcy._importers.tracing.rounded import bounded
from ortcy._importers.tracing.tables import Table, labels_of
from ortcy._importers.tracing.trace import current, expect
from ortcy._ir.ops import BOOL, FLOAT32, FLOAT64, INT64, TEXT
from ortcy._ir.value import constant, lookup


def along_rows(
    name: str, table: Table, axis: Any = None, *, keepdims: bool = False, **settings: Any
) -> Table:
    """Computes the sum, prod, mean, std, var, max, min, any or all of each row."""
    is_rowwise = table.ndim == 2 and axis in ((1, "columns") if table.is_pandas else (1, -1))
    expect(is_rowwise, f"takes the {name} over the rows of the batch")
    is_known = settings.keys() <= {"skipna", "ddof", "min_count", "numeric_only"}
    if settings.get("numeric_only"):  # the reader refuses any text that pandas would skip
        table = tables.typed(table)
    expect(is_known, f"takes the {name} in an unusual way")
    options = {"keepdims": True} if keepdims else {}
    result = getattr(table.example(), name)(axis=1, **options, **settings)
    skips_nan, ddof = settings.get("skipna", table.is_pandas), settings.get("ddof", table.is_pandas)
    dtype, columns = result.dtype, table.columns
    if name in ("any", "all"):
        expect(all(x.kind in "biuf" for x in columns), f"takes {name} of other values than numbers")
        if skips_nan:
            neutral = scalar.repeated(int(name == "all"))
            columns = [
                scalar.overwritten(x, scalar.is_missing(x), neutral) if x.kind == "f" else x
                for x in columns
            ]
        columns = [scalar.cast(x, BOOL) for x in columns]
        join = "logical_or" if name == "any" else "logical_and"
        column = reduce(lambda a, b: arithmetic.apply(join, [a, b], BOOL), columns)
    elif name in ("max", "min"):
        join = f"f{name}" if skips_nan else f"{name}imum"
        column = reduce(lambda a, b: tables.apply(join, [a, b], dtype), columns)
    elif name in ("std", "var"):
        expect(dtype == FLOAT64, f"takes a {name} in {dtype}")
        column = _variance(columns, skips_nan, ddof)
        column = arithmetic.apply("sqrt", [column], dtype) if name == "std" else column
    elif name == "prod":
        expect(dtype in (FLOAT64, INT64), f"takes a {name} in {dtype}")
        column = _product(columns, dtype, skips_nan)
    else:
        expect(dtype in (FLOAT32, FLOAT64, INT64), f"takes a {name} in {dtype}")
        column = _total(columns, dtype, name == "mean", skips_nan)
    if least := settings.get("min_count"):
        expect(least <= len(columns), f"takes the {name} of too few columns")
        gaps = _total(list(map(scalar.is_missing, columns)), INT64, False, False)
        is_short = scalar.computed(gaps.numbers() > len(columns) - least, BOOL, [gaps])
        if column.kind == "f":
            column = scalar.overwritten(column, is_short, scalar.repeated(np.nan))
    return Table([column], result.ndim, labels_of(result), table.has_new_index)


@cache
def _adds_in_order(count: int) -> bool:
    """numpy adds a short row from left to right. In a long one, the layout in memory decides."""
    if not 2 < count < 8:
        return count < 3
    x = np.sin(np.arange(256.0 * count)).reshape(-1, count)
    sums = (layout(x).sum(axis=1) for layout in (np.ascontiguousarray, np.asfortranarray))
    return all((each == reduce(add, x.T)).all() for each in sums)


def _total(columns: Sequence[Column], dtype: Any, is_mean: bool, skips_nan: bool) -> Column:
    terms = [column.numbers() for column in columns]
    count: Any = len(terms)
    if skips_nan:
        count = reduce(add, [(~np.isnan(x)).astype(FLOAT64) for x in terms])
        terms = [np.where(np.isnan(x), 0, x) for x in terms]
    are_integers = all(column.kind in "biu" for column in columns)
    if are_integers:
        scalar.computed(reduce(add, map(abs, terms)), INT64, columns)
    total = reduce(add, terms)
    total = np.where(total == 0, 0, total)
    may_be_integer = not is_mean and all(column.is_whole for column in columns)
    is_exact = are_integers or (dtype != FLOAT32 and _adds_in_order(len(terms)))
    x = total / count if is_mean else total

    def rule(*ranges: intervals.Interval) -> intervals.Interval:
        sums = intervals.total(*(map(intervals.without_gaps, ranges) if skips_nan else ranges))
        return intervals.monotone(lambda x: x / count, sums) if is_mean else sums

    return bounded(scalar.computed(x, dtype, columns, is_exact, may_be_integer), rule, columns)


def _variance(columns: Sequence[Column], skips_nan: bool, ddof: int) -> Column:
    expect(ddof in (0, 1) and (skips_nan or ddof < len(columns)), "takes an unusual variance")
    terms = [column.numbers() for column in columns]
    mean = _total(columns, FLOAT64, True, skips_nan).numbers()
    squares = [np.where(np.isnan(x) & bool(skips_nan), 0, np.square(x - mean)) for x in terms]
    count = reduce(add, [(~np.isnan(x)).astype(FLOAT64) for x in terms]) - int(ddof)
    variance: Any = reduce(add, squares) / np.where(count > 0, count, np.nan)
    # pandas leaves the variance to bottleneck, if that is installed.
    is_exact = _adds_in_order(len(terms)) and not sys.modules.get("bottleneck")
    result = scalar.computed(variance, FLOAT64, columns, is_exact)
    if is_exact or not all(column.is_exact for column in columns):
        return result
    current.get().variances.add(variance)
    return bounded(result, partial(intervals.variance, variance), columns)


def _product(columns: Sequence[Column], dtype: Any, skips_nan: bool) -> Column:
    terms: list[Any] = [column.numbers() for column in columns]
    terms = [np.where(np.isnan(x), 1, x) for x in terms] if skips_nan else terms
    is_exact = dtype == INT64 or len(terms) < 3
    are_whole = all(column.is_whole for column in columns)
    result = scalar.computed(reduce(mul, terms), dtype, columns, is_exact, are_whole)
    if not is_exact:  # whether a part of the product overflows could depend on the order
        limit = 1e300 ** (1 / len(terms))
        is_extreme = [(abs(x) > limit) | ((abs(x) < 1 / limit) & (x != 0)) for x in terms]
        result.data.leave_to_library_unless(~reduce(or_, is_extreme))
    return result


def expect_wide_rows(name: str, frame: Table, axis: Any) -> None:
    expect(
        frame.is_frame and axis in (1, "columns"), f"takes the `{name}` over the rows of the batch"
    )
    are_wide = all(column.dtype in (INT64, FLOAT64) for column in frame.columns)
    expect(are_wide, f"takes the `{name}` of columns other than int64 and float64")


def ordered(columns: Sequence[Column]) -> list[Column]:
    """Sorts each row with a network, through which a NaN spreads to every column."""
    columns, count = list(columns), len(columns)
    expect(count <= 16, "takes the median of more than 16 columns")
    for turn in range(count):
        for i in range(turn % 2, count - 1, 2):
            pair = columns[i : i + 2]
            columns[i : i + 2] = (
                arithmetic.apply(x, pair, FLOAT64) for x in ("minimum", "maximum")
            )
    return columns


def _median(frame: Table, axis: Any = 0) -> Table:
    """Missing values are sorted to the end, and the number of the others picks the middle."""
    expect_wide_rows("median", frame, axis)
    terms = [column.numbers() for column in frame.columns]
    count = reduce(add, [(~np.isnan(x)).astype(FLOAT64) for x in terms])
    filled: list[Any] = [np.where(np.isnan(x), np.inf, x) for x in terms]
    columns = ordered([scalar.computed(x, FLOAT64, frame.columns) for x in filled])
    middle: Any = np.nan
    for n in range(1, len(columns) + 1):
        total = columns[(n - 1) // 2].numbers() + columns[n // 2].numbers()
        middle = np.where(count == n, total / 2, middle)
    middle = np.where(middle == 0, 0, middle)
    result = scalar.computed(middle, FLOAT64, frame.columns)
    # numpy adds the middle value to itself in small batches only, which may overflow.
    is_huge = reduce(or_, [(abs(x) > 1e307) & (abs(x) < np.inf) for x in terms])
    result.data.require(~is_huge, "the step's own code takes the median of too large a number")
    return Table([result], 1, [None], frame.has_new_index)


def _label_of_extreme(name: str, frame: Table, axis: Any = 0) -> Table:
    """Does `idxmax` or `idxmin`."""
    expect_wide_rows(name, frame, axis)
    labels = frame.labels or []
    expect(all(isinstance(x, str) for x in labels), f"takes the `{name}` of numbered columns")
    extreme = along_rows(name.removeprefix("idx"), frame, 1).columns[0]
    best, index = extreme.exact_numbers(), constant(0, INT64)
    for number, column in reversed(list(enumerate(frame.columns))):
        index = np.where(column.exact_numbers() == best, number, index)
    # pandas puts an infinity in place of a missing value, and may then pick that.
    is_clear = best > -np.inf if name == "idxmax" else best < np.inf
    extreme.data.require(is_clear, f"the step's own code takes the {name} of missing values")
    x = lookup(index, np.array(scalar.checked_texts(labels), TEXT))
    column = scalar.computed(x, getattr(frame.example(), name)(axis=1).dtype, frame.columns)
    return Table([column], 1, [None], frame.has_new_index)


NAMES = ("sum", "prod", "mean", "max", "min", "any", "all", "std", "var")
FRAME_METHODS: dict[str, Callable[..., Table]] = {
    **{name: partial(along_rows, name) for name in NAMES},
    **{name: partial(_label_of_extreme, name) for name in ("idxmax", "idxmin")},
    "median": _median,
}


def aggregate(frame: Table, names: Any, axis: Any = 0) -> Table:
    """Does what `agg` does, with the name of a reduction or a list of them."""
    expect_wide_rows("agg", frame, axis)
    listed = names if type(names) is list else [names]
    are_known = all(isinstance(x, str) and x in FRAME_METHODS for x in listed)
    expect(are_known, "aggregates with something other than the names of reductions")
    if listed is not names:
        return FRAME_METHODS[names](frame, 1)
    columns = [FRAME_METHODS[name](frame, 1).columns[0] for name in names]
    expect(all(x.kind in "if" for x in columns), "aggregates to something other than numbers")
    real = frame.example().agg(names, axis=1)  # which has one dtype for all
    columns = tables.of_one_dtype(columns, real.dtypes.iloc[0])
    return Table(columns, 2, labels_of(real), frame.has_new_index)
