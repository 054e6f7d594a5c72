"""The standard operators that compute, with onnxruntime's answers for NaN and infinities."""

from collections.abc import Callable
from functools import partial, reduce
from itertools import accumulate
from math import prod

import numpy as np

from ortcy._compile import categories, models
from ortcy._compile.builder import CONSTANT, Builder
from ortcy._compile.instructions import MOST_ORDERED, Kind, NotFused, Opcode, Step
from ortcy._dtypes import Array
from ortcy._ir.ops import LOOPS, Function
from ortcy._rewrite.rows.values import (
    BOOL,
    INT32,
    INT64,
    KINDS,
    REALS,
    STRING,
    Lowering,
    Rule,
    Value,
    common_row_axis,
)

F = Function
NUMBERS = (*REALS, INT64)
# Takes columns and gives columns, along the last axis.
LineRule = Callable[[Builder, Array], Array]
_LONGEST_CHAIN = 1024  # of instructions that one node may become


def _elementwise(
    node: Lowering, values: list[Value], compute: Callable[..., Array], element: int = 0
) -> Value:
    axis, element = common_row_axis(values), element or values[-1].element
    columns = node.builder.cast(compute(*map(node.columns, values)), KINDS[element])
    return node.result(columns, element, axis)


def _mapped(function: Function, node: Lowering) -> Value:
    node.is_inexact = not LOOPS[function].is_exact
    values = node.like_inputs(*(NUMBERS if LOOPS[function].takes_integers else REALS))
    # onnxruntime turns (1 / a) * b into b / a.
    if function == F.Div and values[0].axis is None and values[0].array.tolist() in (1, [1]):
        node.is_inexact = True
    return _elementwise(node, values, partial(node.builder.map, function))


def _negated(node: Lowering) -> Value:
    if node.input(0).element != INT64:
        return _mapped(F.Neg, node)
    return _elementwise(node, [node.input(0)], partial(node.builder.map, F.Sub, 0))


def _sign(map_: Callable[..., Array], x: Array) -> Array:
    sign = map_(F.Sub, map_(F.Less, 0, x), map_(F.Less, x, 0))
    return map_(F.Where, map_(F.Equal, x, x), sign, x)


def _formula(formula: Callable[..., Array], *elements: int) -> Rule:
    """`formula` takes `Builder.map`, then the operands."""
    return lambda node: _elementwise(
        node, node.like_inputs(*elements), partial(formula, node.builder.map)
    )


def _comparison(function: Function, *, swap: bool = False) -> Rule:
    def lower(node: Lowering) -> Value:
        values = node.like_inputs(*NUMBERS, INT32, *([BOOL] if function == F.Equal else []))
        compute = partial(node.builder.map, function)
        return _elementwise(node, values[:: -1 if swap else 1], compute, BOOL)

    return lower


def _extreme(function: Function, node: Lowering) -> Value:
    def of_two(a: Array, b: Array) -> Array:
        map_ = node.builder.map  # which keeps only the NaN of its first operand
        last = node.inputs[-1]
        if len(node.inputs) == 2 and last and last.axis is None and not np.isnan(last.array).any():
            return map_(function, a, b)
        return map_(F.Where, map_(F.Equal, b, b), map_(function, a, b), b)

    return _elementwise(node, node.like_inputs(*NUMBERS), lambda *x: reduce(of_two, x))


def _sum(node: Lowering) -> Value:
    def compute(*operands: Array) -> Array:
        return node.builder.reduce(F.Add, node.builder.stack(*operands))

    return _elementwise(node, node.like_inputs(*REALS), compute)


def _where(node: Lowering) -> Value:
    builder, values = node.builder, [node.input(0, BOOL), *node.like_inputs(first=1)]

    def compute(condition: Array, *choices: Array) -> Array:
        if values[0].axis is None:
            return np.where(values[0].array != 0, *choices)
        return builder.map(F.Where, builder.cast(condition, values[1].kind), *choices)

    result = _elementwise(node, values, compute)
    if result.element == STRING and result.axis is not None:
        choices = [value.array for value in values[1:] if value.axis is not None]
        categories.check_choice_of_text(builder, result.array, *choices)
    return result


def _pow(node: Lowering) -> Value:
    base, exponent = node.input(0, *REALS), node.input(1, *REALS)
    builder = node.builder
    if exponent.axis is None and exponent.array.size == 1 and exponent.array.item() in (2, 3):
        count = int(exponent.array.item())

        def multiplied(x: Array, like: Array) -> Array:
            return reduce(partial(builder.map, F.Mul), [np.broadcast_arrays(x, like)[0]] * count)

        return _elementwise(node, [base, exponent], multiplied, base.element)
    node.is_inexact = True
    return _elementwise(node, node.like_inputs(), partial(builder.map, F.Pow))


def _clip(node: Lowering) -> Value:
    value = node.input(0, *NUMBERS)
    columns = node.columns(value)
    # Without a bound, onnxruntime still clips infinities.
    limits = np.finfo(value.kind.dtype) if value.element in REALS else np.iinfo(np.int64)
    for index, name, function in ((1, "min", F.Max), (2, "max", F.Min)):
        bound = node.constant(index)
        bound = np.asarray(node.attribute(name, getattr(limits, name)) if bound is None else bound)
        if np.isnan(bound).any():
            raise NotFused("a bound is NaN")
        columns = node.builder.map(function, columns, bound.item())
    return node.result(columns, value.element, value.axis)


def _cast(node: Lowering) -> Value:
    value, to, builder = node.input(0), node.attribute("to"), node.builder
    node.attribute("saturate")
    if to == value.element:
        return value
    if to not in KINDS or STRING in (to, value.element):
        raise NotFused("it casts to or from a type that is not fused")
    columns = node.columns(value)
    if to == BOOL:
        columns = builder.map(F.Equal, builder.map(F.Equal, columns, 0), 0)
    elif to == INT32 and value.element in REALS:
        fits = builder.map(F.Less, builder.map(F.Abs, columns), 2**31)
        columns = builder.map(F.Where, fits, columns, -(2**31))  # as x86 casts
    elif to == INT32 and value.element == INT64:
        narrowed = builder.fold(lambda x: x.astype(np.int32), columns.reshape(-1, 1), Kind.INTEGER)
        if (narrowed < 0).any():
            raise NotFused("it narrows int64 to int32")
        columns = narrowed.reshape(columns.shape)
    return node.result(builder.cast(columns, KINDS[to]), to, value.axis)


def _over_axes(
    node: Lowering, value: Value, axes: list[int], rule: LineRule, element: int
) -> Value:
    """Reduces `axes`, which `rule` gets as one last axis."""
    axes = sorted({node.inner_axis(value, axis) for axis in axes})
    lines = np.moveaxis(node.columns(value), axes, range(-len(axes), 0))
    outer = lines.shape[: -len(axes)]
    # A leading axis keeps the rule's results arrays.
    columns = rule(node.builder, lines.reshape(1, *outer, -1)).reshape(outer)
    if node.attribute("keepdims", 1):
        return node.result(np.expand_dims(columns, axes), element, value.axis)
    rows = value.axis and value.axis - sum(axis < value.axis for axis in axes)
    return node.result(columns, element, rows)


def _reduction(rule: LineRule, exact_up_to: int) -> Rule:
    """onnxruntime adds and multiplies longer lines in an order of its own."""

    def lower(node: Lowering) -> Value:
        value, axes = node.input(0, *REALS), node.integers(1, "axes")
        if not axes or node.attribute("noop_with_empty_axes"):
            raise NotFused("it names no axes")
        node.is_inexact = prod(value.shape[axis] for axis in axes) > exact_up_to
        return _over_axes(node, value, axes, rule, value.element)

    return lower


def total(builder: Builder, lines: Array) -> Array:
    return builder.reduce(F.Add, lines)


def sum_of_magnitudes(builder: Builder, lines: Array) -> Array:
    return total(builder, builder.map(F.Abs, lines))


def _sum_of_squares(builder: Builder, lines: Array) -> Array:
    return total(builder, builder.map(F.Mul, lines, lines))


def _length(builder: Builder, lines: Array) -> Array:
    return builder.map(F.Sqrt, _sum_of_squares(builder, lines))


def _mean(builder: Builder, lines: Array) -> Array:
    return builder.map(F.Div, total(builder, lines), lines.shape[-1])


def _log_sum_exp(builder: Builder, lines: Array) -> Array:
    map_, largest = builder.map, builder.reduce(F.Max, lines)
    shift = map_(F.Where, map_(F.Less, map_(F.Abs, largest), np.inf), largest, 0)
    terms = map_(F.Exp, map_(F.Sub, lines, shift[..., None]))
    return map_(F.Add, map_(F.Log, total(builder, terms)), shift)


def _arg_extreme(function: Function, node: Lowering) -> Value:
    value = node.input(0, *REALS)
    if node.attribute("select_last_index"):
        raise NotFused("it takes the last of equal values")
    rule = lambda builder, lines: builder.best(function, lines)  # noqa: E731
    return _over_axes(node, value, [node.attribute("axis", 0)], rule, INT64)


def _along(node: Lowering, value: Value, axis: int, rule: LineRule) -> Value:
    """Replaces each line along `axis` by another of its length."""
    axis = node.inner_axis(value, axis)
    lines = rule(node.builder, np.moveaxis(node.columns(value), axis, -1))
    return node.result(np.moveaxis(lines, -1, axis), value.element, value.axis)


def _softmax(node: Lowering) -> Value:
    value, node.is_inexact = node.input(0, *REALS), True
    axis = node.attribute("axis", -1 if node.opset >= 13 else 1)
    if node.opset < 13 and axis not in (-1, len(value.shape) - 1):
        raise NotFused("it spans several axes")
    return _along(node, value, axis, models.softmax)


def _lp_normalization(node: Lowering) -> Value:
    norm_of, node.is_inexact = {1: sum_of_magnitudes, 2: _length}[node.attribute("p", 2)], True

    def normalized(builder: Builder, lines: Array) -> Array:
        norm = norm_of(builder, lines)[..., None]
        return builder.map(F.Where, norm, builder.map(F.Div, lines, norm), 0)

    return _along(node, node.input(0, *REALS), node.attribute("axis", -1), normalized)


def _cumulative_sum(node: Lowering) -> Value:
    value, (axis,) = node.input(0, *NUMBERS), node.integers(1, "axis") or []
    is_constant = (node.builder.codes(node.columns(value)) == CONSTANT).all()
    is_long = value.shape[axis] > _LONGEST_CHAIN and not is_constant
    if node.attribute("exclusive") or node.attribute("reverse") or is_long:
        raise NotFused("it is exclusive, reversed or long")

    def running(builder: Builder, lines: Array) -> Array:
        if is_constant:
            return builder.constants(builder.numbers(lines, value.kind).cumsum(-1), value.kind)
        parts = np.split(lines, lines.shape[-1], -1)
        return np.concatenate(list(accumulate(parts, partial(builder.map, F.Add))), -1)

    return _along(node, value, axis, running)


def _top_k(node: Lowering) -> list[Value]:
    value, builder = node.matrix(*REALS), node.builder
    node.inner_axis(value, node.attribute("axis", -1))
    given = node.constant(1)
    count, (line,) = node.attribute("k") if given is None else given.item(), value.array
    if not node.attribute("sorted", 1) or not 0 < count <= len(line) <= MOST_ORDERED // 8:
        raise NotFused("it is unsorted, or onnxruntime is as fast on so many columns")
    function = F.Max if node.attribute("largest", 1) else F.Min
    codes = builder.add(Step(Opcode.ORDER, value.kind, function, line, count), Kind.CODE)
    indices = builder.indices(codes, len(line))
    chosen = categories.choose(builder, indices, line)
    return [value.holding(chosen[None]), value.holding(indices[None], INT64)]


def _weights(node: Lowering, index: int, value: Value) -> Array:
    node.constant(index)
    return node.input(index, value.element).array


def _matmul(node: Lowering) -> Value:
    value, node.is_inexact = node.matrix(*REALS), True
    weights = _weights(node, 1, value)
    if weights.ndim not in (1, 2):
        raise NotFused("its weights are not a matrix")
    columns = node.product(value.array[0], weights.reshape(len(weights), -1))
    return value.holding(columns[None] if weights.ndim == 2 else columns)


def _gemm(node: Lowering) -> Value:
    value, builder, node.is_inexact = node.matrix(*REALS), node.builder, True
    weights = _weights(node, 1, value)
    if node.attribute("transA") or weights.ndim != 2:
        raise NotFused("it works across rows")
    weights = weights.T if node.attribute("transB") else weights
    columns = node.product(value.array[0], weights)[None]
    if (alpha := node.attribute("alpha", 1.0)) != 1:
        columns = builder.map(F.Mul, columns, alpha)
    beta = node.attribute("beta", 1.0)
    if beta == 0 or len(node.inputs) < 3 or node.inputs[2] is None:
        return value.holding(columns)
    addend = node.input(2, value.element)
    common_row_axis([value, addend])
    addends = np.broadcast_to(builder.map(F.Mul, node.columns(addend), beta), columns.shape)
    return value.holding(builder.map(F.Add, columns, addends))


RULES: dict[str, Rule] = {
    # Each loop lowers the operator of its name, unless a later rule does.
    **{f.name: partial(_mapped, f) for f, operation in LOOPS.items() if operation.onnx == f.name},
    "Neg": _negated,
    "Sign": _formula(_sign, *REALS),
    "Max": partial(_extreme, F.Max),
    "Min": partial(_extreme, F.Min),
    "Sum": _sum,
    "Pow": _pow,
    "Clip": _clip,
    "Cast": _cast,
    "Where": _where,
    "Relu": _formula(lambda map_, x: map_(F.Max, x, 0), *REALS),
    "Reciprocal": _formula(lambda map_, x: map_(F.Div, 1, x), *REALS),
    "Ceil": _formula(lambda map_, x: map_(F.Neg, map_(F.Floor, map_(F.Neg, x))), *REALS),
    "Not": _formula(lambda map_, x: map_(F.Equal, x, 0), BOOL),
    "And": _formula(lambda map_, a, b: map_(F.Min, a, b), BOOL),
    "Or": _formula(lambda map_, a, b: map_(F.Max, a, b), BOOL),
    "IsNaN": lambda node: _elementwise(
        node,
        node.like_inputs(*REALS),
        lambda x: node.builder.map(F.Equal, node.builder.map(F.Equal, x, x), 0),
        BOOL,
    ),
    "Equal": _comparison(F.Equal),
    "Less": _comparison(F.Less),
    "LessOrEqual": _comparison(F.LessOrEqual),
    "Greater": _comparison(F.Less, swap=True),
    "GreaterOrEqual": _comparison(F.LessOrEqual, swap=True),
    "ReduceSum": _reduction(total, 2),
    "ReduceMean": _reduction(_mean, 2),
    "ReduceProd": _reduction(lambda builder, lines: builder.reduce(F.Mul, lines), 2),
    "ReduceSumSquare": _reduction(_sum_of_squares, 1),
    "ReduceL1": _reduction(sum_of_magnitudes, 2),
    "ReduceL2": _reduction(_length, 1),
    "ReduceLogSumExp": _reduction(_log_sum_exp, 0),
    "ArgMax": partial(_arg_extreme, F.Max),
    "ArgMin": partial(_arg_extreme, F.Min),
    "Softmax": _softmax,
    "LpNormalization": _lp_normalization,
    "CumSum": _cumulative_sum,
    "TopK": _top_k,
    "MatMul": _matmul,
    "Gemm": _gemm,
}
