"""The user's columns, and the program's inputs that they become.

No input is declared in advance. Each importer asks for the user's columns as numbers or as text,
and gets a placeholder. The inputs follow from all that was asked.
"""

from collections.abc import Callable, Collection, Hashable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers import observing
from ortcy._importers.composed_texts import Joined, Spelled, encode_by_parts
from ortcy._importers.errors import ImportAgain
from ortcy._importers.tracing.cached import IS_MISSING
from ortcy._inputs.layout import layout_of
from ortcy._ir.description import MISSING_TEXT, NONE_TEXT, Column, Switch
from ortcy._ir.explained import Explained
from ortcy._ir.ops import BOOL, FLOAT32, FLOAT64, TEXT, DType
from ortcy._ir.value import Value, concat, encode, in_order
from ortcy._values.frames import is_float32
from ortcy.errors import ModelError

Kept = TypeVar("Kept")
# Takes the size of a batch. Within its result, the library answers any rows as it would there.
LikeBatch = Callable[[int], AbstractContextManager[Any]]
NotedDtypes = dict[int, list[Sequence[Any]]]
MATRIX = "X"
MOST_FEATURES = 2**24
_MOST_UNNAMED_INPUTS = 64
# How a column is read. If several steps read it as numbers, the widest dtype wins.
_UNREAD, _READ_AS = 0, [None, FLOAT32, FLOAT64, TEXT]
_AS_TEXT = len(_READ_AS) - 1


def is_missing(x: Value, counts_none: bool = False) -> Value:
    if x.dtype == TEXT and counts_none:
        return encode(x, [MISSING_TEXT, NONE_TEXT]) < 2
    return encode(x, [MISSING_TEXT]) == 0 if x.dtype == TEXT else np.isnan(x)


def _placeholder(dtype: DType, width: int) -> Value:
    return Value("constant", values=np.broadcast_to(np.zeros(1, dtype), width))


class Memory:
    """Keeps what an importer made of a step, for the next import of the same model.

    Attributes:
        hints: By a column's name or index, the dtype that its use shows, for want of a sample.
        knows_later_texts: Whether `hints` has the columns that the later steps read as text.
        guesses: By the id of a first step that does not record its columns, some that would do.
    """

    def __init__(self) -> None:
        self.hints: dict[Any, Any] = {}
        self.knows_later_texts = False
        self.guesses: dict[int, Any] = {}
        self._kept: dict[tuple[int, Hashable], tuple[Any, Any]] = {}

    def recall(self, step: Any, key: Hashable, make: Callable[[], Kept]) -> Kept:
        if (id(step), key) not in self._kept:
            self._kept[id(step), key] = step, make()  # which keeps the step's id from being reused
        kept: Kept = self._kept[id(step), key][1]
        return kept


class Inputs:
    """What the importers of one model learn about the user's columns.

    Args:
        count: The number of columns that the model was trained on.
        names: Their names, or nothing if they had none.
        sample: Some of the user's rows, or None.
        memory: What earlier imports of the model have kept.

    Attributes:
        has_library: Whether the library's object stays at hand, to answer the rows that the program
            refuses. A stored file has none.
        has_cuts: Whether some step would notice a change in the last bit of a value.
        observations: Each transformer that was run on the probe, with the Data of its result.
        supplied: By the id of a step that runs in Python, the columns that hold its result.
        members: The `forest` or `product` of each estimator that can be explained.
        traced: The steps that were compiled by tracing their own code.
        has_fixed_dtypes: Whether all data will have the probe's dtypes, which records need not.
        may_have_misread: Whether traced code took for numbers a column that it would skip as text.
        noted_dtypes: By a step's id, the dtypes of each table that it computes with as numpy does.
        known_dtypes: The same from an import with a probe, for one that has none.
        prepared: By its placeholder, each input that the reader computes from a column.
        last_steps: Functions that are called with all values, once the model has been imported.
        absent_as_nan: The traits of each value that has NaN where a sparse matrix has no entry.
        key_separator: That of a DictVectorizer, if the user's records go to one.
        composed: By its placeholder, the recipe for each text that traced code puts together.
        is_guess: Whether the columns are only some that the steps would take.
        guards: The variables that traced code has read, and that must not change.
        objections: Functions that each say why a stored file would differ from the library, if so.
        term_sizes: By a step's id, the size of the terms that cancel in it, which sets its error.
        typical: For some columns, values that suit a probe row.
    """

    def __init__(
        self, count: int, names: Sequence[str], sample: Any = None, memory: Memory | None = None
    ) -> None:
        if not 0 < count <= MOST_FEATURES:
            raise ModelError(
                f"the model has {count:,} features; it may have 1 to {MOST_FEATURES:,}"
            )
        if len(names) not in (0, count) or len(set(names)) < len(names):
            raise ModelError(f"the model's {count:,} features do not each have a name of their own")
        self.count, self.names, self.sample = count, list(names), sample
        self.checks: list[Value] = []
        self.deferrals: set[Value] = set()  # the checks that only leave a row to the library
        self.ties: dict[Value, LikeBatch | None] = {}  # those of them that find a tie
        self.absent_is_missing = self.rounds_integer_arrays = self.refuses_sparse = False
        self.scales_sparse_otherwise = False  # in the last bit, which only a tree notices
        self.columns: dict[int, Column] = {}
        self.refuses_missing = np.zeros(count, bool)
        self.was_float32 = np.zeros(count, bool)  # in training, as far as any step shows
        self.memory, self.has_library, self.has_cuts = memory or Memory(), False, False
        self.is_sparse: bool | None = hasattr(sample, "tocsr") or None
        self.drops_stored_zeros = False  # of the user's sparse matrix, which XGBoost would notice
        self.absent_as_nan: dict[Value, Array] = {}
        self.may_hold_none = np.zeros(count, bool)
        self.trained_with_none: set[int] = set()
        self.observations: list[tuple[Any, Any]] = []
        self.result: Any = None  # the Data that the last transformer gives
        self.supplied: dict[int, range] = {}
        self.members: dict[Value, Explained] = {}
        self.traced: list[Any] = []
        self.has_fixed_dtypes = self.may_have_misread = False
        self.noted_dtypes: NotedDtypes = {}
        self.known_dtypes: NotedDtypes = {}
        self.prepared: dict[Value, Column] = {}
        self.last_steps: list[Callable[[list[Value]], None]] = []
        self.key_separator = ""
        self.composed: dict[Value, Joined | Spelled] = {}
        self.is_guess, self.may_guess, self.guards = False, False, list[Any]()
        self.calendars: dict[Value, Any] = {}  # these two save traced code from repeating work
        self.answers: dict[Hashable, Any] = {}
        self.objections: list[Callable[[], str]] = []
        self.term_sizes: dict[int, float] = {}
        self.typical: dict[int, Array] = {}
        self.is_probed = True  # a file is not, for it has no library to be compared with
        # The traits of a column refer to these lists, in which 0 stands for none.
        self.roundings: list[Any] = [(None, None)]
        self.curves: list[Any] = [None]
        self.patterns: list[Any] = [None]
        self._requests: list[tuple[Array, Value]] = []
        self._missing_tests: list[tuple[int, bool, Value]] = []
        self._switches: dict[frozenset[int], Value] = {}

    def observe(self, probe: Any, count: int, tells_none_apart: bool) -> None:
        """Notes the form of the user's data, which holds the first `count` columns."""
        if probe is not None:
            self.has_library, self.is_sparse = True, hasattr(probe, "tocsr")
        if tells_none_apart:
            self.has_fixed_dtypes = True
            holds_none = observing.holds_none(probe)
            self.may_hold_none[:count] = (
                holds_none if len(holds_none) == count else holds_none.any()
            )

    def label(self, index: int) -> str:
        return f"column {self.names[index]!r}" if self.names else f"column {index}"

    def note(self, index: int, **facts: Any) -> None:
        """Sets fields of a column's description."""
        self.columns[index] = replace(self.columns.get(index, Column(place=index)), **facts)

    def hint(self, index: int) -> Any:
        return self.memory.hints.get(self.names[index] if self.names else int(index))

    def note_hint(self, index: int, dtype: Any) -> None:
        self.memory.hints[self.names[index] if self.names else int(index)] = dtype

    def mark(self) -> tuple[int, int, int]:
        return len(self.checks), len(self._requests), len(self._missing_tests)

    def go_back(self, mark: tuple[int, int, int]) -> None:
        """Forgets all that was checked or requested since `mark`."""
        del self.checks[mark[0] :], self._requests[mark[1] :], self._missing_tests[mark[2] :]

    def switch(self, indices: frozenset[int]) -> Value:
        """Returns a value that says whether these columns come as float32."""
        name = f"ortcy/is_float32_{len(self._switches)}"
        return self._switches.setdefault(indices, Value("switch", name=name))

    def describe_switches(self, used: Collection[Value]) -> list[Switch]:
        """Gives each the setting that suits the sample, or else the training."""
        dtypes = layout_of(self.sample).dtypes_of(self.names, self.count)
        dtypes = dtypes if any(dtypes) else []
        switches = []
        for group, value in self._switches.items():
            if value in used:
                indices = sorted(group)
                is_on = bool(self.was_float32[indices].all())
                is_on = is_float32([dtypes[i] for i in indices]) if dtypes else is_on
                listed = indices if len(indices) < self.count else []
                switches.append(Switch(**value.attributes, places=listed, is_on=is_on))
        return switches

    def request(self, indices: Array, dtype: DType) -> Value:
        """Returns these columns, as float32, float64 or text."""
        self._requests.append((indices, value := _placeholder(dtype, len(indices))))
        return value

    def requested_column(self, value: Value) -> int | None:
        """Returns the index of the column that a result of `request` stands for, if it is one."""
        return next((int(x[0]) for x, other in self._requests if other is value), None)

    def compose(self, recipe: Joined | Spelled) -> Value:
        self.composed[value := _placeholder(TEXT, 1)] = recipe
        return value

    def is_placeholder(self, value: Value) -> bool:
        return value.op == "constant" and not value.attributes["values"].flags.writeable

    def prepare(self, column: Column, dtype: DType) -> Value:
        """Returns an input that the reader computes, as `column.dates` or its `function` says."""
        for value, other in self.prepared.items():
            if other == column:
                return value
        self.prepared[value := _placeholder(dtype, 1)] = column
        return value

    def is_missing(self, index: int, counts_none: bool = False) -> Value:
        """Tests a column, which holds numbers unless some step reads it as text."""
        self._missing_tests.append((index, counts_none, value := _placeholder(BOOL, 1)))
        return value

    def withdraw_text(self, index: int) -> None:
        """Forgets that an imputer took a column for text, which turns out to hold numbers."""
        self._requests = [
            (indices, value)
            for indices, value in self._requests
            if value.dtype != TEXT or indices.tolist() != [index]
        ]

    def _readings(self) -> Array:
        """Returns each column's entry of `_READ_AS`."""
        readings = np.full(self.count, _UNREAD, np.int8)
        for indices, value in self._requests:
            earlier = readings[indices]
            clashes = (earlier != _UNREAD) & ((earlier == _AS_TEXT) != (value.dtype == TEXT))
            if clashes.any():
                index = indices[clashes][0]
                if self.traced and self.sample is None and self.hint(index) is None:
                    self.note_hint(index, TEXT)  # traced code took it for numbers
                    raise ImportAgain
                raise ModelError(
                    f"{self.label(indices[clashes][0])} is read as text and as numbers"
                )
            readings[indices] = np.maximum(earlier, _READ_AS.index(value.dtype, 1))
        return readings

    def declare(self, taken: Collection[str], roots: Sequence[Value] = ()) -> list[Value]:
        """Makes the program's inputs, with other names than `taken`, and meets all requests.

        Of the prepared inputs, it keeps those that `roots` need.
        """
        if self.traced or self.composed:
            encode_by_parts(roots, self.composed, self.is_placeholder)
        needed = set(in_order(roots) if self.prepared else ())
        self.prepared = {x: column for x, column in self.prepared.items() if x in needed}
        readings = self._readings()
        is_text, is_untyped = readings == _AS_TEXT, self.has_library and not self.has_fixed_dtypes
        for index, counts_none, value in self._missing_tests:
            if self.traced and is_untyped and readings[index] == _UNREAD:
                value.become(self.prepare(Column(place=index, function=IS_MISSING), FLOAT64) != 0)
                continue
            column = self.request(np.array([index]), TEXT if is_text[index] else FLOAT64)
            value.become(is_missing(column, counts_none))
        if not (self._requests or self.prepared):  # a constant answer needs the number of rows
            self.request(np.array([0]), FLOAT64)
        readings = self._readings()
        # A column that nothing reads may hold anything, so it is left out unless there are many.
        may_be_unread = self.count > _MOST_UNNAMED_INPUTS and not self.names
        is_numeric = readings.max() != _AS_TEXT and (may_be_unread or readings.min() != _UNREAD)
        if is_numeric and not (self.prepared or any(x.takes_codes for x in self.columns.values())):
            matrix = Value("input", name=MATRIX, dtype=_READ_AS[readings.max()], width=self.count)
            for indices, value in self._requests:
                value.become(matrix[:, indices].astype(value.dtype))
            return [matrix]
        inputs = self._column_inputs(readings, names := set(taken))
        for indices, value in self._requests:
            value.become(concat([inputs[i].astype(value.dtype) for i in indices.tolist()]))
        declared = list(inputs.values())
        for value, described in self.prepared.items():
            name = self._input_name(described.place, names)
            self.prepared[value] = replace(described, input=name)
            declared.append(Value("input", name=name, dtype=value.dtype, width=1))
            value.become(declared[-1])
        return declared

    def _input_name(self, index: int, taken: set[str]) -> str:
        name = self.names[index] if self.names else f"x{index}"
        while not name or name in taken or name.startswith("ortcy/"):
            name = f"_{name}"
        taken.add(name)
        return name

    def _column_inputs(self, readings: Array, taken: set[str]) -> dict[int, Value]:
        inputs = {}
        for index in np.flatnonzero(readings).tolist():
            self.note(index, input=(name := self._input_name(index, taken)))
            inputs[index] = Value("input", name=name, dtype=_READ_AS[readings[index]], width=1)
        return inputs
