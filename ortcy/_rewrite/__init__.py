"""Rewrites a model to ortcy's kernels. Private: users call `ortcy.accelerate`."""

from collections.abc import Callable
from functools import partial

from onnx import GraphProto, ModelProto, inliner
from onnx.checker import ValidationError

from ortcy._formats import DOMAIN
from ortcy._graph.damage import reporting_damage
from ortcy._graph.graph import ML, Graph, all_nodes, is_op, subgraphs
from ortcy._ir.description import Labels, describe_classes
from ortcy._rewrite.converted import compile_converted
from ortcy._rewrite.rows import rewrite_rows
from ortcy._rewrite.solve import rewrite_solves
from ortcy._rewrite.text import repair_text, rewrite_text
from ortcy._rewrite.trees import repair_trees, rewrite_trees
from ortcy._rewrite.trees.node import STANDARD_OPS
from ortcy.errors import ModelError
from ortcy.report import Explanation, NodeReport

# A pass edits one graph, and reports on the candidates that it found there.
Pass = Callable[[Graph], list[NodeReport]]


def _functions_hold_trees(model: ModelProto) -> bool:
    return any(is_op(node, *STANDARD_OPS, domain=ML) for node in all_nodes(*model.functions))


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


def rewrite(model: ModelProto, *, fix_known_errors: bool = True, fuse: bool = True) -> Explanation:
    """Rewrites `model` in place, subgraphs included."""
    with reporting_damage(model):
        if fuse and (report := compile_converted(model)):
            return Explanation([report])
    # Trees come first, so that the text pass finds them as ortcy's nodes and can feed them
    # sparse rows. Whatever is still dense after that can be fused.
    passes: list[Pass] = [
        partial(apply, fix_known_errors=fix_known_errors) for apply in (rewrite_trees, rewrite_text)
    ]
    return _apply(model, [rewrite_solves, *passes, *[rewrite_rows] * fuse])


def rewrite_only_trees(model: ModelProto) -> None:
    """Gives every kind of tree node one form, and leaves the nodes that feed it as they are."""
    _apply(model, [partial(rewrite_trees, fix_known_errors=False)])


def repair(model: ModelProto, *, fix_known_errors: bool) -> Explanation:
    """The rewrite under `accelerate=False`: it replaces only nodes that onnxruntime gets wrong.

    It still refuses malformed trees, on which onnxruntime's kernel can hang or crash.
    """
    passes = (repair_trees, repair_text)
    return _apply(model, [partial(apply, fix_known_errors=fix_known_errors) for apply in passes])


def keep_classes(model: ModelProto, classes: Labels | None) -> None:
    """Records the original's classes in a rewritten model, whose nodes may no longer show them."""
    if classes and any(node.domain == DOMAIN for node in all_nodes(model.graph)):
        describe_classes(model, classes)


def _apply(model: ModelProto, passes: list[Pass]) -> Explanation:
    """Runs the passes on each graph, outer ones first."""
    explanation = Explanation()
    with reporting_damage(model):
        _inline_functions_with_trees(model)
        pending: list[tuple[GraphProto, Graph | None]] = [(model.graph, None)]
        for proto, outer in pending:
            graph = Graph(model, proto, outer)
            for apply in passes:
                explanation += apply(graph)
                graph.commit()
            pending += [(inner, graph) for node in graph.nodes() for inner in subgraphs(node)]
    return explanation
