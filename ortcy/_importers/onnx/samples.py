"""The operators that measure a row against each of a model's samples."""

from typing import Any

import numpy as np

from ortcy._graph.graph import attribute, domain_of
from ortcy._graph.protos import GraphProto, NodeProto, to_array
from ortcy._importers.onnx.node import Node, Rule
from ortcy._importers.onnx.tensors import REALS, Tensor, Unsupported
from ortcy._ir.value import Value

# By the operators in the body of a Scan.
_MEASURES = {
    ("Sub", "ReduceSumSquare"): "squares",
    ("Sub", "ReduceL1"): "magnitudes",
    ("Sub", "Abs", "ReduceSum"): "magnitudes",
    ("Sub", "Abs", "ReduceMax"): "largest",
    ("Sub", "Abs", "Pow", "ReduceSum"): "powers",
    ("Mul", "ReduceSum"): "product",
}


def _measured(node: Node, measure: str, **parameters: Any) -> Value:
    """Measures the node's rows against its constant second input."""
    rows, node.is_inexact = node.matrix(*REALS), True
    samples = node.constant(1, rows.element)
    return Value("measure", rows.flat(), samples=samples, measure=measure, **parameters)


def _chain(body: GraphProto, name: str) -> list[NodeProto]:
    """Lists the nodes that lead to `name` through first inputs, but for Identity."""
    makers, chain = {node.output[0]: node for node in body.node}, []
    while node := makers.pop(name, None):
        chain += [node] * (node.op_type != "Identity")
        name = node.input[0]
    return chain[::-1] if name == body.input[0].name else [NodeProto()]


def _scan(node: Node) -> list[Tensor]:
    body = node.attribute("body")
    constants = {t.name: to_array(t).tolist() for t in body.initializer}
    constants |= {n.output[0]: attribute(n, "value_ints") for n in body.node if not n.input}
    if not (len(body.input) == len(body.output) == len(node.inputs) == 2):
        raise Unsupported("its body is no measure of distance")
    state, chain = (_chain(body, output.name) for output in body.output)
    measure = _MEASURES.get(tuple(step.op_type for step in chain))
    is_standard = node.attribute("num_scan_inputs") == 1 and not any(map(domain_of, chain))
    if state or measure is None or not is_standard:
        raise Unsupported("its body is no measure of distance")
    first, last = chain[0], chain[-1]
    axes = constants.get(last.input[-1]) if len(last.input) > 1 else attribute(last, "axes")
    is_plain = first.input[1] == body.input[1].name and attribute(last, "keepdims", 1) == 0
    if not is_plain or axes not in ([1], [-1]):
        raise Unsupported("its body is no measure of distance")
    power = {"power": np.ravel(constants[chain[2].input[1]]).item()} if measure == "powers" else {}
    rows = node.input(0)
    return [rows, node.rows(_measured(node, measure, **power), rows.element).transpose((1, 0))]


def _cdist(node: Node) -> Tensor:
    squares, metric = _measured(node, "squares"), node.attribute("metric", b"sqeuclidean")
    distances = {b"sqeuclidean": squares, b"euclidean": np.sqrt(squares)}[metric]
    return node.rows(distances, node.input(0).element)


RULES: dict[str, Rule] = {"Scan": _scan}
MICROSOFT_RULES: dict[str, Rule] = {"CDist": _cdist}
