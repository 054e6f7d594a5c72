"""The operators that choose elements by their indices, which may come from the data."""

from dataclasses import replace
from math import prod

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.onnx.layout import reshaped
from ortcy._importers.onnx.node import Node, Rule
from ortcy._importers.onnx.tensors import (
    DTYPES,
    INT64,
    INTEGERS,
    REALS,
    STRING,
    Tensor,
    Unsupported,
    tensor_of,
)
from ortcy._ir.value import Value, constant, in_order, lookup, take_along


def _checked(node: Node, indices: Tensor, length: int, *, from_end: bool) -> Value:
    """Returns indices that count from 0. A run fails for any that is out of range."""
    index, source = indices.flat(), indices.value
    is_searched = source is not None and source.op in ("argmax", "argsort")
    if source is not None and is_searched and source.arguments[0].width <= length:
        return index
    is_within = (index >= -length * from_end) & (index < length)
    node.require(is_within, f"was given an index outside its {length} entries")
    return np.where(index < 0, index + length, index) if from_end else index


def _take(node: Node, data: Tensor, indices: Tensor, axis: int, *, from_end: bool) -> Tensor:
    """Does what numpy's `take` does."""
    length = data.shape[axis]
    node.compiler.spend(data.array.size // length * indices.array.size / 4)
    if indices.is_constant:
        if (indices.array < -length * from_end).any():
            raise ValueError("an index is out of range")
        rows = data.axis + indices.rank - 1 if data.axis and axis < data.axis else data.axis
        return replace(data.view(data.array.take(indices.array, axis)), axis=rows)
    if not data.is_constant:
        raise Unsupported("both its data and its indices vary")
    entries = np.moveaxis(data.array, axis, 0)
    table = entries.reshape(length, -1) if entries.size > length else entries.ravel()
    if from_end and data.rank > 1 and data.element in REALS:
        value = Value("embed", indices.flat(), table=table.reshape(length, -1))
    else:
        value = lookup(_checked(node, indices, length, from_end=from_end), table)
    chosen = tensor_of(value, indices.shape + entries.shape[1:], data.element, indices.axis)
    return chosen.move_axes(range(indices.rank), range(axis, axis + indices.rank))


def _gather(node: Node) -> Tensor:
    data = node.input(0)
    axis = data.inner_axis(node.attribute("axis", 0))
    return _take(node, data, node.input(1, *INTEGERS), axis, from_end=True)


def _labels_within_radius(node: Node, labels: Array, index: Value) -> Value | None:
    """Looks up the label of each of a model's samples, by one of two constant indices.

    skl2onnx gives the samples outside a radius the index -1, and then weighs their labels by 0.
    onnxruntime now refuses that index. Here it is the last.
    """
    if index.op != "where" or labels.ndim != 1:
        return None
    is_inside, *choices = index.arguments
    if not any(x.op == "measure" and x.width == index.width for x in in_order([is_inside])):
        return None
    numbers = [x for x in map(node.compiler.numbers, choices) if x is not None and x.min() >= -1]
    if len(numbers) < 2:
        return None
    return np.where(is_inside, *(constant(labels[x], labels.dtype) for x in numbers))


def _extract_features(node: Node) -> Tensor:
    data, indices = node.input(0), reshaped(node, node.input(1, INT64), [-1])
    data.inner_axis(-1)
    labels = _labels_within_radius(node, data.array, indices.flat()) if data.is_constant else None
    if labels is not None:
        return tensor_of(labels, indices.shape, data.element, indices.axis).expand_dims([0])
    if data.rank == 1:
        data = data.expand_dims([0])
    return _take(node, data, indices, data.rank - 1, from_end=False)


def _gather_elements(node: Node) -> Tensor:
    data, indices = node.matrix(), node.input(1, *INTEGERS)
    has_rows = indices.axis == data.axis and indices.shape[:-1] == (1,)
    if node.attribute("axis", 0) not in (1, -1) or not has_rows or data.element == STRING:
        raise Unsupported("it needs numbers, and a row of indices for each row")
    index = _checked(node, indices, data.shape[1], from_end=True)
    return node.rows(take_along(data.flat(), index), data.element)


def _gather_by_tuples(node: Node) -> Tensor:
    data, indices = node.input(0), node.constant(1, INT64)
    if node.attribute("batch_dims"):
        raise Unsupported("it has batch dimensions")
    depth = indices.shape[-1]
    for axis in range(depth):
        data.inner_axis(axis)
    node.compiler.spend(indices.size * prod(data.shape[depth:]) / 4)
    chosen = data.view(data.array[tuple(np.moveaxis(indices, -1, 0))])
    return replace(chosen, axis=data.axis and data.axis - depth + indices.ndim - 1)


def _one_hot(node: Node) -> Tensor:
    indices, depth = node.input(0, *INTEGERS), int(node.constant(1).item())
    (off, on), element = node.constant(2, *REALS, INT64), node.input(2).element
    node.compiler.spend(depth)
    from_start = node.map(lambda x: np.where(x < 0, x + depth, x), indices).expand_dims([-1])

    def marked(index: Value, place: Value) -> Value:
        return np.where(index == place, *(constant(x, DTYPES[element]) for x in (on, off)))

    result = node.map(marked, from_start, Tensor(np.arange(depth), INT64), element=element)
    return result.move_axes([-1], [node.attribute("axis", -1)])


RULES: dict[str, Rule] = {
    "Gather": _gather,
    "GatherElements": _gather_elements,
    "GatherND": _gather_by_tuples,
    "OneHot": _one_hot,
}
ML_RULES: dict[str, Rule] = {"ArrayFeatureExtractor": _extract_features}
