"""pandas' nullable numbers, which code may make, fill, cast and hand on.

Their arithmetic has rules of its own, so a stand-in has none. A program holds NA as NaN.
"""

import re
import sys
from dataclasses import replace
from typing import Any

import numpy as np

from ortcy._importers.tracing import columns as scalar
from ortcy._importers.tracing import texts
from ortcy._importers.tracing.cached import Operation, is_gap
from ortcy._importers.tracing.columns import Column
from ortcy._importers.tracing.trace import expect, require_in_batch
from ortcy._ir.ops import FLOAT64, INT64

_NAMES = re.compile(r"U?Int(8|16|32|64)|Float64")
_DIGITS = re.compile(r"-?[0-9]{1,15}")


def is_nullable(dtype: Any) -> bool:
    return _NAMES.fullmatch(str(dtype)) is not None


def is_computed(column: Column) -> bool:
    """Whether the traced code has made it, and it is nullable."""
    return column.value is not None and is_nullable(column.dtype)


def as_floats(column: Column) -> Column:
    return replace(column, dtype=FLOAT64)


def is_missing(column: Column) -> Column:
    """Tests a column that may be nullable."""
    return scalar.is_missing(as_floats(column) if is_computed(column) else column)


def _parsed(text: Any) -> float:
    """How pandas reads any other text depends on the rest of the batch."""
    if is_gap(text):
        return np.nan
    if not _DIGITS.fullmatch(text):
        raise ValueError("it is no plain integer")
    return float(text)


def made_of(column: Column, dtype: Any) -> Column:
    dtype = sys.modules["pandas"].api.types.pandas_dtype(dtype)
    if column.holds_text and column.kind == "T" and dtype == "Int64":
        column = texts.applied(column, [Operation(_parsed)], "f", FLOAT64)
    if dtype.kind == "f":
        return replace(scalar.computed(column.numbers(), FLOAT64, [column]), dtype=dtype)
    x = column.exact_numbers()
    whole: Any = np.where(np.isnan(x), 0, x)
    column.data.require(whole == np.floor(whole), "the step's own code needs a whole number")
    whole = scalar.computed(whole, dtype.numpy_dtype, [column]).numbers()  # which checks its range
    result: Any = np.where(np.isnan(x), np.nan, whole)
    return Column(dtype, result, column.sources)


def filled(column: Column, other: Column) -> Column:
    is_plain = type(other.scalar) in (int, float, np.int64, np.float64)
    expect(is_plain, f"fills a column of {column.dtype} with something other than a number")
    floats = as_floats(column)
    return made_of(scalar.overwritten(floats, scalar.is_missing(floats), other), column.dtype)


def spelled(column: Column) -> Column:
    """Does `astype(str)`. Some releases of pandas spell all as floats, if the batch has a gap."""
    expect(column.dtype.kind in "iu", f"spells a column of {column.dtype}")
    real = sys.modules["pandas"].Series([1, None], dtype=column.dtype).astype(str)
    floats, (one, gap) = as_floats(column), real
    is_absent = scalar.is_missing(floats)
    if one != "1":
        require_in_batch(column.data, ~is_absent.truths(), "the step's own code spells its gap")
    whole = scalar.cast(scalar.overwritten(floats, is_absent, scalar.repeated(0)), INT64)
    return scalar.overwritten(
        texts.spelled(whole, real.dtype, gap), is_absent, scalar.repeated(gap)
    )
