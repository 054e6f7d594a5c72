"""Reads a library's file strictly: a field that no importer knows could change the answers."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.boosters.decimals import read_decimals
from ortcy.errors import ModelError, OrtError

_REQUIRED: Any = object()


def unknown_release(library: str, release: str) -> ModelError:
    return ModelError(
        f"it is from a release of {library} that this ortcy does not know ({release:.40}); "
        "upgrade ortcy, or train with an earlier release of the library"
    )


def _not_numbers(path: str) -> ModelError:
    return ModelError(f"{path} is not a list of the numbers that it should hold")


def _as_numbers(items: Any, dtype: Any, path: str) -> Array:
    try:
        if isinstance(items, str):
            items = read_decimals([items], np.dtype(dtype).kind != "f")[0]
        array = np.asarray(items)
        is_exact = np.dtype(dtype).kind == "f" or array.dtype.kind != "f" or not array.size
        if array.ndim == 1 and array.dtype.kind in "biuf" and is_exact:
            return array.astype(dtype, copy=False)
    except (OverflowError, ValueError):
        pass
    raise _not_numbers(path)


def _concatenated(arrays: list[Array]) -> Array:
    """Joins the bytes if it can, which is quicker than swapping each array's in turn."""
    first = arrays[0].dtype
    if first.isnative or any(array.dtype is not first for array in arrays):
        return np.concatenate(arrays)
    return np.frombuffer(b"".join(arrays), first)  # type: ignore[arg-type]


class Fields:
    """An object of a document. `known` lists, with spaces between, all fields that it may have."""

    def __init__(self, entries: Any, path: str, known: str) -> None:
        if not isinstance(entries, dict):
            raise ModelError(f"{path} is not an object")
        if unknown := entries.keys() - known.split():
            raise ModelError(
                f"{path} has the field {min(unknown)!r:.80}, which this ortcy does not know; "
                "upgrade ortcy, or train with an earlier release of the library"
            )
        self._entries, self.path = entries, path

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    def get(self, name: str, default: Any = _REQUIRED) -> Any:
        if default is _REQUIRED and name not in self._entries:
            raise ModelError(f"{self.path} lacks the field {name!r}")
        return self._entries.get(name, default)

    def child(self, name: str, known: str) -> "Fields":
        return Fields(self.get(name), f"{self.path}.{name}", known)

    def children(self, name: str, known: str) -> Iterator["Fields"]:
        for index, entries in enumerate(self.get(name)):
            yield Fields(entries, f"{self.path}.{name}[{index}]", known)

    def numbers(self, name: str, dtype: Any, default: Any = _REQUIRED) -> Array:
        """A list of numbers, or a text of them with spaces between."""
        return _as_numbers(self.get(name, default), dtype, f"{self.path}.{name}")


class Records:
    """A list of objects with the same fields, such as trees, which is read a field at a time."""

    def __init__(self, entries: list[Any], path: str, known: str) -> None:
        self._entries, self._path, self._known = entries, path, known
        names = set(known.split())
        for index, record in enumerate(entries):
            if not (isinstance(record, dict) and names.issuperset(record)):
                self[index]  # which raises

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, index: int) -> Fields:
        return Fields(self._entries[index], f"{self._path}[{index}]", self._known)

    def __contains__(self, name: str) -> bool:
        """Whether any record has this field."""
        return any(name in record for record in self._entries)

    def each(self, name: str, default: Any = None) -> list[Any]:
        return [record.get(name, default) for record in self._entries]

    def counted(self, name: str, dtype: Any) -> tuple[Array, Array]:
        """Returns the numbers of all records end to end, and how many each has, which may be 0."""
        parts, path = self.each(name, ""), f"{self._path}[...].{name}"
        kinds = set(map(type, parts))
        if kinds <= {str}:
            try:
                numbers, lengths = read_decimals(parts, np.dtype(dtype).kind != "f")
            except ValueError:
                raise _not_numbers(path) from None
            return numbers.astype(dtype, copy=False), lengths
        joined = _concatenated(parts) if kinds == {np.ndarray} else list(chain(*parts))
        return _as_numbers(joined, dtype, path), np.fromiter(map(len, parts), np.int64, len(parts))

    def joined(self, name: str, dtype: Any, lengths: Array) -> Array:
        """Returns those numbers, of which each record must have its entry of `lengths`."""
        numbers, actual = self.counted(name, dtype)
        if len(wrong := np.flatnonzero(actual != lengths)):
            raise ModelError(f"{self._path}[{wrong[0]}].{name} is missing or has a wrong length")
        return numbers


class Cursor:
    """Reads the little-endian numbers of a binary file in their order, and never past its end."""

    def __init__(self, content: bytes, position: int = 0) -> None:
        self._content, self._position = memoryview(content), position

    def take(self, size: int) -> memoryview:
        start, self._position = self._position, self._position + size
        if size < 0 or self._position > len(self._content):
            raise ModelError(f"it is cut short, or damaged before byte {start:,}")
        return self._content[start : self._position]

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(f"<{layout}", self.take(struct.calcsize(f"<{layout}")))

    def array(self, dtype: Any, count: int) -> Array:
        return np.frombuffer(self.take(np.dtype(dtype).itemsize * count), dtype)


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Names the model in each error, and takes any failure to read it for damage."""
    try:
        with np.errstate(all="ignore"):
            yield
    except ModelError as error:
        raise ModelError(f"cannot convert {name}: {error}") from error.__cause__
    except OrtError:
        raise
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
        struct.error,
    ) as error:
        raise ModelError(
            f"cannot convert {name}: it is damaged, or laid out as ortcy does not expect "
            f"({type(error).__name__}: {error!s:.200})"
        ) from error
