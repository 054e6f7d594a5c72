"""Writes CatBoost's symmetric trees and their counters as tests of bins."""

from collections.abc import Iterator

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.boosters.catboost_counters import by_elements, counter_table
from ortcy._importers.boosters.catboost_parts import ABOVE, CATEGORY, Element, Features
from ortcy._importers.boosters.catboost_trees import SymmetricTrees
from ortcy._ir.binned import MOST_BORDERS, BinnedTrees, Combination, Equality, Ranking
from ortcy.errors import ModelError


def _pieces(borders: Array) -> Iterator[Array]:
    """Divides a feature's borders among as many bins as they need."""
    return (borders[start : start + MOST_BORDERS] for start in range(0, len(borders), MOST_BORDERS))


class _Bins:
    """Numbers the bins. The arguments' columns are the numbers, and then the categories' hashes."""

    def __init__(self, features: Features) -> None:
        self._features = features
        self._columns = {i: n for n, i in enumerate(features.categories, len(features.numbers))}
        self.rankings: list[Ranking] = []
        self._first_bins: dict[int, int] = {}  # of the numbers
        for column, (index, number) in enumerate(features.numbers.items()):
            self._first_bins[index] = len(self.rankings)
            pieces = _pieces(number.values)
            self.rankings += [Ranking(column, number.missing_is_above, x) for x in pieces]
        self.equalities = [
            Equality(self._columns[index], value)
            for index, category in features.categories.items()
            for value in category.values.tolist()
        ]
        self._equality_bins = {x: i for i, x in enumerate(self.equalities, len(self.rankings))}
        count = len(self.rankings) + len(self.equalities)
        # The first bin of each feature that `Splits` names.
        self.starts = [*self._first_bins.values(), *range(len(self.rankings), count)]
        starts: dict[int, int] = {}  # of the counters
        self.combinations = []
        for elements, indices in by_elements(features.counters).items():
            keys, values = counter_table([features.counters[index] for index in indices])
            values = np.fmax(np.concatenate([values[-1:], values[:-1]]), -np.inf)  # NaN is below
            entries: list[Array] = []
            for index, column in zip(indices, values.T, strict=True):
                starts[index] = count + len(entries)
                entries += [
                    x.searchsorted(column) for x in _pieces(features.counters[index].borders)
                ]
            count += len(entries)
            self.combinations.append(
                Combination(
                    [self._columns[index] for kind, index, _ in elements if kind == CATEGORY],
                    [self._test(element) for element in elements if element[0] != CATEGORY],
                    keys,
                    np.array(entries, np.uint8),
                )
            )
        self.starts += [starts[index] for index in range(len(starts))]

    def _test(self, element: Element) -> tuple[int, int]:
        kind, index, value = element
        if kind != ABOVE:
            return self._equality_bins[Equality(self._columns[index], int(value))], 0
        borders = self._features.numbers[index].values
        position = int(borders.searchsorted(np.float32(value)))
        if borders[position] != np.float32(value):
            raise ModelError("a counter names a border that the model lacks")
        return self._first_bins[index] + position // MOST_BORDERS, position % MOST_BORDERS


def binned(features: Features, trees: SymmetricTrees) -> BinnedTrees:
    bins, splits = _Bins(features), trees.splits
    pieces, limits = np.divmod(splits.positions, MOST_BORDERS)
    return BinnedTrees(
        rankings=bins.rankings,
        equalities=bins.equalities,
        combinations=bins.combinations,
        depths=trees.depths,
        tests=np.column_stack([np.array(bins.starts, np.int64)[splits.features] + pieces, limits]),
        values=trees.values,
    )
