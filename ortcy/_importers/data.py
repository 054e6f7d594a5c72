"""The columns that an importer reads: the user's own, or those that an earlier step computed."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers import observing
from ortcy._importers.curves import Curve, Path
from ortcy._importers.errors import NeedsPython
from ortcy._importers.inputs import Inputs, Kept, LikeBatch
from ortcy._ir.description import ANY_DATES, MISSING_TEXT, OTHER_TEXT, Category, Column
from ortcy._ir.ops import FLOAT32, FLOAT64, INT64, TEXT, DType
from ortcy._ir.value import Value, concat, encode, in_order, lookup
from ortcy.errors import ModelError

# The dtype that scikit-learn would have: float32 if these of the user's columns are, or float64.
Precision = frozenset[int] | None
ALWAYS_FLOAT32: Precision = frozenset()
_RAW = -1  # in place of a part's number: the user's own columns
MIXED = -1  # in place of an origin
_COLUMN = np.dtype(
    [
        ("part", "i4"),
        ("index", "i4"),  # in that part
        ("origin", "i4"),  # the one column of the user's that it follows from
        ("is_verbatim", "?"),  # it has its origin's values, but perhaps for the missing ones
        ("is_filled", "?"),  # it has a value even where its origin has none
        ("is_finite", "?"),  # whatever the data, as a count of words is
        ("is_date", "?"),  # a step has computed dates, which it holds as microseconds
        ("may_be_int32", "?"),  # pandas holds it so, unless some row of the batch is missing
        ("may_be_boolean", "?"),  # a step has computed it in its origin's dtype, whatever that is
        ("is_float32", "?"),  # as the step that reads it was observed to compute
        # Each of the rest is 0, or an index into the list of that name in Inputs.
        (
            "rounding",
            "i4",
        ),  # the step, and its precision, that may round otherwise than the library
        ("curve", "i4"),  # the monotone step that it comes out of, and
        ("curve_index", "i4"),  # which of that step's columns it is
        (
            "pattern",
            "i4",
        ),  # in a sparse matrix: a value that is 0 just where no entry is stored, and
        ("pattern_index", "i4"),  # its column
    ]
)
_KEPT_BY_MAPS: tuple[str, ...] = ("origin", "is_filled", "is_finite", "is_float32", "rounding")
_KEPT_BY_MAPS += ("may_be_int32", "pattern", "pattern_index")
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
        step: The step that is being imported.
        probe: A few rows of this table, in the very container that the library has. Or None.
        is_observed: Whether the trait `is_float32` holds what the step did with such a probe.
            A stored file, which serves both precisions, follows `parts` instead.
        is_private: Whether no other step would notice if this one changed the table in place.
        is_joined_by_index: Whether pandas may match the step's rows with others by their index.
        is_vector: Whether the one column is a Series, where no probe shows that.
        labels: Likewise, the names of the columns if the library has a frame here and no array.
    """

    inputs: Inputs
    parts: tuple[tuple[Value, Precision], ...]
    columns: Array
    is_sparse: bool | None = False
    is_shared: bool = False
    names: Sequence[str] = ()
    step: Any = None
    probe: Any = None
    is_observed: bool = False
    is_private: bool = False
    is_joined_by_index: bool = True
    is_vector: bool = False
    labels: Sequence[Any] = ()

    @classmethod
    def of_user(cls, inputs: Inputs) -> "Data":
        columns = np.zeros(inputs.count, _COLUMN)
        columns["part"], columns["is_verbatim"] = _RAW, True
        columns["index"] = columns["origin"] = np.arange(inputs.count)
        return cls(inputs, (), columns, is_sparse=inputs.is_sparse, labels=inputs.names)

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
    def is_rounded(self) -> Array:
        """Whether each column may differ from the library's in its last bits."""
        return self.columns["rounding"] > 0

    @property
    def precision(self) -> Precision:
        if self.is_observed:
            return ALWAYS_FLOAT32 if self.columns["is_float32"].all() else None
        parts = self.columns["part"]
        deciding = frozenset(self.columns["index"][parts == _RAW].tolist())
        for part in np.unique(parts[parts != _RAW]).tolist():
            if (precision := self.parts[part][1]) is None:
                return None
            deciding |= precision
        return deciding

    def observed(self, is_float32: Any, is_sparse: bool) -> "Data":
        """Notes whether the step computes each column, or all, in float32."""
        columns = self.columns.copy()
        columns["is_float32"] = is_float32
        return replace(self, columns=columns, is_sparse=is_sparse, is_observed=True)

    def as_passed_on(self) -> "Data":
        """Gives the columns the dtypes that they have in the probe, if there is one."""
        if self.probe is None:
            return self
        return self.observed(
            np.array(observing.dtype_names(self.probe)) == "float32", bool(self.is_sparse)
        )

    def remember(self, key: Hashable, make: Callable[[], Kept]) -> Kept:
        """Returns what `make` gave for this step in an earlier import, or else calls it."""
        return self.inputs.memory.recall(self.step, key, make)

    def dtypes_seen_before(self, dtypes: Sequence[Any]) -> Sequence[Any]:
        """Notes these columns' dtypes, and returns those that an import with a probe noted here.

        A program holds booleans and integers as floats, so only a probe shows a step's dtypes.
        """
        noted = self.inputs.noted_dtypes.setdefault(id(self.step), [])
        known = self.inputs.known_dtypes.get(id(self.step), [])[len(noted) :]
        noted.append(dtypes)
        return known[0] if known and len(known[0]) == self.width else ()

    def supplied_by(self, step: Any) -> "Data":
        """Returns the columns in which the result of a step in Python comes in."""
        columns = Data.of_user(self.inputs).select(self.inputs.supplied[id(step)])
        if self.probe is None:
            return replace(columns, is_sparse=False)
        probe = step.transform(self.probe)
        self.inputs.may_hold_none[columns.origins] = observing.holds_none(probe)
        return replace(columns, probe=probe, is_sparse=False)

    def rounding(self, index: int) -> tuple[Any, Precision]:
        """Returns the step that has rounded a column, and the precision in which it did."""
        step, precision = self.inputs.roundings[self.columns["rounding"][index]]
        return step, precision

    def _roundings(self, earlier: Array, precision: Precision, is_exact: bool) -> Array:
        """Returns the trait `rounding` after this step. The coarser of two roundings counts."""
        roundings = self.inputs.roundings
        is_coarse = np.array([rounded_in is not None for _, rounded_in in roundings])[earlier]
        is_new = ~is_coarse & np.where(earlier > 0, precision is not None, not is_exact)
        if is_new.any():
            roundings.append((self.step, precision))
        return np.where(is_new, len(roundings) - 1, earlier)

    def derived(
        self, result: Value, precision: Precision = None, is_exact: bool = True, **traits: Any
    ) -> "Data":
        """Wraps a step's result, each column of which follows from all of these columns.

        It `is_exact` if the step gives the library's bits whenever it is given them.
        """
        columns, origins = np.zeros(result.width, _COLUMN), np.unique(self.origins)
        columns["index"], columns["is_filled"] = np.arange(result.width), True
        columns["origin"] = origins[0] if len(origins) == 1 else MIXED
        columns["is_float32"] = precision == ALWAYS_FLOAT32
        if "rounding" not in traits:
            earlier = np.unique(self.columns["rounding"]).tolist()
            worst = max(
                earlier, key=lambda i: (self.inputs.roundings[i][1] is not None, i), default=0
            )
            columns["rounding"] = self._roundings(np.array(worst), precision, is_exact)
        for name, value in traits.items():
            columns[name] = value
        parts = ((result, precision),)
        table = replace(self, parts=parts, columns=columns, is_sparse=False, is_vector=False)
        return replace(table, names=(), labels=(), probe=None)

    def mapped(
        self,
        result: Value,
        curve: Callable[[Array], Array] | None = None,
        is_exact: bool = True,
        **traits: Any,
    ) -> "Data":
        """Wraps a step's result that has a column for each of these, and keeps their form.

        If the step is monotone, `curve` is the library's function for a matrix of these columns.
        """
        kept: dict[str, Any] = {name: self.columns[name] for name in _KEPT_BY_MAPS}
        kept["rounding"] = self._roundings(kept["rounding"], self.precision, is_exact)
        if curve and not self.is_sparse:
            is_traceable = ~self.is_rounded | (self.columns["curve"] > 0)
            kept["curve"] = len(self.inputs.curves) * is_traceable
            kept["curve_index"] = np.arange(self.width)
            self.inputs.curves.append(Curve(curve, self))
        derived = self.derived(result, self.precision, **kept | traits)
        return replace(derived, is_sparse=self.is_sparse)

    def path(self, index: int, from_user: bool = False) -> Path:
        """Returns the curves that lead to a column, from its last exact form or `from_user`."""
        path, column = [], self.columns[index]
        while column["curve"] and (from_user or column["rounding"]):
            curve, index = self.inputs.curves[column["curve"]], int(column["curve_index"])
            path.append((curve, index))
            column = curve.source.columns[index]
        return path[::-1]

    def needs_exact_values(self, why: str) -> None:
        """Has any step that rounded these columns run in Python."""
        if self.is_rounded.any():
            step, _ = self.rounding(int(np.argmax(self.is_rounded)))
            raise NeedsPython(step, f"its {type(step).__name__} agrees only to rounding, and {why}")

    def stored_like(self, pattern: Value) -> dict[str, Any]:
        """Returns the traits of sparse columns that have an entry wherever `pattern` is not 0."""
        self.inputs.patterns.append(pattern)
        return {"pattern": len(self.inputs.patterns) - 1, "pattern_index": np.arange(pattern.width)}

    def _stored(self, x: Value | None = None) -> Value:
        """Returns a value that is 0 just where a sparse matrix of these columns has no entry."""
        # In float64 a tiny entry is not yet 0. But counts stay sparse only if `x` itself is tested.
        is_text = x is not None and any(value.op == "counts" for value in in_order([x]))
        wide = x if x is not None and is_text else self.values(FLOAT64)
        if not self.columns["pattern"].any():
            return wide
        pairs = enumerate(self.columns[["pattern", "pattern_index"]].tolist())
        return concat(
            [
                self.inputs.patterns[number][:, column].astype(wide.dtype) if number else wide[:, i]
                for i, (number, column) in pairs
            ]
        )

    def stored_as_before(self) -> dict[str, Any]:
        """Returns the traits for a step that keeps a sparse matrix's entries, even those of 0."""
        return self.stored_like(self._stored()) if self.is_sparse else {}

    def with_absent_as_nan(self, x: Value) -> Value:
        """Marks the entries that a sparse matrix lacks. `x` holds these columns."""
        self.inputs.drops_stored_zeros = True
        marked: Value = np.where(self._stored(x) == 0, np.nan, x)
        self.inputs.absent_as_nan[marked] = self.columns
        return marked

    def select(self, indices: Any) -> "Data":
        indices = np.asarray(indices, np.int64).reshape(-1)
        labels = [self.labels[i] for i in indices] if len(self.labels) == self.width else ()
        columns = self.columns[indices]
        return replace(self, columns=columns, names=(), probe=None, is_vector=False, labels=labels)

    def with_columns(self, indices: Sequence[int], results: Value, **traits: Any) -> "Data":
        """Replaces the columns at `indices` by those of `results`."""
        order = np.arange(self.width)
        order[list(indices)] = self.width + np.arange(len(indices))
        joined = side_by_side([self, self.select(indices).mapped(results, **traits)]).select(order)
        return replace(joined, names=self.names, probe=self.probe)

    def label(self, index: int) -> str:
        origin = self.origins[index]
        return f"feature {index}" if origin == MIXED else self.inputs.label(origin)

    def note(self, index: int, **facts: Any) -> None:
        """Adds to the description of a column, if it still has the user's own values."""
        if self.columns["is_filled"][index]:
            facts.pop("refuses_missing", None)
        if self.columns["is_verbatim"][index]:
            self.inputs.note(int(self.origins[index]), **facts)

    def note_typical(self, index: int, values: Array) -> None:
        if len(values) and self.columns["is_verbatim"][index]:
            typical, origin = self.inputs.typical, int(self.origins[index])
            typical[origin] = np.r_[typical.get(origin, values[:0]), values]

    def keeps_none(self, index: int) -> bool:
        """Has the reader tell None from NaN in a text column, if the library may find None."""
        if self.columns["is_verbatim"][index] and self.inputs.may_hold_none[self.origins[index]]:
            self.note(index, keeps_none=True)
            return True
        return False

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
        if (is_date := self.columns["is_date"]).any():
            raise ModelError(f"{self.label(int(is_date.argmax()))} holds dates")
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

    def dates(self, index: int, accepted: str = ANY_DATES) -> Value:
        """Returns a column of dates, in the form that the module `dates` describes.

        `accepted` says which text the user's own column may hold, as `Column.dates` does.
        """
        part, column, is_date = self.columns[["part", "index", "is_date"]][index].tolist()
        if part == _RAW:
            return self.inputs.prepare(Column(place=column, dates=accepted), FLOAT64)
        if not is_date:
            raise ModelError(f"{self.label(index)} is read as dates, after a step has changed it")
        return self.parts[part][0][:, column]

    def compute(self, function: Callable[[Value], Value] = lambda x: x) -> Value:
        """Applies `function` to all columns, in float32 or float64 as scikit-learn has them."""
        if not (precision := self.precision):
            return function(self.values(FLOAT64 if precision is None else FLOAT32))
        narrow, wide = function(self.values(FLOAT32)), function(self.values(FLOAT64))
        return np.where(self.inputs.switch(precision), narrow.astype(FLOAT64), wide)

    def in_precision(self, result: Value) -> Value:
        """Rounds a float64 result to float32, if scikit-learn has these columns as float32."""
        if not (precision := self.precision):
            return result if precision is None else result.astype(FLOAT32)
        return np.where(
            self.inputs.switch(precision), result.astype(FLOAT32).astype(FLOAT64), result
        )

    def require(self, holds: Value, reason: str) -> None:
        """Refuses each row in which `holds` is false. It may have a column for each of these."""
        origins = (
            self.origins if holds.width == self.width else self.derived(holds, rounding=0).origins
        )
        check = Value("require", holds, columns=origins.astype(INT64), reason=reason)
        self.inputs.checks.append(check)

    def leave_to_library_unless(self, holds: Value) -> None:
        """Has the library answer a batch with a row in which `holds` is false, if it is at hand."""
        if self.inputs.has_library:
            self.require(holds, "only the library can be sure of its answer")
            self.inputs.deferrals.add(self.inputs.checks[-1])

    def leave_ties_to_library(self, is_clear: Value, like_batch: LikeBatch | None) -> None:
        """Has the library answer the rows with a tie, or without `like_batch` their whole batch."""
        if self.inputs.has_library:
            self.leave_to_library_unless(is_clear)
            self.inputs.ties[self.inputs.checks[-1]] = like_batch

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
    return replace(
        pieces[0],
        parts=tuple(parts),
        columns=joined,
        is_sparse=is_sparse,
        names=(),
        labels=(),
        probe=None,
    )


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
