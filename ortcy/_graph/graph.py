"""Walks a model's graphs, and indexes one so that the passes can read and edit it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ortcy._formats import DOMAIN, FORMATS
from ortcy._graph.protos import (
    AttributeProto,
    FunctionProto,
    GraphProto,
    ModelProto,
    NodeProto,
    TensorProto,
    TypeProto,
    attribute_value,
    to_array,
)
from ortcy.metadata import Dimension

ML = "ai.onnx.ml"
MICROSOFT = "com.microsoft"
# The version at which a model comes to import a domain that only an added node needs.
_ADDED_OPSETS = {"": 13, ML: 1, DOMAIN: 1}
_CONSTANT_TYPES = {
    "value_float": np.float32,
    "value_floats": np.float32,
    "value_int": np.int64,
    "value_ints": np.int64,
}


def domain_of(holder: Any) -> str:
    """The domain of a node or an opset import, with the default one always spelled ''."""
    return "" if holder.domain == "ai.onnx" else str(holder.domain)


def is_op(node: NodeProto | None, *op_types: str, domain: str = "") -> bool:
    return node is not None and node.op_type in op_types and domain_of(node) == domain


def node_name(node: NodeProto) -> str:
    """What reports and errors call a node: its name, or else its first output's."""
    return str(node.name or next(filter(None, node.output), ""))


def attribute(node: NodeProto, name: str, default: Any = None) -> Any:
    """An attribute's value. Strings come as bytes, tensors as TensorProtos."""
    found = next((a for a in node.attribute if a.name == name), None)
    return default if found is None else attribute_value(found)


def ortcy_node(
    op_type: str, inputs: Sequence[str], outputs: Sequence[str], name: str, **attributes: Any
) -> NodeProto:
    """A node of ortcy's domain, stamped with its format. Arrays become tensor attributes."""
    from onnx import helper, numpy_helper

    values = {
        key: numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
        for key, value in attributes.items()
    }
    values["format"] = FORMATS[op_type]
    return helper.make_node(op_type, inputs, outputs, name, domain=DOMAIN, **values)


def subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    for holder in node.attribute:
        if holder.type == AttributeProto.GRAPH:
            yield holder.g
        yield from holder.graphs


def nested_graphs(graph: GraphProto) -> Iterator[GraphProto]:
    """`graph` and every graph below it."""
    yield graph
    for node in graph.node:
        for inner in subgraphs(node):
            yield from nested_graphs(inner)


def all_nodes(*bodies: GraphProto | FunctionProto) -> Iterator[NodeProto]:
    """The nodes of graphs or functions, each followed by those of its subgraphs."""
    for body in bodies:
        for node in body.node:
            yield node
            yield from all_nodes(*subgraphs(node))


def all_tensors(model: ModelProto) -> Iterator[TensorProto]:
    """Every initializer and tensor attribute. A sparse one comes as its values and its indices."""
    graphs, sparse = [model.graph], []
    holders = [held for function in model.functions for held in function.attribute_proto]
    for node in all_nodes(model.graph, *model.functions):
        holders += node.attribute
    for held in holders:
        if held.type in (AttributeProto.TENSOR, AttributeProto.TENSORS):
            yield from (held.t, *held.tensors)
        elif held.type in (AttributeProto.SPARSE_TENSOR, AttributeProto.SPARSE_TENSORS):
            sparse += [held.sparse_tensor, *held.sparse_tensors]
        elif held.type in (AttributeProto.GRAPH, AttributeProto.GRAPHS):
            graphs += [held.g, *held.graphs]
    for graph in graphs:
        yield from graph.initializer
        sparse += graph.sparse_initializer
    for tensor in sparse:
        yield from (tensor.values, tensor.indices)


def reads(node: NodeProto) -> list[str]:
    """A node's inputs and every name that its subgraphs use, each once."""
    names = list(node.input)
    for outer in subgraphs(node):
        for graph in nested_graphs(outer):
            names += [name for inner in graph.node for name in inner.input]
            names += [value.name for value in graph.output]
    return list(dict.fromkeys(filter(None, names)))


class Graph:
    """Which node makes and which nodes read each value of one graph, kept true through edits.

    Edit with `add`, `remove` and `rewire`, and then call `commit` to bring the proto up to date.

    Nodes are told apart by identity, so use only those that this object returned.
    """

    def __init__(self, model: ModelProto, proto: GraphProto, outer: "Graph | None" = None) -> None:
        self.model = model
        self.proto = proto
        self._outer = outer
        self._names: set[str] = outer._names if outer else set()
        self._all = list(proto.node)  # also keeps each node's Python object, and so its id, alive
        self._node_names = {node.name for node in self._all}
        self._live: dict[int, NodeProto] = {}
        self._producers: dict[str, NodeProto] = {}
        self._consumers: dict[str, dict[int, NodeProto]] = defaultdict(dict)
        self._released: list[str] = []
        self._edited = False
        self._inputs = {value.name for value in proto.input}
        self._outputs = {value.name for value in proto.output}
        self._initializers = {tensor.name: tensor for tensor in proto.initializer}
        self._declared = {v.name: v.type for v in (*proto.value_info, *proto.output, *proto.input)}
        for node in self._all:
            self._index(node)

    def nodes(self, *op_types: str, domain: str = "") -> list[NodeProto]:
        """A snapshot of the nodes of these types, or of all nodes."""
        live = self._live.values()
        return [node for node in live if not op_types or is_op(node, *op_types, domain=domain)]

    def in_order(self) -> list[NodeProto]:
        """All nodes, each after those that it reads from."""
        return [self._live[key] for key in self._topological_positions()]

    @property
    def is_nested(self) -> bool:
        return self._outer is not None

    def __contains__(self, node: NodeProto) -> bool:
        return id(node) in self._live

    def opset(self, domain: str = "") -> int:
        """The version at which the model imports `domain`, or 0."""
        return max(
            (o.version for o in self.model.opset_import if domain_of(o) == domain), default=0
        )

    def producer(self, name: str) -> NodeProto | None:
        """None for inputs, initializers and values of an outer graph."""
        return self._producers.get(name)

    def consumers(self, name: str) -> list[NodeProto]:
        """The nodes that read `name`, as an input or from within a subgraph."""
        return list(self._consumers[name].values())

    def defines(self, name: str) -> bool:
        """Whether `name` is this graph's own, and not that of an outer one."""
        return name in self._producers or name in self._inputs or name in self._initializers

    def is_output(self, name: str) -> bool:
        return name in self._outputs

    def is_used(self, name: str) -> bool:
        return name in self._outputs or bool(self._consumers[name])

    def only_consumer(self, name: str) -> NodeProto | None:
        """The node that reads `name`, if nothing else does and the graph does not return it."""
        readers = self.consumers(name)
        return readers[0] if len(readers) == 1 and name not in self._outputs else None

    def trace_back(self, name: str, *op_types: str) -> tuple[str, list[NodeProto]]:
        """Follows `name` back through the first inputs of nodes of these types.

        Returns the value at which that ends, and the nodes passed, nearest first.
        """
        passed: dict[int, NodeProto] = {}
        while (node := self.producer(name)) is not None and is_op(node, *op_types):
            if id(node) in passed or not node.input:  # a damaged graph may hold a ring
                break
            passed[id(node)] = node
            name = node.input[0]
        return name, list(passed.values())

    def constant(self, name: str) -> NDArray[Any] | None:
        """The value of an initializer that no input overrides, or of a Constant node."""
        graph = self._home(name)
        tensor = graph._initializers.get(name)
        if name in graph._inputs and (self.model.ir_version >= 4 or graph._outer):
            return None
        node = graph.producer(name)
        if node is not None and is_op(node, "Constant") and len(node.attribute) == 1:
            kind = node.attribute[0].name
            if kind in _CONSTANT_TYPES:
                return np.array(attribute(node, kind), _CONSTANT_TYPES[kind])
            tensor = node.attribute[0].t if kind == "value" else None
        if tensor is None or tensor.data_location == TensorProto.EXTERNAL:
            return None
        try:
            return to_array(tensor)
        except (ValueError, TypeError, KeyError):
            return None  # onnxruntime will say what is wrong with it

    def element_type(self, name: str) -> int:
        """The TensorProto type that the model declares for `name`, or UNDEFINED."""
        declared = self._home(name)._declared.get(name)
        return TensorProto.UNDEFINED if declared is None else declared.tensor_type.elem_type

    def may_be_double(self, name: str) -> bool:
        """False if `name` is declared as another type, or if no input or Cast brings doubles."""
        kind = self.element_type(name)
        return kind == TensorProto.DOUBLE if kind else self._has_doubles

    @cached_property
    def _has_doubles(self) -> bool:
        kinds = [value.type.tensor_type.elem_type for value in self.proto.input]
        kinds += [attribute(cast, "to") for cast in self.nodes("Cast")]
        return TensorProto.DOUBLE in kinds or bool(self._outer and self._outer._has_doubles)

    def input_shape(self, name: str) -> list[int | None] | None:
        """The shape of an input of the model. No other is checked at a run, or can be trusted."""
        graph = self._home(name)
        if graph._outer or name not in graph._inputs:
            return None
        tensor = graph._declared[name].tensor_type
        if not tensor.HasField("shape"):
            return None
        return [d.dim_value if d.dim_value > 0 else None for d in tensor.shape.dim]

    def output_shapes(self) -> dict[str, list[Dimension]]:
        """As they are declared, which converters sometimes do wrongly."""
        tensors = {value.name: value.type.tensor_type for value in self.proto.output}
        return {
            name: [
                d.dim_value if d.HasField("dim_value") else d.dim_param or None for d in t.shape.dim
            ]
            for name, t in tensors.items()
            if t.HasField("shape")
        }

    def fresh_name(self, hint: str) -> str:
        """A name that no value or node of the model has."""
        if not self._names:
            for graph in nested_graphs(self.model.graph):
                self._names.update(v.name for v in (*graph.input, *graph.initializer))
                self._names.update(name for n in graph.node for name in (n.name, *n.output))
        name = hint
        while name in self._names:
            name = f"{hint}_{len(self._names)}"
            hint += "_"
        self._names.add(name)
        return name

    def successor_name(self, node: NodeProto) -> str:
        """A name for the node that replaces `node`. onnxruntime refuses two nodes of one name."""
        name = node_name(node)
        return self.fresh_name(name) if not node.name and name in self._node_names else name

    def add(self, node: NodeProto) -> NodeProto:
        """Adds a copy of `node`, which it returns, and imports its domain."""
        domain = domain_of(node)
        if not self.opset(domain):
            self.model.opset_import.add(domain=domain, version=_ADDED_OPSETS[domain])
        added: NodeProto = self.proto.node.add()
        added.CopyFrom(node)
        self._all.append(added)
        self._index(added)
        self._edited = True
        return added

    def add_constant(self, value: NDArray[Any], hint: str) -> str:
        from onnx import helper, numpy_helper

        name = self.fresh_name(hint)
        self.add(helper.make_node("Constant", [], [name], value=numpy_helper.from_array(value)))
        return name

    def declare(self, name: str, kind: TypeProto) -> None:
        """Sets the type that the graph declares for one of its outputs or inner values."""
        _drop(self.proto.value_info, {name})
        returned = [value for value in self.proto.output if value.name == name]
        for value in returned or [self.proto.value_info.add(name=name)]:
            value.type.CopyFrom(kind)

    def release_initializers(self) -> None:
        """Lets `commit` drop those that nothing reads, of which onnxruntime would warn."""
        self._released += self._initializers

    def remove(self, node: NodeProto) -> None:
        """Removes a node. `commit` removes whatever only it needed."""
        del self._live[id(node)]
        for name in node.output:
            if self._producers.get(name) is node:
                del self._producers[name]
        for name in reads(node):
            self._consumers[name].pop(id(node), None)
            self._released.append(name)
        self._released += node.output
        self._edited = True

    def rewire(
        self,
        node: NodeProto,
        inputs: Sequence[str] | None = None,
        outputs: Sequence[str] | None = None,
    ) -> None:
        self.remove(node)
        for field, names in ((node.input, inputs), (node.output, outputs)):
            if names is not None:
                field[:] = list(names)
        self._index(node)

    def prune(self) -> None:
        """Removes the nodes that edits have left without a use."""
        done = 0
        while done < len(self._released):
            node = self.producer(self._released[done])
            if node is not None and not any(map(self.is_used, node.output)):
                self.remove(node)
            done += 1

    def commit(self) -> None:
        """Drops what edits have left unused, and puts the nodes in an order that can run."""
        if not self._edited:
            return
        self.prune()
        position = self._topological_positions()
        self.proto.node.sort(key=lambda node: position.get(id(node), len(position)))
        del self.proto.node[len(position) :]
        gone = {name for name in self._released if not self.is_used(name)}
        gone -= self._producers.keys()
        # Before IR version 4, each initializer is listed among the inputs too.
        if self.model.ir_version < 4 and not self._outer:
            _drop(self.proto.input, gone & self._initializers.keys())
        else:
            gone -= self._inputs
        _drop(self.proto.initializer, gone)
        _drop(self.proto.value_info, gone)
        self._released.clear()
        self._edited = False

    def _index(self, node: NodeProto) -> None:
        self._live[id(node)] = node
        self._producers.update((name, node) for name in node.output if name)
        for name in reads(node):
            self._consumers[name][id(node)] = node

    def _home(self, name: str) -> "Graph":
        """The innermost graph that defines `name`."""
        graph = self
        while graph._outer and not graph.defines(name):
            graph = graph._outer
        return graph

    def _topological_positions(self) -> dict[int, int]:
        position: dict[int, int] = {}
        entered: set[int] = set()
        stack = [(node, False) for node in reversed(self._all) if node in self]
        while stack:
            node, ready = stack.pop()
            if ready:
                position[id(node)] = len(position)
            elif id(node) not in entered:
                entered.add(id(node))
                stack.append((node, True))
                sources = map(self.producer, reversed(reads(node)))
                stack += [(source, False) for source in sources if source is not None]
        return position


def _drop(field: Any, names: set[str]) -> None:
    """Deletes the entries with these names from a repeated field, in linear time."""
    kept = sum(entry.name not in names for entry in field)
    field.sort(key=lambda entry: entry.name in names)
    del field[kept:]
