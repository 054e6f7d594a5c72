"""Transformers that change each number by itself, in scikit-learn's own order of operations."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.cuts import exact_at_cuts, nudged
from ortcy._importers.data import ALWAYS_FLOAT32, Data
from ortcy._importers.sklearn.curves import interpolated, normal_quantile
from ortcy._importers.sklearn.registry import plain_transform, release, transformer
from ortcy._ir.ops import FLOAT32, FLOAT64
from ortcy._ir.value import Value

_NEAR_BOUND = 1e-7  # of a QuantileTransformer


def _in_place(operator: np.ufunc, x: Value, operand: Array) -> Value:
    """Works as numpy's `x -= operand`, which computes in float64 for an operand of float64."""
    return operator(x.astype(np.result_type(x.dtype, operand.dtype)), operand).astype(x.dtype)


def _divided(x: Value, scale: Array | None, data: Data) -> Value:
    if scale is None:
        return x
    data.inputs.scales_sparse_otherwise |= data.is_sparse is None
    # scikit-learn multiplies a sparse matrix by the reciprocals.
    return (
        _in_place(np.multiply, x, 1 / scale) if data.is_sparse else _in_place(np.divide, x, scale)
    )


def _standardized(step: Any, x: Value) -> Value:
    if release() < (1, 8):  # which does not round its constants first
        x = _in_place(np.subtract, x, step.mean_) if step.with_mean else x
        return _in_place(np.divide, x, step.scale_) if step.with_std else x
    x = x - step.mean_ if step.with_mean else x
    return x / step.scale_ if step.with_std else x


def _scaled(step: Any, data: Data, function: Callable[[Value], Value]) -> Data:
    return data.mapped(data.compute(function), plain_transform(step))


@transformer("StandardScaler")
def _standard(step: Any, data: Data) -> Data:
    if data.is_sparse:
        return _scaled(step, data, lambda x: _divided(x, step.scale_, data))
    data.inputs.scales_sparse_otherwise |= data.is_sparse is None and step.with_std
    return _scaled(step, data, lambda x: _standardized(step, x))


@transformer("MinMaxScaler")
def _min_max(step: Any, data: Data) -> Data:
    def scaled(x: Value) -> Value:
        x = _in_place(np.add, _in_place(np.multiply, x, step.scale_), step.min_)
        return x.clip(*step.feature_range) if step.clip else x

    data.note_training_dtype(step.scale_.dtype)
    return _scaled(step, data, scaled)


@transformer("MaxAbsScaler")
def _max_abs(step: Any, data: Data) -> Data:
    def scaled(x: Value) -> Value:
        x = _divided(x, step.scale_, data)
        return x.clip(-1, 1) if getattr(step, "clip", False) else x

    data.note_training_dtype(step.scale_.dtype)
    return _scaled(step, data, scaled)


@transformer("RobustScaler")
def _robust(step: Any, data: Data) -> Data:
    def scaled(x: Value) -> Value:
        if step.with_centering and not data.is_sparse:
            x = _in_place(np.subtract, x, step.center_)
        return _divided(x, step.scale_, data)

    if step.with_centering:
        data.note_training_dtype(step.center_.dtype)
    return _scaled(step, data, scaled)


def binarized(data: Data, threshold: float) -> Data:
    data.require_finite(data.compute())
    dtype = FLOAT32 if data.precision == ALWAYS_FLOAT32 else FLOAT64
    exact = exact_at_cuts(data, lambda: [np.array([threshold], dtype)] * data.width, dtype, "left")
    bits = exact.compute(lambda x: (x > threshold).astype(x.dtype))
    keeps_dtype = data.columns["is_verbatim"] | data.columns["may_be_boolean"]
    return data.mapped(bits, is_finite=True, may_be_boolean=keeps_dtype, rounding=0, pattern=0)


transformer("Binarizer")(lambda step, data: binarized(data, step.threshold))


@transformer("PowerTransformer")
def _power(step: Any, data: Data) -> Data:
    def shrunk(logarithm: Value, power: Array) -> Value:
        is_zero = np.abs(power) < np.spacing(1.0)
        return np.where(is_zero, logarithm, np.expm1(logarithm * power) / power)

    def transformed(x: Value) -> Value:
        wide, power = x.astype(FLOAT64), step.lambdas_.astype(FLOAT64)
        if step.method == "box-cox":
            y = shrunk(np.log(wide), power)
        else:
            logarithm = np.log1p(abs(wide))
            y = np.where(wide < 0, -shrunk(logarithm, 2 - power), shrunk(logarithm, power))
        y = y.astype(x.dtype)
        return _standardized(step._scaler, y) if step.standardize else y

    data.note_training_dtype(step.lambdas_.dtype)
    if step.method == "box-cox":
        data.require(~(data.compute() <= 0), "the Box-Cox transformation takes only values above 0")
    library = plain_transform(step)

    def curve(x: Array) -> Array:
        is_refused = (x <= 0) & (step.method == "box-cox")
        return np.where(is_refused, np.nan, library(np.where(is_refused, 1, x)))

    return data.mapped(data.compute(transformed), curve, is_exact=False)


def _rank_curve(quantiles: Array, ranks: Array) -> tuple[Array, Array]:
    """Returns knots and their ranks. A repeated quantile has the mean of the ranks beside it."""
    repeated = quantiles[1:][quantiles[1:] == quantiles[:-1]]
    beside = [np.nextafter(repeated, side) for side in (-np.inf, np.inf)]
    knots = np.unique(np.concatenate([quantiles, *beside]))
    upward = np.interp(knots, quantiles, ranks)
    downward = np.interp(-knots, -quantiles[::-1], -ranks[::-1])
    return knots, (upward - downward) * 0.5


@transformer("QuantileTransformer")
def _quantile(step: Any, data: Data) -> Data:
    quantiles, is_normal = step.quantiles_.astype(FLOAT64), step.output_distribution == "normal"
    data.inputs.refuses_sparse |= data.is_sparse is None and is_normal
    curves = [_rank_curve(knots, step.references_) for knots in quantiles.T]

    def widened(columns: Data, shift: float = 0) -> Value:
        return columns.compute(lambda x: x + shift if shift else x).astype(FLOAT64)

    share: Any
    result: Any
    if data.is_rounded.any():  # a value may be meant for a repeated quantile, at which ranks jump
        scales = np.abs(np.nan_to_num(quantiles)).max(axis=0)
        high, low = (data.mapped(nudged(data, side, scales)) for side in (1, -1))
        share = (interpolated(widened(high), curves) + interpolated(widened(low), curves)) * 0.5
    else:
        high = low = data
        share = interpolated(widened(data), curves)
    if is_normal:
        share = np.where(widened(high, _NEAR_BOUND) > quantiles[-1], 1, share)
        share = np.where(widened(low, -_NEAR_BOUND) < quantiles[0], 0, share)
        share = data.in_precision(share).astype(FLOAT64)
        result = normal_quantile(share, least=_NEAR_BOUND - np.spacing(1))
    else:
        share = np.where(widened(high) >= quantiles[-1], 1, share)
        result = np.where(widened(low) <= quantiles[0], 0, share)
    if data.is_sparse:
        result = np.where(widened(data) == 0, 0, result)
    result = data.in_precision(result)
    return data.mapped(result, plain_transform(step), is_exact=False, **data.stored_as_before())
