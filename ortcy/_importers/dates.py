"""The parts of dates, by arithmetic on whole numbers.

A program holds a date as a float64 that counts microseconds since 1970, and a missing one as NaN.
`Data.dates` gives such a value. Every result here is a float64 too, and NaN for a missing date.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ortcy._inputs.dates import DateReader
from ortcy._ir.description import ANY_DATES
from ortcy._ir.value import Value

SECOND, MINUTE, HOUR, DAY = 10**6, 60 * 10**6, 3600 * 10**6, 86400 * 10**6
LIMIT = 2**53  # a float64 holds every microsecond below this


def microseconds(date: Any) -> float:
    """Returns a constant date as a program holds it. Raises ValueError if it cannot."""
    return DateReader(ANY_DATES).one(date)


def quotient(x: Any, divisor: int) -> Any:
    """Returns `x // divisor`. The division cannot round up to a whole number below LIMIT."""
    return np.floor(x / divisor)


def remainder(x: Any, divisor: int) -> Any:
    return x - quotient(x, divisor) * divisor


def days_since_1970(year: Any, month: Any, day: Any) -> Any:
    """`month` may be 13, for January of the next year."""
    # In a year that begins in March, the leap day comes last.
    year = year + quotient(month - 3, 12)
    day_of_year = quotient(remainder(month + 9, 12) * 153 + 2, 5) + day - 1
    leap_days = quotient(year, 4) - quotient(year, 100) + quotient(year, 400)
    return year * 365 + leap_days + day_of_year - 719468


class Calendar:
    """The parts of some dates, under pandas' names. Each is computed once."""

    def __init__(self, dates: Value) -> None:
        self.dates, self.days = dates, quotient(dates, DAY)

    @cached_property
    def _from_march(self) -> tuple[Any, Any, Any]:
        """The year, its month and its day, if years begin in March and the others count from 0."""
        days = self.days + 719468
        era = quotient(days, 146097)  # of 400 years
        day = days - era * 146097
        leap_days = quotient(day, 1460) - quotient(day, 36524) + quotient(day, 146096)
        year = quotient(day - leap_days, 365)
        day = day - (year * 365 + quotient(year, 4) - quotient(year, 100))
        return era * 400 + year, quotient(day * 5 + 2, 153), day

    @cached_property
    def year(self) -> Any:
        year, month, _ = self._from_march
        return year + quotient(month, 10)

    @cached_property
    def month(self) -> Any:
        return remainder(self._from_march[1] + 2, 12) + 1

    @cached_property
    def day(self) -> Any:
        _, month, day = self._from_march
        return day - quotient(month * 153 + 2, 5) + 1

    @cached_property
    def quarter(self) -> Any:
        return quotient(self.month + 2, 3)

    @cached_property
    def dayofweek(self) -> Any:
        """Monday is 0."""
        return remainder(self.days + 3, 7)

    @cached_property
    def dayofyear(self) -> Any:
        return self.days - days_since_1970(self.year, 1, 0)

    @cached_property
    def days_in_month(self) -> Any:
        return days_since_1970(self.year, self.month + 1, 1) - (self.days - self.day + 1)

    @cached_property
    def _time(self) -> Any:
        return self.dates - self.days * DAY

    @cached_property
    def hour(self) -> Any:
        return quotient(self._time, HOUR)

    @cached_property
    def minute(self) -> Any:
        return quotient(self._time - self.hour * HOUR, MINUTE)

    @cached_property
    def second(self) -> Any:
        return remainder(quotient(self._time, SECOND), 60)

    @cached_property
    def microsecond(self) -> Any:
        return remainder(self._time, SECOND)

    @cached_property
    def _thursday(self) -> "Calendar":
        """An ISO week belongs to the year of its Thursday."""
        return Calendar((self.days - self.dayofweek + 3) * DAY)

    @cached_property
    def iso_year(self) -> Any:
        return self._thursday.year

    @cached_property
    def iso_week(self) -> Any:
        return quotient(self._thursday.dayofyear + 6, 7)


# Each gives a boolean, which is false for a missing date.
TESTS: dict[str, Callable[[Calendar], Any]] = {
    "is_month_start": lambda x: x.day == 1,
    "is_month_end": lambda x: x.day == x.days_in_month,
    "is_quarter_start": lambda x: (x.day == 1) & (remainder(x.month, 3) == 1),
    "is_quarter_end": lambda x: (x.day == x.days_in_month) & (remainder(x.month, 3) == 0),
    "is_year_start": lambda x: x.dayofyear == 1,
    "is_year_end": lambda x: (x.day == 31) & (x.month == 12),
    "is_leap_year": lambda x: days_since_1970(x.year, 3, 1) - days_since_1970(x.year, 2, 1) == 29,
}
