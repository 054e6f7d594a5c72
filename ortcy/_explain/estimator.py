"""A sum of trees or a linear model, in the one form that converted and exported ones are put in."""

from dataclasses import dataclass

import numpy as np

from ortcy._dtypes import Array
from ortcy._ir.explained import Explained, damaged
from ortcy._ir.forest import Forest, Leaves
from ortcy._ir.value import Value
from ortcy.errors import ModelError

FUSED = (
    "`accelerate` has fused it with the steps around it; give Predictor the model as it was before"
)


def refusal(subject: str, cause: str = "") -> ModelError:
    """Return the error for an ONNX graph that cannot be read back as a program."""
    known = "of an ONNX graph, ortcy explains one tree or linear node; pass the trained model"
    return ModelError(f"cannot explain {subject}: {cause or known}")


@dataclass(frozen=True, eq=False, kw_only=True)
class Estimator:
    explained: Explained
    forest: Forest | None = None  # or else
    weights: Array | None = None  # [features, targets]
    leaves: Leaves | None = None
    knows_origins: bool = True
    value: Value | None = None  # its `forest` or `product`, if it lies in a program

    @classmethod
    def of(cls, value: Value, explained: Explained) -> "Estimator":
        forest, weights = (value.attributes.get(name) for name in ("forest", "weights"))
        leaves = forest.leaves if forest else None
        return cls(explained=explained, forest=forest, weights=weights, leaves=leaves, value=value)

    @property
    def features(self) -> Array:
        """The features that it has a weight or a branch for, or could have."""
        explained = self.explained
        is_partial = self.weights is not None and explained.players
        return np.array(explained.players) if is_partial else np.arange(explained.feature_count)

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
            fits = len(self.weights) == len(self.features) and not explained.sharers
            targets = self.weights.shape[1]
        if not fits or any(target >= targets for target, _, _ in explained.margins):
            raise damaged("it does not fit the graph")
