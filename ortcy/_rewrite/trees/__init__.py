"""The pass that moves tree ensembles to ortcy's kernel."""

from dataclasses import replace

import numpy as np
from onnx import AttributeProto, NodeProto, helper, numpy_helper

from ortcy._formats import DOMAIN, NOT_ASKED, REPAIRED, REWRITTEN_EARLIER
from ortcy._graph.graph import ML, Graph, attribute, node_name
from ortcy._graph.known_errors import fix_known_error, known_error_warning, repair_and_report
from ortcy._graph.trees import NotCovered
from ortcy._rewrite.trees.folding import fold_trees
from ortcy._rewrite.trees.node import STANDARD_OPS, TreeNode, read_tree_node
from ortcy._rewrite.trees.noops import remove_noops_around
from ortcy.report import NodeReport

_EXTENDED_DOMAIN = "onnx_extended.ortops.optim.cpu"
_EXTENDED_OPS = [
    f"TreeEnsemble{kind}{form}" for kind in ("Regressor", "Classifier") for form in ("", "Sparse")
]


def _join_modes(node: NodeProto) -> None:
    """Joins the modes by commas, for version 16 of the C API cannot read a list of strings."""
    for held in node.attribute:
        if held.name == "nodes_modes" and held.type == AttributeProto.STRINGS:
            held.CopyFrom(helper.make_attribute(held.name, b",".join(held.strings[:])))


def _too_late_warning(node: NodeProto) -> str:
    """Empty unless a stored node is of a kind that `fix_known_error` changes, and is unchanged."""
    decision, labels = attribute(node, "decision"), attribute(node, "labels")
    is_unfixed = decision == b"BOTH_CLASSES" or (
        decision == b"PROBABILITY" and attribute(node, "transform") == b"LOGISTIC"
    )
    if decision == b"ONE_CLASS":
        is_unfixed = labels == numpy_helper.from_array(np.array([0, 1], np.int8))
    if not is_unfixed:
        return ""
    return (
        f"node '{node_name(node)}' was stored without the repair of onnxruntime's known errors, "
        "so it may give wrong labels; load or accelerate the original model instead"
    )


def report_stored(graph: Graph, *, fix_known_errors: bool) -> list[NodeReport]:
    reports = []
    for node in graph.nodes():
        if node.domain == DOMAIN:
            warning = _too_late_warning(node) if fix_known_errors else ""
            reports.append(
                NodeReport(node_name(node), node.op_type, True, REWRITTEN_EARLIER, warning)
            )
    return reports


def repair_trees(graph: Graph, *, fix_known_errors: bool) -> list[NodeReport]:
    """Refuses malformed trees, and leaves to onnxruntime all those that need no repair."""
    reports = report_stored(graph, fix_known_errors=fix_known_errors)
    for node in graph.nodes(*_EXTENDED_OPS, domain=_EXTENDED_DOMAIN):
        reports.append(NodeReport(node_name(node), node.op_type, False, NOT_ASKED))
    for node in graph.nodes(*STANDARD_OPS, domain=ML):
        try:
            tree = read_tree_node(graph, node)
            warning = known_error_warning(tree, label_is_used=graph.is_used(node.output[0]))
        except NotCovered:
            warning = ""
        if warning and fix_known_errors:
            fix_known_error(tree)
            reports.append(NodeReport(node_name(node), node.op_type, True, REPAIRED))
            graph.remove(node)
            graph.add(tree.replacement(graph.successor_name(node)))
        else:
            reports.append(NodeReport(node_name(node), node.op_type, False, NOT_ASKED, warning))
    return reports


def rewrite_trees(graph: Graph, *, fix_known_errors: bool) -> list[NodeReport]:
    reports = report_stored(graph, fix_known_errors=fix_known_errors)
    for node in graph.nodes(*_EXTENDED_OPS, domain=_EXTENDED_DOMAIN):
        _join_modes(node)
        reports.append(NodeReport(node_name(node), node.op_type, True, "onnx-extended's operator"))

    trees: list[TreeNode] = []
    foldable: list[TreeNode] = []
    places: dict[int, int] = {}
    for node in graph.nodes(*STANDARD_OPS, domain=ML):
        try:
            tree = read_tree_node(graph, node)
        except NotCovered as obstacle:
            reports.append(NodeReport(node_name(node), node.op_type, False, str(obstacle)))
            continue
        report, is_repaired = repair_and_report(
            tree,
            node.op_type,
            fix_known_errors=fix_known_errors,
            label_is_used=graph.is_used(node.output[0]),
        )
        if not is_repaired:
            foldable.append(tree)
        places[id(tree)] = len(reports)
        reports.append(report)
        trees.append(tree)

    added = []
    for merged, members in fold_trees(graph, foldable):
        added.append(merged)
        reason = f"one of {len(members):,} trees merged into '{merged.name}'"
        for place in (places[id(tree)] for tree in members):
            reports[place] = replace(reports[place], reason=reason)
    for tree in trees:
        if tree.node in graph:
            graph.remove(tree.node)
            added.append(graph.add(tree.replacement(graph.successor_name(tree.node))))
    for node in added:
        remove_noops_around(graph, node)
    return reports
