"""Finds the values of a graph that depend only on which leaf of one tree a row reaches.

Such a value is computed once here, for a batch that has one row for each leaf.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, numpy_helper

from ortcy._graph.evaluate import evaluate
from ortcy._graph.graph import ML, Graph, attribute, is_op
from ortcy._rewrite.trees.node import TreeNode

Array = NDArray[Any]

_ELEMENTWISE = (
    *("Identity", "Neg", "Abs", "Log", "Add", "Sub", "Mul", "Div"),
    *("Equal", "Less", "Greater", "Where", "Max", "Min"),
)
_CASTS = {TensorProto.FLOAT: np.float32, TensorProto.INT64: np.int64}
_MOST_VALUES_A_LEAF = 4096


@dataclass(frozen=True)
class Table:
    """A value of the graph, computed for a batch whose row i reaches leaf i of `tree`.

    `axis` is the axis of `values` that counts rows. All axes before it have length 1.
    """

    tree: TreeNode | None  # None if all rows are alike; `axis` then has length 1
    values: Array
    axis: int

    def holding(self, values: Array) -> "Table":
        return Table(self.tree, values, self.axis)


def _elementwise(node: NodeProto, operands: list[Table | Array]) -> Table | None:
    tables = [operand for operand in operands if isinstance(operand, Table)]
    arrays = [operand.values if isinstance(operand, Table) else operand for operand in operands]
    main = next((table for table in tables if table.tree), tables[0])
    trailing = main.values.ndim - main.axis
    if node.attribute:
        return None
    for operand in operands:
        if isinstance(operand, Table):
            is_foreign = operand.tree is not None and operand.tree is not main.tree
            if is_foreign or operand.values.ndim - operand.axis != trailing:
                return None
        elif any(extent != 1 for extent in operand.shape[: max(operand.ndim - trailing + 1, 0)]):
            return None
    types = {array.dtype for array in arrays[node.op_type == "Where" :]}
    if types != {np.dtype(np.float32)} and not (node.op_type == "Equal" and len(types) == 1):
        return None
    try:
        shape = np.broadcast_shapes(*(array.shape for array in arrays))
    except ValueError:
        return None
    if np.prod(shape[len(shape) - trailing + 1 :], dtype=float) > _MOST_VALUES_A_LEAF:
        return None
    try:
        return Table(main.tree, evaluate(node.op_type, *arrays), len(shape) - trailing)
    except (TypeError, ValueError):  # the node has too few inputs, or too many
        return None


def _reshape(table: Table, shape: Table | Array) -> Table | None:
    if isinstance(shape, Table) or shape.ndim != 1 or shape.dtype != np.int64:
        return None
    extents, rows = shape.tolist(), table.values.shape[table.axis]
    axis = extents.index(-1) if -1 in extents else None
    if axis is None or set(extents[:axis]) - {1} or min(extents[axis + 1 :], default=1) < 1:
        return None
    if np.prod(extents[axis + 1 :], dtype=float) * rows != table.values.size:
        return None
    return Table(table.tree, table.values.reshape(extents), axis)


def _encode_labels(node: NodeProto, table: Table) -> Table | None:
    keys, values = attribute(node, "keys_int64s", []), attribute(node, "values_floats", [])
    mapping = dict(zip(keys, values, strict=False))
    if table.values.dtype != np.int64 or not 0 < len(mapping) == len(keys) == len(values):
        return None
    known = table.values.ravel().tolist()
    if not mapping.keys() >= set(known):
        return None
    encoded = np.array([mapping[key] for key in known], np.float32)
    return table.holding(encoded.reshape(table.values.shape))


def _evaluate(node: NodeProto, operands: list[Table | Array]) -> Table | None:
    if is_op(node, *_ELEMENTWISE):
        return _elementwise(node, operands)
    table = operands[0]
    if not isinstance(table, Table):
        return None
    values = table.values
    if is_op(node, "Reshape") and len(operands) == 2:
        return _reshape(table, operands[1])
    if is_op(node, "LabelEncoder", domain=ML):
        return _encode_labels(node, table)
    if is_op(node, "Cast") and attribute(node, "to") in _CASTS and (np.abs(values) < 2**62).all():
        return table.holding(values.astype(_CASTS[attribute(node, "to")]))
    if is_op(node, "ArgMax") and values.ndim == 2 and table.axis == 0:
        is_plain = attribute(node, "keepdims", 1) and not attribute(node, "select_last_index")
        if is_plain and attribute(node, "axis") in (1, -1) and not np.isnan(values).any():
            return table.holding(values.argmax(1, keepdims=True))
    return None


def _fills_shaped_like(graph: Graph, shape: NodeProto, table: Table) -> dict[str, Table]:
    """The ConstantOfShape values that take their shape from `table`."""
    extents = [1 if i == table.axis else extent for i, extent in enumerate(table.values.shape)]
    fills = {}
    for node in graph.consumers(shape.output[0]):
        value = attribute(node, "value") if is_op(node, "ConstantOfShape") else None
        if isinstance(value, TensorProto) and value.data_type == TensorProto.FLOAT:
            fill = numpy_helper.to_array(value)
            if fill.size == 1 and node.output and not shape.attribute:
                filled = np.full(extents, fill.item(), np.float32)
                fills[node.output[0]] = Table(None, filled, table.axis)
    return fills


def leaf_tables(graph: Graph, seeds: dict[str, Table]) -> dict[str, Table]:
    """`seeds`, and every value that follows from the tables of one tree and from constants."""
    tables = dict(seeds)
    pending = list(seeds)
    while pending:
        name = pending.pop()
        for node in graph.consumers(name):
            if len(node.output) != 1 or node.output[0] in tables or name not in node.input:
                continue
            found: dict[str, Table] = {}
            if is_op(node, "Shape"):
                found = _fills_shaped_like(graph, node, tables[name])
            elif not is_op(node, "Sum", "Concat"):
                given = [tables.get(source) or graph.constant(source) for source in node.input]
                operands = [operand for operand in given if operand is not None]
                with np.errstate(all="ignore"):
                    table = _evaluate(node, operands) if len(operands) == len(given) else None
                found = {node.output[0]: table} if table and table.values.size else {}
            pending += found.keys() - tables.keys()
            tables |= found
    return tables
