"""A tree ensemble as ortcy stores it. kernels/trees/FORMAT.md gives the meaning of each field."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, IntEnum
from typing import Any

import numpy as np

from ortcy._dtypes import Array


class Mode(IntEnum):
    """How a branch compares its feature with its threshold, or with its set."""

    LEQ = 0
    LT = 1
    GTE = 2
    GT = 3
    EQ = 4
    NEQ = 5
    MEMBER = 6
    MEMBER_TRUNCATED = 7


# An entry of `Forest.modes` is a Mode, plus MISSING_GOES_TRUE if NaN takes the true child.
MODE_MASK = 7
MISSING_GOES_TRUE = 8


class Aggregate(Enum):
    SUM = "SUM"
    AVERAGE = "AVERAGE"
    MIN = "MIN"
    MAX = "MAX"


class Transform(Enum):
    NONE = "NONE"
    LOGISTIC = "LOGISTIC"
    SOFTMAX = "SOFTMAX"
    SOFTMAX_ZERO = "SOFTMAX_ZERO"
    PROBIT = "PROBIT"


class Decision(Enum):
    """How a classifier picks its label. A regressor has NONE."""

    NONE = "NONE"
    LARGEST = "LARGEST"
    PROBABILITY = "PROBABILITY"
    MARGIN = "MARGIN"
    BOTH_CLASSES = "BOTH_CLASSES"
    ONE_CLASS = "ONE_CLASS"
    OUTLIER = "OUTLIER"


INTEGER_LISTS = (
    *("roots", "features", "modes", "true_children", "false_children", "set_offsets"),
    *("leaf_offsets", "leaf_targets", "labels"),
)
REAL_LISTS = ("thresholds", "members", "leaf_weights", "base_values")
FLAGS = ("float_sums", "narrows")


@dataclass(frozen=True, eq=False)
class Leaves:
    """What explanations need to know of each leaf, and the kernel does not."""

    tree_ids: Array  # the library's numbers for its tree, and
    ids: Array  # for the leaf within that tree
    covers: Array | None  # its share of the tree's training weight


@dataclass(frozen=True, eq=False, kw_only=True)
class Forest:
    """Every list is complete here, even those that a stored node may leave out.

    A link, in `roots` and the children, is a branch's index or `~i` for leaf `i`. The real lists
    are float32 or float64; one of float64 that is not empty makes the kernel add in double.
    """

    roots: Array

    features: Array
    modes: Array
    thresholds: Array
    true_children: Array
    false_children: Array
    set_offsets: Array = field(default_factory=lambda: np.zeros(1, np.int64))
    members: Array = field(default_factory=lambda: np.empty(0, np.float32))

    leaf_offsets: Array
    leaf_targets: Array
    leaf_weights: Array
    target_count: int
    float_sums: bool = False  # doubles are compared exactly, but the leaves may be added in float
    narrows: bool = False  # a hint that the doubles may often be floats; it changes no bit

    aggregate: Aggregate = Aggregate.SUM
    base_values: Array = field(default_factory=lambda: np.empty(0, np.float32))
    transform: Transform = Transform.NONE
    decision: Decision = Decision.NONE
    # Integers, or strings as an object array of bytes.
    labels: Array = field(default_factory=lambda: np.empty(0, np.int64))
    outlier_scale: float = 1.0
    outlier_offset: float = 0.0
    leaves: Leaves | None = None  # never stored in a node

    @property
    def tree_count(self) -> int:
        return len(self.roots)

    @property
    def leaf_count(self) -> int:
        return len(self.leaf_offsets) - 1

    @property
    def has_string_labels(self) -> bool:
        return self.labels.dtype.kind == "O"

    @property
    def op_type(self) -> str:
        """The stored operator that takes a matrix and gives float scores."""
        if self.decision is Decision.NONE:
            return "TreeRegressor"
        return "TreeStringClassifier" if self.has_string_labels else "TreeClassifier"

    @property
    def has_doubles(self) -> bool:
        reals = (getattr(self, name) for name in REAL_LISTS)
        return any(values.size and values.dtype == np.float64 for values in reals)

    def attributes(self) -> dict[str, Any]:
        """The stored attributes, for `ortcy_node`.

        onnxruntime keeps attributes in memory, so integers take their narrowest type, and all
        that the format implies is left out.
        """
        implied = {
            "set_offsets": len(self.set_offsets) == 1,
            "leaf_offsets": (np.diff(self.leaf_offsets) == 1).all(),
            "leaf_targets": not self.leaf_targets.any(),
        }
        stored: dict[str, Any] = {
            "target_count": int(self.target_count),
            "aggregate": self.aggregate.value,
            "transform": self.transform.value,
        }
        for name in INTEGER_LISTS + REAL_LISTS:
            values = getattr(self, name)
            if values.size and not implied.get(name):
                stored[name] = _narrowest(values) if values.dtype.kind in "iu" else values
        stored |= {name: 1 for name in FLAGS if getattr(self, name)}
        if self.decision is not Decision.NONE:
            stored["decision"] = self.decision.value
        if self.decision is Decision.OUTLIER:
            stored["outlier_scale"] = float(self.outlier_scale)
            stored["outlier_offset"] = float(self.outlier_offset)
        return stored


def with_features(forest: Forest, indices: Array) -> Forest:
    """The forest that reads feature `indices[i]` in place of feature `i`."""
    if np.array_equal(indices, np.arange(len(indices))):
        return forest
    return replace(forest, features=indices.astype(np.int32)[forest.features])


def has_whole_sums(forest: Forest) -> bool:
    """Whether each sum on the way is a whole number that a float holds, as with pure leaves."""
    weights = forest.leaf_weights
    # The first few weights rule out most forests.
    if not weights.size or not all((np.rint(x) == x).all() for x in (weights[:1000], weights)):
        return False
    most_weights = forest.tree_count * int(np.diff(forest.leaf_offsets).max())
    return most_weights * float(max(weights.max(), -weights.min())) <= 2**24


def joined(forests: Sequence[Forest], *, side_by_side: bool) -> Forest:
    """One forest that sums the leaves of all: into the same targets, or each into its own."""
    lists: dict[str, list[Array]] = defaultdict(list)
    branches = leaves = targets = 0
    for forest in forests:
        for name in ("roots", "true_children", "false_children"):
            links = getattr(forest, name).astype(np.int32, copy=False)
            lists[name].append(np.where(links < 0, links - leaves, links + branches))
        for name in ("features", "modes", "thresholds", "members", "leaf_weights"):
            lists[name].append(getattr(forest, name))
        for name in ("set_offsets", "leaf_offsets"):
            lists[name].append(np.diff(getattr(forest, name)))
        first = targets if side_by_side else 0
        lists["leaf_targets"].append(forest.leaf_targets + np.int32(first))
        branches, leaves = branches + len(forest.modes), leaves + forest.leaf_count
        targets = first + forest.target_count
    fields: dict[str, Any] = {name: np.concatenate(lists.pop(name)) for name in list(lists)}
    for name in ("set_offsets", "leaf_offsets"):
        fields[name] = np.r_[np.int32(0), np.cumsum(fields[name], dtype=np.int32)]
    fields |= {name: all(getattr(forest, name) for forest in forests) for name in FLAGS}
    return Forest(**fields, target_count=targets)


def _narrowest(values: Array) -> Array:
    extent = max(int(values.max()), ~int(values.min()))
    return values.astype(np.min_scalar_type(~extent), copy=False)


def as_floats(thresholds: Array, mode: Mode) -> Array:
    """Rounded toward the side that keeps every comparison with a float."""
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
    # The bits of neighbouring floats differ by 1, and count away from zero.
    bits = nearest.view(np.int32)
    upward = bits >> 31 | 1
    if mode in (Mode.LEQ, Mode.GT):
        bits -= upward * (nearest > thresholds)
    else:
        bits += upward * (nearest < thresholds)
    return nearest
