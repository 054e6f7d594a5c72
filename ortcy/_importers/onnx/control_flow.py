"""Loop and If, where the way through them is known at load. Keras writes a GRU as such a Loop."""

from collections.abc import Callable, Sequence

import numpy as np

from ortcy._graph.graph import Graph
from ortcy._graph.protos import GraphProto, NodeProto
from ortcy._importers.onnx.layout import joined
from ortcy._importers.onnx.node import Node
from ortcy._importers.onnx.recurrent import LONGEST_SEQUENCE
from ortcy._importers.onnx.tensors import BOOL, INT64, Tensor, Unsupported, constant_tensor

# Imports a subgraph for some inputs, and returns its outputs.
RunBody = Callable[[GraphProto, Sequence[Tensor]], list[Tensor]]


class Scope:
    """The tensors that the nodes of one graph can read, in one pass through it."""

    def __init__(self, graph: Graph, outer: "Scope | None" = None) -> None:
        self.graph, self._outer = graph, outer
        self.tensors: dict[str, Tensor] = {}

    def __getitem__(self, name: str) -> Tensor:
        if name not in self.tensors:
            if self._outer and not self.graph.defines(name):
                return self._outer[name]
            array = self.graph.constant(name)
            if array is None or not (tensor := constant_tensor(array)):
                raise Unsupported(f"the type of '{name}' is unknown or unusual")
            self.tensors[name] = tensor
        return self.tensors[name]

    def run(
        self,
        import_node: Callable[[NodeProto, "Scope"], None],
        body: GraphProto,
        inputs: Sequence[Tensor],
    ) -> list[Tensor]:
        """Is a RunBody, once it has the function that imports a node into a scope."""
        inner = Scope(Graph(self.graph.model, body, self.graph), self)
        inner.tensors |= zip((declared.name for declared in body.input), inputs, strict=True)
        for proto in inner.graph.in_order():
            import_node(proto, inner)
        return [inner[declared.name] for declared in body.output]


def _holds(condition: Tensor) -> bool:
    if not condition.is_constant or condition.element != BOOL:
        raise Unsupported("its condition depends on the data")
    return bool(condition.array.item())


def _if(node: Node, run_body: RunBody) -> list[Tensor]:
    return run_body(node.attribute("then_branch" if _holds(node.input(0)) else "else_branch"), [])


def _loop(node: Node, run_body: RunBody) -> list[Tensor]:
    most_turns = node.constant(0, INT64).item() if node.has_input(0) else np.inf
    condition = node.input(1) if node.has_input(1) else Tensor(np.array(True), BOOL)
    carried = [node.input(index) for index in range(2, len(node.inputs))]
    turns: list[list[Tensor]] = []  # the scan outputs of each
    while len(turns) < most_turns and _holds(condition):
        if len(turns) == LONGEST_SEQUENCE:
            raise Unsupported(f"it has over {LONGEST_SEQUENCE} steps")
        # onnxruntime gives the counter the rank that the body declares.
        body = node.attribute("body")
        counter = np.full([1] * len(body.input[0].type.tensor_type.shape.dim), len(turns), np.int64)
        condition, *results = run_body(body, [Tensor(counter, INT64), condition, *carried])
        carried, scanned = results[: len(carried)], results[len(carried) :]
        turns.append([tensor.expand_dims([0]) for tensor in scanned])
    if not turns or any(tensor.mentions_rows for scanned in turns for tensor in scanned):
        raise Unsupported("it takes no step, or computes with the number of rows")
    return carried + [joined(node, parts, 0) for parts in zip(*turns, strict=True)]


RULES: dict[str, Callable[[Node, RunBody], list[Tensor]]] = {"If": _if, "Loop": _loop}
