"""Reads a graph's nodes in order, and lowers each that it can onto one Builder."""

from dataclasses import dataclass

import numpy as np
from onnx import NodeProto

from ortcy._compile import categories
from ortcy._compile.builder import COMPUTED, Builder
from ortcy._compile.instructions import HIGHEST_OUTPUT_RANK, NotFused, Opcode, Step
from ortcy._formats import DOMAIN
from ortcy._graph.graph import MICROSOFT, ML, Graph, all_nodes, domain_of, is_op, reads, subgraphs
from ortcy._rewrite.rows import (
    arithmetic_rules,
    costs,
    layout_rules,
    ml_rules,
    sample_rules,
    sources,
    svm_rules,
)
from ortcy._rewrite.rows.sources import TensorType
from ortcy._rewrite.rows.values import INT64, ROWS, STRING, Lowering, Rule, Value, constant_value

RULES: dict[str, dict[str, Rule]] = {
    "": layout_rules.RULES | arithmetic_rules.RULES | sample_rules.RULES,
    ML: layout_rules.ML_RULES | ml_rules.RULES | svm_rules.ML_RULES,
    MICROSOFT: sample_rules.MICROSOFT_RULES,
    DOMAIN: ml_rules.ORTCY_RULES,
}
_OLDEST_OPSET = 7  # before it, operators broadcast by other rules
RowCount = int | str | None


@dataclass(frozen=True)
class Tensor:
    """A value of the graph, as programs can compute or read it."""

    value: Value
    rows: RowCount  # a number, or a name that stands for one; None for a constant
    is_loaded: bool = False  # a program reads it, and does not compute it
    has_model: bool = False  # a product or a forest leads to it, so it is dear to compute twice


@dataclass(frozen=True)
class LoweredNode:
    node: NodeProto
    inputs: dict[str, Tensor]
    checks: list[Step]
    is_idle: bool  # onnxruntime drops it, or works it out at load
    cost: float
    place: int  # among the lowered nodes


def can_store(builder: Builder, value: Value) -> bool:
    """Whether a program can have `value` as an output."""
    shape = value.shape
    if isinstance(value, sample_rules.Spread):
        return False
    if value.axis is None or max(shape[: value.axis + 1]) > 1 or len(shape) > HIGHEST_OUTPUT_RANK:
        return False
    return value.element != STRING or (
        bool((builder.codes(value.array) != COMPUTED).all())
        and not categories.holds_own_text(builder, value.array)
    )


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


class LoweredGraph:
    """A value's stage counts the times that the way to it leaves a program and enters another.

    The values of one stage with the same rows can share a program without making a cycle.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.builder = Builder(graph.model.ByteSize())
        self.tensors: dict[str, Tensor] = {}  # the results of lowered nodes
        self.types: dict[str, TensorType] = {}
        self.stages: dict[str, int] = {}
        self.lowered: dict[int, LoweredNode] = {}  # by the node's id
        self.obstacles: list[tuple[NodeProto, str]] = []
        self._loaded: dict[str, Tensor] = {}
        self._same_rows: dict[RowCount, RowCount] = {}
        self._feeders = _feeders_of_trees(graph)
        self._rounded: set[str] = set()  # the results of nodes that were left for their bits
        for value in graph.proto.input:
            known = sources.input_type(graph, value.name)
            if known and graph.constant(value.name) is None:
                self.types[value.name] = known
        for node in graph.in_order():
            self._visit(node)

    def rows_of(self, tensor: Tensor) -> RowCount:
        """Equal for tensors that must have equally many rows, or else the run fails."""
        rows = tensor.rows
        while rows in self._same_rows:
            rows = self._same_rows[rows]
        return rows

    def _visit(self, node: NodeProto) -> None:
        names = reads(node)
        stage = max((self.stages.get(name, 0) for name in names), default=0)
        try:
            if node.op_type not in RULES.get(domain_of(node), ()):
                raise NotFused("no program does this operator")
            given = filter(None, node.input)  # no rule takes a body that reads other values
            self._lower(node, {name: self._known_tensor(name, stage) for name in given})
        except NotFused as obstacle:
            varying = [name for name in names if name in self.tensors and self.tensors[name].rows]
            if varying or any(name in self.types and name not in self.tensors for name in names):
                self.obstacles.append((node, str(obstacle)))
            self.types |= sources.output_types(self.graph, node, self.types)
            stage = max([stage, *(self.stages[name] + 1 for name in varying)])
        self.stages |= dict.fromkeys(node.output, stage)

    def _known_tensor(self, name: str, stage: int) -> Tensor:
        if tensor := self._tensor(name, stage):
            return tensor
        raise NotFused(f"the type or the width of '{name}' is unknown or unusual")

    def _tensor(self, name: str, stage: int) -> Tensor | None:
        tensor, known = self.tensors.get(name), self.types.get(name)
        is_readable = known is not None and known.width > 0
        if tensor is not None:
            is_dear = tensor.has_model and self.stages[name] < stage
            if not (is_dear and is_readable and can_store(self.builder, tensor.value)):
                return tensor
        elif (array := self.graph.constant(name)) is not None:
            value = constant_value(self.builder, array)
            return Tensor(value, None) if value else None
        elif rows := sources.sparse_row_count(self.graph, name):
            return Tensor(Value(np.array([ROWS]), INT64), rows)
        if known is None or not is_readable:
            return None
        if name not in self._loaded:
            value = sources.load(self.builder, name, known)
            self._loaded[name] = Tensor(value, known.shape[0] or f"rows of {name}", is_loaded=True)
        return self._loaded[name]

    def _common_rows(self, node: NodeProto, inputs: dict[str, Tensor]) -> list[RowCount]:
        rows = [*dict.fromkeys(self.rows_of(t) for t in inputs.values() if t.rows is not None)]
        has_shapes = any(tensor.value.mentions_rows for tensor in inputs.values())
        if len(rows) > 1 and (has_shapes or not is_op(node, "Concat")):
            raise NotFused("its inputs may differ in their rows, until a Concat has joined them")
        for place, name in enumerate(node.input):
            is_allowed = layout_rules.TAKES_EXTENTS.get(node.op_type, -1) in (None, place)
            if name and inputs[name].value.mentions_rows and not is_allowed:
                raise NotFused("it computes with the number of rows")
        return rows

    def _is_searched(self, node: NodeProto | None) -> bool:
        """Whether only element-wise nodes lie between the node and a TopK."""
        while node and is_op(node, "MatMul", "Div", "Sub", "Mul"):
            node = self.graph.only_consumer(node.output[0])
            if node and is_op(node, "TopK", "MatMul"):
                return is_op(node, "TopK")
        return False

    def _rule_for(self, lowering: Lowering) -> Rule:
        node = lowering.node
        if any(isinstance(value, sample_rules.Spread) for value in lowering.inputs):
            if node.op_type not in sample_rules.SPREAD_RULES:
                raise NotFused("it needs a value for each row and sample")
            lowering.is_inexact = True
            return sample_rules.SPREAD_RULES[node.op_type]
        if is_op(node, "MatMul") and node.output and self._is_searched(node):
            return sample_rules.similarity
        return RULES[domain_of(node)][node.op_type]

    def _apply_rule(self, lowering: Lowering) -> list[Value]:
        node = lowering.node
        if not domain_of(node) and lowering.opset < _OLDEST_OPSET:
            raise NotFused(f"its opset is older than {_OLDEST_OPSET}")
        rule = self._rule_for(lowering)
        try:
            result = rule(lowering)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            # onnxruntime, which keeps the node, will say what is wrong with it.
            raise NotFused("its attributes or its inputs' shapes are unusual") from None
        results = [result] if isinstance(result, Value) else list(result)
        if unknown := lowering.unknown_attributes():
            raise NotFused(f"its attribute '{unknown[0]}' is unknown")
        if len(results) != len(node.output) or not all(value.array.size for value in results):
            raise NotFused("it has an empty result, or too few or too many")
        return results

    def _lower(self, node: NodeProto, inputs: dict[str, Tensor]) -> None:
        rows = self._common_rows(node, inputs)
        own_rows = rows[0] if rows else None
        values = [inputs[name].value if name else None for name in node.input]
        fixed_rows = own_rows if isinstance(own_rows, int) else None
        opset, first_step = self.graph.opset(domain_of(node)), len(self.builder.steps)
        lowering = Lowering(self.builder, node, values, opset, fixed_rows)
        results = self._apply_rule(lowering)
        # onnxruntime may merge such a node with the next, as it does a MatMul with an Add.
        follows_rounded = is_op(node, "Add", "Mul", "Div") and self._rounded & set(node.input)
        if (lowering.is_inexact or follows_rounded) and id(node) in self._feeders:
            self._rounded.update(node.output if lowering.is_inexact else ())
            raise NotFused("the trees after it must see onnxruntime's own rounding")

        self._same_rows |= dict.fromkeys(rows[1:], own_rows)
        steps = self.builder.steps[first_step:]
        has_model = any(tensor.has_model for tensor in inputs.values()) or any(
            step.opcode in (Opcode.PRODUCT, Opcode.FOREST) or step.ending for step in steps
        )
        for name, value in zip(node.output, results, strict=True):
            is_constant = value.axis is None and not value.mentions_rows
            self.tensors[name] = Tensor(value, None if is_constant else own_rows, False, has_model)
            self.types[name] = self._type_of(self.tensors[name])
        is_idle = results[0].axis is None or (is_op(node, "Identity", "Cast") and not steps)
        varying = ([v for v in side if v and v.axis is not None] for side in (values, results))
        cost = 0.0 if is_idle else costs.node_cost(node, *varying)
        self.lowered[id(node)] = LoweredNode(
            node, inputs, lowering.checks, is_idle, cost, len(self.lowered)
        )

    @staticmethod
    def _type_of(tensor: Tensor) -> TensorType:
        value = tensor.value
        shape: list[int | str | None] = list(value.shape)
        if value.axis is not None:
            is_named = shape[value.axis] == 1
            shape[value.axis] = tensor.rows if is_named else None
        return TensorType(value.element, tuple(shape))
