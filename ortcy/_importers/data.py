"""The columns that an importer reads: the user's own, or those that an earlier step computed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.inputs import Inputs
from ortcy._ir.description import MISSING_TEXT, OTHER_TEXT, Category
from ortcy._ir.ops import FLOAT32, FLOAT64, INT64, TEXT, DType
from ortcy._ir.value import Value, concat, encode, lookup
from ortcy.errors import ModelError

# The dtype that scikit-learn would have: float32 if these of the user's columns are, or float64.
Precision = frozenset[int] | None
ALWAYS_FLOAT32: Precision = frozenset()
_RAW = -1  # in place of a part's number: the user's own columns
MIXED = -1  # in place of an origin
# The errors of a step that rounds otherwise than the library: always in doubles, or in its data's
# precision. Data in float64 has the first in either case. numpy's float32 functions may be four
# units in the last place off.
DOUBLE_ERROR, FLOAT_ERROR = 2.0**-40, 2.0**-21
_COLUMN = np.dtype(
    [
        ("part", "i4"),
        ("index", "i4"),  # in that part
        ("origin", "i4"),  # the one column of the user's that it follows from
        ("is_verbatim", "?"),  # it has its origin's values, but perhaps for the missing ones
        ("is_filled", "?"),  # it has a value even where its origin has none
        ("is_finite", "?"),  # whatever the data, as a count of words is
        # It may differ from the library's by `error` times the sum of its size and `offset`.
        ("error", "f8"),
        ("offset", "f8"),
        ("rounded_in", "i4"),  # which of the inputs' `precisions` that error arose in
    ]
)
_KEPT_BY_MAPS = ("origin", "is_filled", "is_finite", "error", "offset", "rounded_in")
_NOT_FINITE = (
    "the library refuses a value that is missing or infinite here; "
    "an earlier step, such as a logarithm, may have made it so"
)
_UNSEEN = "the model never saw this category, and has no answer for it"


def precision_of(dtype: Any) -> Precision:
    return ALWAYS_FLOAT32 if np.dtype(dtype) == np.float32 else None


@dataclass(frozen=True, eq=False)
class Data:
    """A table as one step of a pipeline gets it. Each column lies in one of some values.

    Attributes:
        columns: What is known about each column. `_COLUMN` lists the fields, its traits.
        is_sparse: Whether the library would hold a sparse matrix. None, if the user's data decides.
        is_shared: Whether models of other kinds read the same table.
        names: The library's names for the result of a pipeline's steps, if it has any.
    """

    inputs: Inputs
    parts: tuple[tuple[Value, Precision], ...]
    columns: Array
    is_sparse: bool | None = False
    is_shared: bool = False
    names: Sequence[str] = ()

    @classmethod
    def of_user(cls, inputs: Inputs) -> "Data":
        columns = np.zeros(inputs.count, _COLUMN)
        columns["part"], columns["is_verbatim"] = _RAW, True
        columns["index"] = columns["origin"] = np.arange(inputs.count)
        return cls(inputs, (), columns, is_sparse=hasattr(inputs.sample, "tocsr") or None)

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def origins(self) -> Array:
        return self.columns["origin"]

    @property
    def is_raw(self) -> bool:
        """Whether no step has changed any of these columns."""
        return bool((self.columns["part"] == _RAW).all())

    @property
    def precision(self) -> Precision:
        parts = self.columns["part"]
        deciding = frozenset(self.columns["index"][parts == _RAW].tolist())
        for part in np.unique(parts[parts != _RAW]).tolist():
            if (precision := self.parts[part][1]) is None:
                return None
            deciding |= precision
        return deciding

    def derived(self, result: Value, precision: Precision = None, **traits: Any) -> "Data":
        """Wraps a step's result, each column of which follows from all of these columns."""
        columns, origins = np.zeros(result.width, _COLUMN), np.unique(self.origins)
        columns["index"], columns["is_filled"] = np.arange(result.width), True
        columns["origin"] = origins[0] if len(origins) == 1 else MIXED
        for name, value in traits.items():
            columns[name] = value
        return replace(
            self, parts=((result, precision),), columns=columns, is_sparse=False, names=()
        )

    def mapped(self, result: Value, **traits: Any) -> "Data":
        """Wraps a step's result that has a column for each of these, and keeps their form."""
        kept = {name: self.columns[name] for name in _KEPT_BY_MAPS}
        derived = self.derived(result, self.precision, **kept | traits)
        return replace(derived, is_sparse=self.is_sparse)

    def rounding(self, error: Any) -> dict[str, Any]:
        """Returns the traits of a result that is this far off if these columns come as float32."""
        self.inputs.precisions.append(self.precision)
        return {"error": error, "rounded_in": len(self.inputs.precisions) - 1}

    def select(self, indices: Any) -> "Data":
        indices = np.asarray(indices, np.int64).reshape(-1)
        return replace(self, columns=self.columns[indices], names=())

    def with_columns(self, indices: Sequence[int], results: Value) -> "Data":
        """Replaces the columns at `indices` by those of `results`."""
        order = np.arange(self.width)
        order[list(indices)] = self.width + np.arange(len(indices))
        joined = side_by_side([self, self.select(indices).mapped(results)]).select(order)
        return replace(joined, names=self.names)

    def label(self, index: int) -> str:
        origin = self.origins[index]
        return f"feature {index}" if origin == MIXED else self.inputs.label(origin)

    def note(self, index: int, **facts: Any) -> None:
        """Adds to the description of a column, if it still has the user's own values."""
        if self.columns["is_filled"][index]:
            facts.pop("refuses_missing", None)
        if self.columns["is_verbatim"][index]:
            self.inputs.note(int(self.origins[index]), **facts)

    def note_refuses_missing(self) -> None:
        """Notes which of the user's columns must have a value, since no imputer fills them."""
        is_unfilled = (self.origins != MIXED) & ~self.columns["is_filled"]
        self.inputs.refuses_missing[self.origins[is_unfilled]] = True

    def note_training_dtype(self, dtype: Any) -> None:
        self.inputs.was_float32[list(self.precision or ())] = dtype == np.float32

    def before_imputing(self, index: int) -> "Data":
        """Returns a column as it was before any imputer."""
        if not self.columns["is_verbatim"][index]:
            return self.select(index)
        return Data.of_user(self.inputs).select(self.origins[index])

    def dtype(self, index: int) -> DType | None:
        """Returns the dtype of a column that a step has computed, and None for a raw one."""
        part = self.columns["part"][index]
        return None if part == _RAW else self.parts[part][0].dtype

    def is_computed_text(self, index: int) -> bool:
        dtype = self.dtype(index)
        return dtype is not None and dtype == TEXT

    def values(self, dtype: DType) -> Value:
        """Returns all columns, as float32, float64 or text."""
        pieces, parts = [], self.columns["part"]
        for start, end in pairwise([0, *(np.flatnonzero(np.diff(parts)) + 1).tolist(), self.width]):
            indices = self.columns["index"][start:end]
            if parts[start] == _RAW:
                pieces.append(self.inputs.request(indices, dtype))
                continue
            part, _ = self.parts[parts[start]]
            if (part.dtype == TEXT) != (dtype == TEXT):
                raise ModelError(f"{self.label(start)} is read as text and as numbers")
            pieces.append(part[:, indices].astype(dtype))
        return concat(pieces)

    def compute(self, function: Callable[[Value], Value] = lambda x: x) -> Value:
        """Applies `function` to all columns, in float32 or float64 as scikit-learn has them."""
        if not (precision := self.precision):
            return function(self.values(FLOAT64 if precision is None else FLOAT32))
        narrow, wide = function(self.values(FLOAT32)), function(self.values(FLOAT64))
        return np.where(self.inputs.switch(precision), narrow.astype(FLOAT64), wide)

    def require(self, holds: Value, reason: str) -> None:
        """Refuses each row in which `holds` is false. It may have a column for each of these."""
        origins = self.origins if holds.width == self.width else self.derived(holds).origins
        check = Value("require", holds, columns=origins.astype(INT64), reason=reason)
        self.inputs.checks.append(check)

    def require_finite(self, x: Value, witness: Value | None = None) -> None:
        """Refuses each row in which `x`, which holds these columns, is missing or infinite.

        A `witness` is a result that any such value spoils, and that is cheaper to test.
        """
        self.note_refuses_missing()
        if len(doubtful := np.flatnonzero(~self.columns["is_finite"])):
            tested = [x[:, doubtful]] if witness is None else [witness, x[:, doubtful]]
            origins = self.origins[doubtful].astype(INT64)
            self.inputs.checks.append(
                Value("require", *tested, columns=origins, reason=_NOT_FINITE)
            )

    def finite_values(self, dtype: DType) -> Value:
        """Returns all columns, and refuses each row in which one is missing or infinite."""
        self.require_finite(x := self.values(dtype))
        return x

    def look_up_category(
        self, index: int, names: Sequence[Any], table: Array, **facts: bool
    ) -> Value:
        """Returns the table's entry for the category in one column.

        After an entry for each of `names` come those for a missing value, for a code of no
        category, and for an unseen category. What the table has no entry for is refused. `facts` go
        into the column's description.
        """
        categories = checked_categories(names, self.label(index))
        is_text = not categories or isinstance(categories[0], str)
        refuses_unseen = len(table) < len(names) + 3
        self.note(index, categories=categories, refuses_unseen=refuses_unseen, **facts)
        column = self.select(index)
        stand_ins = [MISSING_TEXT, OTHER_TEXT] if is_text else [np.nan, np.inf]
        indices = encode(column.values(TEXT if is_text else FLOAT64), [*categories, *stand_ins])
        if refuses_unseen:
            column.require(indices < len(table), _UNSEEN)
        return lookup(indices, table)


def side_by_side(pieces: Sequence[Data]) -> Data:
    parts: list[tuple[Value, Precision]] = []
    columns = [piece.columns.copy() for piece in pieces]
    for piece, renumbered in zip(pieces, columns, strict=True):
        renumbered["part"][renumbered["part"] != _RAW] += len(parts)
        parts += piece.parts
    is_sparse = max((piece.is_sparse for piece in pieces), key=[False, None, True].index)
    joined = np.concatenate(columns)
    return replace(pieces[0], parts=tuple(parts), columns=joined, is_sparse=is_sparse, names=())


def checked_categories(names: Sequence[Any], subject: str) -> list[Category]:
    """Returns the names as text, or as numbers that a double holds exactly."""
    names = [name.item() if isinstance(name, np.generic) else name for name in names]
    if len(set(names)) < len(names) or {MISSING_TEXT, OTHER_TEXT} & set(names):
        raise ModelError(f"{subject} has a category twice, or one that ortcy keeps for itself")
    if all(isinstance(name, str) for name in names):
        return [str(name) for name in names]
    for name in names:
        is_exact = isinstance(name, int) and abs(name) < 2**53
        if not (is_exact or (isinstance(name, float) and np.isfinite(name))):
            raise ModelError(
                f"{subject} has the category {name!r:.80}, but a column's categories must be all "
                "text, or all finite numbers below 2^53; convert them to text before training"
            )
    return [int(name) if isinstance(name, bool) else name for name in names]


def sampled_categories(data: Data) -> dict[int, list[Any]] | None:
    """Returns the categories of each category-typed column of a pandas sample, or None."""
    inputs = data.inputs
    frame = inputs.sample
    if not hasattr(frame, "select_dtypes"):
        return None
    # LightGBM stores names with their spaces replaced.
    sampled = [str(name).replace(" ", "_") for name in frame.columns]
    wanted = [name.replace(" ", "_") for name in inputs.names] or sampled[: inputs.count]
    if len(wanted) != inputs.count or not set(wanted) <= set(sampled):
        return None
    dtypes = dict(zip(sampled, frame.dtypes, strict=True))
    return {
        index: dtype.categories.tolist()
        for index, dtype in enumerate(dtypes[wanted[origin]] for origin in data.origins)
        if dtype.name == "category" and data.dtype(index) is None
    }
