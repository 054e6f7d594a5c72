"""The activations and normalizations of neural networks."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ortcy._importers.onnx.node import Node, Rule
from ortcy._importers.onnx.reductions import along, mean, repeated
from ortcy._importers.onnx.tensors import FLOAT, REALS, Tensor, Unsupported
from ortcy._ir.value import Value, expit


def _activation(function: Callable[..., Value], **defaults: Any) -> Rule:
    """`function` takes the input, and the attributes that `defaults` names."""

    def read(node: Node) -> Tensor:
        node.is_inexact = True
        attributes = {name: node.attribute(name, default) for name, default in defaults.items()}
        return node.map(lambda x: function(x, **attributes), node.input(0, *REALS))

    return read


def _leaky_relu(x: Value, alpha: Any) -> Value:
    return np.where(x < 0, x * alpha, x)


def _elu(x: Value, alpha: float, exponent: Value) -> Value:
    falling = np.exp(exponent) - 1
    return np.where(x < 0, falling if alpha == 1 else falling * alpha, x)


def _gelu(x: Value, approximate: bytes) -> Value:
    if approximate == b"tanh":
        scale = np.sqrt(2 / np.pi)
        return (np.tanh((x * x * (0.044715 * scale) + scale) * x) + 1) * (x * 0.5)
    if approximate != b"none":
        raise ValueError("the approximation is unknown")
    return (Value("erf", x * np.sqrt(0.5)) + 1) * (x * 0.5)


def _softplus(x: Value) -> Value:
    return np.maximum(x, 0) + np.log1p(np.exp(-abs(x)))


def _hard_sigmoid(x: Value, alpha: float, beta: float) -> Value:
    return (x * alpha + beta).clip(0, 1)


def _prelu(node: Node) -> Tensor:
    return node.map(_leaky_relu, *node.like_inputs(*REALS))


def _dropout(node: Node) -> Tensor:
    node.attribute("ratio"), node.attribute("seed")
    if node.has_input(2) and node.constant(2).any():
        raise Unsupported("it is in training mode")
    return node.input(0, *REALS)


def _by_channel(tensor: Tensor, numbers: Any) -> Tensor:
    """Returns a constant that broadcasts along the second axis of `tensor`."""
    shape = (tensor.shape[tensor.inner_axis(1)], *[1] * (tensor.rank - 2))
    return Tensor(np.reshape(numbers, shape), tensor.element)


def _batch_normalization(node: Node) -> Tensor:
    tensor, node.is_inexact = node.input(0, *REALS), True
    node.attribute("momentum")
    if node.attribute("training_mode") or not node.attribute("spatial", 1):
        raise Unsupported("it is in training mode, or is not spatial")
    gain, bias, average, variance = (node.constant(index, tensor.element) for index in range(1, 5))
    with np.errstate(all="ignore"):
        scale = 1 / np.sqrt(variance + node.attribute("epsilon", 1e-5)) * gain
        shift = bias - average * scale
    constants = (_by_channel(tensor, numbers) for numbers in (scale, shift))
    return node.map(lambda x, a, b: x * a + b, tensor, *constants)


def _standardized(node: Node, first_axis: int, *, centers: bool) -> Tensor:
    """Divides the first input by its spread over the axes from `first_axis` on."""
    tensor, epsilon = node.input(0, *REALS), node.attribute("epsilon", 1e-5)
    node.is_inexact = True
    if node.attribute("stash_type", FLOAT) != FLOAT:
        raise Unsupported("it computes in another type than float")

    def rule(lines: Value, count: int) -> Value:
        if centers:
            lines = lines - repeated(mean(lines, count), lines)
        return lines / repeated(np.sqrt(mean(lines * lines, count) + epsilon), lines)

    return along(node, tensor, range(range(tensor.rank)[first_axis], tensor.rank), rule)


def _layer_normalization(node: Node, *, centers: bool = True) -> Tensor:
    result = _standardized(node, node.attribute("axis", -1), centers=centers)
    shape = result.shape
    for index, function in ((1, np.multiply), (2, np.add)):
        if node.has_input(index):
            result = node.map(function, result, node.input(index, result.element))
    if result.shape != shape:
        raise ValueError("the scale is larger than the input")
    return result


def _instance_normalization(node: Node) -> Tensor:
    result = _standardized(node, 2, centers=True)
    gain, bias = (_by_channel(result, node.constant(i, result.element)) for i in (1, 2))
    return node.map(lambda x, a, b: x * a + b, result, gain, bias)


RULES: dict[str, Rule] = {
    "LeakyRelu": _activation(_leaky_relu, alpha=0.01),
    "PRelu": _prelu,
    "Elu": _activation(lambda x, alpha: _elu(x, alpha, x), alpha=1.0),
    "Celu": _activation(lambda x, alpha: _elu(x, alpha, x / alpha), alpha=1.0),
    "Selu": _activation(
        lambda x, alpha, gamma: _elu(x, alpha, x) * gamma, alpha=1.6732632, gamma=1.050701
    ),
    "Gelu": _activation(_gelu, approximate=b"none"),
    "Swish": _activation(lambda x, alpha: x * expit(x * alpha), alpha=1.0),
    "Softplus": _activation(_softplus),
    "Mish": _activation(lambda x: x * np.tanh(_softplus(x))),
    "Softsign": _activation(lambda x: x / (abs(x) + 1)),
    "HardSigmoid": _activation(_hard_sigmoid, alpha=0.2, beta=0.5),
    "HardSwish": _activation(lambda x: x * _hard_sigmoid(x, 1 / 6, 0.5)),
    "Dropout": _dropout,
    "BatchNormalization": _batch_normalization,
    "LayerNormalization": _layer_normalization,
    "RMSNormalization": lambda node: _layer_normalization(node, centers=False),
    "InstanceNormalization": _instance_normalization,
}
