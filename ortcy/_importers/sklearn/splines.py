"""SplineTransformer, by scipy's own recurrence, so that the results have its bits."""

from dataclasses import replace
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.data import Data, side_by_side
from ortcy._importers.sklearn.registry import transformer
from ortcy._ir.ops import FLOAT64
from ortcy._ir.value import Value, concat, constant, lookup, searchsorted
from ortcy.errors import ModelError


def _b_splines(spline: Any, x: Value) -> Value:
    """Evaluates a BSpline whose coefficients are 0 or 1, by de Boor's recurrence."""
    knots, degree = spline.t, spline.k
    count = len(knots) - degree - 1
    piece = searchsorted([knots[degree + 1 : count]], x)
    pieces = np.arange(degree, count)
    values = constant(1, FLOAT64)
    for level in range(1, degree + 1):
        ends = pieces[:, None] + np.arange(1, level + 1)
        high, low = knots[ends], knots[ends - level]
        shares = values / lookup(piece, np.where(high == low, np.inf, high - low))
        falling, rising = shares * (lookup(piece, high) - x), shares * (x - lookup(piece, low))
        values = concat([falling, 0]) + concat([0, rising])
    result = values[:, 0] * lookup(piece, spline.c[pieces - degree])
    for offset in range(1, degree + 1):
        result = result + values[:, offset] * lookup(piece, spline.c[pieces - degree + offset])
    return result


def _wrapped(x: Value, low: float, high: float) -> Value:
    """Moves each value into the period. Splitting the period keeps its multiples exact."""
    period, distance = high - low, x - low
    coarse = float(np.float32(period))
    turns = np.sign(distance) * np.floor(abs(distance) / period)
    rest = distance - turns * coarse - turns * (period - coarse)
    return np.where(rest < 0, rest + period, rest) + low


def _beyond(step: Any, spline: Any, x: Value, bound: float, indices: Array) -> Any:
    """Returns the results beyond a bound, where scikit-learn fills only those at `indices`."""
    is_filled = np.isin(np.arange(spline.c.shape[1]), indices)
    level = np.where(is_filled, spline(bound), 0)
    if step.extrapolation == "constant":
        return level
    return np.where(is_filled, (x - bound) * spline(bound, nu=1) + level, 0)


def _splines(step: Any, spline: Any, column: Data) -> Value:
    low, high, count = spline.t[spline.k], spline.t[-spline.k - 1], spline.c.shape[1]
    takes_missing = getattr(step, "handle_missing", "") == "zeros"
    raw = column.values(FLOAT64) if takes_missing else column.finite_values(FLOAT64)
    x = np.where(np.isnan(raw), low, raw) if takes_missing else raw
    if step.extrapolation == "error":
        column.require((x >= low) & (x <= high), "it is beyond the knots of the splines")
    if high == low:  # the column was constant, and all its splines are 0
        return x * np.zeros(count - (not step.include_bias))
    result = _b_splines(spline, _wrapped(x, low, high) if step.extrapolation == "periodic" else x)
    if step.extrapolation in ("constant", "linear"):
        filled = np.arange(spline.k + (step.extrapolation == "linear" and spline.k < 2))
        last = count - 1 - filled if len(filled) else np.arange(count)
        result = np.where(x < low, _beyond(step, spline, x, low, filled), result)
        result = np.where(x > high, _beyond(step, spline, x, high, last), result)
    result = result[:, : count - (not step.include_bias)]
    return np.where(np.isnan(raw), 0, result) if takes_missing else result


@transformer("SplineTransformer")
def _spline(step: Any, data: Data) -> Data:
    if step.extrapolation == "linear" and step.degree < 2 and data.width > 1:
        raise ModelError(
            "with a degree below 2 and extrapolation='linear', scikit-learn's splines are faulty "
            "from the second column on; use 'continue', which means the same"
        )
    if step.degree == 0:
        data.needs_exact_values("splines of degree 0 would magnify that")
    pieces = []
    for index, spline in enumerate(step.bsplines_):
        column = data.select(index)
        column.note_typical(0, spline.t[spline.k : len(spline.t) - spline.k])
        result = data.in_precision(_splines(step, spline, column))
        pieces.append(column.derived(result, data.precision))
    return replace(side_by_side(pieces), is_sparse=step.sparse_output)
