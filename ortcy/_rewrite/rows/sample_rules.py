"""The operators between a model's samples and its sums or neighbours, which build formulas."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, numpy_helper

from ortcy._compile.builder import CONSTANT
from ortcy._compile.formulas import Applied, ByRow, Formula, Measure, Measured, least, power, summed
from ortcy._compile.instructions import NotFused
from ortcy._graph.graph import attribute, domain_of
from ortcy._ir.ops import Function
from ortcy._rewrite.rows.values import BOOL, INT64, REALS, ROWS, Lowering, Rule, Value

F = Function
_MEASURES = {
    ("Sub", "ReduceSumSquare"): Measure.SQUARES,
    ("Sub", "ReduceL1"): Measure.MAGNITUDES,
    ("Sub", "Abs", "ReduceSum"): Measure.MAGNITUDES,
    ("Sub", "Abs", "ReduceMax"): Measure.LARGEST,
    ("Sub", "Abs", "Pow", "ReduceSum"): Measure.POWERS,
    ("Mul", "ReduceSum"): Measure.PRODUCT,
}


@dataclass(frozen=True, kw_only=True)
class Spread(Value):
    """A tensor with an entry for each row and sample. Its `array` has only a shape.

    The formula computes in `real`, which holds booleans and small integers too.
    """

    formula: Formula
    real: int

    def following(self, formula: Formula, element: int = 0) -> "Spread":
        return replace(self, formula=formula, element=element or self.element)


def _spread(formula: Formula, count: int, element: int) -> Spread:
    return Spread(np.broadcast_to(0, (1, count)), element, 0, formula=formula, real=element)


def measured(node: Lowering, measure: Measure, parameter: float = 0) -> Spread:
    """Of the node's rows and its constant second input."""
    rows, samples = node.matrix(*REALS), node.constant(1)
    if samples is None or samples.shape[1:] != rows.shape[1:] or not len(samples):
        raise ValueError("the shapes disagree")
    node.input(1, rows.element)
    node.is_inexact = True
    return _spread(Measured(measure, rows.array[0], samples, parameter), len(samples), rows.element)


def _chain(body: GraphProto, name: str) -> list[NodeProto]:
    """The nodes that lead to `name` through first inputs, but for Identity."""
    makers, chain = {node.output[0]: node for node in body.node}, []
    while node := makers.pop(name, None):
        chain += [node] * (node.op_type != "Identity")
        name = node.input[0]
    return chain[::-1] if name == body.input[0].name else [NodeProto()]


def _scan(node: Lowering) -> list[Value]:
    body = node.attribute("body")
    constants = {t.name: numpy_helper.to_array(t).tolist() for t in body.initializer}
    constants |= {n.output[0]: attribute(n, "value_ints") for n in body.node if not n.input}
    if not (len(body.input) == len(body.output) == len(node.inputs) == 2):
        raise NotFused("its body is no measure of distance")
    state, chain = (_chain(body, output.name) for output in body.output)
    measure = _MEASURES.get(tuple(step.op_type for step in chain))
    if (
        state
        or measure is None
        or node.attribute("num_scan_inputs") != 1
        or any(map(domain_of, chain))
    ):
        raise NotFused("its body is no measure of distance")
    first, last = chain[0], chain[-1]
    axes = constants.get(last.input[-1]) if len(last.input) > 1 else attribute(last, "axes")
    power = np.ravel(constants[chain[2].input[1]]).item() if measure == Measure.POWERS else 1
    is_plain = first.input[1] == body.input[1].name and attribute(last, "keepdims", 1) == 0
    if not is_plain or axes not in ([1], [-1]) or not power > 0:
        raise NotFused("its body is no measure of distance")
    spread = measured(node, measure, power)
    return [node.input(0), replace(spread, array=spread.array.T, axis=1)]


def _cdist(node: Lowering) -> Value:
    spread, metric = measured(node, Measure.SQUARES), node.attribute("metric", b"sqeuclidean")
    root = Applied(F.Sqrt, (spread.formula,))
    return {b"sqeuclidean": spread, b"euclidean": spread.following(root)}[metric]


def similarity(node: Lowering) -> Value:
    """A MatMul whose results are searched, as the cosine's are."""
    rows, weights = node.matrix(*REALS), node.constant(1)
    if weights is None or weights.ndim != 2 or len(weights) != rows.shape[1]:
        raise ValueError("the shapes disagree")
    node.is_inexact = True
    formula: Formula = Applied(F.Mul, (ByRow(rows.array.item(0)), weights[0]))
    if len(weights) > 1:
        formula = Measured(Measure.PRODUCT, rows.array[0], weights.T)
    return _spread(formula, weights.shape[1], rows.element)


def _first(node: Lowering) -> Spread:
    """The first input that is spread, which has a row for each row."""
    spread = next(value for value in node.inputs if isinstance(value, Spread))
    if (spread.axis, spread.shape[:-1]) != (0, (1,)):
        raise NotFused("it works across rows")
    return spread


def _formula(node: Lowering, value: Value | None, like: Spread) -> Formula:
    if value is None or value.shape not in ((), (1,), (1, 1), like.shape, like.shape[1:]):
        raise ValueError("the shapes disagree")
    if isinstance(value, Spread):
        if (value.axis, value.shape, value.real) != (0, like.shape, like.real):
            raise ValueError("the shapes disagree")
        return value.formula
    numbers = value.array.ravel()
    if value.axis is not None:
        if value.axis != 0 or len(value.shape) != 2:
            raise NotFused("it works across rows")
        if (node.builder.codes(numbers) != CONSTANT).any():
            if len(numbers) > 1 or value.element != like.real:
                raise NotFused("it needs a column for each sample")
            return ByRow(numbers.item())
        numbers = node.builder.numbers(numbers, value.kind)
    if value.element not in (*REALS, BOOL) and (
        value.element != INT64 or abs(numbers).max() > 2**22
    ):
        raise NotFused("it computes with text or with large integers")
    return numbers[:1] if (numbers == numbers[0]).all() else numbers


def _elementwise(compute: Callable[..., Formula], element: int = 0, *given: int) -> Rule:
    """`given` lists the types that it takes; without any, reals."""

    def lower(node: Lowering) -> Value:
        like, values = _first(node), node.like_inputs(*(given or REALS))
        formula = compute(*(_formula(node, value, like) for value in values))
        return like.following(formula, element or values[0].element)

    return lower


def _applying(function: Function, *, swap: bool = False) -> Callable[..., Formula]:
    return lambda *arguments: Applied(function, arguments[:: -1 if swap else 1])


def _extreme(function: Function) -> Rule:
    """A program keeps the NaN of the first operand, so that must be the one that varies."""

    def compute(*arguments: Formula) -> Formula:
        first, second = sorted(arguments, key=lambda x: isinstance(x, np.ndarray))
        if not isinstance(second, np.ndarray) or np.isnan(second).any():
            raise NotFused("both its inputs may be NaN")
        return Applied(function, (first, second))

    return _elementwise(compute)


def _where(node: Lowering) -> Value:
    like, values = _first(node), [node.input(0, BOOL), *node.like_inputs(first=1)]
    arguments = tuple(_formula(node, value, like) for value in values)
    return like.following(Applied(F.Where, arguments), values[1].element)


def _cast(node: Lowering) -> Value:
    spread, to = _first(node), node.attribute("to")
    node.attribute("saturate")
    if to not in (spread.real, spread.element):
        raise NotFused("it changes the precision")
    return spread.following(spread.formula, to)


def _transpose(node: Lowering) -> Value:
    spread = node.input(0)
    if node.attribute("perm", [1, 0]) != [1, 0] or spread.axis is None or len(spread.shape) != 2:
        raise ValueError("the order is unusual")
    return replace(spread, array=spread.array.T, axis=1 - spread.axis)


def _same_rows(node: Lowering) -> Value:
    """Flatten, or Reshape to rows."""
    spread = node.input(0)
    count = spread.array.size
    if node.node.op_type == "Reshape":
        node.attribute("allowzero")
        is_same = node.integers(1, "shape") in ([-1, count], [ROWS, count])
        is_same = is_same and spread.shape == (1, count)
    else:
        is_same = node.attribute("axis", 1) == 1 and spread is _first(node)
    if not is_same:
        raise NotFused("it works across rows")
    return replace(spread, axis=0)


def _extract(node: Lowering) -> Value:
    """Looks up each sample's label by one of two constant indices.

    skl2onnx gives the samples outside a radius the index -1, and then weighs their labels by 0.
    onnxruntime now refuses that index. Here it is the last.
    """
    spread, table = _first(node), node.input(0, INT64, *REALS)
    choice = spread.formula
    is_choice = isinstance(choice, Applied) and choice.function == F.Where and table.axis is None
    if not is_choice or table.array.ndim != 1 or spread.element != INT64:
        raise NotFused("its indices are computed")
    test, *indices = choice.arguments  # type: ignore[union-attr]
    if not all(isinstance(own, np.ndarray) and own.min() >= -1 for own in indices):
        raise NotFused("its indices are computed")
    found = (_formula(node, table.holding(table.array[np.asarray(own)]), spread) for own in indices)
    return replace(spread.following(Applied(F.Where, (test, *found)), table.element), axis=1)


def _sum(node: Lowering) -> Value:
    spread = _first(node)
    if node.integers(1, "axes") not in ([1], [-1]) or spread.element != spread.real:
        raise NotFused("it works across rows")
    columns = summed(node.builder, spread.formula, np.ones((spread.shape[1], 1)))
    return Value(columns[None] if node.attribute("keepdims", 1) else columns, spread.element, 0)


def _product(node: Lowering) -> Value:
    spread, weights = _first(node), node.constant(1)
    node.like_inputs(spread.real)
    biases: Any = node.constant(2)
    if weights is None or weights.shape[:1] != spread.shape[1:] or weights.ndim > 2:
        raise ValueError("the shapes disagree")
    matrix = weights.reshape(len(weights), -1)
    columns = summed(node.builder, spread.formula, matrix, 0 if biases is None else biases)
    return Value(columns[None] if weights.ndim == 2 else columns, spread.element, 0)


def _top_k(node: Lowering) -> list[Value]:
    spread, given = _first(node), node.constant(1)
    count = node.attribute("k") if given is None else given.item()
    is_plain = node.attribute("axis", -1) in (1, -1) and node.attribute("sorted", 1)
    if not (is_plain and 0 < count <= spread.shape[1] and spread.element == spread.real):
        raise NotFused("it is unsorted, or works across rows")
    formula, is_largest = spread.formula, node.attribute("largest", 1)
    if is_largest:  # as older exports search: the largest of the negated distances
        factor = formula.arguments[-1] if isinstance(formula, Applied) else None
        is_negated = np.array_equal(factor, [-1]) and formula.function == F.Mul  # type: ignore[arg-type, union-attr]
        formula = formula.arguments[0] if is_negated else Applied(F.Neg, (formula,))  # type: ignore[union-attr]
    values, places = least(node.builder, formula, count)
    values = node.builder.map(F.Neg, values) if is_largest else values
    return [Value(values[None], spread.element, 0), Value(places[None], INT64, 0)]


_PLAIN = (F.Add, F.Sub, F.Mul, F.Div, F.Neg, F.Abs, F.Sqrt, F.Exp, F.Log, F.Tanh, F.Sin, F.Cos)
# For a node with an input that is spread, by its operator's name.
SPREAD_RULES: dict[str, Rule] = {
    **{function.name: _elementwise(_applying(function)) for function in _PLAIN},
    **{
        f.name: _elementwise(_applying(f), BOOL, *REALS, INT64)
        for f in (F.Less, F.LessOrEqual, F.Equal)
    },
    "Greater": _elementwise(_applying(F.Less, swap=True), BOOL),
    "Reciprocal": _elementwise(lambda x: Applied(F.Div, (np.ones(1), x))),
    "Pow": _elementwise(power),
    "Max": _extreme(F.Max),
    "Min": _extreme(F.Min),
    "Where": _where,
    "Cast": _cast,
    "Identity": lambda node: node.input(0),
    "Shape": lambda node: Value(np.array([ROWS, _first(node).shape[1]]), INT64),
    "Transpose": _transpose,
    "Flatten": _same_rows,
    "Reshape": _same_rows,
    "ArrayFeatureExtractor": _extract,
    "ReduceSum": _sum,
    "MatMul": _product,
    "Gemm": _product,
    "TopK": _top_k,
}
RULES: dict[str, Rule] = {"Scan": _scan}
MICROSOFT_RULES: dict[str, Rule] = {"CDist": _cdist}
