"""Turns what people pass into arrays of a declared type and shape.

Conversions raise ValueError with a phrase about the value; the caller names the input.
"""

from typing import Any

import numpy as np

from ortcy._dtypes import STRING, Array, code_of, dtype_of
from ortcy._load.source import serialize
from ortcy._values import dlpack
from ortcy._values.casts import cast
from ortcy._values.frames import Column, Frame, as_frame, column_array, is_plain, library_of
from ortcy.errors import InputError
from ortcy.metadata import Dimension, _ValueType


def describe(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.dtype} {list(value.shape)}"
    if value is None:
        return "None"
    shape = getattr(value, "shape", None)
    return type(value).__name__ + (f" {list(shape)}" if isinstance(shape, tuple) else "")


def _typed(array: Array, element: int) -> Array:
    if element != STRING:
        return cast(array, dtype_of(element))
    if array.size and array.dtype.kind not in "OSUT":
        if array.dtype.kind == "f" and np.isnan(array).any():
            raise ValueError("it holds NaN, which is not text; fill the missing values first")
        raise ValueError("it is not text; convert it to strings first")
    return array.astype(object, copy=False)


def _unnested(column: Array, element: int) -> Array:
    """A column whose cells are lists gets an axis for them."""
    if column.ndim == 1 and column.size and type(column[0]) in (list, np.ndarray):
        return _from_nested(column.tolist(), element)
    return column


def _column(frame: Frame, index: int, element: int) -> Array:
    column = frame.column(index)
    if type(column) is np.ndarray:
        return _unnested(column, element) if column.dtype.kind == "O" else column
    if element != STRING and frame.is_categorical(column):
        raise ValueError("it is categorical; pass the codes or values used in training")
    return to_array(column, element)


def _matrix(frame: Frame, element: int) -> Array:
    """The columns side by side, in their order."""
    dtype = dtype_of(element)
    rounds = dtype.kind == "f"
    if element != STRING and (matrix := frame.plain_matrix(rounds)) is not None:
        return matrix
    names = frame.names()
    columns = np.empty((len(names), len(frame.table)), np.float64 if rounds else dtype)
    for index, name in enumerate(names):
        try:
            column = _column(frame, index, element)
            if column.ndim != 1:
                if len(names) == 1:
                    return column
                raise ValueError("it holds several values a row")
            columns[index] = column if rounds and is_plain(column) else _typed(column, element)
        except ValueError as error:
            raise ValueError(f"in column {name!r}, {error}") from None
    return columns.T


def _from_nested(value: object, element: int) -> Array:
    first = value[0] if isinstance(value, list | tuple) and value else None
    if isinstance(first, np.ndarray) and hasattr(first, "mask"):
        return to_array(np.ma.array(value), element)
    # Left to itself, numpy turns numbers among text into text, and large integers into floats.
    if element == STRING:
        return np.array(value, object)
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError("its rows differ in length") from None
    if array.dtype.kind == "f" and dtype_of(element).kind in "iu":
        return np.array(value, object)
    return array


def to_array(value: Any, element: int) -> Array:
    """`value` as an array of whatever dtype loses nothing on the way to `element`."""
    if value is None:
        raise ValueError("only an optional input may be None")
    library = library_of(type(value))  # type: ignore[arg-type, unused-ignore]
    if library in ("pandas", "polars", "pyarrow"):
        if frame := as_frame(value):
            return _matrix(frame, element)
        if type(value).__name__ == "LazyFrame":
            raise ValueError("it holds no data yet; call its collect()")
        if library == "pandas" or hasattr(value, "null_count"):
            return _unnested(column_array(value, library), element)
    if type(value) is Column:
        array = _unnested(to_array(value.values, element), element)
        return array[:, None] if array.ndim == 1 else array
    if isinstance(value, np.ndarray | np.generic):
        mask = getattr(value, "mask", False)
        if np.any(mask):
            return np.where(mask, np.array(None), np.asarray(value).astype(object))
        return np.asarray(value)
    if library == "scipy":
        return np.asarray(value.toarray())
    if library == "onnxruntime":
        return np.asarray(value.numpy())
    if hasattr(value, "__dlpack__"):
        return dlpack.to_array(value)
    return _from_nested(value, element)


def _fits(shape: tuple[int, ...], declared: tuple[Dimension, ...]) -> bool:
    return len(shape) == len(declared) and all(
        size == wanted or not isinstance(wanted, int)
        for size, wanted in zip(shape, declared, strict=True)
    )


def _shaped(array: Array, declared: tuple[Dimension, ...]) -> Array:
    if not declared or _fits(array.shape, declared):
        return array
    readings: set[tuple[int, ...]] = set()
    if array.ndim == 0:
        readings = {(1,) * len(declared)}
    elif array.ndim == 1:
        readings = {(1, array.size), (array.size, 1)}
    elif array.ndim == 2 and 1 in array.shape:
        readings = {(array.size,)}
    fitting = [shape for shape in readings if _fits(shape, declared)]
    if len(fitting) > 1:
        raise ValueError("it could be one row or one column; reshape it to say which")
    if not fitting:
        raise ValueError(f"its shape is {list(array.shape)}")
    return array.reshape(fitting[0])


def conform(array: Array, declared: _ValueType) -> Array:
    """`array` in the declared dtype and shape, in any layout."""
    return _shaped(_typed(array, declared.element), declared.dimensions)


def view_to_bind(value: Any, name: str, output: bool) -> Array:
    """An array over the very memory of `value`, which is never converted."""
    subject = f"cannot bind {describe(value)} to {'output' if output else 'input'} {name!r}"
    try:
        if not isinstance(value, np.ndarray) and not hasattr(value, "__dlpack__"):
            hint = "; for ZipMap's scores, open the model with zipmap=False" if output else ""
            raise ValueError(f"it is not an array{hint}")
        array = value if isinstance(value, np.ndarray) else dlpack.to_array(value)
        if isinstance(array, np.ma.MaskedArray) or not code_of(array.dtype):
            raise ValueError("it has a mask, or a dtype that ONNX lacks")
        if not (array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative):
            raise ValueError("it must be C-contiguous, aligned and in native byte order")
        if output and not array.flags.writeable:
            raise ValueError("it is read-only")
    except ValueError as error:
        raise InputError(f"{subject}: {error}") from None
    return array


def empty_sequence_model(element: int) -> bytes:
    """A model whose output "s" is an empty sequence, which the C API cannot build."""
    from onnx import helper

    node = helper.make_node("SequenceEmpty", [], ["s"], dtype=element)
    output = helper.make_tensor_sequence_value_info("s", element, None)
    graph = helper.make_graph([node], "empty", [], [output])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 16)])
    return serialize(model)
