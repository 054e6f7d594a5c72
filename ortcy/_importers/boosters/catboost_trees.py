"""CatBoost's two kinds of tree. A split names one of a list of (feature, border) pairs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.boosters.documents import Fields
from ortcy._importers.trees import LEAF, Tree
from ortcy.errors import ModelError

_SPLIT = (
    "border cat_feature_index ctr_target_border_idx float_feature_index split_index split_type "
    "value"
)
_NODE = "left right split value weight"


@dataclass(frozen=True)
class Splits:
    """All that the model can ask: whether `features[i]` is above `borders[i]`."""

    features: Array
    borders: Array
    missing_is_above: Array

    def index_of(self, split: Fields) -> int:
        kind, index = split.get("split_type"), int(split.get("split_index"))
        if kind not in ("FloatFeature", "OneHotFeature", "OnlineCtr"):
            raise ModelError(f"{split.path} is of the type {kind!r:.80}, which is unknown")
        if not 0 <= index < len(self.borders):
            raise ModelError(f"{split.path} names a border that the model lacks")
        return index

    def tree(self, indices: Array, children: Array, **fields: Any) -> Tree:
        """`indices` has each node's split, or LEAF. `children` is [2, nodes], true first."""
        return Tree(
            true_children=np.where(indices == LEAF, LEAF, children[0]),
            false_children=children[1],
            features=np.append(self.features, 0)[indices],
            thresholds=np.append(self.borders, 0)[indices],
            missing_goes_true=np.append(self.missing_is_above, False)[indices],
            **fields,
        )


def symmetric_tree(tree: Fields, splits: Splits) -> Tree:
    """Split i is bit i of the leaf's number, and the last split is the root."""
    levels = tree.children("splits", _SPLIT) if tree.get("splits") else ()
    indices = [splits.index_of(split) for split in levels][::-1]
    leaves = 2 ** len(indices)
    values = tree.numbers("leaf_values", np.float64).reshape(leaves, -1)
    covers = [tree.numbers("leaf_weights", np.float64, np.zeros(leaves))]
    while len(covers[-1]) > 1:
        covers.append(covers[-1].reshape(-1, 2).sum(axis=1))
    nodes = np.arange(2 * leaves - 1)
    return splits.tree(
        np.repeat([*indices, LEAF], 2 ** np.arange(len(indices) + 1)),
        np.stack([2 * nodes + 2, 2 * nodes + 1]),
        values=np.vstack([np.zeros((leaves - 1, values.shape[1])), values]),
        covers=np.concatenate(covers[::-1]),
        ids=np.r_[leaves + nodes[: leaves - 1], nodes[:leaves]],
    )


def _leaf_order(is_leaf: Sequence[bool], children: Array) -> list[int]:
    """Depth first and false first, but a node's only leaf goes before its sibling."""
    order, pending = [], [0]
    while pending:
        if is_leaf[node := pending.pop()]:
            order.append(node)
            continue
        true, false = children[:, node].tolist()
        pending += [false, true] if is_leaf[true] and not is_leaf[false] else [true, false]
    return order


def nested_tree(entries: Any, path: str, splits: Splits, outputs: int) -> Tree:
    nodes, indices, links = [Fields(entries, path, _NODE)], [], []
    for node in nodes:
        links.append((len(nodes), len(nodes) + 1))
        indices.append(splits.index_of(node.child("split", _SPLIT)) if "split" in node else LEAF)
        if "split" in node:
            nodes += [Fields(node.get(side), path, _NODE) for side in ("right", "left")]
    children, is_leaf = np.array(links).T, [index == LEAF for index in indices]
    values, covers = np.zeros((len(nodes), outputs)), np.zeros(len(nodes))
    for place, node in reversed(list(enumerate(nodes))):
        if is_leaf[place]:
            values[place], covers[place] = node.get("value"), node.get("weight", 0)
        else:
            covers[place] = covers[children[:, place]].sum()
    ids = len(nodes) + np.arange(len(nodes))
    order = _leaf_order(is_leaf, children)
    ids[order] = np.arange(len(order))
    return splits.tree(np.array(indices), children, values=values, covers=covers, ids=ids)
