"""What the readers of CSV and JSON share.

The text is cut into chunks, and Arrow parses each from memory, so no thread of Arrow's outlives the
call. A chunk that Arrow might misread is read a record at a time, which also finds a fault's line.
"""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa

from ortcy._cli.tables.reader import Batch, Cells, Reader, batch_bytes

# A byte that is not UTF-8 becomes a surrogate, which `check_text` reports.
decoded = partial(bytes.decode, errors="surrogateescape")
encoded = partial(str.encode, errors="surrogateescape")


class TextReader(Reader):
    has_lines = True  # False if a chunk may end anywhere
    start = 0  # the number of bytes before the rows
    line = 1  # where the current record begins
    # Parses a row from each line with Arrow, or returns None if that might be wrong.
    parse_chunk: Callable[..., list[Cells] | None]
    # Yields each record with its end in a text, and None for what lies between records.
    records: Callable[..., Iterator[tuple[Any, int]]]
    columns_of: Callable[..., list[Cells]]  # of such records

    def chunks(self, size: int) -> Iterator[bytes]:
        """Yield the rows as UTF-8, in whole lines if they end in line feeds."""
        with pa.OSFile(self.path) as file:
            stream = io.BufferedReader(pa.input_stream(file, self.form.codec))
            is_marked = stream.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            if name := self.options.encoding or ("utf-16" if is_marked else None):
                recoded = pa.transcoding_input_stream(pa.input_stream(stream), name, "utf-8")
                stream = io.BufferedReader(recoded)
            stream.read(self.start + 3 * stream.peek(3).startswith(codecs.BOM_UTF8))
            while chunk := stream.read(size):
                if self.has_lines and (b"\n" in chunk or b"\r" not in chunk):
                    chunk += stream.readline()
                self._share, self.last_chunk = file.tell() / file.size(), chunk
                yield chunk

    def check_text(self, text: str, place: str) -> None:
        if not text.isascii() and re.search("[\udc80-\udcff]", text):
            raise ValueError(f"{place}: it is not UTF-8; give an encoding, as in --encoding cp1252")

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
        chunk = next(chunks, b"")
        while chunk:
            following, line, columns = next(chunks, b""), self.line, None
            if self.has_lines and (chunk.endswith(b"\n") or not following):
                with suppress(ValueError, RecursionError):
                    columns = self.parse_chunk(chunk)
            if columns:
                self.line += len(columns[0])
                yield Batch(columns, range(line, self.line), "line", self._share)
            else:  # its last record may end in the following chunk
                text = decoded(chunk + following)
                rows = [(row, self.line) for row in self.walk(text, len(decoded(chunk)))]
                following = encoded(text[self._end :]) or next(chunks, b"")
                if rows:
                    records, lines = zip(*rows, strict=True)
                    yield Batch(self.columns_of(records), lines, "line", self._share)
            chunk = following
        yield Batch([pa.array([], pa.string())] * len(self.places.all), [], "line", 1)
