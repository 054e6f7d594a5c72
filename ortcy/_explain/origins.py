"""Follows the user's columns through the preparing steps of an exported model."""

import numpy as np
from onnx import NodeProto

from ortcy._dtypes import Array
from ortcy._graph.graph import Graph, attribute

_KEEP_COLUMNS = ("Binarizer", "Cast", "Identity", "Imputer", "LabelEncoder", "Scaler")
_ARITHMETIC = ("Add", "Div", "Mul", "Sub")


def _through(graph: Graph, node: NodeProto, known: dict[str, Array]) -> Array | None:
    """Each array is a tensor of one row, and holds the numbers of the user's columns."""
    if node.op_type == "Concat" and all(name in known for name in node.input):
        return np.concatenate([known[name] for name in node.input], attribute(node, "axis"))
    if (x := known.get(next(iter(node.input), ""))) is None:
        return None
    if node.op_type in _KEEP_COLUMNS:
        return x
    if node.op_type == "OneHotEncoder":
        categories = attribute(node, "cats_int64s") or attribute(node, "cats_strings")
        return np.repeat(x[..., None], len(categories), axis=-1)
    if len(node.input) != 2 or (operand := graph.constant(node.input[1])) is None:
        return None
    if node.op_type in _ARITHMETIC:
        return np.array(np.broadcast_arrays(x, operand)[0])
    if node.op_type == "Reshape" and operand[0] == -1 and operand[1:].prod() == x.size:
        return x.reshape(operand)
    if node.op_type == "ArrayFeatureExtractor" and x.ndim > 1:
        return x[..., operand.ravel()]
    if node.op_type == "Gather" and attribute(node, "axis", 0) % x.ndim:
        return np.asarray(x.take(operand, attribute(node, "axis")))
    return None


def origins_of(graph: Graph, name: str) -> list[int]:
    """The user's column behind each column of a matrix. Empty if that cannot be told."""
    known, count = {}, 0
    constants = {tensor.name for tensor in graph.proto.initializer}
    for value in [value for value in graph.proto.input if value.name not in constants]:
        shape = graph.input_shape(value.name)
        if not shape or None in shape[1:]:
            return []
        sizes = [size or 1 for size in shape[1:]]
        known[value.name] = count + np.arange(np.prod(sizes, dtype=int)).reshape(1, *sizes)
        count += known[value.name].size
    for node in graph.in_order():
        if name not in known and (result := _through(graph, node, known)) is not None:
            known[node.output[0]] = result
    return list(known[name][0].tolist()) if name in known and known[name].ndim == 2 else []
