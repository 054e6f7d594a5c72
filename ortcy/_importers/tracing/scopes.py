"""Makes copies of the user's functions that can reach only what is known to be pure.

A copy has the same bytecode, but its globals, its closure and its `self` are views, which end the
trace at anything that has an effect. This guards against mistakes, not malice.
"""

import sys
from abc import ABCMeta
from collections.abc import Callable
from copy import copy, deepcopy
from dataclasses import is_dataclass
from functools import partial
from inspect import getattr_static
from itertools import pairwise
from types import (
    BuiltinFunctionType,
    CellType,
    FunctionType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

from ortcy._importers.tracing import constants, members, namespaces
from ortcy._importers.tracing.constants import is_constant, is_data
from ortcy._importers.tracing.guards import Guard, MemberGuard, are_equal, guards_in_progress
from ortcy._importers.tracing.purity import (
    all_instructions,
    expect_no_clock,
    expect_no_effects,
    has_try,
)
from ortcy._importers.tracing.registered import registered
from ortcy._importers.tracing.stand_ins import Opaque, call
from ortcy._importers.tracing.trace import Trace, Untraceable, current, expect, refuse

_LISTS = (list, tuple, dict)


def _parts(function: Any) -> list[Any]:
    """Returns what a partial function holds, or the data behind a method such as a dict's `get`."""
    if type(function) is partial:
        parts = [function.func, *function.args, *function.keywords.values()]
        return [*parts, *(inner for part in parts for inner in _parts(part))]
    return [function.__self__] if type(function) is BuiltinFunctionType else []


def without_set_output(method: Any) -> Any:
    """scikit-learn's wrapper only puts a result into the container that `set_output` asks for."""
    while getattr(method, "__globals__", {}).get("__name__") == "sklearn.utils._set_output":
        method = method.__wrapped__
    return method


class _Globals(dict[str, Any]):
    """Admits each of a function's globals when the function first reads it."""

    def __init__(self, real: dict[str, Any], scope: "Scope") -> None:
        super().__init__(__builtins__=_BUILTINS)
        self.real, self._scope = real, scope

    def __missing__(self, name: str) -> Any:
        if name not in self.real:
            self[name] = _BUILTINS.get(name) or refuse(f"calls `{name}`")
        elif self.real.get("__name__", "").startswith("ortcy."):
            self[name] = self._scope.shared(self.real[name], name)
        else:
            self[name] = self._scope.guarded(partial(self.real.__getitem__, name), name)
        return self[name]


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
        if function := registered(step, name):
            scope.guard_member(kind, name)
            method = scope.registered(function, step)
            is_score = name in ("predict_proba", "decision_function")
            return (lambda X: call(members.as_scores, method(X))) if is_score else method
        member = next((vars(x)[name] for x in kind.__mro__ if name in vars(x)), self)
        if isinstance(member, property):
            scope.guard_member(kind, name)
            return scope.function(member.fget, is_method=True)(self)
        if name in vars(step):
            return scope.fitted(vars(step)[name], name)
        expect(member is not self, f"reads `{name}`, which the step lacks")
        if isinstance(member, FunctionType):
            scope.guard_member(kind, name)
            return MethodType(scope.method(member, step), self)
        return scope.class_attribute(kind, name)


def _is_settings(value: Any) -> bool:
    is_class = type(value) in (type, ABCMeta) and value.__module__ != "builtins"
    return is_class or type(value) is SimpleNamespace or is_dataclass(type(value))


class _Settings(Opaque):
    """Stands for a class, a dataclass's object or a SimpleNamespace, whose attributes are read."""

    def __init__(self, real: Any, name: str, scope: "Scope") -> None:
        super().__init__(f"uses `{name}` for more than its attributes")
        self._holder, self._scope = real, scope

    def __call__(self, *_: Any, **__: Any) -> None:
        self._refuse()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        member = getattr_static(self._holder, name)
        is_static = isinstance(member, FunctionType | staticmethod | classmethod)
        expect(is_static or not hasattr(type(member), "__get__"), f"computes `{name}` anew")
        value = self._scope.guarded(partial(getattr, self._holder, name), name)
        return vars(self).setdefault(name, value)


class _Catching:
    """Stands for a function with `try`, which may run on real values but never on stand-ins."""

    def __init__(self, real: FunctionType) -> None:
        self._real = real

    def __call__(self, *_: Any, **__: Any) -> None:
        refuse("has `try`")


class _Parent(Opaque):
    """Stands for `super()`."""

    def __init__(self, kind: type, view: _Step) -> None:
        super().__init__("hands its parent class to other code")
        vars(self).update(_kind=kind, _view=view)

    def __getattr__(self, name: str) -> Any:
        step, scope = (vars(self._view)[key] for key in ("_step", "_scope"))
        method = getattr(super(self._kind, step), name).__func__
        kinds = type(step).__mro__
        for parent in kinds[kinds.index(self._kind) + 1 :]:
            scope.guard_member(parent, name)
            if name in vars(parent):
                break
        return MethodType(scope.method(method, step), self._view)


def _super(*arguments: Any) -> _Parent:
    frame = sys._getframe(1)
    variables = frame.f_locals
    kind, view = arguments or (variables["__class__"], variables[frame.f_code.co_varnames[0]])
    return _Parent(kind._meaning, view)


_BUILTINS = namespaces.BUILTINS | {"super": _super}


class Scope:
    """All that one trace lets the user's code see."""

    has_real_values = False

    def __init__(self) -> None:
        self._functions: dict[FunctionType, FunctionType] = {}
        self._copies: dict[int, tuple[str, Any, Any, Any]] = {}
        self._attributes: dict[tuple[type, str], Any] = {}
        self._settings: dict[int, _Settings] = {}
        self._guards = guards_in_progress.get([])

    def step(self, step: Any) -> Any:
        return _Step(step, self)

    def function(self, real: Any, is_method: bool = False) -> FunctionType:
        expect(isinstance(real, FunctionType), f"calls a {type(real).__name__}")
        if real not in self._functions:
            code, outer = real.__code__, real.__globals__
            owner = code.co_varnames[0] if is_method and code.co_argcount else "self"
            expect_no_effects(code, frozenset(code.co_freevars), owner, self.has_real_values)
            cells = tuple(CellType() for _ in code.co_freevars)
            # What traced code has made is out of other code's reach.
            is_traced = isinstance(outer, _Globals)
            view = _Globals(outer.real if is_traced else outer, self)
            twin = self._functions[real] = FunctionType(code, view, closure=cells)

            def admitted(read: Callable[[], Any], name: str) -> Any:
                if name == "__class__":  # which serves only `super()`
                    return read() if is_traced else Opaque("looks at its class", read())
                return self.shared(read(), name) if is_traced else self.guarded(read, name)

            for name, cell, source in zip(
                code.co_freevars, cells, real.__closure__ or (), strict=True
            ):
                cell.cell_contents = admitted(partial(getattr, source, "cell_contents"), name)
            defaults, options = real.__defaults__ or (), real.__kwdefaults__ or {}
            names = code.co_varnames[code.co_argcount - len(defaults) : code.co_argcount]
            twin.__defaults__ = tuple(
                self.shared(x, name)
                if is_constant(x)
                else admitted(partial(defaults.__getitem__, index), name)
                for index, (name, x) in enumerate(zip(names, defaults, strict=True))
            )
            twin.__kwdefaults__ = {x: admitted(partial(options.get, x), x) for x in options}
        return self._functions[real]

    def method(self, real: Any, step: Any) -> FunctionType:
        """Admits a method that the step's own code calls."""
        if (plain := without_set_output(real)) is not real:
            from sklearn.utils._set_output import _auto_wrap_is_configured, _get_output_config

            is_default = _get_output_config("transform", step)["dense"] == "default"
            expect(is_default or not _auto_wrap_is_configured(step), "wraps its own `transform`")
        return self.function(plain, is_method=True)

    def guarded(self, read: Callable[[], Any], name: str) -> Any:
        """Admits a variable that other code can change, and has each call look whether it did."""
        value = read()
        if not isinstance(value, ModuleType) and namespaces.view_of(value) is None:
            is_mutable = is_data(value) and not is_constant(value)
            snapshot = deepcopy(value) if is_mutable else value
            self._guards.append(Guard(name, read, value, snapshot, constants.holds_arrays(value)))
        for part in _parts(value):
            if is_data(part) and not is_constant(part):
                self.guarded(partial([part].__getitem__, 0), name)
        return self.shared(value, name)

    def guard_member(self, kind: type, name: str) -> None:
        """Has each call look whether a class's method or property has been replaced."""
        if any(getattr(guard.read, "args", None) == (kind, name, None) for guard in self._guards):
            return
        read = partial(getattr, kind, name, None)
        if read() is not read():  # a descriptor makes it anew each time
            read = partial(getattr_static, kind, name, None)
        member = read()
        self._guards.append(MemberGuard(f"{kind.__name__}.{name}", read, member, member, False))

    def class_attribute(self, kind: type, name: str) -> Any:
        if (kind, name) not in self._attributes:
            self._attributes[kind, name] = self.guarded(partial(getattr, kind, name), name)
        return self._attributes[kind, name]

    def _data(self, value: Any, name: str) -> Any:
        """Returns a copy, so that the code cannot change the user's object unnoticed."""
        if id(value) not in self._copies:
            self._copies[id(value)] = name, value, value, constants.copied(value)
        return self._copies[id(value)][-1]

    def shared(self, value: Any, name: str) -> Any:
        """Admits a constant, plain data, a module or a function."""
        if is_constant(value):
            expect_no_clock(value)
            return value
        if isinstance(value, ModuleType):
            return namespaces.module(value.__name__)
        if (view := namespaces.view_of(value)) is not None:
            return view
        if type(value) is partial:
            options = {key: self.shared(x, key) for key, x in value.keywords.items()}
            function, *arguments = (self.shared(x, name) for x in (value.func, *value.args))
            return partial(function, *arguments, **options)
        if isinstance(value, FunctionType):
            package = (value.__module__ or "").partition(".")[0]
            expect(package not in ("numpy", "pandas", "scipy", "sklearn"), f"calls `{name}`")
            catches = has_try(value.__code__) and not self.has_real_values
            return _Catching(value) if catches else self.function(value)
        if not self.has_real_values:
            if _is_settings(value):
                return self._settings.setdefault(id(value), _Settings(value, name, self))
            if type(value) is MethodType and _is_settings(value.__self__):
                owner = self.shared(value.__self__, name)
                return MethodType(self.function(value.__func__, is_method=True), owner)
        expect(is_data(value), f"uses `{name}`, which is a {type(value).__name__}")
        return self._data(value, name)

    def registered(self, function: Any, step: Any) -> Any:
        """Binds a registered function, which may read any attribute of its step."""
        twin = copy(step)
        for name, value in getattr(step, "__dict__", {}).items():
            parts = value.values() if type(value) is dict else value
            if any(map(members.is_estimator, parts if type(value) in _LISTS else [value])):
                vars(twin)[name] = self.fitted(value, name)
        return partial(self.function(function, is_method=True), twin)

    def fitted(self, value: Any, name: str) -> Any:
        """Admits an attribute of the step, which no other code changes."""
        if members.is_estimator(value):
            return members.Member(value)
        if type(value) not in _LISTS or is_data(value):
            return self.shared(value, name)
        if id(value) not in self._copies:
            if type(value) is dict:
                admitted: Any = {key: self.fitted(x, name) for key, x in value.items()}
            else:
                admitted = type(value)(self.fitted(x, name) for x in value)
            self._copies[id(value)] = name, value, copy(admitted), admitted
        return self._copies[id(value)][-1]

    def expect_no_changes(self) -> None:
        for name, _, before, after in self._copies.values():
            expect(are_equal(before, after), f"changes `{name}`")

    def for_values(self, function: Any) -> "ValueFunction":
        return ValueFunction(function)


class _ValueScope(Scope):
    """For code that runs on real values long after the trace, and so gets read-only data."""

    has_real_values = True

    def __init__(self) -> None:
        super().__init__()
        self.catches = False
        self.tests_identity, self._steps, self._names = False, list[Any](), set[str]()

    def function(self, real: Any, is_method: bool = False) -> FunctionType:
        """Admits at once all that the function names, for a trace does not take every branch."""
        is_new, twin = real not in self._functions, super().function(real, is_method)
        for instruction, following in pairwise(all_instructions(real.__code__) if is_new else ()):
            op, name = instruction.opname, instruction.argval
            self.catches |= op in ("PUSH_EXC_INFO", "SETUP_FINALLY")
            self.tests_identity |= op == "IS_OP" or op.endswith("_NONE")
            if op in ("LOAD_ATTR", "LOAD_METHOD"):
                self._names.add(name)
            elif op == "IMPORT_NAME":
                namespaces.module(name)
            elif op == "LOAD_GLOBAL":
                is_module = isinstance(value := twin.__globals__[name], namespaces.Module)
                if is_module and following.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                    getattr(value, following.argval)
        return twin

    def admit_attributes(self) -> None:
        """Does the same for each name that may be an attribute of a step."""
        admitted: set[str] = set()
        while names := self._names - admitted:
            admitted |= names
            for view, name in [(view, name) for view in self._steps for name in sorted(names)]:
                step = vars(view)["_step"]
                kinds = [x for x in type(step).__mro__ if not x.__module__.startswith("sklearn.")]
                if any(name in vars(x) for x in (step, *kinds)):
                    getattr(view, name)

    def _data(self, value: Any, name: str) -> Any:
        if id(value) not in self._copies:
            self._copies[id(value)] = name, value, None, constants.frozen(value)
        return self._copies[id(value)][-1]

    def shared(self, value: Any, name: str) -> Any:
        if type(value) is _Catching:
            return self.function(value._real)
        if type(value) is _Step:
            self._steps.append(self.step(vars(value)["_step"]))
            return self._steps[-1]
        if type(value) is MethodType and type(value.__self__) is _Step:
            return MethodType(
                self.function(value.__func__, True), self.shared(value.__self__, name)
            )
        if type(value) is namespaces.Module or namespaces.is_view(value):
            return value
        expect(not issubclass(type(value), Opaque), f"uses `{name}` in a function of single values")
        if is_data(owner := getattr(value, "__self__", ModuleType)) and _parts(value):
            return getattr(self.shared(owner, name), value.__name__)  # such as a dict's `get`
        return value if getattr(value, "__objclass__", None) is str else super().shared(value, name)

    def fitted(self, value: Any, name: str) -> Any:
        return self.shared(value, name)


class ValueFunction:
    """A function of single values. It raises ValueError wherever it would have had an effect."""

    def __init__(self, real: Any) -> None:
        scope = _ValueScope()
        self.copy = scope.shared(real, getattr(real, "__name__", "a function"))
        expect(callable(self.copy), "applies something other than a function")
        scope.admit_attributes()
        self.catches = scope.catches
        self.tests_identity, self.reason = scope.tests_identity, ""  # why a call was last refused

    def __call__(self, value: Any) -> Any:
        token = current.set(trace := Trace(None))  # type: ignore[arg-type]
        try:
            result = self.copy(value)
        except Untraceable:
            result = None
        finally:
            current.reset(token)
        if trace.reason:
            self.reason = trace.reason
            raise ValueError(f"it {trace.reason}")
        return result
