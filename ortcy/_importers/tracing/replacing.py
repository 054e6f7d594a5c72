"""pandas' methods that put other values in place of some."""

import re
import sys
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
        is_plain = column.holds_text or (column.kind == "f" and not column.is_assumed)
        if table.is_frame and is_unlike and is_plain and other.scalar is not None:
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
        tables.note_skipped_texts(table)
    return table.with_columns(list(map(filled, table.columns, _others(value, table))))


def _others(value: Any, table: Table) -> list[Column]:
    expect(
        isinstance(value, Table) or np.isscalar(value) or dates.is_temporal(value),
        "fills from a constant table",
    )
    return spread(value, table)


def where(
    table: Table, cond: Any, other: Any = np.nan, *, axis: Any = None, keeps: bool = True
) -> Table:
    if axis is not None:
        is_row = axis in (1, "columns") and table.is_frame and hasattr(other, "iloc")
        expect(is_row, "aligns what it fills with in an unusual way")
        masks, labels = spread(cond(table) if callable(cond) else cond, table), table.labels or ()
        parts = [
            where(Table([x], 1, [None]), Table([mask], 1), other[label], keeps=keeps)
            for label, x, mask in zip(labels, table.columns, masks, strict=True)
        ]
        return table.with_columns([part.columns[0] for part in parts])
    cond, other = (x(table) if callable(x) else x for x in (cond, other))
    expect(isinstance(cond, Table), "has a constant mask")
    masks = spread(cond, table)
    for mask in (x for x in masks if x.is_assumed):
        mask.assume(BOOL)
    masks = [arithmetic.apply("invert", [mask], BOOL) for mask in masks] if keeps else masks
    columns = map(scalar.overwritten, table.columns, masks, _others(other, table))
    return table.with_columns(list(columns))


def _recoded(column: Column, pairs: dict[Any, Any]) -> Column:
    """Replaces numbers by texts, or booleans. Any value that stayed would be of another type."""
    result, is_known = scalar.mapped(column, pairs), scalar.is_in(column, list(pairs))
    column.data.require(is_known.truths(), "the step's own code has no other value for it")
    real = sys.modules["pandas"].Series(list(pairs), dtype=column.dtype).replace(pairs)
    return replace(result, dtype=real.dtype) if Column(real.dtype).kind == "T" else result


def _replaced(column: Column, pairs: dict[Any, Any]) -> Column:
    if column.is_assumed and any(isinstance(key, str) for key in pairs):
        column.assume(scalar.text_dtype())
    expect(not scalar.has_na(column) or all(type(x) is str for x in pairs.values()), "replaces NA")
    if column.is_assumed and pairs and all(type(key) is bool for key in pairs):
        column.assume(BOOL)
    expect(None not in pairs, "replaces None")
    gaps = [x for key, x in pairs.items() if key != key and column.kind != "b"]
    pairs = {k: x for k, x in pairs.items() if k == k and isinstance(k, str) == column.holds_text}
    if column.kind in "biuMm":  # code replaces the infinities of a whole frame, and these have none
        pairs = {key: x for key, x in pairs.items() if key not in (np.inf, -np.inf)}
    is_to_text = bool(pairs) and all(isinstance(x, str) for x in pairs.values())
    if not gaps and (pairs if column.kind == "b" else column.kind in "if" and is_to_text):
        return _recoded(column, pairs)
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
        tables.note_skipped_texts(table)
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


def _is_nan(column: Column) -> Column:
    """Tests for the gaps that a key of NaN finds. Whether it finds None depends on the dtype."""
    expect(column.kind in "ifT" and not scalar.has_na(column), f"looks for NaN in {column.dtype}")
    is_absent, data = scalar.is_missing(column), column.data
    if column.holds_text and (column.dtype == TEXT or not data.inputs.has_fixed_dtypes):
        data.leave_to_library_unless(~is_absent.truths())
    return is_absent


def is_in(column: Column, values: list[Any]) -> Column:
    """Does what `isin` does."""
    others = [x for x in values if not (isinstance(x, float) and x != x)]
    result = scalar.is_in(column, others)
    if len(others) == len(values):
        return result
    return arithmetic.apply("logical_or", [result, _is_nan(column)], BOOL)


def mapped(column: Column, table: dict[Any, Any]) -> Column:
    """Does what `map` does, with a dict that may have NaN for a key."""
    gaps = [x for key, x in table.items() if isinstance(key, float) and key != key]
    if len(gaps) != 1 or type(table) is not dict:
        return scalar.mapped(column, table)
    result = scalar.mapped(column, {key: x for key, x in table.items() if key == key})
    other = scalar.repeated(gaps[0])
    expect((other.kind == "T") == (result.kind == "T"), "maps values to several types")
    filled = scalar.overwritten(result, _is_nan(column), other)
    return replace(filled, may_be_integer=result.may_be_integer and other.kind == "i")
