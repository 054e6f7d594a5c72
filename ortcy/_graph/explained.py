"""Where a converted model's last estimator lies in its graph. See docs/formats.md.

It is apart from the description, for only explanations read it.
"""

import json
from dataclasses import dataclass, field

EXPLAINED_KEY = "ortcy.explained"
_FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Explained:
    """The estimator reads *features*, which lead to the columns of the tensor `input`.

    Shapley values are computed among *players*. An empty list below maps each thing to itself.
    """

    input: str
    trees: str = ""  # the output of the tree node; or else
    weights: str = ""  # the initializer that `input` is multiplied by
    tree_count: int = 0  # of the library's own trees, which have the ids below this
    # For each of the margins: the target that it is made of, a factor, and an addend.
    margins: list[tuple[int, float, float]]
    players: list[int] = field(default_factory=list)  # for each column of `input`
    sharers: list[list[int]] = field(default_factory=list)  # each player's features, in equal parts
    feature_count: int = 0
    origins: list[int] = field(default_factory=list)  # each feature's input column, or -1
    names: list[str] = field(default_factory=list)  # of the features

    def as_text(self) -> str:
        entries = {name: value for name, value in vars(self).items() if value}
        return json.dumps({"format": _FORMAT, **entries}, separators=(",", ":"))

    @classmethod
    def from_text(cls, text: str) -> "Explained":
        """Raises ValueError or TypeError for a damaged one."""
        entries = dict(json.loads(text))
        if (number := entries.pop("format", None)) != _FORMAT:
            raise ValueError(f"it is in format {number}; upgrade ortcy")
        return cls(**entries)
