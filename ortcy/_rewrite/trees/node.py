"""Makes the nodes that replace the tree nodes of ai.onnx.ml."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from onnx import NodeProto, TensorProto

from ortcy._formats import DOMAIN
from ortcy._graph.graph import Graph, is_op
from ortcy._graph.reader import CheckedEnsemble
from ortcy._graph.stored_forest import forest_node
from ortcy._graph.trees import NotCovered, read_ensemble, string_labels
from ortcy._ir.forest import Aggregate, Forest

STANDARD_OPS = ("TreeEnsembleRegressor", "TreeEnsembleClassifier", "TreeEnsemble")
DENSE_OPS = ("TreeRegressor", "TreeClassifier", "TreeStringClassifier", "TreeEnsemble")


@dataclass
class TreeNode:
    """A standard node that has been read and checked."""

    node: NodeProto
    ensemble: CheckedEnsemble
    forest: Forest
    string_labels: list[bytes]  # if there are any, forest.labels indexes them

    def replacement(self, name: str) -> NodeProto:
        node, forest = self.node, self.forest
        if self.string_labels:
            # A classifier of one class still answers with the indices 0 and 1. onnxruntime aborts
            # on the second; here both mean the only label.
            indices = np.minimum(forest.labels, len(self.string_labels) - 1)
            forest = replace(forest, labels=np.array(self.string_labels, object)[indices])
        op_type = "TreeEnsemble" if node.op_type == "TreeEnsemble" else ""
        return forest_node(forest, node.input, node.output, name, op_type=op_type)


def read_tree_node(graph: Graph, node: NodeProto) -> TreeNode:
    """Raises ModelError for a malformed node, and NotCovered for a valid one that must stay."""
    ensemble = read_ensemble(node, any(map(graph.may_be_double, node.input[:1])))
    forest = ensemble.forest()
    if any(a.t.data_type == TensorProto.FLOAT16 for a in node.attribute):
        raise NotCovered("its numbers are float16")
    if forest.aggregate in (Aggregate.MIN, Aggregate.MAX) and np.isnan(forest.leaf_weights).any():
        raise NotCovered(f"it takes the {forest.aggregate.value} of weights that are NaN")
    return TreeNode(node, ensemble, forest, string_labels(node))


def accepts_sparse_rows(node: NodeProto | None) -> bool:
    """Whether `node` is a rewritten tree node that `feed_sparse_rows` can take."""
    return is_op(node, *DENSE_OPS, domain=DOMAIN)


def feed_sparse_rows(graph: Graph, node: NodeProto, rows: Sequence[str]) -> None:
    """Makes `node` read offsets, columns, values and shape in place of its float matrix."""
    node.op_type = "Sparse" + node.op_type.replace("Ensemble", "Regressor")
    graph.rewire(node, inputs=rows)
