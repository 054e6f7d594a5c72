"""A table file, read as a model's columns, a batch at a time."""

import os
import re
import shutil
import sys
import threading
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from tempfile import NamedTemporaryFile
from typing import TypeVar

import pyarrow as pa

from ortcy._cli.formats import STANDARD_STREAM, format_of
from ortcy._cli.tables.categories import (
    PADDED,
    RESPELT,
    TRUTH,
    UNSEEN,
    Remarks,
    TextColumn,
    unseen_numbers,
)
from ortcy._cli.tables.delimited import DelimitedReader
from ortcy._cli.tables.intake import Intake
from ortcy._cli.tables.json_lines import JsonLinesReader
from ortcy._cli.tables.numbers import Spelling, as_numbers
from ortcy._cli.tables.parquet import ParquetReader
from ortcy._cli.tables.reader import BadRow, Batch, Cells, Reader
from ortcy._cli.terminal import UserError, about, count, tell
from ortcy.errors import InputError

Result = TypeVar("Result")
_READERS: dict[str, type[Reader]] = {"csv": DelimitedReader, "tsv": DelimitedReader}
_READERS |= {"parquet": ParquetReader, "jsonl": JsonLinesReader}
_REMARKS = {
    UNSEEN: "held a category that the model never saw",
    RESPELT: "matched a category but for outer spaces or the encoding of accents",
    PADDED: "had outer spaces, which the model takes as part of the category",
    TRUTH: "gave true or false as text; if the model was trained on booleans, write 1 and 0",
}


class Source:
    def __init__(self, reader: Reader, intake: Intake, name: str) -> None:
        self._reader, self._name, self._lock = reader, name, threading.Lock()
        places, wanted = reader.places.features, reader.wanted
        # A file without names also has the columns that the model does not read.
        self._picked = intake.used if intake.count and not wanted.names else range(len(places))
        self.features = intake.features(len(places))
        self.all_names = [reader.header[place] for place in places]
        self.names = [self.all_names[index] for index in self._picked]
        self._texts = {
            index: TextColumn(
                feature.categories,
                missing=reader.options.na,
                has_nulls=reader.has_types,
                takes_missing=feature.takes_missing,
                is_hashed=feature.is_hashed,
                is_padded=name.startswith(" ") and name not in wanted.names,
            )
            for index, (feature, name) in enumerate(zip(self.features, self.names, strict=True))
            if feature.is_text
        }
        self._counts: dict[str, Counter[int]] = {remark: Counter() for remark in _REMARKS}
        self._examples: dict[tuple[str, int], tuple[int, object]] = {}
        if not wanted.names and len(places) > 1 and reader.options.header is not False:
            reader.notes.append(f"the model has no names, so it took in order {self.names!r:.200}")

    def batches(self) -> Iterator[Batch]:
        numbers = {p for p, f in zip(self._picked, self.features, strict=True) if not f.is_text}
        return self._reader.batches(
            [p in numbers for p in range(len(self._reader.places.features))]
        )

    def columns(self, batch: Batch) -> list[Cells]:
        """Numbers and dictionaries of text, with nulls for what is missing. Any thread may ask."""
        options, columns = self._reader.options, []
        spelling = Spelling(batch.decimal, options.thousands, tuple(options.na))
        for index, (place, feature) in enumerate(zip(self._picked, self.features, strict=True)):
            try:
                if feature.is_text:
                    cells, remarks = self._texts[index].read(batch.features[place])
                    self._tally(index, batch.first, remarks)
                else:
                    cells = as_numbers(batch.features[place], spelling)
                    if feature.categories:
                        self._tally(index, batch.first, unseen_numbers(cells, feature.categories))
            except BadRow as fault:
                raise BadRow(str(fault), batch.first + fault.row, place) from None
            columns.append(cells)
        return columns

    def whole(self) -> list[Cells]:
        """As `columns`, for all rows at once."""
        parts = zip(*map(self.columns, self.batches()), strict=True)
        columns = [pa.concat_arrays(list(arrays)) for arrays in parts]
        if not len(columns[0]):
            raise ValueError("there are no rows")
        return columns

    def apply(self, answer: Callable[[list[Cells]], Result], batch: Batch) -> Result:
        """If `answer` refuses the batch, halving finds the first row to blame."""
        columns, low, high = self.columns(batch), 0, len(batch)
        try:
            return answer(columns)
        except InputError as error:
            refusal = error
        answer([cells[:0] for cells in columns])  # raises if no row is to blame
        while high > low:
            middle = (low + high + 1) // 2
            try:
                answer([cells[low:middle] for cells in columns])
                low = middle
            except InputError as error:
                if middle == low + 1:
                    message = re.sub(r"\brow 0 ", "it ", str(error), count=1)
                    message = message.replace("pass None", "give it in --na")
                    raise BadRow(message, batch.first + low) from None
                high = middle
        raise refusal

    def _tally(self, index: int, first_row: int, remarks: Remarks) -> None:
        with self._lock:
            for (remark, value), number in remarks.items():
                self._counts[remark][index] += number
                if first_row < self._examples.get((remark, index), (first_row + 1,))[0]:
                    self._examples[remark, index] = first_row, value

    def unseen(self) -> dict[str, int]:
        """By column, the cells that held a category that the model never saw."""
        return {self.names[index]: n for index, n in sorted(self._counts[UNSEEN].items())}

    def report(self) -> None:
        for note in self._reader.notes:
            tell(f"{self._name}: {note}")
        for remark, counts in self._counts.items():
            parts = [
                f"{number:,} in {self.names[i]!r}, such as {self._examples[remark, i][1]!r:.40}"
                for i, number in sorted(counts.items())
            ]
            if parts:
                cells = count(counts.total(), "cell")
                tell(f"{self._name}: {cells} {_REMARKS[remark]}: {'; '.join(parts):.1000}")


def _as_regular_file(path: str, cleanup: ExitStack) -> str:
    """A pipe is copied to disk, since Parquet is read from its end, and a fault is read twice."""
    stream = sys.stdin.buffer
    if path != STANDARD_STREAM:
        stream = cleanup.enter_context(open(path, "rb"))  # noqa: SIM115
    if not os.path.isfile(path) or path == STANDARD_STREAM:
        copy = cleanup.enter_context(NamedTemporaryFile(prefix="ortcy-"))  # noqa: SIM115
        shutil.copyfileobj(stream, copy, 1 << 20)
        copy.flush()
        return copy.name
    return os.path.abspath(path)  # Arrow would expand a leading ~


@contextmanager
def open_table(
    path: str, intake: Intake, options: Namespace, kept: Sequence[str] = ()
) -> Iterator[Source]:
    """Words any fault with its place in the file, and at the end tells what was remarkable."""
    name = "standard input" if path == STANDARD_STREAM else path
    with about(name), ExitStack() as cleanup:
        if options.thousands and options.thousands == options.decimal:
            raise ValueError("--decimal and --thousands must differ")
        form = format_of(path, options.input_format, "--from")
        wanted = intake.wanted(options.features, list(kept))
        try:
            reader = _READERS[form.kind](_as_regular_file(path, cleanup), form, wanted, options)
            source = Source(reader, intake, name)
            yield source
        except BadRow as fault:
            raise UserError(f"{name}: {reader.locate(fault)}") from None
        except pa.ArrowException as error:
            raise UserError(f"{name}: {error}") from None
        source.report()
