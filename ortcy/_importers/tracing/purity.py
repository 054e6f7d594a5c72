"""Makes copies of the user's functions that can reach only what is known to be pure.

A copy has the same bytecode, but its globals, its closure and its `self` are views, which end the
trace at anything that could change or have an effect. This guards against mistakes, not malice.
"""

import dis
import sys
from copy import deepcopy
from functools import cache, partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ortcy._importers.tracing import arrays, frames, members, namespaces
from ortcy._importers.tracing.stand_ins import Opaque
from ortcy._importers.tracing.trace import expect, refuse

_SCALARS = (type(None), bool, int, float, str, range, slice)
_STATEMENTS = dict.fromkeys(("STORE_GLOBAL", "DELETE_GLOBAL"), "changes a global variable")
_STATEMENTS |= dict.fromkeys(
    ("PUSH_EXC_INFO", "SETUP_FINALLY", "SETUP_WITH"), "has `try` or `with`"
)
_STATEMENTS |= dict.fromkeys(("MATCH_CLASS", "MATCH_SEQUENCE", "MATCH_MAPPING"), "has `match`")
_STATEMENTS |= {"DELETE_ATTR": "deletes an attribute", "LOAD_BUILD_CLASS": "defines a class"}
# The code may hold real arrays and frames, as constants. These are all that it may ask of them.
_PURE = "columns index values shape ndim size loc iloc items keys get tolist to_list to_dict name "
_PURE += "append count difference intersection"
_PURE += " get_loc insert remove update add reindex pipe"
_PURE_NAMES = {
    *_PURE.split(),
    *arrays.METHODS,
    *frames.METHODS,
    *namespaces.NAMES,
    *members.METHODS,
}


@cache
def _doubtful_names(pandas: Any) -> frozenset[str]:
    kinds = [np.ndarray, *([pandas.DataFrame, pandas.Series, pandas.Index] if pandas else [])]
    names = {name for kind in kinds for name in dir(kind)} | {"gi_frame", "mro"}
    ufuncs = {name for name, x in vars(np).items() if isinstance(x, np.ufunc)}
    return frozenset(names - _PURE_NAMES - ufuncs)


def _inspect(code: CodeType, outer: frozenset[str], owner: str) -> None:
    """Refuses statements with effects. `outer` names the closure, and `owner` the step."""
    loaded = None
    for instruction in dis.get_instructions(code):
        op, name = instruction.opname, instruction.argval
        if op in _STATEMENTS:
            refuse(_STATEMENTS[op])
        if op in ("STORE_DEREF", "DELETE_DEREF"):
            expect(name not in outer, f"changes the outer variable `{name}`")
        if op == "STORE_ATTR":
            expect(name == "columns", f"sets the attribute `{name}`")
        if op in ("LOAD_ATTR", "LOAD_METHOD"):
            is_doubtful = name.startswith("_") or name in _doubtful_names(sys.modules.get("pandas"))
            is_allowed = not is_doubtful or (loaded == owner and not name.startswith("__"))
            expect(is_allowed, f"uses `{name}`")
        is_load = "LOAD_FAST" in op or op == "LOAD_DEREF"
        loaded = (name[-1] if isinstance(name, tuple) else name) if is_load else None
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            _inspect(inner, outer & set(inner.co_freevars), owner)


def _is_constant(value: Any) -> bool:
    if type(value) in (tuple, frozenset):
        return all(map(_is_constant, value))
    return type(value) in _SCALARS or isinstance(value, np.number | np.bool_ | np.str_ | np.dtype)


def _is_data(value: Any) -> bool:
    """Whether it holds nothing but constants, however they are arranged."""
    if type(value) in (list, tuple, set, dict):
        return all(map(_is_data, value.items() if type(value) is dict else value))
    if type(value) is np.ndarray:
        return value.dtype.kind in "biufU" or (value.dtype.kind == "O" and _is_data(value.tolist()))
    is_pandas = type(value).__module__.partition(".")[0] == "pandas" and hasattr(value, "equals")
    return _is_data(np.asarray(value)) if is_pandas else _is_constant(value)


def _are_equal(a: Any, b: Any) -> bool:
    if type(a) is not type(b):
        return False
    if type(a) is dict:
        return _are_equal(list(a.items()), list(b.items()))
    if type(a) in (list, tuple):
        return len(a) == len(b) and all(map(_are_equal, a, b))
    if type(a) is np.ndarray:
        return _are_equal(a.tolist(), b.tolist())
    return bool(a.equals(b) if hasattr(a, "equals") else a == b or (a != a and b != b))


class _Globals(dict[str, Any]):
    """Admits each of a function's globals when the function first reads it."""

    def __init__(self, real: dict[str, Any], scope: "Scope") -> None:
        super().__init__(__builtins__=namespaces.BUILTINS)
        self._real, self._scope = real, scope

    def __missing__(self, name: str) -> Any:
        if name not in self._real:
            return namespaces.BUILTINS.get(name) or refuse(f"calls `{name}`")
        value = self._real[name]
        is_variable = _is_constant(value) and not name.isupper()
        expect(not is_variable, f"reads the global `{name}`, which is not named as a constant is")
        expect(not self._is_assigned(name), f"reads the global `{name}`, which a function changes")
        return self._scope.shared(value, name)

    def _is_assigned(self, name: str) -> bool:
        values = list(self._real.values())
        classes = [x for x in values if issubclass(type(x), type)]
        values += [x for kind in classes for x in vars(kind).values()]
        codes = (x.__code__ for x in values if type(x) is FunctionType)
        return any(
            (instruction.opname, instruction.argval) == ("STORE_GLOBAL", name)
            for code in codes
            if name in code.co_names
            for instruction in dis.get_instructions(code)
        )


class _Step(Opaque):
    """Stands for `self`."""

    def __init__(self, step: Any, scope: "Scope") -> None:
        super().__init__("hands the step itself to other code")
        vars(self).update(_step=step, _scope=scope)

    def __setattr__(self, name: str, value: Any) -> None:
        refuse(f"sets the attribute `{name}`")

    def __getattribute__(self, name: str) -> Any:
        if name.startswith("__") or name in ("_refuse", "_reason", "_meaning"):
            return object.__getattribute__(self, name)
        step, scope = vars(self)["_step"], vars(self)["_scope"]
        kind: Any = type(step)
        expect(kind.__getattribute__ is object.__getattribute__, "has its own `__getattribute__`")
        member = next((vars(x)[name] for x in kind.__mro__ if name in vars(x)), self)
        if isinstance(member, property):
            return scope.function(member.fget, is_method=True)(self)
        if name in vars(step):
            return scope.fitted(vars(step)[name], name)
        expect(member is not self, f"reads `{name}`, which the step lacks")
        if isinstance(member, FunctionType):
            return MethodType(scope.function(member, is_method=True), self)
        return scope.shared(member.__func__ if isinstance(member, staticmethod) else member, name)


class Scope:
    """All that one trace lets the user's code see."""

    def __init__(self) -> None:
        self._functions: dict[FunctionType, FunctionType] = {}
        self._copies: dict[int, tuple[str, Any, Any]] = {}

    def step(self, step: Any) -> Any:
        return _Step(step, self)

    def function(self, real: Any, is_method: bool = False) -> FunctionType:
        expect(isinstance(real, FunctionType), f"calls a {type(real).__name__}")
        if real not in self._functions:
            code = real.__code__
            owner = code.co_varnames[0] if is_method and code.co_argcount else ""
            _inspect(code, frozenset(code.co_freevars), owner)
            cells = tuple(CellType() for _ in code.co_freevars)
            copy = FunctionType(code, _Globals(real.__globals__, self), closure=cells)
            self._functions[real] = copy  # before its closure, in which it may find itself
            for name, cell, source in zip(
                code.co_freevars, cells, real.__closure__ or (), strict=True
            ):
                cell.cell_contents = self.shared(source.cell_contents, name)
            copy.__defaults__ = tuple(self.shared(x, "a default") for x in real.__defaults__ or ())
            copy.__kwdefaults__ = {
                k: self.shared(x, k) for k, x in (real.__kwdefaults__ or {}).items()
            }
        return self._functions[real]

    def shared(self, value: Any, name: str) -> Any:
        """Admits something that other code can reach too, and that must therefore be immutable."""
        if _is_constant(value):
            return value
        if isinstance(value, ModuleType):
            return namespaces.Module(value.__name__)
        if (view := namespaces.view_of(value)) is not None:
            return view
        if type(value) is partial:
            options = {key: self.shared(x, key) for key, x in value.keywords.items()}
            function, *arguments = (self.shared(x, name) for x in (value.func, *value.args))
            return partial(function, *arguments, **options)
        if isinstance(value, FunctionType):
            if (value.__module__, value.__name__) == (
                "sklearn.utils.validation",
                "check_is_fitted",
            ):
                return lambda *_, **__: None  # the real step is run on probe rows as well
            package = (value.__module__ or "").partition(".")[0]
            expect(package not in ("numpy", "pandas", "scipy", "sklearn"), f"calls `{name}`")
            return self.function(value)
        expect(not _is_data(value), f"reads `{name}`, which other code could change")
        refuse(f"uses `{name}`, which is a {type(value).__name__}")

    def fitted(self, value: Any, name: str) -> Any:
        """Admits an attribute of the step, which no other code changes."""
        if members.is_estimator(value):
            return members.Member(value)
        if type(value) in (list, tuple) and value and all(map(members.is_estimator, value)):
            return tuple(map(members.Member, value))
        if _is_constant(value) or not _is_data(value):
            return self.shared(value, name)
        if id(value) not in self._copies:
            self._copies[id(value)] = name, value, deepcopy(value)
        return self._copies[id(value)][2]

    def expect_no_changes(self) -> None:
        for name, value, copy in self._copies.values():
            expect(_are_equal(value, copy), f"changes the step's `{name}`")
