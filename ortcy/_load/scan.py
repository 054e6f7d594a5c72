"""Finds things in a serialized model without parsing it, and without reading its weights.

Parsing needs the package onnx, which is slow to import, and searching a network's weights would
take as long as loading them.
"""

import mmap
import os
from collections.abc import Iterator
from typing import Any

Content = bytes | mmap.mmap
Span = tuple[int, int]

_GRAPH_FIELD, _INITIALIZER_FIELD, _METADATA_FIELD = 7, 5, 14
_TENSOR_NAME, _EXTERNAL_DATA = 8, 13
_FIXED_BYTES = {1: 8, 5: 4}  # by protobuf's wire type
# An entry of TensorProto.external_data, up to the length of its value.
_LOCATION = b"\x0a\x08location\x12"
# In bytes. A longer initializer holds its own values, and a longer string is no path.
_LONGEST_EXTERNAL = 8192


def _varint(content: Content, position: int) -> tuple[int, int]:
    """The number at `position`, and where it ends."""
    value = 0
    for index in range(10):
        byte = content[position + index]
        value |= (byte & 127) << 7 * index
        if byte < 128:
            return value, position + index + 1
    raise ValueError("not protobuf")


def fields(content: Content, position: int, end: int) -> Iterator[tuple[int, int, int]]:
    """The number, start and end of each field of a message that has a length."""
    while position < end:
        key, position = _varint(content, position)
        if key & 7 in _FIXED_BYTES:
            position += _FIXED_BYTES[key & 7]
            continue
        size, position = _varint(content, position)
        if key & 7 == 2:
            yield key >> 3, position, position + size
            position += size
        elif key & 7:
            raise ValueError("ONNX has no such field")


def entries(content: Content, position: int, end: int) -> dict[int, list[Any]]:
    """The fields of a short message by their numbers: an integer, or else the span of the bytes."""
    by_field: dict[int, list[Any]] = {}
    while position < end:
        key, start = _varint(content, position)
        value: Any
        if key & 7 == 0:
            value, position = _varint(content, start)
        elif key & 7 == 2:
            size, start = _varint(content, start)
            value = start, (position := start + size)
        else:
            value = start, (position := start + _FIXED_BYTES[key & 7])
        by_field.setdefault(key >> 3, []).append(value)
    if position > end:
        raise ValueError("a field is longer than its message")
    return by_field


def integers(content: Content, values: list[Any]) -> Iterator[int]:
    """The numbers of a repeated field that `entries` gave, which may be packed."""
    for value in values:
        if isinstance(value, int):
            yield value
            continue
        position, end = value
        while position < end:
            number, position = _varint(content, position)
            yield number


def initializer_spans(content: Content) -> list[Span]:
    """Where the main graph's initializers lie; nowhere, if the bytes are not a model."""
    try:
        return [
            (start, end)
            for field, *graph in fields(content, 0, len(content))
            if field == _GRAPH_FIELD
            for inner, start, end in fields(content, *graph)
            if inner == _INITIALIZER_FIELD and end <= len(content)
        ]
    except (IndexError, ValueError):  # whoever parses it will say what is wrong
        return []


def _entry(content: Content, start: int, end: int) -> tuple[bytes, bytes]:
    """The key and value of a StringStringEntryProto."""
    parts = {field: content[first:last] for field, first, last in fields(content, start, end)}
    return parts.get(1, b""), parts.get(2, b"")


def metadata(content: Content) -> dict[bytes, bytes]:
    spans = fields(content, 0, len(content))
    return dict(_entry(content, *span) for field, *span in spans if field == _METADATA_FIELD)


def initializer_files(content: Content, initializers: list[Span]) -> dict[str, str | None]:
    """The name of each initializer, and its external file if it has one."""
    files = {}
    for span in initializers:
        name, entries = b"", []
        for field, start, end in fields(content, *span):
            if field == _TENSOR_NAME:
                name = content[start:end]
            elif field == _EXTERNAL_DATA:
                entries.append(_entry(content, start, end))
        location = dict(entries).get(b"location")
        files[name.decode("utf-8", "surrogateescape")] = os.fsdecode(location) if location else None
    return files


def spans_between(spans: list[Span], size: int) -> list[Span]:
    starts, ends = [0, *(end for _, end in spans)], [*(start for start, _ in spans), size]
    return list(zip(starts, ends, strict=True))


def external_locations(content: Content, initializers: list[Span]) -> set[str]:
    """The files that tensors name for their data, and perhaps other strings that look like one."""
    locations = set()
    large = [(start, end) for start, end in initializers if end - start > _LONGEST_EXTERNAL]
    for position, end in spans_between(large, len(content)):
        while (position := content.find(_LOCATION, position, end)) >= 0:
            position += len(_LOCATION)
            try:
                size, start = _varint(content, position)
            except (IndexError, ValueError):
                continue
            if size < _LONGEST_EXTERNAL:
                locations.add(os.fsdecode(content[start : start + size]))
    return locations
