"""The instruction set of a row program. kernels/rows/program.hpp has the same numbers."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._ir.forest import Forest

Opcode = IntEnum(
    "Opcode",
    "LOAD STORE CONSTANT CAST MAP REDUCE BEST ORDER ENCODE LOOKUP TAKE PRODUCT FOREST REQUIRE "
    "SUM NEAREST COUPLE SEARCH HASH "
    "COUNT SPARSE_CAST SPARSE_MAP SPARSE_REDUCE SELECT JOIN EXPAND SPARSE_PRODUCT SYMMETRIC "
    "EMBED TIED_PRODUCT NEIGHBORS WITHIN TALLY SPARSE_BEST VOTES",
    start=0,
)
# What makes a check refuse a row. The last is followed by the index of an input, read in place.
Fault = IntEnum("Fault", "NOT_ZERO ZERO NOT_FINITE NOT_FINITE_INPUT", start=0)
MOST_COLUMNS = 2**24
MOST_ORDERED = 1024
MOST_COUPLED = 256  # classes
HIGHEST_OUTPUT_RANK = 8


class Kind(IntEnum):
    """What a column holds for each row. A code numbers a category."""

    FLOAT = 0
    DOUBLE = 1
    INTEGER = 2
    CODE = 3
    SPARSE = 4  # of the one column that stands for a whole sparse value

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(("float32", "float64", "int64", "int64")[self])


class NotFused(Exception):
    """A node that must stay with onnxruntime. The message is the reason."""


@dataclass(frozen=True)
class Table:
    """A column that follows from one code: `values` for the increasing `keys`, else `default`."""

    code: int
    default: Any
    keys: Array
    values: Array

    def at(self, keys: Array) -> Array:
        """`keys` increase, and include this table's own."""
        values = np.full(len(keys), self.default, self.values.dtype)
        values[np.searchsorted(keys, self.keys)] = self.values
        return values


@dataclass(frozen=True)
class Weights:
    """Of a product. `addends` has, for each code, some categories and a row for each of them."""

    matrix: Array
    bias: Array
    addends: dict[int, tuple[Array, Array]]


@dataclass(eq=False)
class Step:
    """An instruction before it is scheduled, which defines `width` columns from `first` on.

    Where each result has operands of its own, `operands` has a row for each, and results can be
    dropped or moved to a like instruction one by one.
    """

    opcode: Opcode
    kind: Kind
    variant: int
    operands: Array
    width: int
    first: int = 0
    depth: int = 0  # the longest chain of steps that leads to it
    tables: list[Table] = field(default_factory=list)
    weights: Weights | None = None
    forest: Forest | None = None
    ending: Any = None  # of a formula over samples
    shared_table: Array | None = None  # of an embedding; of a lookup, in place of `tables`
    is_plain_sum: bool = False  # of a forest: its one result is the sum of its leaves
    source: str = ""  # the tensor that it loads, or whose whole rows it reads
    edges: list[Array] = field(default_factory=list)  # of a search, for each column
    # What an instruction on sparse values takes from the lists.
    integers: Any = ()
    numbers: list[Array] = field(default_factory=list)
    words: list[int] = field(default_factory=list)  # by their numbers, from the list of texts
    vectorizer: dict[str, Any] | None = None
    sparse: Any = None  # the value that it expands into columns, or that its forest reads
    # Of a check, whose operands are the tested columns. `Builder.require` describes them.
    message: str = ""
    suspects: Array | None = None
    blamed: Array | None = None

    @property
    def is_by_column(self) -> bool:
        return self.operands.ndim == 2

    @property
    def columns(self) -> Array:
        return np.arange(self.first, self.first + self.width)
