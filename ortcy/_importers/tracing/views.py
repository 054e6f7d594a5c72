"""What traced code sees of its step, and of the other objects and classes of the user's."""

import sys
from abc import ABC, ABCMeta
from dataclasses import is_dataclass
from functools import partial
from inspect import getattr_static
from types import FunctionType, MemberDescriptorType, MethodType, SimpleNamespace
from typing import TYPE_CHECKING, Any, Generic

from ortcy._importers.tracing import constants, members
from ortcy._importers.tracing.bytecode import running
from ortcy._importers.tracing.opaque import Opaque
from ortcy._importers.tracing.registered import registered
from ortcy._importers.tracing.stand_ins import call
from ortcy._importers.tracing.trace import current, expect, refuse

if TYPE_CHECKING:
    from ortcy._importers.tracing.scopes import Scope

LIBRARIES = ("numpy", "pandas", "scipy", "sklearn")


class _View(Opaque):
    """Stands for one of the user's objects."""

    _holder: Any
    _scope: "Scope"

    def __init__(self, reason: str, real: Any, scope: "Scope") -> None:
        super().__init__(reason)
        vars(self).update(_holder=real, _scope=scope)

    def __setattr__(self, name: str, value: Any) -> None:
        refuse(f"sets the attribute `{name}`")

    def __bool__(self) -> bool:
        kind = type(self._holder)
        expect(not hasattr(kind, "__bool__") and not hasattr(kind, "__len__"), self._reason)
        return True

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """`isinstance` reads this too, and must get the true class."""
        frame = sys._getframe(1)
        frame = frame.f_back if frame.f_globals is globals() and frame.f_back else frame
        is_users = type(frame.f_globals) is not dict and running(frame).argval == "__class__"
        return SimpleNamespace(__name__=type(self._holder).__name__) if is_users else type(self)


class Step(_View):
    """Stands for `self`."""

    def __init__(self, step: Any, scope: "Scope") -> None:
        super().__init__("hands the step itself to other code", step, scope)

    def __setattr__(self, name: str, value: Any) -> None:
        self._scope.keep(self._holder, name, value)

    def __getattribute__(self, name: str) -> Any:
        if name.startswith("__") or name in ("_refuse", "_reason", "_meaning", "_holder", "_scope"):
            return object.__getattribute__(self, name)
        step, scope = self._holder, self._scope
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
            current.get().attributes[id(step), name] = step
            return scope.fitted(vars(step)[name], name)
        expect(member is not self, f"reads `{name}`, which the step lacks")
        if isinstance(member, FunctionType):
            scope.guard_member(kind, name)
            if name == "get_feature_names_out" and member.__module__.startswith("sklearn."):
                return members.Member(step).get_feature_names_out
            if name == "get_params" and member.__module__ == "sklearn.base":
                return lambda deep=True: {
                    key: scope.fitted(value, key) for key, value in member(step, deep).items()
                }
            return MethodType(scope.method(member, step), self)
        return scope.class_attribute(kind, name)


def _is_users_class(kind: type) -> bool:
    """Whether it is plain Python, so that its attributes are all that there is to an object."""
    for base in (x for x in kind.__mro__ if x not in (object, ABC, Generic)):
        package = base.__module__.partition(".")[0]
        if package in sys.stdlib_module_names or package in (*LIBRARIES, "ortcy"):
            return False
        if not vars(base).keys().isdisjoint(("__getattr__", "__getattribute__", "__new__")):
            return False
    return True


def is_settings(value: Any) -> bool:
    kind = type(value)
    if kind in (type, ABCMeta):
        return bool(value.__module__ != "builtins")
    is_record = kind is SimpleNamespace or is_dataclass(kind) or constants.is_named_tuple(value)
    return is_record or _is_users_class(kind)


class Settings(_View):
    """Stands for a class, or for an object such as a dataclass's, whose attributes are read."""

    def __init__(self, real: Any, name: str, scope: "Scope") -> None:
        super().__init__(f"uses `{name}` for more than its attributes", real, scope)
        expect(not any(hasattr(real, x) for x in vars(self)), f"uses `{name}`")

    def _special(self, name: str) -> Any:
        kind = type(self._holder)
        member = getattr_static(kind, name, None)
        expect(type(member) is FunctionType and kind not in (type, ABCMeta), self._reason)
        self._scope.guard_member(kind, name)
        return MethodType(self._scope.function(member, is_method=True), self)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self._special("__call__")(*arguments, **options)

    def __iter__(self) -> Any:
        expect(constants.is_named_tuple(self._holder), self._reason)
        return (getattr(self, name) for name in self._holder._fields)

    def __getattr__(self, name: str) -> Any:
        holder, scope = self._holder, self._scope
        if name.startswith("__") and name not in ("__name__", "__qualname__"):
            raise AttributeError(name)
        if name.startswith("__"):
            return getattr(holder, name)
        member = getattr_static(holder, name)
        if type(member) is property and not isinstance(holder, type):
            scope.guard_member(type(holder), name)
            return scope.function(member.fget, is_method=True)(self)
        is_static = isinstance(
            member, FunctionType | staticmethod | classmethod | MemberDescriptorType
        )
        is_static |= name in getattr(holder, "_fields", ())
        expect(is_static or not hasattr(type(member), "__get__"), f"computes `{name}` anew")
        return vars(self).setdefault(name, scope.guarded(partial(getattr, holder, name), name))


class Catching:
    """Stands for a function with `try`, which may run on real values but never on stand-ins."""

    def __init__(self, real: FunctionType) -> None:
        self._real = real

    def __call__(self, *_: Any, **__: Any) -> None:
        refuse("has `try`")


class _Parent(Opaque):
    """Stands for `super()`."""

    def __init__(self, kind: type, view: Step) -> None:
        super().__init__("hands its parent class to other code")
        vars(self).update(_kind=kind, _view=view)

    def __getattr__(self, name: str) -> Any:
        step, scope = self._view._holder, self._view._scope
        method = getattr(super(self._kind, step), name).__func__
        kinds = type(step).__mro__
        for parent in kinds[kinds.index(self._kind) + 1 :]:
            scope.guard_member(parent, name)
            if name in vars(parent):
                break
        return MethodType(scope.method(method, step), self._view)


def parent_of(*arguments: Any) -> _Parent:
    frame = sys._getframe(1)
    variables = frame.f_locals
    kind, view = arguments or (variables["__class__"], variables[frame.f_code.co_varnames[0]])
    return _Parent(kind._meaning, view)
