"""Reads CSV and TSV. The header is the first line that has the model's columns."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, reduce
from itertools import compress, islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ortcy._cli.tables.names import Lacking
from ortcy._cli.tables.numbers import decimal_mark, is_number
from ortcy._cli.tables.reader import BATCH_BYTES, Batch, Cells
from ortcy._cli.tables.text import TextReader, decoded, encoded
from ortcy._cli.terminal import count

_DELIMITERS = {"csv": ",;\t|", "tsv": "\t,;|"}
_HEAD_LINES = 100
_EMPTY_IS_NULL = {"null_values": [""], "strings_can_be_null": True}
_LINE = re.compile(r"(?=[\s\S])([^\r\n]*)(?:\r?\r?\n|\r)?")
_TOTAL = re.compile(r'(?i)[" ]*((grand )?totals?|sum)[" :]*[,;\t|]')


@cache
def _field(delimiter: str) -> re.Pattern[str]:
    """A field is quoted only if it also ends in a quote. Any other quote is text."""
    mark, spaces = re.escape(delimiter), " *" * (delimiter != " ")
    quoted = rf'{spaces}"([^"]*(?:""[^"]*)*)"{spaces}'
    return re.compile(rf"(?:{quoted}|([^\r\n{mark}]*))(?:({mark})|\r?\r?\n|\r|\Z)")


def _split(text: str, line: re.Match[str], delimiter: str, stop: int) -> tuple[list[str], int]:
    """Return the fields and the end of the record that begins with `line`, by `stop` at most."""
    if '"' not in line[1]:
        return line[1].split(delimiter), line.end()
    cells = []
    for field in _field(delimiter).finditer(text, line.start(), stop):
        cells.append(field[2] if field[1] is None else field[1].replace('""', '"'))
        if not field[3]:
            break
    return cells, field.end()


class DelimitedReader(TextReader):
    def _candidates(self, head: str) -> Iterator[tuple[int, str, list[str], int]]:
        """Yield each way to read a line as the header: its index, delimiter, cells and end."""
        delimiters = self.options.delimiter or _DELIMITERS[self.form.kind]
        for index, line in enumerate(islice(_LINE.finditer(head), _HEAD_LINES)):
            splits = [(mark, *_split(head, line, mark, len(head))) for mark in delimiters]
            splits.sort(key=lambda split: -len(split[1]))
            if any(map(str.strip, splits[0][1])) or (line[1] and self.options.header is False):
                yield from ((index, *split) for split in splits)
                if self.options.header is False:
                    return

    def read_header(self) -> None:
        head = decoded(next(self.chunks(BATCH_BYTES), b""))
        nearest, first_index = Lacking("it is empty", -1), None
        # Where any one column will do, a wrong delimiter or a row of data would do as well.
        is_lax = not self.wanted.names and self.wanted.count < 2
        for index, delimiter, cells, end in islice(self._candidates(head), 1 if is_lax else None):
            first_index = index if first_index is None else first_index
            if self.options.header is False:
                end, cells = 0, [str(number + 1) for number in range(len(cells))]
            try:
                self.places = self.wanted.places_in(cells)
            except Lacking as error:
                if error.found > nearest.found:
                    nearest, nearest_line = error, ("".join(cells), f"line {index + 1}")
                if not self.wanted.names and sum(map(bool, cells)) > max(self.wanted.count, 2):
                    break  # a row below, with some cells empty, must not pass for the header
                continue
            self.header, self._delimiter, self.start = cells, delimiter, len(encoded(head[:end]))
            self.line = 1 + len(_LINE.findall(head, 0, end))
            if index > first_index:
                self.notes["above the header did not belong to the table"] = index
            # The rows need not have the nameless columns that end the header.
            self._width = 1 + max(self.places.all + [i for i, x in enumerate(cells) if x.strip()])
            by_position = not self.wanted.names and self.options.header is None
            if by_position and any(is_number(cells[i]) for i in self.places.features):
                advice = "it may be the header or the first row; give --header or --no-header"
                raise ValueError(f"line {index + 1} has numbers, so {advice}")
            return
        if nearest.found >= 0:
            self.check_text(*nearest_line)
        raise nearest

    def parse_chunk(self, content: bytes) -> list[Cells] | None:
        if b'"' in content:
            mark = rf"\x{ord(self._delimiter):02x}"
            field = rf'("([^"\r\n]|"")*"| *([^ "\r\n{mark}][^\r\n{mark}]*)?)'
            pattern = rf"^({field}[\r\n{mark}])*{field}$"
            if not pc.match_substring_regex(pa.scalar(content), pattern).as_py():
                return None
        types = {f"f{index}": pa.string() for index in self.places.all}
        names = [f"f{index}" for index in range(len(self.header))]
        table = pa.csv.read_csv(
            pa.BufferReader(content),
            pa.csv.ReadOptions(use_threads=False, block_size=len(content) + 1, column_names=names),
            pa.csv.ParseOptions(delimiter=self._delimiter, ignore_empty_lines=False),
            pa.csv.ConvertOptions(column_types=types, include_columns=types, **_EMPTY_IS_NULL),
        )
        columns = [table[f"f{index}"].combine_chunks() for index in self.places.all]
        are_empty = all(x.null_count for x in columns) and reduce(pc.and_, map(pc.is_null, columns))
        return None if are_empty and are_empty.true_count else columns

    def _count_numbers(self, text: str, line: re.Match[str]) -> int:
        """Count the model's numbers in a line, taken as a row; -1 if its fields do not fit."""
        cells, _ = _split(text, line, self._delimiter, line.end())
        indices = compress(self.places.features, self.are_numbers)
        return sum(is_number(cells[index]) for index in indices) if self._fits(cells) else -1

    def _fits(self, cells: list[str]) -> bool:
        return len(cells) >= self._width and not "".join(cells[len(self.header) :]).strip()

    def records(self, text: str) -> Iterator[tuple[Any, int]]:
        end, end_of_data = 0, len(text.rstrip(self._delimiter + '" \t\r\n'))
        while line := _LINE.match(text, end):
            cells, end = _split(text, line, self._delimiter, len(text))
            if end > line.end():  # two stray quotes must not swallow the rows between them
                lines = _LINE.finditer(text, line.start(), end)
                *_, second, _ = sorted([-1, *(self._count_numbers(text, x) for x in lines)])
                if second >= (0 if self._delimiter == "\t" else 2):
                    cells, end = _split(text, line, self._delimiter, line.end())
                    self.notes["had a stray quote, which was read as text"] += 1
                elif second >= 0:
                    self.notes["had lines in quotes that look like rows, and stayed one"] += 1
            if self._delimiter == "\t" and not self._fits(cells):  # TSV need not quote at all
                cells, end = line[1].split("\t"), line.end()
            is_last = line.end() == len(text) and self._delimiter != "\t"
            if is_last and cells[-1].startswith('"') and line[1].count('"') % 2:
                raise ValueError(f"line {self.line:,}: the file ends before a quote is closed")
            if not line[1].strip(self._delimiter + '" \t') and not "".join(cells).strip():
                is_row = self._fits(cells)
                if not is_row or line.start() >= end_of_data:
                    self.notes["at the end had no values, and got no prediction"] += is_row
                    yield None, end
                    continue
                self.notes["had no values, and got the prediction for missing ones"] += 1
            yield self._checked(cells), end

    def _checked(self, cells: list[str]) -> list[str | None]:
        if not self._fits(cells):
            raise ValueError(
                f"line {self.line:,} has {count(len(cells), 'field')}, and the table "
                f"{len(self.header)}: {self._delimiter.join(cells)!r:.80}; remove the line, or "
                f"put each field that holds {self._delimiter!r} in quotes"
            )
        if len(cells) > len(self.header):
            self.notes["ended in more empty fields than the header has"] += 1
        for index in () if "".join(cells).isascii() else self.places.all:
            self.check_text(cells[index], f"line {self.line:,}, column {self.header[index]!r}")
        return [cells[index] or None for index in self.places.all]

    def columns_of(self, records: Any) -> list[Cells]:
        return [pa.array(values, pa.string()) for values in zip(*records, strict=True)]

    def batches(self) -> Iterator[Batch]:
        is_settled, mark = self.options.decimal or self.options.thousands in (".", ","), ""
        names = [self.header[index] for index in self.places.features]
        for batch in super().batches():
            if not (is_settled or mark):
                numbers = dict(compress(zip(names, batch.columns, strict=False), self.are_numbers))
                mark = decimal_mark(batch, numbers, prefers_point=self._delimiter != ";")
            yield replace(batch, decimal=mark)
        if total := _TOTAL.match(decoded(self.last_chunk).rstrip(",;| \t\r\n").rpartition("\n")[2]):
            self.notes[f"at the end began with {total[1]!r}, and was read as data"] = 1
