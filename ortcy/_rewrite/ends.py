"""A session's work at the ends of a graph: output shapes, ZipMap, and calling a lone kernel."""

from collections import Counter
from copy import deepcopy

from onnx import NodeProto, TensorProto, TypeProto, helper

from ortcy._dtypes import code_of_onnx
from ortcy._formats import DOMAIN, TRANSIENT_DOMAIN
from ortcy._graph.graph import ML, Graph, attribute, is_op
from ortcy._ir.description import Labels
from ortcy._rewrite.classes import declared_labels

# For each output of the graph: the kernel's output that it is, and the type it is cast to, or 0.
Route = tuple[tuple[int, int], ...]
_IDLE = ("Identity", "Cast")


def _is_matrix(graph: Graph, name: str) -> bool:
    """Whether `name` holds the scores of trees, or an ArgMax that keeps its second axis."""
    source, _ = graph.trace_back(name, *_IDLE)
    node = graph.producer(source)
    if node is None:
        return False
    if is_op(node, "ArgMax"):
        return bool(attribute(node, "axis") == 1 and attribute(node, "keepdims", 1))
    return bool(node.op_type.startswith(("Tree", "SparseTree")) and source == node.output[-1])


def correct_output_shapes(graph: Graph) -> None:
    """Loosens the shapes that converters declare wrongly.

    onnxruntime logs a warning at each run whose output has another shape than the declared one.
    LightGBM's labels are declared `[1]` for any number of rows. CatBoost's predictions and the
    labels of skl2onnx's one-vs-one are declared `[N]`, and are `[N, 1]`.
    """
    shapes = [graph.input_shape(value.name) for value in graph.proto.input]
    takes_batches = any(shape is None or shape[:1] == [None] for shape in shapes)
    declared = graph.output_shapes()
    for output in graph.proto.output:
        corrected = TypeProto()
        corrected.CopyFrom(output.type)
        axes = corrected.tensor_type.shape.dim
        sizes = declared.get(output.name, [])
        if takes_batches and sizes[:1] == [1]:
            axes[0].Clear()
        if len(sizes) == 1 and _is_matrix(graph, output.name):
            axes.add()
        if corrected != output.type:
            graph.declare(output.name, corrected)


def put_zipmaps_last(graph: Graph) -> None:
    """Drops the Identity nodes between a ZipMap and the one output that it leads to."""
    for name, count in Counter(value.name for value in graph.proto.output).items():
        source, identities = graph.trace_back(name, "Identity")
        zipmap = graph.producer(source)
        if zipmap is None or not is_op(zipmap, "ZipMap", domain=ML):
            continue
        is_shared = count > 1 or graph.consumers(name)
        if is_shared or not all(graph.only_consumer(node.input[0]) for node in identities):
            continue
        last = deepcopy(zipmap)
        last.output[0] = name
        for node in (*identities, zipmap):
            graph.remove(node)
        graph.add(last)
    graph.commit()


def remove_zipmaps(graph: Graph, *, declare_shape: bool) -> dict[str, Labels]:
    """Makes each output that is a ZipMap give its scores instead. Returns their labels."""
    put_zipmaps_last(graph)
    removed = {}
    counts = Counter(value.name for value in graph.proto.output)
    for zipmap in graph.nodes("ZipMap", domain=ML):
        name, labels = zipmap.output[0], declared_labels(zipmap)
        is_shared = counts[name] != 1 or graph.consumers(name)
        if is_shared or not labels or len(set(labels)) < len(labels):
            continue
        removed[name] = labels
        graph.remove(zipmap)
        graph.add(helper.make_node("Identity", zipmap.input, [name], zipmap.name))
        shape = [None, len(labels)] if declare_shape else None
        graph.declare(name, helper.make_tensor_type_proto(TensorProto.FLOAT, shape))
    graph.commit()
    return removed


def _casts(nodes: list[NodeProto]) -> set[int]:
    return {attribute(node, "to") for node in nodes if is_op(node, "Cast")}


def find_route(graph: Graph) -> Route | None:
    """The route, if the graph is one ortcy kernel that reads all its inputs, in their order.

    Identity nodes may stand around the kernel, and so may casts that change nothing. Only the
    loaded kernel knows the types of its outputs, so the route passes those casts on.
    """
    kernels = [node for node in graph.nodes() if not is_op(node, *_IDLE)]
    if len(kernels) != 1 or kernels[0].domain not in (DOMAIN, TRANSIENT_DOMAIN):
        return None
    inputs, outputs = list(kernels[0].input), list(kernels[0].output)
    if len(inputs) != len(graph.proto.input):
        return None
    for name, value in zip(inputs, graph.proto.input, strict=True):
        source, idle = graph.trace_back(name, *_IDLE)
        if source != value.name or _casts(idle) - {graph.element_type(source)}:
            return None
    route = []
    for value in graph.proto.output:
        source, idle = graph.trace_back(value.name, *_IDLE)
        casts = _casts(idle)
        if source not in outputs or len(casts) > 1:
            return None
        route.append((outputs.index(source), code_of_onnx(casts.pop()) if casts else 0))
    has_repeats = len({slot for slot, _ in route}) < len(route)
    return None if has_repeats else tuple(route)
