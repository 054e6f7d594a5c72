"""What the readers of all formats share."""

import codecs
import io
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, TextIO

import numpy as np
import pyarrow as pa

from ortcy._cli.formats import Format
from ortcy._cli.tables.names import Places, Wanted

Cells = Any  # a pyarrow array
BATCH_BYTES = 1 << 21
ENCODING_ADVICE = "give the file's own with --encoding, such as --encoding cp1252"


@dataclass(frozen=True)
class Batch:
    """Consecutive rows, as the file holds them."""

    first: int  # the number of rows before them
    features: list[Cells]
    kept: list[Cells]
    share: float  # of the file, read so far
    decimal: str = "."

    def __len__(self) -> int:
        return len(self.features[0])

    def pieces(self, size: int) -> Iterator["Batch"]:
        for start in range(0, len(self) or 1, size):
            features, kept = (
                [x.slice(start, size) for x in xs] for xs in (self.features, self.kept)
            )
            yield replace(self, first=self.first + start, features=features, kept=kept)


class BadRow(Exception):
    """`row` counts from the file's first, and `feature` is a place in `Batch.features`."""

    def __init__(self, message: str, row: int, feature: int | None = None) -> None:
        super().__init__(message)
        self.row, self.feature = row, feature


def holds_any(texts: Cells, characters: bytes) -> bool:
    """Searches all cells at once, and for a slice also its neighbours."""
    held = texts.buffers()[2]
    content = b"" if held is None else held.to_pybytes()
    return any(character in content for character in characters)


def first_true(flags: Cells) -> int | None:
    return int(np.argmax(flags.fill_null(False).to_numpy(False))) if flags.true_count else None


class Reader:
    """Opens a file and finds the wanted columns. Raises ValueError or BadRow for what is wrong."""

    has_types = True  # False if all cells are text, so that only a word can mean "missing"
    header: list[str]
    places: Places

    def __init__(self, path: str, form: Format, wanted: Wanted, options: Namespace) -> None:
        self.path, self.form, self.wanted, self.options = path, form, wanted, options
        self.notes: list[str] = []

    def batches(self, are_numbers: list[bool]) -> Iterator[Batch]:
        """At least one, which may be empty. `are_numbers` is about the features."""
        raise NotImplementedError

    def where(self, row: int) -> str:
        return f"row {row + 1:,}"

    def locate(self, fault: BadRow) -> str:
        place = self.where(fault.row)
        if fault.feature is not None:
            place += f", column {self.header[self.places.features[fault.feature]]!r}"
        return f"{place}: {fault}"


class TextReader(Reader):
    def open_bytes(self) -> tuple[Any, Any]:
        """The file, and its content after any decompression."""
        file = pa.OSFile(self.path)
        return file, pa.CompressedInputStream(file, self.form.codec) if self.form.codec else file

    def encoding(self) -> str:
        with self.open_bytes()[1] as content:
            is_marked = content.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        return codecs.lookup(self.options.encoding or ("utf-16" if is_marked else "utf-8")).name

    def text_of(self, content: Any) -> TextIO:
        """A byte that is not of the encoding becomes a surrogate, which `check_text` reports."""
        name = self.encoding()
        name = "utf-8-sig" if name == "utf-8" else name
        return io.TextIOWrapper(content, name, errors="surrogateescape", newline="")

    def check_text(self, text: str, place: str) -> None:
        try:
            text.encode()
        except UnicodeEncodeError:
            raise ValueError(f"{place}: it is not {self.encoding()}; {ENCODING_ADVICE}") from None
