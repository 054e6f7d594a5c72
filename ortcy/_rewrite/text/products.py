"""Linear models, MatMul and Gemm as products of sparse rows with a matrix."""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper

from ortcy._formats import DOMAIN
from ortcy._graph.evaluate import evaluate
from ortcy._graph.graph import ML, Graph, attribute, is_op, ortcy_node
from ortcy._rewrite.text.rows import SparseMatrix

# BernoulliNB's export computes its weights from constants, with these operators.
_ON_WEIGHTS = ("Add", "Sub", "Exp", "Log")
_DEEPEST_WEIGHTS = 6
# Up to this many classes, the cheapest way from scores to labels is to keep the LinearClassifier,
# with the identity matrix as its weights.
_FEW_CLASSES = 64
_TRANSFORMS = {b"NONE": "Identity", b"LOGISTIC": "Sigmoid", b"SOFTMAX": "Softmax"}


def _evaluate(graph: Graph, name: str, depth: int = _DEEPEST_WEIGHTS) -> NDArray[Any] | None:
    value, node = graph.constant(name), graph.producer(name)
    if value is not None or node is None or not depth or not is_op(node, *_ON_WEIGHTS):
        return value
    operands = [_evaluate(graph, operand, depth - 1) for operand in node.input]
    try:
        return evaluate(node.op_type, *(x for x in operands if x is not None))
    except (TypeError, ValueError):
        return None  # an operand is not constant, or the shapes disagree


def _usable(rows: SparseMatrix, weights: NDArray[Any] | None) -> bool:
    """Whether the sparse product equals the dense one, which makes NaN of 0 times infinity."""
    return (
        weights is not None
        and weights.dtype == helper.tensor_dtype_to_np_dtype(rows.element_type)
        and weights.dtype.kind == "f"
        and weights.ndim in (1, 2)
        and rows.width in (None, len(weights))
        and bool(np.isfinite(weights).all())
    )


def _matmul(graph: Graph, node: NodeProto, rows: SparseMatrix) -> bool:
    if not _usable(rows, _evaluate(graph, node.input[1])):
        return False
    graph.remove(node)
    rows.add_product(graph, node.input[1], node.output[0])
    return True


def _gemm(graph: Graph, node: NodeProto, rows: SparseMatrix) -> bool:
    name, output = node.input[1], node.output[0]
    weights = graph.constant(name)
    if weights is None or weights.ndim != 2 or attribute(node, "transA"):
        return False
    alpha, beta = attribute(node, "alpha", 1.0), attribute(node, "beta", 1.0)
    transposed = attribute(node, "transB")
    weights = (weights.T if transposed else weights) * weights.dtype.type(alpha)
    if not _usable(rows, weights):
        return False
    if transposed or alpha != 1:
        name = graph.add_constant(weights, f"{output}_weights")
    addend = node.input[2] if len(node.input) > 2 and beta != 0 else ""
    graph.remove(node)
    product = graph.fresh_name(f"{output}_product") if addend else output
    rows.add_product(graph, name, product)
    if addend and beta != 1:
        factor = graph.add_constant(np.array(beta, weights.dtype), f"{output}_beta")
        scaled = graph.fresh_name(f"{output}_addend")
        graph.add(helper.make_node("Mul", [addend, factor], [scaled]))
        addend = scaled
    if addend:
        graph.add(helper.make_node("Add", [product, addend], [output]))
    return True


def _keep_for_scores(graph: Graph, node: NodeProto, scores: str, count: int) -> None:
    """Leaves labels and transforms to onnxruntime's node, with weights that change nothing."""
    neutral = {"coefficients": np.eye(count).ravel(), "intercepts": np.zeros(count)}
    for holder in node.attribute:
        if holder.name in neutral:
            holder.floats[:] = neutral[holder.name].tolist()
    graph.rewire(node, [scores])


def _classify(graph: Graph, node: NodeProto, scores: str, labels: NDArray[Any]) -> None:
    label, transformed = node.output
    transform = _TRANSFORMS[attribute(node, "post_transform", b"NONE")]
    best = graph.fresh_name(f"{label}_index")
    graph.remove(node)
    graph.add(helper.make_node("ArgMax", [scores], [best], axis=1, keepdims=0))
    graph.add(helper.make_node("Gather", [graph.add_constant(labels, "labels"), best], [label]))
    graph.add(helper.make_node(transform, [scores], [transformed]))


def _linear_model(graph: Graph, node: NodeProto, rows: SparseMatrix) -> bool:
    is_classifier = node.op_type == "LinearClassifier"
    intercepts = attribute(node, "intercepts", [])
    count = len(intercepts) if is_classifier else attribute(node, "targets", 1)
    coefficients = np.array(attribute(node, "coefficients", []), np.float32)
    if count < 1 or not coefficients.size or coefficients.size % count:
        return False
    weights = coefficients.reshape(count, -1).T
    if not _usable(rows, weights) or len(intercepts) not in (0, count):
        return False

    transform = attribute(node, "post_transform", b"NONE")
    strings = attribute(node, "classlabels_strings")
    integers = attribute(node, "classlabels_ints", [])
    labels = np.array(strings, object) if strings else np.array(integers, np.int64)
    is_plain = rows.is_matrix and not is_classifier and transform == b"NONE"
    # The identity would spread one infinite or NaN score over the others.
    identity_suits = count == 1 or (count <= _FEW_CLASSES and not rows.has_dense_part)
    is_common = rows.is_matrix and transform in _TRANSFORMS and len(labels) == count
    is_common = is_common and len(node.output) == 2 and all(node.output)
    if not (is_plain or identity_suits or is_common):
        return False

    scores = node.output[0] if is_plain else graph.fresh_name(f"{node.output[0]}_scores")
    if is_plain:
        graph.remove(node)
    elif identity_suits:
        _keep_for_scores(graph, node, scores, count)
    else:
        _classify(graph, node, scores, labels)
    rows.add_product(graph, graph.add_constant(weights, f"{scores}_weights"), scores, intercepts)
    return True


def _merge(graph: Graph, products: list[tuple[NodeProto, NDArray[Any]]]) -> None:
    first, _ = products[0]
    scores = graph.fresh_name(f"{first.output[0]}_all")
    biases, start = [], 0
    for node, weights in products:
        biases += attribute(node, "bias", [0.0] * weights.shape[1])
        columns = graph.add_constant(start + np.arange(weights.shape[1]), f"{scores}_columns")
        start += weights.shape[1]
        graph.remove(node)
        graph.add(helper.make_node("Gather", [scores, columns], node.output, axis=1))
    joined = graph.add_constant(np.hstack([x for _, x in products]), f"{scores}_weights")
    inputs, width = [joined, *first.input[1:]], attribute(first, "width")
    graph.add(ortcy_node(first.op_type, inputs, [scores], first.name, bias=biases, width=width))


def merge_products(graph: Graph, added: list[NodeProto]) -> None:
    """Gives the classifiers of a one-vs-one or one-vs-rest a single pass over their rows."""
    siblings = defaultdict(list)
    for node in added:
        is_plain = is_op(node, "JoinProduct", domain=DOMAIN) and not attribute(node, "steps")
        weights = graph.constant(node.input[0]) if is_plain else None
        if weights is not None and weights.ndim == 2:
            siblings[(len(weights), *node.input[1:])].append((node, weights))
    for products in siblings.values():
        if len(products) > 1:
            _merge(graph, products)


def multiply(graph: Graph, node: NodeProto, value: str, rows: SparseMatrix) -> bool:
    """Gives `node` sparse rows in place of `value`, if it is a product that can take them."""
    if list(node.input).count(value) != 1 or node.input[0] != value or not node.output:
        return False
    if is_op(node, "LinearClassifier", "LinearRegressor", domain=ML):
        return rows.element_type == TensorProto.FLOAT and _linear_model(graph, node, rows)
    if is_op(node, "MatMul", "Gemm") and len(node.input) > 1:
        return (_matmul if node.op_type == "MatMul" else _gemm)(graph, node, rows)
    return False
