"""The values of a program, which numpy's operators and functions build more values from."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ortcy._dtypes import Array
from ortcy._ir.ops import BOOL, ELEMENTWISE, INT64, OPERATIONS, TEXT, DType

_ALIASES = {"bitwise_and": "logical_and", "bitwise_or": "logical_or", "invert": "logical_not"}


class Value(NDArrayOperatorsMixin):
    """The result of one operation of `ops.OPERATIONS`: a matrix with a row for each row of data.

    `abs(x - 1) < 2`, `np.log1p(x)`, `x[:, [0, 2]]` and `x @ weights` each give another Value.
    A number or an array beside a Value takes that Value's dtype, as Python's scalars do in numpy.
    """

    __slots__ = ("arguments", "attributes", "dtype", "op", "width")
    __hash__ = object.__hash__  # for `==` compares the columns

    def __init__(self, op: str, /, *arguments: "Value", **attributes: Any) -> None:
        self.op, self.arguments, self.attributes = op, arguments, attributes
        dtype, width = OPERATIONS[op].result_type(*arguments, **attributes)
        self.dtype: DType = dtype
        self.width: int = int(width)

    def become(self, other: "Value") -> None:
        """Makes a placeholder compute `other`, which has its dtype and width."""
        assert (self.dtype, self.width) == (other.dtype, other.width)
        self.op, self.arguments, self.attributes = "concat", (other,), {}

    @property
    def is_alias(self) -> bool:
        """Whether it only passes on its one argument, as a placeholder does."""
        return self.op == "concat" and len(self.arguments) == 1

    def __repr__(self) -> str:
        return f"<{self.op}: {self.dtype.name}[{self.width}]>"

    def __bool__(self) -> NoReturn:
        raise TypeError("a value of a program has no truth until the program runs")

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        name = _ALIASES.get(ufunc.__name__, ufunc.__name__)
        if method != "__call__" or options:
            return NotImplemented
        if name == "matmul" and operands[0] is self:
            return Value("product", self, weights=np.asarray(operands[1], self.dtype))
        return Value(name, *_of_one_dtype(operands)) if name in ELEMENTWISE else NotImplemented

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        own = _NUMPY_FUNCTIONS.get(function)
        return own(*arguments, **options) if own else NotImplemented

    # The mixin's augmented operators would write in place.
    def __iadd__(self, other: Any) -> Any:
        return self + other

    def __getitem__(self, key: tuple[slice, Any]) -> "Value":
        """Selects columns, as in `x[:, indices]`. A single index gives a matrix too."""
        _, columns = key
        if isinstance(columns, slice):
            columns = range(self.width)[columns]
        indices = np.asarray(columns, INT64).reshape(-1)
        indices = np.where(indices < 0, indices + self.width, indices)
        if len(indices) == self.width and (indices == np.arange(self.width)).all():
            return self
        return Value("take", self, indices=indices)

    def astype(self, dtype: Any) -> "Value":
        return self if self.dtype == dtype else Value("cast", self, dtype=np.dtype(dtype))

    def clip(self, low: Any, high: Any) -> "Value":
        clipped: Value = np.minimum(np.maximum(self, low), high)
        return clipped

    def sum(self, groups: int = 1) -> "Value":
        """Adds up each row, or each of `groups` equal runs of its columns."""
        return self if self.width == groups else Value("sum", self, groups=groups)

    def mean(self) -> "Value":
        mean: Value = self.sum() / self.width
        return mean

    def max(self) -> "Value":
        return self if self.width == 1 else Value("max", self, groups=1)

    def argmax(self) -> "Value":
        return Value("argmax", self)

    def cumsum(self) -> "Value":
        return Value("cumsum", self)

    def smallest(self, count: int) -> tuple["Value", "Value"]:
        """Returns each row's `count` least values in increasing order, and their indices."""
        indices = Value("argsort", self, count=count)
        return take_along(self, indices), indices


def constant(values: Any, dtype: DType) -> Value:
    with np.errstate(over="ignore"):
        return Value("constant", values=np.asarray(values, dtype).reshape(-1))


def _of_one_dtype(operands: Sequence[Any]) -> list[Value]:
    """Promotes the Values among `operands` as numpy does, and makes constants of the rest."""
    dtypes = [x.dtype for x in operands if isinstance(x, Value)] or [np.result_type(*operands)]
    dtype = np.result_type(*dtypes)
    return [x.astype(dtype) if isinstance(x, Value) else constant(x, dtype) for x in operands]


def where(condition: Any, chosen: Any, otherwise: Any) -> Value:
    """Takes `chosen` where `condition` holds, and `otherwise` elsewhere."""
    condition = condition if isinstance(condition, Value) else constant(condition, BOOL)
    return Value("where", condition, *_of_one_dtype((chosen, otherwise)))


def concat(parts: Sequence[Any]) -> Value:
    """Puts values, and numbers, side by side."""
    values = _of_one_dtype(parts)
    return values[0] if len(values) == 1 else Value("concat", *values)


def take_along(x: Value, indices: Value) -> Value:
    return Value("take_along", x, indices)


def encode(x: Value, keys: Any) -> Value:
    """Returns each value's index among `keys`, or `len(keys)`."""
    return Value("encode", x, keys=np.asarray(keys, x.dtype))


def lookup(indices: Value, table: Array) -> Value:
    """Returns each index's entry, or row, of `table`."""
    return Value("lookup", indices, table=table.astype(TEXT) if table.dtype.kind == "U" else table)


def one_hot(indices: Value, count: int) -> Value:
    return Value("one_hot", indices, count=int(count))


def bincount(indices: Value, weights: Value, width: int) -> Value:
    """Returns `np.bincount(indices, weights, width)` for each row."""
    return Value("bincount", indices, weights, width=int(width))


def searchsorted(edges: Sequence[Array], x: Value) -> Value:
    """Returns `np.searchsorted(edges[i], x[:, i], "right")` for each column i."""
    offsets = np.cumsum([0, *map(len, edges)], dtype=INT64)
    joined = np.concatenate(edges)
    x = x.astype(np.result_type(x.dtype, joined.dtype))
    return Value("searchsorted", x, edges=joined.astype(x.dtype), offsets=offsets)


def expit(x: Value) -> Value:
    return Value("expit", x)


def softmax(x: Value) -> Value:
    return Value("softmax", x)


_NUMPY_FUNCTIONS: dict[Any, Callable[..., Value]] = {
    np.where: where,
    np.hstack: concat,
    np.clip: Value.clip,
}


def in_order(
    roots: Iterable[Value], arguments_of: Callable[[Value], Sequence[Value]] = lambda x: x.arguments
) -> list[Value]:
    """Lists the values that `roots` need, each once and after its arguments."""
    ordered: dict[Value, None] = {}
    pending = [(root, False) for root in roots][::-1]
    while pending:
        value, is_ready = pending.pop()
        if is_ready:
            ordered[value] = None
        elif value not in ordered:
            pending += [(value, True), *((x, False) for x in reversed(arguments_of(value)))]
    return list(ordered)
