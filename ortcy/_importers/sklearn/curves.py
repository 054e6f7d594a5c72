"""Functions of one number that programs lack, to nearly the precision of doubles."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from ortcy._dtypes import Array
from ortcy._ir.ops import FLOAT64
from ortcy._ir.value import Value, lookup, searchsorted


def interpolated(x: Value, curves: Sequence[tuple[Array, Array]]) -> Value:
    """Does numpy's `interp` for each column, which has its own increasing knots and values."""
    # A column has a flat line up to its first knot, and then a line from each knot on.
    starts, values = (
        np.concatenate([part for line in lines for part in (line[:1], line)], dtype=FLOAT64)
        for lines in zip(*curves, strict=True)
    )
    ends = np.cumsum([len(knots) + 1 for knots, _ in curves])
    with np.errstate(all="ignore"):
        slopes = np.diff(values, append=0) / np.diff(starts, append=0)
    slopes[~np.isfinite(slopes)] = slopes[ends - 1] = 0
    index = searchsorted([knots for knots, _ in curves], x) + np.r_[0, ends[:-1]]
    return lookup(index, slopes) * (x - lookup(index, starts)) + lookup(index, values)


def _polynomial(
    x: Value, function: Callable[[Array], Array], low: float, high: float, degree: int
) -> Value:
    """Evaluates the Chebyshev interpolant of `function` between two bounds, as Clenshaw does."""
    series = chebyshev.Chebyshev.interpolate(function, degree, [low, high]).coef
    twice = (x - (low + high) / 2) * (4 / (high - low))
    later, latest = 0, series[-1]
    for coefficient in series[-2:0:-1]:
        later, latest = latest, twice * latest - later + coefficient
    return twice * latest * 0.5 - later + series[0]


def normal_quantile(share: Value, least: float) -> Value:
    """Computes scipy's `ndtri` of shares that are first clipped to `least` and 1 - `least`."""
    tail = np.maximum(np.minimum(share, 1 - share), least)
    depth = np.sqrt(np.log(tail) * -2)
    low, high = np.sqrt(-2 * np.log([0.5, least]))
    size = _polynomial(depth, lambda t: -special.ndtri(np.exp(-t * t / 2)), low, high, 36)
    size = np.where(tail == 0.5, 0, size)
    return np.where(share < 0.5, -size, size)


def normal_cdf(x: Value) -> Value:
    size = np.minimum(abs(x), 9)
    ratio = _polynomial(size, lambda t: special.erfcx(t / np.sqrt(2)) / 2, 0, 9, 36)
    tail = ratio * np.exp(size * size * -0.5)
    return np.where(x < 0, tail, 1 - tail)
