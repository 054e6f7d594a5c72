"""Slices the rows, and reads the cells, of any data that `predict` takes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._inputs.layout import layout_of
from ortcy._inputs.names import find_columns
from ortcy._predict.pieces import answer_part
from ortcy._values.frames import as_frame, column_array, library_of
from ortcy.errors import InputError

MOST_BYTES = 2**32  # of a result, of a background's features, or of the work on one row
_PIECE_VALUES = 2**20
_SIZED_KINDS = ("pandas", "polars", "arrow", "records", "rows", "values")


def check_size(value_count: int, subject: str, way_out: str) -> None:
    if 8 * value_count > MOST_BYTES:
        raise InputError(
            f"{subject} would take {8 * value_count / 2**30:,.1f} GiB, and the limit is "
            f"{MOST_BYTES / 2**30:g} GiB; {way_out}"
        )


def _is_column(value: Any) -> bool:
    is_sized = hasattr(value, "__len__") and getattr(value, "ndim", None) != 0
    return is_sized and not isinstance(value, (str, bytes))


def rows_in_piece(row_cost: int) -> int:
    """Return how many rows are worked on at once, if each takes so many values."""
    check_size(row_cost, "the work on one row", "use fewer columns or background rows")
    return max(1, _PIECE_VALUES // max(row_cost, 1))


def most_rows(data: Any) -> int | None:
    """Return a bound on the rows of the commonest data, far sooner than a `Table` counts them."""
    kind = layout_of(data).kind
    if kind == "dict":
        column: Any = next(iter(data.values()), None)
        return len(column) if _is_column(column) else 1
    return len(data) if kind in _SIZED_KINDS or (kind == "array" and data.ndim) else None


def _sliced(data: Any, rows: slice) -> Any:
    return data.iloc[rows] if hasattr(data, "iloc") else data[rows]


def _as_array(column: Any) -> Array:
    kind: Any = type(column)
    if library_of(kind) in ("pandas", "polars", "pyarrow"):
        return column_array(column, library_of(kind))
    return np.array(column, object) if isinstance(column, list | tuple) else np.asarray(column)


def _plain(cell: Any) -> Any:
    if isinstance(cell, np.generic):
        return python_values(np.array([cell]))[0]
    is_missing = (
        cell != cell if isinstance(cell, float) else type(cell).__name__ in ("NAType", "NaTType")
    )
    return None if is_missing else cell


def python_values(cells: Array) -> list[Any]:
    """Return Python's own objects, with None for a missing value."""
    if cells.dtype in (np.float16, np.float32):  # 0.1, and not 0.10000000149
        cells = cells.astype(str).astype(np.float64)
    elif cells.dtype.kind in "mM":  # nanoseconds would become integers
        cells = cells.astype(f"{cells.dtype.kind}8[us]")
    return list(map(_plain, cells.tolist()))


class Table:
    """Data that does not fit passes for one row, so that the model's reader says what is wrong.

    Args:
        data: Any data but a stream.
        names: The names of the model's columns, or nothing if they go by position.
        count: Their number, or 0 if it is not known.
    """

    def __init__(self, data: Any, names: Sequence[str], count: int) -> None:
        self.data, self.names, self._count = data, names, count
        self._kind = layout_of(data).kind
        self._columns: dict[int, Array] = {}
        self.row_count = self._count_rows()

    @property
    def _has_key_for_each(self) -> bool:
        """Whether a dict's keys are columns, and not an export's inputs of several columns."""
        return bool(self.names) or len(self.data) == self._count

    @property
    def _is_record(self) -> bool:
        """Whether it is a row of values without a second axis."""
        if self._kind == "dict":
            is_table = _is_column if self._has_key_for_each else lambda x: np.ndim(x) > 1
            return not all(map(is_table, self.data.values()))
        is_structured = self._kind == "other" and layout_of(self.data).names
        is_vector = self._kind == "values" or getattr(self.data, "ndim", 2) < 2
        return bool(is_vector and not is_structured and self._count != 1)

    def _count_rows(self) -> int:
        if len(getattr(self.data, "shape", ())) > 1:
            return int(self.data.shape[0])
        if self._kind == "sparse" or self._is_record or not _is_column(self.data):
            return 1
        lengths = set(map(len, self.data.values() if self._kind == "dict" else [self.data]))
        return lengths.pop() if len(lengths) == 1 else 1

    def pieces(self, size: int) -> Iterator[tuple[int, Any]]:
        """Yield each run of `size` rows, after the index of its first."""
        if self.row_count <= size:
            yield 0, self.data
            return
        data = self.data.tocsr() if self._kind == "sparse" else self.data
        for first in range(0, self.row_count, size):
            rows = slice(first, first + size)
            is_dict = self._kind == "dict"
            yield (
                first,
                {k: _sliced(x, rows) for k, x in data.items()} if is_dict else _sliced(data, rows),
            )

    def map(
        self, function: Callable[[Any], list[Array]], row_cost: int
    ) -> Iterator[tuple[int, list[Array]]]:
        """Call a function on runs of rows, and yield each run's first row and its results."""
        for first, piece in self.pieces(rows_in_piece(row_cost)):
            yield first, answer_part(function, piece, range(first, 2**62))

    def _key(self, keys: Sequence[Any], index: int) -> int | None:
        """Return which of the data's `keys` is the model's column at `index`."""
        if not self.names:
            return index if index < len(keys) else None
        if (name := self.names[index]) in keys:
            return keys.index(name)
        return next(iter(find_columns(keys, [name], self.names).get(name, ())), None)

    def _cell(self, row: Any, index: int) -> Any:
        if not isinstance(row, Mapping):
            return row[index] if _is_column(row) else row
        if self.names and self.names[index] in row:
            return row[self.names[index]]
        key = self._key(list(row), index)
        return None if key is None else list(row.values())[key]

    @cached_property
    def _matrix(self) -> Any:
        if self._kind == "sparse":
            return self.data.tocsr()
        if self._kind == "dict":  # an export's inputs, each with some of the columns
            return np.hstack([np.atleast_2d(np.array(x, object)) for x in self.data.values()])
        is_masked = isinstance(self.data, np.ma.MaskedArray)
        data = np.ma.filled(self.data.astype(object), np.nan) if is_masked else _as_array(self.data)
        return data.reshape(self.row_count, -1)

    def _column(self, index: int) -> Any:
        """Return a column, a record's one value, or None if the data lacks the column."""
        data = self.data
        if (frame := as_frame(data)) is not None:
            key = self._key(frame.names(), index)
            return None if key is None else frame.column(key)
        if self._kind == "dict" and self._has_key_for_each:
            return self._cell(data, index)
        if fields := getattr(getattr(data, "dtype", None), "names", None):
            key = self._key(fields, index)
            return None if key is None else data[fields[key]]
        if self._is_record and hasattr(data, "to_dict") and self.names:  # a pandas row
            return self._cell(data.to_dict(), index)
        return self._matrix[:, index]

    def named(self, name: str) -> "Table | None":
        """Return the table of the one column of this name, if the data has that."""
        return Table(self.data, [name], 1) if name in layout_of(self.data).names else None

    def cells(self, index: int, rows: Array) -> Array:
        """Return one column's values in some rows, or None for each if the data lacks it."""
        if self._kind in ("records", "mixed", "rows"):
            return np.fromiter((self._cell(self.data[row], index) for row in rows.tolist()), object)
        if self._kind == "sparse":
            return np.asarray(self._matrix[rows][:, [index]].toarray()[:, 0])
        if index not in self._columns:
            if not _is_column(column := self._column(index)):
                return np.full(len(rows), _plain(column), object)
            self._columns[index] = _as_array(column).reshape(-1)
        return np.asarray(self._columns[index][rows])
