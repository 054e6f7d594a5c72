"""Carries a model's cuts back through the steps before it, by asking the library itself.

A curve is a step that maps each column by a monotone function, such as a scaler or a logarithm.
Our logarithm may differ from numpy's in its last bit, and a tree that cuts at a value seen in
training would notice. So we search for the very inputs at which the library's result crosses each
cut. A table over those inputs then stands in for the steps.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._ir.ops import FLOAT32, FLOAT64, DType

_PARTS = 4  # into which each round of the search divides an interval
_WINDOW = 8  # a function that is monotone but for rounding wavers only so near a crossing


@dataclass(frozen=True, eq=False)
class Curve:
    """One step of a chain.

    Attributes:
        function: The library's own function, on a matrix of all the step's columns.
        source: The Data that the step read.
    """

    function: Callable[[Array], Array]
    source: Any


# Each curve that a column passes through, first to last, with the column's index in it.
Path = Sequence[tuple[Curve, int]]


def _to_ordinals(values: Array) -> Array:
    """Numbers the floats in their order, so that neighbours differ by 1."""
    bits = values.view(f"i{values.itemsize}").astype(np.int64)
    return np.where(bits < 0, -(bits & np.iinfo(f"i{values.itemsize}").max), bits)


def _to_floats(ordinals: Array, dtype: DType) -> Array:
    magnitudes = np.abs(ordinals).astype(f"i{dtype.itemsize}").view(dtype)
    return np.where(ordinals < 0, -magnitudes, magnitudes)


def _grid(dtype: DType) -> Array:
    exponents = np.r_[-120:-24:16, -24:40, 40:128:8]
    magnitudes = np.r_[np.exp2(exponents), np.finfo(dtype).max, np.inf].astype(dtype)
    return np.unique(_to_ordinals(np.r_[-magnitudes, magnitudes[:1] * 0, magnitudes]))


class Chains:
    """Evaluates some paths, with one call of each curve for all of them.

    Args:
        paths: The paths.
        is_float32: Tells whether the library computes a curve in float32.
    """

    def __init__(self, paths: Sequence[Path], is_float32: Callable[[Curve], bool]) -> None:
        self._dtypes = {c: FLOAT32 if is_float32(c) else FLOAT64 for p in paths for c, _ in p}
        self.input_dtypes = [self._dtypes[path[0][0]] for path in paths]
        self._users: dict[tuple[int, Curve], list[tuple[int, int]]] = defaultdict(list)
        for number, path in enumerate(paths):
            for depth, (curve, column) in enumerate(path):
                self._users[depth, curve].append((number, column))

    def __call__(self, inputs: Sequence[Array]) -> list[Array]:
        """Returns the library's results for a vector of inputs to each path."""
        values = list(inputs)
        for (_, curve), users in sorted(self._users.items(), key=lambda item: item[0][0]):
            ends, slices = np.zeros(curve.source.width, int), []
            for number, column in users:
                slices.append(slice(ends[column], ends[column] + len(values[number])))
                ends[column] = slices[-1].stop
            matrix = np.ones((max(ends.max(), 1), len(ends)), self._dtypes[curve], order="F")
            for (number, column), rows in zip(users, slices, strict=True):
                matrix[rows, column] = values[number]
            results = np.asarray(curve.function(matrix))
            for (number, column), rows in zip(users, slices, strict=True):
                values[number] = results[rows, column]
        return values


def _sides(results: Array, cuts: Array, side: Any) -> Array:
    """Numbers the results so that two get the same number only if no model can tell them apart."""
    kinds = np.sign(np.nan_to_num(results)) + np.isinf(results) * np.sign(np.nan_to_num(results))
    return np.where(np.isnan(results), -9, 8 * np.searchsorted(cuts, results, side) + kinds)


def tabulate(
    chains: Chains, cuts: Sequence[Array], dtype: DType, side: str
) -> list[tuple[Array, Array]]:
    """Finds where each path's result crosses its cuts.

    Args:
        chains: The paths.
        cuts: For each path, increasing thresholds.
        dtype: The dtype in which results are compared with them.
        side: "right" if a result at a cut goes with those above it, and else "left".

    Returns:
        For each path, increasing inputs that begin with minus infinity, and the library's results
        for them and then for NaN. Up to the next input, results lie on the same side of each cut.
    """
    dtypes = chains.input_dtypes

    def results_at(ordinals: Sequence[Array]) -> list[Array]:
        inputs = [_to_floats(x.ravel(), d) for x, d in zip(ordinals, dtypes, strict=True)]
        return [results.astype(dtype) for results in chains(inputs)]

    def crossings(rows: Sequence[Array]) -> list[Array]:
        """Returns the pairs of neighbours in any row whose results are on different sides."""
        pairs = []
        for points, results, thresholds in zip(rows, results_at(rows), cuts, strict=True):
            sides = _sides(results, thresholds, side).reshape(points.shape)
            differs = sides[:, 1:] != sides[:, :-1]
            pairs.append(np.stack([points[:, :-1][differs], points[:, 1:][differs]], axis=1))
        return pairs

    def divided(pairs: Array) -> Array:
        low, high = pairs[:, :1], pairs[:, 1:]
        steps = np.maximum((high - low) // _PARTS, 1)
        return np.hstack([np.minimum(low + steps * np.arange(_PARTS), high), high])

    grids = list(map(_grid, dtypes))
    intervals = crossings([grid[None] for grid in grids])
    while any((np.diff(pairs) > 1).any() for pairs in intervals):
        intervals = crossings(list(map(divided, intervals)))
    around = np.arange(-_WINDOW, _WINDOW + 1)
    windows = [(p[:, 1:] + around).clip(g[0], g[-1]) for p, g in zip(intervals, grids, strict=True)]
    starts = [
        _to_floats(np.unique(np.r_[grid[0], found[:, 1], near[:, 1]]), d)
        for grid, found, near, d in zip(grids, intervals, crossings(windows), dtypes, strict=True)
    ]
    results = chains([np.append(x, x.dtype.type(np.nan)) for x in starts])
    return [(x, y.astype(dtype)) for x, y in zip(starts, results, strict=True)]
