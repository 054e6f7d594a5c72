"""Reads and checks the tree nodes of ai.onnx.ml, and makes the nodes that replace them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import AttributeProto, NodeProto, TensorProto, helper, numpy_helper

from ortcy._formats import DOMAIN, PRODUCER
from ortcy._graph.graph import Graph, is_op, node_name
from ortcy._graph.reader import CheckedEnsemble
from ortcy._graph.stored_forest import forest_node
from ortcy._ir.forest import Aggregate, Forest
from ortcy.errors import ModelError

STANDARD_OPS = ("TreeEnsembleRegressor", "TreeEnsembleClassifier", "TreeEnsemble")
DENSE_OPS = ("TreeRegressor", "TreeClassifier", "TreeStringClassifier", "TreeEnsemble")


class NotCovered(Exception):
    """A node that must stay on onnxruntime's kernel. The message is the reason."""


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


def _tensor_value(name: str, tensor: TensorProto) -> NDArray[Any]:
    if tensor.data_location == TensorProto.EXTERNAL:
        raise NotCovered(f"{name} is kept in an external file")
    if tensor.data_type not in helper.get_all_tensor_dtypes():
        raise ValueError(f"{name} has the unknown element type {tensor.data_type}")
    values = numpy_helper.to_array(tensor).ravel()
    if values.dtype == np.float16:
        return values.astype(np.float32)
    return values.astype(np.int64) if values.dtype.kind in "iu" else values.copy()


def _attribute_values(node: NodeProto) -> dict[str, bytes | NDArray[Any]]:
    values: dict[str, bytes | NDArray[Any]] = {}
    for held in node.attribute:
        if held.name.startswith(("nodes_hitrates", "classlabels_strings")):
            continue
        if held.type == AttributeProto.INT:
            values[held.name] = np.array([held.i], np.int64)
        elif held.type == AttributeProto.INTS:
            values[held.name] = np.ascontiguousarray(held.ints, np.int64)
        elif held.type == AttributeProto.FLOATS:
            values[held.name] = np.ascontiguousarray(held.floats, np.float32)
        elif held.type == AttributeProto.STRING:
            values[held.name] = held.s
        elif held.type == AttributeProto.STRINGS:
            values[held.name] = b",".join(held.strings[:])
        elif held.type == AttributeProto.TENSOR:
            values[held.name] = _tensor_value(held.name, held.t)
        else:
            kind = AttributeProto.AttributeType.Name(held.type)
            raise ValueError(f"{held.name} cannot be an attribute of type {kind}")
    return values


def read_tree_node(graph: Graph, node: NodeProto) -> TreeNode:
    """Raises ModelError for a malformed node, and NotCovered for a valid one that must stay."""
    strings = [s for a in node.attribute if a.name == "classlabels_strings" for s in a.strings]
    outputs = 2 if node.op_type == "TreeEnsembleClassifier" else 1
    try:
        if len(node.input) != 1 or len(node.output) != outputs:
            raise ValueError(f"it must have 1 input and {outputs} output{'s' * (outputs - 1)}")
        values = _attribute_values(node)
        if strings:
            values["classlabels_int64s"] = np.arange(len(strings), dtype=np.int64)
        is_double = graph.may_be_double(node.input[0])
        ensemble = CheckedEnsemble(node.op_type, values, is_double)
    except ValueError as error:
        raise ModelError(f"{node.op_type} node '{node_name(node)}' is malformed: {error}") from None
    forest = ensemble.forest()
    if any(a.t.data_type == TensorProto.FLOAT16 for a in node.attribute):
        raise NotCovered("its numbers are float16")
    if forest.aggregate in (Aggregate.MIN, Aggregate.MAX) and np.isnan(forest.leaf_weights).any():
        raise NotCovered(f"it takes the {forest.aggregate.value} of weights that are NaN")
    # `convert` chooses float weights where float sums will do.
    if is_double and graph.model.producer_name == PRODUCER and "target_weights" in values:
        forest = replace(forest, leaf_weights=forest.leaf_weights.astype("f4"), float_sums=True)
    return TreeNode(node, ensemble, forest, strings)


def accepts_sparse_rows(node: NodeProto | None) -> bool:
    """Whether `node` is a rewritten tree node that `feed_sparse_rows` can take."""
    return is_op(node, *DENSE_OPS, domain=DOMAIN)


def feed_sparse_rows(graph: Graph, node: NodeProto, rows: Sequence[str]) -> None:
    """Makes `node` read offsets, columns, values and shape in place of its float matrix."""
    node.op_type = "Sparse" + node.op_type.replace("Ensemble", "Regressor")
    graph.rewire(node, inputs=rows)
