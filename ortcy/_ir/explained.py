"""Where a converted model's last estimator lies in its graph. See FORMAT.md.

It is apart from the description, for only explanations read it.
"""

import json
from dataclasses import dataclass, field, replace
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


def unexplained(subject: str, cause: str = "") -> ModelError:
    """Return the error for a kind of model that ortcy cannot explain."""
    cause = cause or "it is not made of sums of trees with constant leaves and linear models alone"
    return ModelError(
        f"cannot explain {subject}: {cause}. The shap package estimates values for any model, as "
        "in shap.Explainer(predictor.predict, background)"
    )


def _are_within(values: Any, low: int, high: int) -> bool:
    return type(values) is list and all(type(x) is int and low <= x < high for x in values)


@dataclass(frozen=True)
class Lineage:
    """Where the columns come from that a model's last compiled steps read.

    Attributes:
        user_names: The names of the user's own columns.
        names: The name of each column that the steps read.
        origins: The user's column behind each, or -1 if a step in Python hides that.
    """

    user_names: list[str]
    names: list[str]
    origins: list[int]

    @classmethod
    def direct(cls, names: list[str], count: int) -> "Lineage":
        """Return the lineage of the user's own columns, whose names may be unknown."""
        names = list(map(str, names)) or [f"x{index}" for index in range(count)]
        return cls(names, names, list(range(count)))


@dataclass(frozen=True, kw_only=True)
class Explained:
    """The estimator reads *features*, which lead to the columns of the tensor `input`.

    Shapley values are computed among *players*. An empty list below maps each thing to itself.
    """

    refused: str = ""  # what the model is, if it is not one such estimator
    members: list["Explained"] = field(default_factory=list)  # a stored wrapper's estimators
    averages_members: bool = False  # a wrapper's margins are the means of its members' margins
    meaning: str = ""  # what the margins are, unless one of the model's methods gives them
    output: str = ""  # a stored member's result
    is_centered: bool = False  # a linear model's features have the mean 0 in training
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

    def _entries(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value}

    def as_text(self) -> str:
        entries = {"format": _FORMAT, **self._entries()}
        return json.dumps(entries, separators=(",", ":"), default=Explained._entries)

    @classmethod
    def _from_entries(cls, entries: dict[str, Any]) -> "Explained":
        record = cls(**{key: entries[key] for key in entries.keys() & cls.__dataclass_fields__})
        return replace(record, members=[cls._from_entries(dict(x)) for x in record.members])  # type: ignore[call-overload]

    def _is_consistent(self, column_count: int) -> bool:
        count = self.feature_count
        texts = [self.input, self.trees, self.weights, self.output, self.meaning, *self.names]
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
            record = cls._from_entries(entries)
            estimators = record.members if record.refused else [record]
            if number == _FORMAT and all(x._is_consistent(column_count) for x in estimators):
                return record
        except (ValueError, TypeError, RecursionError) as error:
            raise damaged(str(error)) from None
        if type(number) is int and number > _FORMAT:
            raise ModelError(
                f"the model's metadata {EXPLAINED_KEY!r} is in format {number}, and this ortcy "
                f"reads formats up to {_FORMAT}; upgrade ortcy"
            )
        raise damaged("its entries do not agree")
