"""Finds the last estimator of a model that another tool exported."""

from dataclasses import replace

import numpy as np
from onnx import NodeProto

from ortcy._dtypes import Array
from ortcy._explain.estimator import FUSED, Estimator, refusal
from ortcy._explain.origins import origins_of
from ortcy._formats import DOMAIN
from ortcy._graph.graph import ML, Graph, attribute, is_op, node_name, reads
from ortcy._graph.known_errors import fix_known_error
from ortcy._graph.stored_forest import read_forest
from ortcy._graph.trees import NotCovered, read_leaves
from ortcy._ir.explained import Explained, Margin
from ortcy._ir.forest import Aggregate, Decision, Forest, Leaves
from ortcy._rewrite.trees.node import DENSE_OPS, STANDARD_OPS, read_tree_node

_LINEAR = ("LinearRegressor", "LinearClassifier")
_OTHER_MODELS = ("SVMClassifier", "SVMRegressor", "MatMul", "Gemm", "Conv", "Einsum", "TopK")


def _is_bypassed(graph: Graph, node: NodeProto) -> bool:
    """Whether an input reaches an output by another way."""
    needed = {value.name for value in graph.proto.output}
    for other in reversed(graph.in_order()):
        if other is not node and needed.intersection(other.output):
            needed.update(reads(other))
    needed -= {tensor.name for tensor in graph.proto.initializer}
    return any(value.name in needed for value in graph.proto.input)


def _subject(node: NodeProto) -> str:
    return f"the {node.op_type} node '{node_name(node)}'"


def _last_model(graph: Graph) -> NodeProto:
    kinds = (*STANDARD_OPS, *_LINEAR, *_OTHER_MODELS)
    models = [node for node in graph.in_order() if node.op_type in kinds or node.domain == DOMAIN]
    if not models:
        raise refusal("a graph without a tree or linear node")
    node = models[-1]
    if node.op_type in _OTHER_MODELS:
        raise refusal(_subject(node))
    if node.domain == DOMAIN and node.op_type not in DENSE_OPS:
        raise refusal("this model", FUSED)
    if _is_bypassed(graph, node):
        raise refusal(_subject(node), "it is only a part of the answer; convert the trained model")
    return node


def _tree_margins(node: NodeProto, forest: Forest) -> list[Margin]:
    """The scores before their transform. kernels/trees/FORMAT.md has the rules of each decision."""
    bases = forest.base_values.tolist()
    if forest.aggregate not in (Aggregate.SUM, Aggregate.AVERAGE):
        raise refusal(_subject(node), f"it takes the {forest.aggregate.value} of its trees")
    if forest.decision in (Decision.NONE, Decision.LARGEST):
        factor = 1 / forest.tree_count if forest.aggregate is Aggregate.AVERAGE else 1.0
        addends = bases if len(bases) == forest.target_count else [0.0] * forest.target_count
        return [(target, factor, addend) for target, addend in enumerate(addends)]
    if forest.decision in (Decision.PROBABILITY, Decision.MARGIN):
        if not forest.leaf_targets.any():
            return [(0, 1.0, sum(bases[:1]))]
        if len(bases) < 2:
            return [(1, 1.0, 0.0)]
    raise refusal(_subject(node), "its scores are no sum of its leaves; convert the trained model")


def _read_trees(graph: Graph, node: NodeProto) -> tuple[Forest, Leaves | None]:
    if node.domain == DOMAIN:
        return read_forest(node), None
    try:
        tree = read_tree_node(graph, node)
    except NotCovered as obstacle:
        raise refusal(_subject(node), str(obstacle)) from None
    fix_known_error(tree)
    if node.op_type == "TreeEnsemble":
        return tree.forest, None
    leaves = read_leaves(node)
    places = np.r_[0, np.cumsum(np.diff(leaves.tree_ids) != 0)]
    # Exporters fill the hit rates with ones.
    return tree.forest, Leaves(places, leaves.ids, covers=None)


def _read_linear(node: NodeProto) -> tuple[Array, list[Margin]]:
    intercepts = attribute(node, "intercepts", [])
    count = attribute(node, "targets", 1) if node.op_type == _LINEAR[0] else len(intercepts)
    weights = np.reshape(attribute(node, "coefficients"), (count, -1)).T
    addends = intercepts if len(intercepts) == count else [0.0] * count
    margins = [(target, 1.0, addend) for target, addend in enumerate(addends)]
    is_binary = node.op_type == _LINEAR[1] and count == 2 and not weights.sum(axis=1).any()
    return weights, margins[1:] if is_binary else margins


def exported_estimator(graph: Graph) -> Estimator:
    node = _last_model(graph)
    origins = origins_of(graph, node.input[0])
    found = Explained(input=node.input[0], origins=origins)
    if is_op(node, *_LINEAR, domain=ML):
        weights, margins = _read_linear(node)
        found = replace(found, margins=margins, feature_count=len(weights))
        return Estimator(explained=found, weights=weights, knows_origins=bool(origins))
    forest, leaves = _read_trees(graph, node)
    found = replace(
        found,
        margins=_tree_margins(node, forest),
        tree_count=forest.tree_count,
        feature_count=len(origins) or int(forest.features.max(initial=0)) + 1,
    )
    return Estimator(explained=found, forest=forest, leaves=leaves, knows_origins=bool(origins))
