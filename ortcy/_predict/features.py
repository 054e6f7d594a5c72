"""The columns that a model reads, and where a caller's names put them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._ir.description import Column, Description, damaged
from ortcy._values.frames import exported_name
from ortcy.errors import InputError
from ortcy.metadata import NodeArg

DTYPES: dict[str, np.dtype[Any]] = {
    "tensor(float)": np.dtype(np.float32),
    "tensor(double)": np.dtype(np.float64),
    "tensor(string)": np.dtype(object),
}
# What a library or an exporter may have made of a column's name.
_SPELLINGS: tuple[Callable[[Any], Any], ...] = (
    lambda name: name,
    str,
    lambda name: str(name).replace(" ", "_"),
    lambda name: " ".join(map(str, name)) if isinstance(name, tuple) else name,
    exported_name,
)


@dataclass(frozen=True)
class Features:
    """A converted model's inputs: one matrix of all columns, or one input for each that it uses."""

    description: Description
    dtypes: list[np.dtype[Any]]  # of the inputs
    own_inputs: list[Column] = field(default_factory=list)  # in their order; none for a matrix

    @classmethod
    def of(cls, description: Description, inputs: Sequence[NodeArg]) -> "Features":
        by_input = {column.input: column for column in description.columns if column.input}
        widths = [[1]] * len(by_input) or [[description.feature_count]]
        are_named = not by_input or by_input.keys() == {port.name for port in inputs}
        are_typed = all(port.type in DTYPES for port in inputs)
        if not (are_named and are_typed) or [port.shape[1:] for port in inputs] != widths:
            raise damaged("its columns are not the graph's inputs")
        own_inputs = [by_input[port.name] for port in inputs] if by_input else []
        return cls(description, [DTYPES[port.type] for port in inputs], own_inputs)

    @property
    def count(self) -> int:
        return self.description.feature_count

    @cached_property
    def used(self) -> Sequence[int]:
        """The places of the columns that the inputs take, in their order."""
        return [column.place for column in self.own_inputs] or range(self.count)

    @cached_property
    def used_names(self) -> list[str]:
        names = self.description.feature_names
        return [names[place] for place in self.used] if names else []

    def dtype(self, index: int) -> np.dtype[Any]:
        """That of the used column at `index`."""
        return self.dtypes[index if self.own_inputs else 0]

    def takes_all_of(self, matrix: Array) -> bool:
        """False if some column of the matrix has to be looked at."""
        refuses_unseen, refuses_missing = self._refusals
        return not refuses_unseen and (not refuses_missing or bool(np.isfinite(matrix).all()))

    @cached_property
    def _refusals(self) -> tuple[bool, bool]:
        columns = self.description.columns
        refuses_missing = self.description.refuses_missing or any(
            c.refuses_missing for c in columns
        )
        return any(c.refuses_unseen for c in columns), refuses_missing

    def column(self, place: int) -> Column:
        column = self._columns.get(place) or Column(place=place)
        return replace(column, refuses_missing=True) if self.description.refuses_missing else column

    @cached_property
    def _columns(self) -> dict[int, Column]:
        return {column.place: column for column in self.description.columns}

    def label(self, place: int) -> str:
        names = self.description.feature_names
        return f"column {names[place]!r}" if names else f"column {place}"

    def check_width(self, width: int, holder: str) -> None:
        if width != self.count:
            unnamed = "" if self.used_names else ", which have no names and so go by position"
            raise InputError(
                f"{holder} has {width} columns, and the model takes {self.count}{unnamed}"
            )

    def places_in(self, given: Sequence[Any], holder: str) -> list[int]:
        """Where each used column is among the names `given`."""
        if not self.used_names:
            self.check_width(len(given), holder)
            return list(self.used)
        found: dict[str, int] = {}
        missing, all_names = set(self.used_names), set(self.description.feature_names)
        others = list(enumerate(given))
        for spell in _SPELLINGS:
            for place, name in others:
                if (spelt := spell(name)) in missing and found.setdefault(spelt, place) != place:
                    raise InputError(f"{holder} has the column {spelt!r} twice")
            if not (missing := missing - found.keys()):
                return [found[name] for name in self.used_names]
            others = [(place, name) for place, name in others if spell(name) not in all_names]
        lacking = [name for name in self.used_names if name in missing]
        raise InputError(
            f"{holder} lacks the columns {lacking!r:.500}, which the model needs; it has "
            f"{list(given)!r:.500}. For a missing value, pass None"
        )
