"""Imputers, cappers and transformations, which change each value by itself."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ortcy._importers.data import ALWAYS_FLOAT32, Data
from ortcy._importers.packages.frames import Frame, changes_frame, curved, in_float64, is_missing
from ortcy._ir.description import MISSING_TEXT, NONE_TEXT
from ortcy._ir.ops import FLOAT32, FLOAT64, TEXT
from ortcy._ir.value import Value, encode
from ortcy.errors import ModelError


def refuse_float32(frame: Frame, name: Any) -> None:
    if frame.is_float32(name):
        step = type(frame.data.step).__name__
        raise ModelError(f"its {step} computes the column {name!r} in float32")


def _overwritten(
    frame: Frame, name: Any, function: Callable[[Any], Any], numbers: list[float], **traits: Any
) -> Data:
    """Applies a function that puts one of `numbers` in place of some values."""
    column = frame[name]
    if any(float(np.float32(number)) != number for number in numbers):
        refuse_float32(frame, name)  # pandas would widen it for some batches only
        column = in_float64(column)
    return column.mapped(function(column.values(FLOAT64)), function, **traits)


def _filled(x: Any, fill: float) -> Any:
    return np.where(np.isnan(x), fill, x)


@changes_frame("ArbitraryNumberImputer CategoricalImputer EndTailImputer MeanMedianImputer")
def _imputer(step: Any, frame: Frame) -> None:
    for name, fill in step.imputer_dict_.items():
        column = frame[name]
        traits: dict[str, Any] = {"is_filled": True, "is_verbatim": column.columns["is_verbatim"]}
        if isinstance(fill, str):
            if getattr(step, "ignore_format", False):
                raise ModelError("its CategoricalImputer may put text among numbers")
            texts = column.values(TEXT)
            is_gap = encode(texts, [MISSING_TEXT, NONE_TEXT]) < 2
            frame[name] = column.mapped(np.where(is_gap, fill, texts), **traits)
        elif not np.isnan(fill := float(fill)):
            column.note_typical(0, np.array([fill]))
            frame[name] = _overwritten(frame, name, partial(_filled, fill=fill), [fill], **traits)


def _flag(column: Data, holds: Value, precision: Any = None) -> Data:
    return column.derived(holds.astype(FLOAT32), precision, is_finite=True, rounding=0)


@changes_frame("AddMissingIndicator")
def _indicator(step: Any, frame: Frame) -> None:
    for name in step.variables_:
        frame[f"{name}_na"] = _flag(frame[name], is_missing(frame[name]), ALWAYS_FLOAT32)


def _clipped(x: Any, low: float, high: float) -> Any:
    return np.maximum(np.minimum(x, high), low)


@changes_frame("ArbitraryOutlierCapper Winsorizer")
def _capper(step: Any, frame: Frame) -> None:
    if step.missing_values == "raise":
        frame.refuse_infinite(step.variables_)
    for name in step.variables_:
        column = frame[name]
        low = float(step.left_tail_caps_.get(name, -np.inf))
        high = float(step.right_tail_caps_.get(name, np.inf))
        column.note_typical(0, np.array([low, high]))
        frame[name] = _overwritten(frame, name, partial(_clipped, low=low, high=high), [low, high])
        if getattr(step, "add_indicators", False):
            column.needs_exact_values("a Winsorizer compares the result")
            x, capped = column.values(FLOAT64), frame[name].values(FLOAT64)
            for side, is_capped in (("left", capped > x), ("right", capped < x)):
                if step.tail in (side, "both"):
                    frame[f"{name}_{side}"] = _flag(column, is_capped)


def _checked(frame: Frame, name: Any, is_allowed: Callable[[Value], Value]) -> Data:
    column, step = frame[name], type(frame.data.step).__name__
    column.require(is_allowed(column.values(FLOAT64)), f"it is outside the domain of its {step}")
    return column


def _logarithm(x: Any, base: str, shift: float) -> Any:
    return (np.log if base == "e" else np.log10)(x + shift if shift else x)


@changes_frame("LogCpTransformer LogTransformer")
def _log(step: Any, frame: Frame) -> None:
    frame.refuse_infinite(step.variables_)
    shifts = getattr(step, "C_", 0)
    for name in step.variables_:
        shift = float(shifts[name] if isinstance(shifts, dict) else shifts)
        column = _checked(frame, name, partial(np.less, -shift))
        frame[name] = curved(column, partial(_logarithm, base=step.base, shift=shift))


@changes_frame("PowerTransformer")
def _power(step: Any, frame: Frame) -> None:
    frame.refuse_infinite(step.variables_)
    for name in step.variables_:
        if step.exp > 0 and step.exp % 2:
            frame[name] = curved(frame[name], lambda x: np.power(x, step.exp))
        else:
            column = in_float64(frame[name])
            x = column.values(FLOAT64)
            result = x * x if step.exp == 2 else np.power(x, step.exp)
            frame[name] = column.mapped(result, is_exact=step.exp == 2, is_finite=False)


@changes_frame("ReciprocalTransformer")
def _reciprocal(step: Any, frame: Frame) -> None:
    frame.refuse_infinite(step.variables_)
    for name in step.variables_:
        column = in_float64(_checked(frame, name, lambda x: x != 0))
        frame[name] = column.mapped(1 / column.values(FLOAT64), is_finite=False)


@changes_frame("ArcSinhTransformer")
def _arcsinh(step: Any, frame: Frame) -> None:
    frame.refuse_infinite(step.variables_)
    for name in step.variables_:
        frame[name] = curved(frame[name], lambda x: np.arcsinh((x - step.loc) / step.scale))


def _shrunk(logarithm: Value, power: float) -> Any:
    return logarithm if abs(power) < np.spacing(1.0) else np.expm1(logarithm * power) / power


def _box_cox(x: Value, power: float) -> Any:
    return _shrunk(np.log(x), power)


def _yeo_johnson(x: Value, power: float) -> Any:
    logarithm = np.log1p(abs(x))
    return np.where(x < 0, -_shrunk(logarithm, 2 - power), _shrunk(logarithm, power))


@changes_frame("BoxCoxTransformer YeoJohnsonTransformer")
def _normalizer(step: Any, frame: Frame) -> None:
    from scipy import special, stats

    frame.refuse_infinite(step.variables_)
    for name, power in step.lambda_dict_.items():
        refuse_float32(frame, name)
        if type(step).__name__ == "BoxCoxTransformer":
            column, ours = _checked(frame, name, lambda x: x > 0), _box_cox
            library = partial(lambda power, x: special.boxcox(x, power), power)
        else:
            column, ours, library = (
                frame[name],
                _yeo_johnson,
                partial(stats.yeojohnson, lmbda=power),
            )
        frame[name] = curved(column, partial(ours, power=float(power)), library)


def _scaled(x: Any, mean: float, spread: float) -> Any:
    return (x - mean) / spread


@changes_frame("MeanNormalizationScaler")
def _scaler(step: Any, frame: Frame) -> None:
    frame.refuse_infinite(step.variables_)
    for name in step.variables_:
        refuse_float32(frame, name)
        scaled = partial(_scaled, mean=float(step.mean_[name]), spread=float(step.range_[name]))
        frame[name] = curved(frame[name], scaled, is_exact=True)
