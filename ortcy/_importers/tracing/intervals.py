"""Bounds on the library's result, for a number that agrees with it only to rounding.

Rounding to the nearest float is monotone, so arithmetic on the ends of intervals needs no margin,
however much cancels. Only a function that numpy approximates, or a sum in its own order, adds one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import product
from operator import add, and_
from typing import Any

import numpy as np

from ortcy._ir.ops import BOOL
from ortcy._ir.value import constant, encode, lookup

# Relative to the result. It is some hundred times what numpy or a program may be off.
_ERROR = 2.0**-42
_TINY = 1e-300  # below this, a result may have lost its digits


@dataclass(frozen=True, eq=False)
class Interval:
    """Where `is_sure`, the library's number lies between the two ends, or all three are NaN."""

    low: Any
    high: Any
    is_sure: Any

    @property
    def ends(self) -> list[Any]:
        return [self.low] if self.low is self.high else [self.low, self.high]

    @property
    def is_near_zero(self) -> Any:
        return (self.low <= 0) & (self.high >= 0) & (self.low != self.high)

    def provided(self, holds: Any) -> "Interval":
        return replace(self, is_sure=self.is_sure & holds)


Rule = Callable[..., Interval]


def point(x: Any) -> Interval:
    return Interval(x, x, constant(True, BOOL))


def are_same(results: Sequence[Any]) -> Any:
    """Tests whether some numbers are all equal or all NaN."""
    first, *others = results
    tests = [(x == first) | (np.isnan(x) & np.isnan(first)) for x in others]
    return reduce(and_, tests, constant(True, BOOL))


def _spanning(results: Sequence[Any], operands: Sequence[Interval]) -> Interval:
    is_sure = reduce(and_, [x.is_sure for x in operands])
    if len(results) > 1:  # next to an infinity, the library may have NaN
        is_sure = is_sure & (reduce(and_, map(np.isfinite, results)) | are_same(results))
    return Interval(reduce(np.minimum, results), reduce(np.maximum, results), is_sure)


def monotone(function: Callable[..., Any], *operands: Interval) -> Interval:
    """Applies a function that only rises or only falls with each operand."""
    return _spanning([function(*x) for x in product(*(x.ends for x in operands))], operands)


def widened(x: Interval) -> Interval:
    """Keeps zeros and infinities as they are."""
    down, up = 1 - _ERROR, 1 + _ERROR
    low, high = x.low * np.where(x.low < 0, up, down), x.high * np.where(x.high < 0, down, up)
    return _spanning([low, high], [x])


def _padded(x: Interval, margin: Any) -> Interval:
    return _spanning([x.low - margin, x.high + margin], [x])


def chosen(holds: Any, a: Interval, b: Interval) -> Interval:
    low, high = np.where(holds, a.low, b.low), np.where(holds, a.high, b.high)
    return Interval(low, high, (holds & a.is_sure) | (~holds & b.is_sure))


def _absolute(x: Interval) -> Interval:
    sizes = monotone(abs, x)
    return sizes if x.low is x.high else replace(sizes, low=np.where(x.is_near_zero, 0, sizes.low))


def _is_at(x: Interval, number: float) -> Any:
    return (x.low == number) & (x.high == number)


def _exponential(function: Callable[..., Any], x: Interval) -> Interval:
    result = monotone(function, x)
    return chosen(_is_at(x, 0), result, _padded(widened(result), _TINY))


def _logarithm(function: Callable[..., Any], powers: Any, x: Interval) -> Interval:
    """Code counts digits with it, and the logarithm of a power of its base is a whole number."""
    exponents = np.r_[: len(powers), np.nan]
    exponents[:-1][function(powers) != exponents[:-1]] = np.nan  # unless this numpy is off
    whole = lookup(encode(x.low, powers), exponents)
    is_whole = (x.low == x.high) & ~np.isnan(whole) & x.is_sure
    return chosen(is_whole, point(whole), widened(monotone(function, x)))


def _wave(function: Callable[..., Any], x: Interval) -> Interval:
    """A sine or a cosine changes no faster than its angle."""
    result = monotone(function, replace(x, high=x.low))
    margin = (x.high - x.low) + abs(x.low) * 2.0**-50
    return chosen(_is_at(x, 0), result, _padded(widened(result), margin))


def power(base: Interval, exponent: Interval) -> Interval:
    result = monotone(np.power, base, exponent).provided(~base.is_near_zero)
    if exponent.low is not exponent.high:
        result = result.provided(~(base.low <= 0))
    is_exact = _is_at(base, 0) | _is_at(base, 1) | _is_at(exponent, 0)
    return chosen(is_exact, result, _padded(widened(result), _TINY))


def without_gaps(x: Interval) -> Interval:
    return monotone(lambda end: np.where(np.isnan(end), 0, end), x)


def _error_of_sum(terms: Sequence[Interval]) -> Any:
    """Bounds what the order changes. Multiples of 2^-10, such as counts, have but one sum."""
    size = reduce(add, [_absolute(x).high for x in terms])
    are_round = [(x.low == x.high) & (np.floor(x.low * 1024) == x.low * 1024) for x in terms]
    is_exact = reduce(and_, are_round) & (size < 2.0**40)
    return np.where(is_exact, 0, size * (len(terms) * 2.0**-51))


def total(*terms: Interval) -> Interval:
    """Adds in any order."""
    margin = _error_of_sum(terms)
    low, high = reduce(add, [x.low for x in terms]), reduce(add, [x.high for x in terms])
    return _spanning([low - margin, high + margin], terms)


def dot(weights: Any, *terms: Interval) -> Interval:
    """Bounds a weighted sum, whose products need not be rounded before they are added."""
    products = [
        monotone(partial(np.multiply, float(w)), x) for w, x in zip(weights, terms, strict=True)
    ]
    is_whole: Any = constant(bool((weights == np.floor(weights)).all()), BOOL)
    is_whole = reduce(and_, [x.low == np.floor(x.low) for x in terms], is_whole)
    return total(*(chosen(is_whole, x, widened(x)) for x in products))


def variance(result: Any, *terms: Interval) -> Interval:
    """Bounds that of exact terms. The error of their mean counts squared."""
    x = _padded(
        widened(point(result)), 8 * np.square(_error_of_sum(list(map(without_gaps, terms))))
    )
    return replace(x, low=np.where(x.low < 0, 0, x.low))


_MONOTONE = "add subtract multiply negative positive maximum minimum fmax fmin sqrt radians "
_MONOTONE += "deg2rad degrees rad2deg"
_APPROXIMATED = "log log1p expm1 tanh cbrt arcsinh arctan arcsin arccos"
# By the name of a ufunc. Each takes the function itself, and then the intervals of its operands.
RULES: dict[str, Rule] = {
    **dict.fromkeys(_MONOTONE.split(), monotone),
    **dict.fromkeys(_APPROXIMATED.split(), lambda f, x: widened(monotone(f, x))),
    **dict.fromkeys(("absolute", "fabs", "square"), lambda f, x: monotone(f, _absolute(x))),
    **dict.fromkeys(("exp", "exp2", "expit"), _exponential),
    **dict.fromkeys(("sin", "cos"), _wave),
    "divide": lambda f, x, y: monotone(f, x, y).provided(~y.is_near_zero),
    "log2": lambda f, x: _logarithm(f, np.array([2**n for n in range(53)], float), x),
    "log10": lambda f, x: _logarithm(f, np.array([10**n for n in range(16)], float), x),
    "hypot": lambda f, x, y: widened(monotone(f, _absolute(x), _absolute(y))),
    "arctan2": lambda f, y, x: widened(monotone(f, y, x)).provided(~y.is_near_zero | (x.low > 0)),
}


def root(x: Interval) -> Interval:
    """Bounds `x ** 0.5`, which need not be rounded as a square root is."""
    return widened(monotone(np.sqrt, x))
