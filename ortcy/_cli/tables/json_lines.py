"""Reads JSON Lines.

Arrow's own reader gives a column one type, and takes a respelt key for a missing value.
"""

import json
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any

import pyarrow as pa

from ortcy._cli.tables.names import find
from ortcy._cli.tables.reader import BATCH_BYTES, Batch, Cells, TextReader

_HEAD_RECORDS = 10_000
_MOST_LAYOUTS = 1000


class _Number(str):
    """As the file spells it."""

    __slots__ = ()


_DECODER = json.JSONDecoder(parse_float=_Number, parse_int=_Number, parse_constant=float)


def _as_json(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_as_json, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{_as_json(k)}:{_as_json(v)}" for k, v in value.items()) + "}"
    return value if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)


def _as_text(value: Any) -> str | None:
    if value is None or value != value:  # Python writes a missing text as NaN
        return None
    return value if isinstance(value, str) else _as_json(value)


def _texts(values: tuple[Any, ...]) -> Cells:
    try:
        return pa.array(values, pa.string())
    except pa.ArrowTypeError:
        return pa.array(map(_as_text, values), pa.string())


def _categories(values: tuple[Any, ...]) -> Cells:
    """Booleans keep their type, as models differ in how they spell them."""
    if all(value is None or isinstance(value, bool) for value in values):
        return pa.array(values, pa.bool_())
    return _texts(values)


class JsonLinesReader(TextReader):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        keys: dict[str, Any] = {}
        with closing(self._records()) as records:
            for _, record, _ in islice(records, _HEAD_RECORDS):
                keys |= record
                if self.wanted.names and keys.keys() >= {*self.wanted.names, *self.wanted.kept}:
                    break
        if not keys:
            raise ValueError("it is empty")
        self.header = list(keys)
        self.places = self.wanted.places_in(self.header)

    def _records(self) -> Any:
        """Each one's line, its object, and its size."""
        self._file, content = self.open_bytes()
        with self.text_of(content) as text:
            for number, line in enumerate(text, 1):
                if line.isspace():
                    continue
                if not line.isascii():
                    self.check_text(line, f"line {number:,}")
                try:
                    record = _DECODER.decode(line)
                except json.JSONDecodeError as error:
                    raise ValueError(
                        f"line {number:,}, character {error.pos + 1}: {error.msg}; "
                        "JSON Lines has one whole object on each line"
                    ) from None
                except RecursionError:
                    raise ValueError(f"line {number:,} is nested too deeply") from None
                if not isinstance(record, dict):
                    raise ValueError(f"line {number:,} is not an object, as JSON Lines has on each")
                yield number, record, len(line)

    def _rows(self) -> Iterator[tuple[list[Any], int]]:
        names = [self.header[place] for place in self.places.features + self.places.kept]
        others = [name for name in self.header if name not in names] + self.wanted.unread
        layouts: dict[tuple[str, ...], list[str | None]] = {}
        for _, record, size in self._records():
            given = tuple(record)
            if (keys := layouts.get(given)) is None:
                if len(layouts) > _MOST_LAYOUTS:
                    layouts.clear()
                places = find(names, given, others)
                keys = layouts[given] = [given[places[n]] if n in places else None for n in names]
            yield list(map(record.get, keys)), size

    def batches(self, are_numbers: list[bool]) -> Iterator[Batch]:
        rows: list[list[Any]] = []
        first = held = 0
        for row, size in self._rows():
            if held > BATCH_BYTES // 2:
                yield self._batch(first, rows, are_numbers, self._file.tell() / self._file.size())
                first, rows, held = first + len(rows), [], 0
            rows.append(row)
            held += size + len(row)
        yield self._batch(first, rows, are_numbers, 1)

    def _batch(
        self, first: int, rows: list[list[Any]], are_numbers: list[bool], share: float
    ) -> Batch:
        columns, count = list(zip(*rows, strict=True)), len(self.places.features)
        kept = [pa.array(map(_as_json, values), pa.string()) for values in columns[count:]]
        kept = [pa.ExtensionArray.from_storage(pa.json_(), texts) for texts in kept]
        pairs = zip(columns[:count], are_numbers, strict=True)
        features = [_texts(own) if is_number else _categories(own) for own, is_number in pairs]
        return Batch(first, features, kept, share, self.options.decimal or ".")

    def where(self, row: int) -> str:
        with closing(self._records()) as records:
            return f"line {next(islice(records, row, None))[0]:,}"
