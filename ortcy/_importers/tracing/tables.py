"""What stands for an array, a Series or a DataFrame, and the operations that they share.

numpy and pandas themselves say which dtypes and labels a result has: each operation is also applied
to a small example of its operands.
"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from ortcy._importers.errors import NeedsDtypes, OtherColumns
from ortcy._importers.tracing import arithmetic, dates, integers, nullable, texts
from ortcy._importers.tracing import columns as scalar
from ortcy._importers.tracing.columns import Column
from ortcy._importers.tracing.trace import current, expect, refuse
from ortcy._ir.description import MISSING_TEXT
from ortcy._ir.ops import BOOL, FLOAT64, INT64, TEXT
from ortcy._ir.value import Value, lookup

ROWS = 2  # of an example
ALIASED = "changes a table that shares its memory with another; make a copy first"
CHANGES_ARGUMENT = "changes its argument; begin with `X = X.copy()`"
_ACROSS_ROWS = "combines tables in a way that depends on the number or the order of the rows"


@dataclass(frozen=True)
class Key:
    """The columns that `set_index` has made the index of a table."""

    labels: tuple[str, ...]
    columns: tuple[Column, ...]


@dataclass(eq=False)
class Table:
    """Some columns, in the form of an array, a Series or a DataFrame.

    Attributes:
        ndim: 1 or 2.
        labels: For pandas, the name of each column. None for an array.
        has_new_index: Whether pandas numbers the rows from 0, whatever the index of the batch.
            A Key, if the code has set another index.
        base: The table whose memory it may share.
        views: The tables that may share its memory.
        is_argument: Whether it belongs to the caller.
        is_blank: Whether it is an empty frame, which takes the rows of its first column.
        is_stale: Whether a write to another table may have changed it.
        part_of: The table that it was read from with `[]`, and that key as text.
    """

    columns: list[Column]
    ndim: int
    labels: list[Any] | None = None
    has_new_index: bool | Key = False
    base: "Table | None" = None
    views: list["Table"] = field(default_factory=list)
    is_argument: bool = False
    is_blank: bool = False
    is_stale: bool = False
    part_of: "tuple[Table, str] | None" = None

    def __post_init__(self) -> None:
        labels = self.labels or ()
        is_plain = all(x is None or isinstance(x, str | int | np.integer) for x in labels)
        if len(set(labels)) < len(labels) and current.get().data.inputs.is_guess:
            raise OtherColumns(surplus=[x for x in labels if list(labels).count(x) > 1])
        expect(is_plain and len(set(labels)) == len(labels), "has unusual or repeated column names")

    @property
    def is_pandas(self) -> bool:
        return self.labels is not None

    @property
    def is_frame(self) -> bool:
        return self.is_pandas and self.ndim == 2

    @property
    def kind(self) -> Any:
        """The class that it stands for."""
        if not self.is_pandas:
            return np.ndarray
        return getattr(sys.modules["pandas"], "DataFrame" if self.ndim == 2 else "Series")

    def header(self) -> Any:
        return sys.modules["pandas"].Index(self.labels)

    def with_columns(self, columns: Sequence[Column], labels: Any = None) -> "Table":
        """Returns a table of the same form, with memory of its own."""
        labels = self.labels if labels is None else labels
        labels = None if labels is None else list(labels)
        return Table(list(columns), self.ndim, labels, self.has_new_index)

    def shared_with(self, view: "Table") -> "Table":
        view.base = self.base or self
        view.base.views.append(view)
        return view

    def before_writing(self) -> None:
        """Allows a write into the table's own memory."""
        expect(not self.is_argument, CHANGES_ARGUMENT)
        expect(self.base is None, ALIASED)
        for view in self.views:
            view.is_stale = True

    def _container(self, vectors: Sequence[Any]) -> Any:
        if self.labels is None:
            return np.stack(vectors, axis=1) if self.ndim == 2 else vectors[0]
        pandas = sys.modules["pandas"]
        if self.ndim == 1:
            return pandas.Series(vectors[0], name=self.labels[0])
        return pandas.DataFrame(dict(zip(self.labels, vectors, strict=True)), index=range(ROWS))

    def example(self) -> Any:
        """Returns a real table of this form. Only its dtypes and labels mean anything."""

        def vector(column: Column) -> Any:
            cells = ["1" if column.kind == "T" else 1 if column.kind != "?" else None] * ROWS
            if self.is_pandas and column.kind not in "biuf":
                return sys.modules["pandas"].Series(cells, dtype=column.dtype)
            return np.array(cells, column.dtype)

        if not self.is_pandas and self.ndim == 2 and len({x.dtype for x in self.columns}) == 1:
            return np.repeat(vector(self.columns[0])[:, None], len(self.columns), axis=1)
        return self._container(list(map(vector, self.columns)))

    def numbered(self) -> Any:
        """Returns a real table of this form, in which each cell holds its own number."""
        return self._container([np.arange(ROWS) + ROWS * i for i in range(len(self.columns))])


def expect_labels(frame: Table, labels: Sequence[Any]) -> None:
    """While the user's columns are only guessed, one that the code asks for must be added."""
    lacking = [x for x in labels if isinstance(x, str) and x not in (frame.labels or ())]
    if lacking and current.get().data.inputs.is_guess:
        raise OtherColumns(lacking=lacking)


def note_skipped_texts(frame: Table) -> None:
    """An operation skips text. Should the import fail, later steps may show where that is."""
    current.get().data.inputs.may_have_misread |= any(x.is_assumed for x in frame.columns)


def _follows_one_assumed(column: Column) -> bool:
    return len(column.sources) == 1 and column.sources <= current.get().assumed


def typed(table: Table) -> Table:
    """Returns the table for code that looks at its dtypes, which must hold for every record."""
    inputs = current.get().data.inputs
    for column in table.columns:
        if column.is_assumed and column.kind == "f":
            if not (inputs.has_library or inputs.memory.knows_later_texts):
                raise NeedsDtypes
            column.numbers()  # so that the reader refuses any text
            current.get().typed |= column.sources
            column.data.leave_to_library_unless(~scalar.is_python_boolean(column))
        elif column.may_be_boolean and _follows_one_assumed(column):
            # `fillna` and its like keep the booleans of records, which are no numbers to pandas.
            column.data.leave_to_library_unless(~scalar.is_python_boolean(column))
        elif column.holds_text and inputs.sample is None and not inputs.has_fixed_dtypes:
            column.texts()  # and any number
    return table


def agreed(table: Table, ask: Callable[[Any], Any]) -> Any:
    """Asks pandas about the dtypes. A column that may hold integers must not change the answer."""
    columns = typed(table).columns
    floats = [replace(x, dtype=INT64) if x.is_sampled_integer else x for x in columns]
    integers = [
        replace(x, dtype=INT64) if x.may_be_integer and x.kind == "f" else x for x in columns
    ]
    first, second = (ask(table.with_columns(x).example()) for x in (floats, integers))
    expect(first == second, "tells integers from floats; pass some rows as `sample`")
    return first


def labels_of(real: Any) -> list[Any] | None:
    if isinstance(real, np.ndarray):
        return None
    return list(real.columns) if real.ndim == 2 else [real.name]


def dtypes_of(real: Any) -> list[Any]:
    return list(real.dtypes) if hasattr(real, "columns") else [real.dtype] * (*real.shape, 1)[1]


def example_of(operand: Any) -> Any:
    return operand.example() if isinstance(operand, Table) else operand


def has_new_index(tables: Sequence[Table]) -> bool | Key:
    """Refuses tables whose rows pandas would match by two different indexes."""
    kinds = {table.has_new_index for table in tables if table.is_pandas}
    expect(len(kinds) < 2, "combines tables with different indexes; pass `index=X.index`")
    return next(iter(kinds), True)


def rearranged(table: Table, select: Callable[[Any], Any]) -> Table:
    """Applies a function that only picks and moves whole columns. It must treat all rows alike."""
    result = select(table.numbered())
    cells = np.asarray(result)
    expect(cells.ndim in (1, 2) and len(cells) == ROWS, _ACROSS_ROWS)
    indices, rows = np.divmod(cells.reshape(ROWS, -1).astype(int), ROWS)
    expect((np.arange(ROWS) == rows.T).all() and (indices == indices[0]).all(), _ACROSS_ROWS)
    columns = [table.columns[index] for index in indices[0]]
    return table.shared_with(Table(columns, cells.ndim, labels_of(result), table.has_new_index))


def spread(operand: Any, like: Table) -> list[Column]:
    """Returns the column of an operand that meets each column of `like`."""
    width = len(like.columns)
    if isinstance(operand, Table):
        expect(operand.ndim == like.ndim and len(operand.columns) in (1, width), _ACROSS_ROWS)
        has_new_index([operand, like])
        if operand.is_frame and like.is_frame:
            expect(operand.labels == like.labels, "combines frames with different columns")
        return operand.columns * (width // len(operand.columns))
    if hasattr(operand, "iloc"):
        is_row = like.is_frame and operand.ndim == 1 and list(operand.index) == like.labels
        expect(is_row, "combines the batch with a table that pandas would align with it")
        operand = operand.to_numpy()
    if isinstance(operand, np.ndarray | list | tuple):
        values = np.asarray(operand)
        expect(
            values.shape in ([(), (1,), (width,), (1, width)] if like.ndim == 2 else [()]),
            _ACROSS_ROWS,
        )
        cells = np.broadcast_to(values.ravel(), width)
        # Unlike a scalar, an array keeps its dtype beside float32.
        return [replace(scalar.repeated(x), scalar=x if values.size == 1 else None) for x in cells]
    return [scalar.repeated(operand)] * width


def elementwise(real: Callable[..., Any], compute: Callable[..., Column], *operands: Any) -> Table:
    """Calls `compute` with a column of each operand, and the dtype that `real` gives."""
    tables = [x for x in operands if isinstance(x, Table)]
    for table in tables:  # for a clearer reason than the library's
        expect(table.ndim == tables[0].ndim, _ACROSS_ROWS)
    result = real(*map(example_of, operands))
    expect(result.ndim == tables[0].ndim and len(result) == ROWS, _ACROSS_ROWS)
    dtypes = dtypes_of(result)
    like = Table(list(map(Column, dtypes)), result.ndim, labels_of(result))
    like.has_new_index = like.is_pandas and has_new_index(tables)
    each = zip(*(spread(x, like) for x in operands), dtypes, strict=True)
    like.columns = [compute(*arguments) for arguments in each]
    return like


def _assume_alike(name: str, operands: Sequence[Any]) -> None:
    """An operator and its other operand may show the dtype of a column of the user's."""
    columns = [x for table in operands if isinstance(table, Table) for x in table.columns]
    kinds = {x.kind for x in columns} | {"T" for x in operands if isinstance(x, str)}
    is_measure = name in ("divide", "floor_divide", *arithmetic.COMPARISONS)
    if is_measure and isinstance(operands[0], Table) and dates.is_duration(operands[1]):
        for column in (x for x in columns if x.kind == "f"):  # so it is a difference of dates
            column.assume(np.dtype("M8[us]"))
    for column in (x for x in columns if x.is_assumed):
        if kinds & {"M", "m"} or any(map(dates.is_temporal, operands)):
            if name not in ("multiply", "divide"):
                column.assume(np.dtype("M8[us]"))
        elif "T" in kinds and name == "add":
            column.assume(scalar.text_dtype())
        elif name == "invert" or name.startswith("bitwise"):
            column.assume(BOOL)


def apply(name: str, operands: Sequence[Column], dtype: Any) -> Column:
    if branching := current.get().branching:
        branching.check(name, operands)
    if any(x.kind in "Mm" for x in operands):
        return dates.apply(name, operands, dtype)
    if any(x.holds_text for x in operands) and name == "add":
        return texts.joined(operands[0], operands[1], dtype)
    are_texts = any(x.holds_text for x in operands) and all(x.scalar is None for x in operands)
    if are_texts and name in ("equal", "not_equal"):
        expect(all(x.holds_text or x.is_assumed for x in operands), "compares text with numbers")
        is_equal = texts.are_equal(*operands)
        return is_equal if name == "equal" else arithmetic.apply("invert", [is_equal], BOOL)
    return integers.noted(name, arithmetic.apply(name, operands, dtype), operands)


def ufunc(name: str, real: Callable[..., Any], *operands: Any) -> Table:
    _assume_alike(name, operands)
    return elementwise(real, lambda *x: apply(name, x[:-1], x[-1]), *operands)


def each_column(table: Table, compute: Callable[[Column], Column]) -> Table:
    return table.with_columns(list(map(compute, table.columns)))


def categorical(column: Column, index: Value, dtype: Any) -> Column:
    """Makes a column of fixed categories. `index` is 0 for a gap, and else the code plus 1."""
    names = dtype.categories.tolist()
    if dtype.categories.inferred_type == "string":
        x = lookup(index, np.array([MISSING_TEXT, *scalar.checked_texts(names)], TEXT))
    elif dtype.categories.inferred_type == "interval":
        x = index.astype(FLOAT64)
    else:
        expect(all(scalar.repeated(x).kind in "if" for x in names), "has unusual categories")
        x = lookup(index, np.array([np.nan, *names]))
    return Column(dtype, x, column.sources, categories=index)


def _categorized(column: Column, dtype: Any) -> Column:
    pandas = sys.modules["pandas"]
    if getattr(dtype, "categories", None) is not None:
        count = len(dtype.categories)
        index = scalar.index_among(column, dtype.categories.tolist())
        return categorical(column, lookup(index, np.r_[1 : count + 1, 0]), dtype)
    if str(column.dtype) == "category":
        return column
    # The categories are those of the batch. Later steps go by the values, and so do we.
    expect(column.kind in "ifT", f"makes categories of {column.dtype}")
    dtype = pandas.CategoricalDtype(["1"] if column.holds_text else [1])
    return replace(column, dtype=dtype, scalar=None)


def _cast(column: Column, dtype: Any) -> Column:
    if scalar.has_na(column):
        return column if str(dtype) == "string" else _cast(scalar.without_na(column), dtype)
    if str(dtype) == "string":
        column.assume(scalar.text_dtype())
        expect(column.holds_text and column.kind == "T", f"casts {column.dtype} to string")
        dtype = sys.modules["pandas"].StringDtype()
        return replace(column, dtype=dtype, value=column.texts(), scalar=None)
    if dtype == "datetime64[ns]" and column.kind == "M":
        return dates.bounded(column.microseconds() + 0.0, dtype, [column])
    if dtype == INT64 and column.kind == "M":
        return dates.as_integers(column)
    if dtype is str and nullable.is_computed(column):
        return nullable.spelled(column)
    if dtype is str:
        gap = sys.modules["pandas"].Series([np.nan], dtype=TEXT).astype(str)
        return texts.spelled(column, gap.dtype, gap.iloc[0])
    if str(dtype) == "category":
        return _categorized(column, dtype)
    if nullable.is_computed(column) and column.dtype != dtype:
        is_numeric = nullable.is_nullable(dtype) or dtype.kind in "iuf"
        expect(is_numeric, f"casts a column of {column.dtype} to {dtype}")
        column = nullable.as_floats(column)
    if nullable.is_nullable(dtype):
        return column if column.dtype == dtype else nullable.made_of(column, dtype)
    is_boxed = column.value is None and column.boxed is not None
    if column.holds_text and column.kind == "T" and dtype in (FLOAT64, INT64) and not is_boxed:
        return texts.parsed(column, dtype)
    result = scalar.cast(column, dtype)
    if result.may_be_integer and dtype == FLOAT64:
        return scalar.computed(result.numbers(), dtype, [result])
    return result


def astype(table: Table, dtype: Any) -> Table:
    if not table.is_pandas and _dtype(dtype) is str:
        expect(all(x.kind in "iu" for x in table.columns), "makes an array of text")
        return each_column(
            table, partial(texts.spelled, dtype=table.example().astype(str).dtype, gap="")
        )
    expect(
        table.is_pandas or not (nullable.is_nullable(dtype) or str(dtype) == "string"),
        f"makes an array of {dtype}",
    )
    if isinstance(dtype, dict) and table.is_frame:
        expect_labels(table, list(dtype))
        expect(set(dtype) <= set(table.labels or ()), "casts a column that the frame lacks")
        pairs = zip(table.labels or (), table.columns, strict=True)
        return table.with_columns(
            [_cast(x, _dtype(dtype[k])) if k in dtype else x for k, x in pairs]
        )
    return each_column(table, partial(_cast, dtype=_dtype(dtype)))


def _dtype(dtype: Any) -> Any:
    if dtype is str or str(dtype) in ("str", "category"):
        return dtype if str(dtype) == "category" else str
    if nullable.is_nullable(dtype) or (type(dtype) is str and dtype == "string"):
        return dtype
    is_known = dtype is not None and str(dtype) != "string"
    expect(is_known and np.dtype(dtype).kind in "biufOM", f"casts to {dtype}")
    return np.dtype(dtype)


def of_one_dtype(columns: Sequence[Column], dtype: Any) -> list[Column]:
    """Casts the columns of an array, which holds integers only if all of them do."""
    are_whole = all(column.is_whole for column in columns)
    if are_whole and dtype == FLOAT64:
        return [replace(scalar.cast(x, dtype), may_be_integer=True, scalar=None) for x in columns]
    return [replace(scalar.cast(x, dtype), may_be_integer=False, scalar=None) for x in columns]


def as_array(table: Table, dtype: Any = None) -> Table:
    # The dtype of such an array depends on whether the batch has a gap.
    has_nullable = any(map(nullable.is_computed, table.columns))
    expect(not has_nullable, "makes an array of nullable numbers; cast them to float first")
    common = np.asarray(table.example()).dtype
    array = Table(of_one_dtype(table.columns, common), table.ndim)
    return table.shared_with(array if dtype is None else astype(array, dtype))


def is_all_rows(key: Any) -> bool:
    return isinstance(key, slice) and key.start is key.stop is key.step is None


def column_key(key: Any) -> Any:
    """Returns the second part of a key such as `[:, 0]`, which must take all rows."""
    is_pair = isinstance(key, tuple) and len(key) == 2
    if not (is_pair and (is_all_rows(key[0]) or key[0] is Ellipsis)):
        refuse("picks some rows of the batch")
    expect(not isinstance(key[1], Table) and not callable(key[1]), "picks columns by their values")
    return key[1]
