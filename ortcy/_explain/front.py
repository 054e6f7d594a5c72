"""The part of a model that leads up to its estimators, in a program or in an ONNX graph."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
from onnx import NodeProto, TensorProto, helper

from ortcy._dtypes import Array, code_of
from ortcy._explain.estimator import Estimator
from ortcy._explain.flow import Flow
from ortcy._explain.members import Selection
from ortcy._explain.trees import OpenNode, Run, alone
from ortcy._graph.graph import Graph, domain_of, reads
from ortcy._graph.stored_forest import forest_node
from ortcy._ir.forest import Forest
from ortcy._ir.ops import FLOAT64
from ortcy._ir.program import Output
from ortcy._ir.value import Value, concat
from ortcy._load.programs import ProgramSource
from ortcy._load.source import serialize
from ortcy.errors import InputError

Loadable = ProgramSource | bytes
Read = Callable[[Any], list[Array]]  # takes the same data as the whole model
Open = Callable[[Loadable], Read]


class Front(Protocol):
    def width(self, estimator: Estimator, selection: Selection) -> int:
        """Return how many of an estimator's features `features` holds for each row."""

    def features(self, estimators: Sequence[Estimator], selections: Sequence[Selection]) -> Read:
        """Open a session that gives the selected features of each estimator."""

    def sums(self, estimator: Estimator, forest: Forest) -> Read:
        """Open a session that gives the sums of another forest over an estimator's features."""

    def sources(self, estimator: Estimator, feature: int) -> list[int]:
        """List the data's columns that a feature is computed from, if that is known."""

    def opener_on_data(self, estimator: Estimator) -> OpenNode | None:
        """Return what runs a node on the data itself, unless a step comes before the estimator."""


def _matrix_of(estimator: Estimator) -> Value:
    assert estimator.value is not None
    return estimator.value.arguments[0]


class ProgramFront:
    def __init__(self, source: ProgramSource, open_model: Open) -> None:
        self._source, self._open = source, open_model

    def ending_in(self, values: Sequence[Value]) -> Read:
        """Open a session that gives these values of the program."""
        outputs = [Output(f"ortcy/explanation{i}", value) for i, value in enumerate(values)]
        program = replace(
            self._source.program, outputs=outputs, explained=None, estimator=None, members={}
        )
        return self._open(ProgramSource(program, self._source.switches))

    def width(self, estimator: Estimator, selection: Selection) -> int:
        return selection.width

    def features(self, estimators: Sequence[Estimator], selections: Sequence[Selection]) -> Read:
        def selected(x: Value, selection: Selection) -> Value:
            kept = [x[:, selection.kept]] if len(selection.kept) else []
            return concat(kept + [x[:, i].astype(FLOAT64) @ w for i, w in selection.products])

        return self.ending_in(list(map(selected, map(_matrix_of, estimators), selections)))

    def sums(self, estimator: Estimator, forest: Forest) -> Read:
        return self.ending_in([Value("forest", _matrix_of(estimator), forest=forest)])

    def sources(self, estimator: Estimator, feature: int) -> list[int]:
        explained, x = estimator.explained, _matrix_of(estimator)
        players = [i for i, group in enumerate(explained.sharers) if group == [feature]]
        columns = np.isin(explained.players or range(x.width), players or feature).nonzero()[0]
        index_of = {x.input: x.place for x in self._source.program.description.columns}
        return sorted(
            index + index_of.get(source.attributes["name"], 0)
            for source, indices in Flow().sources(x, columns).items()
            for index in indices.tolist()
        )

    def opener_on_data(self, estimator: Estimator) -> OpenNode | None:
        program, x = self._source.program, _matrix_of(estimator)
        while x.is_alias:
            (x,) = x.arguments
        if program.checks or len(program.inputs) != 1 or program.inputs[0] is not x:
            return None

        def open_node(node: NodeProto) -> Run:
            node.input[0] = x.attributes["name"]
            read = self._open(serialize(alone(node, code_of(x.dtype), x.width)))
            return lambda data: read(data)[0]

        return open_node


class GraphFront:
    """It is for another tool's export, or for a model that `accelerate` has rewritten."""

    def __init__(self, graph: Graph, name: str, open_model: Open) -> None:
        self._input, self._output, self._open = name, graph.fresh_name("explanation"), open_model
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
        self._is_whole = graph.element_type(name) in (TensorProto.INT32, TensorProto.INT64)

    def _ending_in(self, last: NodeProto, element: int) -> Read:
        model, source = deepcopy(self._model), self._input
        if self._is_whole:
            source = f"{self._output}_reals"
            cast = helper.make_node("Cast", [self._input], [source], to=TensorProto.FLOAT)
            model.graph.node.append(cast)
        last.input[:], last.output[:], last.name = [source], [self._output], self._output
        model.graph.node.append(last)
        model.graph.output.append(
            helper.make_tensor_value_info(self._output, element, [None, None])
        )
        imported = set(map(domain_of, model.opset_import))
        for domain, version in {last.domain: 1, "": 13}.items():
            if domain not in imported:
                model.opset_import.append(helper.make_opsetid(domain, version))
        return self._open(serialize(model))

    def width(self, estimator: Estimator, selection: Selection) -> int:
        return estimator.explained.feature_count

    def features(self, estimators: Sequence[Estimator], selections: Sequence[Selection]) -> Read:
        cast = helper.make_node("Cast", [], [], to=TensorProto.DOUBLE)
        read, (selection,) = self._ending_in(cast, TensorProto.DOUBLE), selections

        def selected(data: Any) -> list[Array]:
            (x,) = read(data)
            if x.ndim != 2 or x.shape[1] <= selection.kept.max(initial=0):
                raise InputError(
                    f"the model needs more columns than data of the shape {x.shape} has"
                )
            sums = [
                (x.take(i, 1) * w).sum(axis=1) for i, each in selection.products for w in each.T
            ]
            return [np.column_stack([x[:, selection.kept], *sums])]

        return selected

    def sums(self, estimator: Estimator, forest: Forest) -> Read:
        return self._ending_in(forest_node(forest, [], [], ""), TensorProto.FLOAT)

    def sources(self, estimator: Estimator, feature: int) -> list[int]:
        return []

    def opener_on_data(self, estimator: Estimator) -> OpenNode | None:
        return None
