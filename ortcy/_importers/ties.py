"""Keeps rounding from carrying a value across a cut that the library would put it exactly on.

XGBoost, histogram boosting and bins cut at values that they saw in training. Counts, prices and
ages come back with those same values, so a logarithm that differs in its last bit would send all
such rows the wrong way. Columns that agree only to rounding are thus moved to the side of a tie.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.data import ALWAYS_FLOAT32, DOUBLE_ERROR, FLOAT_ERROR, Data
from ortcy._importers.trees import LEAF, Tree
from ortcy._ir.value import Value

# Of the room between cuts. A wider move would misplace more rows than it saves.
_WIDEST_MOVE = 1e-2
_LARGEST = 1e30  # of a size, so that a move is finite


def _changed(data: Data, wanted: Array, change: Callable[[Value, Array, Array], Value]) -> Data:
    """`change` gets some of the `wanted` columns, their indices and their errors."""

    def by_precision(indices: Array, x: Value) -> Value:
        errors = data.columns["error"][indices]
        precision = data.inputs.precisions[data.columns["rounded_in"][indices[0]]]
        if precision == ALWAYS_FLOAT32:
            return change(x, indices, errors)
        # Errors add up over steps in float64 as they do in float32.
        wide = change(x, indices, np.maximum(errors / FLOAT_ERROR, 1) * DOUBLE_ERROR)
        if precision is None:
            return wide
        return np.where(data.inputs.switch(precision), change(x, indices, errors), wide)

    kinds = data.columns[["part", "rounded_in"]]
    for kind in np.unique(kinds[wanted]):
        indices = np.flatnonzero(wanted & (kinds == kind))
        results = data.select(indices).compute(partial(by_precision, indices))
        data = data.with_columns(indices.tolist(), results)
    return data


def nudge_to_cuts(data: Data, side: int, cuts: Sequence[Array]) -> Data:
    """Moves inexact columns up if `side` is 1, or down if it is -1. Each column's cuts increase."""
    offsets = np.minimum(data.columns["offset"], _LARGEST)

    def has_room(index: int, error: float) -> bool:
        finite = cuts[index][np.isfinite(cuts[index])]
        gap = np.median(np.diff(finite)) if len(finite) > 1 else np.abs(finite).max(initial=1)
        return bool(error * (np.abs(finite).max(initial=0) + offsets[index]) <= gap * _WIDEST_MOVE)

    def moved(x: Value, indices: Array, errors: Array) -> Value:
        size = np.minimum(abs(x), _LARGEST) + offsets[indices]
        result: Value = x + size * (side * errors * list(map(has_room, indices, errors)))
        return np.where(x == 0, 0, result) if data.is_sparse else result

    if data.is_sparse:  # where 0 means that there is no entry
        data = with_exact_zeros(data)
    has_cuts = np.array([len(column) > 0 for column in cuts], bool)
    return _changed(data, (data.columns["error"] > 0) & has_cuts, moved)


def nudge_to_thresholds(data: Data, side: int, trees: Sequence[Tree]) -> Data:
    """Does the same, where the cuts are the thresholds of `trees`."""
    if not trees or not data.columns["error"].any():
        return data
    features = np.concatenate([tree.features[tree.true_children != LEAF] for tree in trees])
    thresholds = np.concatenate([tree.thresholds[tree.true_children != LEAF] for tree in trees])
    order = np.argsort(features)
    starts = np.searchsorted(features[order], np.arange(1, data.width))
    return nudge_to_cuts(data, side, list(map(np.unique, np.split(thresholds[order], starts))))


def with_exact_zeros(data: Data) -> Data:
    """LightGBM cuts on both sides of 0, which is what centring makes of a column's median."""
    offsets = data.columns["offset"]

    def cleared(x: Value, indices: Array, errors: Array) -> Value:
        return np.where(abs(x) < np.minimum(offsets[indices] * errors, 1e-5), 0, x)

    return _changed(data, data.columns["error"] * offsets > 0, cleared)
