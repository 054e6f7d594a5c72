"""Turns a file's cells into a model's text, and counts what the model never saw."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ortcy._cli.tables.numbers import MISSING_WORDS
from ortcy._cli.tables.reader import BadCell, Cells
from ortcy._ir.description import Category

UNSEEN = "held a category that the model never saw"
RESPELT = "matched a category that the model spells otherwise"
Remarks = Counter[tuple[str, Category]]  # cells, by what was remarkable and by their value
_FLOAT = re.compile(r"-?\d{1,20}([.,](?!000$)0*|(\.\d+)?[eE]\+?\d\d?)")  # 1,000 may be a thousand
_MAY_BE_RESPELT = r"(?i)^[\s\pZ]|[\s\pZ]$|^(true|false|0\d+|-?\d+[.,e][\de+]*)$|[\pM\xa0]"


def _plain(text: str) -> str:
    """Return the same for the ways in which programs write a category, such as 7 and 7.0."""
    text = unicodedata.normalize("NFC", text.strip()).replace("\N{NO-BREAK SPACE}", " ")
    if _FLOAT.fullmatch(text) and (number := Decimal(text.replace(",", "."))) == int(number):
        return str(int(number))
    return text.lower() if text.lower() in ("true", "false") else text


def _spellings(text: str) -> tuple[str, ...]:
    """Return what training may have had for a text. CatBoost spells a boolean as 1 or 0."""
    if (plain := _plain(text)) in ("true", "false"):
        return plain, plain.title(), plain.upper(), str(int(plain == "true"))
    return text.strip(), plain, plain, re.sub(r"^0+(?=\d+$)", "", plain)


def _recoded(cells: Cells, texts: Sequence[str | None]) -> Cells:
    coded = pa.array(texts, pa.string()).dictionary_encode()
    return pa.DictionaryArray.from_arrays(coded.indices.take(cells.indices), coded.dictionary)


def respelt(cells: Cells, knows: Callable[[Cells, Cells], bool]) -> Cells:
    """Spell a column as in training, for a model that lists no categories and so must be asked."""
    may_differ = pc.match_substring_regex(cells.dictionary, _MAY_BE_RESPELT).true_count
    for attempt in range(4 if may_differ else 0):
        other = _recoded(cells, [_spellings(x)[attempt] for x in cells.dictionary.to_pylist()])
        rows = pc.indices_nonzero(pc.not_equal(cells, other))[:1024]
        if len(rows) and not knows(rows, cells) and knows(rows, other):
            cells = other
    return cells


def unseen_numbers(numbers: Cells, categories: Sequence[Category]) -> Remarks:
    if not categories:
        return Counter()
    values = numbers.to_numpy(False).astype(np.float64, copy=False)
    unseen = values[~(np.isin(values, categories) | np.isnan(values))].tolist()
    return Counter((UNSEEN, int(value) if value.is_integer() else value) for value in unseen)


@dataclass(frozen=True)
class Feature:
    is_text: bool
    categories: Sequence[Category] = ()  # none for free text, or if the model does not list them
    takes_missing: bool = False
    hides_categories: bool = False  # it has only their hashes, or compares them in traced code
    is_date: bool = False  # which a file holds as text, or in a type for dates
    is_int64: bool = False  # so that a double may not hold its values
    is_float32: bool = False  # in training, and so also when it is read from text


class TextColumn:
    def __init__(self, feature: Feature, missing: Sequence[str], has_nulls: bool) -> None:
        self._known, self._given_words = set(map(str, feature.categories)), set(missing)
        has_words = not has_nulls and (feature.categories or feature.takes_missing)
        self._words = MISSING_WORDS if has_words else set()
        self._is_date = feature.is_date
        self._empty_is_text = not has_nulls and ("" in self._known or not has_words)

    @cached_property
    def _by_plain(self) -> dict[str, str]:
        counts = Counter(map(_plain, self._known))
        return {_plain(text): text for text in self._known if counts[_plain(text)] == 1}

    def _read(self, text: str) -> tuple[str | None, str]:
        """What the model is given, and any remark. A category wins over a word for "missing"."""
        if text.strip() in self._given_words:
            return None, ""
        text = text.strip() if self._is_date else text
        if text in self._known:
            return text, ""
        if self._known and (known := self._by_plain.get(_plain(text))) is not None:
            return known, RESPELT
        return (None, "") if text.strip() in self._words else (text, UNSEEN * bool(self._known))

    def read(self, cells: Cells) -> tuple[Cells, Remarks]:
        """Each distinct text is looked at once."""
        if pa.types.is_floating(cells.type):
            cells = pc.if_else(pc.is_nan(cells), None, cells)
        if not (pa.types.is_dictionary(cells.type) and cells.type.value_type == pa.string()):
            try:
                cells = cells.cast(pa.string())
            except pa.ArrowException:
                raise BadCell(f"it has the type {cells.type}, not text", 0) from None
            cells = (cells.fill_null("") if self._empty_is_text else cells).dictionary_encode()
        elif len(cells.dictionary) > len(cells):
            cells = cells.dictionary_decode().dictionary_encode()
        texts = cells.dictionary.to_pylist()
        if self._known.issuperset(texts) and not self._given_words:
            return cells, Counter()
        counts = np.bincount(cells.indices.drop_null().to_numpy(), minlength=len(texts)).tolist()
        read, remarks = zip(*map(self._read, texts), strict=True) if texts else ((), ())
        pairs = zip(zip(remarks, texts, strict=True), counts, strict=True)
        return _recoded(cells, read), Counter({pair: n for pair, n in pairs if pair[0] and n})
