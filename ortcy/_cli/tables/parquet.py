"""Reads a Parquet file, or a folder of them as Spark, DuckDB and pandas write it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from ortcy._cli.tables.reader import Batch, Reader, batch_bytes

_MOST_ROWS = 1 << 15
# With these buffers, memory does not grow with the size of a row group.
_BUFFERS = {"buffer_size": 1 << 16, "pre_buffer": False}


def _parts(path: Path, partition: dict[str, Any]) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yield each file in order, with the values that its folders give it, as in `city=Oslo`."""
    if path.name == "_delta_log":
        raise ValueError("a Delta table keeps the files of deleted rows; export it as Parquet")
    for child in sorted(path.iterdir()):
        key, equals, text = map(unquote, child.name.partition("="))
        value = pa.scalar(None if text == "__HIVE_DEFAULT_PARTITION__" else text, pa.string())
        if equals and child.is_dir():
            yield from _parts(child, partition | {key: value})
        elif key == "_delta_log" or not key.startswith((".", "_")):
            yield from _parts(child, partition) if child.is_dir() else [(child, partition)]


class ParquetReader(Reader):
    def read_header(self) -> None:
        root, wanted, kept = Path(self.path), self.wanted, []
        self._parts: list[tuple[str, str, list[str], dict[str, Any]]] = []
        for path, partition in _parts(root, {}) if root.is_dir() else [(root, {})]:
            label = f"{path.relative_to(root)}: " * (path != root)
            try:
                schema = pq.read_schema(pa.OSFile(str(path)))
                added = {key: x for key, x in partition.items() if key not in schema.names}
                fields = [*schema, *(pa.field(key, pa.string()) for key in added)]
                # Neither the index of a pandas frame nor a folder's name is a feature by position.
                index = (schema.pandas_metadata or {}).get("index_columns", [])
                index = [name for name in index if isinstance(name, str)]  # a range has no column
                hidden = set() if wanted.names else {*index, *added} - {*wanted.kept}
                header = ["" if field.name in hidden else field.name for field in fields]
                places = wanted.places_in(header)
            except ValueError as error:
                raise ValueError(f"{label}{error}") from None
            if not self._parts:  # the other files may have these columns in another order
                self.header, self.places = header, places
                wanted = replace(wanted, names=wanted.names or [header[i] for i in places.features])
            self._parts.append((str(path), label, [header[i] for i in places.all], added))
            kept.append(pa.schema((str(n), fields[i].type) for n, i in enumerate(places.kept)))
        if not self._parts:
            raise ValueError("it has no Parquet files")
        self._kept_types = pa.unify_schemas(kept, promote_options="permissive").types

    def batches(self) -> Iterator[Batch]:
        count = len(self.are_numbers)
        for done, (path, label, names, added) in enumerate(self._parts):
            texts = {*names} - {*compress(names, self.are_numbers), *names[count:]}
            with pa.OSFile(path) as source:
                schema = pq.read_schema(source)
                coded = [x.name for x in schema if x.name in texts and not x.type.num_fields]
                file = pq.ParquetFile(source, read_dictionary=coded, **_BUFFERS)
                total, end = file.metadata.num_rows, 0
                groups = map(file.metadata.row_group, range(file.num_row_groups))
                row_bytes = sum(group.total_byte_size for group in groups) // max(total, 1)
                size = 1 + 2 * batch_bytes(len(names)) // max(row_bytes, 8 * len(names))
                batches = file.iter_batches(min(size, _MOST_ROWS), columns={*names} - {*added})
                for rows in batches if total else [pa.RecordBatch.from_pylist([], schema)]:
                    start, end, n = end, end + len(rows), len(rows)
                    cells = [pa.repeat(added[x], n) if x in added else rows[x] for x in names]
                    cells[count:] = map(pa.Array.cast, cells[count:], self._kept_types)
                    share = (done + end / max(total, 1)) / len(self._parts)
                    yield Batch(cells, range(start + 1, end + 1), f"{label}row", share)
