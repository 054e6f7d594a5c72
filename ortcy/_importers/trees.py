"""Any library's trees, and the one Forest that they become."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.data import Data
from ortcy._ir.arrays import distinct
from ortcy._ir.forest import MISSING_GOES_TRUE, Forest, Leaves, Mode, as_floats
from ortcy._ir.ops import FLOAT32, FLOAT64, INT64, DType
from ortcy._ir.value import Value
from ortcy.errors import ModelError

LEAF = -1
MOST_TARGETS = 2**16
# In a categorical feature, what stands for any value that no set holds, and for NaN. No set test
# has a flag for NaN, because onnxruntime drops some of those.
NO_CATEGORY, MISSING_CATEGORY = -1, -2


@dataclass(frozen=True, kw_only=True)
class Tree:
    """One tree, or several end to end, which is much quicker for many small ones.

    Each array has an entry for each node. A tree's nodes begin with its root, and some of them may
    be out of its reach.
    """

    true_children: Array  # LEAF at a leaf
    false_children: Array
    features: Array
    thresholds: Array
    missing_goes_true: Array
    values: Array  # [nodes, k]: what a leaf adds to the targets from `target` on
    target: int | Array = 0  # for all the trees, or for each
    roots: Array = field(default_factory=lambda: np.zeros(1, int))
    sets: dict[int, Array] = field(default_factory=dict)  # for these nodes, what goes true
    covers: Array | None = None
    ids: Array | None = None  # at a leaf, the library's number. By default, from its root


def count_trees(trees: Sequence[Tree]) -> int:
    return sum(len(tree.roots) for tree in trees)


def _some_of(tree: Tree, first: int, end: int) -> Tree:
    start, stop = np.append(tree.roots, len(tree.values))[[first, end]].tolist()
    lists: dict[str, Any] = {
        name: values[start:stop]
        for name, values in vars(tree).items()
        if name not in ("target", "roots", "sets") and values is not None
    }
    for name in ("true_children", "false_children"):
        lists[name] = np.where(lists[name] == LEAF, LEAF, lists[name] - start)
    return Tree(
        **lists,
        target=np.broadcast_to(tree.target, len(tree.roots))[first:end],
        roots=tree.roots[first:end] - start,
        sets={node - start: members for node, members in tree.sets.items() if start <= node < stop},
    )


def trees_between(trees: Sequence[Tree], first: int, end: int) -> list[Tree]:
    """Selects the trees whose numbers are at least `first` and below `end`."""
    selected = []
    for tree in trees:
        count = len(tree.roots)
        if (low := max(first, 0)) < (high := min(end, count)):
            selected.append(tree if high - low == count else _some_of(tree, low, high))
        first, end = first - count, end - count
    return selected


def linked(children: Array, sizes: Array) -> Array:
    """Renumbers the children of trees that lie end to end, which count from their own roots."""
    if ((children < LEAF) | (children >= np.repeat(sizes, sizes))).any():
        raise ModelError("a tree names a node that it lacks")
    return np.where(children == LEAF, LEAF, children + np.repeat(np.cumsum(sizes) - sizes, sizes))


def shares(covers: Array, totals: Array, owners: Array) -> Array:
    """Divides each leaf's cover by the total of its tree, which `owners` names."""
    scales = np.divide(1, totals, out=np.zeros(len(totals)), where=totals > 0)
    return np.asarray(covers * scales[owners], FLOAT32)


def _constant_tree(value: float, target: int) -> Tree:
    leaf, zero = np.array([LEAF]), np.zeros(1, int)
    return Tree(
        true_children=leaf,
        false_children=leaf,
        features=zero,
        thresholds=zero,
        missing_goes_true=zero,
        values=np.full((1, 1), value),
        target=target,
        covers=np.ones(1),
    )


def _check(tree: Tree, target_count: int) -> None:
    size, width = tree.values.shape
    lists = (tree.true_children, tree.false_children, tree.features, tree.thresholds)
    optional = (tree.missing_goes_true, tree.covers, tree.ids)
    if not size or any(x is not None and x.shape != (size,) for x in (*lists, *optional)):
        raise ModelError("the lists of a tree are empty or differ in length")
    if np.min(tree.target) < 0 or np.max(tree.target) > target_count - width:
        raise ModelError("a tree is for an output that the model lacks")
    if not all(0 <= node < size for node in tree.sets):
        raise ModelError("a tree names a node that it lacks")


def _owners(tree: Tree, nodes: Array) -> Array:
    """Returns the index of each node's root."""
    sizes = np.diff(tree.roots, append=len(tree.values))
    return np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)[nodes]


def _level_by_level(tree: Tree) -> Array:
    """Lists the nodes that each root reaches, each before its children."""
    is_reached, levels = np.zeros(len(tree.values), bool), [tree.roots]
    while len(level := levels[-1]):
        if is_reached[level].any() or len(np.unique(level)) < len(level):
            raise ModelError("a tree has a cycle, or a node with two parents")
        is_reached[level] = True
        branches = level[tree.true_children[level] != LEAF]
        levels.append(np.r_[tree.true_children[branches], tree.false_children[branches]])
    nodes = np.concatenate(levels)
    return nodes[np.argsort(_owners(tree, nodes), kind="stable")]


def _branches_and_leaves(tree: Tree) -> tuple[Array, Array, Array]:
    """Returns the branches, each before its children, those children, and the leaves."""
    is_leaf = tree.true_children == LEAF
    branches = np.flatnonzero(~is_leaf)
    children = np.stack([tree.true_children[branches], tree.false_children[branches]])
    if children.min(initial=1) < 1 or children.max(initial=0) >= len(is_leaf):
        raise ModelError("a tree names a node that it lacks")
    has_parent = np.zeros(len(is_leaf), bool)
    has_parent[children] = has_parent[tree.roots] = True
    is_whole = children.size == len(is_leaf) - len(tree.roots) and has_parent.all()
    if is_whole and (children > branches).all():
        return branches, children, np.flatnonzero(is_leaf)
    nodes = _level_by_level(tree)
    branches = nodes[~is_leaf[nodes]]
    children = np.stack([tree.true_children[branches], tree.false_children[branches]])
    return branches, children, nodes[is_leaf[nodes]]


class _ForestLists:
    """Collects the lists of a Forest, one Tree at a time."""

    def __init__(self, x: Value, mode: Mode, sum_dtype: DType) -> None:
        self._x, self._mode, self._sum_dtype = x, mode, sum_dtype
        self._lists: dict[str, list[Array]] = defaultdict(list)
        self._branch_count = self._leaf_count = 0

    def _append(self, **parts: Array) -> None:
        for name, part in parts.items():
            self._lists[name].append(part)

    def add(self, tree: Tree, number: int) -> None:
        branches, children, leaves = _branches_and_leaves(tree)
        links = np.empty(len(tree.values), np.int32)
        first_branch, first_leaf = self._branch_count, self._leaf_count
        self._branch_count, self._leaf_count = (
            first_branch + len(branches),
            first_leaf + len(leaves),
        )
        links[branches] = np.arange(first_branch, self._branch_count, dtype=np.int32)
        links[leaves] = np.arange(~first_leaf, ~self._leaf_count, -1, dtype=np.int32)
        true_links, false_links = links[children]
        self._append(roots=links[tree.roots], true_children=true_links, false_children=false_links)
        self._add_branches(tree, branches)
        self._add_leaves(tree, number, leaves)

    def _add_branches(self, tree: Tree, branches: Array) -> None:
        features, thresholds = tree.features[branches], tree.thresholds[branches]
        if features.min(initial=0) < 0 or features.max(initial=0) >= self._x.width:
            raise ModelError("a tree reads a feature that the model lacks")
        if self._x.dtype == FLOAT32 and thresholds.dtype != FLOAT32:
            thresholds = as_floats(thresholds, self._mode)
        goes_true = tree.missing_goes_true[branches] != 0
        modes = goes_true * np.int8(MISSING_GOES_TRUE) + np.int8(self._mode)
        if tree.sets:
            has_set = np.isin(branches, list(tree.sets))
            modes[has_set], thresholds = Mode.MEMBER, np.where(has_set, 0, thresholds)
            sets = [tree.sets[node] for node in branches[has_set].tolist()]
            self._append(set_sizes=np.array(list(map(len, sets)), INT64))
            self._lists["members"] += sets
        thresholds = thresholds.astype(self._x.dtype, copy=False)
        self._append(features=features.astype(np.int32), modes=modes, thresholds=thresholds)

    def _add_leaves(self, tree: Tree, number: int, leaves: Array) -> None:
        weights = tree.values[leaves].astype(self._sum_dtype, copy=False)
        owners = _owners(tree, leaves)
        first_targets = np.broadcast_to(tree.target, len(tree.roots)).astype(np.int32)[owners]
        if weights.shape[1] == 1:
            counts, targets = np.ones(len(leaves), np.int32), np.zeros(len(leaves), np.int32)
        else:  # zeros are left out, but each leaf keeps one weight
            is_kept = weights != 0
            is_kept[:, 0] |= ~is_kept.any(axis=1)
            counts, targets = (
                is_kept.sum(axis=1, dtype=np.int32),
                np.nonzero(is_kept)[1].astype(np.int32),
            )
            weights, first_targets = weights[is_kept], np.repeat(first_targets, counts)
        ids = leaves - tree.roots[owners] if tree.ids is None else tree.ids[leaves]
        self._append(
            weight_counts=counts,
            leaf_targets=targets + first_targets,
            leaf_weights=weights.ravel(),
            tree_ids=owners + np.int32(number),
            ids=ids.astype(np.int32),
        )
        if tree.covers is not None:
            self._append(covers=shares(tree.covers[leaves], tree.covers[tree.roots], owners))

    def _joined(self, name: str, dtype: Any = None) -> Array:
        parts = self._lists.pop(name, None)
        return np.concatenate(parts, dtype=dtype, casting="unsafe") if parts else np.empty(0, dtype)

    def _offsets(self, name: str) -> Array:
        sizes = self._joined(name, np.int32)
        offsets = np.zeros(len(sizes) + 1, np.int32)
        np.cumsum(sizes, out=offsets[1:])
        return offsets

    def forest(self, target_count: int) -> Forest:
        covers = self._joined("covers")
        has_covers = len(covers) == self._leaf_count and covers.any()
        return Forest(
            target_count=target_count,
            set_offsets=self._offsets("set_sizes"),
            leaf_offsets=self._offsets("weight_counts"),
            members=self._joined("members", self._x.dtype),
            leaves=Leaves(
                self._joined("tree_ids"), self._joined("ids"), covers if has_covers else None
            ),
            **{name: self._joined(name) for name in list(self._lists)},  # type: ignore[arg-type]
        )


def sum_of_trees(
    x: Value,
    trees: Sequence[Tree],
    mode: Mode,
    target_count: int,
    *,
    start: Any = None,
    dtype: DType = FLOAT64,
    data: Data | None = None,
) -> Value:
    """Adds up the leaves in `dtype`, tree after tree, which gives the libraries' own bits.

    `x` is compared exactly with the thresholds, whether it is float32 or float64. `start` has the
    value that each target's sum begins with. With `data`, a step builds its forest only once.
    """
    if not 0 < target_count <= MOST_TARGETS:
        raise ModelError(
            f"the model has {target_count:,} outputs; it may have 1 to {MOST_TARGETS:,}"
        )
    if start is None:
        start = [] if trees else [0]
    # The library's trees keep their numbers, although the constant ones are added first.
    *numbers, total = accumulate((len(tree.roots) for tree in trees), initial=0)
    constants = [(total + i, _constant_tree(value, i)) for i, value in enumerate(start)]

    def build() -> Forest:
        lists = _ForestLists(x, mode, dtype)
        for number, tree in [*constants, *zip(numbers, trees, strict=True)]:
            _check(tree, target_count)
            lists.add(tree, number)
        return lists.forest(target_count)

    return Value("forest", x, forest=data.remember(("forest", x.width), build) if data else build())


def split_features(trees: Sequence[Tree], *, by_sets: bool) -> list[int]:
    """Lists the features that some branch tests against a set, or else against a threshold."""
    features = [np.empty(0, int)]
    for tree in trees:
        if tree.sets or not by_sets:
            has_set = np.zeros(len(tree.features), bool)
            has_set[list(tree.sets)] = True
            features.append(tree.features[(tree.true_children != LEAF) & (has_set == by_sets)])
    return list(distinct(np.concatenate(features)).tolist())


def renumbered(tree: Tree, features: Array) -> Tree:
    """Makes a tree read `features[i]` where it read feature i."""
    return replace(tree, features=features[np.where(tree.true_children == LEAF, 0, tree.features)])


def whole_categories(x: Value, is_outside: Value, missing: int) -> Value:
    """Cuts codes to whole numbers, with NO_CATEGORY where `is_outside`, and `missing` for NaN."""
    codes: Any = np.where(np.isnan(x), missing, np.where(is_outside, NO_CATEGORY, x))
    return np.minimum(codes, 2**31).astype(INT64).astype(x.dtype)
