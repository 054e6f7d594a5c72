"""Turns a file's cells into a model's text, and counts what the model never saw."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ortcy._cli.tables.numbers import MISSING_WORDS
from ortcy._cli.tables.reader import BadRow, Cells
from ortcy._ir.description import Category

UNSEEN, RESPELT, PADDED, TRUTH = "unseen", "respelt", "padded", "truth"
# Cells by what was remarkable about them, and by their value.
Remarks = Counter[tuple[str, Category]]


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def unseen_numbers(numbers: Cells, categories: Sequence[Category]) -> Remarks:
    values = numbers.to_numpy(False).astype(np.float64, copy=False)
    unseen = values[~(np.isin(values, categories) | np.isnan(values))].tolist()
    return Counter((UNSEEN, int(value) if value.is_integer() else value) for value in unseen)


class TextColumn:
    """`categories` is empty for free text, and if the model keeps only their hashes."""

    def __init__(
        self,
        categories: Sequence[Category],
        *,
        missing: Sequence[str],
        has_nulls: bool,
        takes_missing: bool,
        is_hashed: bool,
        is_padded: bool,
    ) -> None:
        self._known, self._given_words = set(map(str, categories)), set(missing)
        self._words = (
            set() if has_nulls or not (categories or takes_missing) else set(MISSING_WORDS)
        )
        self._is_hashed, self._is_padded = is_hashed, is_padded
        self._empty_is_text = not has_nulls and ("" in self._known or "" not in self._words)

    @cached_property
    def _by_plain(self) -> dict[str, str]:
        counts = Counter(map(_plain, self._known))
        return {_plain(text): text for text in self._known if counts[_plain(text)] == 1}

    def _read(self, text: str) -> tuple[str | None, str]:
        """What the model is given, and any remark. A category wins over a word for "missing"."""
        if text.strip() in self._given_words:
            return None, ""
        if text in self._known:
            return text, ""
        if (known := self._by_plain.get(_plain(text))) is not None:
            return known, RESPELT
        if text.strip() in self._words:
            return None, ""
        if self._known:
            return text, UNSEEN
        text = text.removeprefix(" ") if self._is_padded else text
        if self._is_hashed and text.lower() in ("true", "false"):
            return text, TRUTH
        return text, PADDED if self._is_hashed and text != text.strip() else ""

    def read(self, cells: Cells) -> tuple[Cells, Remarks]:
        """Each distinct text is looked at once."""
        if self._is_hashed and pa.types.is_boolean(cells.type):
            cells = cells.cast(pa.uint8())  # CatBoost hashes a boolean as 1 or 0
        if not (pa.types.is_dictionary(cells.type) and cells.type.value_type == pa.string()):
            try:
                cells = cells.cast(pa.string())
            except pa.ArrowException:
                raise BadRow(f"it has the type {cells.type}, and the model takes text", 0) from None
            cells = (cells.fill_null("") if self._empty_is_text else cells).dictionary_encode()
        elif len(cells.dictionary) > len(cells):
            cells = cells.dictionary_decode().dictionary_encode()
        texts, codes = cells.dictionary.to_pylist(), cells.indices
        remarks: Remarks = Counter()
        if self._known.issuperset(texts) and not self._given_words:
            return cells, remarks
        counts = np.bincount(codes.drop_null().to_numpy(), minlength=len(texts)).tolist()
        results = list(map(self._read, texts))
        for text, (_, remark), number in zip(texts, results, counts, strict=True):
            if remark and number:
                remarks[remark, text] = number
        read = pa.array([text for text, _ in results], pa.string()).dictionary_encode()
        return pa.DictionaryArray.from_arrays(
            pc.take(read.indices, codes), read.dictionary
        ), remarks
