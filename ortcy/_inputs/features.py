"""The columns that a model reads, and which of its inputs takes each."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ortcy._inputs.names import match_columns
from ortcy._ir.description import Column, Description, damaged
from ortcy.errors import InputError
from ortcy.metadata import NodeArg

_DTYPES: dict[str, np.dtype[Any]] = {
    "tensor(float)": np.dtype(np.float32),
    "tensor(double)": np.dtype(np.float64),
    "tensor(string)": np.dtype(object),
}


@dataclass(frozen=True)
class Features:
    """A model's inputs: one matrix of all columns, or one input for each column that it uses."""

    description: Description
    dtypes: list[np.dtype[Any]]  # of the inputs
    own_inputs: list[Column] = field(default_factory=list)  # in their order; none for a matrix
    is_export: bool = False

    @classmethod
    def of(cls, description: Description, inputs: Sequence[NodeArg]) -> "Features":
        """Returns those of a converted model. Raises ModelError if its inputs are others."""
        by_input = {column.input: column for column in description.columns if column.input}
        widths = [[1]] * len(by_input) or [[description.feature_count]]
        are_named = not by_input or by_input.keys() == {port.name for port in inputs}
        are_typed = all(port.type in _DTYPES for port in inputs)
        if not (are_named and are_typed) or [port.shape[1:] for port in inputs] != widths:
            raise damaged("its columns are not the graph's inputs")
        own_inputs = [by_input[port.name] for port in inputs] if by_input else []
        return cls(description, [_DTYPES[port.type] for port in inputs], own_inputs)

    @classmethod
    def of_export(cls, names: list[str], dtypes: list[np.dtype[Any]]) -> "Features":
        """Returns those of an export whose every input is one column. ONNX has no missing text."""
        columns = [
            Column(place=index, input=name, refuses_missing=dtype.kind == "O")
            for index, (name, dtype) in enumerate(zip(names, dtypes, strict=True))
        ]
        description = Description(feature_count=len(names), feature_names=names, columns=columns)
        return cls(description, dtypes, columns, is_export=True)

    @property
    def count(self) -> int:
        return self.description.feature_count

    @cached_property
    def sources(self) -> Sequence[int]:
        """The index of the column that each input is read from, or all columns for a matrix."""
        return [column.place for column in self.own_inputs] or range(self.count)

    @cached_property
    def used(self) -> Sequence[int]:
        """The same, with each column once."""
        return list(dict.fromkeys(self.sources)) if self.own_inputs else self.sources

    @cached_property
    def used_names(self) -> list[str]:
        names = self.description.feature_names
        return [names[index] for index in self.used] if names else []

    def dtype(self, position: int) -> np.dtype[Any]:
        """Returns the dtype that the column at this position in `used` has in JSON or a file."""
        return self._dtypes[self.used[position]] if self.own_inputs else self.dtypes[0]

    @cached_property
    def _dtypes(self) -> dict[int, np.dtype[Any]]:
        dtypes: dict[int, np.dtype[Any]] = {}
        for column, dtype in zip(self.own_inputs, self.dtypes, strict=True):
            if column.is_prepared:
                is_text = column.dates or column.function.takes_text
                dtype = dtypes.get(column.place, np.dtype(object if is_text else float))
            dtypes[column.place] = dtype
        return dtypes

    def column(self, index: int) -> Column:
        column = self._columns.get(index) or Column(place=index)
        return replace(column, refuses_missing=True) if self.description.refuses_missing else column

    @cached_property
    def _columns(self) -> dict[int, Column]:
        """An input that takes the column as it is says more about it than a prepared one."""
        columns = sorted(self.description.columns, key=lambda x: (bool(x.input), not x.is_prepared))
        return {column.place: column for column in columns}

    def label(self, index: int) -> str | int:
        """Returns what an InputError calls the column at this index."""
        names = self.description.feature_names
        return names[index] if names else index

    def check_width(self, width: int, holder: str) -> None:
        if width != self.count:
            order = (
                f": {self.description.feature_names!r:.500}"
                if self.used_names
                else ", which have no names and so go by position"
            )
            raise InputError(
                f"{holder} has {width} columns, and the model takes {self.count}{order}"
            )

    def indices_in(self, names: Sequence[Any], holder: str) -> list[int]:
        """Returns the index of each used column among a frame's `names`, or raises InputError."""
        if nameless := [self.label(c.place) for c in self.description.columns if c.needs_codes]:
            raise InputError(
                f"XGBoost before 3.1 kept no names for the categories of {nameless!r:.500}, so "
                f"the values in {holder} could be names or codes. Open the model with a sample, a "
                "pandas frame with the training frame's dtypes, or pass an array of codes",
                column=nameless[0],
            )
        if not self.used_names:
            self.check_width(len(names), holder)
            return list(self.used)
        return match_columns(names, self.used_names, holder, self.description.feature_names)
