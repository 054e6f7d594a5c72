"""Reads JSON records: one object on each line, or an array of objects."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import groupby
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from ortcy._cli.tables.names import find
from ortcy._cli.tables.reader import BATCH_BYTES, Batch, Cells
from ortcy._cli.tables.text import TextReader, decoded

_BETWEEN = re.compile(r"[\s,\[\]]+")
_FORMS = "give an object for each row, on a line of its own or, up to 2 MB, in an array"


class _Number(str):
    __slots__ = ()  # a number, as the file spells it


_json = partial(pa.ExtensionArray.from_storage, pa.json_())
_DECODER = json.JSONDecoder(parse_float=_Number, parse_int=_Number, parse_constant=float)


def _as_json(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_as_json, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{_as_json(k)}:{_as_json(v)}" for k, v in value.items()) + "}"
    return value if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)


def _texts(values: Any) -> Cells:
    try:  # Python writes a missing text as NaN, which `from_pandas` makes a null
        return pa.array(values, pa.string(), from_pandas=True)
    except pa.ArrowTypeError:
        return _texts([x if isinstance(x, str | None) or x != x else _as_json(x) for x in values])


class JsonReader(TextReader):
    has_lines = False
    _depth = 0  # of the brackets around the records

    def read_header(self) -> None:
        chunks, keys = self.chunks(4 * BATCH_BYTES), dict[str, Any]()
        self.has_lines = not re.match(rb"\s*\[", head := next(chunks, b""))
        names, unread = [*self.wanted.names, *self.wanted.kept], self.wanted.unread
        for record in self.walk(decoded(head + next(chunks, b"")), len(decoded(head))):
            if not keys and record and all(isinstance(x, dict | list) for x in record.values()):
                raise ValueError(f"it has columns in place of rows; {_FORMS}")
            is_new = record.keys() - keys.keys()
            keys |= record
            if is_new and self.wanted.names and find(names, [*keys], unread).keys() == {*names}:
                break
        if not keys:
            raise ValueError("it is empty")
        self.header, self._depth, self.line = list(keys), 0, 1
        self.places = self.wanted.places_in(self.header)
        self._keys = [self.header[index] for index in self.places.all]
        self._match = lru_cache(1000)(partial(find, self._keys, others=[*unread, *record]))

    def parse_chunk(self, content: bytes) -> list[Cells] | None:
        lines = pc.split_pattern(pa.scalar(content.rstrip()).cast(pa.string()), "\n").values
        sample = [json.loads(line) for line in lines[:20].to_pylist()]
        are_floats = self.are_numbers + [False] * len(self.places.kept)
        types = {}
        for key, is_float in zip(self._keys, are_floats, strict=True):
            values = (x[key] for x in sample if isinstance(x, dict) and x.get(key) is not None)
            # Of other numbers than the model's, only whole ones keep their spelling.
            number = pa.float64() if is_float else pa.int64()
            types[key] = {str: pa.string(), bool: pa.bool_()}.get(type(next(values, 0)), number)
        table = pa.json.read_json(
            pa.BufferReader(content),
            pa.json.ReadOptions(use_threads=False, block_size=len(content) + 1),
            pa.json.ParseOptions(pa.schema(types), unexpected_field_behavior="ignore"),
        )
        if len(table) != content.count(b"\n") + (content[-1:] != b"\n"):
            return None
        columns = [table[key].combine_chunks() for key in self._keys]
        for key, cells in zip(self._keys, columns, strict=True):
            if cells.null_count:  # Arrow also gives a null for a key that is absent or respelt
                pattern = rf'"{re.escape(key)}"\s*:\s*null'
                if pc.match_substring_regex(lines.filter(cells.is_null()), pattern).false_count:
                    return None
        count = len(self.places.features)
        kept = [x if x.type == pa.string() else _json(x.cast(pa.string())) for x in columns[count:]]
        return columns[:count] + kept

    def records(self, text: str) -> Iterator[tuple[Any, int]]:
        end = 0
        while end < len(text):
            if between := _BETWEEN.match(text, end):
                self._depth += between[0].count("[") - between[0].count("]")
                yield None, (end := between.end())
                continue
            try:
                start, (record, end) = end, _DECODER.raw_decode(text, end)
            except json.JSONDecodeError as error:
                near = text[max(end, error.pos - 20) : error.pos + 20]
                line = self.line + text.count("\n", end, min(error.pos, len(text.rstrip())))
                raise ValueError(f"line {line:,}: {error.msg}, near {near!r}; {_FORMS}") from None
            except RecursionError:
                raise ValueError(f"line {self.line:,} is nested too deeply") from None
            if not isinstance(record, dict):
                raise ValueError(f"line {self.line:,} has a value by itself; {_FORMS}")
            self.check_text(text[start:end], f"line {self.line:,}")
            yield record, end

    def columns_of(self, records: Any) -> list[Cells]:
        rows: list[list[Any]] = []
        for layout, group in groupby(records, tuple):  # consecutive records with the same keys
            indices, start = self._match(layout), len(rows)
            keys = [layout[indices[key]] if key in indices else None for key in self._keys]
            rows += [list(map(record.get, keys)) for record in group]
            for key in sorted({*self._keys} - {*indices}):
                self.notes[f"lacked the key {key!r}, which counts as missing"] += len(rows) - start
        columns, count = list(zip(*rows, strict=True)), len(self.places.features)
        kept = [_json(pa.array(map(_as_json, values), pa.string())) for values in columns[count:]]
        return [*map(_texts, columns[:count]), *kept]

    def batches(self) -> Iterator[Batch]:
        yield from super().batches()
        if self._depth:
            raise ValueError("its array is not closed, so the file may have been cut short")
