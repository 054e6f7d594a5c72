"""What traced code sees of numpy, pandas, a few other modules and Python's built-in names.

The real modules are never changed. Whatever is listed here gives the same result each time, and
has no side effect.
"""

import builtins
import sys
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np

from ortcy._importers.tracing import arrays, dates, frames, tables
from ortcy._importers.tracing.boundary import Matrix, Sparse
from ortcy._importers.tracing.stand_ins import Opaque, StandIn, call, holds_stand_in, unwrapped
from ortcy._importers.tracing.tables import Table
from ortcy._importers.tracing.trace import current, expect, refuse

# These serve only for constants and for `isinstance`, or are constants themselves.
_PLAIN = {
    "numpy": "nan inf pi e newaxis ndarray arange linspace bool_ float32 float64 int8 int16 int32 "
    "int64 uint8 number integer floating timedelta64",
    "numpy.linalg": "",
    "pandas": "Timedelta NaT CategoricalDtype Index",
    "pandas.api": "",
    "pandas.api.types": "",
    "scipy.sparse": "",
    "scipy.special": "",
    "copy": "",
    "sklearn.utils.validation": "",
    "math": "nan inf pi e tau",
    "itertools": "combinations combinations_with_replacement permutations product",
    "datetime": "date datetime timedelta",
    "re": "compile escape findall fullmatch match search split sub I IGNORECASE M MULTILINE S "
    "DOTALL U UNICODE A ASCII X VERBOSE",
    "string": "ascii_letters ascii_lowercase ascii_uppercase digits punctuation whitespace",
    "unicodedata": "category combining normalize",
    "html": "unescape",
}


def _dense(function: Callable[..., Any], table: Any, /, *arguments: Any, **options: Any) -> Any:
    return function(table.A if isinstance(table, Matrix) else table, *arguments, **options)


def _checked(table: Table, *, dtype: Any = "numeric", **options: Any) -> Table:
    """Does what `check_array` does, to a table of numbers."""
    is_plain = options.keys() <= {"accept_sparse", "copy", "ensure_all_finite", "reset"}
    expect(is_plain and table.ndim == 2, "checks its data in an unusual way")
    array = tables.as_array(table, None if isinstance(dtype, str) and dtype == "numeric" else dtype)
    for column in array.columns if options.get("ensure_all_finite", True) is not False else ():
        x, allows_nan = column.numbers(), options.get("ensure_all_finite") == "allow-nan"
        is_fine = ~np.isinf(x) if allows_nan else np.isfinite(x)
        column.data.require(is_fine, "the library refuses a value that is missing or infinite here")
    return array.with_columns(array.columns) if options.get("copy") else array


def _validate_data(_: Any, X: Any, *, reset: bool = True, **options: Any) -> Any:
    expect(not reset, "lets `validate_data` change the step")
    return call(_checked, X, **options)


def _deep_copy(table: Table) -> Table:
    expect(isinstance(table, Table), "copies something other than one table")
    return table.with_columns(table.columns)


def _errstate(**settings: str) -> Any:
    expect(set(settings.values()) <= {"ignore", "warn"}, "has numpy raise errors")
    return nullcontext()


def _fixed_date(real: Any, *arguments: Any, **options: Any) -> Any:
    for argument in (*arguments[:1], options.get("arg"), options.get("ts_input")):
        dates.expect_fixed(argument)
    return real(*arguments, **options)


def _has_dtype(name: str, x: Any) -> Any:
    return tables.agreed(x, getattr(sys.modules["pandas"].api.types, name))


def _from_math(name: str, x: Table) -> Table:
    """Does it as numpy would, where `math` raises no error."""
    expect(current.get().branching and x.columns[0].kind in "if", f"gives `math.{name}` no number")
    if name in ("floor", "ceil"):
        return tables.astype(tables.ufunc(name, getattr(np, name), x), int)
    result = tables.ufunc(name, getattr(np, name), x)
    if name not in ("isnan", "radians"):
        holds = np.isfinite(result.columns[0].numbers()) | np.isnan(x.columns[0].numbers())
        result.columns[0].data.require(holds, f"the step's own code has no {name} of this number")
    return result


_MATH = "log log1p log2 log10 exp sqrt floor ceil sin cos radians isnan"
_FUNCTIONS: dict[str, dict[str, Callable[..., Any]]] = {
    "math": {name: partial(_from_math, name) for name in _MATH.split()},
    "numpy": arrays.FUNCTIONS
    | {x: partial(_dense, arrays.FUNCTIONS[x]) for x in ("array", "asarray")},
    "copy": {"deepcopy": _deep_copy},
    "numpy.linalg": {"norm": arrays.norm},
    "pandas": frames.FUNCTIONS | {"Timestamp": lambda *_: refuse("makes one date of its data")},
    "pandas.api.types": {
        name: partial(_has_dtype, name)
        for name in ("is_numeric_dtype", "is_object_dtype", "is_bool_dtype", "is_string_dtype")
    },
    "scipy.sparse": {"issparse": lambda x: isinstance(x, Sparse)},
    "sklearn.utils.validation": {"check_array": _checked},
}
_FUNCTIONS["numpy"]["datetime64"] = _FUNCTIONS["pandas"]["Timestamp"]
_READ_DATES = ("Timestamp", "to_datetime", "datetime64")
# These get their arguments as the code has them. The real step is run on probe rows as well.
_REPLACED: dict[str, dict[str, Any]] = {
    "numpy": {"errstate": _errstate},
    "sklearn.utils.validation": {
        "check_is_fitted": lambda *_, **__: None,
        "validate_data": _validate_data,
    },
}
_BUILTINS = (
    "abs all any bool chr dict divmod enumerate filter float frozenset int iter list map max "
)
_BUILTINS += (
    "min next object ord range reversed round set slice sorted str sum tuple zip Exception "
)
_BUILTINS += "AttributeError IndexError KeyError OverflowError TypeError ValueError "
_BUILTINS += "ZeroDivisionError"
NAMES = frozenset(" ".join(_PLAIN.values()).split()).union(
    *_FUNCTIONS.values(), *_REPLACED.values()
)


class _Function:
    """Calls the real function on constants, and ours on stand-ins."""

    def __init__(self, real: Any, traced: Callable[..., Any], reads_dates: bool) -> None:
        self._real, self._traced = real, traced
        self._on_constants = partial(_fixed_date, real) if reads_dates else real

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        is_new_frame = self._traced is frames.FUNCTIONS["DataFrame"] and not (arguments or options)
        if holds_stand_in([arguments, options]) or is_new_frame:
            return call(self._traced, *arguments, **options)
        result = self._on_constants(*arguments, **options)
        if arguments and getattr(getattr(result, "dtype", None), "kind", "") == "M":
            dates.expect_fixed(arguments[0])
        return result

    def __getattr__(self, name: str) -> Any:
        """An AttributeError that the real function would not raise could be caught."""
        if not name.startswith("_") and hasattr(self._real, name):
            refuse(f"uses `{name}` of {self._real.__name__}")
        raise AttributeError(name)


_function = cache(_Function)  # so that `is` tells functions apart as it does the real ones


class _SideBySide:
    """Stands for `np.c_`."""

    def __getitem__(self, parts: Any) -> Any:
        return call(arrays.column_stack, parts if type(parts) is tuple else (parts,))


class Module(Opaque):
    def __init__(self, name: str) -> None:
        super().__init__(f"looks at the module {name}")
        self._name = name

    def _member(self, name: str) -> Any:
        if f"{self._name}.{name}" in _PLAIN:
            return module(f"{self._name}.{name}")
        if replacement := _REPLACED.get(self._name, {}).get(name):
            return replacement
        real = vars(import_module(self._name)).get(name)
        if traced := _FUNCTIONS.get(self._name, {}).get(name):
            return _function(real, traced, name in _READ_DATES)
        if isinstance(real, np.ufunc) or name in _PLAIN[self._name].split():
            return real
        return _SideBySide() if real is np.c_ else refuse(f"uses {self._name}.{name}")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return vars(self).setdefault(name, self._member(name))


_MODULES = {name: Module(name) for name in _PLAIN}


def module(name: str) -> Module:
    expect(name in _MODULES, f"uses the module {name}")
    return _MODULES[name]


def view_of(value: Any) -> Any:
    """Returns what stands for a function or a class of those modules, or else None."""
    name = getattr(value, "__name__", None) if callable(value) else None
    if not isinstance(name, str):
        return None
    if isinstance(value, np.ufunc):
        owners = np, sys.modules.get("scipy.special")
        return value if any(getattr(x, name, None) is value for x in owners) else None
    for owner in _PLAIN:
        if name in NAMES and owner in sys.modules and vars(sys.modules[owner]).get(name) is value:
            return getattr(module(owner), name)
    return BUILTINS[name] if name in BUILTINS and getattr(builtins, name) is value else None


def is_view(value: Any) -> bool:
    return type(value) is _Function or any(value is x for x in BUILTINS.values())


def _example(x: Any) -> Any:
    if not issubclass(type(x), Opaque):
        return x
    is_table = type(x) is StandIn and current.get().branching is None
    if isinstance(x._meaning, Sparse):
        return import_module("scipy.sparse").csr_matrix((1, 1))
    expect(is_table, "looks at the type of an object")
    return unwrapped(x).example()


def _isinstance(x: Any, kinds: Any) -> bool:
    kinds = kinds if isinstance(kinds, tuple) else (kinds,)
    return isinstance(_example(x), tuple(getattr(kind, "_real", kind) for kind in kinds))


def _hasattr(x: Any, name: str) -> bool:
    held = vars(x) if issubclass(type(x), Opaque) else {}
    holder = held.get("_step", held.get("_estimator"))
    return hasattr(_example(x) if holder is None else holder, name)


def _getattr(x: Any, name: str, *default: Any) -> Any:
    is_plain = issubclass(type(x), Opaque) and not name.startswith("__")
    expect(is_plain and (not name.startswith("_") or "_step" in vars(x)), "calls `getattr`")
    return default[0] if default and not _hasattr(x, name) else getattr(x, name)


def _len(x: Any) -> Any:
    return x.shape[0] if type(x) is StandIn else len(x)


def _import(name: str, _: Any = None, __: Any = None, names: Any = None, level: int = 0) -> Module:
    expect(not level, f"imports {name}")
    return module(name if names else name.partition(".")[0])


BUILTINS: dict[str, Any] = {name: getattr(builtins, name) for name in _BUILTINS.split()}
BUILTINS |= {"isinstance": _isinstance, "hasattr": _hasattr, "getattr": _getattr, "len": _len}
BUILTINS |= {"__import__": _import}
