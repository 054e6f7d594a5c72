"""Writes any library's trees as one TreeEnsembleRegressor.

Tree and leaf ids are the library's own, and `nodes_hitrates` holds each node's share of its tree's
training weight. A set of categories becomes a chain of equality tests that share their true child.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from ortcy._convert.net import DOUBLE, FLOAT, INT64, Tensor
from ortcy._dtypes import Array
from ortcy._graph.graph import ML
from ortcy._ir.explained import Explained
from ortcy._ir.forest import Mode, as_floats
from ortcy.errors import ModelError

LEAF = -1
MOST_TARGETS = 2**16
_MOST_NODES = 2**25  # protobuf's 2 GB hold little more
# In a categorical feature, what stands for any value that no set holds, and for NaN. No set test
# has a flag for NaN, because onnxruntime drops some of those.
NO_CATEGORY, MISSING_CATEGORY = -1, -2


@dataclass(frozen=True, kw_only=True)
class Tree:
    """Each array has an entry for each node. Node 0 is the root; some may be out of its reach."""

    true_children: Array  # LEAF at a leaf
    false_children: Array
    features: Array
    thresholds: Array
    missing_goes_true: Array
    values: Array  # [nodes, k]: what a leaf adds to the targets from `target` on
    target: int = 0
    sets: dict[int, Array] = field(default_factory=dict)  # for these nodes, what goes true
    covers: Array | None = None
    ids: Array | None = None  # distinct, and at a leaf the library's number. By default the index


def constant_tree(values: Any, target: int = 0) -> Tree:
    leaf, zero = np.array([LEAF]), np.zeros(1, int)
    return Tree(
        true_children=leaf,
        false_children=leaf,
        features=zero,
        thresholds=zero,
        missing_goes_true=zero,
        values=np.reshape(values, (1, -1)),
        target=target,
        covers=np.ones(1),
    )


def _check(tree: Tree, number: int, target_count: int) -> None:
    size, width = tree.values.shape
    lists = (tree.true_children, tree.false_children, tree.features, tree.thresholds)
    optional = (tree.missing_goes_true, tree.covers, tree.ids)
    if not size or any(x is not None and x.shape != (size,) for x in (*lists, *optional)):
        raise ModelError(f"the lists of tree {number} are empty or differ in length")
    if not 0 <= tree.target <= target_count - width:
        raise ModelError(f"tree {number} is for an output that the model lacks")
    children = np.stack(lists[:2])[:, tree.true_children != LEAF]
    if ((children < 1) | (children >= size)).any() or not all(0 <= n < size for n in tree.sets):
        raise ModelError(f"tree {number} names a node that it lacks")


def _reached(children: Array, roots: Array) -> Array:
    """Which nodes lie under `roots`. `children` is [2, nodes]."""
    is_reached = np.zeros(children.shape[1], bool)
    level = roots
    while len(level):
        if is_reached[level].any() or len(np.unique(level)) < len(level):
            raise ModelError("a tree has a cycle, or a node with two parents")
        is_reached[level] = True
        level = children[:, level[children[0, level] != LEAF]].ravel()
    return is_reached


def _shares(tree: Tree) -> Array:
    covers = np.zeros(len(tree.values)) if tree.covers is None else tree.covers
    return covers / covers[0] if covers[0] > 0 else np.zeros(len(covers))


class _Nodes:
    """The nodes of all trees, one after the other."""

    def __init__(self, trees: Sequence[Tree], numbers: Array) -> None:
        self.trees = trees
        sizes = np.array([len(tree.values) for tree in trees])
        self.roots = np.cumsum(sizes) - sizes
        self.owners = np.repeat(np.arange(len(trees)), sizes)
        self.tree_ids = numbers[self.owners]
        own_ids = [np.arange(len(t.values)) if t.ids is None else t.ids for t in trees]
        self.ids = np.concatenate(own_ids)
        children = np.stack([self.joined("true_children"), self.joined("false_children")])
        self.is_leaf = children[0] == LEAF
        self.children = np.where(self.is_leaf, LEAF, children + self.roots[self.owners])
        self.is_reached = _reached(self.children, self.roots)

    def joined(self, name: str) -> Array:
        return np.concatenate([getattr(tree, name) for tree in self.trees])

    def sets(self) -> dict[int, Array]:
        """In the order of their nodes. An empty one gets a member that no value equals."""
        return {
            root + node: tree.sets[node] if len(tree.sets[node]) else np.array([0.5])
            for root, tree in zip(self.roots.tolist(), self.trees, strict=True)
            for node in sorted(tree.sets)
            if self.is_reached[root + node] and not self.is_leaf[root + node]
        }

    def branch_lists(self, x: Tensor, mode: Mode) -> dict[str, Array]:
        sets = self.sets()
        has_set = np.isin(np.arange(len(self.ids)), list(sets))
        lengths = self.is_reached.astype(np.int64)
        lengths[has_set] = list(map(len, sets.values()))
        if lengths.sum() > _MOST_NODES:
            raise ModelError(f"the trees have over {_MOST_NODES:,} nodes and members of sets")
        nodes = np.repeat(np.arange(len(lengths)), lengths)
        is_leaf, in_chain, owners = self.is_leaf[nodes], has_set[nodes], self.owners[nodes]

        # The later links of chains take the ids that follow their tree's own.
        is_later = np.r_[False, nodes[1:] == nodes[:-1]]
        later_count = np.cumsum(is_later)
        in_earlier_trees = later_count[np.searchsorted(nodes, self.roots)]
        highest = np.maximum.reduceat(self.ids, self.roots)
        ids = np.where(
            is_later, later_count + (highest - in_earlier_trees)[owners], self.ids[nodes]
        )
        true_ids, false_ids = np.where(is_leaf, 0, self.ids[self.children[:, nodes]])
        false_ids[:-1] = np.where(is_later[1:], ids[1:], false_ids[:-1])

        features = np.where(is_leaf, 0, self.joined("features")[nodes])
        if ((features < 0) | (features >= x.width)).any():
            raise ModelError("a tree reads a feature that the model lacks")
        thresholds = np.where(is_leaf, 0, self.joined("thresholds")[nodes]).astype(np.float64)
        thresholds[in_chain] = np.concatenate([[], *sets.values()])
        modes = np.array([f"BRANCH_{mode.name}".encode(), b"BRANCH_EQ", b"LEAF"], object)
        flags = self.joined("missing_goes_true")[nodes].astype(bool) & ~in_chain & ~is_leaf
        lists = {
            "treeids": self.tree_ids[nodes],
            "nodeids": ids,
            "truenodeids": true_ids,
            "falsenodeids": false_ids,
            "featureids": features,
            "modes": modes[np.where(is_leaf, 2, in_chain)],
            "missing_value_tracks_true": flags.astype(np.int64),
            "values": as_floats(thresholds, mode) if x.element == FLOAT else thresholds,
        }
        if all(tree.covers is not None for tree in self.trees):
            shares = np.concatenate(list(map(_shares, self.trees)))
            lists["hitrates"] = shares[nodes].astype(np.float32)
        return {f"nodes_{name}": values for name, values in lists.items()}

    def weight_lists(self) -> dict[str, Array]:
        parts = []
        for root, tree in zip(self.roots.tolist(), self.trees, strict=True):
            own = slice(root, root + len(tree.values))
            is_kept = (tree.values != 0) | (np.arange(tree.values.shape[1]) == 0) & (
                ~tree.values.any(axis=1, keepdims=True)
            )
            nodes, targets = np.nonzero(
                is_kept & (self.is_leaf[own] & self.is_reached[own])[:, None]
            )
            parts.append((root + nodes, tree.target + targets, tree.values[nodes, targets]))
        nodes, targets, weights = map(np.concatenate, zip(*parts, strict=True))
        if np.abs(weights[np.isfinite(weights)]).max(initial=0) > np.finfo(np.float32).max:
            raise ModelError("a leaf's value is beyond the range of float32")
        return {
            "target_treeids": self.tree_ids[nodes],
            "target_nodeids": self.ids[nodes],
            "target_ids": targets,
            "target_weights": weights.astype(np.float32),
        }


def add_trees(
    x: Tensor, trees: Sequence[Tree], mode: Mode, target_count: int, order: Any = None
) -> Tensor:
    """The sums of the leaves, added up in float. `order` lists the trees as they are to be added.

    `x` is compared exactly with the thresholds, whether it is FLOAT or DOUBLE.
    """
    if not 0 < target_count <= MOST_TARGETS:
        raise ModelError(
            f"the model has {target_count:,} outputs; it may have 1 to {MOST_TARGETS:,}"
        )
    trees = trees or [constant_tree(0.0)]
    for number, tree in enumerate(trees):
        _check(tree, number, target_count)
    numbers = np.arange(len(trees)) if order is None else np.asarray(order)
    nodes = _Nodes([trees[number] for number in numbers.tolist()], numbers)
    output = x.net.fresh_name("trees")
    node = helper.make_node(
        "TreeEnsembleRegressor", [x.name], [output], "trees", domain=ML, n_targets=target_count
    )
    # make_attribute would look at the type of each entry.
    for name, values in (nodes.branch_lists(x, mode) | nodes.weight_lists()).items():
        if values.dtype == np.float64:
            tensor = numpy_helper.from_array(values)
            node.attribute.append(helper.make_attribute(f"{name}_as_tensor", tensor))
            continue
        kind = {"f": "floats", "i": "ints", "O": "strings"}[values.dtype.kind]
        getattr(node.attribute.add(name=name, type=kind.upper()), kind).extend(values.tolist())
    node.name = output
    return x.net.add(node, FLOAT, target_count)


def explained_sums(
    x: Tensor, sums: Tensor, tree_count: int, factor: float = 1.0, addends: Any = 0.0
) -> Explained:
    """For the margins `sums * factor + addends`, where `sums` is a result of `add_trees`."""
    numbered = enumerate(np.broadcast_to(addends, sums.width).tolist())
    margins = [(target, factor, float(addend)) for target, addend in numbered]
    return Explained(input=x.name, trees=sums.name, tree_count=tree_count, margins=margins)


def exact_sums(x: Tensor, trees: Sequence[Tree], mode: Mode, target_count: int) -> Tensor:
    """The sums of the leaves as DOUBLE, with about twice the digits and the time of `add_trees`.

    Each leaf is split into a multiple of one unit, whose sums a float holds exactly, and a rest.
    """
    largest = sum(np.abs(tree.values).max() for tree in trees) or 1.0
    unit = 2.0 ** (np.ceil(np.log2(largest)) - 23)
    split = []
    for tree in trees:
        coarse = np.round(tree.values / unit) * unit
        values = np.stack([coarse, tree.values - coarse], axis=2).reshape(len(coarse), -1)
        split.append(replace(tree, values=values, target=2 * tree.target))
    sums = add_trees(x, split, mode, 2 * target_count).cast(DOUBLE)
    return sums.reduce("ReduceSum", target_count)


def boosted_sums(
    x: Tensor,
    trees: Sequence[Tree],
    mode: Mode,
    target_count: int,
    start: Any = 0.0,
    *,
    exactly: bool = False,
) -> tuple[Tensor, Explained | None]:
    """`start` plus the leaves, as DOUBLE, for a library that adds in double.

    Floats are added twice as fast, and little is lost here: the last trees, which are the smallest,
    come first, and the level of each target's first tree is added in double.
    """
    if exactly and trees:
        return exact_sums(x, trees, mode, target_count) + start, None
    trees, levels = list(trees), np.full(min(target_count, MOST_TARGETS), np.nan)
    for number, tree in enumerate(trees):
        _check(tree, number, target_count)
        own = levels[tree.target : tree.target + tree.values.shape[1]]
        leaves = tree.values[tree.true_children == LEAF]
        if np.isnan(own).all() and len(leaves) and np.isfinite(leaves).all():
            # The leaf nearest to 0, so that no result loses digits to the level.
            own[:] = np.clip(0, leaves.min(axis=0), leaves.max(axis=0))
            trees[number] = replace(tree, values=tree.values - own)
    order = np.arange(max(len(trees), 1))[::-1]
    sums = add_trees(x, trees, mode, target_count, order)
    offsets = np.nan_to_num(levels) + start
    margin = sums.cast(DOUBLE) + offsets if offsets.any() else sums.cast(DOUBLE)
    return margin, explained_sums(x, sums, len(trees), addends=offsets)


def _search_tree(edges: Array, feature: int) -> Tree:
    """Its leaf is the number of `edges` that are at most the feature."""
    depth = len(edges).bit_length()
    nodes = np.arange(1, 2 ** (depth + 1))  # numbered as in a heap
    levels = np.frexp(nodes)[1] - 1
    span = 2 ** (depth - levels)
    first = (nodes - 2**levels) * span  # of the answers below the node
    middle = first + span // 2
    padded = np.r_[edges, np.full(2**depth, np.inf)]
    is_leaf = (span == 1) | (first >= len(edges))
    return Tree(
        true_children=np.where(is_leaf, LEAF, 2 * nodes - 1),
        false_children=2 * nodes,
        features=np.full(len(nodes), feature),
        thresholds=padded[middle - 1],
        missing_goes_true=np.zeros(len(nodes), int),
        values=np.minimum(first, len(edges))[:, None].astype(float),
        target=feature,
    )


def intervals(x: Tensor, edges: Sequence[Array]) -> Tensor:
    """As numpy's `searchsorted(edges[i], x[:, i], "right")` for each column i, as FLOAT."""
    trees = [_search_tree(np.asarray(own, float), i) for i, own in enumerate(edges)]
    return add_trees(x, trees, Mode.LT, x.width)


def whole_categories(x: Tensor, is_outside: Tensor, missing: int) -> Tensor:
    """Codes cut to whole numbers, with NO_CATEGORY where `is_outside`, and `missing` for NaN."""
    x = x.replaced(is_outside, NO_CATEGORY).replaced(x.apply("IsNaN"), missing)
    return x.apply("Min", 2**31).cast(INT64).cast(x.element)
