"""Lets a file hold a Python function of a categorical column, as a table of the sample's values."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ortcy._importers.composed_texts import parts_of
from ortcy._importers.data import Data
from ortcy._importers.inputs import Inputs
from ortcy._importers.tracing.cached import CachedFunction, is_gap
from ortcy._ir.description import MISSING_TEXT, NONE_TEXT
from ortcy._ir.ops import FLOAT64, TEXT
from ortcy._ir.value import Value, encode, in_order, lookup
from ortcy._values.faults import BadValue
from ortcy._values.frames import as_frame, column_array

_MOST_UNSEEN = 0.02  # the share of later rows that a file may be expected to refuse
_NOT_SAMPLED = (
    "the file knows what the model's own code makes of only the sample's values; "
    "save the model with a sample that has this one too"
)


def _sampled(inputs: Inputs, index: int) -> tuple[list[Any], list[Any]]:
    """Returns a column of the sample, and the gaps that the library may find in one like it."""
    frame = as_frame(inputs.sample)
    names = list(map(str, frame.names())) if frame and inputs.names else []
    if frame is None or not names or inputs.names[index] not in names:
        return [], []
    column = frame.column(names.index(inputs.names[index]))
    has_only_nan = frame.library == "pandas" and str(column.dtype) in ("str", "category")
    return column_array(column, frame.library).tolist(), [np.nan, None][: 2 - has_only_nan]


def _are_categories(cells: list[Any]) -> bool:
    counts = Counter(cell for cell in cells if not is_gap(cell))
    are_integers = all(type(cell) is int and abs(cell) < 2**53 for cell in cells)
    # By Good and Turing's estimate, new values are as frequent as those that occur once.
    singles = sum(count == 1 for count in counts.values())
    is_complete = singles + 1 <= _MOST_UNSEEN * len(cells)
    return is_complete and (are_integers or set(map(type, counts)) == {str})


def _table(function: CachedFunction, cells: list[Any], gaps: list[Any]) -> dict[Any, Any]:
    """Returns nothing unless each cell has one result. A file cannot tell None from NaN."""
    if not _are_categories(cells):
        return {}
    keys, table = sorted({cell for cell in cells if not is_gap(cell)}), {}
    with suppress(BadValue):  # then a gap is refused
        first, *others = map(replace(function, keeps_none=True).one, gaps)
        is_alike = all(repr(x) == repr(first) or x == NONE_TEXT for x in others)
        table = {MISSING_TEXT: first} if is_alike and type(keys[0]) is str else {}
    if not table and any(map(is_gap, cells)):
        return {}
    try:
        table |= {key: function.one(key) for key in keys}
    except BadValue:
        return {}
    return {} if NONE_TEXT in table.values() else table


def tabulate_functions(inputs: Inputs, imported: list[Value]) -> None:
    """Puts a table in the place of each prepared input that can have one."""
    for value in in_order([*imported, *parts_of(inputs.composed)]):
        column = inputs.prepared.get(value)
        if column is None or not isinstance(column.function, CachedFunction):
            continue
        if table := _table(column.function, *_sampled(inputs, column.place)):
            source, keys = Data.of_user(inputs).select(column.place), list(table)
            codes = encode(source.values(TEXT if type(keys[0]) is str else FLOAT64), keys)
            source.require(codes < len(keys), _NOT_SAMPLED)
            value.become(lookup(codes, np.array([*table.values(), table[keys[0]]], value.dtype)))
            del inputs.prepared[value]
