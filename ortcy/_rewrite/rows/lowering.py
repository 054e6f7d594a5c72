"""Imports a graph's nodes in order, and lowers at once each that it can, onto one Builder."""

from dataclasses import dataclass

import numpy as np
from onnx import NodeProto

from ortcy._compile import categories
from ortcy._compile.assembly import Output
from ortcy._compile.builder import COMPUTED, Builder
from ortcy._compile.instructions import HIGHEST_OUTPUT_RANK, NotFused, Opcode, Step
from ortcy._compile.lowering import BySample, Lowering
from ortcy._dtypes import Array
from ortcy._formats import DOMAIN
from ortcy._graph.graph import Graph, all_nodes, domain_of, is_op, reads, subgraphs
from ortcy._importers.onnx import RULES, import_node
from ortcy._importers.onnx.node import Node
from ortcy._importers.onnx.tensors import INT64, ROWS, STRING, Tensor, Unsupported, constant_tensor
from ortcy._ir.ops import TEXT
from ortcy._ir.value import Value
from ortcy._rewrite.rows import costs, sources
from ortcy._rewrite.rows.sources import TensorType

RowCount = int | str | None
# These operators fail unless their inputs have equally many rows. Others may broadcast.
_JOINING = ("Concat", "GRU", "LSTM", "RNN")


@dataclass(frozen=True)
class Known:
    """A tensor of the graph that programs can compute or read."""

    tensor: Tensor
    rows: RowCount  # a number, or a name that stands for one; None for a constant
    is_loaded: bool = False  # a program reads it, and does not compute it
    has_model: bool = False  # a product or a forest leads to it, so it is dear to compute twice


@dataclass(frozen=True)
class LoweredNode:
    node: NodeProto
    inputs: dict[str, Known]
    checks: list[Step]
    is_idle: bool  # onnxruntime drops it, or works it out at load
    cost: float
    index: int  # among the lowered nodes


def _feeders_of_trees(graph: Graph) -> set[int]:
    """The ids of the nodes whose results reach a tree."""
    pending = [
        node
        for node in graph.nodes()
        if "Tree" in node.op_type
        or is_op(node, "RowProgram", domain=DOMAIN)
        or any("Tree" in inner.op_type for inner in all_nodes(*subgraphs(node)))
    ]
    feeders = set()
    for node in pending:
        for producer in map(graph.producer, reads(node)):
            if producer is not None and id(producer) not in feeders:
                feeders.add(id(producer))
                pending.append(producer)
    return feeders


def _type_of(known: Known) -> TensorType:
    tensor = known.tensor
    shape: list[int | str | None] = list(tensor.shape)
    if tensor.axis is not None:
        shape[tensor.axis] = known.rows if shape[tensor.axis] == 1 else None
    return TensorType(tensor.element, tuple(shape))


class LoweredGraph:
    """A tensor's stage counts the times that the way to it leaves a program and enters another.

    The tensors of one stage with the same rows can share a program without making a cycle.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.builder = Builder(graph.model.ByteSize())
        self.results: dict[str, Known] = {}  # of lowered nodes
        self.types: dict[str, TensorType] = {}
        self.stages: dict[str, int] = {}
        self.lowered: dict[int, LoweredNode] = {}  # by the node's id
        self.obstacles: list[tuple[NodeProto, str]] = []
        self._lowering = Lowering(self.builder, {}, follows_onnx=True)
        self._loaded: dict[str, Known] = {}
        self._same_rows: dict[RowCount, RowCount] = {}
        self._feeders = _feeders_of_trees(graph)
        self._rounded: set[str] = set()  # the results of nodes that were left for their bits
        for declared in graph.proto.input:
            tensor_type = sources.input_type(graph, declared.name)
            if tensor_type and graph.constant(declared.name) is None:
                self.types[declared.name] = tensor_type
        for node in graph.in_order():
            self._visit(node)

    def spend(self, count: float) -> None:
        self.builder.spend(count)

    def numbers(self, value: Value) -> Array | None:
        self._lowering.run([value])
        numbers = None if value.dtype == TEXT else self._lowering.numbers(value)
        return None if numbers is None else numbers.astype(value.dtype)

    def rows_of(self, known: Known) -> RowCount:
        """Equal for tensors that must have equally many rows, or else the run fails."""
        rows = known.rows
        while rows in self._same_rows:
            rows = self._same_rows[rows]
        return rows

    def output_for(self, name: str) -> Output | None:
        """Returns how a program stores a node's result, or None if no program can."""
        tensor = self.results[name].tensor
        axis = tensor.axis or 0
        if tensor.value is None or isinstance(self._lowering.lowered[tensor.value], BySample):
            return None
        if max(tensor.shape[: axis + 1], default=0) != 1 or tensor.rank > HIGHEST_OUTPUT_RANK:
            return None
        columns = self._lowering.columns(tensor.value)[tensor.array.ravel()]
        if tensor.element == STRING and (
            (self.builder.codes(columns) == COMPUTED).any()
            or categories.holds_own_text(self.builder, columns)
        ):
            return None
        shape = [*tensor.shape[:axis], -1, *tensor.shape[axis + 1 :]]
        return Output(columns, shape, tensor.element == STRING)

    def _visit(self, node: NodeProto) -> None:
        names = reads(node)
        stage = max((self.stages.get(name, 0) for name in names), default=0)
        try:
            if node.op_type not in RULES.get(domain_of(node), ()):
                raise NotFused("no program does this operator")
            inputs = filter(None, node.input)  # no rule takes a body that reads other tensors
            self._lower(node, {name: self._known(name, stage) for name in inputs})
        except (NotFused, Unsupported) as obstacle:
            varying = [name for name in names if name in self.results and self.results[name].rows]
            if varying or any(name in self.types and name not in self.results for name in names):
                self.obstacles.append((node, str(obstacle)))
            self.types |= sources.output_types(self.graph, node, self.types)
            stage = max([stage, *(self.stages[name] + 1 for name in varying)])
        self.stages |= dict.fromkeys(node.output, stage)

    def _known(self, name: str, stage: int) -> Known:
        known, tensor_type = self.results.get(name), self.types.get(name)
        is_readable = tensor_type is not None and tensor_type.width > 0
        if known is not None:
            is_dear = known.has_model and self.stages[name] < stage
            if not (is_dear and is_readable and self.output_for(name)):
                return known
        elif (array := self.graph.constant(name)) is not None:
            if tensor := constant_tensor(array):
                return Known(tensor, None)
            is_readable = False
        elif rows := sources.sparse_row_count(self.graph, name):
            return Known(Tensor(np.array([ROWS]), INT64), rows)
        if tensor_type is None or not is_readable:
            raise NotFused(f"the type or the width of '{name}' is unknown or unusual")
        if name not in self._loaded:
            tensor, rows_loaded = sources.load(name, tensor_type)
            self._lowering.run([tensor.flat()])
            self._loaded[name] = Known(tensor, rows_loaded, is_loaded=True)
        return self._loaded[name]

    def _common_rows(self, node: NodeProto, inputs: dict[str, Known]) -> list[RowCount]:
        rows = [*dict.fromkeys(self.rows_of(x) for x in inputs.values() if x.rows is not None)]
        has_shapes = any(known.tensor.mentions_rows for known in inputs.values())
        if len(rows) > 1 and (has_shapes or not is_op(node, *_JOINING)):
            raise NotFused("its inputs may differ in their rows, until a Concat has joined them")
        return rows

    def _lower(self, proto: NodeProto, inputs: dict[str, Known]) -> None:
        rows = self._common_rows(proto, inputs)
        node_rows = rows[0] if rows else None
        tensors = [inputs[name].tensor if name else None for name in proto.input]
        first_step, first_check = len(self.builder.steps), len(self._lowering.checks)
        fixed_rows = node_rows if isinstance(node_rows, int) else None
        node = Node(proto, tensors, self.graph, self, fixed_rows)
        results = import_node(node)
        # onnxruntime may merge such a node with the next, as it does a MatMul with an Add.
        follows_rounded = is_op(proto, "Add", "Mul", "Div") and self._rounded & set(proto.input)
        if (node.is_inexact or follows_rounded) and id(proto) in self._feeders:
            self._rounded.update(proto.output if node.is_inexact else ())
            raise NotFused("the trees after it must see onnxruntime's own rounding")
        values = [tensor.value for tensor in results.values() if tensor.value is not None]
        self._lowering.run([*node.checks, *values])
        steps = self.builder.steps[first_step:]
        if objection := costs.objection_to(steps):
            raise NotFused(objection)

        self._same_rows |= dict.fromkeys(rows[1:], node_rows)
        has_model = any(known.has_model for known in inputs.values()) or any(
            step.opcode in (Opcode.PRODUCT, Opcode.FOREST) or step.ending for step in steps
        )
        for name, tensor in results.items():
            is_constant = tensor.is_constant and not tensor.mentions_rows
            self.results[name] = Known(tensor, None if is_constant else node_rows, False, has_model)
            self.types[name] = _type_of(self.results[name])
        is_idle = not values or (is_op(proto, "Identity", "Cast") and not steps)
        varying = (
            [x for x in side if x and not x.is_constant] for side in (tensors, results.values())
        )
        cost = 0.0 if is_idle else costs.node_cost(proto, *varying)
        checks = self._lowering.checks[first_check:]
        self.lowered[id(proto)] = LoweredNode(
            proto, inputs, checks, is_idle, cost, len(self.lowered)
        )
