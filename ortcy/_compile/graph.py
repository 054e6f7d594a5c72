"""Compiles a program to a graph of one RowProgram node."""

from collections.abc import Mapping
from dataclasses import dataclass

from ortcy._compile.assembly import Assembly, Output
from ortcy._compile.builder import Builder
from ortcy._compile.lowering import Lowering
from ortcy._compile.shared import SharedForests
from ortcy._dtypes import code_of
from ortcy._formats import DOMAIN, FORMATS
from ortcy._graph import wire
from ortcy._ir.ops import TEXT
from ortcy._ir.printer import print_program
from ortcy._ir.program import Program
from ortcy.report import NodeReport

OPSETS = {"": 18, DOMAIN: 1}  # that a model of the graph imports
_OPERATOR, _NODE_NAME = "RowProgram", "ortcy/program"


@dataclass(frozen=True)
class CompiledGraph:
    message: wire.Message  # a GraphProto
    report: NodeReport


def compile_program(
    program: Program,
    switches: Mapping[str, bool] | None = None,
    shared: SharedForests | None = None,
    model_bytes: int = 2**40,
) -> CompiledGraph:
    """Raises NotFused for a program that the kernel cannot run.

    Args:
        program: What to compile.
        switches: The setting of each switch, if it is not the one in the description.
        shared: Lets the compilations of one program share the engines of their forests.
        model_bytes: The size of the file that the program was read from. It bounds the memory of
            the compilation, since a small file may declare any width.
    """
    builder = Builder(model_bytes)
    defaults = {switch.name: switch.is_on for switch in program.description.switches}
    lowering = Lowering(builder, defaults | dict(switches or {}))
    lowering.run(program.roots)
    outputs = [
        Output(
            lowering.sparse.stored(output.value),
            [size or -1 for size in output.shape],
            output.value.dtype == TEXT,
        )
        for output in program.outputs
    ]
    assembly = Assembly(builder, outputs, lowering.checks, shared=shared)

    names = [value.attributes["name"] for value in program.inputs]
    attributes = {
        "format": FORMATS[_OPERATOR],
        "input_types": [code_of(value.dtype) for value in program.inputs],
        "input_widths": [value.width for value in program.inputs],
        **assembly.attributes(names),
    }
    results = [output.name for output in program.outputs]
    message = wire.nested(1, wire.node(_OPERATOR, names, results, _NODE_NAME, DOMAIN, attributes))
    message.append(wire.encoded(2, program.description.library or "program"))
    for name, value in zip(names, program.inputs, strict=True):
        declared = wire.tensor_info(name, code_of(value.dtype), [None, value.width])
        message.append(wire.encoded(11, declared))
    for output in program.outputs:
        declared = wire.tensor_info(output.name, code_of(output.value.dtype), output.shape)
        message.append(wire.encoded(12, declared))
    report = NodeReport(
        _NODE_NAME, _OPERATOR, True, "runs the whole model", listing=print_program(program)
    )
    return CompiledGraph(message, report)
