"""The element-wise operators, with onnxruntime's answers for NaN and infinities."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from ortcy._importers.onnx.node import Node, Rule
from ortcy._importers.onnx.tensors import (
    BOOL,
    DTYPES,
    INT32,
    INT64,
    REALS,
    STRING,
    Tensor,
    Unsupported,
)
from ortcy._ir.ops import BY_ONNX_NAME, OPERATIONS
from ortcy._ir.value import Value, concat

NUMBERS = (*REALS, INT64)


def _operation(name: str, node: Node) -> Tensor:
    """Imports an operator that does just what an operation of the table does."""
    op_type = node.proto.op_type
    tensors = node.like_inputs(*NUMBERS, INT32, BOOL)
    first = tensors[0]
    # onnxruntime turns (1 / a) * b into b / a.
    is_inverse = op_type == "Div" and first.is_constant and first.array.tolist() in (1, [1])
    node.is_inexact = is_inverse or not OPERATIONS[name].is_exact
    try:
        result = node.map(partial(Value, name), *tensors)
    except TypeError:
        raise Unsupported(f"it is not fused for {DTYPES[first.element].name}") from None
    # A program computes in int64, which overflows later.
    return node.map(_as_int32, result) if result.element == INT32 else result


def _formula(function: Callable[..., Value], *elements: int) -> Rule:
    return lambda node: node.map(function, *node.like_inputs(*elements))


def _sign(x: Value) -> Value:
    return np.where(x == x, (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype), x)


def _extreme(function: np.ufunc, node: Node) -> Tensor:
    # A constant that comes last is known not to be NaN, which saves a test.
    tensors = sorted(node.like_inputs(*NUMBERS, INT32), key=lambda x: x.is_constant)
    return node.map(lambda *values: reduce(function, values), *tensors)


def _sum(*terms: Value) -> Value:
    if len(terms) < 3:
        return sum(terms[1:], terms[0])
    width = max(term.width for term in terms)
    table = concat([term[:, np.arange(width) % term.width] for term in terms])
    return table[:, np.arange(table.width).reshape(-1, width).T].sum(width)


def _where(node: Node) -> Tensor:
    def choose(condition: Value, chosen: Value, otherwise: Value) -> Value:
        if chosen.dtype == bool:
            return (condition & chosen) | (~condition & otherwise)
        return np.where(condition, chosen, otherwise)

    return node.map(choose, node.input(0, BOOL), *node.like_inputs(first=1))


def _pow(node: Node) -> Tensor:
    base, exponent = node.input(0, *REALS), node.input(1, *NUMBERS, INT32)
    if exponent.is_constant and exponent.array.size == 1 and exponent.array.item() in (2, 3):
        count = int(exponent.array.item())
        return node.map(lambda _, x: reduce(np.multiply, [x] * count), exponent, base)
    node.is_inexact = True
    return node.map(np.power, *node.like_inputs())


def _clip(node: Node) -> Tensor:
    tensor = node.input(0, *NUMBERS, INT32)
    # Without a bound, onnxruntime still clips infinities.
    limits = np.finfo(DTYPES[tensor.element]) if tensor.element in REALS else np.iinfo(np.int64)

    def bound(index: int, name: str) -> Any:
        default = node.attribute(name, getattr(limits, name))
        return node.constant(index).item() if node.has_input(index) else default

    low, high = bound(1, "min"), bound(2, "max")
    if low != low or high != high:
        raise Unsupported("a bound is NaN")
    return node.map(lambda x: x.clip(low, high), tensor)


def _is_infinite(node: Node) -> Tensor:
    high = np.inf if node.attribute("detect_positive", 1) else np.nan
    low = -np.inf if node.attribute("detect_negative", 1) else np.nan
    return node.map(lambda x: (x == high) | (x == low), node.input(0, *REALS))


def _remainder(x: Value, divisor: Value) -> Value:
    for _ in range(2):  # the first quotient is rough, but leaves few enough bits for a double
        quotient: Any = np.floor(x.astype(np.float64) / divisor.astype(np.float64))
        x = x - quotient.clip(-(2.0**63), 2.0**63 - 1024).astype(np.int64) * divisor
    return x


def _modulus(node: Node) -> Tensor:
    """This is how a network finds the bucket of a hash."""
    tensors, divisors = node.like_inputs(INT64, INT32), node.constant(1)
    if node.attribute("fmod") or not ((divisors > 0) & (divisors < 2**40)).all():
        raise Unsupported("it is fused only with positive divisors, and without `fmod`")
    return node.map(_remainder, *tensors)


def _as_int32(x: Value) -> Value:
    """Casts as x86 does: a real that does not fit gives the least int32, and an integer wraps."""
    if x.dtype.kind == "f":
        return np.where(abs(x) < 2**31, x, -(2**31)).astype(np.int64)
    if x.dtype.kind == "i":
        # The product wraps, which drops the high bits, and a double holds the others exactly.
        return ((x * 2**32).astype(np.float64) * 2.0**-32).astype(np.int64)
    return x.astype(np.int64)


def _cast_to(node: Node, element: int) -> Tensor:
    tensor = node.input(0)
    node.attribute("saturate")
    if element == tensor.element:
        return tensor
    if element not in DTYPES or STRING in (element, tensor.element):
        raise Unsupported("it casts to or from a type that is not fused")
    if element == BOOL:
        return node.map(lambda x: x != 0, tensor)
    if element == INT32:
        return node.map(_as_int32, tensor, element=INT32)
    return node.map(lambda x: x.astype(DTYPES[element]), tensor, element=element)


RULES: dict[str, Rule] = {
    **{op_type: partial(_operation, name) for op_type, name in BY_ONNX_NAME.items()},
    "Sigmoid": partial(_operation, "sigmoid"),
    "Neg": _formula(lambda x: 0 - x if x.dtype.kind == "i" else -x, *NUMBERS),
    "Sign": _formula(_sign, *REALS),
    "Xor": _formula(np.not_equal, BOOL),
    "Max": partial(_extreme, np.maximum),
    "Min": partial(_extreme, np.minimum),
    "Sum": _formula(_sum, *REALS),
    "Relu": _formula(lambda x: np.maximum(x, 0), *REALS),
    "Pow": _pow,
    "Mod": _modulus,
    "IsInf": _is_infinite,
    "Clip": _clip,
    "Cast": lambda node: _cast_to(node, node.attribute("to")),
    "CastLike": lambda node: _cast_to(node, node.input(1).element),
    "Where": _where,
}
