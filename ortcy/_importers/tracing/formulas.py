"""numpy's functions that a program lacks, in the operations that it has."""

from collections.abc import Callable
from typing import Any

import numpy as np


def _halves(x: Any) -> tuple[Any, Any]:
    """Splits a float64 into two of 26 bits each, whose products are exact."""
    scaled = x * (2.0**27 + 1)
    high = scaled - (scaled - x)
    return high, x - high


def divided(x: Any, y: Any, has_whole_divisor: bool) -> tuple[Any, Any]:
    """Returns `x // y` and `x % y` with numpy's bits, for a quotient below 2^50."""
    quotient = np.floor(x / y)  # 1 too large, if the division rounds up to a whole number
    product = quotient * y
    remainder = x - product
    if not has_whole_divisor:  # Dekker's product gives what the multiplication has lost
        (a, b), (c, d) = _halves(quotient), _halves(y)
        remainder = remainder - ((((a * c - product) + a * d) + b * c) + b * d)
    is_over = ((y > 0) & (remainder < 0)) | ((y < 0) & (remainder > 0))
    remainder = np.where(is_over, remainder + y, remainder)
    return np.where(is_over, quotient - 1, quotient), np.where(remainder == 0, y * 0.0, remainder)


def _angle(y: Any, x: Any) -> Any:
    """Returns the angle of a point that has no coordinate below 0, and is not the origin."""
    tangent = np.minimum(x, y) / np.maximum(x, y)
    for _ in range(2):  # each halves the angle, so that the series is short
        tangent = tangent / (np.sqrt(tangent * tangent + 1) + 1)
    square, series = tangent * tangent, 0
    for power in range(23, 0, -2):
        series = 1 / power - square * series
    angle = tangent * series * 4
    return np.where(y > x, np.pi / 2 - angle, angle)


def _is_negative(x: Any) -> Any:
    return (x < 0) | (1 / x < 0)


def _arctan2(y: Any, x: Any) -> Any:
    are_alike = abs(x) == abs(y)  # as two zeros and two infinities are
    angle = np.where(are_alike, np.where(y == 0, abs(y), np.pi / 4), _angle(abs(y), abs(x)))
    angle = np.where(_is_negative(x), np.pi - angle, angle)
    return np.where(_is_negative(y), -angle, angle)


def _cosine(sine: Any) -> Any:
    return np.sqrt((1 - sine) * (1 + sine))


def _hypot(x: Any, y: Any) -> Any:
    large, small = np.maximum(abs(x), abs(y)), np.minimum(abs(x), abs(y))
    length = np.where(large == 0, 0, large * np.sqrt(np.square(small / large) + 1))
    return np.where(np.isinf(x) | np.isinf(y), np.inf, length)


# These agree with numpy's only to rounding.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "arctan2": _arctan2,
    "arctan": lambda x: _arctan2(x, np.where(x == x, 1.0, x)),
    "arcsin": lambda x: _arctan2(x, _cosine(x)),
    "arccos": lambda x: _arctan2(_cosine(x), x),
    "tan": lambda x: np.sin(x) / np.cos(x),
    "hypot": _hypot,
}
