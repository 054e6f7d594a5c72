"""One column of a stand-in, and numpy's arithmetic on it.

Every number is computed as a float64, and then given the range or the precision of its dtype. A
row for which that would not give numpy's answer, as when an integer overflows, is refused.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import mul
from typing import Any

import numpy as np

from ortcy._importers.data import Data
from ortcy._importers.tracing.trace import current, expect, refuse
from ortcy._ir.description import MISSING_TEXT, NONE_TEXT, OTHER_TEXT
from ortcy._ir.ops import BOOL, FLOAT32, FLOAT64, INT64, TEXT
from ortcy._ir.value import Value, constant, encode, lookup

_LARGEST_INTEGER = 2**52
_OVERFLOWS = (
    "the step's own code needs an integer here, and this one is missing, broken or too large"
)
_COMPARISONS = {"less", "less_equal", "greater", "greater_equal", "equal", "not_equal"}
_BITWISE = {"bitwise_and": "logical_and", "bitwise_or": "logical_or"}
_BITWISE |= {"bitwise_xor": "logical_xor", "invert": "logical_not"}
_ON_BOOLEANS = _BITWISE | {"add": "logical_or", "multiply": "logical_and"}
_ON_BOOLEANS |= {"maximum": "logical_or", "minimum": "logical_and"}


def _truncated(x: Value) -> Any:
    return np.where(x < 0, np.ceil(x), np.floor(x))


def _is_within(x: Value, dtype: Any) -> Any:
    low, high = (0, 1) if dtype == BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return (x >= max(low, -_LARGEST_INTEGER)) & (x <= min(high, _LARGEST_INTEGER))


def _named(names: str) -> dict[str, Callable[..., Any]]:
    return {name: getattr(np, name) for name in names.split()}


_KEEPING_INTEGERS: dict[str, Callable[..., Any]] = _named(
    "add subtract multiply negative absolute square"
) | {
    "positive": lambda x: x,
    "maximum": lambda a, b: np.where((a > b) | np.isnan(a), a, b),
    "minimum": lambda a, b: np.where((a < b) | np.isnan(a), a, b),
    "fmax": lambda a, b: np.where((a > b) | np.isnan(b), a, b),
    "fmin": lambda a, b: np.where((a < b) | np.isnan(b), a, b),
}
_LOGICAL = _named("logical_and logical_or logical_not")
_LOGICAL["logical_xor"] = np.not_equal
_JUMPING: dict[str, Callable[..., Any]] = _named("floor ceil rint sign") | {"trunc": _truncated}
_EXACT = _KEEPING_INTEGERS | _JUMPING | _named("divide sqrt fabs")
_EXACT |= dict.fromkeys(("radians", "deg2rad"), lambda x: x * (np.pi / 180))
_ROUNDING = _named("exp expm1 log log1p log2 log10 sin cos tanh cbrt arcsinh")


@dataclass(frozen=True, eq=False)
class Column:
    """One value for each row.

    Attributes:
        dtype: The dtype that numpy or pandas would have.
        value: What computes it. None, if it is one of the step's columns, unchanged.
        sources: The step's columns that it follows from.
        is_exact: Whether it has the library's bits, provided that its sources have them.
        may_be_integer: Whether the library may hold integers where `dtype` says float64.
        scalar: The Python or numpy scalar that it repeats, if any.
        is_coarse: Whether it is inexact by as much as a float32 may be.
    """

    dtype: Any
    value: Value | None = None
    sources: frozenset[int] = frozenset()
    is_exact: bool = True
    may_be_integer: bool = False
    scalar: Any = None
    is_coarse: bool = False

    @property
    def kind(self) -> str:
        """numpy's letter for a dtype of numbers, "T" for text, and "?" for any other."""
        if str(self.dtype) in ("object", "str") or self.dtype.kind == "U":
            return "T"
        is_plain = isinstance(self.dtype, np.dtype) and self.dtype.kind in "biuf"
        is_usual = self.dtype.kind != "f" or self.dtype in (FLOAT32, FLOAT64)
        return str(self.dtype.kind) if is_plain and is_usual else "?"

    @property
    def is_whole(self) -> bool:
        """Whether the library holds integers here, or may."""
        return self.kind in "biu" or self.may_be_integer

    @property
    def is_assumed(self) -> bool:
        """Whether it is one of the user's columns, and float64 only for want of a sample."""
        return self.value is None and self.may_be_boolean and self.data.is_raw

    @property
    def may_be_boolean(self) -> bool:
        """Whether records may hold True and False here, for no sample has shown its dtype."""
        is_unknown = self.data.inputs.sample is None and not self.data.inputs.has_fixed_dtypes
        return self.may_be_integer and is_unknown

    @property
    def data(self) -> Data:
        return current.get().data.select(sorted(self.sources))

    def numbers(self) -> Value:
        expect(self.kind in "biuf", f"computes with a column of {self.dtype}")
        if self.value is not None:
            return self.value.astype(FLOAT64)
        x = self.data.values(FLOAT64)
        if self.kind in "biu":
            self.data.require(_is_within(x, self.dtype) & (x == np.floor(x)), _OVERFLOWS)
        elif self.may_be_integer:
            self.data.leave_to_library_unless(~(abs(x) > _LARGEST_INTEGER) | np.isinf(x))
        return x.astype(FLOAT32).astype(FLOAT64) if self.dtype == FLOAT32 else x

    def exact_numbers(self) -> Value:
        """Returns the numbers for an operation that a change in their last bit could upset."""
        expect(self.is_exact, "compares or rounds a result that agrees only to rounding")
        self.data.needs_exact_values("the user's code compares or rounds the result")
        return self.numbers()

    def truths(self) -> Value:
        if self.value is not None and self.value.dtype == BOOL:
            return self.value
        return self.exact_numbers() != 0

    def texts(self) -> Value:
        is_text = self.kind == "T" and (self.value is None or self.value.dtype == TEXT)
        expect(is_text or self.is_assumed, f"takes a column of {self.dtype} for text")
        return self.data.values(TEXT) if self.value is None else self.value


def repeated(scalar: Any) -> Column:
    """Returns a column that has this value in every row."""
    if isinstance(scalar, str):
        return Column(TEXT, constant(checked_texts([scalar]), TEXT), scalar=scalar)
    is_number = isinstance(scalar, int | float | np.integer | np.floating | np.bool_)
    expect(is_number, f"computes with a {type(scalar).__name__}")
    dtype = np.asarray(scalar).dtype
    expect(dtype.kind in "bf" or abs(int(scalar)) <= _LARGEST_INTEGER, "has too large an integer")
    return Column(dtype, constant(scalar, BOOL if dtype == BOOL else FLOAT64), scalar=scalar)


def checked_texts(texts: Sequence[str]) -> list[str]:
    expect(not {MISSING_TEXT, NONE_TEXT, OTHER_TEXT} & set(texts), "has a text that ortcy reserves")
    return list(map(str, texts))


def computed(
    x: Value,
    dtype: Any,
    operands: Sequence[Column],
    is_exact: bool = True,
    may_be_integer: bool = False,
) -> Column:
    """Makes a column of a result, with the range or the precision of `dtype`."""
    sources = frozenset[int]().union(*(operand.sources for operand in operands))
    is_exact = x.dtype == BOOL or (is_exact and all(operand.is_exact for operand in operands))
    is_coarse = not is_exact and (dtype == FLOAT32 or any(x.is_coarse for x in operands))
    column = Column(
        dtype, x, sources, is_exact, may_be_integer and dtype == FLOAT64, None, is_coarse
    )
    expect(column.kind != "?" and (column.kind == "T") == (x.dtype == TEXT), f"computes in {dtype}")
    if column.kind in "iu":
        column.data.require(_is_within(x, dtype), _OVERFLOWS)
        return replace(column, value=np.where(x == 0, 0, x))  # an integer is never -0
    if column.may_be_integer:
        column.data.leave_to_library_unless(~(abs(x) > _LARGEST_INTEGER) | np.isinf(x))
        if not column.may_be_boolean:  # so a sample has shown integers
            return replace(column, value=np.where(x == 0, 0, x))
    return replace(column, value=x.astype(FLOAT32)) if dtype == FLOAT32 else column


def cast(column: Column, dtype: Any) -> Column:
    """Does what `astype` does."""
    if column.dtype == dtype:
        return column
    if column.kind == "T" and Column(dtype).kind == "T" and dtype.kind != "U":
        expect(dtype == TEXT or column.value is not None, "spells values as text")
        return replace(column, dtype=dtype, scalar=None)
    if dtype == TEXT:  # the values stay as they are, but no arithmetic follows
        return replace(column, dtype=dtype, scalar=None)
    if dtype == BOOL:
        return computed(column.truths(), dtype, [column])
    if dtype.kind in "iu" and column.kind == "f":
        return computed(_truncated(column.exact_numbers()), dtype, [column])
    return computed(column.numbers(), dtype, [column])


def _compared(name: str, a: Column, b: Column) -> Column:
    if isinstance(a.scalar, str) or isinstance(b.scalar, str):
        expect(name in ("equal", "not_equal"), "orders texts")
        a, b = (b, a) if isinstance(a.scalar, str) else (a, b)
        is_equal = is_in(a, [b.scalar])
        return is_equal if name == "equal" else apply("invert", [is_equal], BOOL)
    for narrow, other in ((a, b), (b, a)):
        if narrow.dtype == FLOAT32 and other.scalar is not None:
            _expect_float32(other)
    return computed(getattr(np, name)(a.exact_numbers(), b.exact_numbers()), BOOL, [a, b])


def _expect_float32(column: Column) -> None:
    """Whether such a number is rounded first depends on its type, and on numpy's release."""
    scalar = column.scalar
    fits = scalar is not None and (float(np.float32(scalar)) == float(scalar) or scalar != scalar)
    expect(fits or column.dtype == FLOAT32, "mixes float32 with a number that it cannot hold")


def _divided(name: str, a: Column, b: Column, dtype: Any) -> Column:
    """Computes `//` or `%`, of whole numbers."""
    expect(a.is_whole and b.is_whole, f"takes the {name} of floats")
    x, y = a.exact_numbers(), b.exact_numbers()
    are_whole = [~(abs(z - np.floor(z)) > 0) & ~(abs(z) > _LARGEST_INTEGER) for z in (x, y)]
    quotient = np.floor(x / y)
    result = quotient if name == "floor_divide" else x - quotient * y
    column = computed(result, dtype, [a, b], may_be_integer=True)
    reason = "the step's own code takes // or % of it, which needs whole numbers, and no 0 below"
    column.data.require(are_whole[0] & are_whole[1] & (y != 0), reason)
    return column


def _power(base: Column, exponent: Column, dtype: Any) -> Column:
    x, power = base.numbers(), exponent.scalar
    may_be_integer = base.is_whole and exponent.is_whole
    if dtype.kind in "iu" or power == 2:
        expect(power is not None and 1 <= power <= 16, "raises an integer to an unusual power")
        result = reduce(mul, [x] * int(power))
        return computed(result, dtype, [base], may_be_integer=may_be_integer)
    if power == 0.5:  # which numpy takes for a square root in some of its releases
        base.data.require(x != -np.inf, "the step's own code takes the root of minus infinity")
        return computed(np.sqrt(x), dtype, [base], False)
    expect(dtype == FLOAT64, f"takes a power in {dtype}")
    # An exponent that is whole but for its last bit makes NaN of a negative base.
    result = np.power(x, exponent.exact_numbers())
    return computed(result, dtype, [base, exponent], False, may_be_integer)


def apply(name: str, operands: Sequence[Column], dtype: Any) -> Column:
    """Applies the ufunc of this name. `dtype` is that of the library's result."""
    if name in _COMPARISONS:
        expect(dtype == BOOL, f"computes in {dtype}")
        return _compared(name, *operands)
    if name in ("isnan", "isinf", "isfinite"):
        return computed(getattr(np, name)(operands[0].numbers()), dtype, operands)
    if dtype == BOOL:
        expect(name not in _BITWISE or all(x.kind == "b" for x in operands), "works on bits")
        logical = _LOGICAL.get(_ON_BOOLEANS.get(name, name)) or refuse(f"takes {name} of booleans")
        return computed(logical(*(x.truths() for x in operands)), dtype, operands)
    if name == "power":
        return _power(operands[0], operands[1], dtype)
    if dtype == FLOAT32:
        operands = [cast(x, dtype) for x in operands]
    if name in ("floor_divide", "remainder"):
        return _divided(name, operands[0], operands[1], dtype)
    function = _EXACT.get(name) or _ROUNDING.get(name) or refuse(f"calls numpy's {name}")
    expect(dtype != FLOAT32 or "rad" not in name, "converts angles in float32")
    numbers = [x.exact_numbers() if name in _JUMPING else x.numbers() for x in operands]
    if all(x.may_be_boolean or x.kind == "b" for x in operands):
        if name == "add":  # to numpy, True + True is True
            operands[0].data.leave_to_library_unless((numbers[0] != 1) | (numbers[1] != 1))
        elif name == "negative":  # and to pandas, -True is False
            operands[0].data.leave_to_library_unless((numbers[0] != 0) & (numbers[0] != 1))
    if name == "divide" and operands[1].may_be_integer and operands[1].value is not None:
        # Only a float can be -0, which decides the sign of the infinity.
        operands[1].data.leave_to_library_unless(numbers[1] != 0)
    may_be_integer = name in _KEEPING_INTEGERS | _JUMPING and all(x.is_whole for x in operands)
    return computed(function(*numbers), dtype, operands, name in _EXACT, may_be_integer)


def rounded(column: Column, decimals: int) -> Column:
    expect(type(decimals) is int and 0 <= decimals <= 15, "rounds to an unusual number of digits")
    if column.kind in "iu":
        return column
    expect(column.dtype == FLOAT64, f"rounds a column of {column.dtype}")
    x, scale = column.exact_numbers(), 10.0**decimals
    reason = "the step's own code rounds it, and it is too large for that"
    column.data.require(~np.isinf(x * scale) | np.isinf(x), reason)
    return computed(np.rint(x * scale) / scale, FLOAT64, [column], True, column.may_be_integer)


def chosen(condition: Column, a: Column, b: Column, dtype: Any) -> Column:
    """Does what `np.where` does."""
    holds, operands = condition.truths(), [condition, a, b]
    if Column(dtype).kind == "T":
        column = computed(np.where(holds, a.texts(), b.texts()), dtype, operands)
        data = column.data
        if data.inputs.may_hold_none[data.origins].any():  # which later steps tell from NaN
            data.leave_to_library_unless(~is_missing(column).truths())
        return column
    if dtype == BOOL:
        return computed((holds & a.truths()) | (~holds & b.truths()), dtype, operands)
    result = np.where(holds, a.numbers(), b.numbers())
    return computed(result, dtype, operands, may_be_integer=a.is_whole and b.is_whole)


def overwritten(column: Column, condition: Column, other: Column) -> Column:
    """Puts `other` where the condition holds, as pandas does.

    pandas widens a column only if the batch needs that, so its dtype must not matter.
    """
    expect(condition.kind == "b", "has a mask that is not boolean")
    if other.kind == "T":
        expect(column.kind == "T" or column.is_assumed, "puts text among numbers")
        return chosen(condition, other, column, column.dtype if column.kind == "T" else TEXT)
    if column.dtype == FLOAT32:
        _expect_float32(other)
    elif column.dtype in (FLOAT64, INT64):
        expect(other.dtype in (FLOAT64, INT64), f"puts {other.dtype} among {column.dtype}")
    else:
        expect(column.kind == other.kind == "b", f"changes part of a column of {column.dtype}")
    dtype = FLOAT64 if (column.dtype, other.dtype) == (INT64, FLOAT64) else column.dtype
    result = chosen(condition, other, column, dtype)
    return replace(result, may_be_integer=dtype == FLOAT64 and column.is_whole)


def is_missing(column: Column) -> Column:
    if column.is_assumed:
        data = column.data
        result = data.inputs.is_missing(int(data.origins[0]))
    elif column.kind == "T":
        result = encode(column.texts(), [MISSING_TEXT, NONE_TEXT]) < 2
    else:
        result = np.isnan(column.numbers())
    return computed(result, BOOL, [column])


def _index_among(column: Column, keys: Sequence[Any]) -> Value:
    """Returns each value's index among the keys, or their number."""
    if all(isinstance(key, str) for key in keys):
        return encode(column.texts(), checked_texts(keys))
    are_numbers = all(repeated(key).kind in "if" and key == key for key in keys)
    is_wide = column.kind in "iu" or column.dtype == FLOAT64
    expect(are_numbers and is_wide, f"looks for unusual values in a column of {column.dtype}")
    x, index = column.exact_numbers(), constant(len(keys), INT64)
    for number, key in enumerate(keys):
        index = np.where(x == key, number, index)
    return index


def is_in(column: Column, values: Sequence[Any]) -> Column:
    keys = list(dict.fromkeys(values))
    expect(keys, "looks for no values at all")
    return computed(_index_among(column, keys) < len(keys), BOOL, [column])


def leave_booleans(column: Column, keys: Iterable[Any]) -> None:
    """`map` and `replace` do not take True for 1, and a program cannot tell the two apart."""
    if column.may_be_boolean:
        for key in {0, 1}.intersection(keys):
            column.data.leave_to_library_unless(column.numbers() != key)


def mapped(column: Column, table: dict[Any, Any]) -> Column:
    """Does what `Series.map` does, with a dict of numbers."""
    entries = list(map(repeated, table.values()))
    is_plain = entries and all(x.dtype in (INT64, FLOAT64) for x in entries)
    expect(is_plain, "maps values to something other than numbers")
    leave_booleans(column, table)
    result = lookup(_index_among(column, list(table)), np.array([*table.values(), np.nan]))
    return computed(result, FLOAT64, [column], may_be_integer=all(x.is_whole for x in entries))
