"""The steps that read dates, and that make numbers of them."""

from typing import Any

import numpy as np

from ortcy._importers.data import ALWAYS_FLOAT32, Data
from ortcy._importers.dates import SECOND, Calendar, quotient
from ortcy._importers.packages.frames import Frame, joined
from ortcy._importers.packages.skrub.texts import before_cleaning
from ortcy._ir.ops import FLOAT32
from ortcy._ir.value import encode, lookup
from ortcy.errors import ModelError

_UNITS = {"s": SECOND, "ms": 1000}
_MOST_DAYS = 366


def to_dates(step: Any, frame: Frame, name: str) -> Data:
    if step.output_time_zone_ is not None:
        raise ModelError(f"the dates of the column {name!r} have a time zone")
    frame[name] = before_cleaning(frame[name])
    dates = frame.dates(name, step.format_)
    if unit := _UNITS.get(np.datetime_data(step.output_dtype_)[0]):
        dates = quotient(dates, unit) * unit
    return frame[name].derived(dates, is_date=True, is_filled=False)


def _part(calendar: Calendar, feature: str) -> Any:
    if feature == "total_seconds":
        return calendar.dates / SECOND
    if feature == "weekday":
        return calendar.dayofweek + 1
    if feature == "nanosecond":  # the reader refuses a date that has any
        return calendar.days * 0
    return getattr(calendar, feature.replace("_", ""))


def encoded(step: Any, frame: Frame, name: str) -> Data:
    import pandas

    column, calendar = frame[name], Calendar(frame.dates(name))
    plain, periodic = [], []
    for feature in step.extracted_features_:
        part = _part(calendar, feature)
        if (encoder := step._periodic_encoders.get(feature)) is None:
            plain.append(column.derived(part.astype(FLOAT32), ALWAYS_FLOAT32, is_filled=False))
            continue
        values = np.arange(_MOST_DAYS + 1 if feature == "day_of_year" else 60)
        table = np.asarray(encoder.transform(pandas.Series(values)), float)
        table = np.vstack([table, np.full_like(table[0], np.nan)])  # for a missing date
        periodic.append(column.derived(lookup(encode(part, values), table), is_filled=False))
    return joined(frame.data, plain + periodic)
