"""Columns of dates and of durations, and their arithmetic. Both are held as microseconds."""

import datetime
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ortcy._importers.dates import LIMIT
from ortcy._importers.tracing import arithmetic
from ortcy._importers.tracing import columns as scalar
from ortcy._importers.tracing.columns import Column
from ortcy._importers.tracing.trace import expect
from ortcy._ir import description
from ortcy._ir.ops import BOOL, FLOAT64, INT64
from ortcy._ir.value import Value

_TOO_FAR = "the step's own code computes a date or a duration that is out of range"


def expect_fixed(argument: Any) -> None:
    """Refuses the texts for which pandas reads the clock, such as "today" and "10:00"."""
    for x in np.ravel(np.array(argument, object)):
        has_year = not isinstance(x, str) or (
            re.search(r"\d{4}", x) and not re.match(r"\s*\d+:", x)
        )
        expect(has_year, f"reads the date {x!r:.40}, which may depend on the clock")


def is_temporal(x: Any) -> bool:
    return isinstance(x, datetime.date | datetime.timedelta | np.datetime64 | np.timedelta64)


def is_duration(x: Any) -> bool:
    return isinstance(x, datetime.timedelta | np.timedelta64)


def duration(nanoseconds: int) -> int:
    expect(nanoseconds > 0 and not nanoseconds % 1000, "has an unusual duration")
    return nanoseconds // 1000


def bounded(x: Value, dtype: Any, operands: Sequence[Column]) -> Column:
    """Makes a column of dates or of durations."""
    column = Column(dtype, x, frozenset[int]().union(*(x.sources for x in operands)))
    expect(column.kind in "Mm", f"computes in {dtype}")
    column.data.require(~(abs(x) >= LIMIT), _TOO_FAR)
    return column


@dataclass(frozen=True)
class _HasUnit:
    """Tests whether pandas gives a date the unit of microseconds, as it does one that it parses."""

    is_parsed: bool
    takes_text = False

    def one(self, value: Any) -> float:
        is_text = self.is_parsed and isinstance(value, str)
        return float(
            is_text or getattr(value, "unit", "") == "us" or type(value) is datetime.datetime
        )

    def many(self, values: Any) -> Any:
        if values.dtype != object:
            return np.full(len(values), float(values.dtype == "M8[us]"))
        return np.array(list(map(self.one, values.tolist())), float)


def as_integers(column: Column) -> Column:
    """Does `astype("int64")`, whose result depends on the unit of the dates."""
    inputs, x = column.data.inputs, column.microseconds()
    usual = sys.modules["pandas"].Series([datetime.datetime(2024, 1, 1)]).dtype
    expect(column.dtype == usual == "M8[us]", "counts dates in another unit than microseconds")
    expect(x in inputs.prepared, "counts dates that it has computed, whose unit may vary")
    is_parsed = column.value is not None
    if inputs.has_library and (is_parsed or not inputs.has_fixed_dtypes):
        test = description.Column(place=inputs.prepared[x].place, function=_HasUnit(is_parsed))
        column.data.leave_to_library_unless(inputs.prepare(test, FLOAT64) != 0)
    return scalar.computed(x, INT64, [column])


def in_unit(x: Any, *dtypes: Any) -> Any:
    """Returns a duration as pandas divides it. Only nanoseconds are too many for a float."""
    return x * 1000 if any(np.datetime_data(dtype)[0] == "ns" for dtype in dtypes) else x


def _counts(column: Column) -> Value:
    if isinstance(column.scalar, str):  # which pandas reads as a date, beside dates
        expect_fixed(column.scalar)
        column = scalar.repeated(sys.modules["pandas"].Timestamp(column.scalar))
    return column.microseconds()


def apply(name: str, operands: Sequence[Column], dtype: Any) -> Column:
    """Applies a ufunc to operands of which some are dates or durations."""
    if name == "multiply" and {x.kind for x in operands} == {"m", "i"}:
        a, b = (x.microseconds() if x.kind == "m" else x.exact_numbers() for x in operands)
        return bounded(a * b, dtype, operands)
    counts = list(map(_counts, operands))
    if name in arithmetic.COMPARISONS:
        expect(len({x.kind.replace("T", "M") for x in operands}) == 1, "compares unlike values")
        return scalar.computed(getattr(np, name)(*counts), BOOL, operands)
    if name in ("divide", "floor_divide") and operands[0].kind == operands[1].kind == "m":
        a, b = counts
        operands[1].data.require(b != 0, "the step's own code divides by a duration of 0")
        if name == "floor_divide":
            return scalar.computed(np.floor(a / b), FLOAT64, operands, may_be_integer=True)
        dtypes = [x.dtype for x in operands]
        return scalar.computed(in_unit(a, *dtypes) / in_unit(b, *dtypes), dtype, operands)
    is_known = name in ("add", "subtract", "negative", "absolute", "fmax", "fmin")
    expect(is_known, f"takes the {name} of dates")
    return bounded(arithmetic.KEEPING_INTEGERS[name](*counts), dtype, operands)
