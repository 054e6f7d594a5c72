"""Functions of text. Those of constants become tables, and the reader computes the others."""

import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import and_
from typing import Any

import numpy as np

from ortcy._importers.composed_texts import Joined, Spelled
from ortcy._importers.tracing import columns as scalar
from ortcy._importers.tracing import integers
from ortcy._importers.tracing.cached import CachedFunction, Operation, is_gap
from ortcy._importers.tracing.columns import Column
from ortcy._importers.tracing.trace import current, expect, refuse, require_in_batch
from ortcy._ir import description
from ortcy._ir.description import MISSING_TEXT, NONE_TEXT
from ortcy._ir.ops import BOOL, FLOAT64, INT64, TEXT
from ortcy._ir.value import Value, constant, encode, in_order, lookup, where
from ortcy._values.faults import BadValue

_NOT_WHOLE = "the step's own code spells it as a whole number"
_GAPS = {MISSING_TEXT: np.nan, NONE_TEXT: None}
# Every parser reads these short numbers alike.
_INTEGER, _DECIMAL = re.compile(r"-?[1-9]\d{0,14}|0"), re.compile(r"(-?[1-9]\d{0,8}|0)(\.\d{1,6})?")


def _prepared(index: int, operations: Sequence[Operation], kind: str, takes_text: bool) -> Value:
    inputs = current.get().data.inputs
    function = CachedFunction(operations, kind, takes_text, bool(inputs.may_hold_none[index]))
    column = description.Column(place=index, function=function)
    return inputs.prepare(column, TEXT if kind == "T" else FLOAT64)


def _table(texts: Any, operations: Sequence[Operation], kind: str) -> Any:
    function = CachedFunction(operations, kind, keeps_none=True)
    try:
        return function.many(np.array([_GAPS.get(text, text) for text in texts], object))
    except BadValue as fault:
        refuse(f"computes a text, and then {fault.reason}")


def _tabulated(x: Value, operations: Sequence[Operation], kind: str) -> Value:
    """Applies some operations to each integer that a part of dates may hold."""
    numbers = current.get().ranges[x]
    function = CachedFunction(operations, kind, takes_text=False)
    try:
        table = function.many(np.array(numbers))
    except BadValue as fault:
        refuse(f"computes a part of dates, and then {fault.reason}")
    return lookup(encode(x, numbers), np.append(table, table[:1]))  # a check refuses a gap


def _filling(x: Value) -> Operation | None:
    """Returns the operation for a `where` that only fills the gaps of a text."""
    condition, fill, otherwise = x.arguments
    test = condition.arguments[0] if condition.op in ("less", "equal") else condition
    inputs = current.get().data.inputs
    if test.op != "encode" or test.arguments[0] is not otherwise or inputs.is_placeholder(fill):
        return None
    keys, bound = test.attributes["keys"].tolist(), condition.arguments[1].attributes.get("values")
    finds_all = bound is not None and bound[0] == (len(keys) if condition.op == "less" else 0)
    if not (finds_all and fill.op == "constant" and keys in ([MISSING_TEXT], list(_GAPS))):
        return None
    text = _GAPS.get(fill.attributes["values"][0], fill.attributes["values"][0])
    fills_none = NONE_TEXT in keys
    return Operation(lambda x: text if is_gap(x) and (fills_none or x is not None) else x)


def _result(x: Value, operations: Sequence[Operation], kind: str) -> Value:
    inputs = current.get().data.inputs
    if x in inputs.prepared:
        column = inputs.prepared[x]
        earlier = column.function
        return _prepared(column.place, [*earlier.operations, *operations], kind, earlier.takes_text)
    if (index := inputs.requested_column(x)) is not None:
        return _prepared(index, operations, kind, True)
    if (numbers := current.get().spelled.get(x)) is not None:
        return result_of(numbers, [*own_values(numbers), Operation(str), *operations], kind)
    recipe, ranges = inputs.composed.get(x), current.get().ranges
    if isinstance(recipe, Spelled) and not recipe.is_float and recipe.number in ranges:
        return _tabulated(recipe.number, [Operation(str), *operations], kind)
    expect(x not in inputs.composed, "calls a function of a text that it has put together")
    if x.op == "constant":
        return constant(results := _table(x.attributes["values"], operations, kind), results.dtype)
    if x.op == "lookup":
        return lookup(x.arguments[0], _table(x.attributes["table"], operations, kind))
    expect(x.op == "where", "calls a function of a text that an earlier step has computed")
    if filling := _filling(x):
        return _result(x.arguments[2], [filling, *operations], kind)
    condition, *choices = x.arguments
    return where(condition, *(_result(x, operations, kind) for x in choices))


def result_of(column: Column, operations: Sequence[Operation], kind: str) -> Value:
    """Applies some operations to each value. `kind` is that of the results."""
    if integers.range_of(column):
        x = column.numbers()
        require_in_batch(column.data, ~np.isnan(x), "the step's own code needs a date here")
        return _tabulated(x, operations, kind)
    if column.value is None and (data := column.data).is_raw:
        return _prepared(int(data.origins[0]), operations, kind, column.holds_text)
    return _result(column.texts(), operations, kind)


def applied(column: Column, operations: Sequence[Operation], kind: str, dtype: Any) -> Column:
    """Does the same, and makes a column. Numbers are integers if `dtype` is, unless one is NaN."""
    x = result_of(column, operations, kind)
    if kind == "M":
        return Column(dtype, x, column.sources)
    if kind == "f":
        return scalar.computed(x, FLOAT64, [column], may_be_integer=dtype != FLOAT64)
    return (
        scalar.computed(x != 0, BOOL, [column])
        if kind == "b"
        else scalar.computed(x, dtype, [column])
    )


def in_dtype(dtype: Any) -> Operation:
    """Gives a record's number the type that it would have in a column of this dtype."""

    def convert(value: Any) -> Any:
        if type(value) is int and dtype.kind == "f":
            return float(value)
        if type(value) is not {"f": float, "b": bool}.get(dtype.kind, int):
            raise TypeError(f"it is not of {dtype}")
        return value

    return Operation(convert)


def own_values(column: Column) -> list[Operation]:
    """Returns the operations that give the values of a column, as `Series.map` passes them."""
    if column.holds_text or column.is_assumed or integers.range_of(column):
        return []
    is_raw = column.value is None and column.data.is_raw
    expect(is_raw and column.kind in "biuf", "calls a function of Python on computed numbers")
    return [in_dtype(np.dtype(int) if column.may_be_integer else column.dtype)]


def _is_integer(x: Any) -> Any:
    """A file reads integers as floats, which hold all digits only up to a limit."""
    return (x == np.floor(x)) & (abs(x) <= scalar.LARGEST_INTEGER)


def _holds_integers(source: Column) -> Value:
    """Tests whether pandas makes integers of one of the user's columns, or of a part of dates."""
    x, inputs = source.numbers(), source.data.inputs
    if source.is_date_part or not inputs.has_library:
        require_in_batch(source.data, _is_integer(x), _NOT_WHOLE)
        return constant(True, BOOL)
    require_in_batch(source.data, ~np.isnan(x), "it is missing, which makes floats of its column")
    if source.may_be_boolean:  # whose arithmetic gives integers or booleans
        source.data.leave_to_library_unless(~scalar.is_python_boolean(source))
    is_integer: Value = result_of(source, [Operation(lambda x: type(x) is int)], "b") != 0
    return is_integer


def _spelled_number(column: Column, gap: Any) -> Value:
    """Spells numbers that the code has computed, and that may be floats."""
    trace, x = current.get(), column.exact_numbers()
    compose = trace.data.inputs.compose
    if not trace.decided.isdisjoint(in_order([x])):
        column.data.require(x != 0, "the step's own code spells a zero whose sign is in doubt")
    missing = constant([gap if isinstance(gap, str) else MISSING_TEXT], TEXT)
    text = where(np.isnan(x), missing, compose(Spelled(x, is_float=True)))
    if not column.may_be_integer:
        return text
    sources = trace.integer_sources.get(column.value)
    expect(sources, "spells numbers that may be integers or floats, as the batch decides")
    are_integers = reduce(and_, map(_holds_integers, sources or ()))
    column.data.require(~are_integers | _is_integer(x), _NOT_WHOLE)
    return where(are_integers, compose(Spelled(x)), text)


def spelled(column: Column, dtype: Any, gap: Any) -> Column:
    """Does what `astype(str)` does. pandas 2 spells a missing value as `gap`, and 3 keeps it."""
    keeps_gaps = not isinstance(gap, str)
    if column.categories is not None:
        names, pandas = list(map(str, column.dtype.categories)), sys.modules["pandas"]
        with_gap = pandas.Categorical.from_codes([*range(len(names)), -1], dtype=column.dtype)
        if pandas.Series(with_gap).astype(str).tolist()[:-1] != names:  # such as 1.0 for 1
            reason = "it is in no category, and pandas then spells those of all rows as floats"
            require_in_batch(column.data, column.categories != 0, reason)
        table = np.array([MISSING_TEXT if keeps_gaps else gap, *names], TEXT)
        return scalar.computed(lookup(column.categories, table), dtype, [column])
    if column.holds_text:
        data = column.data
        # A column of objects may hold numbers, which the reader refuses.
        if keeps_gaps or not data.inputs.may_hold_none[data.origins].any():
            texts = replace(column, dtype=dtype, value=column.texts(), scalar=None)
            fill = scalar.repeated(gap)
            return (
                texts if keeps_gaps else scalar.overwritten(texts, scalar.is_missing(texts), fill)
            )
    elif column.kind == "b":
        table = np.array(["False", "True"], TEXT)
        return scalar.computed(lookup(column.truths().astype(np.int64), table), dtype, [column])
    elif column.kind in "iu" or column.is_date_part or (column.is_sampled_integer):
        x = column.exact_numbers()
        require_in_batch(column.data, _is_integer(x), _NOT_WHOLE)
        text = column.data.inputs.compose(Spelled(x))
        if column.value is None and column.data.is_raw:
            current.get().spelled[text] = column
        return scalar.computed(text, dtype, [column])
    expect(column.kind != "f" or column.dtype == FLOAT64, f"spells a column of {column.dtype}")
    if column.kind == "f" and not (column.value is None and column.data.is_raw):
        return scalar.computed(_spelled_number(column, gap), dtype, [column])
    spell = Operation(lambda x: np.nan if keeps_gaps and is_gap(x) else str(x))
    return applied(column, [*own_values(column), spell], "T", dtype)


def joined(a: Column, b: Column, dtype: Any) -> Column:
    """Does what `+` does."""
    return scalar.computed(a.data.inputs.compose(Joined(a.texts(), b.texts())), dtype, [a, b])


def are_equal(a: Column, b: Column) -> Column:
    """Compares 53 bits of Python's hashes, whose key is random. A gap equals nothing."""
    hashed = [Operation(lambda x: np.nan if is_gap(x) else hash(x) % 2**53 - 2**52)]
    return scalar.computed(result_of(a, hashed, "f") == result_of(b, hashed, "f"), BOOL, [a, b])


def parsed(column: Column, dtype: Any, errors: str | None = None) -> Column:
    """Reads numbers, as `astype` does, or with `errors` as `pd.to_numeric` does."""

    def in_pandas(series: Any) -> Any:
        return sys.modules["pandas"].to_numeric(series, errors) if errors else series.astype(dtype)

    def on_value(text: str) -> Any:
        if (_INTEGER if dtype == INT64 else _DECIMAL).fullmatch(text):
            return float(text)
        return in_pandas(sys.modules["pandas"].Series([text], dtype=column.dtype)).iloc[0]

    numbers = applied(column, [Operation(on_value, in_pandas, column.dtype)], "f", FLOAT64)
    return replace(numbers, may_be_integer=True) if errors else scalar.cast(numbers, dtype)
