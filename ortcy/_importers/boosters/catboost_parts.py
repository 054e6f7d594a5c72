"""The parts of a CatBoost model, whichever kind of file they come from."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.boosters.catboost_trees import Splits, SymmetricTrees
from ortcy._importers.trees import Tree
from ortcy.errors import ModelError

# One part of a counter's key: its kind, its feature's index among those of the same kind, and the
# border or the hash that it is compared with.
Element = tuple[str, int, float]
CATEGORY, ABOVE, EQUAL = "cat_feature_value", "float_feature", "cat_feature_exact_value"
COUNTER_KINDS = (
    *("Borders", "Buckets", "BinarizedTargetMeanValue", "FloatTargetMeanValue"),
    *("Counter", "FeatureFreq"),
)
EMPTY_SLOT = 2**64 - 1  # in place of a key


def other_features() -> ModelError:
    return ModelError("it has text or embedding features, which only CatBoost itself can compute")


@dataclass(frozen=True)
class Feature:
    """`values` are the borders of a number, or the hashes that a category is compared with."""

    column: int
    name: str
    values: Array
    missing_is_above: bool = False


@dataclass(frozen=True, eq=False)
class Counts:
    """What training counted for each key. A key that is not here has counts of 0."""

    keys: Array  # int64
    counts: Array  # [keys, columns]
    denominator: int


@dataclass(frozen=True, kw_only=True)
class Counter:
    """A statistic of the target, for a category or for a combination of them."""

    elements: tuple[Element, ...]
    kind: str
    table: Counts
    target_border: int
    prior: tuple[float, float]
    shift: float
    scale: float
    borders: Array


@dataclass(frozen=True, kw_only=True)
class Features:
    """Numbers and categories go by their index. `drop_unused_features` leaves gaps among those."""

    numbers: dict[int, Feature]
    categories: dict[int, Feature]
    counters: list[Counter]

    def splits(self) -> Splits:
        """The trees read the numbers, then a 0 or 1 for each tested hash, then the counters."""
        tests = sum(len(feature.values) for feature in self.categories.values())
        borders = [feature.values for feature in self.numbers.values()]
        borders += [np.array([0.5])] * tests + [counter.borders for counter in self.counters]
        return Splits.of(borders, [f.missing_is_above for f in self.numbers.values()])


@dataclass(frozen=True, kw_only=True)
class Parts:
    features: Features
    trees: SymmetricTrees | list[Tree]
    scale: float
    bias: Array  # for each output
    info: dict[str, Any]  # the settings of training and the classes, as objects or as JSON
