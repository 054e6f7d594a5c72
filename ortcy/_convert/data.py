"""The columns that an importer reads: the user's own, or those that an earlier step computed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from ortcy._convert.inputs import Inputs
from ortcy._convert.net import DOUBLE, FLOAT, STRING, Tensor, concat
from ortcy._dtypes import Array
from ortcy._ir.description import MISSING_TEXT, OTHER_TEXT, Category
from ortcy.errors import ModelError

# The dtype that scikit-learn would have: float32 if these of the user's columns are, or float64.
Precision = frozenset[int] | None
ALWAYS_FLOAT32: Precision = frozenset()
_OWN = -1  # in place of a part's number: the user's own columns
MIXED = -1  # in place of an origin
# The errors of a step that rounds otherwise than the library: always in doubles, or in its data's
# precision. Data in float64 has the first in either case. numpy's float32 functions may be four
# units in the last place off.
DOUBLE_ERROR, FLOAT_ERROR = 2.0**-40, 2.0**-21
_COLUMN = np.dtype(
    [
        ("part", "i4"),
        ("place", "i4"),  # in that part
        ("origin", "i4"),  # the one column of the user's that it follows from
        ("is_verbatim", "?"),  # it has its origin's values, but perhaps for the missing ones
        ("is_filled", "?"),  # it has a value even where its origin has none
        ("is_tame", "?"),  # its values are about 1 or less, so float32 loses little in sums
        # It may differ from the library's by `error` times the sum of its size and `offset`.
        ("error", "f8"),
        ("offset", "f8"),
        ("rounded_in", "i4"),  # which of the inputs' `precisions` that error arose in
    ]
)
_KEPT_BY_MAPS = ("origin", "is_filled", "error", "offset", "rounded_in")


def precision_of(dtype: Any) -> Precision:
    return ALWAYS_FLOAT32 if np.dtype(dtype) == np.float32 else None


@dataclass(frozen=True, eq=False)
class Data:
    inputs: Inputs
    parts: tuple[tuple[Tensor, Precision], ...]
    columns: Array
    is_sparse: bool | None = False  # as the library would hold it; None, if the user's data is
    is_shared: bool = False  # models of other kinds read it too
    names: Sequence[str] = ()  # if the library has any for the result of a pipeline's steps
    sums_exactly: bool = False  # what a model makes of it goes into a step with cliffs

    @classmethod
    def own(cls, inputs: Inputs) -> "Data":
        columns = np.zeros(inputs.count, _COLUMN)
        columns["part"], columns["is_verbatim"] = _OWN, True
        columns["place"] = columns["origin"] = np.arange(inputs.count)
        return cls(inputs, (), columns, is_sparse=hasattr(inputs.sample, "tocsr") or None)

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def origins(self) -> Array:
        return self.columns["origin"]

    @property
    def is_own(self) -> bool:
        """Whether no step has changed any of these columns."""
        return bool((self.columns["part"] == _OWN).all())

    @property
    def is_tame(self) -> bool:
        return bool(self.columns["is_tame"].all())

    @property
    def precision(self) -> Precision:
        parts = self.columns["part"]
        places = frozenset(self.columns["place"][parts == _OWN].tolist())
        for part in np.unique(parts[parts != _OWN]).tolist():
            if (own := self.parts[part][1]) is None:
                return None
            places |= own
        return places

    def of(self, tensor: Tensor, precision: Precision = None, **traits: Any) -> "Data":
        """A step's result, each column of which follows from all of these. See _COLUMN."""
        columns, origins = np.zeros(tensor.width, _COLUMN), np.unique(self.origins)
        columns["place"], columns["is_filled"] = np.arange(tensor.width), True
        columns["origin"] = origins[0] if len(origins) == 1 else MIXED
        for name, value in traits.items():
            columns[name] = value
        return replace(
            self, parts=((tensor, precision),), columns=columns, is_sparse=False, names=()
        )

    def mapped(self, tensor: Tensor, **traits: Any) -> "Data":
        """A step's result that has a column for each of these, and keeps their form."""
        kept = {name: self.columns[name] for name in _KEPT_BY_MAPS}
        return replace(self.of(tensor, self.precision, **kept | traits), is_sparse=self.is_sparse)

    def rounding(self, error: Any) -> dict[str, Any]:
        """The traits of a result that is this far off if these columns come as float32."""
        self.inputs.precisions.append(self.precision)
        return {"error": error, "rounded_in": len(self.inputs.precisions) - 1}

    def select(self, places: Any) -> "Data":
        places = np.asarray(places, np.int64).reshape(-1)
        return replace(self, columns=self.columns[places], names=())

    def replaced(self, places: Sequence[int], results: Tensor) -> "Data":
        """With the columns of `results` at `places`."""
        order = np.arange(self.width)
        order[list(places)] = self.width + np.arange(len(places))
        joined = side_by_side([self, self.select(places).mapped(results)]).select(order)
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

    def unfilled(self, index: int) -> "Data":
        """A column as it was before any imputer."""
        if not self.columns["is_verbatim"][index]:
            return self.select(index)
        return Data.own(self.inputs).select(self.origins[index])

    def element(self, index: int) -> int | None:
        """That of a column which a step has computed."""
        part = self.columns["part"][index]
        return None if part == _OWN else self.parts[part][0].element

    def refuse_missing(self) -> None:
        """Notes which of the user's columns are to blame if a missing value fails a run."""
        open_ = (self.origins != MIXED) & ~self.columns["is_filled"]
        self.inputs.refuses_missing[self.origins[open_]] = True

    def saw(self, dtype: Any) -> None:
        """Notes the dtype that these columns had in training."""
        self.inputs.was_float32[list(self.precision or ())] = dtype == np.float32

    def tensor(self, element: int) -> Tensor:
        """All columns, as FLOAT, DOUBLE or STRING."""
        tensors, parts = [], self.columns["part"]
        for start, end in pairwise([0, *(np.flatnonzero(np.diff(parts)) + 1).tolist(), self.width]):
            places = self.columns["place"][start:end]
            if parts[start] == _OWN:
                tensors.append(self.inputs.request(places, element))
                continue
            tensor, _ = self.parts[parts[start]]
            if (tensor.element == STRING) != (element == STRING):
                raise ModelError(f"{self.label(start)} is read as text and as numbers")
            tensors.append(tensor.take(places).cast(element))
        return concat(tensors)

    def computed(self, function: Callable[[Tensor], Tensor]) -> Tensor:
        """`function` of all columns, in float32 or float64 as scikit-learn would have them.

        It must hold no guard, which would keep both forms in the program.
        """
        if not (precision := self.precision):
            return function(self.tensor(DOUBLE if precision is None else FLOAT))
        narrow = function(self.tensor(FLOAT)).cast(DOUBLE)
        return function(self.tensor(DOUBLE)).replaced(self.inputs.switch(precision), narrow)

    def positions(self, index: int, names: Sequence[Any], **facts: bool) -> Tensor:
        """A column's place among the categories `names`, and `facts` for its description.

        After the n names come: n, missing; n + 1, a code of no category; n + 2, unseen.
        """
        categories = checked_categories(names, self.label(index))
        is_text = not categories or isinstance(categories[0], str)
        self.note(index, categories=categories, **facts)
        stand_ins = [MISSING_TEXT, OTHER_TEXT] if is_text else [np.nan, np.inf]
        column = self.select(index).tensor(STRING if is_text else DOUBLE)
        return column.positions([*categories, *stand_ins])


def side_by_side(pieces: Sequence[Data]) -> Data:
    parts: tuple[tuple[Tensor, Precision], ...] = ()
    columns = [piece.columns.copy() for piece in pieces]
    for piece, own in zip(pieces, columns, strict=True):
        own["part"][own["part"] != _OWN] += len(parts)
        parts += piece.parts
    is_sparse = max((piece.is_sparse for piece in pieces), key=[False, None, True].index)
    return replace(
        pieces[0], parts=parts, columns=np.concatenate(columns), is_sparse=is_sparse, names=()
    )


def checked_categories(names: Sequence[Any], subject: str) -> list[Category]:
    """As text, or as numbers that a double holds exactly."""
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
    """The categories of each category-typed column of a pandas sample, or None."""
    inputs = data.inputs
    frame = inputs.sample
    if not hasattr(frame, "select_dtypes"):
        return None
    # LightGBM stores names with their spaces replaced.
    given = [str(name).replace(" ", "_") for name in frame.columns]
    wanted = [name.replace(" ", "_") for name in inputs.names] or given[: inputs.count]
    if len(wanted) != inputs.count or not set(wanted) <= set(given):
        return None
    kinds = dict(zip(given, frame.dtypes, strict=True))
    return {
        index: kind.categories.tolist()
        for index, kind in enumerate(kinds[wanted[place]] for place in data.origins)
        if kind.name == "category" and data.element(index) is None
    }
