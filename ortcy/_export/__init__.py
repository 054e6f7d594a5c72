"""Writes a program as standard ONNX, which plain onnxruntime runs.

An operation that ONNX lacks becomes a call of a local function with a standard body. The function
is named after the operation, so that `_importers/converted` can read it back by its name.
"""

from dataclasses import replace

from onnx import ModelProto, helper

from ortcy._dtypes import code_of
from ortcy._export.rules import write_value
from ortcy._export.writer import OPSETS, Writer
from ortcy._formats import FUNCTION_DOMAIN, GRAPH_FORMAT
from ortcy._graph.graph import all_nodes
from ortcy._ir.description import describe
from ortcy._ir.explained import EXPLAINED_KEY, Explained
from ortcy._ir.program import Program

_IR_VERSION = 9


def _locate_estimator(program: Program, writer: Writer) -> Explained | None:
    """Fills in the names under which the graph holds the last estimator."""
    explained, estimator = program.explained, program.estimator
    if estimator is None:
        members = [replace(x, output=writer.names[value]) for value, x in program.members.items()]
        if not members:
            return explained
        return replace(explained or Explained(refused="model"), members=members)
    assert explained is not None
    (node,) = (node for node in writer.nodes if node.output[:1] == [writer.names[estimator]])
    if estimator.op == "forest":
        return replace(explained, input=node.input[0], trees=node.output[0])
    return replace(explained, input=node.input[0], weights=node.input[1])


def export(program: Program) -> ModelProto:
    writer = Writer(program := program.spelled_out())
    for value in program.values():
        writer.names[value] = write_value(writer, value)
    for output in program.outputs:
        name = writer.with_rows(output.value)
        if output.is_vector:
            writer.node("Reshape", name, writer.integers(-1), output=output.name)
        else:
            writer.node("Identity", name, output=output.name)

    model = ModelProto(ir_version=_IR_VERSION, producer_name="ortcy")
    graph = model.graph
    graph.name = program.description.library or "program"
    graph.node.extend(writer.nodes)
    graph.initializer.extend(writer.initializers)
    for value in program.inputs:
        name, shape = value.attributes["name"], [None, value.width]
        graph.input.append(helper.make_tensor_value_info(name, code_of(value.dtype), shape))
    for output in program.outputs:
        element = code_of(output.value.dtype)
        graph.output.append(helper.make_tensor_value_info(output.name, element, output.shape))
    model.functions.extend(writer.functions.values())
    domains = {"", *(node.domain for node in all_nodes(graph, *model.functions))}
    versions = OPSETS | {FUNCTION_DOMAIN: 1}
    model.opset_import.extend(helper.make_opsetid(*x) for x in versions.items() if x[0] in domains)
    describe(model, replace(program.description, graph_format=GRAPH_FORMAT))
    if explained := _locate_estimator(program, writer):
        model.metadata_props.add(key=EXPLAINED_KEY, value=explained.as_text())
    return model
