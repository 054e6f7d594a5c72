"""Keeps rounding from carrying a value across a cut that the library would put it exactly on.

XGBoost, histogram boosting and bins cut at values that they saw in training. Counts, prices and
ages come back with those same values, so a logarithm that differs in its last bit would send all
such rows the wrong way. Columns that agree only to rounding are thus moved to the side of a tie.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ortcy._convert.data import DOUBLE_ERROR, Data
from ortcy._convert.net import FLOAT, Tensor
from ortcy._convert.trees import LEAF, Tree
from ortcy._dtypes import Array

# Of the room between cuts. A wider move would misplace more rows than it saves.
_WIDEST_MOVE = 1e-2
_LARGEST = 1e30  # of a size, so that a move is finite


def _errors(data: Data, element: int) -> Array:
    errors = data.columns["error"]
    return errors if element == FLOAT else np.minimum(errors, DOUBLE_ERROR)


def _changed(data: Data, wanted: Array, change: Callable[[Array, Tensor], Tensor]) -> Data:
    """Part by part, for each has its own precision. `change` also gets the columns' places."""
    parts = data.columns["part"]
    for part in np.unique(parts[wanted]):
        places = np.flatnonzero(wanted & (parts == part))
        data = data.replaced(places.tolist(), data.select(places).computed(partial(change, places)))
    return data


def leaning(data: Data, side: int, cuts: Sequence[Array]) -> Data:
    """Moved up if `side` is 1, or down if it is -1. `cuts` has each column's, sorted."""
    offsets = np.minimum(data.columns["offset"], _LARGEST)

    def has_room(place: int, error: float) -> bool:
        own = cuts[place][np.isfinite(cuts[place])]
        gap = np.median(np.diff(own)) if len(own) > 1 else np.abs(own).max(initial=1)
        return bool(error * (np.abs(own).max(initial=0) + offsets[place]) <= gap * _WIDEST_MOVE)

    def moved(places: Array, x: Tensor) -> Tensor:
        errors = _errors(data, x.element)
        factors = [side * errors[place] * has_room(place, errors[place]) for place in places]
        size: Tensor = x.apply("Abs").apply("Min", _LARGEST) + offsets[places]
        return x + size * factors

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

    def cleared(places: Array, x: Tensor) -> Tensor:
        limits = np.minimum(offsets * _errors(data, x.element), 1e-5)[places]
        return x.replaced(x.apply("Abs").apply("Less", limits), 0)

    return _changed(data, data.columns["error"] * offsets > 0, cleared)
