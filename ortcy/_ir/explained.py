"""Where a converted model's last estimator lies in its graph. See FORMAT.md.

It is apart from the description, for only explanations read it.
"""

import json
from dataclasses import dataclass, field
from typing import Any

from ortcy.errors import ModelError

EXPLAINED_KEY = "ortcy.explained"
_FORMAT = 1
_MOST_FEATURES = 2**28

Margin = tuple[int, float, float]  # the target that it is made of, a factor, and an addend


def damaged(cause: str) -> ModelError:
    return ModelError(
        f"the model's metadata {EXPLAINED_KEY!r} is damaged: {cause}; convert the original again"
    )


def _are_within(values: Any, low: int, high: int) -> bool:
    return type(values) is list and all(type(x) is int and low <= x < high for x in values)


@dataclass(frozen=True, kw_only=True)
class Explained:
    """The estimator reads *features*, which lead to the columns of the tensor `input`.

    Shapley values are computed among *players*. An empty list below maps each thing to itself.
    """

    refused: str = ""  # what the estimator is, if it cannot be explained; then nothing follows
    input: str = ""
    trees: str = ""  # the output of the tree node; or else
    weights: str = ""  # the initializer that `input` is multiplied by
    tree_count: int = 0  # of the library's own trees, which have the ids below this
    margins: list[Margin] = field(default_factory=list)
    players: list[int] = field(default_factory=list)  # for each column of `input`
    sharers: list[list[int]] = field(default_factory=list)  # each player's features, in equal parts
    feature_count: int = 0
    origins: list[int] = field(default_factory=list)  # each feature's input column, or -1
    names: list[str] = field(default_factory=list)  # of the features
    booster: str = ""  # its library, if it takes offsets
    round_size: int = 0  # the trees of each round, if it can stop at a round
    averages: bool = False  # its answers follow from the margins divided by the number of rounds
    starts: list[float] = field(
        default_factory=list
    )  # the part of the addends that offsets replace

    def as_text(self) -> str:
        entries = {name: value for name, value in vars(self).items() if value}
        return json.dumps({"format": _FORMAT, **entries}, separators=(",", ":"))

    def _is_consistent(self, column_count: int) -> bool:
        count = self.feature_count
        texts = [self.input, self.trees, self.weights, *self.names]
        return (
            all(type(text) is str for text in texts)
            and _are_within([count - 1, self.tree_count, self.round_size], 0, _MOST_FEATURES)
            and _are_within([target for target, _, _ in self.margins], 0, _MOST_FEATURES)
            and {type(x) for margin in self.margins for x in margin} in ({int}, {int, float})
            and _are_within(self.players, 0, len(self.sharers) or count)
            and all(own and _are_within(own, 0, count) for own in self.sharers)
            and _are_within(self.origins, -1, column_count)
            and (len(self.origins) or column_count) == count
            and type(self.names) is list
            and [type(start) for start in self.starts] in ([], [float])
            and len(self.names) in (0, count)
        )

    @classmethod
    def from_text(cls, text: str, column_count: int) -> "Explained":
        """`column_count` is the number of the user's columns. Unknown keys are skipped."""
        try:
            entries = dict(json.loads(text))
            number = entries.get("format")
            found = cls(**{key: entries[key] for key in entries.keys() & cls.__dataclass_fields__})
            if number == _FORMAT and (found.refused or found._is_consistent(column_count)):
                return found
        except (ValueError, TypeError, RecursionError) as error:
            raise damaged(str(error)) from None
        if type(number) is int and number > _FORMAT:
            raise ModelError(
                f"the model's metadata {EXPLAINED_KEY!r} is in format {number}, and this ortcy "
                f"reads formats up to {_FORMAT}; upgrade ortcy"
            )
        raise damaged("its entries do not agree")
