"""The objects that the user's code gets in place of its data. They have no values and no length."""

import operator
import sys
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import numpy as np

from ortcy._importers.tracing import (
    arrays,
    distances,
    frames,
    indexing,
    masks,
    matrices,
    selections,
    summaries,
    tables,
)
from ortcy._importers.tracing.bytecode import running
from ortcy._importers.tracing.opaque import Opaque
from ortcy._importers.tracing.tables import Table
from ortcy._importers.tracing.trace import Intermediate, current, expect, refuse

_BINARY = {"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "pow": "power"}
_BINARY |= {"floordiv": "floor_divide", "mod": "remainder"}
_BINARY |= {"and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor"}
_OTHERS = {"lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal", "eq": "equal"}
_OTHERS |= {"ne": "not_equal", "neg": "negative", "pos": "positive", "abs": "absolute"}
_OTHERS |= {"invert": "invert"}
_ARRAY_METHODS = arrays.METHODS | matrices.METHODS
_DICTS = (dict, OrderedDict)
_DICT_VALUES: Any = type({}.values())


def unwrapped(x: Any) -> Any:
    """Replaces the stand-ins in an argument by what they stand for."""
    if isinstance(x, Opaque):
        meaning = x._meaning if x._meaning is not None else x._refuse()
        expect(not getattr(meaning, "is_stale", False), tables.ALIASED)
        return meaning
    if type(x) in (list, tuple):
        return type(x)(map(unwrapped, x))
    if type(x) is _DICT_VALUES:
        return list(map(unwrapped, x)) if holds_stand_in(x) else x
    if type(x) in _DICTS or (type(x) is defaultdict and holds_stand_in(x)):
        return {key: unwrapped(value) for key, value in x.items()}
    return x


class _Handle(Opaque):
    """Stands for an intermediate result, and passes on its public members."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        member = getattr(self._meaning, name, None)
        if member is None:
            refuse(f"{self._reason} (`{name}`)")
        return partial(call, member) if callable(member) else wrapped(member)

    def __getitem__(self, key: Any) -> Any:
        return call(getattr(self._meaning, "__getitem__", self._refuse), key)

    def __setattr__(self, name: str, value: Any) -> None:
        expect(name == "columns" and hasattr(type(self._meaning), "set_axis"), self._reason)
        # Naming the pieces of `str.split` says how many there are, and so makes a frame of them.
        vars(self).update(vars(StandIn(self._meaning.set_axis(unwrapped(value), axis=1))))
        object.__setattr__(self, "__class__", StandIn)


class _Layers(_Handle):
    """Stands for several tables along a further axis."""

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        expect(method == "__call__" and not options, self._reason)
        return call(distances.apply, ufunc.__name__, ufunc, *operands)

    def __rmatmul__(self, weights: Any) -> Any:
        return call(matrices.dot, weights, self)

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ipow__ = Opaque._refuse  # it may be a view


class Dtype(Opaque):
    """Stands for the dtype of a Series, which the code may only compare."""

    def __eq__(self, other: object) -> bool:
        return bool(tables.agreed(self._meaning, lambda real: real.dtype == other))

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __getattr__(self, name: str) -> Any:
        if name not in ("name", "kind"):
            return super().__getattr__(name)
        # Integers and floats need not be told apart for a test such as `kind in "iuf"`.
        choices, test = running(sys._getframe(1), 1), running(sys._getframe(1), 2)
        if choices.opname == "LOAD_CONST" and test.opname == "CONTAINS_OP":
            tables.agreed(self._meaning, lambda real: getattr(real.dtype, name) in choices.argval)
            return getattr(self._meaning.example().dtype, name)
        return tables.agreed(self._meaning, lambda real: getattr(real.dtype, name))

    def __str__(self) -> str:
        return str(tables.agreed(self._meaning, lambda real: str(real.dtype)))

    __hash__ = Opaque.__hash__


class _Dtypes(summaries.Summary):
    """Stands for the dtypes of a frame, which the code may compare, and so pick some columns."""

    def __eq__(self, other: object) -> Any:
        frame = self._meaning
        flags = tables.agreed(frame, lambda real: (real.dtypes == other).tolist())
        return sys.modules["pandas"].Series(flags, frame.header())

    def __ne__(self, other: object) -> Any:
        return ~(self == other)

    def __getitem__(self, key: Any) -> Any:
        names = self._meaning.header().to_series()[key]
        part = indexing.get_item(self._meaning, names if np.isscalar(names) else list(names))
        return (_Dtypes if part.is_frame else Dtype)(self._reason, part)

    def __getattr__(self, name: str) -> Any:
        if name == "to_dict":
            return partial(summaries.Summary, self._reason)
        return self._meaning.header() if name == "index" else super().__getattr__(name)

    __hash__ = Opaque.__hash__


class _Transposed(Opaque):
    """Stands for `X.T`, which the code may only take apart into columns."""

    def __init__(self, reason: str, array: Table) -> None:
        super().__init__(reason)
        self._array = StandIn(array)

    def __getitem__(self, index: Any) -> Any:
        expect(type(index) is int, self._reason)
        return self._array[:, index]

    def __iter__(self) -> Any:
        return (self[index] for index in range(self._array.shape[1]))


class _Selected(Opaque):
    """Stands for some rows of a column, with which the code may only do row-wise work."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(_Handle(self._reason, selections.Methods(self._meaning)), name)

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        expect(method == "__call__" and not options and ufunc.signature is None, self._reason)
        return call(_on_selections, ufunc.__name__, ufunc, *operands)


def _on_selections(name: str, real: Any, *operands: Any) -> indexing.Selection:
    mask = next(x.mask for x in operands if isinstance(x, indexing.Selection))
    are_plain = all(isinstance(x, indexing.Selection) or np.isscalar(x) for x in operands)
    expect(are_plain, "picks some rows of the batch")
    whole = (x.under(mask) if isinstance(x, indexing.Selection) else x for x in operands)
    return indexing.Selection(mask, tables.ufunc(name, real, *whole))


def _updated_selection(name: str, real: Any, selection: indexing.Selection, other: Any) -> Any:
    selection.series = _on_selections(name, real, selection, other).series
    return selection


def wrapped(x: Any) -> Any:
    if isinstance(x, indexing.Selection):
        return _Selected("picks some rows of the batch", x)
    if isinstance(x, Intermediate):
        return (_Layers if isinstance(x, distances.Cube | arrays.Stack) else _Handle)(x.reason, x)
    if isinstance(x, Table):
        branching = current.get().branching
        return branching.wrap(x) if branching else StandIn(x)
    return x


def holds_stand_in(x: Any) -> bool:
    if type(x) in (*_DICTS, defaultdict):
        x = list(x.values())
    if type(x) in (list, tuple, _DICT_VALUES):
        return any(map(holds_stand_in, x))
    return isinstance(x, Opaque)


class _Callback:
    """Lets a function of tables call one of the user's, which takes stand-ins."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        options = {name: wrapped(value) for name, value in options.items()}
        return unwrapped(self.function(*map(wrapped, arguments), **options))


def call(function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    """Calls a function of tables with stand-ins. It may call back a function of stand-ins."""

    def for_tables(x: Any) -> Any:
        return _Callback(x) if callable(x) and not isinstance(x, type) else unwrapped(x)

    options = {name: for_tables(value) for name, value in options.items()}
    return wrapped(function(*map(for_tables, arguments), **options))


class _Indexer(Opaque):
    """Stands for `loc` or `iloc`."""

    def __init__(self, name: str, owner: "StandIn") -> None:
        super().__init__(f"uses `{name}` in an unusual way")
        self._name, self._owner = name, owner

    def __getitem__(self, key: Any) -> Any:
        is_mask = self._name == "loc" and type(key) is StandIn
        if is_mask and summaries.is_filter(unwrapped(self._owner), unwrapped(key)):
            return self._owner[key]
        return call(indexing.get_by, self._name, self._owner, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        expect(self._name == "loc", "writes through `iloc`")
        call(indexing.set_by_mask, self._owner, key, value)


class StandIn(Opaque):
    """Stands for an array, a Series or a DataFrame."""

    __pandas_priority__ = 10_000  # so that a real Series leaves an operator to this class

    def __init__(self, table: Table) -> None:
        super().__init__("looks at the values or the length of the batch", table)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        table = unwrapped(self)
        if name in summaries.NAMES:
            return partial(_reduced, self, name)
        if name in ("unique", "dropna") and table.is_pandas and table.ndim == 1:
            return lambda: summaries.Distinct(table.columns[0], skips_gaps=name == "dropna")
        if name == "empty" and table.is_pandas:
            return summaries.is_empty(table)
        if method := (frames.METHODS if table.is_pandas else _ARRAY_METHODS).get(name):
            expect(hasattr(table.kind, name), f"uses `{name}`, which is not there")
            return lambda *arguments, **options: call(method, self, *arguments, **options)
        if table.is_pandas and name == "pipe":
            return partial(_pipe, self)
        if name == "T" and not table.is_pandas:
            return (
                self
                if table.ndim == 1
                else _Transposed("puts the rows of the batch side by side", table)
            )
        if name == "ndim":
            return table.ndim
        if name == "shape":
            expect(not table.is_blank, "looks at the shape of an empty frame")
            return (summaries.Length(), len(table.columns))[: table.ndim]
        if name == "dtype" and not table.is_frame:
            return Dtype("looks into a dtype", table)
        if name == "dtypes" and table.is_pandas:
            now = table.with_columns(table.columns)
            return (_Dtypes if table.is_frame else Dtype)("looks into a dtype", now)
        if name in frames.ACCESSORS and table.is_pandas and table.ndim == 1:
            return call(frames.ACCESSORS[name], self)
        if table.is_pandas and name == "values":
            is_plain = all(column.kind in "biuf" for column in table.columns)
            expect(is_plain or table.is_frame, "takes the `values` of an unusual Series")
            return call(tables.as_array, self)
        if table.is_pandas and name == "index":
            return Opaque("looks at the index of the batch", indexing.Index(table.has_new_index))
        if table.is_pandas and name in ("loc", "iloc"):
            return _Indexer(name, self)
        if table.is_frame and name == "columns":
            return table.header()
        if table.is_frame and not hasattr(table.kind, name):
            return self[name]
        refuse(f"uses `{name}`")

    def __setattr__(self, name: str, value: Any) -> None:
        table = unwrapped(self)
        if table.is_frame and name in (table.labels or ()) and not hasattr(table.kind, name):
            self[name] = value
            return
        expect(name == "columns", f"sets `{name}`")
        call(indexing.set_labels, self, value)

    def __getitem__(self, key: Any) -> Any:
        if type(key) is StandIn and summaries.is_filter(unwrapped(self), unwrapped(key)):
            return summaries.Rows(unwrapped(self), unwrapped(key))
        if not self._meaning.is_pandas and masks.is_masked(self._meaning, unwrapped(key)):
            return call(masks.get_item, self, key)
        if distances.adds_axis(self._meaning, key):
            return wrapped(distances.Cube([tables.as_array(unwrapped(self))]))
        if isinstance(key, StandIn) and self._meaning.is_pandas and self._meaning.ndim == 1:
            return call(indexing.get_by, "loc", self, key)
        part = call((indexing if self._meaning.is_pandas else arrays).get_item, self, key)
        part._meaning.part_of = self._meaning, repr(key)
        return part

    def __setitem__(self, key: Any, value: Any) -> None:
        table = self._meaning
        if not table.is_pandas and masks.is_masked(table, unwrapped(key)):
            call(masks.set_item, self, key, value)
            return
        part = value._meaning if isinstance(value, StandIn) else Table([], 1)
        # Only the second half of `table[key] += other` makes the table known again.
        is_update = (
            part.base is None and not holds_stand_in(key) and part.part_of == (table, repr(key))
        )
        if is_update:
            table.is_stale = False
        call((indexing if table.is_pandas else arrays).set_item, self, key, value)
        if is_update:
            part.is_stale = True

    def __delitem__(self, key: Any) -> None:
        call(frames.pop, self, key)

    def __iter__(self) -> Any:
        table = unwrapped(self)
        return iter(table.header()) if table.is_frame else self._refuse()

    def __contains__(self, label: Any) -> bool:
        return label in iter(self)

    def __round__(self, digits: int = 0) -> Any:
        expect(self._meaning.is_pandas, "calls `round` on an array")
        return self.round(digits)

    def __matmul__(self, weights: Any) -> Any:
        return call(arrays.dot, self, weights)

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        if ufunc is np.divide and method == "__call__" and options.keys() == {"out", "where"}:
            return call(arrays.divide_where, *operands, **options)
        if ufunc is np.matmul and method == "__call__" and not options:
            return call(arrays.dot, *operands)
        is_plain = method == "__call__" and not options and ufunc.signature is None
        expect(is_plain, f"calls numpy's {ufunc.__name__} in a way that is not element by element")
        return call(tables.ufunc, ufunc.__name__, ufunc, *operands)

    def __array_function__(self, function: Any, *_: Any) -> NoReturn:
        refuse(f"calls numpy's {function.__name__}")


def _reduced(data: StandIn, name: str, /, *arguments: Any, **options: Any) -> Any:
    table = unwrapped(data)
    if (summary := summaries.over_rows(name, table, arguments, options)) is not None:
        return summary
    return call((frames if table.is_pandas else arrays).METHODS[name], data, *arguments, **options)


def _pipe(data: StandIn, function: Any, /, *arguments: Any, **options: Any) -> Any:
    """Whether the caller sees what `function` changes depends on pandas' release."""
    table = unwrapped(data)
    copy = table.with_columns(table.columns)
    copy.base, copy.is_argument = table.base, table.is_argument
    (table.base or table).views.append(copy)
    columns, labels = list(table.columns), table.labels
    result = function(StandIn(copy), *arguments, **options)
    if (copy.columns, copy.labels) != (columns, labels):
        for alias in (table, *table.views):
            alias.is_stale |= alias is not copy
    copy.views += [table, *(view for view in table.views if view is not copy)]
    return result


def _updated(name: str, real: Any, table: Table, other: Any) -> Table:
    """Does `table += other` and its like."""
    result = tables.ufunc(name, real, table, other)
    pairs = zip(result.columns, table.columns, strict=True)
    is_alike = all(new.dtype == old.dtype for new, old in pairs)
    expect(is_alike or table.is_pandas, "changes an array in place with values of another dtype")
    expect(result.is_pandas == table.is_pandas, "changes an array in place with a pandas object")
    if table.part_of:
        whole, _ = result.part_of = table.part_of
        expect(not whole.is_stale, tables.ALIASED)
        whole.before_writing()
        whole.is_stale = True
        return result
    table.before_writing()
    table.columns = result.columns
    return table


def _method(function: Callable[..., Any], is_reflected: bool = False) -> Callable[..., Any]:
    return lambda *operands: call(function, *(operands[::-1] if is_reflected else operands))


for _name, _ufunc in (_BINARY | _OTHERS).items():
    _real = getattr(operator, f"__{_name}__")
    setattr(StandIn, f"__{_name}__", _method(partial(tables.ufunc, _ufunc, _real)))
    if _name in _BINARY:
        setattr(StandIn, f"__r{_name}__", _method(partial(tables.ufunc, _ufunc, _real), True))
        setattr(StandIn, f"__i{_name}__", _method(partial(_updated, _ufunc, _real)))
    if _name in ("add", "sub", "mul", "truediv", "pow"):
        setattr(_Layers, f"__{_name}__", _method(partial(distances.apply, _ufunc, _real)))
        setattr(_Layers, f"__r{_name}__", _method(partial(distances.apply, _ufunc, _real), True))
        setattr(_Selected, f"__{_name}__", _method(partial(_on_selections, _ufunc, _real)))
        setattr(_Selected, f"__r{_name}__", _method(partial(_on_selections, _ufunc, _real), True))
        setattr(_Selected, f"__i{_name}__", _method(partial(_updated_selection, _ufunc, _real)))
