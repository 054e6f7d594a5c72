"""What traced code sees of numpy, pandas, math and Python's built-in names.

The real modules are never changed. Whatever is listed here gives the same result each time, and
has no side effect.
"""

import builtins
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ortcy._importers.tracing import arrays, frames
from ortcy._importers.tracing.stand_ins import Opaque, StandIn, call, holds_stand_in, unwrapped
from ortcy._importers.tracing.trace import expect, refuse

# These serve only for constants and for `isinstance`, or are constants themselves.
_PLAIN = {
    "numpy": "nan inf pi e newaxis ndarray arange zeros ones bool_ float32 float64 int8 int16 "
    "int32 int64 uint8",
    "pandas": "Series",
    "math": "nan inf pi e tau log log2 log10 exp sqrt floor ceil sin cos radians",
}
_FUNCTIONS = {"numpy": arrays.FUNCTIONS, "pandas": frames.FUNCTIONS, "math": {}}
_BUILTINS = "abs all any bool dict enumerate float frozenset int len list max min object range "
_BUILTINS += "reversed round set slice sorted str sum tuple zip TypeError ValueError KeyError"
NAMES = frozenset(" ".join(_PLAIN.values()).split()).union(*_FUNCTIONS.values())


class _Function:
    """Calls the real function on constants, and ours on stand-ins."""

    def __init__(self, real: Any, traced: Callable[..., Any]) -> None:
        self._real, self._traced = real, traced

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        if holds_stand_in([arguments, options]):
            return call(self._traced, *arguments, **options)
        return self._real(*arguments, **options)


_function = cache(_Function)  # so that `is` tells functions apart as it does the real ones


class _SideBySide:
    """Stands for `np.c_`."""

    def __getitem__(self, parts: Any) -> Any:
        return call(arrays.column_stack, parts if type(parts) is tuple else (parts,))


class Module(Opaque):
    def __init__(self, name: str) -> None:
        expect(name in _PLAIN, f"uses the module {name}")
        super().__init__(f"looks at the module {name}")
        self._name = name

    def __getattr__(self, name: str) -> Any:
        real = vars(sys.modules[self._name]).get(name)
        if traced := _FUNCTIONS[self._name].get(name):
            return _function(real, traced)
        if isinstance(real, np.ufunc) or name in _PLAIN[self._name].split():
            return real
        return _SideBySide() if real is np.c_ else refuse(f"uses {self._name}.{name}")


def view_of(value: Any) -> Any:
    """Returns what stands for a function or a class of those modules, or else None."""
    name = getattr(value, "__name__", None)
    if not isinstance(name, str):
        return None
    if isinstance(value, np.ufunc):
        return value if getattr(np, name, None) is value else None
    for module in _PLAIN:
        if name in NAMES and vars(sys.modules.get(module, builtins)).get(name) is value:
            return getattr(Module(module), name)
    return value if name in _BUILTINS.split() and getattr(builtins, name) is value else None


def _example(x: Any) -> Any:
    expect(isinstance(x, StandIn) or not isinstance(x, Opaque), "looks at the type of an object")
    return unwrapped(x).example() if isinstance(x, StandIn) else x


def _isinstance(x: Any, kinds: Any) -> bool:
    kinds = kinds if isinstance(kinds, tuple) else (kinds,)
    return isinstance(_example(x), tuple(getattr(kind, "_real", kind) for kind in kinds))


def _hasattr(x: Any, name: str) -> bool:
    expect(isinstance(x, StandIn), "calls hasattr on something other than its data")
    return hasattr(_example(x), name)


def _import(name: str, _: Any = None, __: Any = None, ___: Any = None, level: int = 0) -> Module:
    expect(not level and name in sys.modules, f"imports {name}")
    return Module(name)


BUILTINS: dict[str, Any] = {name: getattr(builtins, name) for name in _BUILTINS.split()}
BUILTINS |= {"isinstance": _isinstance, "hasattr": _hasattr, "__import__": _import}
