"""numpy's element-wise functions, on the columns of a stand-in."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import add, mul
from typing import Any

import numpy as np

from ortcy._importers.tracing import formulas, integers, intervals
from ortcy._importers.tracing.columns import (
    LARGEST_INTEGER,
    Column,
    cast,
    computed,
    expect_float32,
    fits_float32,
    is_in,
    leave_if_all_boolean,
    truncated,
)
from ortcy._importers.tracing.rounded import Doubtful, are_equal, bounded, check_pole, decided
from ortcy._importers.tracing.trace import current, expect, refuse
from ortcy._ir.ops import BOOL, FLOAT32, FLOAT64, INT64
from ortcy._ir.value import Value, concat, in_order

_TIE = 1e-6  # some steps of a float32
COMPARISONS = {"less", "less_equal", "greater", "greater_equal", "equal", "not_equal"}
_BITWISE = {"bitwise_and": "logical_and", "bitwise_or": "logical_or"}
_BITWISE |= {"bitwise_xor": "logical_xor", "invert": "logical_not"}
_ON_BOOLEANS = _BITWISE | {"add": "logical_or", "multiply": "logical_and"}
_ON_BOOLEANS |= {"maximum": "logical_or", "minimum": "logical_and"}


def _named(names: str) -> dict[str, Callable[..., Any]]:
    return {name: getattr(np, name) for name in names.split()}


KEEPING_INTEGERS: dict[str, Callable[..., Any]] = _named(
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
_JUMPING: dict[str, Callable[..., Any]] = _named("floor ceil rint sign") | {"trunc": truncated}
_EXACT = KEEPING_INTEGERS | _JUMPING | _named("divide sqrt fabs")
_EXACT |= dict.fromkeys(("radians", "deg2rad"), lambda x: x * (np.pi / 180))
_EXACT |= dict.fromkeys(("degrees", "rad2deg"), lambda x: x * (180 / np.pi))
_ROUNDING = _named("exp exp2 expm1 log log1p log2 log10 sin cos tanh cbrt arcsinh")
_ROUNDING |= formulas.FUNCTIONS
_ROUNDING |= {  # those of scipy.special
    "expit": lambda x: 1 / (1 + np.exp(-x)),
    "logit": lambda x: np.log(x / (1 - x)),
    "boxcox1p": lambda x, power: np.where(
        abs(power) < 1e-19, np.log1p(x), np.expm1(power * np.log1p(x)) / power
    ),
}


def _is_score(column: Column) -> bool:
    """Whether a classifier's `predict` has computed it from the scores of its estimators."""
    trace = current.get()
    if not trace.gives_labels or column.value is None or column.kind != "f":
        return False
    return not trace.scores.isdisjoint(in_order([column.value]))


def comparable(columns: Sequence[Column]) -> list[Value]:
    """Returns numbers of which the code wants the largest."""
    if all(x.is_exact for x in columns) or not all(x.is_exact or _is_score(x) for x in columns):
        return [x.exact_numbers() for x in columns]
    return _leave_ties(columns)


def _leave_ties(columns: Sequence[Column]) -> list[Value]:
    """Returns some scores, and leaves a row to the library if the largest two are too close."""
    terms = [x.numbers() if _is_score(x) else x.exact_numbers() for x in columns]
    best = concat(terms).max()
    close = reduce(add, [(best - x <= _TIE * (1 + abs(best))).astype(FLOAT64) for x in terms])
    computed(close, FLOAT64, columns).data.leave_to_library_unless(close < 2)
    return terms


def _compared(name: str, a: Column, b: Column) -> Column:
    if isinstance(a.scalar, str) or isinstance(b.scalar, str):
        expect(name in ("equal", "not_equal"), "orders texts")
        a, b = (b, a) if isinstance(a.scalar, str) else (a, b)
        is_equal = is_in(a, [b.scalar])
        return is_equal if name == "equal" else apply("invert", [is_equal], BOOL)
    compare, is_order = getattr(np, name), name not in ("equal", "not_equal")
    are_exact = a.is_exact and b.is_exact
    numbers = [y for x, y in ((a, b), (b, a)) if x.dtype == FLOAT32 and y.scalar is not None]
    is_rough = not (are_exact and all(map(fits_float32, numbers)))
    if is_order and is_rough and (_is_score(a) or _is_score(b)):
        return computed(compare(*_leave_ties([a, b])), BOOL, [a, b])
    if is_order and not are_exact:
        doubtful: Any = Doubtful(compare, [a, b])
        return Column(BOOL, doubtful, a.sources | b.sources)
    if not are_exact:
        holds = are_equal(a, b)
        return computed(holds if name == "equal" else ~holds, BOOL, [a, b])
    for number in numbers:
        expect_float32(number)
    return computed(compare(a.exact_numbers(), b.exact_numbers()), BOOL, [a, b])


def _divided(name: str, a: Column, b: Column, dtype: Any) -> Column:
    """Computes `//` or `%`."""
    dividend, y = a, b.exact_numbers()
    divide = partial(formulas.divided, y=y, has_whole_divisor=b.kind in "biu")
    a = decided(a, lambda x: divide(x)[0])
    x = a.exact_numbers()
    if dtype.kind in "iu":
        quotient, holds = np.floor(x / y), y != 0
        remainder = x - quotient * y
    else:
        quotient, remainder = divide(x)
        # Beyond these, numpy's own quotient is rounded, or the formula's products are.
        is_extreme = (abs(y) < 1e-100) | (abs(y) > 1e100) | (abs(x) > LARGEST_INTEGER)
        holds = ~(is_extreme | (abs(x / y) > 2.0 ** (np.finfo(dtype).nmant - 3)))
    result, a = (quotient, a) if name == "floor_divide" else (remainder, dividend)
    column = computed(result, dtype, [a, b], may_be_integer=a.is_whole and b.is_whole)
    column.data.require(holds, "the step's own code takes // or % of too large a number, or by 0")
    return bounded(column, partial(intervals.monotone, lambda x: divide(x)[1]), [dividend])


def _power(base: Column, exponent: Column, dtype: Any) -> Column:
    x, power = base.numbers(), exponent.scalar
    may_be_integer = base.is_whole and exponent.is_whole
    if dtype.kind in "iu" or power == 2:
        expect(power is not None and 1 <= power <= 16, "raises an integer to an unusual power")
        result = reduce(mul, [x] * int(power))
        column = computed(result, dtype, [base], may_be_integer=may_be_integer)
        square = partial(intervals.RULES["square"], np.square)
        return bounded(column, square, [base]) if power == 2 else column
    if power == 0.5:  # which numpy takes for a square root in some of its releases
        base.data.require(x != -np.inf, "the step's own code takes the root of minus infinity")
        return bounded(computed(np.sqrt(x), dtype, [base], False), intervals.root, [base])
    expect(dtype == FLOAT64, f"takes a power in {dtype}")
    # An exponent that is whole but for its last bit makes NaN of a negative base.
    is_positive = base.scalar is not None and base.scalar > 0
    result = np.power(x, exponent.numbers() if is_positive else exponent.exact_numbers())
    column = computed(result, dtype, [base, exponent], False, may_be_integer)
    return bounded(column, intervals.power, [base, exponent])


def apply(name: str, operands: Sequence[Column], dtype: Any) -> Column:
    """Applies the ufunc of this name. `dtype` is that of the library's result."""
    if name in COMPARISONS:
        expect(dtype == BOOL, f"computes in {dtype}")
        return _compared(name, *operands)
    if name in ("isnan", "isinf", "isfinite"):
        return computed(getattr(np, name)(operands[0].numbers()), dtype, operands)
    test: Any = operands[0].value
    if name == "invert" and isinstance(test, Doubtful):
        test = test.inverted()
        return Column(BOOL, test, operands[0].sources)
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
    operands = [decided(x, function) if name in _JUMPING else x for x in operands]
    numbers = [x.exact_numbers() if name in _JUMPING else x.numbers() for x in operands]
    if name in ("add", "negative") and all(x.may_be_boolean or x.kind == "b" for x in operands):
        leave_if_all_boolean(operands)  # to pandas, True + True is True, and -True is False
    if name in ("divide", "log", "log2", "log10"):
        check_pole(operands[-1])
    if name == "divide" and operands[1].may_be_integer and operands[1].value is not None:
        # Only a float can be -0, which decides the sign of the infinity.
        operands[1].data.leave_to_library_unless(1 / numbers[1] != -np.inf)
    may_be_integer = name in KEEPING_INTEGERS | _JUMPING and all(x.is_whole for x in operands)
    result = computed(function(*numbers), dtype, operands, name in _EXACT, may_be_integer)
    rule = intervals.RULES.get(name)
    return bounded(result, partial(rule, function), operands) if rule else result


def rounded(column: Column, decimals: int) -> Column:
    expect(type(decimals) is int and abs(decimals) <= 15, "rounds to an unusual number of digits")
    if column.kind in "iu" and decimals >= 0:
        return column
    expect(column.dtype in (FLOAT64, INT64), f"rounds a column of {column.dtype}")
    scale = 10.0 ** abs(decimals)
    if decimals < 0:
        column = decided(column, lambda x: np.rint(x / scale))
        tens = np.rint(column.exact_numbers() / scale) * scale
        return computed(tens, column.dtype, [column], True, column.may_be_integer)
    column = decided(column, lambda x: np.rint(x * scale))
    x = column.exact_numbers()
    reason = "the step's own code rounds it, and it is too large for that"
    column.data.require(~np.isinf(x * scale) | np.isinf(x), reason)
    result = computed(np.rint(x * scale) / scale, FLOAT64, [column], True, column.may_be_integer)
    return integers.noted("round", result, [column])
