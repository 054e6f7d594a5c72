"""The plain data that traced code may read, and the copies that it gets of it."""

import collections
import datetime
import enum
import re
from collections import Counter, OrderedDict, defaultdict
from copy import deepcopy
from enum import Enum, EnumMeta
from types import FunctionType, MappingProxyType
from typing import Any, NoReturn

import numpy as np

from ortcy._importers.tracing import arrays, matrices, values
from ortcy._importers.tracing.columns import default_of
from ortcy._importers.tracing.stand_ins import StandIn, call, holds_stand_in
from ortcy._importers.tracing.trace import current, expect, refuse

_SCALARS = (type(None), bool, int, float, str, range, slice, re.Pattern, re.RegexFlag)
_TYPED = (np.number, np.bool_, np.str_, np.datetime64, np.dtype, datetime.date, datetime.timedelta)
_TYPES = (bool, int, float, str, object, np.float32, np.float64, np.int32, np.int64)
GROWS = "counts the keys of a defaultdict, which grows with each lookup"
_MAKERS = (collections.__file__, enum.__file__)


def _is_pandas(value: Any) -> bool:
    return type(value).__module__.partition(".")[0] == "pandas" and hasattr(value, "equals")


def _is_dict(value: Any) -> bool:
    has_numbers = type(value) is defaultdict and value.default_factory in (int, float)
    return has_numbers or type(value) in (dict, Counter, OrderedDict, MappingProxyType)


def _has_no_code(kind: type) -> bool:
    """Whether the user has given the class no method or variable, which nothing would watch."""

    def is_plain(name: str, member: Any) -> bool:
        member = getattr(member, "__func__", member)
        if type(member) is FunctionType:
            return member.__code__.co_filename in _MAKERS
        if name in getattr(kind, "__members__", ()):
            return all(x[0] == x[-1] == "_" for x in vars(kind[name]))  # type: ignore[index]
        is_made = name[0] == name[-1] == "_"
        is_made |= name in ("_fields", "_field_defaults", *getattr(kind, "_fields", ()))
        return is_made and not hasattr(member, "fget")

    own = [x for x in kind.__mro__ if x.__module__ not in ("builtins", "enum")]
    # A named tuple's `__new__` is generated.
    return all(
        is_plain(x, y)
        for base in own
        for x, y in vars(base).items()
        if (x, base.__base__) != ("__new__", tuple)
    )


def is_named_tuple(value: Any) -> bool:
    return type(value).__base__ is tuple and hasattr(type(value), "_fields")


def is_plain_class(value: Any) -> bool:
    """Whether it is an enumeration of constants or an exception, and has no code of the user's."""
    if type(value) is EnumMeta:
        return all(map(is_constant, value)) and _has_no_code(value)
    return type(value) is type and issubclass(value, Exception) and _has_no_code(value)


def is_constant(value: Any) -> bool:
    if type(value) in (tuple, frozenset):
        return all(map(is_constant, value))
    if is_named_tuple(value):
        return all(map(is_constant, value)) and _has_no_code(type(value))
    if issubclass(type(value), Enum) and type(value) is not re.RegexFlag:
        return is_constant(value.value) and _has_no_code(type(value))
    if type(value).__name__ == "CategoricalDtype" and type(value).__module__.startswith("pandas"):
        return value.categories is None or is_data(value.categories)
    is_type = any(value is kind for kind in _TYPES)
    return is_type or type(value) in _SCALARS or issubclass(type(value), _TYPED)


def is_data(value: Any) -> bool:
    """Whether it holds nothing but constants, however they are arranged."""
    if _is_dict(value) or type(value) in (list, tuple, set, _Set):
        return all(map(is_data, value.items() if _is_dict(value) else value))
    if type(value) in (np.ndarray, Indexable):
        return value.dtype.kind in "biufUMm" or (value.dtype == object and is_data(value.tolist()))
    return is_data(np.asarray(value)) if _is_pandas(value) else is_constant(value)


def holds_arrays(value: Any) -> bool:
    if _is_dict(value) or type(value) in (list, tuple):
        return any(map(holds_arrays, value.values() if _is_dict(value) else value))
    return isinstance(value, np.ndarray) or _is_pandas(value)


class Indexable(np.ndarray):  # type: ignore[type-arg, unused-ignore]
    """An array that a stand-in may index, as in `classes_[scores.argmax(axis=1)]`."""

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, StandIn):
            return call(matrices.rows_at if self.ndim == 2 else arrays.taken, np.asarray(self), key)
        return super().__getitem__(key)

    def __array_wrap__(self, array: Any, *_: Any) -> Any:  # type: ignore[override, unused-ignore]
        return np.asarray(array)[()]  # so that its sum is a scalar, as a plain array's is

    def take(self, indices: Any, axis: Any = None) -> Any:  # type: ignore[override]
        if isinstance(indices, StandIn) and self.ndim == 1:
            return self[indices]
        return np.asarray(self).take(indices, axis)


def copied(value: Any) -> Any:
    if type(value) is set:
        return _Set(value)
    twin = deepcopy(dict(value) if type(value) is MappingProxyType else value)
    if type(twin) is dict:
        twin.update({key: _indexable(x) for key, x in twin.items()})
    return _indexable(twin)


def _indexable(twin: Any) -> Any:
    return twin.view(Indexable) if type(twin) is np.ndarray and twin.ndim in (1, 2) else twin


def _refuse_change(*_: Any, **__: Any) -> NoReturn:
    refuse("changes data that outlasts the call")


def _read_only(kind: type, names: str) -> type:
    common = "pop clear __setitem__ __delitem__ __ior__"
    return type(kind.__name__, (kind,), dict.fromkeys(f"{common} {names}".split(), _refuse_change))


_List = _read_only(list, "append extend insert remove reverse sort __iadd__ __imul__")
_Dict: Any = _read_only(dict, "update setdefault popitem")
_ReadOnlySet: Any = _read_only(
    set,
    "add discard remove update difference_update intersection_update symmetric_difference_update "
    "__iand__ __isub__ __ixor__",
)


class _Set(_ReadOnlySet):  # type: ignore[misc]
    """Keeps the order of the user's set, which a plain copy may change."""

    def __init__(self, items: Any) -> None:
        self._items = list(items)
        super().__init__(self._items)

    def __iter__(self) -> Any:
        return iter(self._items)

    def __contains__(self, key: Any) -> bool:
        if isinstance(key, StandIn):
            return key in _Lookup(dict.fromkeys(self._items))
        return bool(super().__contains__(key))


class _Lookup(_Dict):  # type: ignore[misc]
    """A dict in which a function may look up the stand-in for a value."""

    def __contains__(self, key: Any) -> bool:
        if holds_stand_in(key):
            return bool(call(values.is_key, key, dict(self)))
        return bool(super().__contains__(key))

    def __getitem__(self, key: Any) -> Any:
        if holds_stand_in(key):
            return call(values.entry, key, dict(self))
        return super().__getitem__(key)

    def get(self, key: Any, default: Any = None, /) -> Any:
        if holds_stand_in(key):
            is_known = key in self  # which is a branch
            return self[key] if is_known else default
        return super().get(key, default)


class _Counts(_Dict):  # type: ignore[misc]
    """Stands for a Counter or a defaultdict."""

    def __init__(self, real: Any) -> None:
        super().__init__({key: frozen(item) for key, item in real.items()})
        self._default, self._grows = default_of(real), type(real) is defaultdict

    def __len__(self) -> int:
        expect(not self._grows, GROWS)
        return int(super().__len__())

    def __missing__(self, key: Any) -> Any:
        return self._default

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        refuse(f"uses `{name}` of a dict in a function of single values")

    def copy(self) -> NoReturn:
        refuse("copies a dict in a function of single values")


def _entries(series: Any) -> Any:
    is_plain = series.index.is_unique and str(series.dtype) in ("int64", "float64", "object", "str")
    expect(is_plain, "looks up a value in an unusual Series")
    return _Lookup(series.items())


class _Labels:
    """Stands for the `loc` of a Series, and only reads."""

    def __init__(self, series: Any) -> None:
        self._series = series

    def __getitem__(self, key: Any) -> Any:
        result = (_entries(self._series) if holds_stand_in(key) else self._series.loc)[key]
        expect(not _is_pandas(result), "reads several values of a Series at once")
        return result


class _Series:
    """All that a function of single values may ask of a Series."""

    def __init__(self, series: Any) -> None:
        self.index, self._series, self.loc = series.index, series, _Labels(series)

    def __getitem__(self, key: Any) -> Any:
        return self.loc[key] if holds_stand_in(key) else self._series[key]

    def __contains__(self, key: Any) -> bool:
        return key in (_entries(self._series) if holds_stand_in(key) else self._series)

    def get(self, key: Any, default: Any = None) -> Any:
        return (_entries(self._series) if holds_stand_in(key) else self._series).get(key, default)

    def __iter__(self) -> Any:
        return iter(self._series)

    def __len__(self) -> int:
        return len(self._series)

    def __getattr__(self, name: str) -> NoReturn:
        refuse(f"uses `{name}` of a Series in a function of single values")


def read_only(container: Any) -> Any:
    """Returns a copy of a list, a tuple or a dict, with the same items."""
    kinds: dict[type, Any] = {list: _List, dict: _Dict, tuple: tuple}
    return kinds[type(container)](container)


def frozen(value: Any) -> Any:
    """Returns a copy that ends the trace at any attempt to change it."""
    if type(value) in (dict, OrderedDict, MappingProxyType):
        kind = _Lookup if current.get().looks_up_stand_ins else _Dict
        return kind({key: frozen(item) for key, item in value.items()})
    if _is_dict(value):
        return _Counts(value)
    if type(value) in (list, tuple):
        return (_List if type(value) is list else tuple)(map(frozen, value))
    if isinstance(value, set):
        return _Set(value)
    if isinstance(value, np.ndarray):
        array = np.array(value)
        is_flat = array.dtype != object or all(map(is_constant, array.flat))
        expect(is_flat, "reads an array of lists in a function of single values")
        array.flags.writeable = False
        return array
    if _is_pandas(value):
        expect(value.ndim == 1, "reads a frame in a function of single values")
        frozen(np.asarray(value))
        return _Series(value.copy()) if hasattr(value, "iloc") else value
    return value
