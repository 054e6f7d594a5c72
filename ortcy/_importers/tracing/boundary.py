"""Makes a table of the Data that traced code is given, and Data of the table that it hands on."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ortcy._importers.data import ALWAYS_FLOAT32, Data, precision_of, side_by_side
from ortcy._importers.errors import OtherColumns
from ortcy._importers.tracing import tables
from ortcy._importers.tracing.cached import IS_BOOLEAN
from ortcy._importers.tracing.columns import Column, has_na, is_python_boolean
from ortcy._importers.tracing.tables import Table
from ortcy._importers.tracing.trace import Intermediate, current, expect
from ortcy._ir import description
from ortcy._ir.description import MISSING_TEXT, NONE_TEXT
from ortcy._ir.ops import BOOL, FLOAT32, FLOAT64, INT64, TEXT
from ortcy._ir.value import Value, encode, in_order

_MOST_COLUMNS = 2**14
_DATES = np.dtype("M8[us]")
_NO_BOOLEAN = "the step's own code needs True or False here, as the sample has"


def _is_pandas(table: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and type(table) in (pandas.DataFrame, pandas.Series)


def is_known(table: Any) -> bool:
    return _is_pandas(table) or (type(table) is np.ndarray and table.ndim in (1, 2))


def _corrected(data: Data, index: int, assumed: Any, seen: Any) -> Any:
    """Returns a column's dtype for a stored file, given the one that it had in a probe."""
    if not isinstance(seen, np.dtype) or seen.kind not in "biuf" or seen == assumed:
        return assumed
    if seen == FLOAT32 and data.inputs.sample is None:  # the file then serves both precisions
        return seen if data.select(index).precision == ALWAYS_FLOAT32 else assumed
    # The probe does not settle these, for a missing value makes floats of integers.
    is_open = seen in (FLOAT64, INT64) or data.columns["may_be_int32"][index]
    return None if is_open else seen


def _expect_same_origins(data: Data, dtypes: Sequence[Any]) -> None:
    """A Binarizer gives booleans just if it gets them, and a record may differ from the probe."""
    inputs = data.inputs
    for index in np.flatnonzero(data.columns["may_be_boolean"]).tolist():
        origin = Data.of_user(inputs).select(data.origins[index])
        if dtypes[index] == BOOL:
            x = origin.values(FLOAT64)
            origin.require((x == 0) | (x == 1), _NO_BOOLEAN)
        elif inputs.sample is None and inputs.has_library:
            test = description.Column(place=int(data.origins[index]), function=IS_BOOLEAN)
            origin.leave_to_library_unless(inputs.prepare(test, FLOAT64) == 0)


def _columns(data: Data, dtypes: Sequence[Any], first: int = 0) -> list[Column]:
    """`dtypes` has None where one is not known, and `first` is where the trace has the data."""
    expect(data.width <= _MOST_COLUMNS, f"reads more than {_MOST_COLUMNS:,} columns")
    expect(len(dtypes) == data.width, "reads other columns than expected")
    columns = []
    if seen := data.dtypes_seen_before(dtypes):
        dtypes = [_corrected(data, i, assumed, seen[i]) for i, assumed in enumerate(dtypes)]
    if not data.inputs.has_fixed_dtypes:
        _expect_same_origins(data, dtypes)
    for index, dtype in enumerate(dtypes):
        # The probe may have a missing date, and so floats, where the next batch has integers.
        is_narrow = bool(data.columns["may_be_int32"][index]) and (
            dtype is None or dtype == FLOAT64
        )
        # A record may have a gap or a fraction where the sample has integers.
        is_open = (
            dtype is None or is_narrow or (dtype == INT64 and not data.inputs.has_fixed_dtypes)
        )
        dtype, sources = FLOAT64 if is_open else dtype, frozenset([first + index])
        columns.append(Column(dtype, None, sources, may_be_integer=is_open, may_be_int32=is_narrow))
    return columns


def added_columns(data: Data, dtypes: Sequence[Any]) -> list[Column]:
    """Lets the trace read some more columns, which an importer has computed."""
    trace, traits = current.get(), data.columns.copy()
    traits["pattern"] = 0
    first, dense = trace.data.width, replace(data, columns=traits, is_sparse=False)
    trace.data = replace(side_by_side([trace.data, dense]), is_sparse=False)
    return _columns(data, dtypes, first)


class Sparse(Intermediate):
    """Stands for a sparse matrix, which the code may make dense or hand on."""

    reason = "computes with a sparse matrix"

    def __init__(self, data: Data) -> None:
        self._data = data

    def toarray(self) -> Table:
        data = self._data
        dtype = FLOAT32 if data.precision == frozenset() else None
        dtype = dtype if data.probe is None else data.probe.dtype
        return Table(added_columns(data, [dtype] * data.width), 2)

    def tocsr(self) -> "Sparse":
        return self

    def todense(self) -> "Matrix":
        return Matrix(self.toarray())


class Matrix(Intermediate):
    """Stands for a `numpy.matrix`, whose operators are not those of an array."""

    reason = "computes with a numpy.matrix"

    def __init__(self, array: Table) -> None:
        self.A = array


def _assumed_form(step: Any, data: Data) -> tuple[list[Any], list[Any] | None, int]:
    """Returns the dtypes, or None where unknown, the labels and the rank of unseen data."""
    inputs, given = data.inputs, data.labels if len(data.labels) == data.width else ()
    labels = list(getattr(step, "feature_names_in_", given)) or None
    sampled = []
    if is_known(inputs.sample):
        sampled = tables.dtypes_of(inputs.sample)
        if inputs.names and hasattr(inputs.sample, "columns"):
            by_name = dict(zip(map(str, inputs.sample.columns), sampled, strict=True))
            sampled = [by_name.get(name) for name in inputs.names]

    def dtype(index: int) -> Any:
        if (computed := data.dtype(index)) is None:
            return sampled[data.origins[index]] if data.origins[index] < len(sampled) else None
        if data.columns["is_date"][index]:
            return _DATES
        return computed if computed in (TEXT, BOOL) else None

    dtypes = list(map(dtype, range(data.width)))
    if data.is_vector:
        return dtypes, labels or [None], 1
    if labels is None and len(set(map(str, dtypes))) > 1:  # an array has one dtype
        dtypes = [None] * data.width
    return dtypes, labels, 2


def _examples(table: Any, index: int) -> list[Any]:
    if not is_known(table) or index >= (*table.shape, 1)[1]:
        return []
    column = getattr(table, "iloc", table)[:, index] if table.ndim == 2 else table
    return list(column[:16].tolist())


def argument(step: Any, data: Data) -> Table | Sparse:
    """Returns what stands for the data that a step is given."""
    trace, inputs, probe = current.get(), data.inputs, data.probe
    trace.examples = lambda index: _examples(probe, index)
    if data.is_sparse:
        trace.data = replace(data, is_sparse=False)
        return Sparse(data)
    is_recorded = inputs.count > 1 or inputs.names or hasattr(step, "n_features_in_")
    if not (is_recorded or inputs.is_guess or inputs.sample is not None or probe is not None):
        expect(inputs.may_guess, "does not record its columns; pass some rows as `sample`")
        raise OtherColumns
    has_dtypes = inputs.sample is not None or inputs.has_fixed_dtypes
    if probe is None:
        dtypes, labels, ndim = _assumed_form(step, data)
        if labels is not None:
            import pandas  # noqa: F401  # for the examples of a table
    else:
        expect(is_known(probe), f"reads a {type(probe).__name__} that is not numpy's or pandas'")
        dtypes, labels, ndim = tables.dtypes_of(probe), tables.labels_of(probe), probe.ndim
        expect(len(dtypes) == data.width, "reads other columns than expected")
        if not has_dtypes:
            # The probe has one type of numbers, where the next record may have another.
            is_verbatim = data.columns["is_verbatim"]
            dtypes = [
                None if (x == FLOAT64 and inputs.traced) or (x in (FLOAT64, BOOL) and is_own) else x
                for x, is_own in zip(dtypes, is_verbatim, strict=True)
            ]
    expect(len(labels or dtypes) == data.width, "reads other columns than expected")
    for index in () if has_dtypes else range(data.width):
        if data.dtype(index) is None and str(dtypes[index]) in ("None", "int64"):
            dtypes[index] = inputs.hint(data.origins[index])
            trace.assumed |= {index} if dtypes[index] is None else set()
    columns = _columns(data, dtypes)
    for column in () if has_dtypes else columns:
        if column.kind == "b" and column.data.is_raw:  # 0 and 1 would have other operators
            column.data.leave_to_library_unless(is_python_boolean(column))
    return Table(columns, ndim, labels, is_argument=not data.is_private)


def _leave_none_to_library(column: Column, x: Value) -> None:
    """A later step may tell None from NaN, or pandas may have made NaN of it."""
    inputs, gaps = column.data.inputs, set[str]()
    for text in in_order([x], lambda y: [z for z in y.arguments if z.dtype == TEXT]):
        if text in inputs.prepared:
            function = inputs.prepared[text].function
            is_users = any(operation.on_series is None for operation in function.operations)
            gaps |= {NONE_TEXT} if function.keeps_none or is_users else set()
        elif (index := inputs.requested_column(text)) is not None and inputs.may_hold_none[index]:
            gaps |= {NONE_TEXT, MISSING_TEXT}  # the reader gives the same for both
    if gaps:
        column.data.leave_to_library_unless(encode(x, sorted(gaps)) == len(gaps))


def _column_as_data(column: Column) -> Data:
    data, x = column.data, column.value
    if x is None:
        return data
    expect(column.kind != "m", "hands on durations; take their `days` or `total_seconds()`")
    expect(not column.holds_intervals, "hands on intervals; give `cut` labels, or cast to text")
    x = column.truths() if x.dtype == BOOL else x
    if x.dtype == TEXT:
        _leave_none_to_library(column, column.texts() if has_na(column) else x)
    precision = precision_of(FLOAT32 if x.dtype in (BOOL, FLOAT32) else FLOAT64)
    trace = current.get()
    has_scores = trace.gives_labels and not trace.scores.isdisjoint(in_order([x]))
    if column.is_coarse or has_scores:  # it keeps that error even once it is widened
        data = data.derived(x, precision_of(FLOAT32), is_exact=False)
    traits = {"is_date": column.kind == "M", "may_be_int32": column.may_be_int32}
    return data.derived(x, precision, column.is_exact, **traits)


def as_data(table: Table | Sparse) -> Data:
    if isinstance(table, Sparse):
        return table._data
    whole = current.get().data
    for column in () if whole.inputs.has_fixed_dtypes else table.columns:
        # A cast to the sample's dtype leaves no mark, but would change a value that does not fit.
        if column.value is None and column.kind in "biu" and column.data.columns["is_verbatim"][0]:
            column.numbers()  # which refuses such a value
    for column in () if table.is_pandas else table.columns:
        # LightGBM rounds an array of integers to float32. No count of words is as large.
        if column.kind in "iu" and not (
            column.value is None and column.data.columns["is_finite"][0]
        ):
            column.data.leave_to_library_unless(abs(column.numbers()) <= 2**24)
    if all(column.value is None for column in table.columns):
        data = whole.select([index for column in table.columns for index in column.sources])
    else:
        data = side_by_side(list(map(_column_as_data, table.columns)))
    names = (table.labels if table.is_frame else None) or ()
    return replace(data, names=names, labels=names, is_sparse=False, is_vector=table.ndim == 1)


def as_sparse(table: Table | Sparse) -> Sparse:
    if isinstance(table, Sparse):
        return table
    expect(isinstance(table, Table) and table.ndim == 2, "makes a sparse matrix in an unusual way")
    array = tables.as_array(table)
    expect(array.columns[0].dtype in (INT64, FLOAT64), "makes a sparse matrix of unusual values")
    columns = [replace(x, value=x.numbers()) for x in array.columns]
    return Sparse(replace(as_data(Table(columns, 2)), is_sparse=True))


def sparse_side_by_side(parts: Sequence[Any], format: Any = None) -> Sparse:
    """Does what scipy's `hstack` does."""
    has_sparse = type(parts) in (list, tuple) and any(isinstance(x, Sparse) for x in parts)
    expect(has_sparse and format in (None, "csr", "csc", "coo"), "stacks unusual sparse matrices")
    return Sparse(side_by_side([as_sparse(part)._data for part in parts]))
