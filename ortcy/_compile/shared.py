"""Lets the programs of one model, for inputs of different dtypes, share their forests' engines."""

import os
from dataclasses import fields
from typing import Any

import numpy as np

from ortcy._ir.forest import Forest


def _are_equal(first: Any, second: Any) -> bool:
    if first is second or not isinstance(first, np.ndarray):
        return bool(first is second or first == second)
    return first.dtype == second.dtype and np.array_equal(first, second, first.dtype.kind == "f")


def _are_stored_alike(first: Forest, second: Forest) -> bool:
    names = (field.name for field in fields(Forest) if field.name != "leaves")
    return all(_are_equal(getattr(first, name), getattr(second, name)) for name in names)


class SharedForests:
    """Remembers the forests that programs have stored, so that later ones can refer to them.

    A later program loads only while a session of the one that stored the forest is alive.
    """

    def __init__(self) -> None:
        self._forests: dict[str, Forest] = {}  # by token

    def attributes(self, forest: Forest) -> dict[str, Any]:
        """What a program stores: the forest and a new token, or just the token that it has."""
        if not len(forest.modes):  # the thresholds tell the kernel which dtypes it must serve
            return forest.attributes()
        for token, known in self._forests.items():
            if _are_stored_alike(forest, known):
                return {"token": token}
        token = os.urandom(16).hex()
        self._forests[token] = forest
        return forest.attributes() | {"token": token}
