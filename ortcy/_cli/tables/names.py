"""Finds the wanted columns among a file's own."""

from collections.abc import Sequence
from dataclasses import dataclass

from ortcy._inputs.names import find_columns


class Lacking(ValueError):
    """These are not the wanted columns. `found` says how near they come."""

    def __init__(self, message: str, found: int) -> None:
        super().__init__(message)
        self.found = found


def find(names: Sequence[str], header: Sequence[str], others: Sequence[str]) -> dict[str, int]:
    """The indices of those `names` that are in `header`. `others` are never taken for them."""
    matches = find_columns(header, names, others, loosely=True)
    for name, (first, *rest) in matches.items():
        if rest:
            raise ValueError(
                f"columns {first + 1} and {rest[0] + 1} could both be {name!r}; rename one"
            )
    return {name: indices[0] for name, indices in matches.items()}


@dataclass(frozen=True)
class Places:
    features: list[int]
    kept: list[int]
    all: list[int]  # the features, and then the kept columns


@dataclass(frozen=True)
class Wanted:
    """The columns to read. Without `names`, the features are all columns that are not kept."""

    names: list[str]
    count: int  # of the features; 0 if any number will do
    kept: list[str]
    unread: list[str]  # the model's other columns

    def places_in(self, header: Sequence[str]) -> Places:
        features, kept = find(self.names, header, self.unread), find(self.kept, header, [])
        found, has = len(features) + len(kept), f"it has {list(header)!r:.500}"
        if lacking := [name for name in self.names if name not in features]:
            advice = "" if found else "; see --features, --from, --delimiter and --encoding"
            message = f"it lacks the columns {lacking!r:.500}, which the model needs; {has}"
            raise Lacking(message + advice, found)
        if lacking := [name for name in self.kept if name not in kept]:
            raise Lacking(
                f"it lacks the columns {lacking}, which --keep or --offset names; {has}", found
            )
        others = (i for i, name in enumerate(header) if name.strip() and i not in kept.values())
        places = [features[name] for name in self.names] or list(others)
        if not places or len(places) != (self.count or len(places)):
            raise Lacking(
                f"the model takes {self.count or 'its'} columns by position, and the file has "
                f"{len(places)} besides the kept ones; name them in order with --features; {has}",
                found + len(places),
            )
        copied = [kept[name] for name in self.kept]
        return Places(places, copied, places + copied)
