"""The nodes that take the place of a model's trees: one for contributions, one for leaves."""

from dataclasses import replace

import numpy as np
from onnx import NodeProto, helper, numpy_helper

from ortcy._dtypes import Array
from ortcy._explain.columns import Columns
from ortcy._graph.explained import Explained
from ortcy._graph.forest import Aggregate, Decision, Forest, Transform
from ortcy.errors import ModelError

TRANSIENT = "ortcy.transient"  # the domain of kernels/shap/ops.cpp
_EXACT_IN_FLOAT = 2**24


def _plain(forest: Forest) -> Forest:
    nothing = {name: getattr(forest, name)[:0] for name in ("base_values", "labels")}
    return replace(
        forest, aggregate=Aggregate.SUM, transform=Transform.NONE, decision=Decision.NONE, **nothing
    )


def trees_of_leaves(forest: Forest) -> Array:
    """The tree that holds each leaf, or 0 if none does."""
    owners = np.zeros(forest.leaf_count, np.int64)
    links, trees = forest.roots, np.arange(forest.tree_count)
    while len(links):
        owners[~links[links < 0]] = trees[links < 0]
        branches, first = np.unique(links[links >= 0], return_index=True)
        trees = np.tile(trees[links >= 0][first], 2)
        links = np.r_[forest.true_children[branches], forest.false_children[branches]]
    return owners


def leaves_node(forest: Forest, x: str, output: str, columns: Array, numbers: Array) -> NodeProto:
    """A forest with a target for each tree. Each leaf writes its number to its column."""
    if np.abs(numbers).max() > _EXACT_IN_FLOAT:
        raise ModelError(f"a tree has a leaf with a number above {_EXACT_IN_FLOAT:,}")
    numbered = replace(
        _plain(forest),
        leaf_offsets=np.arange(forest.leaf_count + 1),
        leaf_targets=columns,
        leaf_weights=numbers.astype(np.float32),
        target_count=int(columns.max()) + 1,
        float_sums=forest.has_doubles,
    )
    return numbered.to_node([x], [output], output)


def contributions_node(
    forest: Forest, explained: Explained, output: str, covers: Array, columns: Columns
) -> NodeProto:
    read = np.unique(forest.features)
    used, numbers = np.unique(
        np.array(explained.players)[read] if explained.players else read, return_inverse=True
    )
    players = np.zeros(read.max(initial=0) + 1, np.int64)
    players[read] = numbers
    sharers = [explained.sharers[p] if explained.sharers else [p] for p in used.tolist()]
    sizes = np.array(list(map(len, sharers)), np.int64)
    targets, factors, addends = zip(*explained.margins, strict=True)
    lists = {
        "players": players,
        "covers": covers.astype(np.float64),
        "margin_targets": np.array(targets, np.int64),
        "margin_factors": np.array(factors, np.float64),
        "margin_addends": np.array(addends, np.float64),
        "portion_players": np.repeat(np.arange(len(used), dtype=np.int64), sizes),
        "portion_columns": columns.places[[f for own in sharers for f in own]].astype(np.int64),
        "portion_parts": 1 / np.repeat(sizes, sizes),
    }
    attributes = {
        name: numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
        for name, value in (_plain(forest).attributes() | lists).items()
    }
    return helper.make_node(
        "TreeContributions",
        [explained.input],
        [output],
        output,
        domain=TRANSIENT,
        columns=len(columns.names),
        **attributes,
    )
