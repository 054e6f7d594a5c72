"""Notices when a global, a closure's variable or a class attribute has changed since a trace.

The library reads these anew in each call, so a program is right only while they stay the same.
"""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np


def are_equal(a: Any, b: Any) -> bool:
    if a is b:
        return True
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        is_alike = (a.dtype, a.shape) == (b.dtype, b.shape)
        return is_alike and (
            are_equal(a.tolist(), b.tolist()) if a.dtype == object else a.tobytes() == b.tobytes()
        )
    if type(a) is not type(b):
        return isinstance(a, set) and a == b
    if type(a) is dict:
        return are_equal(list(a.items()), list(b.items()))
    if type(a) in (list, tuple):
        return len(a) == len(b) and all(map(are_equal, a, b))
    return bool(a.equals(b) if hasattr(a, "equals") else a == b or (a != a and b != b))


class Guard(NamedTuple):
    """`snapshot` is a copy of `original`, or itself if it cannot change."""

    name: str
    read: Callable[[], Any]
    original: Any
    snapshot: Any
    holds_arrays: bool  # so that `==` cannot compare it


guards_in_progress: ContextVar[list[Guard]] = ContextVar("guards")


def first_changed(guards: Sequence[Guard]) -> str:
    """Returns the name of a variable that has another value now, or nothing."""
    for name, read, original, snapshot, holds_arrays in guards:
        try:
            value = read()
            if value is snapshot or (value is original and not holds_arrays and value == snapshot):
                continue
            if are_equal(value, snapshot):
                continue
        except Exception:  # it has been deleted, or can no longer be compared
            pass
        return name
    return ""
