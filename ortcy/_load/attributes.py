"""Reads the long lists among a tree node's attributes from the model's bytes, with numpy.

ONNX's writers put a tag before each item of a list. Any other layout raises ValueError.
"""

from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._load import scan

# AttributeProto's types, and the fields that hold their values.
_INT, _STRING, _FLOATS, _INTS, _STRINGS = 2, 3, 6, 7, 8
_INT_FIELD, _STRING_FIELD, _STRINGS_FIELD = 3, 4, 9
_FLOAT_TAG, _INTEGER_TAG, _STRING_TAG, _TYPE_TAG = 0x3D, 0x40, b"\x4a", b"\xa0\x01"
_MODES = [b"LEAF", *(b"BRANCH_" + x for x in (b"LEQ", b"LT", b"GTE", b"GT", b"EQ", b"NEQ"))]


def expect(holds: Any) -> None:
    if not holds:
        raise ValueError("the model is not laid out in the usual way")


def _integers(body: bytes) -> Array:
    data = np.frombuffer(body, np.uint8)
    ends = np.flatnonzero(data < 128)  # of the tags, and of the numbers between them
    tags, lasts = ends[0::2], ends[1::2]
    expect(np.array_equal(np.r_[0, lasts + 1], np.r_[tags, len(data)]))
    expect((data[tags] == _INTEGER_TAG).all())
    values = (data[tags + 1] & 127).astype(np.int64)
    longer = np.flatnonzero(lasts > tags + 1)
    for size in range(1, 10):
        positions = tags[longer] + 1 + size
        values[longer] |= (data[positions] & 127).astype(np.int64) << 7 * size
        longer = longer[lasts[longer] > positions]
    expect(not len(longer))
    return values


def _floats(body: bytes) -> Array:
    items = np.frombuffer(body, [("tag", "u1"), ("value", "<f4")])
    expect((items["tag"] == _FLOAT_TAG).all())
    return items["value"].astype(np.float32)


def _modes(body: bytes) -> bytes:
    """Joins the modes by commas. The kernel's reader refuses whatever else is left."""
    expect(b"," not in body and body.startswith(_STRING_TAG))
    for mode in _MODES:
        body = body.replace(_STRING_TAG + bytes([len(mode)]) + mode, b"," + mode)
    return body[1:]


def read_attribute(content: scan.Content, start: int, end: int) -> tuple[str, Any]:
    """Returns the name, and the value as `CheckedEnsemble` takes it, or a list of texts."""
    field, first, last = next(scan.fields(content, start, end), (0, 0, 0))
    expect(field == 1 and first == start + 2 and last <= end - 3)
    expect(content[end - 3 : end - 1] == _TYPE_TAG)
    name, kind, body = content[first:last].decode(), content[end - 1], content[last : end - 3]
    if kind in (_FLOATS, _INTS):
        return name, _floats(body) if kind == _FLOATS else _integers(body)
    if kind == _STRINGS and name == "nodes_modes":
        return name, _modes(body)
    ((field, items),) = scan.entries(body, 0, len(body)).items()
    if (kind, field) == (_INT, _INT_FIELD):
        return name, np.array(items[-1:], np.int64)
    texts = [body[slice(*span)] for span in map(tuple, items)]
    if (kind, field) == (_STRING, _STRING_FIELD):
        return name, texts[-1]
    expect((kind, field, name) == (_STRINGS, _STRINGS_FIELD, "classlabels_strings"))
    return name, texts
