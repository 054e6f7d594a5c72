"""Reads CSV and TSV.

Nothing is guessed from how the file looks: the header is the first line that has the model's
columns. Arrow reads the rows below it. The csv module, which counts lines, says where a fault is.
"""

import csv
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from functools import reduce
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ortcy._cli.tables.names import Lacking
from ortcy._cli.tables.numbers import decimal_mark, is_number
from ortcy._cli.tables.reader import BATCH_BYTES, Batch, Cells, TextReader, holds_any
from ortcy._cli.terminal import count

_DELIMITERS = {"csv": ",;\t|", "tsv": "\t,;|"}
_HEAD_LINES = 100
_TOTALS = (b"total", b"totals", b"grand total", b"sum")


class DelimitedReader(TextReader):
    has_types = False

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        csv.field_size_limit(2 * BATCH_BYTES)
        with self.text_of(self.open_bytes()[1]) as text:
            head = list(islice(iter(lambda: text.readline(BATCH_BYTES), ""), _HEAD_LINES))
        if not any(map(str.strip, head)):
            raise ValueError("it is empty")
        self._find_header(head)
        by_position = not self.wanted.names and self.options.header is None
        if by_position and any(is_number(self.header[place]) for place in self.places.features):
            raise ValueError(
                f"line {self._skipped} has numbers, so it may be the header or the first row; "
                "say which with --header or --no-header"
            )

    def _candidates(self, head: list[str]) -> list[tuple[int, int, str, list[str]]]:
        """Each way to read a line as the header: its first and last line, delimiter and cells."""
        found = []
        for delimiter in self.options.delimiter or _DELIMITERS[self.form.kind]:
            records, start = csv.reader(head, delimiter=delimiter), 0
            with suppress(csv.Error):
                for cells in records:
                    if any(map(str.strip, cells)) or (cells and self.options.header is False):
                        found.append((start, records.line_num, delimiter, cells))
                    start = records.line_num
        return sorted(found, key=lambda candidate: (candidate[0], -len(candidate[3])))

    def _find_header(self, head: list[str]) -> None:
        nearest = Lacking("it has no header", -1)
        candidates = self._candidates(head)
        # Where any one column will do, a wrong delimiter or a row of data would do as well.
        is_lax = not self.wanted.names and self.wanted.count < 2
        for start, end, delimiter, cells in candidates[:1] if is_lax else candidates:
            if self.options.header is False:
                if start > candidates[0][0]:
                    break
                end, cells = start, [str(place + 1) for place in range(len(cells))]
            try:
                self.places = self.wanted.places_in(cells)
            except Lacking as error:
                if error.found > nearest.found:
                    nearest, nearest_line = error, start
                if not self.wanted.names and sum(map(bool, cells)) > max(self.wanted.count, 2):
                    break  # a row below, with some cells empty, must not pass for the header
                continue
            self.header, self._delimiter, self._skipped = cells, delimiter, end
            if start > candidates[0][0]:
                self.notes.append(f"skipped {count(start, 'line')} above the header")
            return
        if nearest.found >= 0:
            self.check_text(head[nearest_line], f"line {nearest_line + 1}")
        raise nearest

    def _is_blank(self, text: str) -> bool:
        return not text.strip(self._delimiter + " \t")

    def _records(self, strict: bool = False) -> Generator[tuple[int, list[str]], None, None]:
        """The rows that `batches` gives, each after its first line."""
        with self.text_of(self.open_bytes()[1]) as text:
            lines = islice(text, self._skipped, None)
            records = csv.reader(lines, delimiter=self._delimiter, strict=strict)
            line = self._skipped + 1
            try:
                for cells in records:
                    is_whole = len(cells) == len(self.header)
                    if any(cells) if is_whole else not self._is_blank("".join(cells)):
                        yield line, cells
                    line = self._skipped + records.line_num + 1
            except csv.Error as error:
                raise ValueError(
                    f"line {line:,}: a quote is not closed properly ({error})"
                ) from None

    def where(self, row: int) -> str:
        with closing(self._records()) as records:
            return f"line {next(islice(records, row, None))[0]:,}"

    def _check_records(self, strict: bool) -> None:
        read = range(len(self.header)) if self.options.encoding else self._read_places()
        for line, cells in self._records(strict):
            if len(cells) != len(self.header):
                raise ValueError(
                    f"line {line:,} has {count(len(cells), 'field')}, and the table "
                    f"{len(self.header)}: {self._delimiter.join(cells)!r:.80}; remove the line, or "
                    f"put each field that holds {self._delimiter!r} in quotes"
                )
            if not "".join(cells).isascii():
                for place in read:
                    self.check_text(cells[place], f"line {line:,}, column {self.header[place]!r}")

    def _read_places(self) -> list[int]:
        return self.places.features + self.places.kept

    def _open(self, content: Any) -> Any:
        names, encoding = list(map(str, range(len(self.header)))), self.encoding()
        types = dict.fromkeys(names, pa.binary())
        types |= {names[place]: pa.string() for place in self._read_places()}
        return pa.csv.open_csv(
            content,
            pa.csv.ReadOptions(
                use_threads=False,
                block_size=BATCH_BYTES,
                skip_rows=self._skipped,
                column_names=names,
                encoding=encoding,
            ),
            pa.csv.ParseOptions(
                delimiter=self._delimiter,
                newlines_in_values=True,
                invalid_row_handler=lambda row: "skip" if self._is_blank(row.text) else "error",
            ),
            pa.csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True),
        )

    def _blocks(self) -> Iterator[tuple[list[Cells], float]]:
        """All columns of the rows that are not empty, and the share of the file read."""
        with closing(self._records()) as records:
            if next(records, None) is None:
                yield [pa.array([], pa.string())] * len(self.header), 1
                return
        file, content = self.open_bytes()
        has_line_breaks = False
        try:
            for rows in self._open(content):
                if all(column.null_count for column in rows.columns):
                    rows = rows.filter(reduce(pc.or_, map(pc.is_valid, rows.columns)))
                columns = rows.columns
                has_line_breaks = has_line_breaks or any(holds_any(c, b"\n\r") for c in columns)
                if len(rows):
                    yield columns, file.tell() / file.size()
        except (pa.ArrowInvalid, UnicodeError) as error:
            self._check_records(strict=False)
            raise ValueError(f"{error}; a row may have {BATCH_BYTES >> 20} MB at most") from None
        if has_line_breaks:  # Arrow lets a stray quote swallow the rows below it
            self._check_records(strict=True)

    def batches(self, are_numbers: list[bool]) -> Iterator[Batch]:
        by_thousands = {".": ",", ",": "."}.get(self.options.thousands)
        mark = self.options.decimal or by_thousands or ("." if self._delimiter == "," else "")
        first = 0
        for columns, share in self._blocks():
            features = [columns[place] for place in self.places.features]
            if not mark:
                numbers = {i: cells for i, cells in enumerate(features) if are_numbers[i]}
                mark = decimal_mark(numbers, first, prefers_point=self._delimiter != ";")
            yield Batch(first, features, [columns[p] for p in self.places.kept], share, mark or ".")
            first += len(features[0])
        label = columns[0].cast(pa.binary())[-1].as_py() if first else None
        if label and label.strip(b" :").lower() in _TOTALS:
            self.notes.append(f"the last row begins with {label.decode()!r}, and was read as data")
