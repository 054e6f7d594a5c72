"""CatBoost's two kinds of tree. A split names one of a list of (feature, border) pairs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.trees import LEAF, Tree, shares
from ortcy._ir.binned import DEEPEST
from ortcy._ir.forest import MISSING_GOES_TRUE, Forest, Leaves, Mode
from ortcy.errors import ModelError


@dataclass(frozen=True)
class Splits:
    """All that the model can ask: whether `features[i]` is above `borders[i]`."""

    features: Array
    borders: Array
    missing_is_above: Array
    positions: Array  # of each border among its feature's

    @classmethod
    def of(cls, borders: Sequence[Any], missing_is_above: Sequence[bool]) -> "Splits":
        """Takes the borders of each feature, and the side of NaN for the first ones."""
        features = np.repeat(np.arange(len(borders), dtype=np.int32), list(map(len, borders)))
        is_above = np.zeros(len(borders), bool)
        is_above[: len(missing_is_above)] = missing_is_above
        joined = np.concatenate([[], *borders]).astype(np.float32)
        positions = np.arange(len(features)) - features.searchsorted(features)
        if np.isnan(joined).any() or ((joined[1:] < joined[:-1]) & (positions[1:] > 0)).any():
            raise ModelError("it is damaged: the borders of a feature do not increase")
        return cls(features, joined, is_above[features], positions)

    def select(self, indices: Array) -> "Splits":
        if indices.min(initial=0) < 0 or indices.max(initial=-1) >= len(self.borders):
            raise ModelError("a tree names a border that the model lacks")
        return Splits(*(values[indices] for values in vars(self).values()))

    def tree(self, indices: Array, children: Array, **fields: Any) -> Tree:
        """`indices` has each node's split, or LEAF. `children` is [2, nodes], true first."""
        self.select(indices[indices != LEAF])
        return Tree(
            true_children=np.where(indices == LEAF, LEAF, children[0]),
            false_children=children[1],
            features=np.append(self.features, 0)[indices],
            thresholds=np.append(self.borders, np.float32(0))[indices],
            missing_goes_true=np.append(self.missing_is_above, False)[indices],
            **fields,
        )


def _starts(sizes: Array) -> Array:
    return np.asarray(np.cumsum(sizes) - sizes, np.int32)


@dataclass(frozen=True)
class SymmetricTrees:
    """Trees that ask one question at each level. Split i of a tree is bit i of its leaf's number.

    Attributes:
        splits: Those of all trees, end to end.
        values: A row for each leaf, with a column for each output.
        weights: Each leaf's training weight, or nothing.
    """

    depths: Array
    splits: Splits
    values: Array
    weights: Array

    def __post_init__(self) -> None:
        depths = self.depths.astype(np.int64)
        if depths.min(initial=0) < 0 or depths.max(initial=0) > DEEPEST:
            raise ModelError("a tree's depth is out of range")
        splits, leaves = depths.sum(), (1 << depths).sum()
        are_whole = splits == len(self.splits.borders) and leaves == len(self.values)
        if not are_whole or len(self.weights) not in (0, leaves):
            raise ModelError("its trees have other numbers of splits or leaves than they declare")

    def _leaves(self, sizes: Array) -> Leaves:
        owners = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        ids = np.arange(len(owners), dtype=np.int32) - np.repeat(_starts(sizes), sizes)
        if not self.weights.any():
            return Leaves(owners, ids, None)
        totals = np.add.reduceat(self.weights, _starts(sizes))
        return Leaves(owners, ids, shares(self.weights, totals, owners))

    def forest(self) -> Forest:
        """Each tree's branches lie level by level, and its last split is its root."""
        depths, sizes = self.depths, 1 << self.depths.astype(np.int32)
        first_branches, first_leaves = _starts(sizes - 1), _starts(sizes)
        owners = np.repeat(np.arange(len(depths)), depths)  # of the levels
        levels = np.arange(len(owners)) - _starts(depths)[owners]
        splits = self.splits.select(_starts(depths)[owners] + depths[owners] - 1 - levels)
        widths, is_last = 1 << levels, levels == depths[owners] - 1
        # Branch b of a tree has the children 2b + 1 and 2b + 2, and its leaves follow its branches.
        to_leaves = first_leaves - first_branches - (sizes - 1)
        shifts = 1 - first_branches[owners] + np.where(is_last, to_leaves[owners], 0)
        children = np.repeat(shifts.astype(np.int32), widths)
        children += np.arange(0, 2 * len(children), 2, dtype=np.int32)
        flips = np.repeat(-is_last.astype(np.int8), widths)  # the link to leaf i is ~i
        modes = splits.missing_is_above * np.int8(MISSING_GOES_TRUE) + np.int8(Mode.GT)
        leaves, outputs = self.values.shape
        return Forest(
            roots=np.where(depths > 0, first_branches, ~first_leaves),
            features=np.repeat(splits.features, widths),
            modes=np.repeat(modes, widths),
            thresholds=np.repeat(splits.borders, widths),
            true_children=(children + 1) ^ flips,
            false_children=children ^ flips,
            leaf_offsets=np.arange(0, (leaves + 1) * outputs, outputs, dtype=np.int32),
            leaf_targets=np.tile(np.arange(outputs, dtype=np.int32), leaves),
            leaf_weights=self.values.ravel(),
            target_count=outputs,
            leaves=self._leaves(sizes),
        )
