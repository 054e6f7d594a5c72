"""numpy's functions in a FunctionTransformer, and the inverses that a transformed target needs."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy import special

from ortcy._importers import observing
from ortcy._importers.data import Data, side_by_side
from ortcy._importers.sklearn.curves import interpolated, normal_cdf
from ortcy._importers.sklearn.registry import check, transformer
from ortcy._importers.tracing.tracer import trace_function, trace_inverse
from ortcy._ir.ops import ELEMENTWISE, FLOAT64
from ortcy._ir.value import Value
from ortcy.errors import ModelError

# These give numpy's bits. Those that jump must also be given them.
_JUMPING = (np.floor, np.ceil, np.rint, np.sign)
_EXACT: tuple[Any, ...] = (
    *_JUMPING,
    np.sqrt,
    np.abs,
    np.fabs,
    np.negative,
    np.reciprocal,
    np.square,
    np.clip,
)
_EXACT += (np.isnan, np.isinf, np.isfinite)
_NOT_MONOTONE = (np.abs, np.fabs, np.reciprocal, np.square, np.sin, np.cos, np.isinf, np.isfinite)
_MAY_OVERFLOW = (np.abs, np.negative, np.reciprocal, np.square)  # on integers
_MOST_APART = 128  # columns that each get their own precision, and so their own operations


def _function(function: Any, arguments: dict[str, Any] | None) -> Callable[[Value], Value] | None:
    """Returns one of numpy's functions as it applies to a whole matrix. Others must be traced."""
    name = getattr(function, "__name__", "")
    if function is np.clip and arguments and arguments.keys() == {"a_min", "a_max"}:
        low, high = arguments["a_min"], arguments["a_max"]
        return lambda x: x.clip(-np.inf if low is None else low, np.inf if high is None else high)
    is_known = name in ELEMENTWISE and function is getattr(np, name, getattr(special, name, None))
    return function if is_known and getattr(function, "nin", 0) == 1 and not arguments else None


def _applied(step: Any, data: Data) -> Data:
    function = _function(step.func, step.kw_args)
    assert function is not None
    if step.func in _JUMPING:
        data.needs_exact_values(f"{step.func.__name__} would magnify that")
    # Rounding the double result is the nearest that we can come to numpy's own float32 function.
    result = data.compute(lambda x: function(x.astype(FLOAT64)).astype(x.dtype))
    curve = None if step.func in _NOT_MONOTONE else partial(step.func, **step.kw_args or {})
    traits: dict[str, Any] = {"is_filled": True} if step.func is np.isnan else {}
    return data.mapped(result, curve, step.func in _EXACT, is_finite=False, **traits)


def _require_no_overflow(step: Any, data: Data, dtypes: list[str]) -> None:
    """numpy keeps integers as integers, and ortcy computes in float64."""
    if step.func is np.reciprocal or not all(
        x.startswith(("int", "float", "double")) for x in dtypes
    ):
        raise ModelError(f"its FunctionTransformer calls {step.func.__name__} on integers")
    limits = [min(np.iinfo(x).max, 2**53) if x.startswith("int") else np.inf for x in dtypes]
    data.leave_to_library_unless(~(abs(step.func(data.values(FLOAT64))) > limits))


def _refuse_overflow_in_file(step: Any, data: Data, dtypes: list[str]) -> None:
    """A stored file takes float64 in place of int64, but keeps to the range of smaller integers."""
    names = np.broadcast_to(dtypes, data.width).tolist() if dtypes else []
    for index, name in enumerate(data.dtypes_seen_before(names)):
        if name in ("int8", "int16", "int32"):
            column = data.select(index)
            fits = ~(abs(step.func(column.values(FLOAT64))) > np.iinfo(name).max)
            column.require(fits, f"{step.func.__name__} of it overflows in {name}")


@transformer("FunctionTransformer")
def _apply(step: Any, data: Data) -> Data:
    flattens = step.func in (np.ravel, np.squeeze) and data.width == 1  # as for a vectorizer
    if step.func is None or (not step.kw_args and (flattens or step.func is np.asarray)):
        return data
    if _function(step.func, step.kw_args) is None:
        return trace_function(step, data)
    dtypes = observing.dtype_names(data.probe) if data.probe is not None else []
    if step.func in _MAY_OVERFLOW and any("int" in name or "bool" in name for name in dtypes):
        _require_no_overflow(step, data, dtypes)
    if step.func in _MAY_OVERFLOW and (dtypes or data.inputs.known_dtypes):
        _refuse_overflow_in_file(step, data, dtypes)
    # A frame reaches the function as it is, and so each column in its own precision.
    is_frame = hasattr(step, "feature_names_in_") and not step.validate
    are_apart = len(set(dtypes)) > 1 if data.is_observed else is_frame and data.width <= _MOST_APART
    if are_apart and not any(map(np.ndim, (step.kw_args or {}).values())):
        return side_by_side([_applied(step, data.select(index)) for index in range(data.width)])
    return _applied(step, data)


def _undo_function(step: Any, y: Value) -> Value:
    if step.inverse_func is None:
        return y
    function = _function(step.inverse_func, step.inv_kw_args)
    return function(y) if function else trace_inverse(step, y)


def _undo_power(step: Any, y: Value) -> Any:
    y, power = inverse(step._scaler, y) if step.standardize else y, step.lambdas_

    def logarithm(size: Value, power: Any) -> Any:
        return np.where(np.abs(power) < np.spacing(1.0), size, np.log1p(size * power) / power)

    if step.method == "box-cox":
        return np.exp(logarithm(y, power))
    return np.where(y < 0, -np.expm1(logarithm(-y, 2 - power)), np.expm1(logarithm(y, power)))


def _undo_quantiles(step: Any, y: Value) -> Value:
    quantiles, is_normal = step.quantiles_, step.output_distribution == "normal"
    y = normal_cdf(y) if is_normal else y
    x = interpolated(y, [(step.references_, values) for values in quantiles.T])
    if not is_normal:
        return x
    x = np.where(y + 1e-7 > 1, quantiles[-1], x)
    return np.where(y - 1e-7 < 0, quantiles[0], x)


def _affine(y: Value, scale: Any, offset: Any) -> Value:
    return y * (1 if scale is None else scale) + (0 if offset is None else offset)


_INVERSES: dict[str, Callable[[Any, Value], Value]] = {
    "FunctionTransformer": _undo_function,
    "StandardScaler": lambda s, y: _affine(y, s.scale_, s.mean_ if s.with_mean else None),
    "RobustScaler": lambda step, y: _affine(y, step.scale_, step.center_),
    "MaxAbsScaler": lambda step, y: y * step.scale_,
    "MinMaxScaler": lambda step, y: (y - step.min_) / step.scale_,
    "Pipeline": lambda steps, y: reduce(lambda y, s: inverse(s[1], y), steps.steps[::-1], y),
    "PowerTransformer": _undo_power,
    "QuantileTransformer": _undo_quantiles,
}


def inverse(step: Any, y: Value) -> Value:
    name = type(step).__name__
    if name not in _INVERSES or not type(step).__module__.startswith("sklearn."):
        raise ModelError(f"ortcy cannot undo the {name} of its target")
    check(step)
    return _INVERSES[name](step, y)
