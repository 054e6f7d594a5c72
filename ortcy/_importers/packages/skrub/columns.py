"""The steps that take one column."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ortcy._importers.data import Data
from ortcy._importers.packages.frames import Frame
from ortcy._importers.sklearn.text import has_word
from ortcy._ir.description import MISSING_TEXT, NONE_TEXT
from ortcy._ir.ops import FLOAT32, TEXT
from ortcy._ir.value import Value, encode
from ortcy.errors import ModelError

_BLANKS = ["\t", "\n", "\r", "\r\n", "\xa0", *(" " * count for count in range(1, 17))]


def _tells_gaps_from_unseen(user: Value, values: Sequence[Value]) -> bool:
    """Whether a value that reads a column of text may treat those two differently."""
    keys = user.attributes["keys"].tolist() if user.op == "encode" else []
    if MISSING_TEXT not in keys:
        return user.op != "encode"
    rows = [keys.index(MISSING_TEXT), len(keys)]
    tables = [x.attributes.get("table", ()) for x in values if any(y is user for y in x.arguments)]
    return any(len(x) <= len(keys) or repr(x[rows[0]]) != repr(x[rows[1]]) for x in tables)


def _finish(raw: Data, cleaned: Value, is_null: Value, values: Sequence[Value]) -> None:
    """No table lists all blank texts. If the others matter, their rows go to the library."""
    users = [x for x in values if any(argument is cleaned for argument in x.arguments)]
    for user in users:
        keys = [x for x in user.attributes.get("keys", ()) if not x.startswith("<ortcy:")]
        raw.note_typical(0, np.array(keys, TEXT))
    if any(_tells_gaps_from_unseen(user, values) for user in users):
        raw.leave_to_library_unless(is_null | has_word(raw.values(TEXT)))


def _cleaned(step: Any, frame: Frame, name: str) -> Data:
    column = frame[name]
    if str(frame.dtype(name)) == "category":
        return column
    nulls = list(dict.fromkeys([*step.null_strings_, *_BLANKS, NONE_TEXT]))
    texts = column.values(TEXT)
    is_null = encode(texts, nulls) < len(nulls)
    cleaned: Any = np.where(is_null, MISSING_TEXT, texts)
    column.inputs.last_steps.append(partial(_finish, column, cleaned, is_null))
    return column.mapped(cleaned, is_filled=False)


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
    "CleanNullStrings": _cleaned,
    "ToFloat": _as_float32,
    "ToFloat32": _as_float32,
    "CleanCategories": _as_text,
    "ToStr": _as_text,
    **dict.fromkeys(("Drop", "DropUninformative", "PassThrough", "ToCategorical"), _kept),
}
