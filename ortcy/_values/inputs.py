"""Turns what people pass into arrays of a declared type and shape.

Conversions raise ValueError with a phrase about the value; the caller names the input.
"""

from types import SimpleNamespace
from typing import Any

import numpy as np

from ortcy._dtypes import FIRST_ML_DTYPE, STRING, Array, code_of, dtype_of
from ortcy._values import dlpack
from ortcy._values.casts import cast
from ortcy._values.faults import BadValue, input_error
from ortcy._values.frames import Frame, as_frame, column_array, is_plain, library_of
from ortcy._values.shapes import shaped
from ortcy._values.sparse import checked_rows
from ortcy.metadata import _ValueType


def describe(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.dtype} {list(value.shape)}"
    if value is None:
        return "None"
    shape = getattr(value, "shape", None)
    return type(value).__name__ + (f" {list(shape)}" if isinstance(shape, tuple) else "")


def typed(array: Array, element: int) -> Array:
    """`array` in the dtype of `element`."""
    if element != STRING:
        return cast(array, dtype_of(element))
    is_bytes = array.dtype.type is np.void and not array.dtype.names
    if array.size and array.dtype.kind not in "OSUT" and not is_bytes:
        if array.dtype.kind == "f" and np.isnan(array).any():
            raise ValueError("it holds NaN, which is not text; fill the missing values first")
        raise ValueError("it is not text; convert it to strings first")
    return array.astype(object, copy=False)


def unnested(column: Array, element: int) -> Array:
    """A column whose cells are lists gets an axis for them."""
    if column.ndim == 1 and column.size and type(column[0]) in (list, np.ndarray):
        return _from_nested(column.tolist(), element)
    return column


def _column(frame: Frame, index: int, element: int) -> Array:
    column = frame.column(index)
    if type(column) is np.ndarray:
        return unnested(column, element) if column.dtype.kind == "O" else column
    if element != STRING and frame.is_categorical(column):
        # Some models were trained on the codes, and others on the values.
        raise ValueError("it is categorical; pass the codes or values used in training")
    return to_array(column, element)


def frame_matrix(frame: Frame, element: int) -> Array:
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
            columns[index] = column if rounds and is_plain(column) else typed(column, element)
        except ValueError as error:
            reason, row = getattr(error, "reason", str(error)), getattr(error, "index", ())[:1]
            message = f"in column {name!r}, {error}"
            raise BadValue(reason, row and (*row, index), message, name) from None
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
    # Integers take the way of floats, so that a float in another row changes no rounding.
    is_rounded = array.dtype.kind in "iu" and dtype_of(element).kind not in "biu"
    return array.astype(np.float64) if is_rounded and element < FIRST_ML_DTYPE else array


def keeping(view: Array, owner: object) -> Array:
    """Returns `view`, which from now on keeps `owner` alive.

    A view of onnxruntime's OrtValue does not keep the array that the value was made from.
    """
    if view.flags.owndata:
        return view
    lender = SimpleNamespace(__array_interface__=view.__array_interface__, kept=(view, owner))
    return np.asarray(lender).view(view.dtype)


def to_array(value: Any, element: int) -> Array:
    """`value` as an array of whatever dtype loses nothing on the way to `element`."""
    if value is None:
        raise ValueError("only an optional input may be None")
    library = library_of(type(value))  # type: ignore[arg-type, unused-ignore]
    if library in ("pandas", "polars", "pyarrow"):
        if frame := as_frame(value):
            return frame_matrix(frame, element)
        if type(value).__name__ == "LazyFrame":
            raise ValueError("it holds no data yet; call its collect()")
        if library == "pandas" or hasattr(value, "null_count"):
            return unnested(column_array(value, library), element)
    if isinstance(value, np.ndarray | np.generic):
        mask = getattr(value, "mask", False)
        if np.any(mask):
            return np.where(mask, np.array(None), np.asarray(value).astype(object))
        return np.asarray(value)
    if library == "scipy":
        return np.asarray((checked_rows(value) if value.ndim == 2 else value).toarray())
    if library == "onnxruntime":
        return np.asarray(value.numpy())
    if hasattr(value, "__dlpack__"):
        return dlpack.to_array(value)
    return _from_nested(value, element)


def conform(array: Array, declared: _ValueType) -> Array:
    """`array` in the declared dtype and shape, in any layout."""
    return shaped(typed(array, declared.element), declared.dimensions)


def view_to_bind(value: Any, name: str, output: bool) -> Array:
    """An array over the very memory of `value`, which is never converted."""
    subject = f"cannot bind {describe(value)} to {'output' if output else 'input'} {name!r}"
    try:
        if not isinstance(value, np.ndarray) and not hasattr(value, "__dlpack__"):
            hint = "; for ZipMap's scores, open the model with zipmap=False" if output else ""
            raise ValueError(f"it is not an array{hint}")
        array = value if isinstance(value, np.ndarray) else keeping(dlpack.to_array(value), value)
        if isinstance(array, np.ma.MaskedArray) or not code_of(array.dtype):
            raise ValueError("it has a mask, or a dtype that ONNX lacks")
        if not (array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative):
            raise ValueError("it must be C-contiguous, aligned and in native byte order")
        if output and not array.flags.writeable:
            raise ValueError("it is read-only")
    except BaseException as error:
        raise input_error(subject, error)  # noqa: B904
    return array
