"""Makes copies of the user's functions that can reach only what is known to be pure.

A copy has the same bytecode, but its globals, its closure and its `self` are views, which end the
trace at anything that has an effect. This guards against mistakes, not malice.
"""

import sys
from collections.abc import Callable
from copy import copy, deepcopy
from functools import partial
from inspect import getattr_static
from types import (
    BuiltinFunctionType,
    CellType,
    FunctionType,
    MappingProxyType,
    MethodType,
    ModuleType,
)
from typing import Any

from ortcy._importers.tracing import builtin_names, constants, logs, members, namespaces
from ortcy._importers.tracing.builtin_names import CONVERSIONS
from ortcy._importers.tracing.bytecode import listing_of, running
from ortcy._importers.tracing.constants import is_constant, is_data
from ortcy._importers.tracing.guards import (
    Guard,
    MemberGuard,
    are_equal,
    guards_in_progress,
    has_own_equality,
)
from ortcy._importers.tracing.opaque import Opaque
from ortcy._importers.tracing.purity import expect_no_clock, expect_no_effects
from ortcy._importers.tracing.trace import current, expect, refuse
from ortcy._importers.tracing.views import (
    LIBRARIES,
    Catching,
    Settings,
    Step,
    is_settings,
    parent_of,
)

_LISTS = (list, tuple, dict)


def _items(container: Any) -> list[Any]:
    return list(container.values() if type(container) is dict else container)


def _each(container: Any, change: Callable[[Any], Any]) -> Any:
    if type(container) is dict:
        return {key: change(item) for key, item in container.items()}
    return type(container)(map(change, container))


def _is_mixed(value: Any) -> bool:
    """Whether it is a container with more than data, such as a list of rules or of functions."""
    has_plain_keys = type(value) is not dict or all(map(is_constant, value))
    return type(value) in _LISTS and has_plain_keys and not is_data(value)


def _snapshot(value: Any) -> Any:
    if _is_mixed(value):
        return _each(value, _snapshot)
    if type(value) is MappingProxyType:
        return MappingProxyType(deepcopy(dict(value))) if is_data(value) else value
    return deepcopy(value) if is_data(value) and not is_constant(value) else value


def _holds_own_equality(value: Any) -> bool:
    if _is_mixed(value):
        return any(map(_holds_own_equality, _items(value)))
    return has_own_equality(value)


def _view_of(value: Any) -> Any:
    view = namespaces.view_of(value)
    return builtin_names.view_of(value) if view is None else view


def parts_of(function: Any) -> list[Any]:
    """Returns what a partial function holds, or the data behind a method such as a dict's `get`."""
    if _is_mixed(function):
        return [part for item in _items(function) for part in parts_of(item)]
    if type(function) is partial:
        parts = [function.func, *function.args, *function.keywords.values()]
        return [*parts, *(inner for part in parts for inner in parts_of(part))]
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
        if name in CONVERSIONS and name not in self.real and not self._scope.has_real_values:
            # From Python 3.11 on, the lowest bit says that the name is about to be called.
            load = running(sys._getframe(1))
            is_called = sys.version_info >= (3, 11) and (load.arg or 0) & 1
            return CONVERSIONS[name] if is_called else _BUILTINS[name]
        if name not in self.real:
            self[name] = _BUILTINS.get(name) or refuse(f"calls `{name}`")
        elif self.real.get("__name__", "").startswith("ortcy."):
            self[name] = self._scope.shared(self.real[name], name)
        else:
            self[name] = self._scope.guarded(partial(self.real.__getitem__, name), name)
        return self[name]


_BUILTINS = builtin_names.BUILTINS | {"super": parent_of}


class Scope:
    """All that one trace lets the user's code see."""

    has_real_values = False

    def __init__(self) -> None:
        self._functions: dict[FunctionType, FunctionType] = {}
        self._copies: dict[int, tuple[str, Any, Any, Any]] = {}
        self._attributes: dict[tuple[type, str], Any] = {}
        self._settings: dict[int, Settings] = {}
        self._members: dict[int, members.Member] = {}
        self._guards = guards_in_progress.get([])

    def step(self, step: Any) -> Any:
        return Step(step, self)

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
            twin.__name__, twin.__qualname__ = real.__name__, real.__qualname__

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
        # A library's function is the same as long as it goes by its own name.
        is_import = _view_of(value) is not None and getattr(value, "__name__", None) == name
        if not (is_import or isinstance(value, ModuleType)):
            self._watch(read, name)
        for part in parts_of(value):
            if (is_data(part) and not is_constant(part)) or _is_mixed(part):
                self.guarded(partial([part].__getitem__, 0), name)
        return self.shared(value, name)

    def _watch(self, read: Callable[[], Any], name: str) -> None:
        value = read()
        misleads = constants.holds_arrays(value) or _holds_own_equality(value)
        self._guards.append(Guard(name, read, value, _snapshot(value), misleads))

    def guard_state(self) -> None:
        """Has each call look whether the library has changed the step, on an earlier batch."""
        trace = current.get()
        for (_, name), step in trace.attributes.items():
            if trace.may_learn or name in trace.stored:
                self._watch(partial(getattr, step, name), name)
        estimators = [x._estimator for x in self._members.values()] if trace.may_learn else []
        for estimator in estimators:
            estimators += [x for _, x in getattr(estimator, "steps", ()) if members.is_estimator(x)]
            read, name = partial(vars, estimator), type(estimator).__name__
            self._guards.append(Guard(name, read, read(), dict(read()), False))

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
        if not self.has_real_values and (view := logs.view_of(value, self._guards)) is not None:
            return view
        if isinstance(value, ModuleType):
            return namespaces.module(value.__name__)
        if (view := _view_of(value)) is not None:
            return view
        if type(value) is partial:
            options = {key: self.shared(x, key) for key, x in value.keywords.items()}
            function, *arguments = (self.shared(x, name) for x in (value.func, *value.args))
            return partial(function, *arguments, **options)
        if isinstance(value, FunctionType):
            package = (value.__module__ or "").partition(".")[0]
            expect(package not in LIBRARIES, f"calls `{name}`")
            catches = listing_of(value.__code__).swallows_errors and not self.has_real_values
            return Catching(value) if catches else self.function(value)
        if is_data(value):
            return self._data(value, name)
        if constants.is_plain_class(value):
            return value
        if _is_mixed(value):
            return self._container(value, name, self.shared)
        if type(value) is MethodType and is_settings(value.__self__):
            owner = self.shared(value.__self__, name)
            return MethodType(self.function(value.__func__, is_method=True), owner)
        expect(is_settings(value), f"uses `{name}`, which is a {type(value).__name__}")
        return self._settings.setdefault(id(value), Settings(value, name, self))

    def _container(self, value: Any, name: str, admit: Callable[[Any, str], Any]) -> Any:
        if id(value) not in self._copies:
            admitted = _each(value, lambda item: admit(item, name))
            self._copies[id(value)] = name, value, copy(admitted), admitted
        return self._copies[id(value)][-1]

    def keep(self, step: Any, name: str, value: Any) -> None:
        """Lets the code give an attribute the value that it has, such as its list of columns."""
        before = vars(step).get(name, self)
        kind: Any = type(step)
        is_plain = kind.__setattr__ is object.__setattr__ and not hasattr(kind, name)
        is_same = is_data(before) and is_data(value) and repr(before) == repr(value)
        expect(is_plain and is_same and are_equal(before, value), f"sets the attribute `{name}`")
        self.guarded(partial(getattr, step, name), name)
        self._copies.setdefault(id(value), (name, value, deepcopy(before), value))

    def has(self, holder: Any, name: str) -> bool:
        """Does `hasattr`, on an object that other code can change."""
        expect(not isinstance(getattr_static(holder, name, None), property), "calls `hasattr`")
        return bool(self.guarded(partial(hasattr, holder, name), name))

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
            return self._members.setdefault(id(value), members.Member(value))
        if type(value) not in _LISTS or is_data(value):
            return self.shared(value, name)
        return self._container(value, name, self.fitted)

    def expect_no_changes(self) -> None:
        for name, _, before, after in self._copies.values():
            expect(are_equal(before, after), f"changes `{name}`")

    def for_values(self, function: Any) -> Any:
        from ortcy._importers.tracing.value_scope import ValueFunction

        return ValueFunction(function)
