"""Makes the containers that a library's steps expect."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.inputs import Inputs
from ortcy._inputs.layout import Layout
from ortcy._inputs.names import match_columns
from ortcy._ir.description import ANY_DATES
from ortcy._ir.ops import FLOAT32, TEXT
from ortcy._ir.program import Program
from ortcy._predict.streams import pieces_of
from ortcy._values.frames import as_frame, library_of
from ortcy.errors import InputError, OrtError

Result = TypeVar("Result")
RECORDS = ("dict", "records", "mixed")


def is_pandas(table: Any) -> bool:
    return library_of(type(table)) == "pandas"  # type: ignore[arg-type, unused-ignore]


def row_count(table: Any) -> int:
    return int(table.shape[0]) if hasattr(table, "shape") else len(table)


def has_rows(table: Any) -> bool:
    return getattr(table, "shape", (1,))[:1] != (0,)


def without_rows(sample: Any) -> Any:
    """Returns a frame's names and dtypes, as an empty frame. Other data gives None."""
    if (frame := as_frame(sample)) is None:
        return None
    if frame.library == "pandas":
        return sample.iloc[:0].reset_index(drop=True)
    return sample.clear() if frame.library == "polars" else sample.schema.empty_table()


def rows_of(table: Any, rows: slice | Array) -> Any:
    if isinstance(table, list | tuple) and not isinstance(rows, slice):
        return [table[index] for index in rows]
    if hasattr(table, "num_rows") and not isinstance(rows, slice):  # Arrow
        return table.take(rows)
    if hasattr(table, "tocsr"):
        return table.tocsr()[rows]
    return table.iloc[rows] if is_pandas(table) else table[rows]


def collected(stream: Any) -> Any:
    """Reads a whole stream into one frame."""
    if hasattr(stream, "collect"):
        return stream.collect()
    import pyarrow

    *batches, empty = pieces_of(stream, None)
    return pyarrow.Table.from_batches(batches, empty.schema)


def holds_records(data: Any, layout: Layout) -> bool:
    return layout.kind in RECORDS and (layout.kind != "mixed" or isinstance(data[0], Mapping))


def as_records(data: Any) -> Any:
    """Returns the rows of a frame, or one record, as the list that a DictVectorizer takes."""
    if isinstance(data, Mapping):
        if not (data and all(map(is_column, data.values()))):
            return [data]
        return [dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True)]
    if (frame := as_frame(data)) is None:
        return data
    if frame.library == "pandas":
        return data.to_dict("records")
    return data.to_dicts() if frame.library == "polars" else data.to_pylist()


def as_rows(data: Any) -> list[Any]:
    """Returns the values of some records, each in the order of the first one's keys."""
    keys = list(data if isinstance(data, Mapping) else data[0])
    return list(map(list, zip(*_values_by_key(data, keys), strict=True)))


def _values_by_key(data: Any, keys: Sequence[Any]) -> list[Any]:
    """Returns the column under each key of a dict, or of a list of records."""
    if isinstance(data, Mapping):
        columns = [data[key] for key in keys]
        return [x if is_column(x) else [x] for x in columns]
    for row, record in enumerate(data):
        if lacking := [key for key in keys if key not in record]:
            raise InputError(
                "the record lacks it; pass None for no value", row=row, column=lacking[0]
            )
    return [[record[key] for record in data] for key in keys]


def is_column(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes)


@dataclass(frozen=True)
class Schema:
    """The columns that a step was fitted on. Records and files get their dtypes from it.

    Attributes:
        names: Their names, or nothing if they are not known.
        dtypes: The dtypes that are known, as pandas has them, by the column's name.
        library: The library of the sample, whose frames the step expects. Without one, pandas.
    """

    names: Sequence[str] = ()
    dtypes: Mapping[Any, Any] = field(default_factory=dict)
    library: str = ""

    def with_sample(self, sample: Any) -> "Schema":
        if (frame := as_frame(sample)) is None:
            return self
        dtypes = dict(sample.dtypes.items()) if frame.library == "pandas" else {}
        return Schema(self.names or frame.names(), {**self.dtypes, **dtypes}, frame.library)

    def frame_of(self, data: Any, names: Sequence[str] | None = None) -> Any:
        """Makes a frame of a record, a list of them, or a dict of columns.

        It has the columns `names`, or else all of them.
        """
        keys = list(data if isinstance(data, Mapping) else data[0])
        names = list(self.names or keys) if names is None else names
        if set(keys) >= set(names):
            keys = list(names)
        else:
            keys = [keys[index] for index in match_columns(keys, names, "the record", self.names)]
        columns = _values_by_key(data, keys)
        if self.library == "polars":
            import polars

            return polars.DataFrame(dict(zip(names, columns, strict=True)), strict=False)
        from ortcy._stages import records

        return records.frame_of(names, columns, list(map(self.dtypes.get, names)))

    def call(
        self, function: Callable[[Any], Result], data: Any, names: Sequence[str] | None = None
    ) -> Result:
        """Calls a step in Python on a frame of records.

        Records do not show whether a column without any value holds text, nor which library's
        frames the step was written for. If it fails, the other readings are tried, and if those
        fail too, its first exception is raised.
        """
        frame = self.frame_of(data, names)
        try:
            return function(frame)
        except Exception:
            for other in self._other_readings(data, names):
                with suppress(Exception):
                    return function(other())
            raise

    def _other_readings(self, data: Any, names: Sequence[str] | None) -> Iterator[Any]:
        if self.library == "polars":
            return
        from ortcy._stages.records import text_dtype

        frame = self.frame_of(data, names)
        if empty := [x for x in frame if self.dtypes.get(x) is None and frame[x].isna().all()]:
            yield lambda: frame.astype(dict.fromkeys(empty, text_dtype()))
        if not self.library and "polars" in sys.modules:
            yield lambda: replace(self, library="polars").frame_of(data, names)

    def call_or_convert(self, function: Callable[[Any], Result], data: Any) -> Result:
        """Calls steps in Python. If they fail, they get the frame that they likely expect.

        Most code is for pandas, while a query has only polars or Arrow, and JSON lists of rows.
        """
        try:
            return function(data)
        except Exception as error:
            if isinstance(error, OrtError) or not (convert := self._conversion_of(data)):
                raise
            try:
                return function(convert())
            except Exception:
                if self.library == "pandas":  # then this is the exception that names the cause
                    raise
            raise

    def _conversion_of(self, data: Any) -> Callable[[], Any] | None:
        if (frame := as_frame(data)) is not None:
            is_foreign = frame.library not in ("pandas", self.library)
            return partial(as_written_for, data, self, ()) if is_foreign else None
        if not (self.names and type(data) is list and data):
            return None
        if not all(isinstance(row, list | tuple) and len(row) == len(self.names) for row in data):
            return None
        return partial(self.frame_of, dict(zip(self.names, zip(*data, strict=True), strict=True)))

    def arranged(self, table: Any) -> Any:
        """Gives a frame the training's columns in their order, as most libraries demand."""
        frame = as_frame(table)
        if frame is None or not self.names or frame.names() == list(self.names):
            return table
        try:
            indices = match_columns(frame.names(), self.names, "the frame")
        except InputError:  # the library may not need those that it lacks
            return table
        return table.iloc[:, indices] if frame.library == "pandas" else frame.select(indices).table


def as_written_for(table: Any, schema: Schema, order: Sequence[Any]) -> Any:
    """Brings data into the form that the user's code was most likely written for.

    That is pandas, with dates in place of their text, and the columns of `order` in that order.
    """
    import pandas

    from ortcy._stages.records import as_dates

    if (frame := as_frame(table)) is None:
        is_texts = isinstance(table, list | tuple) and all(isinstance(x, str) for x in table)
        return pandas.Series(table) if is_texts else table
    table = table if frame.library == "pandas" else table.to_pandas()
    for name, dtype in schema.dtypes.items():
        if getattr(dtype, "kind", "") == "M" and name in table and table[name].dtype.kind != "M":
            table = table.copy()
            table[name] = as_dates(table[name], dtype)
    rank = {name: index for index, name in enumerate(order)}
    names = sorted(table.columns, key=lambda name: rank.get(name, len(rank)))
    return table if names == list(table.columns) else table[names]


def schema_of(program: Program, inputs: Inputs, count: int) -> Schema:
    """Returns what a model shows of the first `count` columns that it was trained on."""
    names = inputs.names[:count]
    texts = {x.attributes["name"] for x in program.inputs if x.dtype == TEXT}
    dtypes: dict[Any, Any] = {}
    for index, name in enumerate(names):
        column = inputs.columns.get(index)
        if column and column.takes_codes:
            dtypes[name] = _categorical(column.categories)
        elif column and column.input in texts:
            dtypes[name] = None if column.spells_integers else TEXT
        elif inputs.was_float32[index]:
            dtypes[name] = FLOAT32
    for column in (x for x in inputs.prepared.values() if x.place < len(names)):
        if column.dates == ANY_DATES:
            dtypes[names[column.place]] = np.dtype("M8[us]")
        elif column.dates or column.function.takes_text:
            is_plain = column.dates or inputs.hint(column.place) is None
            dtypes.setdefault(names[column.place], TEXT)
            dtypes |= {} if is_plain else {names[column.place]: inputs.hint(column.place)}
    return Schema(names, dtypes)


def _categorical(categories: Sequence[Any]) -> Any:
    try:
        import pandas
    except ImportError:  # the model was trained on polars
        return None
    return pandas.CategoricalDtype(categories)


def can_rebuild(template: Any, is_raw: Array) -> bool:
    """Whether a matrix of floats holds all that a container like this one does."""
    if isinstance(template, np.ndarray) or hasattr(template, "tocsr"):
        dtypes = [template.dtype] * len(is_raw)
        if template.ndim != 2:
            return False
    elif is_pandas(template) and template.ndim == 2:
        dtypes = list(template.dtypes)
    else:
        return False
    return all(
        isinstance(dtype, np.dtype) and (dtype.kind == "f" or (dtype.kind in "biu" and not raw))
        for dtype, raw in zip(dtypes, is_raw, strict=True)
    )


def rebuilt(template: Any, matrix: Array, source: Any) -> Any:
    """Puts a program's result into the container that the library would have made of `source`."""
    if isinstance(template, np.ndarray):
        return np.asarray(matrix, template.dtype, order="F" if np.isfortran(template) else "C")
    if hasattr(template, "tocsr"):
        return type(template)(matrix.astype(template.dtype, copy=False))
    index = source.index if is_pandas(source) else None
    frame = type(template)(matrix, index=index, columns=template.columns, copy=False)
    return frame if set(template.dtypes) == {matrix.dtype} else frame.astype(template.dtypes)
