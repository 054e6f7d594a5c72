"""Forests of awkward shapes, made at random: lopsided, very wide, a single tree, large sets."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

SHAPES: dict[str, dict[str, Any]] = {
    "one_tree": {"trees": 1},
    "one_tree_double": {"trees": 1, "dtype": np.float64},
    "long_chains": {"trees": 20, "leaves": 2_000, "chain": True},
    "short_chains": {"leaves": 200, "chain": True},
    "mostly_zeros": {"leaves": 300, "chain": True, "columns": 2_000, "filled": 0.02},
    "wide": {"columns": 2_000},
    "wide_double": {"columns": 2_000, "dtype": np.float64},
    "many_small": {"trees": 5_000, "leaves": 16},
    "large_sets": {"trees": 50, "leaves": 32, "members": 500, "categories": 5_000},
    "scattered_sets": {"leaves": 32, "members": 20, "categories": 1_000_000},
}


def links(trees: int, leaves: int, chain: bool, sides: tuple[str, str]) -> dict[str, list[int]]:
    """A full binary tree, or a chain with a leaf on the first of `sides` at each branch."""
    branches = leaves - 1
    at, tree = np.arange(branches), np.arange(trees)[:, None]
    if chain:
        children = (branches + at, np.where(at + 1 < branches, at + 1, 2 * branches))
    else:
        children = (2 * at + 1, 2 * at + 2)
    fields = {"tree_roots": (tree.ravel() * branches).tolist()}
    for side, child in zip(sides, children, strict=True):
        is_leaf = child >= branches
        ids = np.where(is_leaf, child - branches + tree * leaves, child + tree * branches)
        fields[f"nodes_{side}nodeids"] = ids.ravel().tolist()
        fields[f"nodes_{side}leafs"] = np.tile(is_leaf * 1, trees).tolist()
    return fields


def build(
    seed: int = 0,
    rows: int = 2_000,
    *,
    trees: int = 100,
    leaves: int = 64,
    chain: bool = False,
    columns: int = 28,
    dtype: type = np.float32,
    filled: float = 1.0,
    members: int = 0,
    categories: int = 0,
) -> tuple[bytes, np.ndarray]:
    """A TreeEnsemble on input X, and rows for it.

    `filled` is the share of values that are not zero; a zero goes on down a chain. With `members`,
    half the columns are categorical.
    """
    rng = np.random.default_rng(seed)
    sides = ("false", "true") if filled < 1 else ("true", "false")
    fields: dict[str, Any] = links(trees, leaves, chain, sides)
    features = rng.integers(columns, size=trees * (leaves - 1))
    splits, x = 0.6 * rng.standard_normal(len(features)), rng.standard_normal((rows, columns))
    if filled < 1:
        splits, x = 0.3 * np.abs(splits), np.abs(x) * (rng.random(x.shape) < filled)
    in_set = (features < columns // 2) & (members > 0)
    if members:
        sets = [
            np.r_[rng.choice(categories, members, replace=False), np.nan]
            for _ in range(in_set.sum())
        ]
        fields["membership_values"] = numpy_helper.from_array(np.concatenate(sets).astype(dtype))
        x[:, : columns // 2] = rng.integers(categories, size=(rows, columns // 2))
    node = helper.make_node(
        "TreeEnsemble",
        ["X"],
        ["Y"],
        domain="ai.onnx.ml",
        n_targets=1,
        nodes_featureids=features.tolist(),
        nodes_splits=numpy_helper.from_array(splits.astype(dtype)),
        nodes_modes=numpy_helper.from_array((6 * in_set).astype(np.uint8)),
        leaf_targetids=[0] * (trees * leaves),
        leaf_weights=numpy_helper.from_array(rng.standard_normal(trees * leaves).astype(dtype)),
        **fields,
    )
    kind = TensorProto.FLOAT if dtype == np.float32 else TensorProto.DOUBLE
    graph = helper.make_graph(
        [node],
        "shape",
        [helper.make_tensor_value_info("X", kind, [None, columns])],
        [helper.make_tensor_value_info("Y", kind, [None, 1])],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", 5)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    return model.SerializeToString(), x.astype(dtype)
