"""Functions of one number that ONNX lacks, to nearly the precision of doubles."""

from collections.abc import Sequence

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from ortcy._convert.net import INT64, Tensor, concat
from ortcy._convert.trees import intervals
from ortcy._dtypes import Array


def log1p(x: Tensor) -> Tensor:
    # The quotient undoes the rounding of the sum.
    grown = x + 1
    corrected = grown.apply("Log") * (x / (grown - 1))
    return corrected.replaced(grown.apply("Equal", 1), x)


def expm1(x: Tensor) -> Tensor:
    series = x * (x * (x / 6 + 0.5) + 1)
    return (x.apply("Exp") - 1).replaced(x.apply("Abs").apply("Less", 1e-4), series)


def interpolated(x: Tensor, curves: Sequence[tuple[Array, Array]]) -> Tensor:
    """As numpy's `interp` for each column, which has its own increasing knots and their values."""
    places = intervals(x, [knots for knots, _ in curves]).cast(INT64)
    columns = []
    for index, (knots, values) in enumerate(curves):
        knots, values = knots.astype(float), values.astype(float)
        slopes = np.nan_to_num(np.diff(values) / np.diff(knots), posinf=0, neginf=0)
        table = np.c_[np.r_[knots[0], knots], np.r_[0, slopes, 0], np.r_[values[0], values]]
        line = places.take(index).pick(table)
        columns.append((x.take(index) - line.take(0)) * line.take(1) + line.take(2))
    return concat(columns)


def _polynomial(x: Tensor, function: object, low: float, high: float, degree: int) -> Tensor:
    """The Chebyshev interpolant of `function` between two bounds, by Clenshaw's recurrence."""
    series = chebyshev.Chebyshev.interpolate(function, degree, [low, high]).coef  # type: ignore[call-overload, unused-ignore]
    twice = (x - (low + high) / 2) * (4 / (high - low))
    later = twice * 0
    latest = later + series[-1]
    for coefficient in series[-2:0:-1]:
        later, latest = latest, twice * latest - later + coefficient
    return twice * latest * 0.5 - later + series[0]


def normal_quantile(share: Tensor, least: float) -> Tensor:
    """scipy's `ndtri`, of shares that are first clipped to `least` and 1 - `least`."""
    tail = share.apply("Min", 1 - share).apply("Max", least)
    depth = (tail.apply("Log") * -2).apply("Sqrt")
    low, high = np.sqrt(-2 * np.log([0.5, least]))
    size = _polynomial(depth, lambda t: -special.ndtri(np.exp(-t * t / 2)), low, high, 28)
    size = size.replaced(tail.apply("Equal", 0.5), 0)
    return size.replaced(share.apply("Less", 0.5), size * -1)


def normal_cdf(x: Tensor) -> Tensor:
    size = x.apply("Abs").apply("Min", 9)
    ratio = _polynomial(size, lambda t: special.erfcx(t / np.sqrt(2)) / 2, 0, 9, 32)
    tail = ratio * (size * size * -0.5).apply("Exp")
    return (1 - tail).replaced(x.apply("Less", 0), tail)
