"""Keeps rounding from carrying a value across a cut that the library would put it exactly on.

XGBoost, histogram boosting and bins cut at values that they saw in training. Counts, prices and
ages come back with those same values, so a logarithm that differs in its last bit would send all
such rows the wrong way. Columns that agree only to rounding are thus moved to the side of a tie.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ortcy._convert.data import ALWAYS_FLOAT32, DOUBLE_ERROR, FLOAT_ERROR, Data
from ortcy._convert.net import Tensor
from ortcy._convert.trees import LEAF, Tree
from ortcy._dtypes import Array

# Of the room between cuts. A wider move would misplace more rows than it saves.
_WIDEST_MOVE = 1e-2
_LARGEST = 1e30  # of a size, so that a move is finite


def _changed(data: Data, wanted: Array, change: Callable[[Tensor, Array, Array], Tensor]) -> Data:
    """`change` gets some of the `wanted` columns, their places and their errors."""

    def by_precision(places: Array, x: Tensor) -> Tensor:
        errors = data.columns["error"][places]
        precision = data.inputs.precisions[data.columns["rounded_in"][places[0]]]
        if precision == ALWAYS_FLOAT32:
            return change(x, places, errors)
        # Errors add up over steps in float64 as they do in float32.
        in_doubles = np.maximum(errors / FLOAT_ERROR, 1) * DOUBLE_ERROR
        result = change(x, places, in_doubles)
        if precision is None:
            return result
        return result.replaced(data.inputs.switch(precision), change(x, places, errors))

    kinds = data.columns[["part", "rounded_in"]]
    for kind in np.unique(kinds[wanted]):
        places = np.flatnonzero(wanted & (kinds == kind))
        results = data.select(places).computed(partial(by_precision, places))
        data = data.replaced(places.tolist(), results)
    return data


def leaning(data: Data, side: int, cuts: Sequence[Array]) -> Data:
    """Moved up if `side` is 1, or down if it is -1. `cuts` has each column's, sorted."""
    offsets = np.minimum(data.columns["offset"], _LARGEST)

    def has_room(place: int, error: float) -> bool:
        own = cuts[place][np.isfinite(cuts[place])]
        gap = np.median(np.diff(own)) if len(own) > 1 else np.abs(own).max(initial=1)
        return bool(error * (np.abs(own).max(initial=0) + offsets[place]) <= gap * _WIDEST_MOVE)

    def moved(x: Tensor, places: Array, errors: Array) -> Tensor:
        size: Tensor = x.apply("Abs").apply("Min", _LARGEST) + offsets[places]
        result: Tensor = x + size * (side * errors * list(map(has_room, places, errors)))
        return result.replaced(x.apply("Equal", 0), 0) if data.is_sparse else result

    if data.is_sparse:  # where 0 means that there is no entry
        data = with_exact_zeros(data)
    has_cuts = np.array([len(own) > 0 for own in cuts], bool)
    return _changed(data, (data.columns["error"] > 0) & has_cuts, moved)


def leaning_for(data: Data, side: int, trees: Sequence[Tree]) -> Data:
    """The same, where the cuts are the thresholds of `trees`."""
    if not trees or not data.columns["error"].any():
        return data
    features = np.concatenate([tree.features[tree.true_children != LEAF] for tree in trees])
    thresholds = np.concatenate([tree.thresholds[tree.true_children != LEAF] for tree in trees])
    order = np.argsort(features)
    starts = np.searchsorted(features[order], np.arange(1, data.width))
    return leaning(data, side, list(map(np.unique, np.split(thresholds[order], starts))))


def with_exact_zeros(data: Data) -> Data:
    """LightGBM cuts on both sides of 0, which is what centring makes of a column's median."""
    offsets = data.columns["offset"]

    def cleared(x: Tensor, places: Array, errors: Array) -> Tensor:
        limits = np.minimum(offsets[places] * errors, 1e-5)
        return x.replaced(x.apply("Abs").apply("Less", limits), 0)

    return _changed(data, data.columns["error"] * offsets > 0, cleared)
