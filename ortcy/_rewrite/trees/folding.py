"""Merges the single trees of IsolationForest, Bagging and AdaBoost exports into one node.

What depends only on a leaf becomes that leaf's weight, and the node that joins the trees becomes
the ensemble's aggregate.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto

from ortcy._graph.graph import Graph, attribute, is_op
from ortcy._graph.stored_forest import forest_node
from ortcy._ir.forest import Aggregate, Decision, Forest, joined
from ortcy._rewrite.trees.leaf_tables import Table, leaf_tables
from ortcy._rewrite.trees.node import TreeNode


def _before_gather(graph: Graph, name: str, features: NDArray[Any]) -> tuple[str, NDArray[Any]]:
    """If `name` is a choice of columns: the whole matrix, and where `features` are in it."""
    gather = graph.producer(name)
    if gather and is_op(gather, "Gather") and attribute(gather, "axis") == 1:
        columns = graph.constant(gather.input[-1])
        is_list = columns is not None and columns.ndim == 1 and columns.dtype.kind == "i"
        if columns is not None and is_list and features.max(initial=-1) < len(columns):
            chosen = columns[features]
            if ((chosen >= 0) & (chosen < 2**31 - 1)).all():
                return gather.input[0], chosen
    return name, features


def _source(graph: Graph, tree: TreeNode) -> tuple[str, NDArray[Any]]:
    """The matrix that a tree reads and its features there.

    Looks through a choice of columns, and through a cast of integers, which the kernel makes too.
    """
    name, features = tree.node.input[0], tree.forest.features
    cast = graph.producer(name)
    if cast and is_op(cast, "Cast") and cast.input and attribute(cast, "to") == TensorProto.FLOAT:
        source, columns = _before_gather(graph, cast.input[0], features)
        if graph.element_type(source) in (TensorProto.INT32, TensorProto.INT64):
            return source, columns
    return _before_gather(graph, name, features)


def _seeds(graph: Graph, trees: list[TreeNode]) -> dict[str, Table]:
    """For each output of a node that is a single tree, its value in each leaf."""
    seeds = {}
    for tree in trees:
        forest, outputs = tree.forest, tree.node.output
        if forest.tree_count > 1 or forest.aggregate not in (Aggregate.SUM, Aggregate.AVERAGE):
            continue
        # The table has a score for every leaf and target, which a sparse tree would not justify.
        answers = forest.target_count * len(forest.leaf_offsets)
        if tree.node.op_type == "TreeEnsemble" or answers > 64 * (len(forest.leaf_weights) + 1):
            continue
        is_double = graph.may_be_double(_source(graph, tree)[0])
        # Sums in double could break a tie between classes that the graph's float sums keep.
        if len(outputs) == 2 and is_double:
            continue
        labels, scores = tree.ensemble.leaf_answers(is_double)
        seeds[outputs[-1]] = Table(tree, scores, 0)
        if len(outputs) == 2 and not tree.string_labels:
            seeds[outputs[0]] = Table(tree, labels, 0)
    return seeds


def _merged(graph: Graph, parts: list[tuple[TreeNode, NDArray[Any]]], side_by_side: bool) -> Forest:
    """One forest whose leaves hold the given rows, added up or each in columns of its own."""
    forests = [
        replace(
            tree.forest,
            features=_source(graph, tree)[1],
            leaf_offsets=np.arange(len(weights) + 1) * weights.shape[1],
            leaf_targets=np.tile(np.arange(weights.shape[1]), len(weights)),
            leaf_weights=weights.ravel(),
            target_count=weights.shape[1],
        )
        for tree, weights in parts
    ]
    return joined(forests, side_by_side=side_by_side)


def _reduction_over_trees(graph: Graph, concat: NodeProto) -> NodeProto | None:
    """The ReduceMean or ReduceSum over the axis along which `concat` stacks the trees."""
    node = graph.only_consumer(concat.output[0])
    if node is None or not is_op(node, "ReduceMean", "ReduceSum") or len(node.output) != 1:
        return None
    axes = graph.constant(node.input[1]) if len(node.input) > 1 else attribute(node, "axes")
    return node if np.array_equal(axes, [0]) and attribute(node, "keepdims") == 0 else None  # type: ignore[arg-type, unused-ignore]


def _follow(graph: Graph, name: str, *op_types: str) -> tuple[list[NodeProto], list[Any]] | None:
    """Matches a chain of these operators after `name`, in which no value has another reader.

    Returns the nodes, and the constant number that each binary one takes as its other operand.
    """
    nodes, constants = [], []
    for op_type in op_types:
        node = graph.only_consumer(name)
        if node is None or not is_op(node, op_type) or len(node.output) != 1:
            return None
        place = 1 if op_type == "Pow" else 0
        if list(node.input[place : place + 1]) != [name]:
            return None
        if len(node.input) > 1:
            constant = graph.constant(node.input[1 - place])
            if constant is None or constant.size != 1 or constant.ndim > 2:
                return None
            constants.append(constant.item())
        nodes.append(node)
        name = node.output[0]
    return nodes, constants


def _absorb_outlier_score(
    graph: Graph, total: str, forest: Forest
) -> tuple[Forest, list[str]] | None:
    """Moves IsolationForest's last steps into the forest. Returns it, and its two outputs."""
    scoring = _follow(graph, total, "Div", "Neg", "Pow", "Neg", "Add")
    if not scoring or forest.target_count != 1 or [*map(type, scoring[1])] != [float] * 3:
        return None
    (*_, last), (scale, base, offset) = scoring
    for less in graph.consumers(last.output[0]):
        if base != 2 or not is_op(less, "Less") or len(less.input) != 2 or len(less.output) != 1:
            continue
        cut = graph.constant(less.input[1])
        labelling = _follow(graph, less.output[0], "Cast", "Mul", "Add")
        if not labelling or cut is None or cut.ndim > 2 or cut.ravel().tolist() != [0]:
            continue
        (cast, _, add), numbers = labelling
        if attribute(cast, "to") != TensorProto.INT64 or [*map(type, numbers)] != [int] * 2:
            continue
        labels = np.array([numbers[0], 0]) + numbers[1]
        for node in (*scoring[0], less, *labelling[0]):
            graph.remove(node)
        forest = replace(forest, decision=Decision.OUTLIER, labels=labels)
        forest = replace(forest, outlier_scale=scale, outlier_offset=offset)
        return forest, [add.output[0], last.output[0]]
    return None


def _fold(graph: Graph, join: NodeProto, tables: list[Table]) -> NodeProto | None:
    """Replaces a Sum or Concat of `tables` by one tree node, if it is of a known form."""
    rank = tables[0].values.ndim
    axis = attribute(join, "axis") if is_op(join, "Concat") else None
    side_by_side = rank == 2 and axis in (1, -1)
    last: NodeProto | None = join if rank == 2 and (side_by_side or is_op(join, "Sum")) else None
    if rank == 3 and axis == 0:
        last = _reduction_over_trees(graph, join)
    parts = [
        (table.tree, table.values.reshape(-1, table.values.shape[-1]))
        for table in tables
        if table.tree and (table.values.ndim, table.axis) == (rank, rank - 2)
    ]
    if last is None or len(parts) < len(tables) or any(w.dtype != np.float32 for _, w in parts):
        return None
    sources = {_source(graph, tree)[0] for tree, _ in parts}
    if len(sources) > 1 or (not side_by_side and len({w.shape[1] for _, w in parts}) > 1):
        return None

    forest, outputs = _merged(graph, parts, side_by_side), list(last.output)
    if is_op(last, "ReduceMean"):
        forest = replace(forest, aggregate=Aggregate.AVERAGE)
    if is_op(last, "Sum") and (absorbed := _absorb_outlier_score(graph, outputs[0], forest)):
        forest, outputs = absorbed
    graph.remove(last)
    return graph.add(forest_node(forest, list(sources), outputs, graph.successor_name(last)))


def fold_trees(graph: Graph, trees: list[TreeNode]) -> list[tuple[NodeProto, list[TreeNode]]]:
    """Returns each merged node with its trees, whose own nodes are removed unless still read."""
    joins = [node for node in graph.nodes("Sum", "Concat") if node.input and len(node.output) == 1]
    tables = leaf_tables(graph, _seeds(graph, trees)) if joins else {}
    folded = []
    for join in joins:
        if all(name in tables for name in join.input):
            operands = [tables[name] for name in join.input]
            if merged := _fold(graph, join, operands):
                folded.append((merged, [table.tree for table in operands if table.tree]))
    # AdaBoost's export has a value that nothing reads, which would keep its first tree alive.
    for node in map(graph.producer, tables if folded else ()):
        if node is not None and not any(map(graph.is_used, node.output)):
            graph.remove(node)
    graph.prune()
    return folded
