"""Writes a forest around one TreeEnsembleRegressor.

Tree and leaf ids are the library's own, and `nodes_hitrates` holds each node's share of its tree's
training weight. A set of categories becomes a chain of equality tests that share their true child.
"""

import numpy as np
from onnx import NodeProto, helper, numpy_helper

from ortcy._dtypes import Array
from ortcy._export.writer import cast_node
from ortcy._graph.graph import ML
from ortcy._ir.forest import MISSING_GOES_TRUE, MODE_MASK, Forest, Mode
from ortcy._ir.ops import FLOAT32, FLOAT64
from ortcy.errors import ModelError

_MOST_NODES = 2**25  # protobuf's 2 GB hold little more
_MODE_NAMES = [f"BRANCH_{(Mode.EQ if mode >= Mode.MEMBER else mode).name}" for mode in Mode]


def _trees_and_covers(forest: Forest, children: Array, roots: Array) -> tuple[Array, Array]:
    """Returns each node's tree and cover. The branches are numbered first, and then the leaves."""
    branch_count = len(forest.modes)
    trees, levels = np.zeros(branch_count + forest.leaf_count, np.int64), []
    trees[roots], nodes = np.arange(len(roots)), roots
    while len(branches := np.unique(nodes[nodes < branch_count])):
        levels.append(branches)
        nodes = children[:, branches]
        trees[nodes] = trees[branches]
    covers = np.zeros(len(trees), FLOAT32)
    if forest.leaves and forest.leaves.covers is not None:
        covers[branch_count:] = forest.leaves.covers
        for branches in reversed(levels):
            covers[branches] = covers[children[:, branches]].sum(axis=0)
    return trees, covers


def _node_ids(owners: Array, is_leaf: Array, leaf_ids: Array) -> Array:
    """Gives each tree's branches the least ids that its leaves leave free, as onnxruntime needs."""
    starts, ends = (np.searchsorted(owners, owners, side) for side in ("left", "right"))
    slots = starts[is_leaf] + leaf_ids
    is_free = np.ones(len(owners), bool)
    is_free[slots[slots < ends[is_leaf]]] = False
    branch_rank = np.cumsum(~is_leaf) - ~is_leaf
    free_rank = (np.cumsum(is_free) - is_free)[starts] + branch_rank - branch_rank[starts]
    ids = np.empty(len(owners), np.int64)
    ids[is_leaf] = leaf_ids
    ids[~is_leaf] = np.flatnonzero(is_free)[free_rank[~is_leaf]] - starts[~is_leaf]
    return ids


def _node_lists(forest: Forest) -> tuple[dict[str, Array], Array, Array]:
    """Returns the `nodes_` attributes, and each leaf's tree id and node id."""
    branch_count, leaf_count = len(forest.modes), forest.leaf_count

    def numbered(links: Array) -> Array:
        return np.where(links < 0, branch_count + ~links.astype(np.int64), links)

    def with_leaves(of_branches: Array, at_leaves: int = 0) -> Array:
        return np.concatenate([of_branches, np.full(leaf_count, at_leaves, of_branches.dtype)])

    children = np.stack([numbered(forest.true_children), numbered(forest.false_children)])
    trees, covers = _trees_and_covers(forest, children, numbered(forest.roots))
    modes = with_leaves((forest.modes & MODE_MASK).astype(np.int64), -1)
    has_set = modes >= Mode.MEMBER
    set_sizes = np.diff(forest.set_offsets)
    lengths = np.ones(len(modes), np.int64)
    lengths[has_set] = np.maximum(set_sizes, 1)
    if lengths.sum() > _MOST_NODES:
        raise ModelError(f"the trees have over {_MOST_NODES:,} nodes and members of sets")
    nodes = np.repeat(np.arange(len(modes)), lengths)  # for each entry of the lists
    thresholds = with_leaves(forest.thresholds)[nodes]
    # No category equals 0.5, which thus stands in for the members of an empty set.
    thresholds[has_set[nodes]] = np.insert(
        forest.members, forest.set_offsets[:-1][set_sizes == 0], 0.5
    )

    # onnxruntime wants each tree in one run, with its root first.
    order = np.argsort(trees[nodes], kind="stable")
    nodes, thresholds = nodes[order], thresholds[order]
    is_leaf, owners = nodes >= branch_count, trees[nodes]
    leaf_ids = forest.leaves.ids if forest.leaves else np.arange(leaf_count)
    tree_ids = np.arange(forest.tree_count)
    if forest.leaves:
        tree_ids[trees[branch_count:]] = forest.leaves.tree_ids
    ids = _node_ids(owners, is_leaf, leaf_ids[nodes[is_leaf] - branch_count])
    first_ids = np.empty(len(modes), np.int64)
    first_ids[nodes[::-1]] = ids[::-1]
    true_ids, false_ids = np.zeros((2, len(nodes)), np.int64)
    true_ids[~is_leaf], false_ids[~is_leaf] = first_ids[children[:, nodes[~is_leaf]]]
    false_ids[:-1] = np.where(nodes[1:] == nodes[:-1], ids[1:], false_ids[:-1])
    lists = {
        "treeids": tree_ids[owners],
        "nodeids": ids,
        "truenodeids": true_ids,
        "falsenodeids": false_ids,
        "featureids": with_leaves(forest.features).astype(np.int64)[nodes],
        "modes": np.array([name.encode() for name in (*_MODE_NAMES, "LEAF")], object)[modes[nodes]],
        "missing_value_tracks_true": with_leaves(forest.modes & MISSING_GOES_TRUE > 0)[nodes] * 1,
        "values": thresholds,
    }
    if covers.any():
        lists["hitrates"] = covers[nodes]
    return {f"nodes_{x}": lists[x] for x in lists}, tree_ids[trees[branch_count:]], leaf_ids


def _split_in_two(weights: Array, trees: Array) -> Array:
    """Splits each weight into a multiple of one unit, whose sums a float holds exactly, and a rest.

    ONNX's operator gives floats. The two sums together have nearly the precision of a double.
    """
    largest = np.zeros(trees.max() + 1)
    np.maximum.at(largest, trees, np.where(np.isfinite(weights), np.abs(weights), 0))
    if largest.sum() > np.finfo(FLOAT32).max:
        raise ModelError("the sums of its leaves are beyond the range of float32")
    unit = 2.0 ** (np.ceil(np.log2(largest.sum() or 1)) - 23)
    coarse = np.round(weights / unit) * unit
    return np.stack([coarse, np.where(np.isfinite(weights), weights - coarse, 0)], axis=1)


def forest_body(forest: Forest) -> list[NodeProto]:
    """Returns the nodes of a function from `x` to `result`."""
    lists, tree_ids, leaf_ids = _node_lists(forest)
    leaves = np.repeat(np.arange(forest.leaf_count), np.diff(forest.leaf_offsets))
    targets, weights = forest.leaf_targets.astype(np.int64), forest.leaf_weights
    target_count, is_double = forest.target_count, weights.dtype == FLOAT64
    if is_double:
        parts = _split_in_two(weights, tree_ids[leaves])
        entries, is_rest = np.nonzero((parts != 0) | [True, False])
        leaves, targets = leaves[entries], targets[entries] + is_rest * target_count
        weights, target_count = parts[entries, is_rest], 2 * target_count
        lists["nodes_values"] = lists["nodes_values"].astype(FLOAT64)
    lists |= {"target_treeids": tree_ids[leaves], "target_nodeids": leaf_ids[leaves]}
    lists |= {"target_ids": targets, "target_weights": weights}

    ports = (["doubles"], ["floats"]) if is_double else (["x"], ["result"])
    node = helper.make_node(
        "TreeEnsembleRegressor", *ports, "trees", domain=ML, n_targets=target_count
    )
    # make_attribute would look at the type of each entry.
    for name, values in lists.items():
        if values.dtype == FLOAT64:
            tensor = numpy_helper.from_array(values)
            node.attribute.append(helper.make_attribute(f"{name}_as_tensor", tensor))
        else:
            kind = {"f": "floats", "i": "ints", "O": "strings"}[values.dtype.kind]
            getattr(node.attribute.add(name=name, type=kind.upper()), kind).extend(values.tolist())
    if not is_double:
        return [node]
    return [
        cast_node("x", "doubles", FLOAT64),
        node,
        cast_node("floats", "halves", FLOAT64),
        helper.make_node("Split", ["halves"], ["coarse", "rest"], axis=1, num_outputs=2),
        helper.make_node("Add", ["coarse", "rest"], ["result"]),
    ]
