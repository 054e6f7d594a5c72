"""Removes the nodes without effect that converters put around a tree node.

Each costs about as much as the trees do on one row, and a graph of one node can skip the executor.
"""

from onnx import NodeProto, TensorProto

from ortcy._graph.graph import Graph, attribute, is_op

_LONGEST_CHAIN = 16  # a malformed graph may hold a ring of Identity nodes


def _passes_through(graph: Graph, node: NodeProto, name: str, kind: int, shape: list[int]) -> bool:
    """Whether `node` returns its input `name` unchanged. In `shape`, -1 stands for the rows."""
    if len(node.output) != 1:
        return False
    if is_op(node, "Identity"):
        return True
    if is_op(node, "Cast"):
        return bool(kind != TensorProto.UNDEFINED and attribute(node, "to") == kind)
    if len(node.input) != 2 or not shape:
        return False
    first, second = node.input
    other = graph.constant(second if first == name else first)
    if other is None:
        return False
    if is_op(node, "Mul") or (is_op(node, "Div") and first == name):
        return bool(other.size == 1 and other.ndim <= len(shape) and other.item() == 1)
    return is_op(node, "Reshape") and first == name and other.tolist() == shape


def remove_noops_around(graph: Graph, node: NodeProto) -> None:
    """Connects `node`, one of ortcy's dense tree nodes, past idle nodes on both its sides."""
    for _ in range(_LONGEST_CHAIN):
        before = graph.producer(node.input[0])
        if before is None or len(before.input) != 1:
            break
        source = before.input[0]
        if not _passes_through(graph, before, source, graph.element_type(source), []):
            break
        graph.rewire(node, inputs=[source])

    score_type: int = TensorProto.FLOAT
    if node.op_type == "TreeEnsemble":
        score_type = graph.element_type(node.input[0])
    results = [(score_type, [-1, attribute(node, "target_count")])]
    if len(node.output) == 2:
        label_type = TensorProto.INT64 if node.op_type == "TreeClassifier" else TensorProto.STRING
        is_column = attribute(node, "decision") == b"OUTLIER"
        results.insert(0, (label_type, [-1, 1] if is_column else [-1]))
    for index, (kind, shape) in enumerate(results):
        while (after := graph.only_consumer(node.output[index])) is not None:
            if not _passes_through(graph, after, node.output[index], kind, shape):
                break
            outputs = list(node.output)
            outputs[index] = after.output[0]
            graph.remove(after)
            graph.rewire(node, outputs=outputs)
