"""Reads the tables of a FlatBuffer. No offset or length is trusted."""

from struct import Struct, unpack_from
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy.errors import ModelError

_OFFSET, _SIGNED, _SHORT = Struct("<I"), Struct("<i"), Struct("<H")
# Fields may point to the same bytes, so a small file could stand for a huge model.
_MOST_READS = 4


class _Buffer:
    def __init__(self, content: memoryview) -> None:
        self.content, self._budget = content, _MOST_READS * len(content)

    def follow(self, position: int) -> int:
        return position + int(_OFFSET.unpack_from(self.content, position)[0])

    def vector(self, position: int, dtype: np.dtype[Any]) -> Array:
        (count,) = _OFFSET.unpack_from(self.content, position)
        self._budget -= count * dtype.itemsize
        if self._budget < 0 or position + 4 + count * dtype.itemsize > len(self.content):
            raise ModelError("it is damaged: a list is longer than the file allows")
        return np.frombuffer(self.content, dtype, count, position + 4)


class Table:
    """`fields` lists, with spaces between, the names of the schema's fields in their order."""

    def __init__(self, buffer: _Buffer, position: int, fields: str) -> None:
        names, content = fields.split(), buffer.content
        start = position - _SIGNED.unpack_from(content, position)[0]
        if start < 0:
            raise ModelError("it is damaged: a table begins before the file")
        count = max(_SHORT.unpack_from(content, start)[0] // 2 - 2, 0)
        if count > len(names):
            raise ModelError(
                "it is damaged, or has a field that this ortcy does not know; "
                "upgrade ortcy, or train with an earlier release of the library"
            )
        self._buffer, self._position = buffer, position
        # An absent field has the offset 0, or lies beyond the list.
        self._offsets = dict(
            zip(names, unpack_from(f"<{count}H", content, start + 4), strict=False)
        )

    @classmethod
    def root(cls, content: memoryview, fields: str) -> "Table":
        buffer = _Buffer(content)
        return cls(buffer, buffer.follow(0), fields)

    def _target(self, name: str) -> int:
        if not (offset := self._offsets.get(name)):
            raise ModelError(f"it is damaged: a table lacks its field {name!r}")
        return self._buffer.follow(self._position + offset)

    def number(self, name: str, code: str, default: Any = 0) -> Any:
        """`code` is the number's type, as the module `struct` writes it."""
        if not (offset := self._offsets.get(name)):
            return default
        return unpack_from(code, self._buffer.content, self._position + offset)[0]

    def array(self, name: str, dtype: Any) -> Array:
        if not self._offsets.get(name):
            return np.empty(0, dtype)
        return self._buffer.vector(self._target(name), np.dtype(dtype))

    def data(self, name: str) -> bytes:
        """Returns the bytes of a text."""
        return self.array(name, "u1").tobytes()

    def table(self, name: str, fields: str) -> "Table":
        return Table(self._buffer, self._target(name), fields)

    def tables(self, name: str, fields: str) -> list["Table"]:
        offsets = self.array(name, "<u4").tolist()
        first = self._target(name) + 4 if offsets else 0
        return [Table(self._buffer, first + 4 * i + x, fields) for i, x in enumerate(offsets)]
