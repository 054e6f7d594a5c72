"""One column of a stand-in, and how its values are cast, chosen and looked up.

Every number is computed as a float64, and then given the range or the precision of its dtype. A
row for which that would not give numpy's answer, as when an integer overflows, is refused.
"""

import datetime
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import or_
from typing import Any

import numpy as np

from ortcy._importers.data import Data
from ortcy._importers.dates import microseconds
from ortcy._importers.errors import ImportAgain
from ortcy._importers.tracing import intervals, rounded
from ortcy._importers.tracing.cached import IS_BOOLEAN, is_gap
from ortcy._importers.tracing.rounded import ROUNDED, Doubtful
from ortcy._importers.tracing.trace import current, expect
from ortcy._ir import description
from ortcy._ir.description import MISSING_TEXT, NONE_TEXT, OTHER_TEXT
from ortcy._ir.ops import BOOL, FLOAT32, FLOAT64, INT64, TEXT
from ortcy._ir.value import Value, constant, encode, lookup

LARGEST_INTEGER = 2**52
_OVERFLOWS = (
    "the step's own code needs an integer here, and this one is missing, broken or too large"
)
_IN_ANY_FLOAT = (0, 1, -1, np.inf, -np.inf)


def truncated(x: Value) -> Any:
    return np.where(x < 0, np.ceil(x), np.floor(x))


def _is_within(x: Any, dtype: Any) -> Any:
    low, high = (0, 1) if dtype == BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return (x >= max(low, -LARGEST_INTEGER)) & (x <= min(high, LARGEST_INTEGER))


def text_dtype() -> Any:
    """Returns the dtype that pandas gives to text."""
    return sys.modules["pandas"].Series([""]).dtype if "pandas" in sys.modules else TEXT


@dataclass(frozen=True, eq=False)
class Column:
    """One value for each row.

    Attributes:
        dtype: The dtype that numpy or pandas would have.
        value: What computes it. None, if it is one of the step's columns, unchanged.
        sources: The step's columns that it follows from.
        is_exact: Whether it has the library's bits, provided that its sources have them.
        may_be_integer: Whether the library may hold integers where `dtype` says float64.
        scalar: The Python or numpy scalar that it repeats, if any.
        is_coarse: Whether it is inexact by as much as a float32 may be.
        is_date_part: Whether it holds integers unless some row of the batch is missing.
        may_be_int32: Whether the integers that it may hold may have 32 bits.
        categories: For a categorical dtype with fixed categories, each row's code plus 1.
        boxed: The step's column of numbers that it holds as objects, while `value` is None.
    """

    dtype: Any
    value: Value | None = None
    sources: frozenset[int] = frozenset()
    is_exact: bool = True
    may_be_integer: bool = False
    scalar: Any = None
    is_coarse: bool = False
    is_date_part: bool = False
    may_be_int32: bool = False
    categories: Value | None = None
    boxed: "Column | None" = None

    @property
    def kind(self) -> str:
        """numpy's letter for a dtype of numbers or of time, "T" for text, and "?" for any other."""
        if str(self.dtype) in ("object", "str") or has_na(self) or self.dtype.kind == "U":
            return "T"
        is_plain = isinstance(self.dtype, np.dtype) and self.dtype.kind in "biufMm"
        is_usual = self.dtype.kind != "f" or self.dtype in (FLOAT32, FLOAT64)
        return str(self.dtype.kind) if is_plain and is_usual else "?"

    @property
    def is_whole(self) -> bool:
        """Whether the library holds integers here, or may."""
        return self.kind in "biu" or self.may_be_integer

    @property
    def is_assumed(self) -> bool:
        """Whether it is one of the user's columns, and float64 only for want of a sample."""
        return self.value is None and self.may_be_boolean and self.sources <= current.get().assumed

    @property
    def is_sampled_integer(self) -> bool:
        """Whether it is one of the user's columns, in which the sample has integers."""
        is_raw = self.value is None and self.data.is_raw
        return is_raw and self.may_be_integer and not self.may_be_boolean

    @property
    def _category_type(self) -> str:
        return str(getattr(getattr(self.dtype, "categories", None), "inferred_type", ""))

    @property
    def holds_text(self) -> bool:
        may_be_text = self.kind == "T" or self._category_type == "string"
        if self.value is None:
            return may_be_text and (self.boxed is None or self.boxed.is_assumed)
        return may_be_text and self.value.dtype == TEXT

    @property
    def holds_intervals(self) -> bool:
        return self.value is not None and self._category_type == "interval"

    def assume(self, dtype: Any, at_once: bool = True) -> None:
        """Takes the user's columns behind this one for `dtype`, if nothing has shown theirs."""
        trace = current.get()
        for index in (assumed := self.sources & trace.assumed):
            trace.data.inputs.note_hint(trace.data.origins[index], dtype)
        if assumed and at_once:
            raise ImportAgain

    @property
    def may_be_boolean(self) -> bool:
        """Whether records may hold True and False here, for no sample has shown its dtype."""
        is_unknown = self.data.inputs.sample is None and not self.data.inputs.has_fixed_dtypes
        return self.may_be_integer and is_unknown

    @property
    def data(self) -> Data:
        return current.get().data.select(sorted(self.sources))

    def numbers(self) -> Value:
        expect(self.kind in "biuf", f"computes with a column of {self.dtype}")
        if self.value is not None:
            return (self.truths() if self.value.dtype == BOOL else self.value).astype(FLOAT64)
        x = self.data.values(FLOAT64)
        if self.kind in "biu":
            self.data.require(_is_within(x, self.dtype) & (x == np.floor(x)), _OVERFLOWS)
        elif self.may_be_integer:
            self.data.leave_to_library_unless(~(abs(x) > LARGEST_INTEGER) | np.isinf(x))
        return x.astype(FLOAT32).astype(FLOAT64) if self.dtype == FLOAT32 else x

    def exact_numbers(self) -> Value:
        """Returns the numbers for an operation that a change in their last bit could upset."""
        expect(self.is_exact, ROUNDED)
        self.data.needs_exact_values("the user's code compares or rounds the result")
        return self.numbers()

    def truths(self) -> Value:
        if self.value is not None and self.value.dtype == BOOL:
            test: Any = self.value
            return test.truths() if isinstance(test, Doubtful) else self.value
        return rounded.clear_of(self, [0]).exact_numbers() != 0

    def texts(self) -> Value:
        if self.kind == "f" and self.value is not None and len(self.sources) == 1:
            self.assume(text_dtype())  # a method of the whole frame may have taken it for numbers
        expect(self.holds_text or self.is_assumed, f"takes a column of {self.dtype} for text")
        if self.value is not None:
            if has_na(self):
                is_there = encode(self.value, [MISSING_TEXT, NONE_TEXT]) == 2
                self.data.require(is_there, "the step's own code makes pandas' NA of it")
            return self.value
        self.assume(text_dtype(), at_once=bool(self.sources & current.get().typed))
        return self.data.values(TEXT)

    def microseconds(self) -> Value:
        is_known = self.kind == "M" or (self.kind == "m" and self.value is not None)
        expect(is_known, f"takes a column of {self.dtype} for dates or durations")
        return self.data.dates(0) if self.value is None else self.value


def has_na(column: Column) -> bool:
    """Whether the code has cast it to "string", whose gaps may only be kept, tested or filled."""
    return column.value is not None and str(column.dtype) == "string"


def without_na(column: Column) -> Column:
    return replace(column, dtype=text_dtype(), value=column.texts()) if has_na(column) else column


def is_python_boolean(column: Column) -> Any:
    """Tests whether a record has True or False in any column that this one follows from."""
    data = column.data
    if not (data.is_raw and data.width):
        return constant(True, BOOL)
    tests = (description.Column(place=x, function=IS_BOOLEAN) for x in data.origins.tolist())
    return reduce(or_, (data.inputs.prepare(test, FLOAT64) != 0 for test in tests))


def _repeated_time(scalar: Any) -> Column:
    pandas = sys.modules["pandas"]
    if isinstance(scalar, datetime.date | np.datetime64):
        # pandas mostly takes a `date` to differ from every value of a column of dates.
        expect(isinstance(scalar, datetime.datetime | np.datetime64), "has a `date` with no time")
        count, dtype = microseconds(scalar), pandas.Timestamp(scalar).to_numpy().dtype
    else:
        delta = pandas.Timedelta(scalar)
        expect(delta == delta and not delta.nanoseconds, "has an unusual duration")
        count, dtype = delta.as_unit("us").to_numpy().astype(INT64), delta.to_numpy().dtype
    return Column(dtype, constant(count, FLOAT64), scalar=scalar)


def repeated(scalar: Any) -> Column:
    """Returns a column that has this value in every row."""
    if isinstance(scalar, str):
        return Column(TEXT, constant(checked_texts([scalar]), TEXT), scalar=scalar)
    if isinstance(scalar, datetime.date | datetime.timedelta | np.datetime64 | np.timedelta64):
        return _repeated_time(scalar)
    is_number = isinstance(scalar, int | float | np.integer | np.floating | np.bool_)
    expect(is_number, f"computes with a {type(scalar).__name__}")
    dtype = np.asarray(scalar).dtype
    expect(dtype.kind in "bf" or abs(int(scalar)) <= LARGEST_INTEGER, "has too large an integer")
    return Column(dtype, constant(scalar, BOOL if dtype == BOOL else FLOAT64), scalar=scalar)


def checked_texts(texts: Sequence[str]) -> list[str]:
    expect(not {MISSING_TEXT, NONE_TEXT, OTHER_TEXT} & set(texts), "has a text that ortcy reserves")
    expect(all(str(x) == x for x in texts), "takes a member of an Enum for text; use its `value`")
    return list(map(str, texts))


def computed(
    x: Value,
    dtype: Any,
    operands: Sequence[Column],
    is_exact: bool = True,
    may_be_integer: bool = False,
) -> Column:
    """Makes a column of a result, with the range or the precision of `dtype`."""
    sources = frozenset[int]().union(*(operand.sources for operand in operands))
    is_exact = x.dtype == BOOL or (is_exact and all(operand.is_exact for operand in operands))
    is_coarse = not is_exact and (dtype == FLOAT32 or any(x.is_coarse for x in operands))
    column = Column(
        dtype, x, sources, is_exact, may_be_integer and dtype == FLOAT64, None, is_coarse
    )
    expect(column.kind != "?" and (column.kind == "T") == (x.dtype == TEXT), f"computes in {dtype}")
    if column.kind in "iu":
        column.data.require(_is_within(x, dtype), _OVERFLOWS)
        return replace(column, value=np.where(x == 0, 0, x))  # an integer is never -0
    if column.may_be_integer and any(operand.may_be_int32 for operand in operands):
        column.data.require(~(abs(x) >= 2**31), _OVERFLOWS)
        column = replace(column, may_be_int32=True)
    if column.may_be_integer:
        column.data.leave_to_library_unless(~(abs(x) > LARGEST_INTEGER) | np.isinf(x))
        if not column.data.inputs.has_library:  # so a sample has shown integers
            return replace(column, value=np.where(x == 0, 0, x))
    return replace(column, value=x.astype(FLOAT32)) if dtype == FLOAT32 else column


def cast(column: Column, dtype: Any) -> Column:
    """Does what `astype` does."""
    if column.dtype == dtype:
        return column
    column = without_na(column)
    if column.kind == "T" and Column(dtype).kind == "T" and dtype.kind != "U":
        expect(dtype == TEXT or column.holds_text, "spells values as text")
        return replace(column, dtype=dtype, scalar=None)
    if dtype == TEXT:  # the values stay as they are, but no arithmetic follows
        expect(column.kind not in "Mm" and not column.holds_intervals, "makes objects of them")
        boxed = column if column.value is None and column.kind in "biuf" else None
        return replace(column, dtype=dtype, scalar=None, categories=None, boxed=boxed)
    if column.value is None and column.boxed is not None and Column(dtype).kind in "biuf":
        return cast(column.boxed, dtype)
    if column.kind == "?" and dtype == BOOL:  # pandas keeps the gaps of categories
        column.data.require(~is_missing(column).truths(), "the step's own code casts a gap to bool")
    if column.kind in "T?" and column.value is not None and column.value.dtype != TEXT:
        expect(not column.holds_intervals, "casts intervals to numbers")
        column = replace(column, dtype=FLOAT64)  # of objects or categories that are numbers
    if dtype == BOOL:
        return computed(column.truths(), dtype, [column])
    if dtype.kind in "iu" and column.kind == "f":
        column = rounded.decided(column, truncated)
        return computed(truncated(column.exact_numbers()), dtype, [column])
    return computed(column.numbers(), dtype, [column])


def fits_float32(column: Column) -> bool:
    """Whether such a number is rounded first depends on its type, and on numpy's release."""
    scalar = column.scalar
    fits = scalar is not None and (float(np.float32(scalar)) == float(scalar) or scalar != scalar)
    return bool(fits or column.dtype == FLOAT32)


def expect_float32(column: Column) -> None:
    expect(fits_float32(column), "mixes float32 with a number that it cannot hold")


def leave_if_all_boolean(columns: Sequence[Column]) -> None:
    """Leaves a row to the library if all these columns may hold True or False in it."""
    doubtful = [x for x in columns if x.kind != "b"]
    if doubtful and not any(x.may_be_int32 or x.is_date_part for x in doubtful):
        tests = [
            is_python_boolean(x) & (x.numbers() * x.numbers() == x.numbers()) for x in doubtful
        ]
        doubtful[0].data.leave_to_library_unless(reduce(or_, [~test for test in tests]))


def chosen(condition: Column, a: Column, b: Column, dtype: Any) -> Column:
    """Does what `np.where` does."""
    test: Any = condition.value
    if isinstance(test, Doubtful) and Column(dtype).kind == "f" and (choose := test.chooser(a, b)):
        are_whole = a.is_whole and b.is_whole
        limited = computed(choose(a.numbers(), b.numbers()), dtype, [a, b], False, are_whole)
        return rounded.bounded(limited, partial(intervals.monotone, choose), [a, b])
    holds, operands = condition.truths(), [replace(condition, is_exact=True), a, b]
    if Column(dtype).kind in "Mm":
        x: Any = np.where(holds, a.microseconds(), b.microseconds())
        return Column(dtype, x, condition.sources | a.sources | b.sources)
    if Column(dtype).kind == "T":
        return computed(np.where(holds, a.texts(), b.texts()), dtype, operands)
    if dtype == BOOL:
        return computed((holds & a.truths()) | (~holds & b.truths()), dtype, operands)
    x = np.where(holds, a.numbers(), b.numbers())
    result = computed(x, dtype, operands, may_be_integer=a.is_whole and b.is_whole)
    return rounded.bounded(result, partial(intervals.chosen, holds), [a, b])


def overwritten(column: Column, condition: Column, other: Column) -> Column:
    """Puts `other` where the condition holds, as pandas does.

    pandas widens a column only if the batch needs that, so its dtype must not matter.
    """
    expect(condition.kind == "b", "has a mask that is not boolean")
    if column.kind == "T" and other.scalar is not None and other.scalar != other.scalar:
        other = Column(TEXT, constant([MISSING_TEXT], TEXT))
    if column.is_assumed and other.kind == "M":
        column.assume(other.dtype)
    if column.kind in "Mm":
        expect(other.kind == column.kind, f"puts {other.dtype} among {column.dtype}")
        return chosen(condition, other, column, column.dtype)
    if has_na(column):
        plain = overwritten(replace(column, dtype=text_dtype()), condition, other)
        return replace(plain, dtype=column.dtype)
    if other.kind == "T":
        expect(column.kind == "T" or column.is_assumed, "puts text among numbers")
        return chosen(
            condition, other, column, column.dtype if column.kind == "T" else text_dtype()
        )
    if column.dtype == FLOAT32:
        expect_float32(other)
    elif column.dtype in (FLOAT64, INT64):
        expect(
            other.dtype in (FLOAT64, INT64) or other.kind == "u",
            f"puts {other.dtype} among {column.dtype}",
        )
    elif column.kind in "iu":
        fits = type(other.scalar) is int and _is_within(other.scalar, column.dtype)
        expect(fits, f"puts {other.dtype} among {column.dtype}")
    else:
        expect(column.kind == other.kind == "b", f"changes part of a column of {column.dtype}")
    dtype = FLOAT64 if (column.dtype, other.dtype) == (INT64, FLOAT64) else column.dtype
    result = chosen(condition, other, column, dtype)
    return replace(result, may_be_integer=dtype == FLOAT64 and column.is_whole)


def is_missing(column: Column) -> Column:
    if column.is_assumed:
        data = column.data
        result = data.inputs.is_missing(int(data.origins[0]))
    elif column.holds_text:
        result = (
            encode(
                replace(column, dtype=TEXT).texts() if has_na(column) else column.texts(),
                [MISSING_TEXT, NONE_TEXT],
            )
            < 2
        )
    elif column.kind in "Mm":
        result = np.isnan(column.microseconds())
    elif column.categories is not None:
        result = column.categories == 0
    else:
        result = np.isnan(column.numbers())
    return computed(result, BOOL, [column])


def index_among(column: Column, keys: Sequence[Any]) -> Value:
    """Returns each value's index among the keys, or their number."""
    if column.kind == "M":
        expect(all(repeated(key).kind == "M" for key in keys), "looks for other values in dates")
        return encode(column.microseconds(), list(map(microseconds, keys)))
    if all(isinstance(key, str) for key in keys):
        return encode(column.texts(), checked_texts(keys))
    if all(isinstance(key, bool | np.bool_) for key in keys):
        if column.is_assumed:
            column.assume(BOOL)
        expect(column.kind == "b", f"looks for True or False in a column of {column.dtype}")
        column, keys = cast(column, INT64), list(map(int, keys))
    are_numbers = all(repeated(key).kind in "if" and key == key for key in keys)
    is_wide = column.kind in "iu" or column.dtype == FLOAT64
    is_wide |= are_numbers and column.dtype == FLOAT32 and all(x in _IN_ANY_FLOAT for x in keys)
    expect(are_numbers and is_wide, f"looks for unusual values in a column of {column.dtype}")
    # As for `isinf`, the last bit does not matter to an infinity.
    x = column.numbers() if np.isinf(keys).all() else rounded.clear_of(column, keys).exact_numbers()
    index = constant(len(keys), INT64)
    if len(keys) > 3:
        return encode(x + 0.0, np.array(keys, FLOAT64) + 0.0)  # which makes 0 of -0
    for number, key in enumerate(keys):
        index = np.where(x == key, number, index)
    return index


def is_in(column: Column, values: Sequence[Any]) -> Column:
    keys = list(dict.fromkeys(values))
    if not keys:
        return replace(repeated(False), scalar=None)
    return computed(index_among(column, keys) < len(keys), BOOL, [column])


def leave_booleans(column: Column, keys: Iterable[Any]) -> None:
    """`map` and `replace` do not take True for 1, and a program cannot tell the two apart."""
    if column.may_be_boolean and {0, 1}.intersection(keys):
        leave_if_all_boolean([column])


def default_of(table: dict[Any, Any]) -> Any:
    """Returns what a dict, a Counter or a defaultdict of numbers gives for a key that it lacks."""
    if type(table) is defaultdict and table.default_factory:
        return table.default_factory()
    return 0 if type(table) is Counter else np.nan


def mapped(column: Column, table: dict[Any, Any]) -> Column:
    """Does what `Series.map` does, with a dict."""
    expect(table, "maps values with an empty dict")
    index, results = index_among(column, list(table)), list(table.values())
    default = default_of(table)
    expect(default != default or not any(isinstance(x, str | bool) for x in results), "mixes types")
    leave_booleans(column, table)
    if any(isinstance(x, str) for x in results):
        expect(all(isinstance(x, str) or x != x for x in results), "maps values to several types")
        checked_texts([x for x in results if isinstance(x, str)])
        texts = [x if isinstance(x, str) else MISSING_TEXT for x in (*results, np.nan)]
        return computed(lookup(index, np.array(texts, TEXT)), text_dtype(), [column])
    if all(isinstance(x, bool | np.bool_) for x in results):  # a gap would make objects of them
        column.data.require(index < len(results), "the step's own code maps it to nothing")
        return computed(lookup(index, np.array([*results, 0], FLOAT64)) != 0, BOOL, [column])
    numbers = np.array([np.nan if is_gap(x) else x for x in results])
    is_plain = numbers.dtype in (INT64, FLOAT64) and not (abs(numbers) > LARGEST_INTEGER).any()
    are_numbers = not any(isinstance(x, bool | np.bool_) for x in results)
    expect(is_plain and are_numbers, "maps values to something other than text or numbers")
    result = lookup(index, np.r_[numbers, float(default)])
    return computed(result, FLOAT64, [column], may_be_integer=numbers.dtype == INT64)
