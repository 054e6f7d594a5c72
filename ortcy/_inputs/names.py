"""Finds a model's columns by name, among those of a frame, a record or a file."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Any

from ortcy.errors import InputError

Spelling = Callable[[Any], str]


def _exported_name(name: object) -> str:
    """Returns what skl2onnx makes of a column's name."""
    spelt = re.sub(r"[^\w+]", "_", str(name))
    return "_" + spelt if spelt[:1].isdigit() else spelt


def _loose_name(name: object) -> str:
    """Returns the same text for names that differ in case, spaces or the encoding of accents."""
    return _exported_name(" ".join(unicodedata.normalize("NFC", str(name)).split())).casefold()


# Pairs of spellings, for the data's names and for the model's. Each is tried only for the columns
# that those before it did not find. They undo what libraries and exporters make of a name.
_ROUNDS: tuple[tuple[Spelling, Spelling], ...] = (
    (lambda name: name, str),
    (str, str),
    (lambda name: str(name).replace(" ", "_"), str),
    (lambda name: " ".join(map(str, name)) if isinstance(name, tuple) else name, str),
    (_exported_name, str),
)
_LOOSE_ROUNDS: tuple[tuple[Spelling, Spelling], ...] = (
    (_loose_name, _loose_name),
    (lambda name: _exported_name(name).casefold(), _loose_name),  # an outer space became "_"
)


def find_columns(
    names: Sequence[Any], wanted: Sequence[str], unread: Collection[str] = (), loosely: bool = False
) -> dict[str, list[int]]:
    """Returns the indices in `names` that match each of the `wanted` names, for those that match.

    A column that is one of the model's `unread` ones is never taken for a wanted one. `loosely`
    also ignores case and spaces, for the headers that people type.
    """
    matches: dict[str, list[int]] = {}
    unmatched, candidates = {*wanted, *unread}, list(enumerate(names))
    for spell, spell_known in _ROUNDS + _LOOSE_ROUNDS if loosely else _ROUNDS:
        if all(name in matches for name in wanted):
            break
        counts = Counter(map(spell_known, unmatched))
        by_spelling = {key: name for name in unmatched if counts[key := spell_known(name)] == 1}
        remaining = []
        for index, name in candidates:
            if (known := by_spelling.get(spell(name))) is None:
                remaining.append((index, name))
            else:
                matches.setdefault(known, []).append(index)
        unmatched, candidates = unmatched - matches.keys(), remaining
    return {name: matches[name] for name in wanted if name in matches}


def match_columns(
    names: Sequence[Any],
    wanted: Sequence[str],
    holder: str,
    unread: Collection[str] = (),
    optional: Collection[str] = (),
) -> list[int]:
    """Returns the index in `names` of each `wanted` name, or -1 for an absent `optional` one.

    Raises InputError if one is lacking or comes twice. `holder` is what the message calls the data.
    """
    matches = find_columns(names, wanted, unread)
    if repeated := [name for name, indices in matches.items() if len(indices) > 1]:
        first, second, *_ = matches[repeated[0]]
        raise InputError(
            f"{holder} has several columns for {repeated!r:.500}; it has the column "
            f"{repeated[0]!r} twice, at the indices {first} and {second}. Rename or drop one",
            column=repeated[0],
        )
    if lacking := [name for name in wanted if name not in matches and name not in optional]:
        raise InputError(
            f"{holder} lacks the columns {lacking!r:.500}, which the model needs; it has "
            f"{list(names)!r:.500}",
            column=lacking[0] if len(lacking) == 1 else None,
        )
    return [matches[name][0] if name in matches else -1 for name in wanted]
