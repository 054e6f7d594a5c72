"""Turns nodes that map 0 to 0 into steps on sparse rows, which skip the absent entries."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto

from ortcy._graph.graph import ML, Graph, attribute, is_op
from ortcy._rewrite.text.rows import SparseMatrix


def _row_constant(graph: Graph, name: str, rows: SparseMatrix) -> NDArray[Any] | None:
    """A float constant that is the same for every row, and adds no axis to them."""
    value = graph.constant(name)
    if value is None or value.dtype != np.float32 or value.ndim > 1 + rows.is_matrix:
        return None
    return value.ravel() if value.size and value.shape[:-1] in ((), (1,)) else None


def _fitting(rows: SparseMatrix, operand: NDArray[Any]) -> SparseMatrix | None:
    return rows if operand.size == 1 else rows.of_width(operand.size)


def scaled(rows: SparseMatrix, step: str, factors: NDArray[Any]) -> SparseMatrix | None:
    """None where the step would turn an absent entry into NaN."""
    fitted = _fitting(rows, factors)
    if fitted is None or not np.isfinite(factors).all() or (step == "divide" and not factors.all()):
        return None
    return fitted if (factors == 1).all() else fitted.then(step, factors)


def _above(rows: SparseMatrix, threshold: float) -> SparseMatrix | None:
    return rows.then("above", np.array([threshold], np.float32)) if threshold >= 0 else None


def _cast(rows: SparseMatrix, to: int) -> SparseMatrix | None:
    if to in (rows.element_type, TensorProto.FLOAT):
        return replace(rows, element_type=to)
    if rows.has_dense_part:
        return None  # it may hold doubles that floats would round, or that were rounded
    if to == TensorProto.BOOL:
        return replace(rows.then("non_zero"), element_type=to)
    return replace(rows, element_type=to) if to == TensorProto.DOUBLE else None


def _selected(rows: SparseMatrix, columns: NDArray[Any] | None) -> SparseMatrix | None:
    if columns is None or not columns.size or not rows.is_matrix:
        return None
    columns = columns.ravel().astype(np.int64)
    if (np.diff(columns, prepend=-1) <= 0).any() or columns[-1] >= (rows.width or 2**31):
        return None
    return replace(rows.then("select", columns), width=columns.size)


def _machine_learning_step(
    graph: Graph, node: NodeProto, rows: SparseMatrix
) -> SparseMatrix | None:
    if node.op_type == "Normalizer" and not rows.has_dense_part:
        norm = attribute(node, "norm")
        return rows.then(norm.decode().lower()) if norm in (b"L1", b"L2") else None
    if node.op_type == "Scaler":
        offset, scale = attribute(node, "offset", []), attribute(node, "scale", [])
        if scale and len(offset) == len(scale) and not any(offset):
            return scaled(rows, "multiply", np.array(scale, np.float32))
    if node.op_type == "Binarizer" and not rows.has_dense_part:
        return _above(rows, attribute(node, "threshold", 0.0))
    if node.op_type == "ArrayFeatureExtractor" and len(node.input) == 2:
        return _selected(rows, graph.constant(node.input[1]))
    return None


def _arithmetic_step(
    graph: Graph, node: NodeProto, value: str, rows: SparseMatrix
) -> SparseMatrix | None:
    first, second = node.input
    if first != value and node.op_type in ("Add", "Mul"):
        first, second = second, first
    operand = _row_constant(graph, second, rows)
    if first != value or operand is None:
        return None
    if node.op_type in ("Mul", "Div"):
        return scaled(rows, "multiply" if node.op_type == "Mul" else "divide", operand)
    if node.op_type == "Greater":
        above = _above(rows, operand[0]) if operand.size == 1 else None
        return above and replace(above, element_type=TensorProto.BOOL)
    return None if operand.any() else _fitting(rows, operand)


def _logarithm(graph: Graph, add: NodeProto, value: str, rows: SparseMatrix) -> SparseMatrix | None:
    """Sublinear term frequency, which is exported as Log(Add(counts, ones))."""
    ones = _row_constant(graph, add.input[add.input[0] == value], rows)
    fitted = None if ones is None or (ones != 1).any() else _fitting(rows, ones)
    return fitted and fitted.then("log1p")


def absorb(
    graph: Graph, node: NodeProto, value: str, rows: SparseMatrix
) -> tuple[SparseMatrix, list[NodeProto]] | None:
    """The rows after `node`, which reads them as `value`, and the nodes that they replace."""
    result = None
    if len(node.output) != 1 or value not in node.input:
        return None
    if is_op(node, "Identity"):
        result = rows
    elif is_op(node, "Cast"):
        result = _cast(rows, attribute(node, "to"))
    elif rows.element_type != TensorProto.FLOAT:
        return None
    elif is_op(node, "Gather") and attribute(node, "axis") == 1:
        columns = graph.constant(node.input[-1])
        result = _selected(rows, columns) if columns is not None and columns.ndim == 1 else None
    elif is_op(node, "Mul", "Div", "Add", "Sub", "Greater") and len(node.input) == 2:
        log = graph.only_consumer(node.output[0])
        if is_op(node, "Add") and log is not None and is_op(log, "Log"):
            result = _logarithm(graph, node, value, rows)
            return None if result is None else (result, [node, log])
        result = _arithmetic_step(graph, node, value, rows)
    elif node.domain == ML:
        result = _machine_learning_step(graph, node, rows)
    return None if result is None else (result, [node])
