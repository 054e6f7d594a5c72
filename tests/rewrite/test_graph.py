import numpy as np
import onnx
from onnx import helper, parser

from ortcy._graph.graph import Graph

HEADER = '<ir_version: 8, opset_import: ["": 18]>'


def indexed(text):
    model = parser.parse_model(HEADER + text)
    return Graph(model, model.graph)


def test_commit_sorts_and_drops_only_what_edits_left_unused():
    graph = indexed("""
        g (float[2] x) => (float[2] y) <float[1] two = {2}, float[1] spare = {1}> {
            idle = Neg(x)
            a = Mul(x, two)
            b = Abs(a)
            y = Relu(b)
        }""")
    graph.remove(graph.producer("b"))
    three = graph.add_constant(np.array([3], np.float32), "x")
    graph.add(helper.make_node("Add", ["x", three], ["b"]))
    graph.commit()
    assert [node.op_type for node in graph.proto.node] == ["Neg", "Constant", "Add", "Relu"]
    assert [tensor.name for tensor in graph.proto.initializer] == ["spare"]
    onnx.checker.check_model(graph.model)


def test_a_subgraph_counts_as_a_consumer():
    graph = indexed("""
        g (float[2] x, bool c) => (float[2] y, float[2] z) {
            a = Neg(x)
            z = Abs(a)
            y = If(c) <then_branch = t () => (float[2] p) { p = Relu(a) },
                       else_branch = e () => (float[2] q) { q = Relu(x) }>
        }""")
    assert [node.op_type for node in graph.consumers("a")] == ["Abs", "If"]
    assert graph.only_consumer("a") is None


def test_an_initializer_that_a_feed_can_override_is_not_constant():
    graph = indexed("""
        g (float[1] w) => (float[1] y) <float[1] w = {2}, float[1] k = {5}> { y = Mul(w, k) }""")
    assert graph.constant("w") is None
    assert graph.constant("k") == [5]
