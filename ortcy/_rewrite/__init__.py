"""Rewrites a model to ortcy's kernels. Private: users call `ortcy.accelerate`."""

from collections.abc import Callable
from functools import partial

from onnx import GraphProto, ModelProto, inliner
from onnx.checker import ValidationError

from ortcy._graph.graph import ML, Graph, is_op, nested_graphs, subgraphs
from ortcy._rewrite.text import rewrite_text
from ortcy._rewrite.trees import rewrite_trees
from ortcy._rewrite.trees.node import STANDARD_OPS
from ortcy.errors import ModelError
from ortcy.report import Explanation, NodeReport

# A pass edits one graph, and reports on the candidates that it found there.
Pass = Callable[[Graph], list[NodeReport]]


def _functions_hold_trees(model: ModelProto) -> bool:
    nodes = [node for function in model.functions for node in function.node]
    graphs = [g for node in nodes for inner in subgraphs(node) for g in nested_graphs(inner)]
    nodes += [node for graph in graphs for node in graph.node]
    return any(is_op(node, *STANDARD_OPS, domain=ML) for node in nodes)


def _inline_functions_with_trees(model: ModelProto) -> None:
    """Brings such trees into the graph, where they are checked like any other."""
    if _functions_hold_trees(model):
        try:
            model.CopyFrom(inliner.inline_local_functions(model))
        except (RuntimeError, ValidationError) as error:
            raise ModelError(f"the model's local functions are malformed: {error}") from None
    if _functions_hold_trees(model):
        raise ModelError(
            "a local function holds a tree but imports other opset versions than the model; "
            "give both the same versions"
        )


def rewrite(model: ModelProto, *, fix_known_errors: bool = False) -> Explanation:
    """Rewrites `model` in place, subgraphs included."""
    # Trees come first, so that the text pass finds them as ortcy's nodes and can feed them
    # sparse rows.
    passes: list[Pass] = [
        partial(apply, fix_known_errors=fix_known_errors) for apply in (rewrite_trees, rewrite_text)
    ]
    _inline_functions_with_trees(model)
    explanation = Explanation()
    pending: list[tuple[GraphProto, Graph | None]] = [(model.graph, None)]
    for proto, outer in pending:
        graph = Graph(model, proto, outer)
        for apply in passes:
            explanation += apply(graph)
            graph.commit()
        pending += [(inner, graph) for node in graph.nodes() for inner in subgraphs(node)]
    return explanation
