"""The steps that take one column."""

from collections.abc import Callable
from typing import Any

from ortcy._importers.data import Data
from ortcy._importers.packages.frames import Frame
from ortcy._importers.packages.skrub import dates, texts
from ortcy._ir.ops import FLOAT32
from ortcy.errors import ModelError


def _as_float32(step: Any, frame: Frame, name: str) -> Data:
    return frame[name].observed(True, False).mapped(frame[name].values(FLOAT32))


def _as_text(step: Any, frame: Frame, name: str) -> Data:
    categories = getattr(frame.dtype(name), "categories", ())
    if not all(isinstance(category, str) for category in categories):
        raise ModelError(f"it spells the categories of the column {name!r} as text")
    return frame[name]


def _kept(step: Any, frame: Frame, name: str) -> Data:
    is_dropped = type(step).__name__ == "Drop" or getattr(step, "drop_", False)
    return frame[name].select([] if is_dropped else 0)


SINGLE_COLUMN: dict[str, Callable[[Any, Frame, str], Data]] = {
    "CleanNullStrings": texts.cleaned,
    "DatetimeEncoder": dates.encoded,
    "ToDatetime": dates.to_dates,
    "ToFloat": _as_float32,
    "ToFloat32": _as_float32,
    "CleanCategories": _as_text,
    "ToStr": _as_text,
    **dict.fromkeys(("Drop", "DropUninformative", "PassThrough", "ToCategorical"), _kept),
}
