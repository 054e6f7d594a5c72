"""Tensors while they are lowered, and the node that is being lowered."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper

from ortcy._compile import models
from ortcy._compile.assembly import Output
from ortcy._compile.builder import CONSTANT, Builder
from ortcy._compile.instructions import Fault, Kind, NotFused, Opcode, Step
from ortcy._dtypes import Array
from ortcy._graph.graph import node_name

FLOAT, DOUBLE, INT64 = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT64
INT32, BOOL, STRING = TensorProto.INT32, TensorProto.BOOL, TensorProto.STRING
REALS = (FLOAT, DOUBLE)
# The element types that can be lowered. A boolean is 0 or 1, and a string is a word's number.
KINDS: dict[int, Kind] = {
    FLOAT: Kind.FLOAT,
    DOUBLE: Kind.DOUBLE,
    INT64: Kind.INTEGER,
    INT32: Kind.INTEGER,
    BOOL: Kind.FLOAT,
    STRING: Kind.INTEGER,
}
# In the result of a Shape, the number of rows.
ROWS = -(2**62)
# Beyond so many weights, onnxruntime's matrix product is as fast. One that reads an input itself
# is fused even so, for that input may be sparse.
_MOST_WEIGHTS = 2**15
_MOST_OUTPUTS_OF_INPUT = 256


@dataclass(frozen=True)
class Value:
    """A tensor as it would be for a batch of one row.

    A batch multiplies the length of `axis` by its rows, and `array` then holds columns. Without
    such an axis the tensor is constant, and `array` holds its numbers.
    """

    array: Array
    element: int
    axis: int | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.array.shape)

    @property
    def kind(self) -> Kind:
        return KINDS[self.element]

    @property
    def mentions_rows(self) -> bool:
        is_shape = self.axis is None and self.element == INT64 and self.array.ndim <= 1
        return is_shape and bool((self.array == ROWS).any())

    def holding(self, array: Array, element: int | None = None) -> "Value":
        return replace(self, array=np.asarray(array), element=element or self.element)

    def as_output(self) -> Output:
        shape = [-1 if axis == self.axis else size for axis, size in enumerate(self.shape)]
        return Output(self.array.ravel(), shape, self.element == STRING)


def constant_value(builder: Builder, array: Array) -> Value | None:
    if array.dtype.kind == "O":
        words = [w.encode() if isinstance(w, str) else w for w in array.ravel().tolist()]
        return Value(builder.word_numbers(words).reshape(array.shape), STRING)
    element = helper.np_dtype_to_tensor_dtype(array.dtype)
    return (
        Value(array.astype(KINDS[element].dtype, copy=False), element) if element in KINDS else None
    )


@dataclass
class Lowering:
    """One node on its way into a program. Whatever cannot be done raises NotFused."""

    builder: Builder
    node: NodeProto
    inputs: list[Value | None]
    opset: int  # of the node's domain
    fixed_rows: int | None  # if the model allows only one size of batch
    is_inexact: bool = False  # the result may differ from onnxruntime's in its last bits
    checks: list[Step] = field(default_factory=list)
    _asked: set[str] = field(default_factory=set)

    def attribute(self, name: str, default: Any = None) -> Any:
        self._asked.add(name)
        held = next((held for held in self.node.attribute if held.name == name), None)
        return default if held is None else helper.get_attribute_value(held)

    def accept_attributes(self) -> None:
        """For a rule that reads the node by other means."""
        self._asked.update(held.name for held in self.node.attribute)

    def unknown_attributes(self) -> list[str]:
        return [held.name for held in self.node.attribute if held.name not in self._asked]

    def input(self, index: int, *elements: int) -> Value:
        """An input, which must be of one of `elements` if there are any."""
        value = self.inputs[index]
        if value is None:
            raise ValueError("an input is missing")
        if elements and value.element not in elements:
            name = TensorProto.DataType.Name(value.element).lower()
            raise NotFused(f"it is not fused for {name}")
        return value

    def like_inputs(self, *elements: int, first: int = 0) -> list[Value]:
        """The inputs from `first` on, which are all of one type."""
        element = self.input(first, *elements).element
        return [self.input(index, element) for index in range(first, len(self.inputs))]

    def matrix(self, *elements: int) -> Value:
        """The first input, with a row for each row."""
        value = self.input(0, *elements)
        if value.axis != 0 or len(value.shape) != 2 or value.shape[0] != 1:
            raise NotFused("its input is not a matrix of rows")
        return value

    def constant(self, index: int) -> Array | None:
        """None for an optional input that is left out."""
        value = self.inputs[index] if index < len(self.inputs) else None
        if value is not None and value.axis is not None:
            raise NotFused(f"its input '{self.node.input[index]}' is not a constant")
        return None if value is None else value.array

    def integers(self, index: int, name: str) -> list[int] | None:
        """A list that was an attribute in earlier opsets, and is an input in later ones."""
        given, held = self.constant(index), self.attribute(name)
        return held if given is None else given.ravel().tolist()

    def columns(self, value: Value) -> Array:
        if value.axis is None:
            return self.builder.constants(value.array, value.kind)
        return value.array

    def result(self, columns: Array, element: int, axis: int | None) -> Value:
        columns = np.asarray(columns)
        if axis is not None:
            return Value(columns, element, axis)
        if (self.builder.codes(columns) != CONSTANT).any():
            raise NotFused("it depends on constants alone")
        return Value(self.builder.numbers(columns, KINDS[element]), element)

    def inner_axis(self, value: Value, axis: int) -> int:
        """`axis` counted from the first, which must not be that of the rows."""
        axis = range(len(value.shape))[axis]
        if axis == value.axis:
            raise NotFused("it works across rows")
        return axis

    def product(self, columns: Array, matrix: Array, bias: Array | None = None) -> Array:
        """Multiplies a row of `columns` by `matrix`, unless onnxruntime would be as fast."""
        results = models.product(self.builder, columns, matrix, bias)
        step = self.builder.step_of(results[0])
        features, width = step.weights.matrix.shape if step.weights else (0, 0)
        is_wide = features * width > _MOST_WEIGHTS and width > 8
        if is_wide and not (step.source and width <= _MOST_OUTPUTS_OF_INPUT):
            raise NotFused(f"onnxruntime is as fast on a layer of {features:,} by {width:,}")
        return results

    def require(self, faults: Array, cause: str) -> None:
        """Makes a run fail where any of these float columns is not 0."""
        builder, faults = self.builder, faults.ravel()
        is_constant = builder.codes(faults) == CONSTANT
        faults = faults[~is_constant | (builder.numbers(faults, Kind.FLOAT) != 0)]
        if faults.size:
            message = f"{self.node.op_type} node '{node_name(self.node)}' {cause}"
            check = Step(Opcode.REQUIRE, Kind.FLOAT, Fault.NOT_ZERO, faults, 0, message=message)
            self.checks.append(check)


def common_row_axis(values: Sequence[Value]) -> int | None:
    """The axis of the rows once `values` are broadcast together."""
    varying = [value for value in values if value.axis is not None]
    if not varying:
        return None
    places = {(v.axis - len(v.shape), v.shape[v.axis]) for v in varying if v.axis is not None}
    (place, _), *others = places
    constants = [value.shape for value in values if value.axis is None]
    if others or any(len(shape) >= -place and shape[place] != 1 for shape in constants):
        raise NotFused("it works across rows")
    return place + max(len(value.shape) for value in values)


Rule = Callable[[Lowering], Value | Sequence[Value]]
