"""Collects the nodes, constants and local functions of an exported model."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from onnx import FunctionProto, NodeProto, TensorProto, helper, numpy_helper, parser

from ortcy._dtypes import code_of
from ortcy._formats import DOMAIN, FUNCTION_DOMAIN
from ortcy._graph.graph import ML, all_nodes
from ortcy._ir.ops import DType
from ortcy._ir.program import Program
from ortcy._ir.value import Value

OPSETS = {"": 18, ML: 4, DOMAIN: 1}


class Writer:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.nodes: list[NodeProto] = []
        self.initializers: list[TensorProto] = []
        self.functions: dict[Hashable, FunctionProto] = {}
        self.names: dict[Value, str] = {}
        self._count = 0

    def fresh_name(self, hint: str) -> str:
        """The slash keeps the name apart from the inputs, which are named as the user's columns."""
        self._count += 1
        return f"ortcy/{hint}_{self._count}"

    def constant(self, values: Any, name: str = "") -> str:
        name = name or self.fresh_name("constant")
        array = np.array(values, object) if isinstance(values, str) else np.asarray(values)
        self.initializers.append(numpy_helper.from_array(array, name))
        return name

    def integers(self, *values: int) -> str:
        return self.constant(np.array(values, np.int64))

    def node(self, op_type: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        """Adds a node with one output, and returns that. `attributes` may include its `domain`."""
        return self.add(helper.make_node(op_type, inputs, [output], **attributes))

    def add(self, node: NodeProto) -> str:
        """Names the node and those of its outputs that have no name. Returns the last output."""
        node.output[:] = [name or self.fresh_name(node.op_type) for name in node.output]
        node.name = node.output[0]  # onnxruntime 1.19 needs distinct names
        self.nodes.append(node)
        return str(node.output[-1])

    def with_rows(self, value: Value) -> str:
        """Returns the name of a value as a matrix. A constant is otherwise only a vector."""
        while value.is_alias:
            value = value.arguments[0]
        if value.op != "constant":
            return self.names[value]
        body = f"""
            rows = Shape <end = 1> (like)
            width = Constant <value_ints = [{value.width}]> ()
            shape = Concat <axis = 0> (rows, width)
            result = Expand (values, shape)"""
        like = self.program.inputs[0].attributes["name"]
        return self.call("repeat", {"values": self.names[value], "like": like}, body)

    def call(self, operation: str, inputs: dict[str, str], body: str | Sequence[NodeProto]) -> str:
        """Calls a local function whose output is `result`.

        Args:
            operation: What the function is named after. A number tells its variants apart.
            inputs: For each of the function's parameters, the name of the argument.
            body: The function's nodes, perhaps in ONNX's textual syntax.
        """
        key = (body, *inputs) if isinstance(body, str) else len(self.functions)
        if key not in self.functions:
            is_text = isinstance(body, str)
            nodes: Any = parser.parse_graph(f"body () => () {{{body}}}").node if is_text else body
            function = FunctionProto(
                domain=FUNCTION_DOMAIN,
                name=f"{operation}_{len(self.functions)}",
                input=list(inputs),
                output=["result"],
                node=nodes,
            )
            for domain in sorted({"", *(node.domain for node in all_nodes(function))}):
                function.opset_import.add(domain=domain, version=OPSETS[domain])
            self.functions[key] = function
        return self.node(self.functions[key].name, *inputs.values(), domain=FUNCTION_DOMAIN)


def cast_node(source: str, target: str, dtype: DType) -> NodeProto:
    return helper.make_node("Cast", [source], [target], to=code_of(dtype))
