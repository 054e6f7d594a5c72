"""LightGBM's linear trees.

The trees add up a constant and a coefficient for each feature, and one product then takes the place
of each leaf's own. A leaf with NaN in any of its features gives its plain value, so it becomes a
chain of tests for NaN.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.boosters.lightgbm_text import LinearLeaf
from ortcy._importers.trees import LEAF, Tree, sum_of_trees
from ortcy._ir.forest import Mode
from ortcy._ir.value import Value, concat
from ortcy.errors import ModelError

_MOST_ENTRIES = 2**27  # of all leaves, each of which has one for every feature that any leaf uses


def _centres(trees: Sequence[Tree], used: Array) -> Array:
    """A typical value of each feature. Measured from it, the terms do not cancel each other."""
    is_branch = np.concatenate([tree.true_children != LEAF for tree in trees])
    features = np.concatenate([tree.features for tree in trees])[is_branch]
    thresholds = np.concatenate([tree.thresholds for tree in trees])[is_branch]
    by_feature = (thresholds[(features == f) & (np.abs(thresholds) < 1e300)] for f in used)
    return np.array([np.median(values) if len(values) else 0 for values in by_feature])


def _expanded(tree: Tree, leaves: Sequence[LinearLeaf], used: Array, centres: Array) -> Tree:
    size, added = len(tree.values), 2 * sum(len(leaf.features) for leaf in leaves)
    true, false, features, thresholds, missing = (
        np.concatenate([values, np.full(added, fill)])
        for values, fill in (
            *((tree.true_children, LEAF), (tree.false_children, LEAF), (tree.features, 0)),
            *((tree.thresholds, 0), (tree.missing_goes_true, 0)),
        )
    )
    values = np.zeros((size + added, 1 + len(used)))
    values[:size, :1] = tree.values
    free = size
    for node, leaf in enumerate(leaves, size - len(leaves)):
        plain = tree.values[node, 0]
        for feature in leaf.features:
            # No number is at most NaN, so only a missing one goes true.
            true[node], false[node], values[free, 0] = free, free + 1, plain
            features[node], thresholds[node], missing[node] = feature, np.nan, 1
            node, free = free + 1, free + 2
        indices = np.searchsorted(used, leaf.features)
        values[node, 0] = leaf.constant + leaf.coefficients @ centres[indices]
        np.add.at(values[node], 1 + indices, leaf.coefficients)
    return replace(
        tree,
        true_children=true,
        false_children=false,
        features=features,
        thresholds=thresholds,
        missing_goes_true=missing,
        values=values,
        target=tree.target * (1 + len(used)),
        covers=None,
        ids=None,
    )


def linear_sums(
    x: Value,
    trees: Sequence[Tree],
    leaves: Sequence[Sequence[LinearLeaf]],
    output_count: int,
    feature_count: int,
) -> Value:
    listed = np.concatenate([leaf.features for of_tree in leaves for leaf in of_tree])
    used, width = np.unique(listed), 1 + len(np.unique(listed))
    if ((used < 0) | (used >= feature_count)).any():
        raise ModelError("a linear leaf reads a feature that the model lacks")
    if (2 * len(listed) + sum(len(tree.values) for tree in trees)) * width > _MOST_ENTRIES:
        raise ModelError("it has too many linear leaves for the number of features in them")
    centres = _centres(trees, used)
    expanded = [_expanded(*pair, used, centres) for pair in zip(trees, leaves, strict=True)]
    sums = sum_of_trees(x, expanded, Mode.LEQ, output_count * width)
    if not len(used):
        return sums
    distances = x[:, used] - centres
    margins = []
    for first in range(0, sums.width, width):
        slopes = sums[:, first + 1 : first + width]
        terms = np.where(slopes == 0, 0, slopes * distances)
        margins.append(sums[:, first] + terms.sum())
    return concat(margins)
