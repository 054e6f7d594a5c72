"""Finds the last estimator of a model that `convert` made."""

import numpy as np
from onnx import NodeProto, numpy_helper

from ortcy._explain.estimator import FUSED, Estimator, Leaves, refusal
from ortcy._formats import DOMAIN
from ortcy._graph.description import Description
from ortcy._graph.explained import EXPLAINED_KEY, Explained, damaged
from ortcy._graph.forest import Forest
from ortcy._graph.graph import ML, Graph, attribute, is_op
from ortcy._rewrite.rows.instructions import Opcode
from ortcy._rewrite.trees.node import read_tree_node


def _forest_inputs(program: NodeProto) -> list[str]:
    """For each forest of a RowProgram, the input that it reads as it is, or ''."""
    code, place, inputs = numpy_helper.to_array(attribute(program, "code")).tolist(), 0, []
    while place < len(code):
        opcode, _, variant, _, count = code[place : place + 5]
        if opcode == Opcode.FOREST:
            inputs.append(program.input[variant - 1] if variant else "")
        place += 5 + count
    return inputs


def _stored_forest(graph: Graph, explained: Explained) -> Forest | None:
    """What `accelerate` has left of the trees, if they still read the same tensor."""
    for node in graph.consumers(explained.input):
        if is_op(node, "TreeRegressor", domain=DOMAIN) and node.name == explained.trees:
            return Forest.from_node(node)
        if is_op(node, "RowProgram", domain=DOMAIN) and _forest_inputs(node) == [explained.input]:
            return Forest.from_node(node, "forest_0_")
    return None


def converted_estimator(graph: Graph, description: Description) -> Estimator:
    entries = {entry.key: entry.value for entry in graph.model.metadata_props}
    if EXPLAINED_KEY not in entries:
        raise refusal(f"this model of {description.library}")
    explained = Explained.from_text(entries[EXPLAINED_KEY], description.feature_count)
    if explained.refused:
        raise refusal(f"this {explained.refused}")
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
        return Estimator(explained=explained, forest=forest, leaves=Leaves.of(node))
    if (stored := _stored_forest(graph, explained)) is None:
        raise refusal("this sum of trees", FUSED)
    return Estimator(explained=explained, forest=stored)
