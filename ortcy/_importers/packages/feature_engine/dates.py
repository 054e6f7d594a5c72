"""The steps that make numbers of dates."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from ortcy._importers.dates import TESTS, Calendar
from ortcy._importers.packages.frames import Frame, changes_frame
from ortcy._ir.ops import FLOAT64
from ortcy._ir.value import Value
from ortcy.errors import ModelError

_SAME_NAMES = ("days_in_month", "hour", "minute", "month", "quarter", "second", "year")
_PARTS: dict[str, Callable[[Calendar], Any]] = {
    **{name: attrgetter(name) for name in _SAME_NAMES},
    **{name.removeprefix("is_"): test for name, test in TESTS.items()},
    "day_of_month": attrgetter("day"),
    "day_of_week": attrgetter("dayofweek"),
    "day_of_year": attrgetter("dayofyear"),
    "semester": lambda x: 2 - (x.month <= 6).astype(FLOAT64),
    "week": attrgetter("iso_week"),
    "weekend": lambda x: ~(x.dayofweek <= 4),
}
_INT32 = {*_SAME_NAMES, "day_of_month", "day_of_week", "day_of_year"} - {"days_in_month"}
_ORDINAL_OF_1970 = 719163


def _dates(step: Any, frame: Frame, name: Any, is_needed: bool = False) -> Value:
    if any(getattr(step, setting, None) for setting in ("dayfirst", "utc")):
        raise ModelError(f"its {type(step).__name__} reads the day first, or a time zone")
    dates = frame.dates(name, getattr(step, "format", None))
    if is_needed or step.missing_values == "raise":
        frame[name].note_refuses_missing()
        frame[name].require(~np.isnan(dates), f"its {type(step).__name__} takes no missing date")
    return dates


def _put(frame: Frame, name: str, sources: Sequence[Any], result: Value, **traits: Any) -> None:
    frame[name] = frame.take(sources).derived(result.astype(FLOAT64), **traits)


@changes_frame("DatetimeFeatures")
def _parts(step: Any, frame: Frame) -> None:
    if step.variables == "index":
        raise ModelError("its DatetimeFeatures reads the index of the frame")
    names, parts = iter(step._get_new_features_name()), step.features_to_extract_
    for name in step.variables_:
        calendar = Calendar(_dates(step, frame, name, is_needed="week" in parts))
        for part in parts:
            _put(frame, next(names), [name], _PARTS[part](calendar), may_be_int32=part in _INT32)
    frame.drop(step.variables_ if step.drop_original else ())


@changes_frame("DatetimeOrdinal")
def _ordinal(step: Any, frame: Frame) -> None:
    first = 1 if step.start_date_ordinal_ is None else step.start_date_ordinal_
    for name in step.variables_:
        days = Calendar(_dates(step, frame, name)).days
        _put(frame, f"{name}_ordinal", [name], days + (_ORDINAL_OF_1970 - first + 1))
    frame.drop(step.variables_ if step.drop_original else ())


@changes_frame("DatetimeSubtraction")
def _difference(step: Any, frame: Frame) -> None:
    names = iter(step._get_new_features_name())
    unit = np.timedelta64(1, step.output_unit).astype("m8[ns]") / np.timedelta64(1, "us")
    for reference in step.reference_:
        for name in step.variables_:
            gap = _dates(step, frame, name) - _dates(step, frame, reference)
            _put(frame, next(names), [name, reference], gap / unit)
    frame.drop([*step.variables_, *step.reference_] if step.drop_original else ())
