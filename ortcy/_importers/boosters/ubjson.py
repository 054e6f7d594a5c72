"""Universal Binary JSON, as XGBoost writes it. A typed array becomes a numpy array."""

from typing import Any

import numpy as np

from ortcy.errors import ModelError

_CODES = {"i": "i1", "U": "u1", "I": "i2", "l": "i4", "L": "i8", "d": "f4", "D": "f8"}
_NUMBERS = {ord(marker): np.dtype(f">{code}") for marker, code in _CODES.items()}
_CONSTANTS = {ord("T"): True, ord("F"): False, ord("Z"): None}
_DEEPEST = 32


class _Reader:
    def __init__(self, content: bytes) -> None:
        self._content, self.position = content, 0

    def _fault(self, cause: str) -> ModelError:
        return ModelError(f"it is damaged at byte {self.position:,}: {cause}")

    def _take(self, size: int) -> bytes:
        if size > len(self._content) - self.position:
            raise self._fault("it ends too soon")
        self.position += size
        return self._content[self.position - size : self.position]

    def _skips(self, marker: bytes) -> bool:
        is_next = self._content.startswith(marker, self.position)
        self.position += is_next
        return is_next

    def _number_type(self) -> np.dtype[Any]:
        if (dtype := _NUMBERS.get(self._take(1)[0])) is None:
            raise self._fault("a number is expected")
        return dtype

    def _count(self) -> int:
        dtype = self._number_type()
        count = int.from_bytes(self._take(dtype.itemsize), "big")
        if dtype.kind == "f" or count > len(self._content) - self.position:
            raise self._fault("a length is beyond the file's end")
        return count

    def _text(self) -> str:
        return self._take(self._count()).decode()

    def _array(self, depth: int) -> Any:
        if self._skips(b"$"):
            dtype = self._number_type()
            if not self._skips(b"#"):
                raise self._fault("a typed array has no length")
            return np.frombuffer(self._take(self._count() * dtype.itemsize), dtype)
        if self._skips(b"#"):
            return [self.value(depth) for _ in range(self._count())]
        items = []
        while not self._skips(b"]"):
            items.append(self.value(depth))
        return items

    def value(self, depth: int = 0) -> Any:
        if depth > _DEEPEST:
            raise self._fault("it is nested too deeply")
        if self._skips(b"["):
            return self._array(depth + 1)
        if self._skips(b"S"):
            return self._text()
        if self._skips(b"{"):
            entries = {}
            while not self._skips(b"}"):
                key = self._text()
                entries[key] = self.value(depth + 1)
            return entries
        marker = self._take(1)[0]
        if marker in _CONSTANTS:
            return _CONSTANTS[marker]
        self.position -= 1
        dtype = self._number_type()
        return np.frombuffer(self._take(dtype.itemsize), dtype).item()


def loads(content: bytes) -> Any:
    return _Reader(content).value()
