"""The trees of XGBoost's document, which are all read at once."""

from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.boosters.documents import Fields, Records
from ortcy._importers.trees import LEAF, MISSING_CATEGORY, Tree, linked
from ortcy.errors import ModelError

_TREE = (
    "base_weights categories categories_nodes categories_segments categories_sizes default_left id "
    "leaf_child_counts leaf_weights left_children loss_changes parents right_children "
    "split_conditions split_indices split_type sum_hessian tree_param"
)
_PARAMETERS = "num_deleted num_feature num_nodes num_roots size_leaf_vector"
_PRUNED = 2**31 - 1  # the feature of a node that is no longer in its tree


def _vectors(tree: Fields, width: int) -> Array:
    """Returns a row for each node of a tree whose leaves hold vectors."""
    is_leaf = tree.numbers("left_children", np.int64) == LEAF
    if "leaf_weights" not in tree:
        return tree.numbers("base_weights", np.float32).reshape(len(is_leaf), width)
    rows = np.where(is_leaf, tree.numbers("right_children", np.int64), 0)
    return tree.numbers("leaf_weights", np.float32).reshape(-1, width)[rows]


def _sets(trees: Records, roots: Array, has_set: Array, default_left: Array) -> dict[int, Array]:
    sets = dict.fromkeys(np.flatnonzero(has_set).tolist(), np.empty(0, np.int64))
    for index in np.flatnonzero(np.logical_or.reduceat(has_set, roots)).tolist():
        tree = trees[index]
        members = tree.numbers("categories", np.int64)
        lists = (tree.numbers(f"categories_{n}", np.int64) for n in ("nodes", "segments", "sizes"))
        nodes, starts, sizes = lists
        if (sizes < 0).any() or sizes.sum() > len(members) or (starts + sizes > len(members)).any():
            raise ModelError(f"the categories of {tree.path} are out of range")
        for node, start, size in zip((roots[index] + nodes).tolist(), starts, sizes, strict=True):
            if node in sets:
                missing = np.full(int(not default_left[node]), MISSING_CATEGORY)
                sets[node] = np.concatenate([members[start : start + size], missing])
    return sets


def _read_alike(trees: Records, width: int, targets: Array, weights: Array) -> Tree:
    left, sizes = trees.counted("left_children", np.int32)
    if not sizes.all():
        raise ModelError("a tree has no nodes")
    right, features, default_left = (
        trees.joined(name, np.int32, sizes)
        for name in ("right_children", "split_indices", "default_left")
    )
    kinds = trees.joined("split_type", np.int32, sizes) if "split_type" in trees else 0 * left
    if (kinds >> 1).any():
        raise ModelError("a tree has a split_type that this ortcy does not know")
    thresholds = trees.joined("split_conditions", np.float32, sizes)
    if width == 1:
        values = thresholds[:, None]
    else:
        values = np.vstack([_vectors(trees[index], width) for index in range(len(trees))])
    is_leaf, has_set = (left == LEAF) | (features == _PRUNED), kinds == 1
    left, right = (linked(np.where(is_leaf, LEAF, side), sizes) for side in (left, right))
    roots = np.cumsum(sizes) - sizes
    # Members of a set go right, and values below a threshold go left.
    return Tree(
        true_children=np.where(has_set, right, left),
        false_children=np.where(has_set, left, right),
        features=features,
        thresholds=thresholds,
        missing_goes_true=default_left,
        values=values * np.repeat(weights, sizes)[:, None],
        target=targets,
        roots=roots,
        sets=_sets(trees, roots, has_set, default_left),
        covers=trees.joined("sum_hessian", np.float32, sizes) if "sum_hessian" in trees else None,
    )


def read_trees(entries: list[Any], targets: Array, weights: Array) -> list[Tree]:
    """Takes each tree's first output, and the factor for its leaves."""
    if not len(entries) == len(targets) == len(weights):
        raise ModelError("it disagrees about the number of its trees")
    parameters = Records(entries, "trees", _TREE).each("tree_param", {})
    declared = Records(parameters, "tree_param", _PARAMETERS).each("size_leaf_vector", 1)
    widths = np.array([max(int(width), 1) for width in declared], np.int64)
    # Training may go on with another kind of leaf.
    starts = np.flatnonzero(np.diff(widths, prepend=0)).tolist()
    parts = map(slice, starts, [*starts[1:], None])
    return [
        _read_alike(Records(entries[p], "trees", _TREE), widths[p.start], targets[p], weights[p])
        for p in parts
    ]
