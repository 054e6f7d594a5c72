"""Data that comes in pieces: a polars LazyFrame, or an Arrow stream."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ortcy._values.frames import library_of

# Gives the indices of the model's columns among some names.
Finder = Callable[[Sequence[str]], list[int]]
_PIECE_ROWS = 1 << 16


def pieces_of(stream: Any, find: Finder | None) -> Iterator[Any]:
    """Yields frames. The last has no rows, and gives an empty stream's answer its shape."""
    if library_of(type(stream)) == "polars":  # type: ignore[arg-type, unused-ignore]
        import polars

        if find:  # so that polars reads no other column
            stream = stream.select(polars.nth(find(stream.collect_schema().names())))
        if hasattr(stream, "collect_batches"):
            yield from stream.collect_batches(chunk_size=_PIECE_ROWS)
        else:  # polars 1.33
            yield stream.collect()
        yield polars.DataFrame(schema=stream.collect_schema())
        return
    import pyarrow

    reader = pyarrow.RecordBatchReader.from_stream(stream)
    yield from reader
    yield reader.schema.empty_table()
