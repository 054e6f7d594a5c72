"""What stands for `Series.dt`, `pd.to_datetime` and `pd.to_timedelta`."""

import datetime
import re
import sys
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from ortcy._importers.dates import (
    DAY,
    SECOND,
    TESTS,
    Calendar,
    days_since_1970,
    quotient,
    remainder,
)
from ortcy._importers.tracing import columns as scalar
from ortcy._importers.tracing import dates, texts
from ortcy._importers.tracing.cached import Operation
from ortcy._importers.tracing.columns import Column
from ortcy._importers.tracing.tables import Table
from ortcy._importers.tracing.trace import Intermediate, current, expect
from ortcy._inputs.dates import DateReader
from ortcy._ir.description import ANY_DATES, ISO_FORMATS, MISSING_TEXT, UNIFORM_DATES
from ortcy._ir.ops import BOOL, FLOAT64, TEXT
from ortcy._ir.value import Value, encode, lookup

_PARTS = {name: name for name in ("year", "quarter", "month", "day", "hour", "minute", "second")}
_PARTS |= dict.fromkeys(("dayofweek", "day_of_week", "weekday"), "dayofweek")
_PARTS |= dict.fromkeys(("dayofyear", "day_of_year"), "dayofyear")
_PARTS |= dict.fromkeys(("days_in_month", "daysinmonth"), "days_in_month")
_PARTS |= {"microsecond": "microsecond"}
_DIRECTIVES = {"%Y": ("year", range(1684, 2256)), "%m": ("month", range(1, 13))}
_DIRECTIVES |= {"%d": ("day", range(1, 32)), "%H": ("hour", range(24)), "%M": ("minute", range(60))}
_DIRECTIVES |= {"%S": ("second", range(60)), "%y": ("year", range(1684, 2256))}
_DIRECTIVES |= {"%j": ("dayofyear", range(1, 367)), "%V": ("iso_week", range(1, 54))}
_DIRECTIVES |= {"%G": ("iso_year", range(1684, 2256))}
_DIRECTIVES |= dict.fromkeys(("%b", "%B"), ("month", range(1, 13)))
_DIRECTIVES |= dict.fromkeys(("%a", "%A", "%w", "%u"), ("dayofweek", range(7)))
_RANGES = dict(_DIRECTIVES.values()) | {"quarter": range(1, 5)}
_PERIODS = {"M": "%Y-%m", "D": "%Y-%m-%d"}


def _spelling(directive: str, number: int) -> str:
    part, _ = _DIRECTIVES[directive]
    if part in ("month", "dayofweek"):  # 2024 begins on a Monday
        day = (number, 1) if part == "month" else (1, number + 1)
        return datetime.date(2024, *day).strftime(directive)
    return f"{number % 100 if directive == '%y' else number:0{3 if directive == '%j' else 2}}"


class _Parts(Intermediate):
    reason = "uses `dt` in an unusual way"

    def __init__(self, series: Table) -> None:
        self._series, (self._column,) = series, series.columns
        self._counts = self._column.microseconds()

    def _result(self, x: Value, dtype: Any) -> Table:
        return self._series.with_columns([scalar.computed(x, dtype, [self._column])])

    def _whole(self, x: Value) -> Table:
        """pandas gives integers, mostly of 32 bits, unless some date of the batch is missing."""
        column = Column(FLOAT64, x, self._column.sources, may_be_integer=True)
        return self._series.with_columns([replace(column, is_date_part=True, may_be_int32=True)])


class Durations(_Parts):
    @property
    def days(self) -> Table:
        days = self._whole(quotient(self._counts, DAY))
        return days.with_columns([replace(days.columns[0], may_be_int32=False)])

    @property
    def seconds(self) -> Table:
        return self._whole(remainder(quotient(self._counts, SECOND), DAY // SECOND))

    def total_seconds(self) -> Table:
        """The releases of pandas round in two ways, which some examples tell apart."""
        dtype = self._column.dtype

        def divided(x: Any) -> Any:
            return dates.in_unit(x, dtype) / dates.in_unit(SECOND, dtype)

        def added(x: Any) -> Any:
            return quotient(x, SECOND) + remainder(x, SECOND) / SECOND

        durations = (np.arange(-64, 64) ** 7 * 1009).astype("m8[us]").astype(dtype)
        seconds = sys.modules["pandas"].Series(durations).dt.total_seconds().to_numpy()
        counts = durations.astype("m8[us]").astype(FLOAT64)
        alike = [rule for rule in (divided, added) if (rule(counts) == seconds).all()]
        expect(alike, "calls `total_seconds`, which this pandas rounds in a way of its own")
        return self._result(alike[0](self._counts), FLOAT64)


class Dates(_Parts):
    def __init__(self, series: Table) -> None:
        super().__init__(series)
        calendars = self._column.data.inputs.calendars
        self._calendar = calendars.setdefault(self._counts, Calendar(self._counts))

    def __getattr__(self, name: str) -> Any:
        if name in _PARTS:
            x = getattr(self._calendar, _PARTS[name])
            if _PARTS[name] in _RANGES:
                current.get().ranges[x] = _RANGES[_PARTS[name]]
            return self._whole(x)
        if name == "date":
            return Days(self)
        if name not in TESTS:
            raise AttributeError(name)
        return self._result(TESTS[name](self._calendar), BOOL)

    def isocalendar(self) -> Table:
        """pandas' nullable integers compute as numpy's do, as long as none is missing."""
        parts = self._calendar.iso_year, self._calendar.iso_week, self._calendar.dayofweek + 1
        columns = [scalar.computed(x, np.dtype(np.uint32), [self._column]) for x in parts]
        return Table(columns, 2, ["year", "week", "day"], self._series.has_new_index)

    def _named(self, numbers: Value, first: int, method: str) -> Table:
        pandas = sys.modules["pandas"]
        days = (
            [f"2024-{n:02}-01" for n in range(1, 13)]
            if first
            else [f"2024-01-0{n}" for n in range(1, 8)]
        )
        names = getattr(pandas.to_datetime(pandas.Series(days)).dt, method)()
        index = encode(numbers, range(first, first + len(names)))
        return self._result(lookup(index, np.array([*names, MISSING_TEXT], TEXT)), names.dtype)

    def day_name(self) -> Table:
        return self._named(self._calendar.dayofweek, 0, "day_name")

    def month_name(self) -> Table:
        return self._named(self._calendar.month, 1, "month_name")

    def strftime(self, date_format: str) -> Table:
        pieces = []
        for piece in filter(None, re.split("(%.)", date_format)):
            if not piece.startswith("%"):
                pieces.append(scalar.repeated(piece))
                continue
            expect(piece in _DIRECTIVES, f"formats a date with {piece}")
            part, numbers = _DIRECTIVES[piece]
            table = np.array(
                [*(_spelling(piece, number) for number in numbers), MISSING_TEXT], TEXT
            )
            x = lookup(encode(getattr(self._calendar, part), numbers), table)
            pieces.append(scalar.computed(x, TEXT, [self._column]))
        expect(any(piece.scalar is None for piece in pieces), "formats a date as a constant")
        text = reduce(partial(texts.joined, dtype=TEXT), pieces)
        return self._series.with_columns([replace(text, dtype=scalar.text_dtype())])

    def floor(self, freq: str) -> Table:
        size = dates.duration(sys.modules["pandas"].tseries.frequencies.to_offset(freq).nanos)
        dtype = self._series.example().dt.floor(freq).dtype
        floors = quotient(self._counts, size) * size
        return self._series.with_columns([dates.bounded(floors, dtype, [self._column])])

    def ceil(self, freq: str) -> Table:
        size = dates.duration(sys.modules["pandas"].tseries.frequencies.to_offset(freq).nanos)
        dtype = self._series.example().dt.ceil(freq).dtype
        ceilings = 0 - quotient(-self._counts, size) * size
        return self._series.with_columns([dates.bounded(ceilings, dtype, [self._column])])

    def to_period(self, freq: str) -> "Periods":
        expect(freq in (*_PERIODS, "Q", "Y"), f"makes periods of {freq!r:.20}")
        return Periods(self, freq)

    def normalize(self) -> Table:
        return self.floor("D")


class Days(Intermediate):
    """Stands for `dt.date`, which the code may spell or look for among other dates."""

    reason = "computes with `dt.date`; use `dt.normalize()`"

    def __init__(self, parts: Dates) -> None:
        self._parts = parts

    def astype(self, dtype: Any) -> Table:
        return Periods(self._parts, "D").astype(dtype)

    def isin(self, values: Any) -> Table:
        is_listed = isinstance(values, list | tuple | set | frozenset | np.ndarray)
        expect(is_listed and all(type(x) is datetime.date for x in values), self.reason)
        numbers = sorted({(x - datetime.date(1970, 1, 1)).days for x in values})
        index = encode(self._parts._calendar.days + 0.0, numbers or [0.5])
        return self._parts._result(index < len(numbers), BOOL)


class Periods(Intermediate):
    """Stands for the result of `to_period`, which the code may spell."""

    reason = "uses periods, where it should cast them to text"

    def __init__(self, parts: Dates, freq: str) -> None:
        self._parts, self._freq = parts, freq

    def astype(self, dtype: Any) -> Table:
        expect(dtype is str or dtype == "str", self.reason)
        parts = self._parts
        parts._column.data.require(~np.isnan(parts._counts), "the step's own code spells NaT")
        text = parts.strftime(_PERIODS.get(self._freq, "%Y"))
        if self._freq != "Q":
            return text
        names = np.array(["Q1", "Q2", "Q3", "Q4", MISSING_TEXT], TEXT)
        (quarter,) = parts._result(
            lookup(encode(parts._calendar.quarter, range(1, 5)), names), TEXT
        ).columns
        return text.with_columns([texts.joined(text.columns[0], quarter, scalar.text_dtype())])


def _assembled(frame: Table) -> Table:
    """Makes dates of the columns `year`, `month` and `day`."""
    parts = dict(zip(map(str.lower, frame.labels or ()), frame.columns, strict=True))
    expect(
        sorted(parts) == ["day", "month", "year"] and len(frame.columns) == 3,
        "makes dates of unusual parts",
    )
    year, month, day = (parts[name].exact_numbers() for name in ("year", "month", "day"))
    calendar = Calendar(counts := days_since_1970(year, month, day) * DAY)
    pandas = sys.modules["pandas"]
    dtype = pandas.to_datetime(pandas.DataFrame({"year": [2024], "month": 1, "day": 1})).dtype
    column = dates.bounded(counts, dtype, frame.columns)
    is_valid = (calendar.year == year) & (calendar.month == month) & (calendar.day == day)
    column.data.require(is_valid, "the step's own code makes no date of it")
    return Table([column], 1, [None], frame.has_new_index)


def parts_of(series: Table) -> Dates | Durations:
    (column,) = series.columns
    if column.kind not in "Mm":
        column.assume(np.dtype("M8[us]"))
    return Durations(series) if column.kind == "m" else Dates(series)


def _from_numbers(series: Table, real: Any, unit: str) -> Table:
    (column,) = series.columns
    x, dtype = column.exact_numbers(), real(series.example(), unit=unit).dtype
    column.data.require(
        ~(x != np.floor(x)) | np.isnan(x), "the step's own code needs a whole number"
    )
    size = dates.duration(sys.modules["pandas"].Timedelta(1, unit).value)
    return series.with_columns([dates.bounded(x * size, dtype, [column])])


def to_timedelta(series: Table, unit: str) -> Table:
    expect(series.is_pandas and series.ndim == 1, "converts something other than a Series")
    return _from_numbers(series, sys.modules["pandas"].to_timedelta, unit)


def _by_pandas(column: Column, errors: str, spelling: str, dtype: Any) -> Column:
    """With a format, pandas reads each text by itself."""

    def check(text: Any) -> Any:
        if text in ("now", "today"):
            raise ValueError("it depends on the clock")
        return text

    is_time = set(re.findall("%(.)", spelling)) <= set("HIMSp") and "%" in spelling  # in 1900
    has_year = "%Y" in spelling or "%y" in spelling
    expect(has_year or is_time, "reads dates in a format that has no year")
    parse = partial(sys.modules["pandas"].to_datetime, errors=errors, format=spelling)
    return texts.applied(column, [Operation(check), Operation(None, parse, TEXT)], "M", dtype)


def _expect_iso_sample(column: Column) -> None:
    """Otherwise the library would have to answer every batch."""
    trace, (index,) = current.get(), column.sources
    if trace.data.inputs.sample is not None:
        for text in [x for x in trace.examples(index) if isinstance(x, str)][:1]:
            try:
                DateReader(ANY_DATES).one(text)
            except ValueError:
                expect(False, f"lets pandas guess the format of {text!r:.40}; pass `format`")


def to_datetime(
    series: Table,
    errors: str = "raise",
    *,
    format: str | None = None,
    unit: str | None = None,
    dayfirst: bool = False,
) -> Table:
    expect(
        not dayfirst or "%" in (format or ""),
        "lets pandas guess with `dayfirst`; pass `format`",
    )
    if series.is_frame and format is None and unit is None:
        return _assembled(series)
    is_plain = series.is_pandas and series.ndim == 1 and errors in ("raise", "coerce")
    expect(is_plain, "converts something other than a Series to dates")
    pandas, (column,) = sys.modules["pandas"], series.columns
    if column.kind == "M":
        return series.with_columns([column])
    if unit is not None:
        return _from_numbers(series, pandas.to_datetime, unit)
    column.assume(scalar.text_dtype())
    expect(column.holds_text, f"converts a column of {column.dtype} to dates")
    dtype = pandas.to_datetime(pandas.Series(["2024-01-31"])).dtype
    accepted = {None: UNIFORM_DATES, "ISO8601": ANY_DATES, "mixed": ANY_DATES}.get(format, format)
    is_iso = accepted in (UNIFORM_DATES, ANY_DATES, *ISO_FORMATS)
    if is_iso and column.value is None and column.data.is_raw:
        _expect_iso_sample(column)
        counts = column.data.dates(0, str(accepted))
        return series.with_columns([Column(dtype, counts, column.sources)])
    expect(accepted == format, "lets pandas guess the format of a text that it has computed")
    return series.with_columns([_by_pandas(column, errors, str(format), dtype)])
