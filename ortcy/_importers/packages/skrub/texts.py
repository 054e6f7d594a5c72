"""CleanNullStrings, which takes some texts, and all blank ones, for missing values."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from ortcy._importers.data import Data
from ortcy._importers.packages.frames import Frame
from ortcy._importers.sklearn.text import has_word
from ortcy._ir.description import MISSING_TEXT, NONE_TEXT
from ortcy._ir.ops import TEXT
from ortcy._ir.value import Value, encode, where

# A stored file knows only these blank texts. Fields of a fixed width are padded with spaces.
_BLANKS = [
    *filter(str.isspace, map(chr, range(0x3001))),
    *map("".join, product(" \t\r\n\xa0", repeat=2)),
    *(" " * count for count in range(3, 129)),
]


def _users(value: Value, values: Sequence[Value]) -> list[Value]:
    return [x for x in values if any(argument is value for argument in x.arguments)]


def _tells_gaps_from_unseen(user: Value, values: Sequence[Value]) -> bool:
    """Whether a value that reads a column of text may treat those two differently."""
    keys = user.attributes["keys"].tolist() if user.op == "encode" else []
    if MISSING_TEXT not in keys:
        return user.op != "encode"
    gap, unseen = keys.index(MISSING_TEXT), len(keys)
    tables = [x.attributes.get("table", ()) for x in _users(user, values)]
    return any(len(x) <= unseen or repr(x[[gap]].tolist()) != repr(x[-1:].tolist()) for x in tables)


@dataclass(frozen=True)
class _Cleaning:
    """No table lists all blank texts. If the others matter, their rows go to the library."""

    source: Data
    result: Value
    is_listed: Value

    def __call__(self, values: Sequence[Value]) -> None:
        users = _users(self.result, values)
        for user in users:
            keys = [x for x in user.attributes.get("keys", ()) if not x.startswith("<ortcy:")]
            self.source.note_typical(0, np.array(keys, TEXT))
        if any(_tells_gaps_from_unseen(user, values) for user in users):
            self.source.leave_to_library_unless(self.is_listed | has_word(self.source.values(TEXT)))


def cleaned(step: Any, frame: Frame, name: str) -> Data:
    column = frame[name]
    if str(frame.dtype(name)) == "category":
        return column
    nulls = list(dict.fromkeys([*step.null_strings_, *_BLANKS, NONE_TEXT]))
    texts = column.values(TEXT)
    is_listed = encode(texts, nulls) < len(nulls)
    result = where(is_listed, MISSING_TEXT, texts)
    column.inputs.last_steps.append(_Cleaning(column, result, is_listed))
    return column.mapped(result)


def before_cleaning(column: Data) -> Data:
    """Returns the user's own column, for a step that reads something other than text from it."""
    texts = column.values(TEXT) if column.is_computed_text(0) else None
    for step in column.inputs.last_steps:
        if isinstance(step, _Cleaning) and step.result is texts and step.source.is_raw:
            column.inputs.withdraw_text(int(column.origins[0]))
            return step.source
    return column
