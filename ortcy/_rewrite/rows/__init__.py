"""The pass that fuses each run of row-wise nodes into one RowProgram."""

from collections import Counter

from onnx import NodeProto, TypeProto, helper

from ortcy._formats import DOMAIN
from ortcy._graph.graph import ML, Graph, domain_of, is_op, node_name, ortcy_node
from ortcy._importers.onnx import RULES
from ortcy._importers.onnx.tensors import BOOL, FLOAT, INT32, INT64, Tensor
from ortcy._rewrite.rows.lowering import LoweredGraph
from ortcy._rewrite.rows.regions import Region, choose_regions
from ortcy.errors import ModelError
from ortcy.metadata import Dimension
from ortcy.report import NodeReport

# A program has no outputs of these types, so a Cast follows it.
_STORED_AS: dict[int, int] = {BOOL: FLOAT, INT32: INT64}
# What converters leave around a lone tree node, which is not worth reading again.
_AROUND_TREES = ("Identity", "Cast", "Constant", "ZipMap")


def _has_work(graph: Graph) -> bool:
    nodes = [node for node in graph.nodes() if node.op_type not in _AROUND_TREES]
    fusable = [node for node in nodes if node.op_type in RULES.get(domain_of(node), ())]
    return len(fusable) > 1 or any(node.domain != DOMAIN for node in fusable)


def _type_of(tensor: Tensor, element: int, declared: list[Dimension] | None) -> TypeProto:
    """The true type, in the model's own words if its `declared` shape is true too."""
    shape = [None if axis == tensor.axis else size for axis, size in enumerate(tensor.shape)]
    if declared is not None and len(declared) == len(shape):
        pairs = zip(shape, declared, strict=True)
        return helper.make_tensor_type_proto(element, [size or said for size, said in pairs])
    return helper.make_tensor_type_proto(element, shape)


def _output_for(graph: Graph, name: str, tensor: Tensor) -> str:
    """Declares the program's output for `name`, whose type onnxruntime cannot infer."""
    stored = graph.fresh_name(f"{name}_stored") if tensor.element in _STORED_AS else name
    if stored != name:
        graph.add(helper.make_node("Cast", [stored], [name], to=tensor.element))
    if graph.element_type(name) not in (0, tensor.element) and graph.is_output(name):
        raise ModelError(f"the model declares another type for its output '{name}' than it has")
    element = _STORED_AS.get(tensor.element, tensor.element)
    graph.declare(stored, _type_of(tensor, element, graph.output_shapes().get(stored)))
    return stored


def _add_program(lowered: LoweredGraph, region: Region, may_take_all_inputs: bool) -> NodeProto:
    graph, inputs, assembly = lowered.graph, region.inputs, region.assembly
    tensors = [lowered.results[name].tensor for name in region.outputs]
    # A node that lists the model's inputs in their order can be called without the executor.
    own = [value.name for value in graph.proto.input if graph.constant(value.name) is None]
    are_readable = all(name in lowered.types and lowered.types[name].width for name in own)
    if may_take_all_inputs and are_readable and set(inputs) <= set(own) and assembly.reads_data:
        inputs = own

    outputs = [_output_for(graph, *pair) for pair in zip(region.outputs, tensors, strict=True)]
    node = ortcy_node(
        "RowProgram",
        inputs,
        outputs,
        graph.fresh_name("pipeline"),
        input_types=[lowered.types[name].element for name in inputs],
        input_widths=[lowered.types[name].width for name in inputs],
        **assembly.attributes(inputs),
    )
    return graph.add(node)


def _describe(region: Region) -> str:
    counts = Counter(node.op_type for node in region.working).most_common()
    kinds = ", ".join(f"{count} {op_type}" if count > 1 else op_type for op_type, count in counts)
    return f"fuses {kinds}"


def _report_obstacles(obstacles: list[tuple[NodeProto, str]]) -> list[NodeReport]:
    """One report for all the nodes of a type that stay for one reason."""
    alike: dict[tuple[str, str], list[NodeProto]] = {}
    for node, reason in obstacles:
        if node.domain != DOMAIN and not is_op(node, "ZipMap", domain=ML):
            alike.setdefault((node.op_type, reason), []).append(node)
    return [
        NodeReport(
            node_name(first),
            op_type,
            False,
            f"not fused{f', nor {len(others)} like it' if others else ''}: {reason}",
        )
        for (op_type, reason), (first, *others) in alike.items()
    ]


def rewrite_rows(graph: Graph) -> list[NodeReport]:
    if graph.is_nested or not _has_work(graph):
        return []
    lowered = LoweredGraph(graph)
    regions, kept, declined = choose_regions(lowered)
    for node in graph.nodes() if regions else ():
        if id(node) not in kept:
            graph.remove(node)
    if regions:
        graph.release_initializers()
    reports = []
    for region in regions:
        node = _add_program(lowered, region, len(regions) == 1)
        reports.append(NodeReport(node.name, node.op_type, True, _describe(region)))
    left = [(node, reason) for node, reason in lowered.obstacles + declined if id(node) in kept]
    return reports + _report_obstacles(left)
