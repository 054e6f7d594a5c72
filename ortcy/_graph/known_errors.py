"""The classifiers that onnxruntime mislabels: what goes wrong in each, and its repair."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ortcy._formats import REPAIRED
from ortcy._ir.forest import Decision, Forest, Transform
from ortcy.report import NodeReport


@dataclass
class ReadTrees:
    """A tree node of ai.onnx.ml that has been read and checked."""

    name: str
    forest: Forest
    string_labels: list[bytes]  # if there are any, forest.labels indexes them
    integers: Callable[[str], Any]  # returns the attribute of that name

    def stored_forest(self) -> Forest:
        if not self.string_labels:
            return self.forest
        # A classifier of one class still answers with the indices 0 and 1. onnxruntime aborts on
        # the second; here both mean the only label.
        indices = np.minimum(self.forest.labels, len(self.string_labels) - 1)
        return replace(self.forest, labels=np.array(self.string_labels, object)[indices])


def _declared_labels(tree: ReadTrees) -> list[int]:
    return list(range(len(tree.string_labels)) or tree.integers("classlabels_int64s"))


def _score_range(tree: ReadTrees) -> tuple[float, float]:
    """Bounds on the sum of a classifier with one score, if each leaf has one weight."""
    forest = tree.forest
    weights, owners = forest.leaf_weights, np.array(tree.integers("class_treeids"))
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


def _fault(tree: ReadTrees) -> str:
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


def known_error_warning(tree: ReadTrees, *, label_is_used: bool) -> str:
    """Empty unless the node, read as onnxruntime reads it, can give a wrong label."""
    # With weights for both classes the scores may be wrong too, and a later node may pick by them.
    fault = _fault(tree) if label_is_used or tree.forest.decision is Decision.BOTH_CLASSES else ""
    return fault and (
        f"node '{tree.name}' can give wrong labels, here as in onnxruntime: {fault}; "
        "fix_known_errors=True gives the training library's answers"
    )


def fix_known_error(tree: ReadTrees) -> bool:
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


def repair_and_report(
    tree: ReadTrees, op_type: str, *, fix_known_errors: bool, label_is_used: bool
) -> tuple[NodeReport, bool]:
    """Returns the report of a node that moves to ortcy's kernel, and whether it was repaired."""
    trees, leaves = tree.forest.tree_count, tree.forest.leaf_count
    reason = f"{trees:,} tree{'s' * (trees != 1)}, {leaves:,} {'leaf' if leaves == 1 else 'leaves'}"
    warning = known_error_warning(tree, label_is_used=label_is_used)
    is_repaired = fix_known_errors and fix_known_error(tree)
    if is_repaired and warning:
        reason, warning = f"{reason}; {REPAIRED}", ""
    return NodeReport(tree.name, op_type, True, reason, warning), is_repaired
