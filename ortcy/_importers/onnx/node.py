"""One node on its way into a program."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any, Protocol

import numpy as np

from ortcy._dtypes import Array
from ortcy._graph.graph import Graph, domain_of, node_name
from ortcy._graph.protos import NodeProto, TensorProto, attribute_value
from ortcy._importers.onnx.tensors import (
    BOOL,
    Tensor,
    Unsupported,
    common_row_axis,
    tensor_of,
)
from ortcy._ir.value import Value


class Compiler(Protocol):
    """What the importer asks of whoever compiles its values."""

    def spend(self, count: float) -> None:
        """Comes before so many columns are made, for a small file may declare any width."""

    def numbers(self, value: Value) -> Array | None:
        """Returns the numbers of a value that is the same in every row, and else None."""


@dataclass
class Node:
    """What a rule reads. The rule raises Unsupported for whatever it cannot express."""

    proto: NodeProto
    inputs: list[Tensor | None]
    graph: Graph
    compiler: Compiler
    fixed_rows: int | None  # if the model allows only one size of batch
    is_inexact: bool = False  # the result may differ from onnxruntime's in its last bits
    checks: list[Value] = field(default_factory=list)
    _asked: set[str] = field(default_factory=set)

    @property
    def opset(self) -> int:
        return self.graph.opset(domain_of(self.proto))

    def attribute(self, name: str, default: Any = None) -> Any:
        self._asked.add(name)
        match = next((x for x in self.proto.attribute if x.name == name), None)
        return default if match is None else attribute_value(match)

    def accept_attributes(self) -> None:
        """Is for a rule that reads the node by other means."""
        self._asked.update(x.name for x in self.proto.attribute)

    def unknown_attributes(self) -> list[str]:
        return [x.name for x in self.proto.attribute if x.name not in self._asked]

    def has_input(self, index: int) -> bool:
        return index < len(self.inputs) and self.inputs[index] is not None

    def input(self, index: int, *elements: int) -> Tensor:
        """Returns an input, which must be of one of `elements` if there are any."""
        tensor = self.inputs[index]
        if tensor is None:
            raise ValueError("an input is missing")
        if elements and tensor.element not in elements:
            name = TensorProto.DataType.Name(tensor.element).lower()
            raise Unsupported(f"it is not fused for {name}")
        return tensor

    def like_inputs(self, *elements: int, first: int = 0) -> list[Tensor]:
        """Returns the inputs from `first` on, which are all of one type."""
        element = self.input(first, *elements).element
        return [self.input(index, element) for index in range(first, len(self.inputs))]

    def matrix(self, *elements: int) -> Tensor:
        """Returns the first input, which has a row for each row."""
        tensor = self.input(0, *elements)
        if tensor.is_constant or tensor.axis == 1 or tensor.shape[:-1] != (1,):
            raise Unsupported("its input is not a matrix of rows")
        return tensor

    def constant(self, index: int, *elements: int) -> Array:
        tensor = self.input(index, *elements)
        if not tensor.is_constant:
            raise Unsupported(f"its input '{self.proto.input[index]}' is not a constant")
        return tensor.array

    def integers(self, index: int, name: str) -> list[int] | None:
        """Returns a list that was an attribute in earlier opsets, and is an input in later ones."""
        attribute = self.attribute(name)
        return self.constant(index).ravel().tolist() if self.has_input(index) else attribute

    def folded(self, result: Tensor, *operands: Tensor) -> Tensor:
        """Returns `result`, as a constant if all that it was computed from is constant."""
        if not all(x.is_constant for x in operands):
            return result
        numbers = self.compiler.numbers(result.flat())
        if numbers is None:
            raise Unsupported("it depends on constants alone")
        return Tensor(numbers.reshape(result.shape), result.element)

    def rows(self, value: Value, element: int) -> Tensor:
        """Returns `value` as a matrix with the rows of the first input."""
        return tensor_of(value, (1, value.width), element, self.input(0).axis)

    def map(self, function: Callable[..., Value], *tensors: Tensor, element: int = 0) -> Tensor:
        """Broadcasts the tensors, and applies an element-wise function to their values.

        The result has the type of the last tensor, unless it is boolean or `element` is given.
        """
        axis, shape = common_row_axis(tensors), np.broadcast_shapes(*(x.shape for x in tensors))
        self.compiler.spend(prod(shape) / 4)
        spread = (
            x.view(np.broadcast_to(x.array, shape)) if x.array.size > 1 else x for x in tensors
        )
        value = function(*(x.flat() for x in spread))
        element = element or (BOOL if value.dtype == bool else tensors[-1].element)
        return self.folded(tensor_of(value, shape, element, axis), *tensors)

    def require(self, holds: Value, cause: str) -> None:
        """Makes a run fail in a row where any of these booleans is false."""
        reason = f"{self.proto.op_type} node '{node_name(self.proto)}' {cause}"
        no_column = np.full(holds.width, -1, np.int64)
        self.checks.append(Value("require", holds, columns=no_column, reason=reason))


Rule = Callable[[Node], Tensor | Sequence[Tensor]]
