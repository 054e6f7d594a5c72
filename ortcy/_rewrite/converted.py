"""Compiles a model that `convert` wrote as a whole, in place of rewriting its nodes."""

from onnx import ModelProto

from ortcy._compile.graph import OPSETS, compile_program
from ortcy._compile.instructions import NotFused
from ortcy._importers.converted import read_program
from ortcy.report import NodeReport


def compile_converted(model: ModelProto) -> NodeReport | None:
    """Replaces the graph by one node. Returns None, and changes nothing, for any other model."""
    program = read_program(model)
    if program is None:
        return None
    try:
        compiled = compile_program(program, model_bytes=model.ByteSize())
    except NotFused:
        return None
    model.graph.ParseFromString(b"".join(compiled.message))
    del model.functions[:], model.opset_import[:]
    for domain, version in OPSETS.items():
        model.opset_import.add(domain=domain, version=version)
    return compiled.report
