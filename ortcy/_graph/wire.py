"""Writes ONNX's messages in protobuf's wire format.

The package onnx is slow to import, and would copy a forest's arrays six times on their way into
one node. A message is a list of pieces here, and is copied once, when the pieces are joined.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ortcy._dtypes import Array, code_of

Message = list[bytes | memoryview]
# AttributeProto's types and fields, by the Python type of the value.
_FLOAT, _INT, _STRING, _TENSOR, _INTS = 1, 2, 3, 4, 7


def _varint(number: int) -> bytes:
    number &= 2**64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def encoded(field: int, value: int | bytes | str) -> bytes:
    """Encodes one field that holds an integer, a text or a serialized message."""
    if isinstance(value, int):
        return _varint(field << 3) + _varint(value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(field << 3 | 2) + _varint(len(data)) + data


def nested(field: int, message: Message) -> Message:
    return [_varint(field << 3 | 2) + _varint(sum(map(len, message))), *message]


def _tensor(array: Array) -> Message:
    head = [*(encoded(1, extent) for extent in array.shape), encoded(2, code_of(array.dtype))]
    if array.dtype.kind == "O":
        return [b"".join([*head, *(encoded(6, text) for text in array.ravel().tolist())])]
    return [*head, *nested(9, [np.ascontiguousarray(array).reshape(-1).view(np.uint8).data])]


def _attribute(name: str, value: Any) -> Message:
    body: Message
    if isinstance(value, np.ndarray):
        kind, body = _TENSOR, nested(5, _tensor(value))
    elif isinstance(value, str | bytes):
        kind, body = _STRING, [encoded(4, value)]
    elif isinstance(value, float):
        kind, body = _FLOAT, [_varint(2 << 3 | 5), np.float32(value).tobytes()]
    elif isinstance(value, Iterable):
        kind, body = _INTS, [b"".join(encoded(8, int(item)) for item in value)]
    else:
        kind, body = _INT, [encoded(3, int(value))]
    return [encoded(1, name), *body, encoded(20, kind)]


def node(
    op_type: str,
    inputs: Sequence[str],
    outputs: Sequence[str],
    name: str,
    domain: str,
    attributes: dict[str, Any],
) -> Message:
    """Returns a NodeProto. Arrays become tensors, and other sequences lists of integers."""
    message: Message = [encoded(1, x) for x in inputs]
    message += [*(encoded(2, x) for x in outputs), encoded(3, name), encoded(4, op_type)]
    for key, value in attributes.items():
        message += nested(5, _attribute(key, value))
    return [*message, encoded(7, domain)]


def _axis(size: int | str | None) -> bytes:
    return b"" if size is None else encoded(2 if isinstance(size, str) else 1, size)


def tensor_info(name: str | bytes, element: int, shape: Sequence[int | str | None] | None) -> bytes:
    """Returns a ValueInfoProto. None stands for an open extent, or for an open shape."""
    axes = b"".join(encoded(1, _axis(size)) for size in shape or ())
    tensor = encoded(1, element) + (b"" if shape is None else encoded(2, axes))
    return encoded(1, name) + encoded(2, encoded(1, tensor))
