"""ONNX's tensors of any rank, as views of a program's matrices."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ortcy._dtypes import Array, code_of
from ortcy._graph.protos import TensorProto
from ortcy._ir import ops
from ortcy._ir.value import Value, constant

FLOAT, DOUBLE, INT64 = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT64
INT32, BOOL, STRING = TensorProto.INT32, TensorProto.BOOL, TensorProto.STRING
REALS, INTEGERS = (FLOAT, DOUBLE), (INT64, INT32)
# The element types that can be imported, and the dtype that holds each.
DTYPES: dict[int, ops.DType] = {
    FLOAT: ops.FLOAT32,
    DOUBLE: ops.FLOAT64,
    INT64: ops.INT64,
    INT32: ops.INT64,
    BOOL: ops.BOOL,
    STRING: ops.TEXT,
}
# In the result of a Shape, the number of rows. Twice that number is ROWS + 1, and so on.
ROWS = -(2**62)
_LARGEST_MULTIPLE = 2**31
LONGEST_SHAPE = 64


class Unsupported(Exception):
    """A node that has no meaning as a program. The message is the reason."""


def rows_times(factor: int) -> int:
    """Returns the extent that stands for a multiple of the rows."""
    if not 0 < factor <= _LARGEST_MULTIPLE:
        raise Unsupported("it computes with the number of rows")
    return ROWS + factor - 1


def counts_rows(extents: Any) -> Any:
    """Whether each of these extents stands for the rows, or for a multiple of them."""
    return (extents >= ROWS) & (extents <= ROWS + _LARGEST_MULTIPLE)


@dataclass(frozen=True, eq=False)
class Tensor:
    """A tensor as it would be for a batch of one row.

    Attributes:
        array: The numbers of a constant. Otherwise, for each element, its column in `value`.
        element: ONNX's code for the element type.
        value: None for a constant.
        axis: The axis whose length a batch multiplies by its rows. A constant has none, and nor
            does a tensor of a model that takes just one row, for no work there is across rows.
    """

    array: Array
    element: int
    value: Value | None = None
    axis: int | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.array.shape)

    @property
    def rank(self) -> int:
        return int(self.array.ndim)

    @property
    def is_constant(self) -> bool:
        return self.value is None

    @property
    def mentions_rows(self) -> bool:
        is_shape = self.is_constant and self.element in (*INTEGERS, FLOAT)
        return is_shape and self.array.size <= LONGEST_SHAPE and bool(counts_rows(self.array).any())

    @property
    def extents(self) -> list[int]:
        """The shape for any batch."""
        return [rows_times(x) if axis == self.axis else x for axis, x in enumerate(self.shape)]

    def flat(self) -> Value:
        """Returns a matrix with a column for each element, in C order."""
        if self.value is None:
            return constant(self.array, DTYPES[self.element])
        return self.value[:, self.array.ravel()]

    def view(self, array: Array) -> "Tensor":
        """Returns the tensor of `array`, which was chosen from this one's and keeps its axes."""
        return replace(self, array=np.asarray(array, self.array.dtype))

    def transpose(self, order: Sequence[int]) -> "Tensor":
        axis = None if self.axis is None else [x % self.rank for x in order].index(self.axis)
        return replace(self, array=self.array.transpose(order), axis=axis)

    def move_axes(self, source: Sequence[int], destination: Sequence[int]) -> "Tensor":
        numbered = np.empty(range(self.rank))  # its shape shows where each axis goes
        return self.transpose(np.moveaxis(numbered, source, destination).shape)

    def expand_dims(self, axes: Sequence[int]) -> "Tensor":
        array = np.expand_dims(self.array, tuple(axes))
        old_axes = [axis for axis in range(array.ndim) if not {axis, axis - array.ndim} & {*axes}]
        return replace(self, array=array, axis=None if self.axis is None else old_axes[self.axis])

    def squeeze(self, axes: Sequence[int]) -> "Tensor":
        axes = [self.inner_axis(axis) for axis in axes]
        axis = self.axis and self.axis - sum(axis < self.axis for axis in axes)
        return replace(self, array=self.array.squeeze(tuple(axes)), axis=axis)

    def inner_axis(self, axis: int) -> int:
        """Returns `axis` counted from the first. It must not be that of the rows."""
        axis = range(self.rank)[axis]
        if axis == self.axis:
            raise Unsupported("it works across rows")
        return axis


def tensor_of(value: Value, shape: Sequence[int], element: int, axis: int | None) -> Tensor:
    """Returns the tensor whose elements, in C order, are the columns of `value`."""
    return Tensor(np.arange(value.width).reshape(shape), element, value, axis)


def constant_tensor(array: Array) -> Tensor | None:
    """Returns None for an element type that no program has."""
    if array.dtype.kind == "O":
        words = [x.decode() if isinstance(x, bytes) else x for x in array.ravel().tolist()]
        return Tensor(np.array(words, object).reshape(array.shape), STRING)
    element = code_of(array.dtype)
    return Tensor(array.astype(DTYPES[element], copy=False), element) if element in DTYPES else None


def common_row_axis(tensors: Sequence[Tensor]) -> int | None:
    """Returns the axis of the rows once `tensors` are broadcast together."""
    axes = {(x.axis - x.rank, x.shape[x.axis]) for x in tensors if x.axis is not None}
    if not axes:
        return None
    (from_end, _), *others = axes
    rowless = [x.shape for x in tensors if x.axis is None]
    if others or any(len(shape) >= -from_end and shape[from_end] != 1 for shape in rowless):
        raise Unsupported("it works across rows")
    return from_end + max(x.rank for x in tensors)
