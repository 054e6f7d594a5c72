"""The classifiers that onnxruntime mislabels: what goes wrong in each, and its repair."""

from dataclasses import replace

import numpy as np
from onnx import NodeProto, numpy_helper

from ortcy._graph.graph import attribute, node_name
from ortcy._ir.forest import Decision, Forest, Transform
from ortcy._rewrite.trees.node import TreeNode


def _declared_labels(tree: TreeNode) -> list[int]:
    return list(range(len(tree.string_labels)) or attribute(tree.node, "classlabels_int64s"))


def _score_range(tree: TreeNode) -> tuple[float, float]:
    """Bounds on the sum of a classifier with one score, if each leaf has one weight."""
    forest = tree.forest
    weights, owners = forest.leaf_weights, np.array(attribute(tree.node, "class_treeids", []))
    starts = np.r_[0, np.flatnonzero(np.diff(owners)) + 1]
    is_regular = len(weights) == len(owners) and len(starts) == forest.tree_count
    if not is_regular or (np.diff(forest.leaf_offsets) != 1).any():
        return -np.inf, np.inf
    low, high = np.minimum.reduceat(weights, starts), np.maximum.reduceat(weights, starts)
    base = forest.base_values[-1:].sum()
    return float(low.sum() + base), float(high.sum() + base)


def _has_opposite_weights(forest: Forest) -> bool:
    """Whether each leaf holds -w or 0 for class 0 and w for class 1, as CatBoost's do."""
    if (np.diff(forest.leaf_offsets) != 2).any():
        return False
    first, second = forest.leaf_weights.reshape(-1, 2).T
    in_order = (forest.leaf_targets.reshape(-1, 2) == (0, 1)).all()
    return bool(in_order and ((first == -second).all() or not first.any()))


def _is_boosted_with_positive_leaves(forest: Forest) -> bool:
    return bool(
        forest.decision is Decision.PROBABILITY
        and forest.transform is Transform.LOGISTIC
        and len(forest.base_values) < 2
    )


def _fault(tree: TreeNode) -> str:
    """Why onnxruntime can mislabel rows of this classifier, or ''."""
    forest = tree.forest
    if forest.decision is Decision.BOTH_CLASSES:
        if len(forest.base_values) or not _has_opposite_weights(forest):
            return "it has weights for both of its classes, and decides by one of them alone"
        if (labels := _declared_labels(tree)) != [0, 1]:
            return f"it answers 0 and 1 in place of its labels {labels[0]} and {labels[1]}"
    if _is_boosted_with_positive_leaves(forest):
        low, high = _score_range(tree)
        if low <= 0.5 and high > 0:
            return "none of its leaves is negative, so it cuts at a probability of 0.62, not 0.5"
    if forest.decision is Decision.ONE_CLASS and not tree.string_labels:
        (label,), (low, high) = _declared_labels(tree), _score_range(tree)
        if not ((label == 1 and low > 0) or (label == 0 and high <= 0)):
            return f"it answers 0 or 1 in place of its only label, {label}"
    return ""


def known_error_warning(tree: TreeNode, *, label_is_used: bool) -> str:
    """Empty unless the node, read as onnxruntime reads it, can give a wrong label."""
    # With weights for both classes the scores may be wrong too, and a later node may pick by them.
    fault = _fault(tree) if label_is_used or tree.forest.decision is Decision.BOTH_CLASSES else ""
    return fault and (
        f"node '{node_name(tree.node)}' can give wrong labels, here as in onnxruntime: {fault}; "
        "fix_known_errors=True gives the training library's answers"
    )


def fix_known_error(tree: TreeNode) -> bool:
    """Gives the forest the training library's meaning. False if it needs no such repair."""
    forest = tree.forest
    if forest.decision is Decision.BOTH_CLASSES:
        base_values = forest.base_values
        if len(base_values) == 1:
            # Under SOFTMAX that is XGBoost's one base score, which every class starts from.
            shares = (1, forest.transform is Transform.SOFTMAX)
            base_values = base_values * np.array(shares, np.float32)
        elif not len(base_values):
            base_values = np.zeros(2, np.float32)  # now a class without weights can win
        labels = np.array(_declared_labels(tree))
        tree.forest = replace(
            forest, decision=Decision.LARGEST, labels=labels, base_values=base_values
        )
    elif _is_boosted_with_positive_leaves(forest):
        tree.forest = replace(forest, decision=Decision.MARGIN)
    elif forest.decision is Decision.ONE_CLASS:
        tree.forest = replace(forest, labels=np.array(_declared_labels(tree) * 2))
    else:
        return False
    return True


def too_late_warning(node: NodeProto) -> str:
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
