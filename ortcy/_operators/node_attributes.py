"""Gives each node of a user's operator its attributes as Python values.

Version 16 of the C API can neither list a node's attributes nor read lists of strings, but it can
read integers. So the values go into a table, and the node gets integer attributes that index it.
Where a function of the model passes an attribute on to such a node, it passes the index on too.
"""

from collections.abc import Collection
from typing import Any

import onnx
from onnx import AttributeProto, helper, numpy_helper

from ortcy._graph.damage import reporting_damage
from ortcy._graph.graph import all_nodes, domain_of

# The attribute "ortcy:" indexes the list of a node's attribute names, and "ortcy:x" the value of x.
MARK = "ortcy:"


def index_attributes(model: onnx.ModelProto, operators: Collection[tuple[str, str]]) -> list[Any]:
    """Marks the nodes of `operators` in place and returns the table."""
    with reporting_damage(model):
        return _index(model, operators)


def _index(model: onnx.ModelProto, operators: Collection[tuple[str, str]]) -> list[Any]:
    table: list[Any] = []

    def entry(name: str, value: object) -> AttributeProto:
        table.append(value)
        return helper.make_attribute(MARK + name, len(table) - 1)

    def mark(attributes: Any) -> list[str]:
        for position in reversed(range(len(attributes))):
            if attributes[position].name.startswith(MARK):  # from a saved optimized model
                del attributes[position]
        originals = list(attributes)
        for attribute in originals:
            if attribute.ref_attr_name:
                attributes.add(
                    name=MARK + attribute.name,
                    type=AttributeProto.INT,
                    ref_attr_name=MARK + attribute.ref_attr_name,
                )
            else:
                attributes.append(entry(attribute.name, python_value(attribute)))
        return [attribute.name for attribute in originals]

    functions = {(function.domain, function.name) for function in model.functions}
    for function in model.functions:
        names = [name for name in function.attribute if not name.startswith(MARK)]
        function.attribute[:] = names + [MARK + name for name in names]
        mark(function.attribute_proto)
    for node in all_nodes(model.graph, *model.functions):
        if (domain_of(node), node.op_type) in operators:
            node.attribute.append(entry("", mark(node.attribute)))
        elif (node.domain, node.op_type) in functions:
            mark(node.attribute)
    return table


def python_value(attribute: AttributeProto) -> object:
    def convert(value: object) -> object:
        if isinstance(value, list):
            return [convert(item) for item in value]
        if isinstance(value, bytes):
            return value.decode(errors="surrogateescape")
        if isinstance(value, onnx.TensorProto):
            array = numpy_helper.to_array(value)
            array.flags.writeable = False
            return array
        return value

    return convert(helper.get_attribute_value(attribute))
