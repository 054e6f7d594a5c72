"""Reads the forests of a converted model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from onnx import NodeProto

from ortcy._graph.trees import read_ensemble, read_leaves
from ortcy._ir.forest import Aggregate, Forest, Transform
from ortcy._ir.ops import FLOAT32, FLOAT64
from ortcy._ir.value import Value


def _rejoined(forest: Forest) -> Forest:
    """Adds each weight's rest, which follows it in the second half of the targets, back to it."""
    count = forest.target_count // 2
    is_coarse = forest.leaf_targets < count
    starts = np.flatnonzero(is_coarse)
    return replace(
        forest,
        target_count=count,
        leaf_offsets=np.r_[0, np.cumsum(is_coarse)][forest.leaf_offsets],
        leaf_targets=forest.leaf_targets[starts],
        leaf_weights=np.add.reduceat(forest.leaf_weights, starts),
    )


def forest_value(x: Value, nodes: Sequence[NodeProto]) -> Value:
    """Reads the body of a function `forest`. Any nodes around its trees make the sums float64."""
    (node,) = (node for node in nodes if node.op_type == "TreeEnsembleRegressor")
    has_double_sums = len(nodes) > 1
    forest = read_ensemble(node, has_double_sums or x.dtype == FLOAT64).forest()
    is_plain = (forest.aggregate, forest.transform) == (Aggregate.SUM, Transform.NONE)
    if not is_plain or forest.base_values.any():
        raise ValueError("the trees are no plain sum")
    forest = replace(
        forest,
        thresholds=forest.thresholds.astype(x.dtype),
        members=forest.members.astype(x.dtype),
        leaf_weights=forest.leaf_weights.astype(FLOAT64 if has_double_sums else FLOAT32),
        base_values=np.empty(0, FLOAT32),
        leaves=read_leaves(node),
    )
    return Value("forest", x, forest=_rejoined(forest) if has_double_sums else forest)
