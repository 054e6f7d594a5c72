"""A table file, read as a model's columns, a batch at a time."""

from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from threading import Lock
from typing import TypeVar

import numpy as np
import pyarrow as pa

from ortcy._cli.files import seekable_path
from ortcy._cli.formats import STANDARD_STREAM, format_of
from ortcy._cli.tables import categories
from ortcy._cli.tables.delimited import DelimitedReader
from ortcy._cli.tables.intake import Intake
from ortcy._cli.tables.json_records import JsonReader
from ortcy._cli.tables.numbers import as_numbers
from ortcy._cli.tables.parquet import ParquetReader
from ortcy._cli.tables.reader import BadCell, BadTable, Batch, Cells, Reader
from ortcy._cli.terminal import UserError, about, count, tell
from ortcy._dtypes import Array
from ortcy.errors import InputError

Result = TypeVar("Result")
_READERS: dict[str, type[Reader]] = {"csv": DelimitedReader, "tsv": DelimitedReader}
_READERS |= {"parquet": ParquetReader, "jsonl": JsonReader, "json": JsonReader}


class Source:
    def __init__(self, reader: Reader, intake: Intake) -> None:
        self._reader, self._intake, self._lock = reader, intake, Lock()
        self.all_names = [reader.header[index] for index in reader.places.features]
        indices = range(len(self.all_names))
        # A file without names also has the columns that the model does not read.
        self._picked = intake.used if intake.count and not reader.wanted.names else indices
        self.features = intake.features(len(indices))
        self.names = [self.all_names[index] for index in self._picked]
        has_nulls = not isinstance(reader, DelimitedReader)
        pairs = list(zip(self._picked, self.features, strict=True))
        text_column = partial(categories.TextColumn, missing=reader.options.na, has_nulls=has_nulls)
        self._texts = {index: text_column(feature) for index, feature in pairs if feature.is_text}
        numbers = {index for index, feature in pairs if not (feature.is_text or feature.is_int64)}
        reader.are_numbers = [index in numbers for index in indices]
        self._counts = {categories.UNSEEN: Counter[int](), categories.RESPELT: Counter[int]()}
        self._examples: dict[tuple[str, int], tuple[int, object]] = {}

    def batches(self) -> Iterator[Batch]:
        """Yield an empty batch only if there are no rows."""
        first = 0
        for batch in self._reader.batches():
            if len(batch):
                yield replace(batch, first=first)
            first += len(batch)
        if not first:
            yield batch

    def columns(self, batch: Batch) -> list[Cells]:
        """Numbers and dictionaries of text, with nulls for what is missing. Any thread may ask."""
        columns = []
        for index, feature in zip(self._picked, self.features, strict=True):
            cells = batch.columns[index]
            if feature.is_date and pa.types.is_temporal(cells.type):
                columns.append(cells)
                continue
            if feature.is_int64 and cells.type == pa.string():
                with suppress(pa.ArrowInvalid):
                    cells = cells.cast(pa.int64())
            try:
                if feature.is_text:
                    cells, remarks = self._texts[index].read(cells)
                else:
                    cells = as_numbers(cells, batch.decimal, self._reader.options)
                    remarks = categories.unseen_numbers(cells, feature.categories)
            except BadCell as fault:
                raise batch.fault(fault.args[0], fault.args[1], self.all_names[index]) from None
            if feature.is_float32 and not isinstance(self._reader, ParquetReader):
                cells = cells if feature.is_text else cells.cast(pa.float32(), safe=False)
            columns.append(cells)
            for (remark, value), number in remarks.items():
                with self._lock:
                    self._counts[remark][index] += number
                    if batch.first < self._examples.get((remark, index), (batch.first + 1,))[0]:
                        self._examples[remark, index] = batch.first, value
        return columns

    def offsets(self, batch: Batch, columns: dict[str, Cells]) -> Array:
        """Returns these columns of a batch as a matrix of numbers, none of which is missing."""
        numbers = []
        for name, cells in columns.items():
            cells = getattr(cells, "storage", cells)  # JSON's numbers are kept as their text
            try:
                cells = as_numbers(cells, batch.decimal, self._reader.options)
            except BadCell as fault:
                raise batch.fault(fault.args[0], fault.args[1], name) from None
            numbers.append(cells.cast(pa.float64(), safe=False).to_numpy(False))
            if len(missing := np.flatnonzero(np.isnan(numbers[-1]))):
                raise batch.fault("its offset is missing", int(missing[0]), name)
        return np.column_stack(numbers)

    def whole(self) -> list[Cells]:
        """As `columns`, for all rows at once."""
        parts = [pa.table(self.columns(x), list(map(str, self._picked))) for x in self.batches()]
        if not (table := pa.concat_tables(parts, promote_options="permissive")):
            raise ValueError("there are no rows")
        return [cells.combine_chunks() for cells in table.columns]

    def apply(self, answer: Callable[[list[Cells]], Result], batch: Batch) -> Result:
        """Returns `answer` for the batch. A refused row is reported by its line in the file."""
        columns = self.columns(batch)
        for index in (i for i, feature in enumerate(self.features) if feature.hides_categories):
            with suppress(InputError):  # `answer` meets the same row
                knows = partial(self._intake.knows, columns, index)
                columns[index] = categories.respelt(columns[index], knows)
        try:
            return answer(columns)
        except InputError as error:
            if error.row is None:
                raise
            name = error.column if isinstance(error.column, str) else None
            if isinstance(error.column, int) and not self._reader.wanted.names:
                name = self.all_names[error.column]
            reason = error.reason.replace("pass None", "give it in --na")
            raise batch.fault(reason, error.row, name) from None

    def unseen(self) -> dict[str, int]:
        """By column, the cells that held a category that the model never saw."""
        return {self.all_names[i]: n for i, n in sorted(self._counts[categories.UNSEEN].items())}

    def notes(self) -> Iterator[str]:
        reader, is_named = self._reader, bool(self._reader.wanted.names)
        if not is_named and len(self.all_names) > 1 and reader.options.header is not False:
            yield f"the model has no names, so it took in order {self.names!r:.200}"
        yield from (f"{count(n, 'row')} {what}" for what, n in reader.notes.most_common(20) if n)
        for remark, counts in self._counts.items():
            parts = "; ".join(
                f"{n:,} in {self.all_names[i]!r}, such as {self._examples[remark, i][1]!r:.40}"
                for i, n in sorted(counts.items())
            )
            if parts:
                yield f"{count(counts.total(), 'cell')} {remark}: {parts:.1000}"


@contextmanager
def open_table(
    path: str, intake: Intake, options: Namespace, kept: Sequence[str] = ()
) -> Iterator[Source]:
    """Words any fault with its place in the file, and at the end tells what was remarkable."""
    name = "standard input" if path == STANDARD_STREAM else path
    with about(name):
        if options.thousands and options.thousands == options.decimal:
            raise ValueError("--decimal and --thousands must differ")
        form = format_of(path, options.input_format, "--from")
        wanted = intake.wanted(options.features, list(kept))
        try:
            with seekable_path(path) as copy:
                yield (source := Source(_READERS[form.kind](copy, form, wanted, options), intake))
        except (BadTable, pa.ArrowException) as error:
            raise UserError(f"{name}: {error}") from None
    for note in source.notes():
        tell(f"{name}: {note}")
