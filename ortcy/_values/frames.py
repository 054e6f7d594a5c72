"""Reads pandas, polars and Arrow tables, without importing any of those libraries."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from ortcy._dtypes import Array

_BEYOND_NUMPY = {"Int128", "UInt128"}  # polars panics when asked for an array of these


@cache
def library_of(kind: type) -> str:
    """The package that defines `kind`, looking through users' subclasses."""
    packages = (base.__module__.partition(".")[0] for base in kind.__mro__)
    known = ("pandas", "polars", "pyarrow", "scipy", "onnxruntime")
    return next((package for package in packages if package in known), "")


def is_plain(column: object) -> bool:
    return type(column) is np.ndarray and column.dtype.kind in "biuf"


class Frame:
    """The few things that ortcy asks of a table, whichever library made it."""

    library = ""

    def __init__(self, table: Any) -> None:
        self.table = table

    def names(self) -> list[Any]:
        raise NotImplementedError

    def column(self, index: int) -> Any:
        raise NotImplementedError

    def select(self, indices: list[int]) -> "Frame":
        """Selects the columns at these indices. Needed only where the table is read as Arrow."""
        raise NotImplementedError

    def is_categorical(self, column: Any) -> bool:
        raise NotImplementedError

    def plain_matrix(self, rounds: bool) -> Array | None:
        """All columns at once, if they are plain numbers and the library has a quick way.

        `rounds` allows integers to become floats.
        """
        return None


class _Pandas(Frame):
    library = "pandas"

    def names(self) -> list[Any]:
        return list(self.table.columns)

    def column(self, index: int) -> Any:
        # The public ways build a Series, which takes ten times as long.
        if hasattr(self.table, "_get_column_array"):
            return self.table._get_column_array(index)
        return self.table.iloc[:, index]

    def is_categorical(self, column: Any) -> bool:
        return bool(column.dtype.name.startswith(("category", "dictionary<")))

    def plain_matrix(self, rounds: bool) -> Array | None:
        blocks: Sequence[Any] = getattr(getattr(self.table, "_mgr", None), "blocks", ())
        if len(blocks) == 1 and is_plain(blocks[0].values):
            return blocks[0].values.T  # type: ignore[no-any-return]
        if not (rounds and blocks and all(is_plain(block.values) for block in blocks)):
            return None
        # `values` gives the same, after a search for the common dtype that takes far longer.
        columns = np.empty(self.table.shape[::-1])
        for block in blocks:
            columns[block.mgr_locs.indexer] = block.values
        return columns.T


class _Polars(Frame):
    library = "polars"

    def names(self) -> list[Any]:
        return list(self.table.columns)

    def column(self, index: int) -> Any:
        return self.table.to_series(index)

    def select(self, indices: list[int]) -> Frame:
        return _Polars(self.table[:, indices])

    def is_categorical(self, column: Any) -> bool:
        return type(column.dtype).__name__ in ("Categorical", "Enum")

    def plain_matrix(self, rounds: bool) -> Array | None:
        kinds = {kind.__name__ for kind in set(map(type, self.table.dtypes))}
        numeric = all(kind.startswith(("Float", "Int", "UInt")) for kind in kinds)
        if not (rounds and kinds and numeric) or kinds & _BEYOND_NUMPY:
            return None
        # For one row, to_numpy's fixed cost is several times that of a small run.
        return (
            np.array([self.table.row(0)], float) if len(self.table) == 1 else self.table.to_numpy()
        )


class _Arrow(Frame):
    library = "pyarrow"

    def names(self) -> list[Any]:
        return list(self.table.schema.names)

    def column(self, index: int) -> Any:
        return self.table.column(index)

    def select(self, indices: list[int]) -> Frame:
        return _Arrow(self.table.select(indices))

    def is_categorical(self, column: Any) -> bool:
        return hasattr(column.type, "index_type")


_FRAMES = {"pandas": _Pandas, "polars": _Polars, "pyarrow": _Arrow}


@cache
def frame_library(kind: type) -> str:
    """Returns the library whose frame `kind` is, or "" for any other class."""
    is_frame = any(base.__name__ in ("DataFrame", "Table", "RecordBatch") for base in kind.__mro__)
    return library_of(kind) if is_frame and library_of(kind) in _FRAMES else ""


def as_frame(value: object) -> Frame | None:
    library = frame_library(type(value))  # type: ignore[arg-type, unused-ignore]
    return _FRAMES[library](value) if library else None


def is_float32(dtypes: Sequence[str | None]) -> bool:
    """Whether numpy makes float32 of such columns side by side.

    scikit-learn widens nullable columns and all of polars', whose dtypes have other names.
    """
    narrow = {"float32", "float16", "bool", "int8", "uint8", "int16", "uint16"}
    return "float32" in dtypes and narrow.issuperset(dtypes)


def _holds_nullable_integers(column: Any) -> bool:
    """numpy would get all such values as floats if one of them were missing."""
    dtype = getattr(column.dtype, "categories", column).dtype
    return not isinstance(column.dtype, np.dtype) and getattr(dtype, "kind", "") in ("i", "u")


def column_array(column: Any, library: str) -> Array:
    """One column. A null becomes None or NaN, and integers beside it stay exact."""
    if library == "polars":
        if type(column.dtype).__name__ in _BEYOND_NUMPY:
            raise ValueError(f"numpy has no type for {column.dtype}; cast it to 64 bits first")
        if column.null_count() and column.dtype.is_integer():
            return np.array(column.to_list(), object)
        array = column.to_numpy()
    elif library == "pyarrow":
        if column.null_count and not str(column.type).startswith(("float", "double")):
            return np.fromiter(column.to_pylist(), object, len(column))
        array = column.to_numpy(zero_copy_only=False)
    elif type(column).__name__ == "ArrowStringArray":
        array = np.array(column.__arrow_array__().to_pylist(), object)
    elif _holds_nullable_integers(column) and column.isna().any():
        array = np.asarray(column.astype(object))
    else:
        array = np.asarray(column)
    return np.asarray(array)


def has_time_zone(column: Any) -> bool:
    """polars and Arrow would hand such a column to numpy as plain times, in UTC."""
    dtype = column.dtype if hasattr(column, "dtype") else column.type
    dtype = getattr(dtype, "pyarrow_dtype", dtype)
    return (getattr(dtype, "tz", None) or getattr(dtype, "time_zone", None)) is not None


def factorized(column: Any, library: str) -> tuple[Array, Array] | None:
    """Returns codes and distinct values, for text that is slow to turn into Python's objects."""
    if library == "pandas" and type(column).__name__ in ("ArrowStringArray", "Categorical"):
        codes, values = column.factorize(use_na_sentinel=False)
        return codes, column_array(values, library)
    return None
