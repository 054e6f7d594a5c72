"""A model's last estimator, in the one form that converted and exported models are both put in."""

from dataclasses import dataclass

import numpy as np

from ortcy._dtypes import Array
from ortcy._ir.explained import Explained, damaged
from ortcy._ir.forest import Forest, Leaves
from ortcy.errors import ModelError

FUSED = (
    "`accelerate` has fused it with the steps around it; give Predictor the model as it was before"
)


def refusal(subject: str, cause: str = "") -> ModelError:
    known = "ortcy explains a sum of trees with constant leaves, or a linear model"
    return ModelError(f"cannot explain {subject}: {cause or known}")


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
