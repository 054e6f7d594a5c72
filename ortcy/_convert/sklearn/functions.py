"""numpy's functions in a FunctionTransformer, and the inverses that a transformed target needs."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from scipy import special

from ortcy._convert.data import FLOAT_ERROR, Data, side_by_side
from ortcy._convert.net import DOUBLE, Tensor
from ortcy._convert.sklearn.curves import expm1, interpolated, log1p, normal_cdf
from ortcy._convert.sklearn.registry import check, transformer
from ortcy._convert.ties import leaning
from ortcy.errors import ModelError

Function = Callable[[Tensor], Tensor]
_OPERATORS = {np.log: "Log", np.exp: "Exp", np.sqrt: "Sqrt", np.abs: "Abs", np.fabs: "Abs"}
_OPERATORS |= {np.tanh: "Tanh", np.negative: "Neg", np.reciprocal: "Reciprocal"}
_OPERATORS |= {np.sin: "Sin", np.cos: "Cos", np.floor: "Floor", np.ceil: "Ceil", np.rint: "Round"}
_OPERATORS |= {special.expit: "Sigmoid"}
# Those that give numpy's bits, and those that also undo the rounding of an earlier step.
_EXACT = (np.sqrt, np.abs, np.fabs, np.negative, np.reciprocal, np.square, np.clip)
_STEPPED = (np.floor, np.ceil, np.rint, np.sign, np.isnan)
_MOST_APART = 128  # columns that each get their own precision, and so their own nodes


def _signed(x: Tensor, size: Tensor) -> Tensor:
    return size.replaced(x.apply("Less", 0), size * -1)


_FORMULAS: dict[Any, Function] = {
    np.log1p: log1p,
    np.expm1: expm1,
    np.log2: lambda x: x.apply("Log") / np.log(2),
    np.log10: lambda x: x.apply("Log") / np.log(10),
    np.exp2: lambda x: x.apply("Pow", 2, swap=True),
    special.exp10: lambda x: x.apply("Pow", 10, swap=True),
    special.logit: lambda x: (x / (1 - x)).apply("Log"),
    np.square: lambda x: x * x,
    np.cbrt: lambda x: _signed(x, x.apply("Abs").apply("Pow", 1 / 3)),
    np.sign: lambda x: _signed(x, x.replaced(x.apply("Abs").apply("Greater", 0), 1)),
    np.arcsinh: lambda x: _signed(
        x, log1p(x.apply("Abs") + x * x / ((x * x + 1).apply("Sqrt") + 1))
    ),
    np.sinh: lambda x: (expm1(x) - expm1(x * -1)) / 2,
    np.isnan: lambda x: x.apply("IsNaN").cast(x.element),
}


def _function(function: Any, arguments: dict[str, Any] | None) -> Function:
    if function is np.clip and arguments and arguments.keys() == {"a_min", "a_max"}:
        low, high = arguments["a_min"], arguments["a_max"]
        low, high = -np.inf if low is None else low, np.inf if high is None else high
        return lambda x: x.apply("Max", low).apply("Min", high)
    if isinstance(function, np.ufunc) and not arguments:
        if function in _OPERATORS:
            return lambda x: x.apply(_OPERATORS[function])
        if function in _FORMULAS:
            return _FORMULAS[function]
    name = getattr(function, "__qualname__", getattr(function, "__name__", repr(function)))
    raise ModelError(
        f"its FunctionTransformer calls {name}{' with arguments' * bool(arguments)}, which ortcy "
        "cannot follow; use a function of numpy's such as log1p, or apply it before the pipeline"
    )


def _applied(step: Any, data: Data) -> Data:
    function = _function(step.func, step.kw_args)
    if side := {np.floor: 1, np.ceil: -1}.get(step.func):
        data = leaning(data, side, [np.arange(2)] * data.width)
    # Rounding the double result is the nearest that we can come to numpy's own float32 function.
    result = data.computed(lambda x: function(x.cast(DOUBLE)).cast(x.element))
    traits: dict[str, Any] = {"is_filled": True} if step.func is np.isnan else {}
    if step.func not in _EXACT:
        traits |= data.rounding(0 if step.func in _STEPPED else data.columns["error"] + FLOAT_ERROR)
    return data.mapped(result, **traits)


@transformer("FunctionTransformer")
def _apply(step: Any, data: Data) -> Data:
    flattens = step.func in (np.ravel, np.squeeze) and data.width == 1  # as for a vectorizer
    if step.func is None or (not step.kw_args and (flattens or step.func is np.asarray)):
        return data
    if hasattr(step, "feature_names_in_") and not step.validate and data.width <= _MOST_APART:
        # A frame reaches the function as it is, and so each column in its own precision.
        return side_by_side([_applied(step, data.select(place)) for place in range(data.width)])
    return _applied(step, data)


def _unpowered(step: Any, y: Tensor) -> Tensor:
    y, power = inverse(step._scaler, y) if step.standardize else y, step.lambdas_

    def grown(size: Tensor, power: Any) -> Tensor:
        is_zero = np.abs(power) < np.spacing(1.0)
        return log1p(size * power) / np.where(is_zero, 1, power) + size * is_zero

    if step.method == "box-cox":
        return grown(y, power).apply("Exp")
    below = expm1(grown(y * -1, 2 - power)) * -1
    return expm1(grown(y, power)).replaced(y.apply("Less", 0), below)


def _unranked(step: Any, y: Tensor) -> Tensor:
    quantiles, is_normal = step.quantiles_, step.output_distribution == "normal"
    y = normal_cdf(y) if is_normal else y
    x = interpolated(y, [(step.references_, own) for own in quantiles.T])
    if not is_normal:
        return x
    x = x.replaced((y + 1e-7).apply("Greater", 1), quantiles[-1])
    return x.replaced((y - 1e-7).apply("Less", 0), quantiles[0])


def _affine(y: Tensor, scale: Any, offset: Any) -> Tensor:
    return y * (1 if scale is None else scale) + (0 if offset is None else offset)


_INVERSES: dict[str, Callable[[Any, Tensor], Tensor]] = {
    "FunctionTransformer": lambda step, y: (
        _function(step.inverse_func, step.inv_kw_args)(y) if step.inverse_func else y
    ),
    "StandardScaler": lambda s, y: _affine(y, s.scale_, s.mean_ if s.with_mean else None),
    "RobustScaler": lambda step, y: _affine(y, step.scale_, step.center_),
    "MaxAbsScaler": lambda step, y: y * step.scale_,
    "MinMaxScaler": lambda step, y: (y - step.min_) / step.scale_,
    "Pipeline": lambda steps, y: reduce(lambda y, s: inverse(s[1], y), steps.steps[::-1], y),
    "PowerTransformer": _unpowered,
    "QuantileTransformer": _unranked,
}


def inverse(step: Any, y: Tensor) -> Tensor:
    name = type(step).__name__
    if name not in _INVERSES or not type(step).__module__.startswith("sklearn."):
        raise ModelError(f"ortcy cannot undo the {name} of its target")
    check(step)
    return _INVERSES[name](step, y)
