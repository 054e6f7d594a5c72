"""The part of a model that leads up to its last estimator, in a program or in an ONNX graph."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from typing import Protocol

from onnx import NodeProto, TensorProto, helper

from ortcy._dtypes import code_of
from ortcy._explain.trees import alone
from ortcy._graph.graph import Graph, domain_of, reads
from ortcy._graph.stored_forest import forest_node
from ortcy._ir.forest import Forest
from ortcy._ir.ops import FLOAT64
from ortcy._ir.program import Output
from ortcy._ir.value import Value
from ortcy._load.programs import ProgramSource
from ortcy._load.source import serialize

Loadable = ProgramSource | bytes


class Front(Protocol):
    """Each method returns a model of one output, which takes the same data as the whole model."""

    # Whether the steps that were cut off refuse some data, so that the model must be asked.
    lacks_checks: bool

    def features(self) -> Loadable:
        """The model gives the estimator's features as doubles."""

    def ending_in_forest(self, forest: Forest) -> Loadable:
        """The model gives the sums of another forest over those features."""

    def replaced_by(self, node: NodeProto) -> Loadable | None:
        """The model is that node on the user's own matrix. None, if steps come before it."""


class ProgramFront:
    def __init__(self, source: ProgramSource, features: Value) -> None:
        self._source, self._features, self._matrix = source, features, features
        while self._matrix.is_alias:
            (self._matrix,) = self._matrix.arguments
        self._is_empty = [id(x) for x in source.program.inputs] == [id(self._matrix)]
        self.lacks_checks = self._is_empty and bool(source.program.checks)

    def _ending_in(self, last: Callable[[Value], Value]) -> Loadable:
        outputs = [Output("ortcy/explanation", last(self._features))]
        program = replace(self._source.program, outputs=outputs, explained=None, estimator=None)
        return ProgramSource(program, self._source.switches)

    def features(self) -> Loadable:
        return self._ending_in(lambda x: x.astype(FLOAT64))

    def ending_in_forest(self, forest: Forest) -> Loadable:
        return self._ending_in(lambda x: Value("forest", x, forest=forest))

    def replaced_by(self, node: NodeProto) -> Loadable | None:
        if not self._is_empty:
            return None
        node.input[0] = self._matrix.attributes["name"]
        return serialize(alone(node, code_of(self._matrix.dtype), self._matrix.width))


class GraphFront:
    """It is for another tool's export, or for a model that `accelerate` has rewritten."""

    def __init__(self, graph: Graph, name: str, lacks_checks: bool) -> None:
        self._input, self._output = name, graph.fresh_name("explanation")
        needed, nodes = {name}, []
        for node in reversed(graph.in_order()):
            if needed.intersection(node.output):
                nodes.append(node)
                needed.update(reads(node))
        needed.update(value.name for value in graph.proto.input)
        constants = [tensor for tensor in graph.proto.initializer if tensor.name in needed]
        declared = [value for value in graph.proto.value_info if value.name in needed]
        self._model = helper.make_model(
            helper.make_graph(
                nodes[::-1], "front", graph.proto.input, [], constants, value_info=declared
            ),
            opset_imports=graph.model.opset_import,
            functions=graph.model.functions,
            ir_version=graph.model.ir_version,
        )
        self.lacks_checks = lacks_checks
        self._is_empty = all(node.op_type == "Identity" for node in nodes)
        self._is_whole = graph.element_type(name) in (TensorProto.INT32, TensorProto.INT64)

    def _ending_in(self, last: NodeProto, element: int, rank: int) -> Loadable:
        model, source = deepcopy(self._model), self._input
        if self._is_whole:
            source = f"{self._output}_reals"
            cast = helper.make_node("Cast", [self._input], [source], to=TensorProto.FLOAT)
            model.graph.node.append(cast)
        last.input[:], last.output[:], last.name = [source], [self._output], self._output
        model.graph.node.append(last)
        model.graph.output.append(
            helper.make_tensor_value_info(self._output, element, [None] * rank)
        )
        imported = set(map(domain_of, model.opset_import))
        for domain, version in {last.domain: 1, "": 13}.items():
            if domain not in imported:
                model.opset_import.append(helper.make_opsetid(domain, version))
        return serialize(model)

    def features(self) -> Loadable:
        cast = helper.make_node("Cast", [], [], to=TensorProto.DOUBLE)
        return self._ending_in(cast, TensorProto.DOUBLE, 2)

    def ending_in_forest(self, forest: Forest) -> Loadable:
        return self._ending_in(forest_node(forest, [], [], ""), TensorProto.FLOAT, 2)

    def replaced_by(self, node: NodeProto) -> Loadable | None:
        return self._ending_in(node, TensorProto.DOUBLE, 3) if self._is_empty else None
