"""What a session can do itself at the ends of a graph: ZipMap, and calling a lone kernel."""

from collections import Counter
from collections.abc import Iterator

from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper

from ortcy._formats import DOMAIN

Labels = tuple[int, ...] | tuple[str, ...]
# For each output of the graph: the kernel's output that it is, and the type it is cast to, or 0.
Route = tuple[tuple[int, int], ...]


def _is(node: NodeProto, *op_types: str) -> bool:
    return node.op_type in op_types and node.domain in ("", "ai.onnx") and len(node.input) == 1


def _references(graph: GraphProto) -> Iterator[str]:
    graphs = [graph]
    for current in graphs:
        yield from (output.name for output in current.output)
        for node in current.node:
            yield from node.input
            graphs += [a.g for a in node.attribute if a.HasField("g")]


def _labels(node: NodeProto) -> Labels:
    for attribute in node.attribute:
        if attribute.name == "classlabels_strings" and attribute.strings:
            return tuple(label.decode(errors="replace") for label in attribute.strings)
        if attribute.name in ("classlabels_int64s", "classlabels_ints") and attribute.ints:
            return tuple(attribute.ints)
    return ()


def class_labels(graph: GraphProto) -> Labels | None:
    """The labels of the model's ZipMap or, failing one, of its only classifier."""
    zipmaps = [node for node in graph.node if node.op_type == "ZipMap"]
    found = zipmaps or [node for node in graph.node if node.op_type.endswith("Classifier")]
    return (_labels(found[0]) or None) if len(found) == 1 else None


def remove_zipmaps(model: ModelProto, *, declare_shape: bool) -> dict[str, Labels]:
    """Makes each output that is a ZipMap give its scores instead. Returns their labels."""
    graph = model.graph
    if not any(node.op_type == "ZipMap" for node in graph.node):
        return {}
    producers = {name: node for node in graph.node for name in node.output}
    uses = Counter(_references(graph))
    removed = {}
    for output in graph.output:
        chain = [output.name]
        while (node := producers.pop(chain[-1], None)) and _is(node, "Identity"):
            chain.append(node.input[0])
        if not node or (node.domain, node.op_type) != ("ai.onnx.ml", "ZipMap"):
            continue
        labels = _labels(node)
        if not labels or len(set(labels)) < len(labels) or any(uses[name] > 1 for name in chain):
            continue
        removed[output.name] = labels
        node.op_type, node.domain = "Identity", ""
        del node.attribute[:]
        shape = [None, len(labels)] if declare_shape else None
        output.type.CopyFrom(helper.make_tensor_type_proto(TensorProto.FLOAT, shape))
        for position in reversed(range(len(graph.value_info))):
            if graph.value_info[position].name in chain:
                del graph.value_info[position]
    if removed and not any(opset.domain in ("", "ai.onnx") for opset in model.opset_import):
        model.opset_import.add(domain="", version=13)
    return removed


def find_route(graph: GraphProto) -> Route | None:
    """The route, if the graph is one ortcy kernel on its only input, give or take idle nodes."""
    kernels = [node for node in graph.node if not _is(node, "Identity", "Cast")]
    if len(graph.input) != 1 or len(kernels) != 1 or kernels[0].domain != DOMAIN:
        return None
    kernel = kernels[0]
    idle = {node.output[0]: node for node in graph.node if node.domain != DOMAIN and node.output}

    def trace(name: str) -> tuple[str, set[int]]:
        casts: set[int] = set()
        while node := idle.pop(name, None):
            casts.update(attribute.i for attribute in node.attribute if attribute.name == "to")
            name = node.input[0]
        return name, casts

    source, casts = trace(kernel.input[0]) if len(kernel.input) == 1 else ("", set())
    if source != graph.input[0].name or casts - {graph.input[0].type.tensor_type.elem_type}:
        return None
    route = []
    for output in graph.output:
        source, casts = trace(output.name)
        if source not in kernel.output or len(casts) > 1:
            return None
        route.append((list(kernel.output).index(source), max(casts, default=0)))
    return tuple(route) if len(dict(route)) == len(route) else None
