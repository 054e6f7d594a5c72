"""Reads and checks the tree nodes of ai.onnx.ml, with the kernels' own reader."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import AttributeProto, NodeProto, TensorProto, helper, numpy_helper

from ortcy._graph.graph import attribute, node_name
from ortcy._graph.reader import CheckedEnsemble
from ortcy._ir.forest import Leaves
from ortcy.errors import ModelError


class NotCovered(Exception):
    """A node that must stay on onnxruntime's kernel. The message is the reason."""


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


def read_ensemble(node: NodeProto, is_double: bool) -> CheckedEnsemble:
    """Raises ModelError for a malformed node. Labels of text become their indices."""
    outputs = 2 if node.op_type == "TreeEnsembleClassifier" else 1
    try:
        if len(node.input) != 1 or len(node.output) != outputs:
            raise ValueError(f"it must have 1 input and {outputs} output{'s' * (outputs - 1)}")
        values = _attribute_values(node)
        if strings := string_labels(node):
            values["classlabels_int64s"] = np.arange(len(strings), dtype=np.int64)
        return CheckedEnsemble(node.op_type, values, is_double)
    except ValueError as error:
        raise ModelError(f"{node.op_type} node '{node_name(node)}' is malformed: {error}") from None


def string_labels(node: NodeProto) -> list[bytes]:
    return [s for a in node.attribute if a.name == "classlabels_strings" for s in a.strings]


def read_leaves(node: NodeProto) -> Leaves:
    """Reads the ids and the hit rates of a node that has been checked."""
    is_leaf = np.isin(attribute(node, "nodes_modes"), [b"LEAF", b"F"])
    tree_ids, ids, covers = (
        np.array(attribute(node, f"nodes_{name}", []))
        for name in ("treeids", "nodeids", "hitrates")
    )
    has_covers = len(covers) == len(ids) and covers[is_leaf].any()
    return Leaves(tree_ids[is_leaf], ids[is_leaf], covers[is_leaf] if has_covers else None)
