"""The arithmetic that exporters do on shapes, which is all worked out at load.

An extent may stand for the rows. It can be moved about, cast and multiplied, and nothing else.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from ortcy._graph.graph import domain_of
from ortcy._importers.onnx.node import Node, Rule
from ortcy._importers.onnx.tensors import (
    BOOL,
    DTYPES,
    FLOAT,
    INT64,
    INTEGERS,
    LONGEST_SHAPE,
    ROWS,
    Tensor,
    Unsupported,
    counts_rows,
    rows_times,
)

# The operators that only move extents, and the inputs that may hold them.
_MOVERS: dict[str, Any] = {
    "Concat": range(LONGEST_SHAPE),
    "Reshape": [0, 1],
    **{op_type: [1] for op_type in ("Expand", "Tile")},
    **{x: [0] for x in ("Identity", "Gather", "Slice", "Split", "Squeeze", "Unsqueeze")},
    **{op_type: [0] for op_type in ("Shape", "Size", "ConstantOfShape")},
}


def _refuse_rows(*extents: Any) -> None:
    if any(map(counts_rows, extents)):
        raise Unsupported("it computes with the number of rows")


def _product(a: int, b: int) -> int:
    rows, factor = sorted((a, b))
    _refuse_rows(factor)
    return rows_times((rows - ROWS + 1) * factor) if counts_rows(rows) else _fitting(a * b)


def _fitting(number: int) -> int:
    if abs(number) >= 2**31:
        raise Unsupported("its result is too large for an extent")
    return number


def _quotient(a: int, b: int) -> int:
    _refuse_rows(a, b)
    return abs(a) // abs(b) * (-1 if a * b < 0 else 1)


def _remainder(a: int, b: int) -> int:
    _refuse_rows(a, b)
    return a % b


def _is_equal(a: int, b: int) -> bool:
    # Before an Expand, PyTorch asks whether each extent is -1.
    if a != b and -1 not in (a, b):
        _refuse_rows(a, b)
    return a == b


def _on_integers(function: Callable[..., Any], element: int = 0) -> Rule:
    def read(node: Node) -> Tensor:
        tensors = node.like_inputs(*INTEGERS)
        results = np.frompyfunc(function, 2, 1)(*(x.array.astype(object) for x in tensors))
        to = element or tensors[0].element
        return Tensor(np.asarray(results, DTYPES[to]), to)

    return read


def _where(node: Node) -> Tensor:
    chosen, otherwise = node.like_inputs(first=1)
    return chosen.view(np.where(node.constant(0, BOOL), chosen.array, otherwise.array))


def _cast(node: Node) -> Tensor:
    """Exports from TensorFlow hold shapes in int32, and slice them as floats."""
    extents, to = node.input(0).array, node.attribute("to")
    node.attribute("saturate")
    is_exact = (extents == ROWS) | ((abs(extents) < 2**24) & (extents % 1 == 0))
    if (
        to not in (*INTEGERS, FLOAT)
        or not (is_exact | (counts_rows(extents) & (to != FLOAT))).all()
    ):
        raise Unsupported("it computes with the number of rows")
    return Tensor(extents.astype(DTYPES[to]), to)


def _reduce_product(node: Node) -> Tensor:
    tensor = node.input(0, *INTEGERS)
    if node.integers(1, "axes") not in (None, [0], [-1]) or node.attribute("noop_with_empty_axes"):
        raise ValueError("the axes are unusual")
    total = reduce(_product, tensor.array.tolist(), 1)
    return tensor.view(np.array([total] if node.attribute("keepdims", 1) else total))


def _shape(node: Node) -> Tensor:
    extents = node.input(0).extents[node.attribute("start", 0) : node.attribute("end")]
    return Tensor(np.array(extents, np.int64), INT64)


def _range(node: Node) -> Tensor:
    start, limit, delta = (node.constant(index, *INTEGERS).item() for index in range(3))
    node.compiler.spend(len(range(start, limit, delta)))
    return node.input(0).view(np.arange(start, limit, delta))


# These take the place of the usual rules if an input stands for the rows.
_RULES_FOR_ROWS: dict[str, Rule] = {
    "Mul": _on_integers(_product),
    "Equal": _on_integers(_is_equal, BOOL),
    "Where": _where,
    "Cast": _cast,
}
# And these for any few constant integers, since programs cannot do the same.
_RULES_FOR_INTEGERS: dict[str, Rule] = {
    "Div": _on_integers(_quotient),
    "Mod": _on_integers(_remainder),
    "ReduceProd": _reduce_product,
}


def rule_for_extents(node: Node) -> Rule | None:
    """Returns the rule for a node that computes on shapes, and None for any other."""
    op_type = "" if domain_of(node.proto) else node.proto.op_type
    inputs = [tensor for tensor in node.inputs if tensor]
    are_constant = all(x.is_constant and x.rank < 2 for x in inputs)
    are_few = are_constant and sum(x.array.size for x in inputs) <= LONGEST_SHAPE
    if op_type in _RULES_FOR_INTEGERS and are_few and inputs[0].element in INTEGERS:
        return _RULES_FOR_INTEGERS[op_type]
    with_rows = {index for index, x in enumerate(node.inputs) if x and x.mentions_rows}
    if with_rows and are_few and op_type in _RULES_FOR_ROWS:
        return _RULES_FOR_ROWS[op_type]
    # An extent may shape any tensor, but must not become an element of one that varies.
    is_moved = are_few or (op_type in ("Reshape", "Expand", "Tile") and 0 not in with_rows)
    if with_rows and not (is_moved and with_rows <= set(_MOVERS.get(op_type, ()))):
        raise Unsupported("it computes with the number of rows")
    return None


RULES: dict[str, Rule] = {
    "Shape": _shape,
    "Size": lambda node: Tensor(np.array(reduce(_product, node.input(0).extents, 1)), INT64),
    "Range": _range,
}
