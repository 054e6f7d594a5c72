"""Reads a library's file strictly: a field that no importer knows could change the answers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy.errors import ModelError, OrtError

_REQUIRED: Any = object()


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
        held = self.get(name, default)
        try:
            given = np.array(held.split(), dtype) if isinstance(held, str) else np.asarray(held)
            is_exact = np.dtype(dtype).kind == "f" or given.dtype.kind != "f" or not given.size
            if given.ndim == 1 and given.dtype.kind in "biuf" and is_exact:
                return given.astype(dtype)
        except (OverflowError, ValueError):
            pass
        raise ModelError(f"{self.path}.{name} is not a list of the numbers that it should hold")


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
    ) as error:
        raise ModelError(
            f"cannot convert {name}: it is damaged, or laid out as ortcy does not expect "
            f"({type(error).__name__}: {error!s:.200})"
        ) from error
