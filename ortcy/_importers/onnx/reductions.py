"""The operators that work along some axes within a row.

Their rules see *lines*: a value whose columns are `count` equal runs, one for each result.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from math import prod
from operator import mul

import numpy as np

from ortcy._importers.onnx.node import Node, Rule
from ortcy._importers.onnx.tensors import INT64, REALS, Tensor, Unsupported, tensor_of
from ortcy._ir.value import Value, concat, constant, softmax, where

LineRule = Callable[[Value, int], Value]  # takes the lines and their number
_LONGEST_CHAIN = 1024  # of operations that one node may become


def repeated(per_line: Value, lines: Value) -> Value:
    """Returns each line's one result, beside each of that line's columns."""
    if per_line.width == 1:
        return per_line
    return per_line[:, np.arange(lines.width) // (lines.width // per_line.width)]


def each_line(function: Callable[[Value], Value]) -> LineRule:
    def rule(lines: Value, count: int) -> Value:
        if count > _LONGEST_CHAIN:
            raise Unsupported(f"it works on over {_LONGEST_CHAIN:,} parts of each row")
        runs = np.arange(lines.width).reshape(count, -1)
        return concat([function(lines[:, run]) for run in runs])

    return rule


def along(node: Node, tensor: Tensor, axes: Sequence[int], rule: LineRule, to: int = 0) -> Tensor:
    """Replaces each line along `axes` by the rule's columns for it, of the element type `to`."""
    axes = sorted({tensor.inner_axis(axis) for axis in axes})
    last = range(-len(axes), 0)
    moved = tensor.move_axes(axes, last)
    outer, inner = moved.shape[: -len(axes)], moved.shape[-len(axes) :]
    value = rule(moved.flat(), prod(outer))
    if value.width != moved.array.size:
        inner = (*[1] * (len(axes) - 1), value.width // prod(outer))
    result = tensor_of(value, outer + inner, to or tensor.element, moved.axis)
    return node.folded(result, tensor).move_axes(last, axes)


def _reduced(node: Node, axes: list[int], rule: LineRule, to: int = 0) -> Tensor:
    result = along(node, node.input(0, *REALS), axes, rule, to)
    return result if node.attribute("keepdims", 1) else result.squeeze(sorted({*axes}))


def _reduction(rule: LineRule, exact_up_to: int) -> Rule:
    """onnxruntime adds and multiplies longer lines in an order of its own."""

    def read(node: Node) -> Tensor:
        tensor, axes = node.input(0, *REALS), node.integers(1, "axes")
        if node.attribute("noop_with_empty_axes") and not axes:
            raise Unsupported("it names no axes")
        axes = axes or list(range(tensor.rank))
        node.is_inexact = prod(tensor.shape[axis] for axis in axes) > exact_up_to
        return _reduced(node, axes, rule)

    return read


def mean(lines: Value, count: int) -> Value:
    return lines.sum(count) / (lines.width // count)


def _largest(lines: Value, count: int) -> Value:
    return Value("max", lines, groups=count)


def _product(lines: Value, count: int) -> Value:
    if lines.width > count * _LONGEST_CHAIN:
        raise Unsupported(f"it multiplies over {_LONGEST_CHAIN:,} numbers")
    return reduce(mul, (lines[:, x] for x in np.arange(lines.width).reshape(count, -1).T))


def _magnitudes(lines: Value, count: int) -> Value:
    return abs(lines).sum(count)


def _squares(lines: Value, count: int) -> Value:
    return (lines * lines).sum(count)


def _length(lines: Value, count: int) -> Value:
    return np.sqrt(_squares(lines, count))


def _log_sum_exp(lines: Value, count: int) -> Value:
    largest = _largest(lines, count)
    shift = np.where(np.isfinite(largest), largest, 0)
    return np.log(np.exp(lines - repeated(shift, lines)).sum(count)) + shift


def _log_softmax(lines: Value, count: int) -> Value:
    shifted = lines - repeated(_largest(lines, count), lines)
    return shifted - repeated(np.log(np.exp(shifted).sum(count)), lines)


def _arg_extreme(function: Callable[[Value], Value], node: Node) -> Tensor:
    if node.attribute("select_last_index"):
        raise Unsupported("it takes the last of equal values")
    return _reduced(node, [node.attribute("axis", 0)], each_line(function), INT64)


def _softmax(rule: LineRule, node: Node) -> Tensor:
    tensor, node.is_inexact = node.input(0, *REALS), True
    axis = range(tensor.rank)[node.attribute("axis", -1 if node.opset >= 13 else 1)]
    return along(node, tensor, [axis] if node.opset >= 13 else range(axis, tensor.rank), rule)


def _lp_normalization(node: Node) -> Tensor:
    norm_of, node.is_inexact = {1: _magnitudes, 2: _length}[node.attribute("p", 2)], True

    def normalized(lines: Value, count: int) -> Value:
        norm = repeated(norm_of(lines, count), lines)
        return where(norm == 0, 0, lines / norm)

    return along(node, node.input(0, *REALS), [node.attribute("axis", -1)], normalized)


def _cumulative_sum(node: Node) -> Tensor:
    if node.attribute("exclusive") or node.attribute("reverse"):
        raise Unsupported("it is exclusive or reversed")

    def running(line: Value) -> Value:
        if (numbers := node.compiler.numbers(line)) is not None:
            return constant(numbers.cumsum(), line.dtype)
        if line.width > _LONGEST_CHAIN:
            raise Unsupported(f"it runs over more than {_LONGEST_CHAIN:,} numbers")
        return line.cumsum()

    (axis,) = node.integers(1, "axis") or []
    return along(node, node.input(0, *REALS, INT64), [axis], each_line(running))


def _negated(x: Value) -> Value:
    """Older exports search for the largest of the distances times -1."""
    is_scaled = x.op == "multiply" and x.arguments[1].op == "constant"
    is_negated = is_scaled and x.arguments[1].attributes["values"].tolist() == [-1]
    return x.arguments[0] if is_negated else -x


def _top_k(node: Node) -> list[Tensor]:
    tensor = node.matrix(*REALS)
    (count,) = node.constant(1).tolist() if node.has_input(1) else [node.attribute("k")]
    if node.attribute("axis", -1) not in (1, -1) or not node.attribute("sorted", 1):
        raise Unsupported("it is unsorted, or works across rows")
    if node.attribute("largest", 1):
        least, indices = _negated(tensor.flat()).smallest(count)
        return [node.rows(-least, tensor.element), node.rows(indices, INT64)]
    least, indices = tensor.flat().smallest(count)
    return [node.rows(least, tensor.element), node.rows(indices, INT64)]


def _global_average_pool(node: Node) -> Tensor:
    tensor, node.is_inexact = node.input(0, *REALS), True
    return along(node, tensor, range(2, tensor.rank), mean)


RULES: dict[str, Rule] = {
    "ReduceSum": _reduction(Value.sum, 2),
    "ReduceMean": _reduction(mean, 2),
    "ReduceProd": _reduction(_product, 2),
    "ReduceSumSquare": _reduction(_squares, 1),
    "ReduceL1": _reduction(_magnitudes, 2),
    "ReduceL2": _reduction(_length, 1),
    "ReduceLogSumExp": _reduction(_log_sum_exp, 0),
    # Inexact, for onnxruntime's answer for NaN depends on where in the line it is.
    "ReduceMax": _reduction(_largest, 1),
    "ReduceMin": _reduction(lambda lines, count: -_largest(-lines, count), 1),
    "GlobalAveragePool": _global_average_pool,
    "ArgMax": partial(_arg_extreme, Value.argmax),
    "ArgMin": partial(_arg_extreme, lambda line: (-line).argmax()),
    "Softmax": partial(_softmax, each_line(softmax)),
    "LogSoftmax": partial(_softmax, _log_softmax),
    "LpNormalization": _lp_normalization,
    "CumSum": _cumulative_sum,
    "TopK": _top_k,
}
