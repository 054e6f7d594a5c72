"""Facts about the whole batch, such as its length or a sum, which no result may depend on.

The code may write them to a log that is turned off. It may also test them to validate its data:
the trace then takes the way of valid data, and the program refuses each row that could change that.
"""

import math
import operator
import sys
from collections.abc import Callable, KeysView, Sequence
from functools import partial
from types import FrameType
from typing import Any

import numpy as np

from ortcy._importers.tracing import arithmetic, arrays, nullable, tables
from ortcy._importers.tracing import columns as scalar
from ortcy._importers.tracing.bytecode import changes_state, is_failing, listing_of, only_objects
from ortcy._importers.tracing.cached import is_gap
from ortcy._importers.tracing.columns import Column
from ortcy._importers.tracing.opaque import Opaque
from ortcy._importers.tracing.tables import Table
from ortcy._importers.tracing.trace import current, expect
from ortcy._ir.ops import BOOL, FLOAT64, INT64

NAMES = ("any", "all", "sum", "mean", "min", "max")
LENGTH = "looks at the length of the batch"
_INVALID = "the step's own code checks its data, and may object to this value"
_COMPARISONS = {"lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal"}
_COMPARISONS |= {"eq": "equal", "ne": "not_equal"}


def _is_number(x: Any) -> bool:
    return type(x) in (int, float, np.int64, np.float64)


class Summary(Opaque):
    """Stands for a number that only a message may show."""

    def __init__(self, reason: str, meaning: Any = None, is_finite: bool = False) -> None:
        super().__init__(reason, meaning)
        self._is_finite = is_finite  # or else making an integer of it may raise

    def _send(self, frame: FrameType, receiver: int | None) -> None:
        """The trace ends later, unless the call at index `receiver` turns out to be a logger's."""
        messages, key = current.get().messages, (frame, frame.f_lasti)
        expect(receiver is not None and type(frame.f_globals) is not dict, self._reason)
        expect(key not in messages, self._reason)  # or an earlier turn of a loop went elsewhere
        messages[key] = receiver, self._reason

    def _shown(self, placeholder: Any, frame: FrameType) -> Any:
        listing = listing_of(frame.f_code)
        if (index := listing.index_in(frame)) not in listing.failing:
            self._send(frame, listing.receiver(index))
        return placeholder

    def __format__(self, spec: str) -> Any:
        frame = sys._getframe(1)
        expect(self._is_finite or not spec.endswith("d") or is_failing(frame), self._reason)
        return self._shown("?", frame)

    def __repr__(self) -> Any:
        return self._shown("?", sys._getframe(1))

    __str__ = __repr__

    def __int__(self) -> Any:
        expect(self._is_finite or is_failing(sys._getframe(1)), self._reason)
        return self._shown(0, sys._getframe(1))

    def __float__(self) -> Any:
        return self._shown(0.0, sys._getframe(1))

    def _combined(self, other: Any) -> Any:
        expect(_is_number(other) or issubclass(type(other), Summary), self._reason)
        is_finite = math.isfinite(other) if _is_number(other) else other._is_finite
        return Summary(self._reason, is_finite=self._is_finite and is_finite)

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _combined

    def __round__(self, digits: int | None = None) -> Any:
        return self._converted(int) if digits is None else self._combined(digits)

    def __truediv__(self, other: Any) -> Any:
        expect(type(other) is Length or (_is_number(other) and other), self._reason)
        return self._combined(other)

    def _compared(self, name: str, other: Any) -> Any:
        self._refuse()

    def _converted(self, kind: type) -> "Summary":
        """Does what `int`, `float` or `bool` does. `int` would raise for a missing value."""
        expect(kind is float or (kind is int and self._is_finite), self._reason)
        return self._combined(0)


def _comparison(name: str) -> Callable[[Summary, Any], Any]:
    return lambda summary, other: summary._compared(name, other)


for _name in _COMPARISONS:
    setattr(Summary, f"__{_name}__", _comparison(_name))


class Verdict(Summary):
    """Stands for a truth that is `usual` unless one of `flags` holds in some row."""

    def __init__(self, reason: str, flags: Sequence[Column], usual: bool) -> None:
        super().__init__(reason, is_finite=True)
        self._flags, self._usual = flags, usual
        current.get().has_verdicts = True

    def _decided(self, frame: FrameType) -> bool:
        listing = listing_of(frame.f_code)
        index = listing.index_in(frame)
        usual, other = (listing.branch(index, x) for x in (self._usual, not self._usual))
        if other and usual and (log := listing.lone_log(other, usual)):
            self._send(frame, log)  # both ways do the same, if that level of the log is off
            return not self._usual
        # The program is right whatever the other way does, but should serve all ordinary data.
        is_validation = other in listing.failing or (
            self._flags and other and usual and listing.reports(other, usual)
        )
        expect(is_validation and usual not in listing.failing, self._reason)
        assert other is not None and usual is not None
        if not only_objects(branch := listing.detour(index, other, usual)):
            expect(not changes_state(branch), "may change its state when it meets bad data")
            current.get().may_learn = True
        for flag in self._flags:
            flag.data.require(~flag.truths(), _INVALID)
        return self._usual

    def __bool__(self) -> bool:
        return self._decided(sys._getframe(1))

    def _joined(self, join: Any, other: Any) -> "Verdict":
        expect(type(other) is Verdict, self._reason)
        return Verdict(self._reason, [*self._flags, *other._flags], join(self._usual, other._usual))

    def __or__(self, other: Any) -> "Verdict":
        return self._joined(operator.or_, other)

    def __and__(self, other: Any) -> "Verdict":
        return self._joined(operator.and_, other)

    def _converted(self, kind: type) -> Summary:
        return self if kind is bool else self._combined(0)


class Count(Summary):
    """Stands for the number of true values."""

    def __init__(self, reason: str, flags: Sequence[Column]) -> None:
        super().__init__(reason, is_finite=True)
        self._flags = flags

    def _compared(self, name: str, other: Any) -> Verdict:
        """Follows a comparison that only tells none from some."""
        expect(_is_number(other) and 0 <= other <= 1, self._reason)
        none, one, more = (bool(getattr(operator, name)(x, other)) for x in (0, 1, 2))
        expect(none != one == more, self._reason)
        return Verdict(self._reason, self._flags, none)

    def __bool__(self) -> bool:
        return self._compared("ne", 0)._decided(sys._getframe(1))

    def _converted(self, kind: type) -> Summary:
        return self._compared("ne", 0) if kind is bool else self


class Length(Count):
    """Stands for the number of rows, which is the same in all tables, and taken to be above 0."""

    def __init__(self) -> None:
        super().__init__(LENGTH, ())
        self._meaning = arrays.RowCount()

    def _compared(self, name: str, other: Any) -> Any:
        if type(other) is Length:
            return getattr(operator, name)(1, 1)
        return Verdict(LENGTH, (), not super()._compared(name, other)._usual)

    def _converted(self, kind: type) -> Summary:
        return self._combined(0) if kind is float else super()._converted(kind)


class _Extreme(Summary):
    """Stands for the smallest or the largest value."""

    def __init__(self, reason: str, columns: Sequence[Column], is_smallest: bool) -> None:
        super().__init__(reason)
        self._columns, self._is_smallest = columns, is_smallest

    def _compared(self, name: str, other: Any) -> Verdict:
        are_wide = all(x.dtype in (INT64, FLOAT64) for x in self._columns)
        expect(are_wide and _is_number(other) and name not in ("eq", "ne"), self._reason)
        bound = scalar.repeated(other)
        tests = [arithmetic.apply(_COMPARISONS[name], [x, bound], BOOL) for x in self._columns]
        needs_all = name.startswith("g") == self._is_smallest
        return Verdict(self._reason, _negated(tests) if needs_all else tests, needs_all)


class _ByColumn(Summary):
    """Stands for a Series or an array with a summary of each column."""

    def __init__(self, whole: Summary, name: str) -> None:
        super().__init__(whole._reason)
        self._whole, self._name = whole, name

    def __getattr__(self, name: str) -> Any:
        whole = self._whole
        if name in ("to_dict", "tolist"):
            return partial(Summary, self._reason)
        if type(whole) is Count and name == "any":
            return partial(whole._compared, "ne", 0)
        if type(whole) is Verdict and name == "sum" and not whole._usual:
            return partial(Count, whole._reason, whole._flags)
        return (lambda: whole) if name == self._name != "mean" else super().__getattr__(name)


class Rows(Opaque):
    """Stands for `frame[mask]`, of which the code may only ask whether it has rows."""

    def __init__(self, frame: Table, mask: Table) -> None:
        super().__init__("picks some rows of the batch")
        tables.has_new_index([frame, mask])
        self._count, self._width = Count(self._reason, list(mask.columns)), len(frame.columns)

    __getitem__ = __setitem__ = Opaque._refuse

    def __getattr__(self, name: str) -> Any:
        if name == "shape":
            return self._count, self._width
        return self._count._compared("eq", 0) if name == "empty" else super().__getattr__(name)


def is_filter(frame: Table, mask: Any) -> bool:
    is_mask = isinstance(mask, Table) and mask.ndim == 1 and mask.columns[0].kind == "b"
    return is_mask and frame.is_frame and bool(frame.columns) and not current.get().branching


class Distinct(Opaque):
    """Stands for the distinct values of a Series, which the code may test against known ones."""

    def __init__(self, column: Column, skips_gaps: bool = False, is_set: bool = False) -> None:
        super().__init__("uses `dropna`" if skips_gaps else "looks at the values of the batch")
        self._column, self._is_set, self._skips_gaps = column, is_set, skips_gaps

    def _unknown(self, known: Any) -> Count:
        is_plain = isinstance(known, set | frozenset | list | tuple | KeysView)
        expect(self._is_set and is_plain, self._reason)
        is_fine = scalar.is_in(self._column, [x for x in known if not is_gap(x)])
        if self._skips_gaps:
            is_fine = arithmetic.apply(
                "logical_or", [is_fine, nullable.is_missing(self._column)], BOOL
            )
        return Count(self._reason, _negated([is_fine]))

    def __sub__(self, known: Any) -> Count:
        return self._unknown(known)

    def __le__(self, known: Any) -> Verdict:
        return self._unknown(known)._compared("eq", 0)

    def __getattr__(self, name: str) -> Any:
        methods: dict[str, Any] = {"difference": self.__sub__, "issubset": self.__le__}
        methods |= {} if self._is_set else {"unique": lambda: self}
        return methods.get(name) or super().__getattr__(name)


def _negated(tests: Sequence[Column]) -> list[Column]:
    return [arithmetic.apply("invert", [x], BOOL) for x in tests]


def over_rows(name: str, table: Table, arguments: Any, options: dict[str, Any]) -> Any:
    """Returns what stands for a reduction, or None unless it is a plain one over the rows."""
    axis = options.get("axis", 0 if table.is_pandas else None)
    is_plain = not arguments and options.keys() <= {"axis"} and (axis is None or axis == 0)
    if not is_plain or current.get().branching or not table.columns:
        return None
    reason, columns = f"takes the {name} over the rows of the batch", list(table.columns)
    are_flags = all(x.kind == "b" for x in columns)
    expect(are_flags or all(x.kind in "iuf" for x in columns), reason)
    expect(are_flags or name not in ("any", "all"), reason)
    for column in () if are_flags else columns:
        column.numbers()  # so that the reader refuses any text
    if name in ("any", "all"):
        whole: Summary = Verdict(
            reason, _negated(columns) if name == "all" else columns, name == "all"
        )
    elif name in ("min", "max"):
        whole = _Extreme(reason, columns, name == "min")
    else:
        whole = Count(reason, columns) if are_flags and name == "sum" else Summary(reason)
    if table.ndim == 1 or (
        axis is None and ((are_flags and name in ("any", "all")) or not table.is_pandas)
    ):
        return whole
    expect(axis == 0, reason)
    return _ByColumn(whole, name)


def is_empty(table: Table) -> Any:
    expect(table.columns, "uses `empty`")
    return Verdict("uses `empty`", (), False)
