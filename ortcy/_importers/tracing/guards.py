"""Notices when a global, a closure's variable, a class attribute or a method has changed.

The library reads these anew in each call, so a program is right only while they stay the same.
"""

from collections import OrderedDict
from collections.abc import Callable
from contextvars import ContextVar
from types import CodeType, FunctionType, MappingProxyType
from typing import Any, NamedTuple

import numpy as np


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(x) for x in code.co_consts if isinstance(x, CodeType))
    return set(code.co_names).union(*inner)


def _variables(function: FunctionType) -> list[Any]:
    """Returns all that a function can read, besides its arguments."""
    options = function.__kwdefaults__ or {}
    return [
        *(function.__defaults__ or ()),
        *(options[name] for name in sorted(options)),
        *(cell.cell_contents for cell in function.__closure__ or ()),
        *map(function.__globals__.get, sorted(_names_in(function.__code__))),
    ]


def _do_the_same(a: FunctionType, b: FunctionType) -> bool:
    """cloudpickle gives a notebook's class copies of its methods whenever it loads an object."""
    seen, waiting = set(), [(a, b)]
    while waiting:
        first, second = pair = waiting.pop()
        if first is second or pair in seen:
            continue
        seen.add(pair)
        if first.__code__ != second.__code__:
            return False
        for x, y in zip(_variables(first), _variables(second), strict=True):
            if type(x) is type(y) is FunctionType:
                waiting.append((x, y))
            elif not are_equal(x, y):
                return False
    return True


def has_own_equality(value: Any) -> bool:
    """Whether its class has an `==` of the user's, which may overlook some attributes."""
    kind: Any = type(value)
    return type(kind.__eq__) is FunctionType and not kind.__module__.startswith("pandas")


def are_equal(a: Any, b: Any) -> bool:
    if a is b:
        return True
    if type(a) is type(b) is FunctionType:
        return _do_the_same(a, b)
    if type(a) is type(b) is property:
        return are_equal(a.fget, b.fget)
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        is_alike = (a.dtype, a.shape) == (b.dtype, b.shape)
        return is_alike and (
            are_equal(a.tolist(), b.tolist()) if a.dtype == object else a.tobytes() == b.tobytes()
        )
    a, b = (dict(x) if type(x) in (MappingProxyType, OrderedDict) else x for x in (a, b))
    if type(a) is not type(b):
        return isinstance(a, set) and a == b
    if type(a) is dict:
        return are_equal(list(a.items()), list(b.items()))
    if type(a) in (list, tuple):
        return len(a) == len(b) and all(map(are_equal, a, b))
    if has_own_equality(a) and not isinstance(a, dict):
        return hasattr(a, "__dict__") and are_equal(vars(a), vars(b))
    return bool(a.equals(b) if hasattr(a, "equals") else a == b or (a != a and b != b))


class Guard(NamedTuple):
    """`snapshot` is a copy of `original`, or itself if it cannot change."""

    name: str
    read: Callable[[], Any]
    original: Any
    snapshot: Any
    holds_arrays: bool  # or anything else that `==` cannot compare


class MemberGuard(Guard):
    """Watches a method or a property of a step's class."""


guards_in_progress: ContextVar[list[Guard]] = ContextVar("guards")
