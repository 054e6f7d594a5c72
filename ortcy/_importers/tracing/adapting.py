"""Lets the copy of a function of single values convert, measure, format and look up stand-ins."""

from functools import partial
from types import FunctionType
from typing import Any

from ortcy._importers.tracing import columns as scalar
from ortcy._importers.tracing import intervals, spelling, values
from ortcy._importers.tracing.rounded import bounded
from ortcy._importers.tracing.stand_ins import StandIn, call
from ortcy._importers.tracing.tables import Table
from ortcy._ir.ops import FLOAT64


class _Conversion:
    """Stands for `int`, `float` or `str`, which would insist on a real result."""

    def __init__(self, real: type) -> None:
        self._real = real

    def __call__(self, *arguments: Any) -> Any:
        if len(arguments) == 1 and isinstance(arguments[0], StandIn):
            return call(values.converted, self._real, *arguments)
        return self._real(*arguments)


class _Members(frozenset[Any]):
    """Stands for a constant set, in which the code may look for a value."""

    def __init__(self, real: frozenset[Any]) -> None:
        self._real = real

    def __iter__(self) -> Any:
        return iter(self._real)  # for a copy may have another order

    def __contains__(self, value: Any) -> bool:
        if isinstance(value, StandIn):
            return bool(call(values.is_key, value, dict.fromkeys(self)))
        return super().__contains__(value)


def _length(real: Any, x: Any) -> Any:
    is_words = isinstance(getattr(x, "_meaning", None), values.Words)
    return call(values.length, x) if is_words or isinstance(x, StandIn) else real(x)


def _compensated(total: Table, terms: list[Any]) -> Table:
    columns = [x.columns[0] if isinstance(x, Table) else scalar.repeated(x) for x in terms]
    (column,) = total.columns
    if column.kind != "f" or sum(x.kind == "f" for x in columns) < 3:
        return total
    column = scalar.computed(
        column.numbers() * 1.0, FLOAT64, [column], False, column.may_be_integer
    )
    return total.with_columns([bounded(column, intervals.total, columns)])


def _sum(terms: Any, /, start: Any = 0) -> Any:
    """From 3.12 on, Python adds floats with more precision than `+` does."""
    total = sum(terms := list(terms), start)
    return call(_compensated, total, [start, *terms]) if isinstance(total, StandIn) else total


def adapt(function: Any, adapted: set[FunctionType] | None = None) -> None:
    """Changes a copy, and those of the functions that it names."""
    from ortcy._importers.tracing.builtin_names import BUILTINS

    copy = function.func if type(function) is partial else function
    adapted = set() if adapted is None else adapted
    # Unlike a real function, a copy has a view for its globals.
    if type(copy) is not FunctionType or type(copy.__globals__) is dict or copy in adapted:
        return
    adapted.add(copy)
    code, names = spelling.with_templates(copy.__code__), copy.__globals__
    constants = tuple(_Members(x) if type(x) is frozenset else x for x in code.co_consts)
    copy.__code__ = code.replace(co_consts=constants)
    for kind in (int, float, str):
        if names.get(kind.__name__) is kind:
            names[kind.__name__] = _Conversion(kind)
    if names.get("sum") is sum:
        names["sum"] = _sum
    if names.get("len") is BUILTINS["len"]:
        names["len"] = partial(_length, BUILTINS["len"])
    for value in (*names.values(), *(cell.cell_contents for cell in copy.__closure__ or ())):
        adapt(value, adapted)
