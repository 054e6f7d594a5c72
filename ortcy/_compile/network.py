"""Compiles the whole graph of a neural network to one RowProgram, or else none of it.

The program may take fewer calls than the graph does: its inputs must have equally many rows, and
any other extent that the graph leaves open must be 1.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property, partial
from math import prod
from typing import Any

import numpy as np

from ortcy._compile import costs
from ortcy._compile.assembly import Assembly, Output
from ortcy._compile.builder import Builder
from ortcy._compile.graph import OPSETS
from ortcy._compile.instructions import HIGHEST_OUTPUT_RANK, NotFused, Opcode
from ortcy._compile.lowering import Lowering
from ortcy._dtypes import Array
from ortcy._formats import DOMAIN, FORMATS, NETWORK_NODE
from ortcy._graph import wire
from ortcy._graph.graph import Graph, domain_of, is_op, node_name
from ortcy._graph.protos import ModelProto, NodeProto, ValueInfoProto
from ortcy._importers.onnx import RULES, control_flow, import_node
from ortcy._importers.onnx.control_flow import Scope
from ortcy._importers.onnx.node import Node
from ortcy._importers.onnx.tensors import (
    DTYPES,
    INT64,
    INTEGERS,
    REALS,
    Unsupported,
    tensor_of,
)
from ortcy._ir.ops import TEXT
from ortcy._ir.value import Value
from ortcy.report import NodeReport

_OPERATOR, _IR_VERSION = "RowProgram", 8
# A larger program would take seconds to compile, and its overhead would not matter.
_MOST_STEPS, _MOST_COLUMNS, _WIDEST_INPUT = 8192, 2**19, 2**14
# What a damaged graph makes the rules raise. onnxruntime will say what is wrong with it.
_SYMPTOMS = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
Shape = list[int]  # in which -1 stands for the rows


class Obstacle(Exception):
    """The network stays with onnxruntime."""

    def __init__(self, node: NodeProto | None, reason: object) -> None:
        name, op_type = ("the graph", "") if node is None else (node_name(node), node.op_type)
        self.report = NodeReport(name, op_type, False, f"the network is not fused: {reason}")


@dataclass(frozen=True)
class End:
    """An input or an output of the program."""

    name: str
    element: int
    shape: Shape

    @property
    def width(self) -> int:
        return abs(prod(self.shape))

    def declaration(self) -> bytes:
        return wire.tensor_info(self.name, self.element, [None if n < 0 else n for n in self.shape])


class CompiledNetwork:
    """Raises Obstacle unless one program computes all outputs, for inputs of these shapes.

    Attributes:
        takes_every_shape: Whether the program takes all shapes that the graph's inputs declare.
            Open extents of different names may differ, for one row can be broadcast.
        runtime_cost: About how many nanoseconds onnxruntime takes for each row of a batch.
        row_cost: The same for the program.
        one_row_cost: The same for a row that comes alone, and reads all weights for itself.
    """

    def __init__(
        self,
        graph: Graph,
        inputs: list[End],
        takes_every_shape: bool,
        fixed_rows: int | None = None,
    ) -> None:
        self._fixed_rows = fixed_rows
        self._graph, self.inputs, self.takes_every_shape = graph, inputs, takes_every_shape
        self._builder = Builder(graph.model.ByteSize())
        self._lowering = Lowering(self._builder, {}, follows_onnx=True)
        self._scope, self._imported_count = Scope(graph), 0
        self._op_types: Counter[str] = Counter()  # of the nodes that onnxruntime would run
        self.runtime_cost = 0.0
        node = None
        try:
            for end in inputs:
                self._load(end)
            for node in graph.in_order():
                self._import(node, self._scope)
            node = None
            stored = [self._output(declared.name) for declared in graph.proto.output]
            self.outputs = [end for end, _ in stored]
            embeddings = [x for x in self._builder.steps if x.opcode == Opcode.EMBED and x.variant]
            self._assembly = Assembly(
                self._builder, [x for _, x in stored], self._lowering.checks, fallible=embeddings
            )
        except (NotFused, Unsupported) as reason:
            raise Obstacle(node, reason) from None
        # The kernel stores a block by row or by column, whichever suits the program.
        self.row_cost = min(self._assembly.cost_by_row, self._assembly.cost)
        self.one_row_cost = self._assembly.cost_by_row + self._assembly.cost_of_products * 2 / 3
        # A large batch comes from memory, which a product hides but other nodes wait for.
        moves = sum(end.width for end in (*inputs, *self.outputs)) * costs.RUNTIME_MOVE
        self.runtime_cost += min(moves, self.runtime_cost) + self._assembly.cost_of_products

    def spend(self, count: float) -> None:
        self._builder.spend(count)

    def numbers(self, value: Value) -> Array | None:
        self._lowering.run([value])
        numbers = None if value.dtype == TEXT else self._lowering.numbers(value)
        return None if numbers is None else numbers.astype(value.dtype)

    def _load(self, end: End) -> None:
        if end.width > _WIDEST_INPUT:
            raise Unsupported(f"its input '{end.name}' has over {_WIDEST_INPUT:,} values a row")
        value = Value("input", name=end.name, dtype=DTYPES[end.element], width=end.width)
        axis = end.shape.index(-1) if -1 in end.shape else None
        shape = np.abs(end.shape).tolist()
        self._scope.tensors[end.name] = tensor_of(value, shape, end.element, axis)
        self._lowering.run([value])

    def _import(self, proto: NodeProto, scope: Scope) -> None:
        if is_op(proto, "Constant"):
            return
        has_body = is_op(proto, *control_flow.RULES)
        if not has_body and proto.op_type not in RULES.get(domain_of(proto), ()):
            raise Unsupported("no program does this operator")
        inputs = [scope[name] if name else None for name in proto.input]
        node = Node(proto, inputs, scope.graph, self, self._fixed_rows)
        if has_body:
            tensors = control_flow.RULES[proto.op_type](node, partial(scope.run, self._import))
            results = dict(zip(proto.output, tensors, strict=True))
        else:
            results = import_node(node)
        self._imported_count += 1
        values = [tensor.value for tensor in results.values() if tensor.value is not None]
        self._lowering.run([*node.checks, *values])
        length = max(len(self._builder.steps), self._imported_count)
        if length > _MOST_STEPS or self._builder.column_count > _MOST_COLUMNS:
            raise Unsupported("its program would be too long")
        scope.tensors |= results
        if values and not is_op(proto, "Identity"):
            self._op_types[proto.op_type] += 1
            varying = (x for x in (*inputs, *results.values()) if x and not x.is_constant)
            sizes = [x.array.size for x in varying]
            size = max(sizes) if proto.op_type.startswith(("Reduce", "Arg", "TopK")) else sizes[-1]
            self.runtime_cost += costs.runtime_cost(proto.op_type, size)

    def _output(self, name: str) -> tuple[End, Output]:
        tensor = self._scope[name]
        is_computed = self._graph.producer(name) is not None and tensor.value is not None
        if not is_computed or tensor.element not in (*REALS, INT64):
            raise Unsupported(f"its output '{name}' is not computed, or is of an unusual type")
        shape = [-size if axis == tensor.axis else size for axis, size in enumerate(tensor.shape)]
        if min(shape, default=0) < -1 or len(shape) > HIGHEST_OUTPUT_RANK:
            raise Unsupported(f"its output '{name}' has an unusual shape")
        value = tensor.flat()
        self._lowering.run([value])
        return End(name, tensor.element, shape), Output(self._lowering.columns(value), shape)

    @property
    def node_count(self) -> int:
        return self._op_types.total()

    @property
    def report(self) -> NodeReport:
        counts = self._op_types.most_common()
        kinds = ", ".join(f"{count} {name}" if count > 1 else name for name, count in counts)
        shapes = ", ".join(str(end.shape).replace("-1", "rows") for end in self.inputs)
        limit = "" if self.takes_every_shape else f", for calls with the shapes {shapes}"
        return NodeReport(NETWORK_NODE, _OPERATOR, True, f"fuses {kinds}{limit}")

    @cached_property
    def node(self) -> wire.Message:
        """The NodeProto that takes the place of all others."""
        names = [end.name for end in self.inputs]
        attributes: dict[str, Any] = {
            "format": FORMATS[_OPERATOR],
            "input_types": [end.element for end in self.inputs],
            "input_widths": [end.width for end in self.inputs],
            **self._assembly.attributes(names),
        }
        if any(end.shape[0] != -1 or len(end.shape) > 2 for end in self.inputs):
            shapes = [[len(end.shape), *end.shape] for end in self.inputs]
            attributes["input_shapes"] = [number for shape in shapes for number in shape]
        results = [end.name for end in self.outputs]
        return wire.node(_OPERATOR, names, results, NETWORK_NODE, DOMAIN, attributes)

    def serialized(self) -> bytes:
        """Returns a model of that one node."""
        graph = [*wire.nested(1, self.node), wire.encoded(2, "network")]
        graph += [wire.encoded(11, end.declaration()) for end in self.inputs]
        graph += [wire.encoded(12, end.declaration()) for end in self.outputs]
        opsets = (wire.encoded(1, name) + wire.encoded(2, n) for name, n in OPSETS.items())
        head = [wire.encoded(1, _IR_VERSION), *(wire.encoded(8, opset) for opset in opsets)]
        return b"".join([*head, *wire.nested(7, graph)])


def _open_axes(declared: ValueInfoProto) -> dict[int, str]:
    """Returns the name, if any, of each extent that an input leaves open."""
    axes = enumerate(declared.type.tensor_type.shape.dim)
    return {index: axis.dim_param for index, axis in axes if axis.dim_value <= 0}


def _row_axes(open_axes: list[dict[int, str]]) -> list[int]:
    """Guesses which open axis of each input is that of the rows: one that all inputs name."""
    shared = set.intersection(*(set(axes.values()) for axes in open_axes))
    return [min(axes, key=lambda index: axes[index] not in shared) for axes in open_axes]


def _have_one_extent(open_axes: list[dict[int, str]]) -> bool:
    names = [name for axes in open_axes for name in axes.values()]
    return len(names) == len(open_axes) and (len(names) == 1 or {*names} == {names[0]} - {""})


def _compile(graph: Graph) -> CompiledNetwork:
    declared = [value for value in graph.proto.input if graph.constant(value.name) is None]
    defaults = {tensor.name for tensor in graph.proto.initializer}
    one_row = []
    for value in declared:
        element, shape = graph.element_type(value.name), graph.input_shape(value.name)
        if value.name in defaults:
            raise Obstacle(None, f"a call may replace its initializer '{value.name}'")
        if element not in (*REALS, *INTEGERS) or not shape:
            raise Obstacle(None, f"the type or the shape of '{value.name}' is unknown or unusual")
        one_row.append(End(value.name, element, [size or 1 for size in shape]))
    if not declared or len({value.name for value in graph.proto.output}) < len(graph.proto.output):
        raise Obstacle(None, "it has no inputs, or lists an output twice")
    open_axes = list(map(_open_axes, declared))
    first_extents = {end.shape[0] for end in one_row}
    is_fixed = not any(open_axes) and len(first_extents) == 1 and first_extents != {1}
    if all(open_axes) or is_fixed:
        axes = [0] * len(one_row) if is_fixed else _row_axes(open_axes)
        batch = [
            End(end.name, end.element, [*end.shape[:axis], -1, *end.shape[axis + 1 :]])
            for end, axis in zip(one_row, axes, strict=True)
        ]
        try:
            if is_fixed:
                return CompiledNetwork(graph, batch, True, first_extents.pop())
            return CompiledNetwork(graph, batch, _have_one_extent(open_axes))
        except Obstacle:
            pass  # it may work across rows, which is no obstacle if there is only one
    return CompiledNetwork(graph, one_row, not any(open_axes))


def compile_network(model: ModelProto) -> CompiledNetwork:
    """Raises Obstacle if the model has no program. The model is left unchanged."""
    try:
        return _compile(Graph(model, model.graph))
    except _SYMPTOMS:
        raise Obstacle(None, "its graph is unusual") from None
