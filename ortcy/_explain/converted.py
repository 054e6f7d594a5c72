"""Finds the last estimator of a converted model that cannot be read back as a program."""

from dataclasses import replace

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from ortcy._compile.instructions import Kind, Opcode
from ortcy._explain.estimator import FUSED, Estimator, refusal
from ortcy._formats import DOMAIN
from ortcy._graph.graph import ML, Graph, attribute, is_op
from ortcy._graph.stored_forest import read_forest
from ortcy._graph.trees import read_leaves
from ortcy._ir.description import Description
from ortcy._ir.explained import EXPLAINED_KEY, Explained, damaged
from ortcy._rewrite.trees.node import read_tree_node


def _forest_instructions(program: NodeProto) -> list[tuple[int, int]]:
    """The kind and the variant of each."""
    code, place, found = numpy_helper.to_array(attribute(program, "code")).tolist(), 0, []
    while place < len(code):
        opcode, kind, variant, _, count = code[place : place + 5]
        if opcode == Opcode.FOREST:
            found.append((kind, variant))
        place += 5 + count
    return found


def _accelerated(graph: Graph, explained: Explained) -> Estimator:
    """Its trees are still a node of their own, or a program runs them on the user's own matrix."""
    for node in graph.nodes("TreeRegressor", domain=DOMAIN):
        if node.name == explained.trees:
            found = replace(explained, input=node.input[0])
            return Estimator(explained=found, forest=read_forest(node))
    programs = graph.nodes("RowProgram", domain=DOMAIN)
    if len(programs) == len(graph.proto.input) == 1 and not explained.origins:
        (program,), matrix = programs, graph.proto.input[0].name
        for kind, element in ((Kind.FLOAT, TensorProto.FLOAT), (Kind.DOUBLE, TensorProto.DOUBLE)):
            if program.input == [matrix] and _forest_instructions(program) == [(kind, 1)]:
                read = graph.fresh_name("read")
                graph.add(helper.make_node("Cast", [matrix], [read], to=element))
                found = replace(explained, input=read, players=[], sharers=[])
                return Estimator(explained=found, forest=read_forest(program, "forest_0_"))
    raise refusal("this sum of trees", FUSED)


def estimator_in_graph(graph: Graph, description: Description) -> Estimator:
    """It is for a converted model that has been accelerated, or that cannot be read back."""
    entries = {entry.key: entry.value for entry in graph.model.metadata_props}
    if EXPLAINED_KEY not in entries:
        raise refusal(f"this model of {description.library}")
    explained = Explained.from_text(entries[EXPLAINED_KEY], description.feature_count)
    if explained.refused:
        raise refusal(f"this {explained.refused}", FUSED * bool(explained.members))
    is_rewritten = any(node.domain == DOMAIN for node in graph.nodes())
    if not graph.is_used(explained.input) and not is_rewritten:
        raise damaged("it does not fit the graph")
    if explained.weights:
        products = [node for node in graph.consumers(explained.input) if is_op(node, "MatMul")]
        if not any(node.input[1] == explained.weights for node in products):
            raise refusal("this linear model", FUSED)
        return Estimator(explained=explained, weights=np.array(graph.constant(explained.weights)))
    node = graph.producer(explained.trees)
    if node is not None and is_op(node, "TreeEnsembleRegressor", domain=ML):
        forest = read_tree_node(graph, node).forest
        return Estimator(explained=explained, forest=forest, leaves=read_leaves(node))
    return _accelerated(graph, explained)
