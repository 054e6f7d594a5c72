"""Transformers that change each number by itself, in scikit-learn's own order of operations."""

from typing import Any

import numpy as np

from ortcy._convert.data import DOUBLE_ERROR, FLOAT_ERROR, Data, side_by_side
from ortcy._convert.net import DOUBLE, FLOAT, Tensor
from ortcy._convert.sklearn.curves import expm1, interpolated, log1p, normal_quantile
from ortcy._convert.sklearn.registry import release, transformer
from ortcy._convert.ties import leaning
from ortcy._dtypes import Array

_NEAR_BOUND = 1e-7  # of a QuantileTransformer


def _in_place(x: Tensor, op_type: str, operand: Array) -> Tensor:
    """As numpy's `x -= operand`, which computes in double for an operand of doubles."""
    wide = x.cast(DOUBLE) if operand.dtype == np.float64 else x
    return wide.apply(op_type, operand).cast(x.element)


def _divided(x: Tensor, scale: Array | None, data: Data) -> Tensor:
    if scale is None:
        return x
    data.inputs.scales_sparse_otherwise |= data.is_sparse is None
    if not data.is_sparse:
        return _in_place(x, "Div", scale)
    # Sparse rows of text stay sparse only through arithmetic in floats.
    return x * (1 / scale)


def _offsets(data: Data, center: Any, scale: Any) -> Array:
    """Those of `data`, after `(x - center) / scale`. A step that does without one has None."""
    moved = data.columns["offset"] + np.abs(0 if center is None else center)
    return np.nan_to_num(moved / (1 if scale is None else scale))


def _standardized(step: Any, x: Tensor) -> Tensor:
    if release() < (1, 8):  # which does not round its constants first
        x = _in_place(x, "Sub", step.mean_) if step.with_mean else x
        return _in_place(x, "Div", step.scale_) if step.with_std else x
    x = x - step.mean_ if step.with_mean else x
    return x / step.scale_ if step.with_std else x


@transformer("StandardScaler")
def _standard(step: Any, data: Data) -> Data:
    offsets = _offsets(data, step.mean_ if step.with_mean else None, step.scale_)
    if data.is_sparse:
        result = data.computed(lambda x: _divided(x, step.scale_, data))
        return data.mapped(result, offset=offsets)
    data.inputs.scales_sparse_otherwise |= data.is_sparse is None and step.with_std
    result = data.computed(lambda x: _standardized(step, x))
    return data.mapped(result, is_tame=step.with_mean and step.with_std, offset=offsets)


@transformer("MinMaxScaler")
def _min_max(step: Any, data: Data) -> Data:
    def scaled(x: Tensor) -> Tensor:
        x, (low, high) = _in_place(_in_place(x, "Mul", step.scale_), "Add", step.min_), bounds
        return x.apply("Max", low).apply("Min", high) if step.clip else x

    bounds = step.feature_range
    data.saw(step.scale_.dtype)
    offsets = _offsets(data, step.min_ / step.scale_, 1 / step.scale_)
    return data.mapped(data.computed(scaled), is_tame=max(map(abs, bounds)) <= 2, offset=offsets)


@transformer("MaxAbsScaler")
def _max_abs(step: Any, data: Data) -> Data:
    def scaled(x: Tensor) -> Tensor:
        x = _divided(x, step.scale_, data)
        return x.apply("Max", -1).apply("Min", 1) if getattr(step, "clip", False) else x

    data.saw(step.scale_.dtype)
    return data.mapped(data.computed(scaled), is_tame=True, offset=_offsets(data, 0, step.scale_))


@transformer("RobustScaler")
def _robust(step: Any, data: Data) -> Data:
    def scaled(x: Tensor) -> Tensor:
        x = _in_place(x, "Sub", step.center_) if step.with_centering else x
        return _divided(x, step.scale_, data)

    if step.with_centering:
        data.saw(step.center_.dtype)
    return data.mapped(data.computed(scaled), offset=_offsets(data, step.center_, step.scale_))


@transformer("Binarizer")
def _binarizer(step: Any, data: Data) -> Data:
    data.refuse_missing()
    bits = data.computed(lambda x: x.apply("Greater", step.threshold).cast(x.element))
    bits = bits if data.is_sparse else bits.refusing(data.tensor(FLOAT))
    return data.mapped(bits, is_tame=True, error=0, offset=0)


@transformer("PowerTransformer")
def _power(step: Any, data: Data) -> Data:
    def shrunk(logarithm: Tensor, power: Array) -> Tensor:
        is_zero = np.abs(power) < np.spacing(1.0)
        return expm1(logarithm * power) / np.where(is_zero, 1, power) + logarithm * is_zero

    def transformed(x: Tensor) -> Tensor:
        wide, power = x.cast(DOUBLE), step.lambdas_.astype(float)
        if step.method == "box-cox":
            y = shrunk(wide.apply("Log"), power)
        else:
            logarithm = log1p(wide.apply("Abs"))
            y = shrunk(logarithm, 2 - power) * -1
            y = shrunk(logarithm, power).replaced(wide.apply("Less", 0), y)
        y = y.cast(x.element)
        return _standardized(step._scaler, y) if step.standardize else y

    data.saw(step.lambdas_.dtype)
    result = data.computed(transformed)
    if step.method == "box-cox":  # which takes NaN, but no value up to 0
        x = data.tensor(FLOAT)
        result = result.refusing(x.replaced(x.apply("IsNaN"), 1).apply("Log"))
    offsets = _offsets(data, step._scaler.mean_, step._scaler.scale_) if step.standardize else 0
    errors = 2 * FLOAT_ERROR + data.columns["error"] * np.maximum(np.abs(step.lambdas_), 1)
    return data.mapped(result, is_tame=step.standardize, offset=offsets, **data.rounding(errors))


@transformer("QuantileTransformer")
def _quantile(step: Any, data: Data) -> Data:
    quantiles, ranks = step.quantiles_, step.references_

    def ranked(both: Tensor) -> Tensor:
        # Where quantiles repeat, the two directions differ.
        x, low = both.take(range(data.width)), both.take(range(data.width, both.width))
        wide, wide_low = x.cast(DOUBLE), low.cast(DOUBLE)
        upward = interpolated(wide, [(own, ranks) for own in quantiles.T])
        downward = interpolated(wide_low * -1, [(-own[::-1], -ranks[::-1]) for own in quantiles.T])
        share = ((upward - downward) * 0.5).cast(x.element)
        if step.output_distribution == "uniform":
            share = share.replaced(wide.apply("GreaterOrEqual", quantiles[-1]), 1)
            return share.replaced(wide_low.apply("LessOrEqual", quantiles[0]), 0)
        share = share.replaced((x + _NEAR_BOUND).cast(DOUBLE).apply("Greater", quantiles[-1]), 1)
        share = share.replaced((low - _NEAR_BOUND).cast(DOUBLE).apply("Less", quantiles[0]), 0)
        return normal_quantile(share.cast(DOUBLE), _NEAR_BOUND - np.spacing(1)).cast(x.element)

    def of_present(both: Tensor) -> Tensor:
        return ranked(both).replaced(both.take(range(data.width)).apply("Equal", 0), 0)

    data.inputs.refuses_sparse |= data.is_sparse is None and step.output_distribution == "normal"
    cuts = list(map(np.unique, quantiles.T))
    both = side_by_side([leaning(data, 1, cuts), leaning(data, -1, cuts)])
    result = both.computed(of_present if data.is_sparse else ranked)
    errors = DOUBLE_ERROR + 4 * data.columns["error"]
    return data.mapped(result, is_tame=True, error=errors, offset=1)
