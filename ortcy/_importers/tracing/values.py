"""What Python does with one number, text or date, where a function of a row or a value asks."""

from dataclasses import replace
from functools import partial
from operator import itemgetter, methodcaller
from typing import Any

import numpy as np

from ortcy._importers.dates import DAY, SECOND, quotient, remainder
from ortcy._importers.errors import TOO_CLOSE
from ortcy._importers.tracing import arithmetic, date_methods, intervals, spelling, texts
from ortcy._importers.tracing import columns as scalar
from ortcy._importers.tracing.cached import Operation, is_gap
from ortcy._importers.tracing.columns import Column
from ortcy._importers.tracing.rounded import bounded
from ortcy._importers.tracing.tables import Table
from ortcy._importers.tracing.trace import Intermediate, current, expect, refuse
from ortcy._ir.ops import BOOL, FLOAT64, INT64

_CHANGES = "lower upper title capitalize casefold strip lstrip rstrip replace zfill"
_TESTS = "startswith endswith isalnum isalpha isdigit islower isnumeric isupper"
# The kind of each method's results.
_TEXT_METHODS = dict.fromkeys(_CHANGES.split(), "T") | dict.fromkeys(_TESTS.split(), "b")
_ENTRIES = (str, bool, int, float, np.str_, np.int64, np.float64)
_DATE_METHODS = ("strftime", "day_name", "month_name", "toordinal")
_ORDINAL_OF_1970 = 719163
_DATE_PARTS = "year quarter month day hour minute second dayofweek day_of_week dayofyear"


def _one(column: Column) -> Table:
    return Table([replace(column, may_be_int32=False)], 1, [None])


def _expect_row(reason: str) -> None:
    """A function of one value does better to run on real values as a whole."""
    expect(current.get().branching.row, reason)


def _of_text(value: Table, function: Any, kind: str) -> Table:
    """Has the reader call a function of one text of a row."""
    _expect_row("looks into a single value")
    column, filler = spelling.expect_text(value.columns[0]), False if kind == "b" else np.nan
    operation = Operation(lambda x: filler if is_gap(x) else function(x))
    return _one(texts.applied(column, [operation], kind, scalar.text_dtype()))


def _text_method(value: Table, name: str, /, *arguments: Any) -> Table:
    parts = [x for each in arguments for x in (each if type(each) is tuple else [each])]
    expect(all(type(x) in (str, int) for x in parts), f"gives `{name}` an unusual argument")
    return _of_text(value, methodcaller(name, *arguments), _TEXT_METHODS[name])


def part(value: Table, key: Any) -> Table:
    ends = [key.start, key.stop, key.step] if type(key) is slice else [key]
    expect(all(x is None or type(x) is int for x in ends), "takes an unusual part of a value")
    return _of_text(value, itemgetter(key), "T")


def contains(value: Table, text: Any) -> Table:
    expect(type(text) is str, "looks for something other than a constant text in a value")
    return _of_text(value, lambda x: text in x, "b")


class Words(Intermediate):
    """Stands for the list that `split` makes of one text."""

    reason = "uses the words of a value for more than one of them or their number"

    def __init__(self, value: Table, /, *arguments: Any) -> None:
        expect(all(type(x) in (str, int) for x in arguments), "gives `split` an unusual argument")
        self._value, self._split = value, methodcaller("split", *arguments)

    def __getitem__(self, index: Any) -> Table:
        expect(type(index) is int, self.reason)
        # The reader also splits the texts of the rows that take another branch.
        split, count = self._split, length(self).columns[0]
        is_there = count.numbers() > (index if index >= 0 else -index - 1)
        count.data.require(is_there, "the step's own code expects more words in it")
        return _of_text(self._value, lambda x: "".join(split(x)[index:][:1]), "T")


def length(value: Table | Words) -> Table:
    text, split = (value._value, value._split) if isinstance(value, Words) else (value, str)
    (count,) = _of_text(text, lambda x: len(split(x)), "f").columns
    return _one(scalar.cast(count, INT64))


def _total_seconds(value: Table) -> Table:
    """A single duration rounds a fraction of a second otherwise than a column does."""
    (column,) = value.columns
    seconds = column.microseconds() / SECOND
    is_whole = ~(remainder(column.microseconds(), SECOND) > 0)
    column.data.require(is_whole, "the step's own code counts a fraction of a second")
    return _one(scalar.computed(seconds, FLOAT64, [column]))


def _date_method(value: Table, name: str, /, *arguments: Any) -> Table:
    (column,), parts = value.columns, date_methods.parts_of(value)
    x = column.microseconds()
    column.data.require(~np.isnan(x), "the step's own code needs a date here")
    if name == "toordinal":
        expect(not arguments, "gives `toordinal` an argument")
        return _one(scalar.computed(quotient(x, DAY) + _ORDINAL_OF_1970, INT64, [column]))
    return _one(getattr(parts, name)(*arguments).columns[0])


def member(value: Table, name: str) -> Any:
    """Returns an attribute of a value, or a function of tables for a method."""
    (column,) = value.columns
    if name == "split":
        return partial(Words, value)
    if name in _TEXT_METHODS:
        return partial(_text_method, value, name)
    if name in (*_DATE_PARTS.split(), "weekday") and (column.kind == "M" or column.is_assumed):
        result = _one(getattr(date_methods.parts_of(value), name).columns[0])
        return (lambda: result) if name == "weekday" else result
    if name in _DATE_METHODS and (column.kind == "M" or column.is_assumed):
        return partial(_date_method, value, name)
    if name in ("days", "seconds", "total_seconds"):
        if column.kind != "m":  # so it is a difference of dates, if nothing shows otherwise
            column.assume(np.dtype("M8[us]"))
        if name == "total_seconds":
            return partial(_total_seconds, value)
        return _one(getattr(date_methods.Durations(value), name).columns[0])
    refuse(f"uses `{name}` of a single value")


def _parsed(kind: type, text: str) -> Any:
    """The reader also parses the texts of the rows that take another branch."""
    try:
        return kind(text)
    except ValueError:
        return np.nan


def converted(kind: type, value: Table) -> Table:
    """Does what `int`, `float` or `str` does."""
    (column,) = value.columns
    if kind is str:
        return _one(spelling.spelled(column))
    if column.holds_text and column.kind == "T":
        numbers = _of_text(value, partial(_parsed, kind), "f").columns[0]
        column.data.require(~np.isnan(numbers.numbers()), "the step's own code needs a number here")
        column = numbers
    expect(column.kind in "bif", f"calls `{kind.__name__}` on a value of {column.dtype}")
    if kind is int:
        return _one(scalar.cast(column, INT64))
    return _one(scalar.computed(column.numbers(), FLOAT64, [column]))


def rounded(value: Table, digits: Any) -> Table:
    (column,) = value.columns
    expect(column.kind in "if", f"rounds a value of {column.dtype}")
    expect((digits or 0) >= 0, "rounds a single value to tens")
    if digits and not column.is_exact:  # so that no end of its interval is near a half either
        same = scalar.computed(column.numbers() * 1.0, FLOAT64, [column])
        column = bounded(same, intervals.widened, [column])
    result = arithmetic.rounded(column, digits or 0)
    if digits and column.kind == "f":
        _expect_row("rounds a single value to some digits")
        # Python rounds the exact number, and numpy a product. They differ only near a half.
        x = abs(column.numbers() * 10.0**digits)
        is_doubtful = (abs(x - np.floor(x) - 0.5) <= x * 2.0**-50) & (x < np.inf)
        column.data.require(~is_doubtful, TOO_CLOSE)
    return _one(scalar.cast(result, INT64) if digits is None else result)


def check(name: str, operands: list[Column]) -> None:
    """Refuses the arithmetic in which Python's values and numpy's differ."""
    is_logic = name in arithmetic.COMPARISONS or name.startswith(("bitwise", "logical"))
    expect(is_logic or any(x.kind != "b" for x in operands), "computes with True and False")
    if any(x.kind in "Mm" for x in operands):
        is_plain = name in (*arithmetic.COMPARISONS, "subtract")
        expect(is_plain and len({x.kind for x in operands}) == 1, f"takes the {name} of one date")
    if name == "divide":
        operands[1].data.require(operands[1].numbers() != 0, "the step's own code divides by 0")
    if name == "power" and operands[1].scalar != 2:
        _expect_row("takes a power of a single value")
        base, exponent = operands
        expect(not (base.is_whole and exponent.is_whole), "takes a power of a single integer")
        # Python raises or gives a complex number where numpy gives an infinity or NaN.
        x, y = base.numbers(), exponent.numbers()
        holds = (abs(np.power(x, y)) < 1e300) | np.isnan(x) | np.isnan(y)
        reason = "the step's own code has no such power of this number"
        scalar.computed(holds, BOOL, operands).data.require(holds, reason)


def _numbered(key: Any, table: dict[Any, Any]) -> tuple[Table, dict[Any, Any]]:
    """Gives each combination of values one number, in a key that is a tuple and in the table."""
    if isinstance(key, Table):
        return key, table
    are_alike = table and all(type(x) is tuple and len(x) == len(key) for x in table)
    expect(type(key) is tuple and are_alike, "looks up an unusual key")
    columns = [x.columns[0] if isinstance(x, Table) else scalar.repeated(x) for x in key]
    x: Any = 0
    numbers, count = [0] * len(table), 1
    for column, parts in zip(columns, zip(*table, strict=True), strict=True):
        codes = {part: code for code, part in enumerate(dict.fromkeys(parts))}
        size = len(codes) + 1
        x = x * size + scalar.index_among(column, list(codes)).astype(FLOAT64)
        numbers = [n * size + codes[part] for n, part in zip(numbers, parts, strict=True)]
        count *= size
    expect(count < 2**52, "looks up too many keys")
    return _one(scalar.computed(x, INT64, columns)), dict(zip(numbers, table.values(), strict=True))


def is_key(value: Any, table: dict[Any, Any]) -> Table:
    """Does `value in table`."""
    value, table = _numbered(value, table)
    (column,) = value.columns
    expect(not any(map(is_gap, table)), "looks up a value in a dict that has a missing key")
    return _one(scalar.is_in(column, list(table)))


def entry(value: Any, table: dict[Any, Any]) -> Any:
    """Does `table[value]`."""
    value, table = _numbered(value, table)
    (column,) = value.columns
    if table and all(isinstance(x, dict | list | tuple) for x in table.values()):
        # Each of these entries is a branch of its own.
        column.data.require(
            is_key(value, table).columns[0].truths(), "the step's own dict lacks it"
        )
        *others, last = table
        decide = current.get().branching.decide
        return table[next((x for x in others if decide(scalar.is_in(column, [x]))), last)]
    are_alike = len({isinstance(x, str) for x in table.values()}) == 1
    is_plain = are_alike and all(type(x) in _ENTRIES for x in table.values())
    expect(is_plain, "looks up a value in a dict of several types")
    column.data.require(is_key(value, table).columns[0].truths(), "the step's own dict lacks it")
    result = scalar.mapped(column, table)
    has_integers = any(isinstance(x, int | np.integer) for x in table.values())
    return _one(replace(result, may_be_integer=has_integers and result.dtype == FLOAT64))
