"""What traced code sees of numpy, pandas and a few other modules.

The real modules are never changed. Whatever is listed here gives the same result each time, and
has no side effect.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np

from ortcy._importers.tracing import (
    arrays,
    boundary,
    constants,
    dates,
    distances,
    frames,
    matrices,
    summaries,
    tables,
)
from ortcy._importers.tracing.boundary import Matrix, Sparse
from ortcy._importers.tracing.opaque import Opaque
from ortcy._importers.tracing.stand_ins import call, holds_stand_in
from ortcy._importers.tracing.tables import Table
from ortcy._importers.tracing.trace import current, expect, refuse

# These serve only for constants and for `isinstance`, or are constants themselves.
_PLAIN = {
    "numpy": "nan inf pi e newaxis ndarray arange linspace bool_ float32 float64 int8 int16 int32 "
    "int64 uint8 uint16 uint32 number integer floating generic object_ str_ double timedelta64 "
    "finfo iinfo r_ identity diag logspace unique argsort setdiff1d intersect1d union1d "
    "flatnonzero triu_indices array_equal",
    "numpy.linalg": "inv pinv",
    "pandas": "Timedelta NaT CategoricalDtype DatetimeTZDtype Index",
    "pandas.errors": "PerformanceWarning",
    "pandas.api": "",
    "pandas.api.types": "",
    "scipy.sparse": "",
    "scipy.special": "",
    "scipy.spatial": "",
    "scipy.spatial.distance": "",
    "copy": "",
    "sklearn.utils.validation": "",
    "sklearn.utils": "",
    "sklearn.metrics.pairwise": "",
    "math": "nan inf pi e tau acos asin atan atan2 comb copysign degrees erf expm1 fabs factorial "
    "hypot isclose isfinite isinf pow prod tan tanh trunc",
    "itertools": "accumulate chain combinations combinations_with_replacement compress count cycle "
    "islice pairwise permutations product repeat starmap zip_longest",
    "functools": "partial reduce",
    "operator": "abs add and_ contains eq floordiv ge getitem gt invert itemgetter le lt mod mul "
    "ne neg not_ or_ pow sub truediv xor",
    "collections": "Counter OrderedDict defaultdict",
    "collections.abc": "Iterable Mapping Sequence",
    "contextlib": "nullcontext",
    "numbers": "Integral Number Real",
    "bisect": "bisect bisect_left bisect_right",
    "typing": "cast",
    "warnings": "",
    "datetime": "date datetime timedelta",
    "re": "compile escape findall fullmatch match search split sub I IGNORECASE M MULTILINE S "
    "DOTALL U UNICODE A ASCII X VERBOSE",
    "string": "ascii_letters ascii_lowercase ascii_uppercase digits punctuation whitespace",
    "unicodedata": "category combining normalize",
    "html": "unescape",
    "ast": "literal_eval",
    "calendar": "isleap monthrange",
    "hashlib": "md5 sha1 sha256",
    "json": "loads JSONDecodeError",
    "urllib": "",
    "urllib.parse": "parse_qs unquote urlparse urlsplit",
    "zlib": "crc32",
}


_CHECK_OPTIONS = {"accept_sparse", "copy", "ensure_all_finite", "ensure_2d", "input_name", "reset"}


def _dense(function: Callable[..., Any], table: Any, /, *arguments: Any, **options: Any) -> Any:
    return function(table.A if isinstance(table, Matrix) else table, *arguments, **options)


def _checked(table: Table, *, dtype: Any = "numeric", **options: Any) -> Table:
    """Does what `check_array` does, to a table of numbers."""
    if "force_all_finite" in options:  # its name before scikit-learn 1.6
        options["ensure_all_finite"] = options.pop("force_all_finite")
    is_plain = options.keys() <= _CHECK_OPTIONS and (
        table.ndim == 2 or options.get("ensure_2d") is False
    )
    expect(is_plain, "checks its data in an unusual way")
    if type(dtype) in (list, tuple):  # the first, unless the data has one of the others
        listed = list(map(np.dtype, dtype))
        expect(all(x.kind == "f" for x in listed), "checks its data in an unusual way")
        own = tables.as_array(table).columns[0]
        expect(listed[0] == np.float64 or not own.may_be_integer, "tells integers from floats")
        dtype = own.dtype if own.dtype in listed else listed[0]
    array = tables.as_array(table, None if isinstance(dtype, str) and dtype == "numeric" else dtype)
    for column in array.columns if options.get("ensure_all_finite", True) is not False else ():
        x, allows_nan = column.numbers(), options.get("ensure_all_finite") == "allow-nan"
        is_fine = ~np.isinf(x) if allows_nan else np.isfinite(x)
        column.data.require(is_fine, "the library refuses a value that is missing or infinite here")
    return array.with_columns(array.columns) if options.get("copy") else array


def _rbf_kernel(X: Table, Y: Any = None, gamma: Any = None) -> Table:
    return distances.rbf_kernel(_checked(X, dtype=np.float64), Y, gamma)


def _validate_data(_: Any, X: Any, *, reset: bool = True, **options: Any) -> Any:
    expect(not reset, "lets `validate_data` change the step")
    return X if options.pop("skip_check_array", False) else call(_checked, X, **options)


def _feature_names_in(step: Any, *arguments: Any, **options: Any) -> Any:
    expect(not holds_stand_in([arguments, options]), "looks at the values of the batch")
    real = import_module("sklearn.utils.validation")._check_feature_names_in
    return np.copy(real(step._holder, *arguments, **options))


@contextmanager
def _catch_warnings(*, action: str = "ignore", category: Any = None) -> Iterator[None]:
    trace = current.get()
    outer, trace.catches_warnings = trace.catches_warnings, True
    _filter_warnings(action)
    try:
        yield
    finally:
        trace.catches_warnings = outer


def _filter_warnings(action: str, *_: Any, **__: Any) -> None:
    expect(action == "ignore" and current.get().catches_warnings, "changes what warnings do")


def _of_batch(name: str, table: Any, *arguments: Any, **options: Any) -> Any:
    """Does `np.any` and its like, which may give a summary of the batch."""
    if isinstance(table, Table) and not arguments:
        summary = summaries.over_rows(name, table, (), {"axis": None} | options)
        if summary is not None:
            return summary
    if isinstance(table, distances.Cube):
        return table._reduced(name, *arguments, **options)
    return arrays.FUNCTIONS[name](table, *arguments, **options)


def _count_nonzero(table: Table, axis: Any = None) -> Any:
    array = tables.astype(tables.as_array(table), bool)
    return _of_batch("sum", array, axis=axis)


def _deep_copy(table: Table) -> Table:
    expect(isinstance(table, Table), "copies something other than one table")
    return table.with_columns(table.columns)


def _errstate(**settings: str) -> Any:
    expect(set(settings.values()) <= {"ignore", "warn"}, "has numpy raise errors")
    return nullcontext()


def _eye(*arguments: Any, **options: Any) -> Any:
    """Its rows are often picked by the codes of a category."""
    return np.eye(*arguments, **options).view(constants.Indexable)


def _option_context(name: str, value: Any) -> Any:
    expect(name == "mode.chained_assignment" and value is None, "changes an option of pandas")
    return nullcontext()


def _fixed_date(real: Any, *arguments: Any, **options: Any) -> Any:
    for argument in (*arguments[:1], options.get("arg"), options.get("ts_input")):
        dates.expect_fixed(argument)
    return real(*arguments, **options)


def _has_dtype(name: str, x: Any) -> Any:
    return tables.agreed(x, getattr(sys.modules["pandas"].api.types, name))


def _is_subdtype(table: Table, kind: Any) -> Any:
    kind = getattr(getattr(kind, "function", None), "_real", kind)
    return tables.agreed(table, lambda real: np.issubdtype(real.dtype, kind))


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


_DTYPES = "numeric object bool string float integer datetime64 datetime64_any"
_MATH = "log log1p log2 log10 exp sqrt floor ceil sin cos radians isnan"
_FUNCTIONS: dict[str, dict[str, Callable[..., Any]]] = {
    "math": {name: partial(_from_math, name) for name in _MATH.split()},
    "numpy": arrays.FUNCTIONS
    | matrices.FUNCTIONS
    | {name: partial(_of_batch, name) for name in summaries.NAMES}
    | {f"a{name}": partial(_of_batch, name) for name in ("min", "max")}
    | {"count_nonzero": _count_nonzero, "issubdtype": _is_subdtype}
    | {x: partial(_dense, arrays.FUNCTIONS[x]) for x in ("array", "asarray")},
    "copy": {"copy": _deep_copy, "deepcopy": _deep_copy},
    "numpy.linalg": {"norm": distances.norm},
    "pandas": frames.FUNCTIONS | {"Timestamp": lambda *_: refuse("makes one date of its data")},
    "pandas.api.types": {
        name: partial(_has_dtype, name) for name in (f"is_{kind}_dtype" for kind in _DTYPES.split())
    },
    "scipy.sparse": {
        "issparse": lambda x: isinstance(x, Sparse),
        "hstack": boundary.sparse_side_by_side,
        "csr_matrix": boundary.as_sparse,
    },
    "scipy.spatial.distance": {"cdist": distances.cdist},
    "scipy.special": {"softmax": matrices.softmax},
    "sklearn.metrics.pairwise": {"rbf_kernel": _rbf_kernel},
    "sklearn.utils": {"check_array": _checked},
    "sklearn.utils.validation": {"check_array": _checked},
}
_FUNCTIONS["numpy"]["datetime64"] = _FUNCTIONS["pandas"]["Timestamp"]
_READ_DATES = ("Timestamp", "to_datetime", "datetime64")
# These get their arguments as the code has them. The real step is run on probe rows as well.
_REPLACED: dict[str, dict[str, Any]] = {
    "numpy": {"errstate": _errstate, "eye": _eye},
    "pandas": {"option_context": _option_context},
    "sklearn.utils.validation": {
        "check_is_fitted": lambda *_, **__: None,
        "validate_data": _validate_data,
        "_check_feature_names_in": _feature_names_in,
    },
    "warnings": {
        "catch_warnings": _catch_warnings,
        **dict.fromkeys(("simplefilter", "filterwarnings"), _filter_warnings),
    },
}
NAMES = frozenset(" ".join(_PLAIN.values()).split()).union(
    *_FUNCTIONS.values(), *_REPLACED.values()
)


class _Function:
    """Calls the real function on constants, and ours on stand-ins."""

    def __init__(self, real: Any, traced: Callable[..., Any], reads_dates: bool) -> None:
        self._real, self._traced, self.__name__ = real, traced, real.__name__
        self._on_constants = partial(_fixed_date, real) if reads_dates else real

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        is_new_frame = self._traced is frames.FUNCTIONS["DataFrame"] and not (arguments or options)
        if holds_stand_in([arguments, options]) or is_new_frame:
            return call(self._traced, *arguments, **options)
        result = self._on_constants(*arguments, **options)
        if arguments and getattr(getattr(result, "dtype", None), "kind", "") == "M":
            dates.expect_fixed(arguments[0])
        return result

    def __or__(self, other: Any) -> Any:
        return self._real | getattr(other, "_real", other)

    def __ror__(self, other: Any) -> Any:
        return other | self._real

    def __getattr__(self, name: str) -> Any:
        """An AttributeError that the real function would not raise could be caught."""
        if not name.startswith("_") and hasattr(self._real, name):
            refuse(f"uses `{name}` of {self._real.__name__}")
        raise AttributeError(name)


_function = cache(_Function)  # so that `is` tells functions apart as it does the real ones


class _Ufunc:
    """Stands for a ufunc whose `reduce` may be given a list of stand-ins."""

    def __init__(self, real: Any) -> None:
        self._real, self.__name__ = real, real.__name__
        self.reduce = _function(real.reduce, partial(matrices.reduced, real), False)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self._real(*arguments, **options)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


_UFUNCS = {x: _Ufunc(x) for x in (np.logical_and, np.logical_or, np.maximum, np.minimum)}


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
        if isinstance(real, np.ufunc):
            return _UFUNCS.get(real, real)
        if name in _PLAIN[self._name].split():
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
        return (
            _UFUNCS.get(value, value)
            if any(getattr(x, name, None) is value for x in owners)
            else None
        )
    for owner in _PLAIN:
        if name in NAMES and owner in sys.modules and vars(sys.modules[owner]).get(name) is value:
            return module(owner)._member(name)
    return None


def is_view(value: Any) -> bool:
    return type(value) in (_Function, _Ufunc)
