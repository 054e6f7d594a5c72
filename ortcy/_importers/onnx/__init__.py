"""Imports the nodes of any tool's ONNX graph as values of a program.

A graph may hold nodes that no program can express, so the unit is the node. `_rewrite/rows` decides
which of the imported nodes become programs, and leaves the others to onnxruntime.
"""

from ortcy._formats import DOMAIN
from ortcy._graph.graph import MICROSOFT, ML, domain_of
from ortcy._importers.onnx import (
    arithmetic,
    indexing,
    layers,
    layout,
    ml,
    products,
    recurrent,
    reductions,
    samples,
    shapes,
    svm,
    trees,
)
from ortcy._importers.onnx.node import Node, Rule
from ortcy._importers.onnx.tensors import Tensor, Unsupported

RULES: dict[str, dict[str, Rule]] = {
    "": {
        **arithmetic.RULES,
        **indexing.RULES,
        **layers.RULES,
        **layout.RULES,
        **products.RULES,
        **recurrent.RULES,
        **reductions.RULES,
        **samples.RULES,
        **shapes.RULES,
    },
    ML: indexing.ML_RULES | ml.RULES | svm.RULES,
    MICROSOFT: samples.MICROSOFT_RULES,
    DOMAIN: trees.RULES,
}
_OLDEST_OPSET = 7  # before it, operators broadcast by other rules


def import_node(node: Node) -> dict[str, Tensor]:
    """Returns the node's outputs by their names, and leaves its checks in `node.checks`."""
    proto, domain = node.proto, domain_of(node.proto)
    if not domain and node.opset < _OLDEST_OPSET:
        raise Unsupported(f"its opset is older than {_OLDEST_OPSET}")
    try:
        result = (shapes.rule_for_extents(node) or RULES[domain][proto.op_type])(node)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        # onnxruntime, which keeps the node, will say what is wrong with it.
        raise Unsupported("its attributes or its inputs' shapes are unusual") from None
    results = [result] if isinstance(result, Tensor) else list(result)
    if unknown := node.unknown_attributes():
        raise Unsupported(f"its attribute '{unknown[0]}' is unknown")
    is_empty = any(not x.array.size and not x.is_constant for x in results)  # a shape may be
    if len(results) != len(proto.output) or is_empty:
        raise Unsupported("it has an empty result, or too few or too many")
    return {name: tensor for name, tensor in zip(proto.output, results, strict=True) if name}
