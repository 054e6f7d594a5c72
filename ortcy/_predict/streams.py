"""Data that comes in pieces: a polars LazyFrame, or an Arrow stream."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._values.frames import library_of
from ortcy.errors import InputError

# Where the model's columns are among some names.
Finder = Callable[[Sequence[str]], list[int]]
_PIECE_ROWS = 1 << 16


@cache
def is_stream(kind: type) -> bool:
    """Frames and columns that lie in memory offer an Arrow stream too, and are read in place."""
    if library_of(kind) == "polars":
        return hasattr(kind, "collect_schema") and not hasattr(kind, "__len__")
    is_in_memory = library_of(kind) and hasattr(kind, "__len__")
    return hasattr(kind, "__arrow_c_stream__") and not is_in_memory


def _pieces(stream: Any, find: Finder | None) -> Iterator[Any]:
    """Ends with a piece of no rows, which gives an empty stream's answer its shape."""
    if library_of(type(stream)) == "polars":  # type: ignore[arg-type, unused-ignore]
        import polars

        if find:  # so that polars reads no other column
            stream = stream.select(polars.nth(find(stream.collect_schema().names())))
        yield from stream.collect_batches(chunk_size=_PIECE_ROWS)
        yield polars.DataFrame(schema=stream.collect_schema())
        return
    import pyarrow

    reader = pyarrow.RecordBatchReader.from_stream(stream)
    yield from reader
    yield reader.schema.empty_table()


def answer_in_pieces(
    answer: Callable[[Any], list[Array]], stream: Any, find: Finder | None
) -> list[Array]:
    parts, rows, piece = [], 0, None
    for piece in _pieces(stream, find):
        try:
            parts += [answer(piece)] if len(piece) else []
        except InputError as error:
            raise InputError(f"in the piece that begins at row {rows:,}: {error}") from None
        rows += len(piece)
    return list(map(np.concatenate, zip(*parts, strict=True))) if parts else answer(piece)
