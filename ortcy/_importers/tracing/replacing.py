"""pandas' methods that put other values in place of some."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from ortcy._importers.tracing import arithmetic, categories, dates, nullable, strings, tables, texts
from ortcy._importers.tracing import columns as scalar
from ortcy._importers.tracing.cached import Operation
from ortcy._importers.tracing.columns import Column
from ortcy._importers.tracing.tables import Table, each_column, spread
from ortcy._importers.tracing.trace import expect
from ortcy._ir.ops import BOOL, TEXT


def fillna(table: Table, value: Any) -> Table:
    def filled(column: Column, other: Column) -> Column:
        if nullable.is_computed(column):
            return nullable.filled(column, other)
        if column.categories is not None:
            return categories.filled(column, other)
        if column.kind in "biu":  # reading it refuses a record that has a gap all the same
            return scalar.computed(
                column.truths() if column.kind == "b" else column.numbers(), column.dtype, [column]
            )
        is_unlike = column.holds_text != (other.kind == "T") and other.scalar == other.scalar
        if table.is_frame and is_unlike and other.scalar is not None and not column.is_assumed:
            # One value for a whole frame is mostly meant for the columns of its own kind.
            is_there = ~scalar.is_missing(column).truths()
            column.data.require(is_there, "the step's own code fills it with another kind of value")
            return column
        return scalar.overwritten(column, scalar.is_missing(column), other)

    if table.is_frame and not isinstance(value, Table) and hasattr(value, "keys"):
        pairs = zip(table.labels or (), table.columns, strict=True)
        return table.with_columns(
            [
                filled(x, scalar.repeated(value[label])) if label in value else x
                for label, x in pairs
            ]
        )
    if table.is_frame and not isinstance(value, str):
        tables.with_later_texts(table)
    return table.with_columns(list(map(filled, table.columns, _others(value, table))))


def _others(value: Any, table: Table) -> list[Column]:
    expect(
        isinstance(value, Table) or np.isscalar(value) or dates.is_temporal(value),
        "fills from a constant table",
    )
    return spread(value, table)


def where(table: Table, cond: Any, other: Any = np.nan, *, keeps: bool = True) -> Table:
    cond, other = (x(table) if callable(x) else x for x in (cond, other))
    expect(isinstance(cond, Table), "has a constant mask")
    masks = spread(cond, table)
    for mask in (x for x in masks if x.is_assumed):
        mask.assume(BOOL)
    masks = [arithmetic.apply("invert", [mask], BOOL) for mask in masks] if keeps else masks
    columns = map(scalar.overwritten, table.columns, masks, _others(other, table))
    return table.with_columns(list(columns))


def _replaced(column: Column, pairs: dict[Any, Any]) -> Column:
    if column.is_assumed and any(isinstance(key, str) for key in pairs):
        column.assume(scalar.text_dtype())
    expect(not scalar.has_na(column) or all(type(x) is str for x in pairs.values()), "replaces NA")
    expect(None not in pairs, "replaces None")
    gaps = [x for key, x in pairs.items() if key != key]
    pairs = {k: x for k, x in pairs.items() if k == k and isinstance(k, str) == column.holds_text}
    expect(column.kind in "ifT" or not (pairs or gaps), f"replaces values in {column.dtype}")
    if column.holds_text and any(not isinstance(x, str) and x == x for x in pairs.values()):
        # Any other text would stay. pandas 2 then makes numbers of them, and 3 keeps objects.
        result, is_known = scalar.mapped(column, pairs), scalar.is_in(column, list(pairs)).truths()
        holds = is_known if gaps else is_known | scalar.is_missing(column).truths()
        column.data.require(holds, "the step's own code has no number for this text")
        real = Table([column], 1, [None]).example().replace({"1": 1})
        return replace(result, dtype=TEXT) if real.dtype == TEXT else result
    result = column
    if not column.holds_text:
        scalar.leave_booleans(column, pairs)
    for value in dict.fromkeys(pairs.values()):
        keys = [key for key, x in pairs.items() if x is value or x == value]
        result = scalar.overwritten(result, scalar.is_in(column, keys), scalar.repeated(value))
    for value in gaps:
        result = scalar.overwritten(result, scalar.is_missing(column), scalar.repeated(value))
    return result


def _by_pattern(column: Column, *arguments: Any) -> Column:
    if not column.holds_text:
        return column
    operation = Operation(None, lambda x: x.replace(*arguments, regex=True), column.dtype)
    return texts.applied(column, [operation], "T", column.dtype)


def replace_values(
    table: Table, to_replace: Any, *value: Any, regex: bool = False, **named: Any
) -> Table:
    value = (*value, *([named.pop("value")] if "value" in named else []))
    expect(not named and len(value) < 2, "replaces values in an unusual way")
    keys = list(to_replace) if isinstance(to_replace, dict | list | tuple) else [to_replace]
    is_nested = type(to_replace) is dict and any(type(x) is dict for x in to_replace.values())
    if table.is_frame and not is_nested and any(isinstance(key, str) for key in keys):
        tables.typed(table)
    elif table.is_frame and not is_nested:
        tables.with_later_texts(table)
    if regex:
        are_patterns = all(isinstance(key, str | re.Pattern) for key in keys)
        expect(
            regex is True and are_patterns and not is_nested, "replaces values in an unusual way"
        )
        if not table.is_frame:
            strings.strings_of(table)
        return each_column(table, lambda x: _by_pattern(x, to_replace, *value))
    if not value:
        expect(type(to_replace) is dict, "replaces values without saying by what")
        pairs = to_replace
    else:
        expect(type(to_replace) is not dict, "replaces values in an unusual way")
        values = value[0] if isinstance(value[0], list | tuple) else value * len(keys)
        pairs = dict(zip(keys, values, strict=True))
    if table.is_frame and is_nested:
        tables.expect_labels(table, list(pairs))
        each = zip(table.labels or (), table.columns, strict=True)
        return table.with_columns([_replaced(x, pairs.get(label, {})) for label, x in each])
    numeric = {key: x for key, x in pairs.items() if not isinstance(key, str)}
    return each_column(
        table, lambda x: _replaced(x, numeric if table.is_frame and x.is_assumed else pairs)
    )


def combine_first(series: Table, other: Table) -> Table:
    expect(series.ndim == 1 and isinstance(other, Table), "combines frames")
    return fillna(series, other)
