"""Finds the wanted columns among a file's own."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from ortcy._values.frames import exported_name


class Lacking(ValueError):
    """These are not the wanted columns. `found` says how near they come."""

    def __init__(self, message: str, found: int) -> None:
        super().__init__(message)
        self.found = found


def loose(name: str) -> str:
    """The same for names that differ in case, in spaces, or as an exporter respells them."""
    return exported_name(" ".join(unicodedata.normalize("NFC", name).split())).casefold()


def find(names: Sequence[str], header: Sequence[str], others: Sequence[str]) -> dict[str, int]:
    """The places of those `names` that are in `header`. `others` are never taken for them."""
    exact: dict[str, list[int]] = {}
    near: dict[str, list[int]] = {}
    rivals: dict[str, set[str]] = {}
    reserved = {*names, *others}
    for place, name in enumerate(header):
        exact.setdefault(name, []).append(place)
        if name not in reserved:  # LightGBM and exporters write an outer space as an underscore
            for spelling in {loose(name), exported_name(name).casefold()}:
                near.setdefault(spelling, []).append(place)
    for name in reserved - exact.keys():
        rivals.setdefault(loose(name), set()).add(name)
    places = {}
    for name in names:
        is_alone = len(rivals.get(loose(name), ())) == 1
        found = exact.get(name) or (near.get(loose(name), []) if is_alone else [])
        if len(found) > 1:
            raise ValueError(
                f"columns {found[0] + 1} and {found[1] + 1} could both be {name!r}; rename one"
            )
        if found:
            places[name] = found[0]
    return places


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
            raise Lacking(f"it lacks the columns {lacking}, which --keep names; {has}", found)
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
