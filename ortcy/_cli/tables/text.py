"""What the readers of CSV and JSON share.

The text is cut into chunks, and Arrow parses each from memory, so no thread of Arrow's outlives the
call. A chunk that Arrow might misread is read a record at a time, which also finds a fault's line.
"""

import codecs
import io
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import pyarrow as pa

from ortcy._cli.tables.reader import Batch, Cells, Reader, batch_bytes


class TextReader(Reader):
    has_lines = True  # False if a chunk may end anywhere
    start = 0  # the number of characters before the rows
    line = 1  # where the current record begins
    # Parses a row from each line with Arrow, or returns None if that might be wrong.
    parse_chunk: Callable[..., list[Cells] | None]
    # Yields each record with its end in a text, and None for what lies between records.
    records: Callable[..., Iterator[tuple[Any, int]]]
    columns_of: Callable[..., list[Cells]]  # of such records

    def chunks(self, size: int) -> Iterator[str]:
        """A byte that is not of the encoding becomes a surrogate, which `check_text` reports."""
        with pa.input_stream(pa.OSFile(self.path), self.form.codec) as content:
            is_marked = content.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        name = codecs.lookup(self.options.encoding or ("utf-16" if is_marked else "utf-8")).name
        self._encoding, name = name, "utf-8-sig" if name == "utf-8" else name
        with pa.OSFile(self.path) as file:
            content = pa.input_stream(file, self.form.codec)
            stream = io.TextIOWrapper(content, name, errors="surrogateescape", newline="")
            stream.read(self.start)
            while text := stream.read(size) + (stream.readline() if self.has_lines else ""):
                self._share, self.last_chunk = file.tell() / file.size(), text
                yield text

    def check_text(self, text: str, place: str) -> None:
        if not text.isascii() and len(text.encode(errors="ignore").decode()) < len(text):
            advice = "give the file's encoding, such as --encoding cp1252"
            raise ValueError(f"{place}: it is not {self._encoding}; {advice}")

    def walk(self, text: str, stop: int) -> Iterator[Any]:
        """Yield the records that begin before `stop`, and keep `line` up to date."""
        self._end = 0
        for record, end in self.records(text):
            if record is not None:
                yield record
            span, self._end = (self._end, end), end
            self.line += text.count("\n", *span) or text.count("\r", *span)
            if end >= stop:
                return

    def batches(self) -> Iterator[Batch]:
        chunks = self.chunks(batch_bytes(len(self.header)))
        text = next(chunks, "")
        while text:
            following, line, columns = next(chunks, ""), self.line, None
            with suppress(ValueError, RecursionError):
                columns = self.parse_chunk(text.encode())
            if columns:
                self.line += len(columns[0])
                yield Batch(columns, range(line, self.line), "line", self._share)
            else:  # its last record may end in the following chunk
                rows = [(row, self.line) for row in self.walk(text + following, len(text))]
                following = following[self._end - len(text) :] or next(chunks, "")
                if rows:
                    records, lines = zip(*rows, strict=True)
                    yield Batch(self.columns_of(records), lines, "line", self._share)
            text = following
        yield Batch([pa.array([], pa.string())] * len(self.places.all), [], "line", 1)
