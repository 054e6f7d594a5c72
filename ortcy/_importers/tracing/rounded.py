"""Compares, rounds and cuts numbers that agree with the library's only to rounding.

That is safe in a row where all of the number's interval gives the same result. A program refuses
any other row, so that the library answers it and a file raises an error.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, reduce
from itertools import product
from operator import and_
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from ortcy._importers.errors import TOO_CLOSE
from ortcy._importers.tracing import intervals
from ortcy._importers.tracing.intervals import Interval, Rule
from ortcy._importers.tracing.trace import current, expect, refuse
from ortcy._ir.ops import BOOL, FLOAT64
from ortcy._ir.value import Value, in_order, searchsorted

if TYPE_CHECKING:
    from ortcy._importers.tracing.columns import Column

ROUNDED = "compares or rounds a result that agrees only to rounding"


def _has_interval(column: "Column") -> bool:
    return column.is_exact or column.value in current.get().intervals


def _interval(column: "Column") -> Interval:
    if column.is_exact:
        return intervals.point(column.exact_numbers())
    interval: Interval = current.get().intervals[column.value]()
    return interval


def bounded(result: "Column", rule: Rule, operands: Sequence["Column"]) -> "Column":
    """Notes how the interval of a result follows from those of its operands, should it be cut."""
    if not result.is_exact and result.dtype == FLOAT64 and all(map(_has_interval, operands)):
        interval = cache(lambda: rule(*map(_interval, operands)))
        current.get().intervals.setdefault(result.value, interval)
    return result


def _decided(step: Callable[..., Any], columns: Sequence["Column"]) -> list[Value]:
    """Returns numbers for which a monotone `step` gives what it does for the library's."""
    trace = current.get()
    expect(all(map(_has_interval, columns)), ROUNDED)
    expect(trace.scores.isdisjoint(in_order(x.numbers() for x in columns)), ROUNDED)
    ranges = list(map(_interval, columns))
    results = [step(*x).astype(FLOAT64) for x in product(*(x.ends for x in ranges))]
    holds = reduce(and_, [x.is_sure for x in ranges], intervals.are_same(results))
    sources = frozenset[int]().union(*(x.sources for x in columns))
    trace.data.select(sorted(sources)).require(holds, TOO_CLOSE)
    # The program's own number is the likeliest to give a zero its sign.
    pairs = zip((x.numbers() for x in columns), ranges, strict=True)
    numbers: list[Any] = [np.where((x >= y.low) & (x <= y.high), x, y.low) for x, y in pairs]
    trace.decided.update(numbers)
    return numbers


def decided(column: "Column", step: Callable[[Value], Any]) -> "Column":
    """Returns a column that counts as exact, and may only be given to this monotone `step`."""
    if column.is_exact:
        return column
    return replace(column, value=_decided(step, [column])[0], is_exact=True)


def clear_of(column: "Column", edges: Any) -> "Column":
    """Does the same for any comparison with these edges."""
    edges = np.asarray(edges, FLOAT64)
    sides = np.union1d(edges, np.nextafter(edges, np.inf))
    return decided(column, lambda x: searchsorted([sides], x))


def check_pole(column: "Column") -> None:
    """Refuses a row in which a divisor or a logarithm's operand may be a variance's mere error."""
    variances = current.get().variances
    is_bounded = variances and not column.is_exact and _has_interval(column)
    if is_bounded and not variances.isdisjoint(in_order([column.numbers()])):
        clear_of(column, [0])


def are_equal(a: "Column", b: "Column") -> Value:
    x, y = _decided(lambda x, y: (x < y).astype(FLOAT64) - (y < x).astype(FLOAT64), [a, b])
    is_equal: Value = x == y
    return is_equal


class Doubtful:
    """The value of `<` or its like, where the last bit could upset it.

    It needs no check to choose between its own two sides, which are all but equal where it is in
    doubt. Any other use must call `truths`.
    """

    dtype = BOOL

    def __init__(self, compare: Callable[[Any, Any], Any], sides: Sequence["Column"]) -> None:
        self.compare, self.sides = compare, sides

    def __getattr__(self, name: str) -> NoReturn:
        refuse(ROUNDED)

    def inverted(self) -> "Doubtful":
        return Doubtful(lambda x, y: ~self.compare(x, y), self.sides)

    def truths(self) -> Value:
        holds: Value = self.compare(*_decided(self.compare, self.sides))
        return holds

    def chooser(self, a: "Column", b: "Column") -> Callable[[Any, Any], Any] | None:
        """Returns `np.where(self, a, b)` as a function of `a` and `b`, if they are its sides."""

        def are_same(x: "Column", y: "Column") -> bool:
            if x.value is None or y.value is None:
                return x.value is y.value and x.sources == y.sources
            if x.value.op == y.value.op == "constant":
                return bool(x.value.attributes["values"] == y.value.attributes["values"])
            return x.value is y.value

        if all(map(are_same, self.sides, (a, b))):
            return lambda x, y: np.where(self.compare(x, y), x, y)
        if all(map(are_same, self.sides, (b, a))):
            return lambda x, y: np.where(self.compare(y, x), x, y)
        return None
