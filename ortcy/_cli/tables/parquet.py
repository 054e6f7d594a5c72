"""Reads Parquet."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ortcy._cli.tables.reader import BATCH_BYTES, Batch, Reader

_MOST_ROWS = 1 << 15


class ParquetReader(Reader):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.header = self._schema.names
        # pandas stores a frame's index as columns, which are never features by position.
        index = (self._schema.pandas_metadata or {}).get("index_columns", [])
        named = {*self.wanted.names, *self.wanted.kept}
        visible = ["" if name in index and name not in named else name for name in self.header]
        self.places = self.wanted.places_in(visible)

    @cached_property
    def _schema(self) -> Any:
        with pa.OSFile(self.path) as file:
            return pq.read_schema(file)

    def batches(self, are_numbers: list[bool]) -> Iterator[Batch]:
        features = [self.header[place] for place in self.places.features]
        kept = [self.header[place] for place in self.places.kept]
        names = list(dict.fromkeys(features + kept))
        texts = [n for n, is_number in zip(features, are_numbers, strict=True) if not is_number]
        coded = [name for name in texts if name not in kept and self._is_flat(name)]
        with pa.OSFile(self.path) as source:
            # With these buffers, memory does not grow with the size of a row group.
            file = pq.ParquetFile(
                source, read_dictionary=coded, buffer_size=1 << 16, pre_buffer=False
            )
            total, first = file.metadata.num_rows, 0
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            row_bytes = sum(group.total_byte_size for group in groups) // max(total, 1)
            size = min(_MOST_ROWS, 1 + 2 * BATCH_BYTES // max(row_bytes, 8 * len(names)))
            empty = {name: pa.array([], self._schema.field(name).type) for name in names}
            for rows in file.iter_batches(size, columns=names) if total else [empty]:
                done = first + len(rows[names[0]])
                parts = [rows[name] for name in features], [rows[name] for name in kept]
                yield Batch(first, *parts, done / max(total, 1))
                first = done

    def _is_flat(self, name: str) -> bool:
        return not pa.types.is_nested(self._schema.field(name).type)
