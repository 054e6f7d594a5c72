"""pandas' functions that make categories of numbers, and numbers of categories."""

import sys
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from ortcy._importers.errors import OtherColumns
from ortcy._importers.tracing import arithmetic, tables
from ortcy._importers.tracing import columns as scalar
from ortcy._importers.tracing.columns import Column
from ortcy._importers.tracing.rounded import clear_of
from ortcy._importers.tracing.tables import Table
from ortcy._importers.tracing.trace import Intermediate, current, expect
from ortcy._ir.ops import BOOL, FLOAT64, INT64, TEXT
from ortcy._ir.value import constant, lookup


def cut(
    series: Table,
    bins: Any,
    right: bool = True,
    labels: Any = None,
    *,
    include_lowest: bool = False,
    precision: int = 3,
    duplicates: str = "raise",
    ordered: bool = True,
) -> Table:
    """Does what `pd.cut` does, with fixed edges."""
    is_fixed = isinstance(bins, list | tuple | range | np.ndarray) or hasattr(bins, "to_numpy")
    expect(is_fixed, "takes its bins from the batch")
    expect(
        series.ndim == 1 and (series.is_pandas or labels is False),
        "cuts something other than a Series",
    )
    (column,), edges = series.columns, [scalar.repeated(edge).scalar for edge in bins]
    expect(column.dtype == FLOAT64 or column.kind in "iu", f"cuts a column of {column.dtype}")
    edges = list(dict.fromkeys(edges)) if duplicates == "drop" else edges
    expect(len(set(edges)) == len(edges), "has an edge twice")
    real = sys.modules["pandas"].cut(
        series.example(),
        bins,
        right,
        labels,
        include_lowest=include_lowest,
        precision=precision,
        duplicates=duplicates,
        ordered=ordered,
    )
    column = clear_of(column, edges)
    x, index = column.exact_numbers(), constant(0, INT64)  # 0 is for a value in no bin
    for number in range(1, len(edges)):
        low, high = edges[number - 1], edges[number]
        is_above = x > low if right and not (include_lowest and number == 1) else x >= low
        index = np.where(is_above & (x <= high if right else x < high), number, index)
    if labels is False:
        codes = lookup(index, np.r_[np.nan, : len(edges) - 1])
        return series.with_columns([scalar.computed(codes, FLOAT64, [column], may_be_integer=True)])
    if not ordered:  # the labels may repeat, and pandas then sorts them
        index = lookup(index, np.r_[0, real.dtype.categories.get_indexer(labels) + 1])
    return series.with_columns([tables.categorical(column, index, real.dtype)])


def new_categorical(values: Table, categories: Any, ordered: bool = False) -> "Codes":
    expect(values.ndim == 1, "makes categories of several columns")
    dtype = sys.modules["pandas"].CategoricalDtype(categories, ordered)
    column = tables.astype(Table(values.columns, 1, [None]), dtype).columns[0]
    return Codes(Table([column], 1))


class Codes(Intermediate):
    """Stands for `Series.cat`, or for a Categorical, which may also be put into a frame."""

    reason = "uses categories in an unusual way"

    def __init__(self, series: Table) -> None:
        self._series = series

    @property
    def codes(self) -> Table:
        (column,) = self._series.columns
        expect(column.categories is not None, "takes the codes of the batch's own categories")
        assert column.categories is not None
        dtype = sys.modules["pandas"].Categorical([], dtype=column.dtype).codes.dtype
        x = column.categories.astype(FLOAT64) - 1
        return self._series.with_columns([scalar.computed(x, dtype, [column])])

    def set_categories(self, new_categories: Any, ordered: Any = None) -> Table:
        (column,) = self._series.columns
        if all(isinstance(x, str) for x in new_categories):
            column.assume(scalar.text_dtype())
        expect(
            column.holds_text and column.kind == "?",
            "sets the categories of other values than text",
        )
        ordered = column.dtype.ordered if ordered is None else ordered
        dtype = sys.modules["pandas"].CategoricalDtype(new_categories, ordered)
        return tables.astype(self._series, dtype)

    def add_categories(self, new_categories: Any) -> Table:
        (column,) = self._series.columns
        expect(column.categories is not None, "adds to the batch's own categories")
        assert column.categories is not None
        dtype = self._series.example().cat.add_categories(new_categories).dtype
        expect(dtype.categories.dtype == column.dtype.categories.dtype, "mixes types of categories")
        return self._series.with_columns([tables.categorical(column, column.categories, dtype)])


def filled(column: Column, other: Column) -> Column:
    """Does what `fillna` does to fixed categories."""
    names = column.dtype.categories.tolist()
    expect(other.scalar in names, "fills categories with something other than one of them")
    index: Any = column.categories
    index = np.where(index == 0, names.index(other.scalar) + 1, index)
    return tables.categorical(column, index, column.dtype)


def get_dummies(data: Any, *arguments: Any, **options: Any) -> "Table | Dummies":
    """Only where all categories are fixed do the columns not depend on the batch."""
    table = data._series if isinstance(data, Codes) and not data._series.is_pandas else data
    expect(isinstance(table, Table), "makes dummies of something other than a table")
    table = table if table is data else Table(table.columns, 1, [None], True)
    chosen = options.get("columns") if table.is_frame else None
    pairs = list(zip(table.labels or (), table.columns, strict=table.is_pandas))
    if chosen is None:
        encoded = [x for _, x in pairs if x.kind not in "biuf" or x.is_assumed or table.ndim == 1]
    else:
        tables.expect_labels(table, list(chosen))
        encoded = [dict(pairs)[label] for label in chosen]
    if not encoded or any(x.categories is None for x in encoded) or options.get("dummy_na"):
        return Dummies(table, *arguments, **options)
    real = sys.modules["pandas"].get_dummies(table.example(), *arguments, **options)
    columns = [x for _, x in pairs if x not in encoded]
    for column in encoded:
        assert column.categories is not None
        for code in range(bool(options.get("drop_first")), len(column.dtype.categories)):
            is_equal = scalar.computed(column.categories == code + 1, BOOL, [column])
            columns.append(scalar.cast(is_equal, real.dtypes.iloc[-1]))
    expect(len(columns) == real.shape[1], "makes dummies in an unusual way")
    return Table(columns, 2, list(real.columns), table.has_new_index)


class Dummies(Intermediate):
    """The result of `pd.get_dummies`, whose columns depend on the batch until it is reindexed."""

    reason = "uses dummies that are not reindexed to fixed columns"

    def __init__(
        self,
        frame: Table,
        prefix: str | None = None,
        prefix_sep: str = "_",
        *,
        columns: Any = None,
        dtype: Any = bool,
        drop_first: bool = False,
        dummy_na: bool = False,
    ) -> None:
        expect(not drop_first, "drops the first dummy, which depends on the batch")
        expect(frame.is_pandas and isinstance(prefix_sep, str), "makes dummies of an array")
        expect(prefix is None or not frame.is_frame, "gives the dummies of a frame another prefix")
        tables.expect_labels(frame, [] if columns is None else list(columns))
        labels, self._dtype = frame.labels or [], np.dtype(dtype)
        self._columns = dict(zip(labels, frame.columns, strict=True))
        self._encoded = labels if not frame.is_frame else None if columns is None else list(columns)
        self._prefixes = {x: f"{x}{prefix_sep}" for x in labels}
        if not frame.is_frame:
            self._prefixes = {labels[0]: "" if prefix is None else f"{prefix}{prefix_sep}"}
        self._form, self._marks_gaps = Table([], 2, [], frame.has_new_index), dummy_na
        expect(not dummy_na or all(self._prefixes.values()), "names a dummy NaN")

    def _is_encoded(self, name: Any, wanted: list[Any]) -> bool:
        if self._encoded is not None:
            return name in self._encoded
        column = self._columns[name]
        if column.is_assumed:  # the reader refuses a record that shows this to be wrong
            return name not in wanted
        expect(column.kind != "?" or column.holds_text, f"makes dummies beside {column.dtype}")
        tables.typed(Table([column], 1, [None]))  # a record with a number here keeps the column
        return column.kind in "T?"

    def _dummy(self, name: Any, category: str) -> Column:
        column = self._columns[name]
        if not (column.holds_text or (column.is_assumed and self._encoded is None)):
            expect(self._prefixes[name], "makes dummies of numbers without a prefix")
            expect(not self._marks_gaps, "makes a dummy of missing numbers")
            if column.kind == "f" and not column.is_assumed and category in ("0.0", "-0.0"):
                reason = "it is -0, and the name of its dummy depends on the other rows"
                column.data.require(1 / column.numbers() != -np.inf, reason)
            texts = tables.astype(Table([column], 1, [None]), str).columns[0]
            is_there = arithmetic.apply("invert", [scalar.is_missing(column)], BOOL)
            return arithmetic.apply(
                "logical_and", [scalar.is_in(texts, [category]), is_there], BOOL
            )
        is_equal = scalar.is_in(column, [category])
        if not (self._marks_gaps and category == "nan"):
            return is_equal
        column.data.require(~is_equal.truths(), "its dummy has the name of that of missing values")
        return scalar.is_missing(column)

    def _accounts_for(self, label: Any, encoded: list[Any]) -> bool:
        prefixes = tuple(self._prefixes[name] for name in encoded)
        return label in self._columns or str(label).startswith(prefixes)

    def _column(self, label: Any, encoded: list[Any], wanted: list[Any]) -> Column:
        dummies = [
            self._dummy(name, label.removeprefix(self._prefixes[name]))
            for name in encoded
            if isinstance(label, str) and label.startswith(self._prefixes[name])
        ]
        never = scalar.is_in(scalar.repeated(0), [])
        is_any = reduce(
            lambda a, b: arithmetic.apply("logical_or", [a, b], BOOL), dummies or [never]
        )
        if label in self._columns and label not in encoded:
            column = self._columns[label]
            if dummies:
                is_any.data.require(~is_any.truths(), "its dummy has the name of another column")
            if column.is_assumed:
                column.numbers()  # so that the reader refuses any text
            return column
        if not dummies and current.get().data.inputs.is_guess:
            raise OtherColumns(lacking=[x for x in wanted if not self._accounts_for(x, encoded)])
        # Unless they are integers, their dtype depends on whether the batch has the category.
        return scalar.cast(is_any, INT64) if self._dtype == INT64 else replace(is_any, dtype=TEXT)

    def reindex(
        self, labels: Any = None, *, columns: Any = None, axis: Any = 0, fill_value: Any
    ) -> Table:
        expect(labels is None or axis in (1, "columns"), "picks some rows of the batch")
        expect(type(fill_value) in (int, bool) and not fill_value, "fills dummies with no 0")
        wanted = list(columns if labels is None else labels)
        encoded = [name for name in self._columns if self._is_encoded(name, wanted)]
        return self._form.with_columns([self._column(x, encoded, wanted) for x in wanted], wanted)
