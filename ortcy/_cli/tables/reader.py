"""What the readers of all formats share."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ortcy._cli.formats import Format
from ortcy._cli.tables.names import Places, Wanted

Cells = Any  # a pyarrow array
BATCH_BYTES = 1 << 21


def batch_bytes(width: int) -> int:
    """Each column of a batch has a fixed cost, so a wide table needs larger batches."""
    return BATCH_BYTES * min(1 + width // 400, 16)


@dataclass
class Batch:
    """Consecutive rows, as the file holds them: first the features, and then the kept columns."""

    columns: list[Cells]
    numbers: Sequence[int]  # of the lines or rows, for messages
    unit: str  # what those count
    share: float  # of the file, read so far
    decimal: str = ""  # the decimal mark, if the file has proved one
    first: int = 0  # the number of rows before them

    def __len__(self) -> int:
        return len(self.numbers)

    def pieces(self, size: int) -> Iterator["Batch"]:
        for start in range(0, len(self) or 1, size):
            *columns, numbers = (x[start : start + size] for x in (*self.columns, self.numbers))
            yield replace(self, columns=columns, numbers=numbers, first=self.first + start)

    def fault(self, message: object, row: int, name: str | None = None) -> "BadTable":
        column = "" if name is None else f", column {name!r}"
        return BadTable(f"{self.unit} {self.numbers[row] if self else 1:,}{column}: {message}")


class BadTable(Exception):
    """A fault of the table, and not of the model that is scoring it."""


class BadCell(Exception):
    """Its arguments are a message and the cell's index."""


def bytes_of(texts: Cells) -> bytes:
    """Return the texts of all cells, end to end."""
    _, offsets, content = texts.buffers()
    ends = memoryview(offsets).cast("i")[texts.offset :] if len(texts) and content else None
    return bytes(memoryview(content)[ends[0] : ends[len(texts)]]) if ends else b""


def holds_any(texts: Cells, characters: bytes) -> bool:
    return any(map(bytes_of(texts).__contains__, characters))


class Reader:
    """Opens a file and finds the wanted columns. Raises ValueError for what is wrong."""

    header: list[str]
    places: Places

    def __init__(self, path: str, form: Format, wanted: Wanted, options: Namespace) -> None:
        self.path, self.form, self.wanted, self.options = path, form, wanted, options
        self.notes: Counter[str] = Counter()  # rows, by what was remarkable about them
        self.are_numbers: list[bool] = []  # for each feature; known before `batches` is called
        self.read_header()

    def read_header(self) -> None:
        raise NotImplementedError

    def batches(self) -> Iterator[Batch]:
        """Yield at least one batch. Any of them may be empty."""
        raise NotImplementedError
