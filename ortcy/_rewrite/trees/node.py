"""Makes the nodes that replace the tree nodes of ai.onnx.ml."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from onnx import NodeProto, TensorProto

from ortcy._formats import DOMAIN
from ortcy._graph.graph import Graph, attribute, is_op, node_name
from ortcy._graph.known_errors import ReadTrees
from ortcy._graph.reader import CheckedEnsemble
from ortcy._graph.stored_forest import forest_node
from ortcy._graph.trees import NotCovered, read_ensemble, string_labels
from ortcy._ir.forest import Aggregate

STANDARD_OPS = ("TreeEnsembleRegressor", "TreeEnsembleClassifier", "TreeEnsemble")
DENSE_OPS = ("TreeRegressor", "TreeClassifier", "TreeStringClassifier", "TreeEnsemble")


@dataclass
class TreeNode(ReadTrees):
    node: NodeProto
    ensemble: CheckedEnsemble

    def replacement(self, name: str) -> NodeProto:
        node = self.node
        op_type = "TreeEnsemble" if node.op_type == "TreeEnsemble" else ""
        return forest_node(self.stored_forest(), node.input, node.output, name, op_type=op_type)


def read_tree_node(graph: Graph, node: NodeProto) -> TreeNode:
    """Raises ModelError for a malformed node, and NotCovered for a valid one that must stay."""
    ensemble = read_ensemble(node, any(map(graph.may_be_double, node.input[:1])))
    forest = ensemble.forest()
    if any(a.t.data_type == TensorProto.FLOAT16 for a in node.attribute):
        raise NotCovered("its numbers are float16")
    if forest.aggregate in (Aggregate.MIN, Aggregate.MAX) and np.isnan(forest.leaf_weights).any():
        raise NotCovered(f"it takes the {forest.aggregate.value} of weights that are NaN")
    integers = partial(attribute, node, default=[])
    return TreeNode(node_name(node), forest, string_labels(node), integers, node, ensemble)


def accepts_sparse_rows(node: NodeProto | None) -> bool:
    """Whether `node` is a rewritten tree node that `feed_sparse_rows` can take."""
    return is_op(node, *DENSE_OPS, domain=DOMAIN)


def feed_sparse_rows(graph: Graph, node: NodeProto, rows: Sequence[str]) -> None:
    """Makes `node` read offsets, columns, values and shape in place of its float matrix."""
    node.op_type = "Sparse" + node.op_type.replace("Ensemble", "Regressor")
    graph.rewire(node, inputs=rows)
