"""scikit-learn's ways to prepare and split a text, as tables over Unicode's characters.

The tables are found by asking this Python, whose version of Unicode the training used.
"""

import re
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy.errors import ModelError

_CLASS = r"(?:\[\^?\]?(?:\\.|[^\]\\])*\]|\\[wWdDsS])"
_REPEAT = r"(?:\+|\*|\{\d+(?:,\d*)?\})?"
_PATTERN = re.compile(
    rf"(?P<flags>\(\?[uai]+\))?(?P<left>\\b)?(?P<run>(?:{_CLASS}{_REPEAT})+)(?P<right>\\b)?"
)


@cache
def _all_characters() -> str:
    return np.arange(sys.maxunicode + 1, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")


@cache
def _assigned() -> str:
    """All but private and unassigned planes, and surrogates."""
    return re.sub(
        "[\ud800-\uf8ff\U00040000-\U000dffff\U000e1000-\U0010ffff]", "", _all_characters()
    )


def _runs(pattern: str, text: str) -> Array:
    """Where the runs of `pattern` begin and end, in turn."""
    return np.array([found.span() for found in re.finditer(pattern, text)], np.int64).ravel()


@cache
def class_ranges(characters: str, flags: str = "") -> Array:
    """The first and the past-the-last code point of each range of a regular expression's class."""
    return _runs(f"{flags}{characters}+", _all_characters())


def _ranges_where(holds: Callable[[str], bool]) -> Array:
    marks = np.zeros(sys.maxunicode + 1, np.uint8)
    marks[list(map(ord, filter(holds, _assigned())))] = 1
    return _runs("\x01+", marks.tobytes().decode())


def _ends_a_word(before: str) -> bool:
    return (before + "\N{GREEK CAPITAL LETTER SIGMA}").lower()[-1] != "\N{GREEK SMALL LETTER SIGMA}"


@cache
def preparing_attributes(lowers: bool, accents: str | None) -> dict[str, Any]:
    """Lower case depends on the neighbours only for the sigma, which has two forms."""
    from sklearn.feature_extraction import text

    strip = getattr(text, f"strip_accents_{accents}") if accents else str
    if accents == "ascii":  # which drops nearly everything, so only what stays is listed
        changed = {c: strip(c.lower() if lowers else c) for c in _assigned()[128:]}
        changed = {c: new for c, new in changed.items() if new}
    else:
        results = ((c, strip(c.lower() if lowers else c)) for c in _assigned()[128:])
        changed = {c: new for c, new in results if new != c}
    attributes: dict[str, Any] = {
        "lowers": int(lowers),
        "drops_others": int(accents == "ascii"),
        "changed": np.array(list(map(ord, changed)), np.int64),
        "replacements": np.array(list(changed.values()), object),
    }
    if lowers and accents != "ascii":
        attributes["cased"] = _ranges_where(_ends_a_word)
        attributes["ignored"] = _ranges_where(
            lambda c: _ends_a_word("a" + c) and not _ends_a_word(c)
        )
    return {name: value for name, value in attributes.items() if np.size(value)}


def _bounds(repeat: str) -> tuple[int, float]:
    if not repeat.startswith("{"):
        return {"": (1, 1), "+": (1, np.inf), "*": (0, np.inf)}[repeat]
    least, comma, most = repeat.strip("{}").partition(",")
    return int(least), int(most or least) if most or not comma else np.inf


def word_attributes(pattern: str) -> dict[str, Any]:
    """For a first character of one class and a run of another, perhaps between word boundaries."""
    found = _PATTERN.fullmatch(pattern)
    items = re.findall(f"({_CLASS})({_REPEAT})", found["run"]) if found else []
    classes, bounds = [name for name, _ in items], [_bounds(repeat) for _, repeat in items]
    has_head = len(set(classes)) > 1
    least, most = sum(own for own, _ in bounds), sum(own for _, own in bounds)
    if not found or not least or (has_head and (bounds[0] != (1, 1) or len(set(classes[1:])) > 1)):
        raise ModelError(
            f"its token_pattern {pattern!r} is beyond what ortcy follows, which is a run of one "
            r"class of characters, perhaps after one of another and between \b"
        )
    flags = found["flags"] or ""
    return {
        "word": class_ranges(r"\w", flags),
        "head": class_ranges(classes[0], flags),
        "body": class_ranges(classes[-1], flags),
        "bounded": bool(found["left"]) + 2 * bool(found["right"]),
        "min_token_length": least,
        "max_token_length": int(min(most, 2**31)),
    }
