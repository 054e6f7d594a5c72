"""Dates are read, and taken apart, as pandas does it."""

import numpy as np
import pandas as pd
import pytest

from ortcy._importers.dates import TESTS, Calendar
from ortcy._inputs.dates import DateReader
from ortcy._ir.description import ISO_FORMATS

pytestmark = pytest.mark.filterwarnings("ignore:.*is deprecated")  # as dayofweek is
RNG = np.random.default_rng(0)
DAYS = pd.Series(pd.date_range("1685-01-01", "2254-12-31")).dt.as_unit("us")
MOMENTS = DAYS + RNG.integers(0, 86400 * 10**6, len(DAYS)).astype("m8[us]")


def test_every_day_of_six_centuries_has_the_parts_that_pandas_gives():
    calendar = Calendar(DateReader("any").many(MOMENTS.to_numpy()))
    parts = "year month day quarter dayofweek dayofyear days_in_month hour minute second"
    for name in (*parts.split(), "microsecond"):
        np.testing.assert_array_equal(getattr(calendar, name), getattr(MOMENTS.dt, name), name)
    for name, test in TESTS.items():
        np.testing.assert_array_equal(test(calendar), getattr(MOMENTS.dt, name), name)
    iso = MOMENTS.dt.isocalendar().astype(int)
    np.testing.assert_array_equal([calendar.iso_year, calendar.iso_week], [iso.year, iso.week])


@pytest.mark.parametrize("spelling", ISO_FORMATS)
def test_iso_text_is_read_as_pandas_reads_it(spelling):
    texts = MOMENTS[::211].dt.strftime(spelling).to_numpy(object)
    expected = pd.to_datetime(texts).as_unit("us").asi8
    for accepted in ("any", "uniform", spelling):
        np.testing.assert_array_equal(DateReader(accepted).many(texts), expected)


@pytest.mark.parametrize(
    "value",
    [
        *("2023-02-29", "2024-13-01", "2024-01-01 24:00", "2024-01-01T10:00:60", "01/02/2024"),
        *("2024-01-01T10:00:00Z", "2024-01-01T10:00:00+02:00", "2024-01-01 10:00:00.000000001"),
        *("9999-12-31", "２０２４-01-01", "today", 20240101, np.datetime64("3000-01-01")),  # noqa: RUF001
        pd.Timestamp("2024-01-01", tz="UTC"),
        pd.Timestamp("2024-01-01 10:00:00.000000001"),
        np.datetime64("2024-01-01T10:00:00.000000001"),
    ],
    ids=repr,
)
def test_what_is_uncertain_is_refused(value):
    with pytest.raises(ValueError, match="it holds"):
        DateReader("any").one(value)
