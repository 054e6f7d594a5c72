"""A model's last estimator, in the one form that converted and exported models are both put in."""

from dataclasses import dataclass

import numpy as np
from onnx import NodeProto

from ortcy._dtypes import Array
from ortcy._graph.graph import attribute
from ortcy._ir.explained import Explained, damaged
from ortcy._ir.forest import Forest
from ortcy.errors import ModelError

FUSED = (
    "`accelerate` has fused it with the steps around it; give Predictor the model as it was before"
)


def refusal(subject: str, cause: str = "") -> ModelError:
    known = "ortcy explains a sum of trees with constant leaves, or a linear model"
    return ModelError(f"cannot explain {subject}: {cause or known}")


@dataclass(frozen=True)
class Leaves:
    """What a standard node says of each of its leaves, and a `Forest` leaves out."""

    tree_ids: Array
    ids: Array
    covers: Array | None

    @classmethod
    def of(cls, node: NodeProto) -> "Leaves":
        """The node must have been checked."""
        is_leaf = np.isin(attribute(node, "nodes_modes"), [b"LEAF", b"F"])
        tree_ids, ids, covers = (
            np.array(attribute(node, f"nodes_{name}", []))
            for name in ("treeids", "nodeids", "hitrates")
        )
        has_covers = len(covers) == len(ids) and covers[is_leaf].any()
        return cls(tree_ids[is_leaf], ids[is_leaf], covers[is_leaf] if has_covers else None)


@dataclass(frozen=True, kw_only=True)
class Estimator:
    explained: Explained
    forest: Forest | None = None  # or else
    weights: Array | None = None  # [features, targets]
    leaves: Leaves | None = None
    knows_origins: bool = True

    def check(self) -> None:
        """Whether `explained`, which may come from a file, fits the trees or the weights."""
        explained, fits, targets = self.explained, False, 0
        if self.forest is not None:
            columns = len(explained.players or explained.sharers) or explained.feature_count
            fits = bool(self.forest.features.max(initial=0) < columns)
            fits &= explained.tree_count <= self.forest.tree_count
            if self.leaves is not None:
                fits &= bool(np.isin(self.leaves.tree_ids, range(self.forest.tree_count)).all())
            targets = self.forest.target_count
        elif self.weights is not None and self.weights.ndim == 2:
            fits, targets = len(self.weights) == explained.feature_count, self.weights.shape[1]
        if not fits or any(target >= targets for target, _, _ in explained.margins):
            raise damaged("it does not fit the graph")
