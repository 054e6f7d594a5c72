"""Follows a function of one value or one row, as `apply` and `map` take it.

The function runs once for each way through its branches, on stand-ins for single values. If that
fails, a function of one of the user's columns is left to the reader, which caches its results.
"""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce
from types import FunctionType
from typing import Any

import numpy as np

from ortcy._importers.errors import ImportAgain, NeedsPython, OtherColumns
from ortcy._importers.tracing import (
    arithmetic,
    indexing,
    integers,
    row_parts,
    spelling,
    tables,
    texts,
    values,
)
from ortcy._importers.tracing import columns as scalar
from ortcy._importers.tracing.adapting import adapt
from ortcy._importers.tracing.cached import CachedFunction, Operation, is_gap
from ortcy._importers.tracing.columns import Column
from ortcy._importers.tracing.opaque import Opaque
from ortcy._importers.tracing.row_parts import Results, RowPart
from ortcy._importers.tracing.stand_ins import StandIn, call, unwrapped, wrapped
from ortcy._importers.tracing.tables import Table
from ortcy._importers.tracing.trace import Untraceable, current, expect, waive_checks
from ortcy._ir.description import MISSING_TEXT
from ortcy._ir.ops import BOOL, FLOAT64, INT64, TEXT
from ortcy._ir.value import constant

_MOST_PATHS = 64
_OF_APPLY = ("by_row", "convert_dtype", "engine", "engine_kwargs", "raw")
# A function is tried on these to see what kind of result it has.
_TEXTS = [
    "Ab, Cd. Ef 12 g_h-i/j:k;l|m@n.o (p) 3",
    "1",
    "1 a",
    "1.5",
    "2024-01-31",
    "1/2/3",
    "1:2",
    "",
]
_NUMBERS = [1, 1.5, 20240131]


class Cell(StandIn):
    """Stands for one value. Its truth sends the function down one branch, and later the other."""

    def __bool__(self) -> bool:
        decision: bool = current.get().branching.decide(unwrapped(self).columns[0])
        return decision

    def __int__(self) -> int:
        expect(unwrapped(self).columns[0].kind == "b", "calls `int` on a number")
        return int(bool(self))

    def __round__(self, digits: Any = None) -> Any:
        return call(values.rounded, self, digits)

    def __format__(self, spec: str) -> str:
        return spelling.token(unwrapped(self).columns[0], spec, sys._getframe(1))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        member = values.member(unwrapped(self), name)
        return partial(call, member) if callable(member) else Cell(member)

    def __getitem__(self, key: Any) -> Any:
        return call(values.part, self, key)

    def __contains__(self, text: Any) -> bool:
        return bool(call(values.contains, self, text))


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"):
    setattr(Cell, f"__i{_name}__", getattr(StandIn, f"__{_name}__"))  # a number never changes


def _cell(column: Column) -> Cell:
    """A function gets Python's numbers or numpy's, which must not make a difference."""
    if column.kind in "iuf":
        wide = INT64 if column.kind in "iu" else FLOAT64
        column = column if column.dtype == wide else scalar.cast(column, wide)
    column = scalar.without_na(column)
    expect(column.kind in "bifTM", f"applies a function to values of {column.dtype}")
    return Cell(Table([replace(column, may_be_int32=False)], 1, [None]))


class Row(Opaque):
    """Stands for one row of a frame."""

    def __init__(self, frame: Table) -> None:
        super().__init__("uses a whole row")
        self._frame = frame

    def __getitem__(self, label: Any) -> Any:
        frame = self._frame
        if type(label) is list:
            return wrapped(RowPart(indexing.get_item(frame, label)))
        expect(isinstance(label, str), "picks values of a row by their position")
        tables.expect_labels(frame, [label])
        column = original = frame.columns[(frame.labels or []).index(label)]
        expect(
            column.kind in "bTM" or column.dtype in (INT64, FLOAT64),
            f"has a row with {column.dtype}",
        )
        if column.kind in "iu":  # which becomes a float in a row of numbers
            column = scalar.computed(column.numbers(), FLOAT64, [column], may_be_integer=True)
        cell = _cell(column)
        current.get().branching.originals[unwrapped(cell).columns[0]] = original
        return cell

    def __len__(self) -> int:
        return len(self._frame.columns)

    def __iter__(self) -> Any:
        return (self[label] for label in self._frame.labels or ())

    @property
    def iloc(self) -> Any:
        return _Positions(self)

    def get(self, key: Any, default: Any = None) -> Any:
        expect(isinstance(key, str), "picks values of a row by their position")
        return self[key] if key in (self._frame.labels or ()) else default

    def __getattr__(self, name: str) -> Any:
        if name in row_parts.NAMES:
            return getattr(wrapped(RowPart(self._frame)), name)
        if name.startswith("_") or hasattr(Table([], 1, [None]).kind, name):
            return super().__getattr__(name)
        return self[name]


class _Positions(Opaque):
    """Stands for the `iloc` of a row."""

    def __init__(self, row: Row) -> None:
        super().__init__("uses a whole row")
        self._row = row

    def __getitem__(self, index: Any) -> Any:
        expect(type(index) is int, self._reason)
        return self._row[(self._row._frame.labels or [])[index]]


class Branching:
    """One way through a function's branches, which begins with `decisions`.

    Attributes:
        row: For a function of a row, the frame.
        caller: Python's frame of the code that calls the function.
        originals: For each value that the function has read from the row, the frame's column.
        tokens: The values in the f-string that the function returns.
    """

    wrap, check = Cell, staticmethod(values.check)

    def __init__(self, decisions: list[bool], row: Table | None) -> None:
        self.decisions, self.taken = decisions, list[Column]()
        self.row, self.caller = row, sys._getframe(1)
        self.originals, self.tokens = dict[Column, Column](), list[Column]()

    def decide(self, column: Column) -> bool:
        expect(len(self.taken) < _MOST_PATHS, "has too many branches")
        if len(self.taken) == len(self.decisions):
            self.decisions.append(True)
        decision, truths = self.decisions[len(self.taken)], column.truths()
        self.taken.append(scalar.computed(truths if decision else ~truths, BOOL, [column]))
        return decision


def _leaf(result: Any) -> Column:
    if isinstance(result, Cell):
        column: Column = unwrapped(result).columns[0]
        if column.kind == "b":
            column.truths()  # which refuses a doubtful comparison while the cache can still serve
        return column
    if tokens := current.get().branching.tokens:
        return spelling.from_tokens(result, tokens)
    expect(not isinstance(result, Opaque), "gives more than one value for each row")
    return scalar.repeated(np.nan if result is None else result)


def _leaves(result: Any, expands: bool) -> dict[Any, tuple[Column, bool]]:
    """Returns each value of a row's result, and whether it is None. A lone one has no label."""
    meaning = result._meaning if isinstance(result, Opaque) else None
    if type(result).__name__ == "Series" and result.index.is_unique:  # of constants
        meaning = Results(dict(result.items()))
    elif expands and type(result) in (list, tuple, dict):
        meaning = Results(unwrapped(result))
    if not (isinstance(meaning, Results) and current.get().branching.row):
        return {None: (_leaf(result), result is None)}
    expect(None not in meaning._by_label, "has a result without a name")
    return {label: (_leaf(wrapped(x)), x is None) for label, x in meaning._by_label.items()}


def _merged(paths: list[tuple[Column, Column]], gives_none: bool) -> Column:
    """Returns each row's result, in the dtype that pandas finds for them all."""
    leaves = [leaf for _, leaf in paths]
    kinds = {x.kind for x in leaves if x.scalar is None or x.scalar == x.scalar}
    if "T" in kinds:
        dtype, gap = scalar.text_dtype(), Column(TEXT, constant([MISSING_TEXT], TEXT))
        expect(not gives_none, "gives None among texts")
        leaves = [gap if x.scalar is not None and x.scalar != x.scalar else x for x in leaves]
    else:
        kinds = {x.kind for x in leaves}
        expect(kinds == {"b"} or kinds <= {"i", "f"}, "gives values of several types")
        dtype = BOOL if kinds == {"b"} else INT64 if kinds == {"i"} else FLOAT64
    result = leaves[-1]
    for (condition, _), leaf in zip(paths[-2::-1], leaves[-2::-1], strict=True):
        result = scalar.chosen(condition, leaf, result, dtype)
    is_whole = dtype == FLOAT64 and any(x.is_whole for x in leaves)
    return replace(result, dtype=dtype, scalar=None, may_be_integer=is_whole, is_date_part=False)


def _for_stand_ins(real: Any) -> Any:
    """Returns a copy of a function that is to be followed, and never sees real values."""
    trace = current.get()
    trace.looks_up_stand_ins = True
    try:
        return trace.scope.for_values(real)
    finally:
        trace.looks_up_stand_ins = False


def _followed(
    function: Any, argument: Callable[[], Any], row: Table | None = None, expands: bool = False
) -> dict[Any, Column]:
    """Returns the columns of the results, as `_leaves` names them."""
    trace, paths, decisions = current.get(), [], list[bool]()
    checks, outer = trace.data.inputs.checks, trace.branching
    expect(not function.catches, "has `try`")
    expect(not function.tests_identity, "tests a single value with `is`")
    try:
        while True:
            trace.branching, first = Branching(decisions, row), len(checks)
            leaves = _leaves(function.copy(argument()), expands)
            both = partial(arithmetic.apply, "logical_and", dtype=BOOL)
            path = reduce(lambda a, b: both([a, b]), trace.branching.taken, scalar.repeated(True))
            waive_checks(first, ~path.truths())
            paths.append((path, leaves))
            expect(list(leaves) == list(paths[0][1]), "gives results of several shapes")
            while decisions and not decisions[-1]:
                decisions.pop()
            if not decisions:
                return {
                    label: _merged(
                        [(way, x[label][0]) for way, x in paths], any(x[label][1] for _, x in paths)
                    )
                    for label in leaves
                }
            expect(len(paths) < _MOST_PATHS, "has too many branches")
            decisions[-1] = False
    finally:
        trace.branching = outer


def _kind_of_results(function: CachedFunction, examples: list[Any]) -> str:
    for example in examples:
        with suppress(Exception):  # the function is not meant for such a value
            if not is_gap(result := function.result_for(example)):
                return (
                    "T"
                    if isinstance(result, str)
                    else "b"
                    if isinstance(result, bool | np.bool_)
                    else "f"
                )
    return ""


def _cached(
    column: Column, function: Any, skips_gaps: bool, earlier: Sequence[Operation] = ()
) -> Column:
    def call(value: Any) -> Any:
        if is_gap(value) and is_categorical and not skips_gaps:
            raise ValueError("only some releases of pandas pass a missing category on")
        return value if skips_gaps and is_gap(value) else function(value)

    column = scalar.without_na(column)
    is_categorical = column.kind == "?"
    operations, trace = [*texts.own_values(column), *earlier, Operation(call)], current.get()
    trial = CachedFunction(operations, "")
    examples = trace.examples(min(column.sources)) if column.value is None else []
    if column.is_assumed and not _kind_of_results(trial, _NUMBERS):
        column.assume(scalar.text_dtype())
    kind = _kind_of_results(trial, examples + (_TEXTS if column.holds_text else _NUMBERS))
    expect(not function.reason, function.reason)
    kind = kind or ("T" if column.holds_text else "f")
    return texts.applied(column, operations, kind, scalar.text_dtype() if kind == "T" else INT64)


def of_each_list(column: Column, earlier: Sequence[Operation], real: Any) -> Column:
    """Applies a function to the lists that some operations make of each text."""
    return _cached(column, current.get().scope.for_values(real), False, earlier)


def with_arguments(real: Any, options: dict[str, Any]) -> Any:
    """Binds the further arguments that `apply` passes on."""
    if not options:
        return real
    reason, arguments = "applies a function with further arguments", options.pop("args", ())
    expect(options.keys().isdisjoint(_OF_APPLY) and type(real) is FunctionType, reason)
    names = real.__code__.co_varnames[1 : real.__code__.co_argcount]
    expect(type(arguments) is tuple and len(arguments) <= len(names), reason)
    return partial(real, **dict(zip(names, arguments, strict=False)), **options)


def of_each_value(column: Column, real: Any, skips_gaps: bool = False) -> Column:
    trace = current.get()
    if real is int and column.kind in "if" and not (column.is_assumed or skips_gaps):
        return scalar.cast(column, INT64)
    function, inputs = _for_stand_ins(real), trace.data.inputs
    is_cacheable = column.holds_text or (column.value is None and column.data.is_raw)
    is_cacheable |= bool(integers.range_of(column))
    if not is_cacheable:
        adapt(function.copy)
    if not skips_gaps:
        mark = inputs.mark()
        try:
            return _followed(function, partial(_cell, column))[None]
        except (ImportAgain, OtherColumns, NeedsPython):
            raise
        except (Untraceable, Exception):
            if not is_cacheable:
                raise
            trace.reason = ""
            inputs.go_back(mark)
    return _cached(column, trace.scope.for_values(real), skips_gaps)


def of_each_row(frame: Table, real: Any, expands: bool = False) -> Table:
    if type(separator := getattr(real, "__self__", None)) is str and real.__name__ == "join":
        column = spelling.with_separator(separator, frame.columns)
        return Table([replace(column, dtype=scalar.text_dtype())], 1, [None], frame.has_new_index)
    function = _for_stand_ins(real)
    adapt(function.copy)
    results = _followed(function, partial(Row, frame), frame, expands)
    if None not in results:
        # Whether integers stay integers depends on the other results of each row.
        expect(all(x.kind != "b" for x in results.values()), "gives booleans among several results")
        columns = [
            x if x.kind == "T" else replace(scalar.cast(x, FLOAT64), may_be_integer=x.is_whole)
            for x in results.values()
        ]
        return Table(columns, 2, list(results), frame.has_new_index)
    return Table([results[None]], 1, [None], frame.has_new_index)
