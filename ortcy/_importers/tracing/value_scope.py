"""What a function of single values may see. It also runs on real values, long after the trace."""

from collections.abc import Callable
from itertools import pairwise
from types import FunctionType, MethodType, ModuleType
from typing import Any

from ortcy._importers.tracing import builtin_names, constants, logs, namespaces
from ortcy._importers.tracing.bytecode import all_instructions
from ortcy._importers.tracing.constants import is_data
from ortcy._importers.tracing.opaque import Opaque
from ortcy._importers.tracing.scopes import Scope, parts_of
from ortcy._importers.tracing.trace import Trace, Untraceable, current, expect
from ortcy._importers.tracing.views import Catching, Settings, Step


class _ValueScope(Scope):
    """Gives read-only data, for no later look could notice a change."""

    has_real_values = True

    def __init__(self) -> None:
        super().__init__()
        self.catches, self._logs = False, list[logs.Log]()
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
        """Does the same for each name that may be an attribute of a step or of some settings."""
        admitted: set[tuple[int, str]] = set()
        while pairs := [
            (view, name)
            for view in (*self._steps, *self._settings.values())
            for name in ("__call__", *sorted(self._names))
            if (id(view), name) not in admitted
        ]:
            for view, name in pairs:
                admitted.add((id(view), name))
                holder = view._holder
                bases = (holder if isinstance(holder, type) else type(holder)).__mro__
                kinds = [
                    x
                    for x in bases[:-1]
                    if x is not tuple and not x.__module__.startswith("sklearn.")
                ]
                if not any(name in getattr(x, "__dict__", ()) for x in (holder, *kinds)):
                    continue
                if name != "__call__":
                    getattr(view, name)
                elif type(view) is Settings and not isinstance(holder, type):
                    view._special(name)
        for log in self._logs:
            log._guard_levels(self._names)

    def _container(self, value: Any, name: str, admit: Callable[[Any, str], Any]) -> Any:
        return constants.read_only(super()._container(value, name, admit))

    def _data(self, value: Any, name: str) -> Any:
        if id(value) not in self._copies:
            self._copies[id(value)] = name, value, None, constants.frozen(value)
        return self._copies[id(value)][-1]

    def shared(self, value: Any, name: str) -> Any:
        if logs.is_logger(logger := value._logger if type(value) is logs.Log else value):
            self._logs.append(logs.Log(logger, self._guards, has_real_values=True))
            return self._logs[-1]
        if type(value) is Catching:
            return self.function(value._real)
        if type(value) is Step:
            self._steps.append(self.step(value._holder))
            return self._steps[-1]
        if type(value) is Settings:
            return super().shared(value._holder, name)
        if type(value) is MethodType and type(value.__self__) in (Step, Settings):
            return MethodType(
                self.function(value.__func__, True), self.shared(value.__self__, name)
            )
        if (
            type(value) is namespaces.Module
            or namespaces.is_view(value)
            or builtin_names.is_view(value)
        ):
            return value
        expect(not issubclass(type(value), Opaque), f"uses `{name}` in a function of single values")
        if is_data(owner := getattr(value, "__self__", ModuleType)) and parts_of(value):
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
            # The library answers for a value that is logged, and the others still have the cache.
            self.reason = self.reason if trace.reason.startswith(logs.WRITES) else trace.reason
            raise ValueError(f"it {trace.reason}")
        return result
