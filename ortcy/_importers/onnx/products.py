"""MatMul, Gemm and Einsum: a row times weights, or one part of a row times another."""

from functools import partial, reduce

import numpy as np

from ortcy._graph.graph import is_op
from ortcy._importers.onnx.node import Node, Rule
from ortcy._importers.onnx.reductions import along, each_line
from ortcy._importers.onnx.tensors import REALS, Tensor, Unsupported, tensor_of
from ortcy._ir.value import Value


def _is_searched(node: Node) -> bool:
    """Whether only element-wise nodes lie between the node and a TopK, as for a cosine."""
    proto = node.proto
    while is_op(proto, "MatMul", "Div", "Sub", "Mul") and proto.output:
        reader = node.graph.only_consumer(proto.output[0])
        if reader is None or is_op(reader, "TopK", "MatMul"):
            return is_op(reader, "TopK")
        proto = reader
    return False


def _times(node: Node, left: Tensor, right: Tensor) -> Tensor:
    """Multiplies two tensors of rank 2 or more, as numpy's `matmul` does."""
    if left.shape[-1] != right.shape[-2]:
        raise ValueError("the shapes disagree")
    if right.is_constant and right.rank == 2:
        weights = right.array
        if left.shape[:-1] == (1,) and not left.is_constant and _is_searched(node):
            left.inner_axis(-1)
            if len(weights) == 1:
                return node.map(np.multiply, left, right)
            similarities = Value("measure", left.flat(), samples=weights.T, measure="product")
            return tensor_of(similarities, (1, weights.shape[1]), left.element, left.axis)
        return along(node, left, [-1], each_line(lambda line: line @ weights))
    if left.is_constant and left.rank == 2:
        weights = left.array.T
        return along(node, right, [-2], each_line(lambda line: line @ weights))
    terms = node.map(np.multiply, left.expand_dims([-1]), right.expand_dims([-3]))
    return along(node, terms, [-2], Value.sum).squeeze([-2])


def _matmul(node: Node) -> Tensor:
    (left, right), node.is_inexact = node.like_inputs(*REALS), True
    result = _times(
        node,
        left.expand_dims([0]) if left.rank == 1 else left,
        right.expand_dims([1]) if right.rank == 1 else right,
    )
    return result.squeeze([-2] * (left.rank == 1) + [-1] * (right.rank == 1))


def _gemm(node: Node) -> Tensor:
    left, node.is_inexact = node.input(0, *REALS), True
    left = left.transpose((1, 0) if node.attribute("transA") else (0, 1))
    right = node.input(1, left.element).transpose((1, 0) if node.attribute("transB") else (0, 1))
    result = _times(node, left, right)
    alpha, beta = node.attribute("alpha", 1.0), node.attribute("beta", 1.0)
    if alpha != 1:
        result = node.map(lambda x: x * alpha, result)
    if beta == 0 or not node.has_input(2):
        return result
    addend = node.input(2, left.element)
    total = node.map(lambda x, y: x + (y if beta == 1 else y * beta), result, addend)
    if (total.shape, total.axis) != (result.shape, result.axis):
        raise ValueError("the addend is larger than the product")
    return total


def _aligned(tensor: Tensor, labels: str, order: list[str]) -> Tensor:
    """Returns the tensor with an axis for each label of `order`. Those that it lacks are of 1."""
    if not len(labels) == len(set(labels)) == tensor.rank or not labels.isalpha():
        raise Unsupported("its equation has an ellipsis or a diagonal")
    tensor = tensor.transpose([labels.index(label) for label in order if label in labels])
    return tensor.expand_dims([axis for axis, label in enumerate(order) if label not in labels])


def _einsum(node: Node) -> Tensor:
    tensors, node.is_inexact = node.like_inputs(*REALS), True
    terms, kept = node.attribute("equation").decode().replace(" ", "").split("->")
    order = list(dict.fromkeys(kept + terms.replace(",", "")))
    pairs = zip(tensors, terms.split(","), strict=True)
    factors = [_aligned(tensor, labels, order) for tensor, labels in pairs]
    result = reduce(partial(node.map, np.multiply), factors)
    summed = range(len(kept), len(order))
    return along(node, result, summed, Value.sum).squeeze(summed) if summed else result


RULES: dict[str, Rule] = {"MatMul": _matmul, "Gemm": _gemm, "Einsum": _einsum}
