"""Support vector machines, with onnxruntime's reading of their corners."""

from itertools import combinations

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.onnx.ml import NUMBERS, label_of, list_of, transformed
from ortcy._importers.onnx.node import Node, Rule
from ortcy._importers.onnx.tensors import FLOAT, Tensor, Unsupported
from ortcy._ir.value import Value, concat, where

_MOST_CLASSES = 256


def _floats(node: Node, name: str) -> Array:
    return np.array(node.attribute(name, []), np.float32)


def _decisions(node: Node, weights: Array, biases: Array) -> Value:
    """`weights` has a row for each support vector."""
    x, node.is_inexact = node.matrix(*NUMBERS).flat().astype(np.float32), True
    kernel = node.attribute("kernel_type", b"LINEAR")
    samples = _floats(node, "support_vectors").reshape(len(weights), x.width)
    gamma, offset, degree = node.attribute("kernel_params", [0, 0, 0])
    if kernel == b"LINEAR":
        return x @ (samples.T.astype(float) @ weights) + biases
    if kernel == b"RBF":
        similarity = Value("exp", Value("measure", x, samples=samples, measure="squares") * -gamma)
    else:
        inner = Value("measure", x, samples=samples, measure="product") * gamma + offset
        similarity = {b"POLY": inner**degree, b"SIGMOID": Value("tanh", inner)}[kernel]
    return similarity @ weights + biases


def _regressor(node: Node) -> Tensor:
    weights, bias = _floats(node, "coefficients"), _floats(node, "rho")[:1]
    node.attribute("post_transform")  # which onnxruntime ignores
    x = node.matrix(FLOAT).flat()
    if count := node.attribute("n_supports", 0):
        scores = _decisions(node, weights.reshape(count, 1), bias)
    else:
        node.attribute("kernel_type"), node.attribute("kernel_params")
        scores, node.is_inexact = x @ weights[:, None] + bias, True
    if node.attribute("one_class"):
        scores = where(scores > 0, np.float32(1), np.float32(-1))
    return node.rows(scores, FLOAT)


def _by_rival(first: Value, second: Value, count: int) -> Value:
    """From a column for each pair and each of its two classes, makes a run for each class."""
    square, pairs = np.zeros((count, count), np.int64), np.arange(first.width)
    square[np.triu_indices(count, 1)] = pairs
    square.T[np.triu_indices(count, 1)] = pairs + first.width
    return concat([first, second])[:, square[~np.eye(count, dtype=bool)]]


def _probabilities(node: Node, decisions: Value, count: int) -> Value:
    slopes, offsets = (_floats(node, x).reshape(decisions.width) for x in ("prob_a", "prob_b"))
    wins = (1 - Value("sigmoid", decisions * slopes + offsets)).clip(1e-7, 1 - 1e-7)
    losses = 1 - wins
    both = -(wins * losses)
    diagonal = _by_rival(losses * losses, wins * wins, count).sum(count)
    order = np.diag(np.arange(count))
    order[~np.eye(count, dtype=bool)] = np.arange(count, count**2)
    return Value("couple", concat([diagonal, _by_rival(both, both, count)])[:, order])


def _classifier(node: Node) -> list[Tensor]:
    labels, sizes = list_of(node, "classlabels"), node.attribute("vectors_per_class", [])
    count = len(sizes)
    if labels is None or count != len(labels.array) or not 1 < count <= _MOST_CLASSES:
        raise Unsupported("it has no support vectors, or an unusual number of classes")
    coefficients = _floats(node, "coefficients").reshape(count - 1, sum(sizes))
    node.compiler.spend(coefficients.size * count / 8)
    owners = np.repeat(np.arange(count), sizes)
    weights = [
        coefficients[second - 1] * (owners == first) + coefficients[first] * (owners == second)
        for first, second in combinations(range(count), 2)
    ]
    decisions = _decisions(node, np.transpose(weights), _floats(node, "rho").reshape(len(weights)))
    wins = (decisions > 0).astype(np.float32)
    votes = _by_rival(wins, 1 - wins, count).sum(count)
    if node.attribute("prob_a") or node.attribute("prob_b"):
        scores = _probabilities(node, decisions, count)
    elif count == 2 and node.attribute("post_transform", b"NONE") != b"NONE":
        raise Unsupported("it transforms the one score of two classes")
    else:
        scores = concat([-decisions, decisions]) if count == 2 else decisions
    return [label_of(node, votes.argmax(), labels), node.rows(transformed(node, scores), FLOAT)]


RULES: dict[str, Rule] = {"SVMRegressor": _regressor, "SVMClassifier": _classifier}
