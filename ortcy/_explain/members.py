"""The Shapley values of one forest or linear model, on a matrix of just what it needs."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from ortcy._dtypes import Array
from ortcy._explain.estimator import Estimator
from ortcy._explain.trees import OpenNode, Players, TreeExplainer
from ortcy._ir.forest import Forest, with_features
from ortcy.errors import InputError

_LEAST_SUMMED = 64  # features of one column, from which on a linear model never holds them all


@dataclass(frozen=True, eq=False)
class Selection:
    """What is needed of the matrix that an estimator reads, so that a text is never made dense.

    Attributes:
        kept: The columns that come first, as they are.
        products: Further columns, each run of which is some columns times some weights.
    """

    kept: Array
    products: list[tuple[Array, Array]] = field(default_factory=list)

    @property
    def width(self) -> int:
        return len(self.kept) + sum(weights.shape[1] for _, weights in self.products)


class Game(Protocol):
    """A member's values against one background. `TreeExplainer` gives their shapes."""

    def contributions(self, rows: Any) -> Array: ...
    def interactions(self, rows: Any) -> Array: ...
    def weighted(self, rows: Any, weights: Array, /) -> Array: ...


class TreeMember:
    """`indices` has the result's column for each feature, and the result has `column_count`."""

    needs_rows = True  # of a background, and not only their mean

    def __init__(
        self, estimator: Estimator, indices: Array, column_count: int, open_node: OpenNode
    ) -> None:
        assert estimator.forest is not None
        forest, explained = estimator.forest, estimator.explained
        read = np.unique(forest.features if len(forest.features) else [0]).astype(np.int64)
        self.selection = Selection(read)
        self._forest = with_features(forest, np.searchsorted(read, np.arange(read[-1] + 1)))
        self._estimator, self._count, self._open_node = estimator, column_count, open_node
        self._players = np.array(explained.players)[read] if explained.players else read
        self._indices = indices

    def _columns_of(self, player: int) -> list[int]:
        sharers = self._estimator.explained.sharers
        return list(self._indices[sharers[player] if sharers else [player]].tolist())

    def game(self, background: Array | None) -> Game:
        if background is None:
            return self._path_dependent(self._forest, self._players, self._open_node)
        # All features of one column are known or unknown together.
        groups = [tuple(sorted(self._columns_of(x))) for x in self._players.tolist()]
        number_of = {group: number for number, group in enumerate(dict.fromkeys(groups))}
        numbers = np.array([number_of[group] for group in groups])
        players = Players(numbers, self._count, list(number_of).__getitem__)
        margins = self._estimator.explained.margins
        return TreeExplainer(self._forest, margins, players, self._open_node, background=background)

    def unselected_game(self, open_node: OpenNode) -> Game:
        """Return the path-dependent game on the estimator's whole matrix, not on `selection`."""
        assert self._estimator.forest is not None
        players = np.zeros(self.selection.kept[-1] + 1, np.int64)
        players[self.selection.kept] = self._players
        return self._path_dependent(self._estimator.forest, players, open_node)

    def _path_dependent(self, forest: Forest, numbers: Array, open_node: OpenNode) -> Game:
        margins, leaves = self._estimator.explained.margins, self._estimator.leaves
        if leaves is None or leaves.covers is None:
            raise InputError(
                "this model does not say how many training rows reached each leaf; pass some as "
                "`background`, or give Predictor the trained model"
            )
        players = Players(numbers, self._count, self._columns_of)
        return TreeExplainer(forest, margins, players, open_node, covers=leaves.covers)


class LinearMember:
    """A feature's value is its weight times its distance from the background's."""

    needs_rows = False

    def __init__(self, estimator: Estimator, indices: Array, column_count: int) -> None:
        assert estimator.weights is not None
        weights, columns = estimator.weights.astype(np.float64), indices[estimator.features]
        sizes = np.bincount(columns)
        summed = np.flatnonzero(sizes >= max(_LEAST_SUMMED, 2 * weights.shape[1]))
        kept = np.flatnonzero(~np.isin(columns, summed))
        groups = [np.flatnonzero(columns == column) for column in summed]
        self.selection = Selection(kept, [(group, weights[group]) for group in groups])
        weights = np.vstack([weights[kept], *[np.eye(weights.shape[1])] * len(groups)])
        columns = np.r_[columns[kept], np.repeat(summed, weights.shape[1])]
        self._order = np.argsort(columns, kind="stable")
        self._columns, self._starts = np.unique(columns[self._order], return_index=True)
        self._weights, self._count = weights, column_count
        self.margins, self._is_centered = (
            estimator.explained.margins,
            estimator.explained.is_centered,
        )

    def game(self, background: Array | None) -> Game:
        if background is not None:
            return _LinearGame(self, background.astype(np.float64))
        if not self._is_centered:
            raise InputError(
                "a linear model is explained by its features' distances from their means; pass "
                "some typical rows as `background`"
            )
        return _LinearGame(self, np.zeros((1, self.selection.width)))

    def values(self, distances: Array, margin: int) -> Array:
        """Turn each feature's distance into each column's contribution to one margin."""
        target, factor, _ = self.margins[margin]
        products = distances[:, self._order] * (self._weights[self._order, target] * factor)
        values = np.zeros((len(distances), self._count))
        values[:, self._columns] = np.add.reduceat(products, self._starts, axis=1)
        return values

    def scores(self, features: Array) -> list[float]:
        """Return the margins of one row."""
        sums = (features[:, None] * self._weights).sum(axis=0)
        return [sums[target] * factor + addend for target, factor, addend in self.margins]


class _LinearGame:
    def __init__(self, member: LinearMember, background: Array) -> None:
        self._member, self._background, self._means = member, background, background.mean(axis=0)
        self._biases = member.scores(self._means)

    def contributions(self, rows: Array) -> Array:
        distances = rows - self._means
        by_margin = [
            np.c_[self._member.values(distances, margin), np.full(len(rows), bias)]
            for margin, bias in enumerate(self._biases)
        ]
        return np.stack(by_margin, axis=1)

    def interactions(self, rows: Array) -> Array:
        values = self.contributions(rows)
        return np.where(np.eye(values.shape[-1], dtype=bool), values[..., None], 0)

    def weighted(self, rows: Array, weights: Array) -> Array:
        # A product of matrices would be quicker, but its bits would depend on the batch.
        distances = np.ascontiguousarray(rows[:, None] - self._background)
        by_margin = [
            self._member.values((distances * weights[..., margin, None]).mean(axis=1), margin)
            for margin in range(len(self._biases))
        ]
        return np.stack(by_margin, axis=1)
