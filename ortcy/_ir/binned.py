"""Symmetric trees that read bins, which is how CatBoost's counters run quickly.

A row first becomes a list of bytes, its bins: one for each ranking, one for each equality, and then
some for each combination. A test is a bin's index and a limit, and asks whether that bin is above.
"""

from dataclasses import dataclass
from typing import NamedTuple

from ortcy._dtypes import Array

MOST_BORDERS = 255  # of one bin
DEEPEST = 16


class Ranking(NamedTuple):
    """Counts the borders that a number is above. `column` counts through all the arguments."""

    column: int
    nan_is_above: bool
    borders: Array


class Equality(NamedTuple):
    """Is 1 if a category has this hash, and else 0."""

    column: int
    hash: int


class Combination(NamedTuple):
    """Looks up some bins by a key, which mixes the hashes in `columns` and then the `tests`."""

    columns: list[int]
    tests: list[tuple[int, int]]
    keys: Array
    entries: Array  # uint8 [bins, 1 + keys], whose first column is for any other key


@dataclass(frozen=True, eq=False, kw_only=True)
class BinnedTrees:
    rankings: list[Ranking]
    equalities: list[Equality]
    combinations: list[Combination]
    depths: Array
    tests: Array  # [splits, 2], tree after tree. Test i of a tree is bit i of its leaf's number
    values: Array  # [leaves, outputs]

    def __repr__(self) -> str:
        return f"<{len(self.depths):,} trees, {len(self.combinations):,} tables of counters>"
