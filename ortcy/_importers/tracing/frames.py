"""The methods of a Series and a DataFrame, and pandas' functions, that a stand-in supports."""

import operator
import sys
from collections.abc import Callable, KeysView, Sequence
from functools import partial
from typing import Any

import numpy as np

from ortcy._importers.tracing import (
    arithmetic,
    arrays,
    categories,
    clipping,
    date_methods,
    expressions,
    merging,
    nullable,
    operators,
    reductions,
    replacing,
    row_labels,
    strings,
    tables,
    texts,
)
from ortcy._importers.tracing import columns as scalar
from ortcy._importers.tracing.indexing import (
    Index,
    as_column,
    expect_own_frame,
    get_item,
    labels_of,
    put,
    set_item,
    set_labels,
)
from ortcy._importers.tracing.row_parts import Results
from ortcy._importers.tracing.tables import Table, each_column, rearranged
from ortcy._importers.tracing.trace import Intermediate, current, expect
from ortcy._ir.ops import BOOL, FLOAT64


def _assign(frame: Table, /, **values: Any) -> Table:
    result = frame.with_columns(frame.columns)
    for label, value in values.items():
        set_item(result, label, value(result) if callable(value) else value)
    return result


def _relabeled(frame: Table, change: Callable[[Any], Any], inplace: bool) -> Table | None:
    result = rearranged(frame, change)
    if not inplace:
        return result.with_columns(result.columns)
    expect_own_frame(frame)
    frame.columns, frame.labels = list(result.columns), result.labels
    return None


def _drop(
    frame: Table,
    labels: Any = None,
    *,
    axis: Any = 0,
    columns: Any = None,
    inplace: bool = False,
    errors: str = "raise",
) -> Table | None:
    expect(frame.is_frame and (labels is None or axis in (1, "columns")), "drops rows")
    dropped = columns if labels is None else labels
    if errors == "raise":
        tables.expect_labels(frame, [dropped] if isinstance(dropped, str) else list(dropped))
    return _relabeled(frame, lambda real: real.drop(columns=dropped, errors=errors), inplace)


def _rename(
    table: Table, name: Any = None, *, axis: Any = 0, columns: Any = None, inplace: bool = False
) -> Any:
    if table.is_frame:
        name, columns = (None, name) if axis in (1, "columns") else (name, columns)
        expect(name is None, "renames rows")
        columns = getattr(columns, "function", columns)
        return _relabeled(table, lambda real: real.rename(columns=columns), inplace)
    expect(isinstance(name, str) and not inplace, "renames rows")
    return table.with_columns(table.columns, [name])


def _rename_all(frame: Table, method: str, text: str) -> Table | None:
    expect(frame.is_frame, "renames rows")
    return _relabeled(frame, operator.methodcaller(method, text), inplace=False)


def pop(frame: Table, label: Any) -> Table:
    column = get_item(frame, label)
    _drop(frame, columns=label, inplace=True)
    return column


def _or_in_place(method: Callable[..., Table]) -> Callable[..., Table | None]:
    def run(table: Table, /, *arguments: Any, inplace: bool = False, **options: Any) -> Any:
        result = method(table, *arguments, **options)
        if not inplace:
            return result
        table.before_writing()
        table.columns = result.columns
        return table if int(sys.modules["pandas"].__version__.partition(".")[0]) > 2 else None

    return run


def _insert(frame: Table, loc: int, column: Any, value: Any) -> None:
    expect_own_frame(frame)
    expect(0 <= loc <= len(frame.columns), "inserts a column beyond the last")
    labels, columns = list(labels_of(frame)), list(frame.columns)
    labels.insert(loc, column)
    columns.insert(loc, as_column(value, frame))
    frame.columns, frame.labels = columns, frame.with_columns(columns, labels).labels


def _reindex(
    frame: Table,
    labels: Any = None,
    *,
    columns: Any = None,
    axis: Any = 0,
    fill_value: Any = np.nan,
) -> Table:
    expect(frame.is_frame and (labels is None or axis in (1, "columns")), "picks some rows")
    columns = columns if labels is None else labels
    by_label = dict(zip(labels_of(frame), frame.columns, strict=True))
    fill = as_column(fill_value, frame)
    return frame.with_columns([by_label.get(label, fill) for label in columns], list(columns))


def _set_axis(frame: Table, labels: Any, *, axis: Any = 0) -> Table:
    expect(frame.is_frame and axis in (1, "columns"), "renames rows")
    set_labels(result := frame.with_columns(frame.columns), labels)
    return result


def _round(table: Table, decimals: Any = 0) -> Table:
    """A frame keeps the columns that hold no numbers, and those that a dict leaves out."""
    if not table.is_frame:
        rounded: Table = arrays.METHODS["round"](table, decimals)
        return rounded
    digits = decimals if type(decimals) is dict else dict.fromkeys(labels_of(table), decimals)
    tables.note_skipped_texts(table)
    pairs = zip(labels_of(table), table.columns, strict=True)
    columns = [
        x
        if label not in digits or x.kind in "bMm" or x.holds_text
        else arithmetic.rounded(x, digits[label])
        for label, x in pairs
    ]
    return table.shared_with(table.with_columns(columns))


def _select_dtypes(frame: Table, include: Any = None, exclude: Any = None) -> Table:
    return get_item(frame, tables.agreed(frame, lambda x: list(x.select_dtypes(include, exclude))))


def _between(series: Table, left: Any, right: Any, inclusive: str = "both") -> Table:
    ends = {"both": (1, 1), "left": (1, 0), "right": (0, 1), "neither": (0, 0)}[inclusive]
    above = ("greater_equal", operator.ge) if ends[0] else ("greater", operator.gt)
    below = ("less_equal", operator.le) if ends[1] else ("less", operator.lt)
    sides = tables.ufunc(*above, series, left), tables.ufunc(*below, series, right)
    return tables.ufunc("bitwise_and", operator.and_, *sides)


def _isin(table: Table, values: Any) -> Table:
    is_listed = isinstance(values, list | tuple | set | frozenset | range | np.ndarray)
    is_listed |= isinstance(values, KeysView) and table.ndim == 1
    is_vector = not isinstance(values, Table) and getattr(values, "ndim", 0) == 1
    # A frame would match a Series with its rows.
    is_vector &= table.ndim == 1 or not hasattr(values, "iloc")
    expect(is_listed or is_vector, "looks for values that are not a list")
    return each_column(table, partial(replacing.is_in, values=list(values)))


def _of_each_value(table: Table, function: Any, skips_gaps: bool = False) -> Table:
    from ortcy._importers.tracing.cells import of_each_value

    function = getattr(function, "function", function)
    return each_column(table, lambda column: of_each_value(column, function, skips_gaps))


def _map(series: Table, table: Any, na_action: Any = None) -> Table:
    if callable(table):
        return _of_each_value(series, table, na_action == "ignore")
    if hasattr(table, "iloc") and table.ndim == 1 and table.index.is_unique:
        table = merging.as_dict(table)
    is_table = isinstance(table, dict) and series.ndim == 1
    expect(is_table, "maps values with something other than a dict")
    expect(na_action is None or type(table) is dict, "skips gaps in a dict that has a default")
    table = table if na_action is None else {key: x for key, x in table.items() if key == key}
    return each_column(series, partial(replacing.mapped, table=table))


def _join(frame: Table, other: Any, on: Any = None, how: str = "left") -> Table:
    if on is not None:
        return merging.join(frame, other, on, how)
    expect(not isinstance(frame.has_new_index, tables.Key), merging.NO_LOOKUP)
    return _concat([frame, other], axis=1)


def _filter(frame: Table, items: Any = None, *, like: Any = None, regex: Any = None) -> Table:
    expect(frame.is_frame, "picks some rows of the batch")
    return get_item(frame, list(frame.numbered().filter(items, like, regex)))


def _get(frame: Table, key: str, default: Any = None) -> Any:
    expect(frame.is_frame and isinstance(key, str), "picks some rows of the batch")
    return get_item(frame, key) if key in labels_of(frame) else default


def _to_numpy(table: Table, dtype: Any = None, copy: bool = False) -> Table:
    array = tables.as_array(table, dtype)
    return array.with_columns(array.columns) if copy else array


class Records(Intermediate):
    """Stands for the result of `to_dict("records")`, which the code may only return."""

    reason = "looks into the records of the batch"

    def __init__(self, frame: Table, /, orient: str = "dict") -> None:
        expect(frame.is_frame and orient == "records", "makes a dict of the batch")
        expect(all(x.kind in "bifT" for x in frame.columns), "makes records of unusual values")
        self._frame = frame.with_columns(frame.columns)


def _to_frame(series: Table, name: Any = None) -> Table:
    return rearranged(series, lambda real: real.to_frame() if name is None else real.to_frame(name))


def _apply(frame: Table, function: Any, /, **options: Any) -> Table:
    """Calls a function with each column, row or value."""
    from ortcy._importers.tracing.cells import of_each_row, with_arguments

    real = getattr(function, "function", function)
    if isinstance(real, np.ufunc) and not options:
        return tables.ufunc(real.__name__, real, frame)
    if not frame.is_frame:
        return _of_each_value(frame, with_arguments(real, options))
    if options.pop("axis", 0) in (1, "columns"):
        expands = options.pop("result_type", None)
        expect(expands in (None, "expand"), "applies a function with further arguments")
        return of_each_row(frame, with_arguments(real, options), bool(expands))
    is_by_column = frame.is_frame and callable(function)
    is_plain = options.keys() <= {"errors"}  # the others are mostly for `apply` itself
    expect(is_by_column and is_plain, "applies a function with further arguments")
    result = frame.with_columns([], [])
    for label in labels_of(frame):
        series = function(get_item(frame, label), **options)
        expect(isinstance(series, Table) and series.ndim == 1, "applies a function with no Series")
        set_item(result, label, series)
    return result


def _aggregate(frame: Table, func: Any, axis: Any = 0) -> Table:
    if type(getattr(getattr(func, "function", None), "__self__", None)) is str:  # as in `"-".join`
        expect(frame.is_frame and axis in (1, "columns"), "joins the texts of the whole batch")
        return _apply(frame, func, axis=1)
    return reductions.aggregate(frame, func, axis)


def _to_numeric(series: Table, errors: str = "raise") -> Table:
    """Numbers stay as they are. A program refuses any text among them."""
    expect(series.is_pandas and series.ndim == 1, "converts something other than a Series")
    (column,) = series.columns
    expect(not scalar.has_na(column), 'computes nullable numbers of a "string" column')
    if column.holds_text and column.kind == "T":
        return series.with_columns([texts.parsed(column, FLOAT64, errors)])
    expect(column.kind in "if", f"converts a column of {column.dtype} to numbers")
    same = scalar.computed(column.numbers(), column.dtype, [column], True, column.may_be_integer)
    return series.shared_with(series.with_columns([same]))


def _isna(table: Table) -> Table:
    return each_column(table, nullable.is_missing)


def _notna(table: Table) -> Table:
    return each_column(_isna(table), lambda column: arithmetic.apply("invert", [column], BOOL))


def _concat(objs: Sequence[Any], *, axis: Any = 0) -> Table:
    are_tables = isinstance(objs, list | tuple) and all(
        isinstance(x, Table) and x.is_pandas for x in objs
    )
    expect(are_tables and axis in (1, "columns"), "stacks tables on top of one another")
    labels = [label for table in objs for label in labels_of(table)]
    expect(None not in labels, "joins a Series that has no name")
    return Table(
        [x for table in objs for x in table.columns], 2, labels, tables.has_new_index(objs)
    )


def _new_frame(data: Any = None, index: Any = None, columns: Any = None) -> Table:
    expect(index is None or isinstance(index, Index), "gives a table an index of its own")
    if isinstance(data, Table) and not data.is_pandas:
        labels = list(range(len(data.columns)) if columns is None else columns)
        expect(len(labels) == len(data.columns), "gives a frame the wrong number of names")
        frame = Table([], 2, [], index is None or index.is_new)
        for label, column in zip(Table([], 2, labels).labels or (), data.columns, strict=True):
            put(frame, label, as_column(Table([column], 1), frame))
        return data.shared_with(frame)
    if isinstance(data, Table):
        expect(data.is_frame and index is None, "makes a frame of a Series, or aligns one")
        return get_item(data, labels_of(data) if columns is None else list(columns))
    expect(columns is None and isinstance(data, dict | None), "makes a frame in an unusual way")
    parts = [x for x in (data or {}).values() if isinstance(x, Table)]
    frame = Table([], 2, [], tables.has_new_index(parts) if index is None else index.is_new)
    frame.is_blank = data is None and index is None
    for label, value in (data or {}).items():
        set_item(frame, label, value)
    return frame


def _new_series(data: Any, index: Any = None, dtype: Any = None, name: Any = None) -> Any:
    if current.get().branching:
        expect(dtype is None, "makes a Series in an unusual way")
        return Results(data, index)
    is_plain = not isinstance(data, Table) or (data.ndim == 1 and not data.is_pandas)
    expect(is_plain and isinstance(index, Index | None), "makes a Series in an unusual way")
    series = Table([], 1, [name], index is None or index.is_new)
    series.columns = [as_column(data, series)]
    if dtype is not None:  # unlike `astype`, pandas refuses to drop a fraction here
        is_safe = dtype in (float, "float", "float64") and series.columns[0].kind in "bif"
        expect(is_safe, f"makes a Series of {dtype}")
        series = tables.astype(series, dtype)
    return data.shared_with(series) if isinstance(data, Table) else series


METHODS: dict[str, Callable[..., Any]] = {
    **{name: arrays.METHODS[name] for name in ("astype", "copy")},
    **reductions.FRAME_METHODS,
    **dict.fromkeys(("agg", "aggregate"), _aggregate),
    **operators.METHODS,
    **row_labels.METHODS,
    "abs": partial(tables.ufunc, "absolute", abs),
    "add_prefix": lambda frame, prefix: _rename_all(frame, "add_prefix", prefix),
    "add_suffix": lambda frame, suffix: _rename_all(frame, "add_suffix", suffix),
    "apply": _apply,
    "assign": _assign,
    "between": _between,
    "applymap": _map,
    "clip": _or_in_place(clipping.clip),
    "count": lambda frame, axis=0: reductions.along_rows("sum", _notna(frame), axis),
    "drop": _drop,
    "eval": expressions.evaluate,
    "fillna": _or_in_place(replacing.fillna),
    "combine_first": replacing.combine_first,
    "filter": _filter,
    "get": _get,
    "insert": _insert,
    "merge": merging.merge,
    "join": _join,
    "reindex": _reindex,
    "round": _round,
    "set_axis": _set_axis,
    "select_dtypes": _select_dtypes,
    "isin": _isin,
    "isna": _isna,
    "isnull": _isna,
    "map": _map,
    "mask": partial(replacing.where, keeps=False),
    "notna": _notna,
    "notnull": _notna,
    "pop": pop,
    "rename": _rename,
    "replace": _or_in_place(replacing.replace_values),
    "to_dict": Records,
    "to_frame": _to_frame,
    "to_numpy": _to_numpy,
    "where": replacing.where,
}
ACCESSORS: dict[str, Callable[..., Any]] = {
    "cat": categories.Codes,
    "dt": date_methods.parts_of,
    "str": strings.strings_of,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Categorical": categories.new_categorical,
    "DataFrame": _new_frame,
    "Series": _new_series,
    "merge": merging.merge,
    "to_datetime": date_methods.to_datetime,
    "to_timedelta": date_methods.to_timedelta,
    "concat": _concat,
    "cut": categories.cut,
    "get_dummies": categories.get_dummies,
    "to_numeric": _to_numeric,
    "isna": _isna,
    "isnull": _isna,
    "notna": _notna,
    "notnull": _notna,
}
