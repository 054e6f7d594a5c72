"""Support vector machines, with onnxruntime's reading of their corners."""

from itertools import combinations

import numpy as np

from ortcy._compile import categories
from ortcy._compile.builder import Builder
from ortcy._compile.formulas import Applied, Formula, Measure, Measured, power, summed
from ortcy._compile.instructions import MOST_COUPLED, Kind, NotFused, Opcode, Step
from ortcy._dtypes import Array
from ortcy._ir.ops import Function
from ortcy._rewrite.rows.ml_rules import NUMBERS, list_of, transformed
from ortcy._rewrite.rows.values import FLOAT, Lowering, Rule, Value

F = Function


def _floats(node: Lowering, name: str) -> Array:
    return np.array(node.attribute(name, []), np.float32)


def _decisions(node: Lowering, weights: Array, biases: Array) -> Array:
    """`weights` has a row for each support vector."""
    builder, kernel, node.is_inexact = node.builder, node.attribute("kernel_type", b"LINEAR"), True
    (features,) = builder.cast(node.matrix(*NUMBERS).array, Kind.FLOAT)
    samples = _floats(node, "support_vectors").reshape(len(weights), len(features))
    gamma, offset, degree = np.array(node.attribute("kernel_params", [0, 0, 0]))[:, None]
    if kernel == b"LINEAR":
        return node.product(features, samples.T.astype(float) @ weights, biases)
    formula: Formula = Measured(Measure.SQUARES, features, samples)
    if kernel == b"RBF":
        formula = Applied(F.Exp, (Applied(F.Mul, (formula, -gamma)),))
    else:
        formula = Applied(F.Mul, (Measured(Measure.PRODUCT, features, samples), gamma))
        formula = Applied(F.Add, (formula, offset))
        formula = {b"POLY": power(formula, degree), b"SIGMOID": Applied(F.Tanh, (formula,))}[kernel]
    return summed(builder, formula, weights, biases)


def _regressor(node: Lowering) -> Value:
    map_, weights, bias = node.builder.map, _floats(node, "coefficients"), _floats(node, "rho")[:1]
    node.attribute("post_transform")  # which onnxruntime ignores
    node.matrix(FLOAT)
    if count := node.attribute("n_supports", 0):
        scores = _decisions(node, weights.reshape(count, 1), bias)
    else:
        node.attribute("kernel_type"), node.attribute("kernel_params")
        node.is_inexact = True
        scores = node.product(node.input(0).array[0], weights[:, None], bias)
    if node.attribute("one_class"):
        scores = map_(F.Where, map_(F.Less, 0, scores), 1, -1)
    return Value(scores[None], FLOAT, 0)


def _coupled(builder: Builder, matrix: Array) -> Array:
    if len(matrix) > MOST_COUPLED:
        raise NotFused(f"it has over {MOST_COUPLED} classes")
    return builder.add(Step(Opcode.COUPLE, builder.kind(matrix), 0, matrix.ravel(), len(matrix)))


def _by_rival(first: Array, second: Array, count: int) -> Array:
    """From a column for each pair and each of its classes, a row for each class."""
    square = np.zeros((count, count), np.int64)
    square[np.triu_indices(count, 1)], square.T[np.triu_indices(count, 1)] = first, second
    return square[~np.eye(count, dtype=bool)].reshape(count, -1)


def _probabilities(node: Lowering, decisions: Array, count: int) -> Array:
    builder, map_ = node.builder, node.builder.map
    slopes, offsets = (
        builder.constants(_floats(node, name).reshape(decisions.shape), Kind.FLOAT)
        for name in ("prob_a", "prob_b")
    )
    wins = map_(F.Sub, 1, map_(F.Sigmoid, map_(F.Add, map_(F.Mul, decisions, slopes), offsets)))
    wins = map_(F.Min, map_(F.Max, wins, 1e-7), 1 - 1e-7)
    losses = map_(F.Sub, 1, wins)
    both = map_(F.Neg, map_(F.Mul, wins, losses))
    squares = _by_rival(map_(F.Mul, losses, losses), map_(F.Mul, wins, wins), count)
    matrix = np.diag(builder.reduce(F.Add, squares))
    matrix[~np.eye(count, dtype=bool)] = _by_rival(both, both, count).ravel()
    return _coupled(builder, matrix)


def _classifier(node: Lowering) -> list[Value]:
    builder, map_, labels = node.builder, node.builder.map, list_of(node, "classlabels")
    sizes = node.attribute("vectors_per_class", [])
    count = len(sizes)
    if labels is None or count != len(labels.array) or not 1 < count <= MOST_COUPLED:
        raise NotFused("it has no support vectors, or an unusual number of classes")
    coefficients = _floats(node, "coefficients").reshape(count - 1, sum(sizes))
    builder.spend(coefficients.size * count / 8)
    owners = np.repeat(np.arange(count), sizes)
    weights = [
        coefficients[second - 1] * (owners == first) + coefficients[first] * (owners == second)
        for first, second in combinations(range(count), 2)
    ]
    decisions = _decisions(node, np.transpose(weights), _floats(node, "rho").reshape(len(weights)))
    wins = map_(F.Less, 0, decisions)
    votes = builder.reduce(F.Add, _by_rival(wins, map_(F.Sub, 1, wins), count))
    label = categories.choose(builder, builder.best(F.Max, votes[None]), node.columns(labels))
    if node.attribute("prob_a") or node.attribute("prob_b"):
        scores = _probabilities(node, decisions, count)
    elif count == 2 and node.attribute("post_transform", b"NONE") != b"NONE":
        raise NotFused("it transforms the one score of two classes")
    else:
        scores = np.r_[map_(F.Neg, decisions), decisions] if count == 2 else decisions
    return [Value(label, labels.element, 0), Value(transformed(node, scores[None]), FLOAT, 0)]


ML_RULES: dict[str, Rule] = {"SVMRegressor": _regressor, "SVMClassifier": _classifier}
