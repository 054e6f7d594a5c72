"""pandas' functions that make categories of numbers, and numbers of categories."""

import sys
from dataclasses import replace
from typing import Any

import numpy as np

from ortcy._importers.tracing import columns as scalar
from ortcy._importers.tracing.columns import Column
from ortcy._importers.tracing.tables import Table
from ortcy._importers.tracing.trace import expect
from ortcy._ir.description import MISSING_TEXT
from ortcy._ir.ops import FLOAT64, INT64, TEXT
from ortcy._ir.value import constant, lookup


def cut(
    series: Table,
    bins: Any,
    right: bool = True,
    labels: Any = None,
    *,
    include_lowest: bool = False,
) -> Table:
    """Does what `pd.cut` does, with fixed edges."""
    expect(isinstance(bins, list | tuple | np.ndarray), "takes its bins from the batch")
    expect(series.is_pandas and series.ndim == 1, "cuts something other than a Series")
    (column,), edges = series.columns, [scalar.repeated(edge).scalar for edge in bins]
    expect(column.dtype in (FLOAT64, INT64), f"cuts a column of {column.dtype}")
    expect(len(set(edges)) == len(edges), "has an edge twice")
    real = sys.modules["pandas"].cut(series.example(), bins, right, labels)
    x, index = column.exact_numbers(), constant(0, INT64)  # 0 is for a value in no bin
    for number in range(1, len(edges)):
        low, high = edges[number - 1], edges[number]
        is_above = x > low if right and not (include_lowest and number == 1) else x >= low
        index = np.where(is_above & (x <= high if right else x < high), number, index)
    if labels is False:
        codes = lookup(index, np.r_[np.nan, : len(edges) - 1])
        return series.with_columns([scalar.computed(codes, FLOAT64, [column], may_be_integer=True)])
    are_texts = labels is not None and all(isinstance(label, str) for label in labels)
    expect(are_texts, "cuts into bins whose labels are not text")
    texts = lookup(index, np.array([MISSING_TEXT, *scalar.checked_texts(labels)], TEXT))
    return series.with_columns([replace(scalar.computed(texts, TEXT, [column]), dtype=real.dtype)])


class Dummies:
    """The result of `pd.get_dummies`, whose columns depend on the batch until it is reindexed."""

    def __init__(self, frame: Table) -> None:
        expect(frame.is_frame, "makes dummies of something other than a frame")
        for column in frame.columns:
            expect(not column.may_be_boolean, "makes dummies; pass some rows as `sample`")
            expect(column.kind != "?", f"makes dummies beside a column of {column.dtype}")
        self._frame = frame.with_columns(frame.columns)

    def _column(self, label: Any) -> Column:
        matches = []
        for name, column in zip(self._frame.labels or (), self._frame.columns, strict=True):
            if column.kind != "T":
                matches += [column] * (name == label)
            elif isinstance(label, str) and label.startswith(f"{name}_"):
                matches.append(scalar.is_in(column, [label.removeprefix(f"{name}_")]))
                # Its dtype is bool or int, as the batch has the category or not.
                matches[-1] = replace(matches[-1], dtype=TEXT)
        expect(len(matches) == 1, f"has a dummy {label!r} that no single column accounts for")
        return matches[0]

    def reindex(self, *, columns: Any, fill_value: Any) -> Table:
        expect(type(fill_value) in (int, bool) and not fill_value, "fills dummies with no 0")
        return self._frame.with_columns(list(map(self._column, columns)), list(columns))
