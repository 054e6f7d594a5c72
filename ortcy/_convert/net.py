"""Writes a graph of standard operators, whose every tensor is a matrix of the batch's rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from ortcy._dtypes import Array, code_of, dtype_of
from ortcy._graph.graph import ML, ortcy_node

FLOAT, DOUBLE, INT64 = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT64
BOOL, STRING = TensorProto.BOOL, TensorProto.STRING
_TESTS = ("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "IsNaN")


class Net:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.initializers: list[TensorProto] = []
        self._count = 0

    def fresh_name(self, hint: str) -> str:
        """The slash keeps it apart from the inputs, which are named as the user's columns."""
        self._count += 1
        return f"ortcy/{hint}_{self._count}"

    def constant(self, values: Any, element: int, name: str = "") -> str:
        name = name or self.fresh_name("constant")
        with np.errstate(over="ignore"):
            array = np.asarray(values, dtype_of(element))
        self.initializers.append(numpy_helper.from_array(array, name))
        return name

    def integers(self, values: Sequence[int]) -> "Tensor":
        """An operand that says how an operator works, such as a shape or an axis."""
        return Tensor(self, self.constant(values, INT64), INT64, 1)

    def add(self, node: NodeProto, element: int, width: int) -> "Tensor":
        self.nodes.append(node)
        return Tensor(self, node.output[0], element, width)

    def node(
        self, op_type: str, inputs: Sequence[str], element: int, width: int, **attributes: Any
    ) -> "Tensor":
        """A node with one output. `attributes` may include its `domain`."""
        node = helper.make_node(op_type, inputs, [self.fresh_name(op_type)], **attributes)
        return self.add(node, element, width)


@dataclass(frozen=True, eq=False)
class Tensor:
    """Of the shape [rows, width]. An operand is another, or numbers, which take this one's type."""

    net: Net
    name: str
    element: int
    width: int

    __array_ufunc__ = None  # so that `array * tensor` comes here

    def operand(self, other: Any) -> str:
        return other.name if isinstance(other, Tensor) else self.net.constant(other, self.element)

    def apply(self, op_type: str, *others: Any, swap: bool = False, **attributes: Any) -> "Tensor":
        """An operator that keeps the shape, or broadcasts it."""
        widths = [x.width if isinstance(x, Tensor) else np.size(x) for x in (self, *others)]
        inputs = [self.name, *map(self.operand, others)][:: -1 if swap else 1]
        element = BOOL if op_type in _TESTS else self.element
        return self.net.node(op_type, inputs, element, max(widths), **attributes)

    def __add__(self, other: Any) -> "Tensor":
        return self.apply("Add", other)

    def __sub__(self, other: Any) -> "Tensor":
        return self.apply("Sub", other)

    def __rsub__(self, other: Any) -> "Tensor":
        return self.apply("Sub", other, swap=True)

    def __mul__(self, other: Any) -> "Tensor":
        return self.apply("Mul", other)

    def __truediv__(self, other: Any) -> "Tensor":
        return self.apply("Div", other)

    def __rtruediv__(self, other: Any) -> "Tensor":
        return self.apply("Div", other, swap=True)

    def __matmul__(self, weights: Array) -> "Tensor":
        inputs = [self.name, self.operand(weights)]
        return self.net.node("MatMul", inputs, self.element, weights.shape[1])

    def cast(self, element: int) -> "Tensor":
        if element == self.element:
            return self
        return self.net.node("Cast", [self.name], element, self.width, to=element)

    def take(self, places: Any) -> "Tensor":
        """Those columns."""
        places = np.asarray(places, np.int64).reshape(-1)
        if len(places) == self.width and (places == np.arange(self.width)).all():
            return self
        inputs = [self.name, self.net.constant(places, INT64)]
        return self.net.node("Gather", inputs, self.element, len(places), axis=1)

    def take_each(self, places: "Tensor") -> "Tensor":
        """Other columns for each row."""
        inputs = [self.name, places.name]
        return self.net.node("GatherElements", inputs, self.element, places.width, axis=1)

    def smallest(self, count: int) -> tuple["Tensor", "Tensor"]:
        """The values in increasing order, and their places. Of equal ones, the first is first."""
        net = self.net
        outputs = [net.fresh_name("sorted"), net.fresh_name("order")]
        inputs = [self.name, net.constant([count], INT64)]
        values = net.add(helper.make_node("TopK", inputs, outputs, largest=0), self.element, count)
        return values, Tensor(net, outputs[1], INT64, count)

    def one_hot(self, count: int) -> "Tensor":
        """`count` float columns for each of integers. One beyond them gives only zeros."""
        given: dict[str, Any] = {"domain": ML, "cats_int64s": range(count)}
        spread = self.net.node("OneHotEncoder", [self.name], FLOAT, self.width * count, **given)
        return spread.apply("Flatten")

    def refusing(self, suspects: "Tensor") -> "Tensor":
        """The same values, but the run fails if any of `suspects` is NaN or infinite."""
        zero = (suspects * 0).reduce("ReduceSum").cast(FLOAT)
        return self + zero.apply("Binarizer", domain=ML, threshold=np.inf).cast(self.element)

    def reduce(self, op_type: str, width: int = 1) -> "Tensor":
        """Each of `width` equal groups of adjacent columns, by an operator such as ReduceSum."""
        net, name = self.net, self.name
        if self.width == width and op_type in ("ReduceSum", "ReduceMax", "ReduceProd"):
            return self
        if width > 1:
            name = self.apply("Reshape", net.integers([-1, width, self.width // width])).name
        inputs = [name, net.constant([-1], INT64)]
        return net.node(op_type, inputs, self.element, width, keepdims=int(width == 1))

    def argmax(self) -> "Tensor":
        return self.net.node("ArgMax", [self.name], INT64, 1, axis=1)

    def replaced(self, condition: "Tensor", other: Any) -> "Tensor":
        """`other` where `condition` holds."""
        inputs = [condition.name, self.operand(other), self.name]
        widths = (self.width, condition.width, other.width if isinstance(other, Tensor) else 1)
        return self.net.node("Where", inputs, self.element, max(widths))

    def positions(self, keys: Sequence[Any]) -> "Tensor":
        """Each value's place among `keys`, or `len(keys)`. NaN finds NaN."""
        given: dict[str, Any] = {"keys_strings": keys}
        if self.element != STRING:
            given = {"keys_tensor": numpy_helper.from_array(np.array(keys, dtype_of(self.element)))}
        given["values_tensor"] = numpy_helper.from_array(np.arange(len(keys), dtype=np.int64))
        given["default_tensor"] = numpy_helper.from_array(np.array([len(keys)], np.int64))
        return self.net.node("LabelEncoder", [self.name], INT64, self.width, domain=ML, **given)

    def pick(self, table: Array) -> "Tensor":
        """For positions, their entries or rows of `table`. One beyond it fails the run."""
        element, width = code_of(table.dtype), self.width * table[0:1].size
        inputs = [self.net.constant(table, element), self.name]
        picked = self.net.node("Gather", inputs, element, width)
        return picked if table.ndim == 1 else picked.apply("Flatten")

    def ortcy_node(self, op_type: str, element: int, width: int, **attributes: Any) -> "Tensor":
        """For what no standard operator does."""
        name = self.net.fresh_name(op_type)
        node = ortcy_node(op_type, [self.name], [name], name, **attributes)
        return self.net.add(node, element, width)


def concat(parts: Sequence[Tensor]) -> Tensor:
    first, width = parts[0], sum(part.width for part in parts)
    if len(parts) == 1:
        return first
    return first.net.node("Concat", [part.name for part in parts], first.element, width, axis=1)


def spread(x: Tensor, places: Any, width: int, other: float = 0) -> Tensor:
    """`width` columns: those of `x` at `places`, and `other` in the rest."""
    sources = np.full(width, x.width)
    sources[places] = np.arange(x.width)
    return (x if x.width == width else concat([x, x.take(0) * 0 + other])).take(sources)


def total(parts: Sequence[Tensor]) -> Tensor:
    return sum(parts[1:], parts[0])


def shares(x: Tensor, otherwise: Any) -> Tensor:
    """Each row over its sum, or `otherwise` where that is 0."""
    whole = x.reduce("ReduceSum")
    return (x / whole).replaced(whole.apply("Equal", 0), otherwise)


def softplus(x: Tensor) -> Tensor:
    """log(1 + exp(x)), which does not overflow. ONNX's own operator has no kernel for doubles."""
    return x.apply("Max", 0) + ((x.apply("Abs") * -1).apply("Exp") + 1).apply("Log")
