"""Reads a model that `convert` wrote back into a program.

Its description marks such a model. Standard nodes are read by their standard meaning, and the calls
of our local functions by their names. A graph that holds anything else is not read, and is then
rewritten like any other tool's export.
"""

from dataclasses import replace

from onnx import ModelProto

from ortcy._formats import DESCRIPTION_KEY, GRAPH_FORMAT
from ortcy._importers.converted.nodes import GraphReader, Unreadable
from ortcy._importers.converted.release_0_2 import FirstFormatReader
from ortcy._ir.description import read_description
from ortcy._ir.explained import EXPLAINED_KEY, Explained, damaged
from ortcy._ir.program import Program


def _with_estimator(program: Program, reader: GraphReader, text: str) -> Program:
    explained = Explained.from_text(text, program.description.feature_count)
    if explained.refused:
        tensors = [reader.tensors.get(member.output) for member in explained.members]
        values = [x.value for x in tensors if x and x.value.op in ("forest", "product")]
        if len(values) < len(tensors):
            raise damaged("it does not fit the graph")
        members = dict(zip(values, explained.members, strict=True))
        return replace(program, explained=replace(explained, members=[]), members=members)
    for node in reader.model.graph.node:
        is_product = explained.weights and node.input == [explained.input, explained.weights]
        if is_product or (node.input, node.output) == ([explained.input], [explained.trees]):
            estimator = reader.tensors[node.output[0]].value
            if estimator.op in ("forest", "product"):
                return replace(program, explained=explained, estimator=estimator)
    raise damaged("it does not fit the graph")


def read_program(model: ModelProto, *, to_explain: bool = False) -> Program | None:
    """Returns None for a model that is not as `convert` wrote it.

    The last estimator is looked for only `to_explain`, so that damage there stops no prediction.
    """
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    description = read_description(metadata.get(DESCRIPTION_KEY))
    if not description.feature_count or description.graph_format > GRAPH_FORMAT:
        return None
    reader = (GraphReader if description.graph_format else FirstFormatReader)(model, description)
    try:
        program = reader.read()
    except Unreadable:
        return None
    if to_explain and EXPLAINED_KEY in metadata:
        return _with_estimator(program, reader, metadata[EXPLAINED_KEY])
    return program
