"""Small formulas that several importers share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ortcy._ir.value import Value, concat


def scatter(x: Value, indices: Any, width: int, fill: float = 0) -> Value:
    """Returns `width` columns: those of `x` at `indices`, and `fill` in the rest."""
    sources = np.full(width, x.width)
    sources[indices] = np.arange(x.width)
    return (x if x.width == width else concat([x, fill]))[:, sources]


def total(parts: Sequence[Value]) -> Value:
    """Adds the parts from first to last."""
    return sum(parts[1:], parts[0])


def proportions(x: Value, otherwise: Any) -> Value:
    """Divides each row by its sum. Where that is 0, the result is `otherwise`."""
    whole = x.sum()
    return np.where(whole == 0, otherwise, x / whole)


def softplus(x: Value) -> Value:
    """Computes log(1 + exp(x)) without overflow."""
    return np.maximum(x, 0) + np.log1p(np.exp(-abs(x)))
