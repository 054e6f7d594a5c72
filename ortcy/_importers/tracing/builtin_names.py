"""What traced code sees of Python's built-in names."""

import builtins
import sys
from collections import defaultdict
from importlib import import_module
from types import FunctionType, SimpleNamespace
from typing import Any

from ortcy._importers.tracing import constants, namespaces, summaries, tables
from ortcy._importers.tracing.boundary import Sparse
from ortcy._importers.tracing.bytecode import LOADS_ATTRIBUTE, running
from ortcy._importers.tracing.opaque import Opaque
from ortcy._importers.tracing.stand_ins import Dtype, StandIn, unwrapped
from ortcy._importers.tracing.trace import current, expect
from ortcy._importers.tracing.views import Settings, Step

_PLAIN = "abs all any bool chr dict divmod enumerate filter float format frozenset int iter list "
_PLAIN += "map max min next object ord pow range reversed round set slice sorted str sum "
_PLAIN += "tuple zip"
_ERRORS = [x for x, y in vars(builtins).items() if isinstance(y, type) and issubclass(y, Exception)]


def _example(x: Any) -> Any:
    """Returns a real object of the type that `x` stands for."""
    if not issubclass(type(x), Opaque):
        return x
    if (holder := vars(x).get("_holder", vars(x).get("_estimator"))) is not None:
        return holder
    is_table = type(x) is StandIn and current.get().branching is None
    if isinstance(x._meaning, Sparse):
        return import_module("scipy.sparse").csr_matrix((1, 1))
    expect(is_table, "looks at the type of an object")
    return unwrapped(x).example()


def _real_classes(kinds: Any) -> Any:
    if isinstance(kinds, tuple):
        return tuple(map(_real_classes, kinds))
    return kinds._holder if type(kinds) is Settings else getattr(kinds, "_real", kinds)


def _isinstance(x: Any, kinds: Any) -> bool:
    kinds = _real_classes(kinds)
    if type(x) is Dtype:
        return bool(tables.agreed(x._meaning, lambda real: isinstance(real.dtype, kinds)))
    return isinstance(_example(x), kinds)


def _hasattr(x: Any, name: str) -> bool:
    if type(x) is Settings:
        return x._scope.has(x._holder, name)
    expect(type(x) is not FunctionType, "calls `hasattr` on a function")  # whose copy has none
    if type(x) is Step and name not in vars(x._holder):
        x._scope.guard_member(type(x._holder), name)
    return hasattr(_example(x), name)


def _getattr(x: Any, name: str, *default: Any) -> Any:
    if name == "__name__" and not issubclass(type(x), Opaque):
        return getattr(x, name, *default)
    is_plain = issubclass(type(x), Opaque) and not name.startswith("__")
    expect(is_plain and (not name.startswith("_") or type(x) is Step), "calls `getattr`")
    return default[0] if default and not _hasattr(x, name) else getattr(x, name)


def _len(x: Any) -> Any:
    expect(type(x) is not defaultdict or x.default_factory not in (int, float), constants.GROWS)
    return x.shape[0] if type(x) in (StandIn, summaries.Rows) else len(x)


class _Conversion:
    """Stands for a type where it is called, so that a summary of the batch stays one."""

    def __init__(self, real: type) -> None:
        self._real = real

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        x: Any = arguments[0] if len(arguments) == 1 else None
        if self._real is not set and issubclass(type(x), summaries.Summary):
            return x._converted(self._real)
        if self._real is set and type(x) is summaries.Distinct:
            return summaries.Distinct(x._column, x._skips_gaps, is_set=True)
        if self._real is set and type(x) is StandIn and unwrapped(x).ndim == 1:
            return summaries.Distinct(unwrapped(x).columns[0], is_set=True)
        return self._real(*arguments, **options)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


def _type(x: Any) -> Any:
    """Mostly gives only a class's attributes, for `is` would tell a stand-in from the class."""
    use = running(sys._getframe(1), 1)
    is_value = x is None or type(x) in (str, float, int, bool)
    if is_value and use.argval == "float":  # a usual test for a gap
        return sys._getframe(1).f_globals.get("float", float) if type(x) is float else type(x)
    expect(use.opname in LOADS_ATTRIBUTE, "calls `type`")
    if type(x) is Step:
        return x._scope.shared(type(x._holder), "type")
    # The trace has subclasses and stand-ins in place of most other objects.
    is_known = type(x) in (StandIn, Settings, bool, int, float, str, list, tuple, dict)
    expect(use.argval == "__name__" and is_known, "calls `type`")
    return SimpleNamespace(__name__=type(_example(x)).__name__)


def _import(name: str, _: Any = None, __: Any = None, names: Any = None, level: int = 0) -> Any:
    expect(not level, f"imports {name}")
    if name in ("logging", "time") and (scope := current.get().scope):
        return scope.shared(import_module(name), name)
    return namespaces.module(name if names else name.partition(".")[0])


BUILTINS: dict[str, Any] = {name: getattr(builtins, name) for name in (*_PLAIN.split(), *_ERRORS)}
BUILTINS |= {"isinstance": _isinstance, "hasattr": _hasattr, "getattr": _getattr, "len": _len}
BUILTINS |= {"callable": lambda x: callable(_example(x)), "type": _type, "__import__": _import}
CONVERSIONS = {kind.__name__: _Conversion(kind) for kind in (bool, int, float, set)}


def view_of(value: Any) -> Any:
    """Returns what stands for a built-in function or class, or else None."""
    return next((view for name, view in BUILTINS.items() if getattr(builtins, name) is value), None)


def is_view(value: Any) -> bool:
    return any(value is x for x in BUILTINS.values())
