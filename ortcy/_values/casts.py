"""Casts that keep each value's meaning. They raise ValueError with a phrase about the value."""

import numbers
from functools import cache
from typing import Any

import numpy as np

from ortcy._dtypes import FIRST_ML_DTYPE, Array, code_of
from ortcy._values.faults import BadValue


def _is_integer(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "biu" or dtype.name.startswith(("int", "uint"))


def _integer_range(dtype: np.dtype[Any]) -> tuple[int, int]:
    if dtype.kind == "b":
        return 0, 1
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    import ml_dtypes

    limits = ml_dtypes.iinfo(dtype)  # type: ignore[no-untyped-call, unused-ignore]
    return limits.min, limits.max


def _refuse_first(array: Array, bad: Array, fault: str) -> None:
    if bad.any():
        index = [int(i) for i in np.argwhere(bad)[0]]
        value, where = array[tuple(index)], f" at {index}" if index else ""
        raise BadValue(f"{value} {fault}", tuple(index), f"{value}{where} {fault}")


def is_missing(item: object) -> bool:
    return item is None or type(item).__name__ == "NAType"


@cache
def _is_number(kind: type) -> bool:
    from decimal import Decimal

    return kind is not np.timedelta64 and issubclass(kind, numbers.Real | Decimal | np.bool_)


def _as_number(item: Any, dtype: np.dtype[Any], limits: tuple[int, int] | None) -> float:
    """Returns `item` as a float, or as an integer within `limits`. Raises ValueError otherwise."""
    if not (_is_number(type(item)) or is_missing(item)):  # type: ignore[arg-type, unused-ignore]
        raise ValueError(f"it holds {item!r:.40}, a {type(item).__name__} and not a number")
    if limits is None:
        try:
            return np.nan if is_missing(item) else float(item)
        except OverflowError:
            raise ValueError(f"it holds an integer too large for {dtype}") from None
    if is_missing(item) or item != item:
        raise ValueError(f"it has a missing value, which {dtype} cannot hold")
    if not limits[0] <= item <= limits[1] or int(item) != item:
        raise ValueError(f"{item} is not a value of {dtype}")
    return int(item)


def _from_objects(array: Array, dtype: np.dtype[Any]) -> Array:
    """Converts one by one, since no dtype holds both large integers and fractions exactly."""
    limits, values = _integer_range(dtype) if _is_integer(dtype) else None, []
    try:
        for item in array.ravel().tolist():
            is_ready = limits is None and type(item) is float
            values.append(item if is_ready else _as_number(item, dtype, limits))
    except ValueError as error:
        index = tuple(map(int, np.unravel_index(len(values), array.shape)))
        raise BadValue(str(error), index) from None
    if limits is None:
        return cast(np.array(values, np.float64).reshape(array.shape), dtype)
    widest = np.uint64 if limits[0] == 0 else np.int64
    return np.array(values, widest).reshape(array.shape).astype(dtype)


def _to_integer(array: Array, dtype: np.dtype[Any]) -> Array:
    if array.dtype.kind == "f":
        fractional = ~np.isfinite(array) | (array != np.floor(array))
        _refuse_first(array, fractional, f"is not a whole number, as {dtype} needs")
    if array.size:
        low, high = _integer_range(dtype)
        for extreme in (array.min(), array.max()):
            if not low <= int(extreme) <= high:
                _refuse_first(array, array == extreme, f"is outside the range of {dtype}")
    return array.astype(dtype, order="C")


def _to_float(array: Array, dtype: np.dtype[Any]) -> Array:
    result = array.astype(dtype, order="C")
    changed = (np.isfinite(array) != np.isfinite(result)) | (np.isnan(array) != np.isnan(result))
    if dtype.name == "float4_e2m1fn":  # saturates at 6, having neither infinity nor NaN
        changed |= (array > 7) | (array < -7)
    _refuse_first(array, changed, f"is outside the range of {dtype}")
    return result


def cast(array: Array, dtype: np.dtype[Any]) -> Array:
    """`array` as the numeric `dtype`. Rounding to a float is allowed; any other change is not."""
    source = array.dtype
    if source == dtype:
        return array
    if source.kind == "O":
        return _from_objects(array, dtype)
    if code_of(source) >= FIRST_ML_DTYPE:
        array = array.astype(np.float32)  # exact for all of them
    elif source.kind in "SUT":
        raise ValueError("it is text; convert it to numbers first")
    elif source.kind not in "biuf":
        raise ValueError(f"{source} has no meaning as {dtype}; convert it to real numbers first")
    with np.errstate(all="ignore"):
        return _to_integer(array, dtype) if _is_integer(dtype) else _to_float(array, dtype)
