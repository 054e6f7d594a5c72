"""Reads pandas, polars and Arrow tables, without importing any of those libraries."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy.errors import InputError

_BEYOND_NUMPY = {"Int128", "UInt128"}  # polars panics when asked for an array of these


@cache
def library_of(kind: type) -> str:
    """The package that defines `kind`, looking through users' subclasses."""
    packages = (base.__module__.partition(".")[0] for base in kind.__mro__)
    known = ("pandas", "polars", "pyarrow", "scipy", "onnxruntime")
    return next((package for package in packages if package in known), "")


def is_plain(column: object) -> bool:
    return type(column) is np.ndarray and column.dtype.kind in "biuf"


def _pandas_names(index: Any) -> list[Any]:
    # pandas reads its Arrow-backed strings several times slower than Arrow does.
    strings = getattr(getattr(index, "_data", None), "_pa_array", None)
    names: list[Any] = index.tolist() if strings is None else strings.to_pylist()
    return names


class Frame:
    """The few things that ortcy asks of a table, whichever library made it."""

    library = ""

    def __init__(self, table: Any) -> None:
        self.table = table

    def names(self) -> list[Any]:
        raise NotImplementedError

    def column(self, index: int) -> Any:
        raise NotImplementedError

    def select(self, places: list[int]) -> "Frame":
        """Those columns alone. Needed only where the table is read as Arrow."""
        raise NotImplementedError

    def is_categorical(self, column: Any) -> bool:
        raise NotImplementedError

    def dtypes(self) -> list[str]:
        """Each column's. Those that scikit-learn reads as they are have numpy's names."""
        raise NotImplementedError

    def layout(self) -> object:
        """Equal for frames with equal `dtypes`, and quicker to get."""
        return self.dtypes()

    def plain_matrix(self, rounds: bool) -> Array | None:
        """All columns at once, if they are plain numbers and the library has a quick way.

        `rounds` allows integers to become floats.
        """
        return None


class _Pandas(Frame):
    library = "pandas"
    # The last Index and its names. An Index never changes, and is slower to read than a small run.
    _last_names: tuple[object, list[Any]] = (None, [])

    def names(self) -> list[Any]:
        index = self.table.columns
        last = _Pandas._last_names
        if last[0] is not index:
            last = _Pandas._last_names = (index, _pandas_names(index))
        return last[1]

    def column(self, index: int) -> Any:
        # The public ways build a Series, which takes ten times as long.
        if hasattr(self.table, "_get_column_array"):
            return self.table._get_column_array(index)
        return self.table.iloc[:, index]

    def is_categorical(self, column: Any) -> bool:
        return bool(column.dtype.name.startswith(("category", "dictionary<")))

    def dtypes(self) -> list[str]:
        # scikit-learn widens nullable columns, so "Float32" must not pass for "float32".
        return list(map(str, self.table.dtypes))

    def layout(self) -> object:
        manager = self.table._mgr
        return manager.blknos.tobytes(), [type(block.dtype) for block in manager.blocks]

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

    def select(self, places: list[int]) -> Frame:
        return _Polars(self.table[:, places])

    def is_categorical(self, column: Any) -> bool:
        return type(column.dtype).__name__ in ("Categorical", "Enum")

    def dtypes(self) -> list[str]:
        # scikit-learn widens every column of polars, so "Float32" must not pass for "float32".
        return [type(kind).__name__ for kind in self.table.dtypes]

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

    def select(self, places: list[int]) -> Frame:
        return _Arrow(self.table.select(places))

    def is_categorical(self, column: Any) -> bool:
        return hasattr(column.type, "index_type")

    def dtypes(self) -> list[str]:
        return [
            "float32" if kind == "float" else kind for kind in map(str, self.table.schema.types)
        ]

    def layout(self) -> object:
        return self.table.schema


@cache
def _reader_of(kind: type) -> type[Frame] | None:
    names = {base.__name__ for base in kind.__mro__}
    if names.isdisjoint(("DataFrame", "Table", "RecordBatch")):
        return None
    return {"pandas": _Pandas, "polars": _Polars, "pyarrow": _Arrow}.get(library_of(kind))


def as_frame(value: object) -> Frame | None:
    reader = _reader_of(type(value))  # type: ignore[arg-type, unused-ignore]
    return reader(value) if reader else None


def column_dtypes(value: Any, names: Sequence[str], count: int) -> list[str]:
    """Those of a model's columns in a frame or an array. Empty for data that has no dtypes."""
    if (frame := as_frame(value)) is None:
        return [str(value.dtype)] * count if hasattr(value, "dtype") else []
    dtypes = frame.dtypes()
    by_name = dict(zip(map(str, frame.names()), dtypes, strict=True))
    return [by_name.get(name, "") for name in names] or (dtypes + [""] * count)[:count]


def is_float32(dtypes: Sequence[str]) -> bool:
    """Whether numpy makes float32 of such columns side by side."""
    narrow = {"float32", "float16", "bool", "int8", "uint8", "int16", "uint16"}
    return "float32" in dtypes and narrow.issuperset(dtypes)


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
    else:
        array = np.asarray(column)
    return np.asarray(array)


def exported_name(column: object) -> str:
    """What skl2onnx makes of a column's name."""
    name = re.sub(r"[^\w+]", "_", str(column))
    return "_" + name if name[:1].isdigit() else name


def match_columns(
    given: list[Any], required: Sequence[str], wanted: Sequence[str]
) -> list[int | None]:
    """The place in `given` of each name in `wanted`; None if it is absent and not `required`."""
    names = given
    positions = {name: position for position, name in enumerate(names)}
    if any(name not in positions for name in required):
        names = [name if name in wanted else exported_name(name) for name in names]
        positions = {name: position for position, name in enumerate(names)}
        if missing := [name for name in required if name not in positions]:
            raise InputError(
                f"the frame lacks the columns {missing}, which are inputs of the model; "
                f"it has {given!r:.500}"
            )
    if len(positions) < len(names) and (repeated := [n for n in wanted if names.count(n) > 1]):
        raise InputError(f"the frame has several columns for each of the inputs {repeated}")
    return [positions.get(name) for name in wanted]
