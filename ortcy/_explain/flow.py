"""Follows the columns of a program's values back to what they are computed from."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from ortcy._dtypes import Array
from ortcy._ir.ops import ELEMENTWISE
from ortcy._ir.value import Value, in_order

# Each column of their argument gives a run of columns of their result.
_BY_COLUMN = ("cast", "encode", "hash", "lookup", "one_hot", "searchsorted")


def _columns_read(value: Value, columns: Array) -> Iterator[tuple[Value, Array]]:
    """Yield each argument of a value, with its columns that these columns depend on."""
    first = 0
    for argument in value.arguments:
        if value.op == "take":
            yield argument, value.attributes["indices"][columns]
        elif value.op == "concat":
            yield argument, columns[(columns >= first) & (columns < first + argument.width)] - first
            first += argument.width
        elif value.op in ELEMENTWISE or value.op in _BY_COLUMN:
            yield argument, columns // (value.width // argument.width)
        else:
            yield argument, np.arange(argument.width)


@dataclass(frozen=True)
class Flow:
    """A way of reading a program. Where a step has two precisions, it follows float64.

    Attributes:
        stops: The values that are not looked into.
        stand_ins: For some values, another that computes the same.
    """

    stops: Collection[Value] = frozenset()
    stand_ins: dict[Value, Value] = field(default_factory=dict)

    def stand_in(self, value: Value) -> Value | None:
        if value.op == "where" and value.arguments[0].op == "switch":
            return value.arguments[2]
        return self.stand_ins.get(value)

    def arguments(self, value: Value) -> Sequence[Value]:
        if value in self.stops:
            return ()
        return value.arguments if (stand_in := self.stand_in(value)) is None else [stand_in]

    def sources(self, value: Value, columns: Array | None = None) -> dict[Value, Array]:
        """Return the inputs and the stops that some columns depend on, each with its columns."""
        needed = {value: [np.arange(value.width) if columns is None else columns]}
        sources = {}
        for part in reversed(in_order([value], self.arguments)):
            if part not in needed or not len(indices := np.unique(np.concatenate(needed[part]))):
                continue
            if part in self.stops or part.op == "input":
                sources[part] = indices
            elif (stand_in := self.stand_in(part)) is not None:
                needed.setdefault(stand_in, []).append(indices)
            else:
                for argument, read in _columns_read(part, indices):
                    needed.setdefault(argument, []).append(read)
        return sources
