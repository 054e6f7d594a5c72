"""The operators that only choose, join and reshape. With constant indices they cost nothing."""

from math import prod

import numpy as np
from onnx import numpy_helper

from ortcy._compile import categories
from ortcy._compile.instructions import Kind, NotFused
from ortcy._dtypes import Array
from ortcy._ir.ops import Function
from ortcy._rewrite.rows.values import (
    INT32,
    INT64,
    ROWS,
    STRING,
    Lowering,
    Rule,
    Value,
    constant_value,
)


def _reshaped(node: Lowering, value: Value, shape: list[int]) -> Value:
    """In `shape`, ROWS or else -1 is the axis that grows with the batch."""
    if value.axis is None:
        return value.holding(value.array.reshape(shape))
    if ROWS not in shape and -1 not in shape and shape[:1] == [node.fixed_rows]:
        shape = [ROWS, *shape[1:]]
    if ROWS not in shape and -1 not in shape:
        raise NotFused("its shape does not grow with the rows")
    axis = shape.index(ROWS if ROWS in shape else -1)
    sizes = [1 if size == ROWS else size for size in shape]
    whole = prod(size for size in sizes if size != -1)
    keeps_rows = prod(sizes[:axis]) == prod(value.shape[: value.axis]) and shape.count(ROWS) < 2
    if not keeps_rows or min(sizes) < -1 or not whole or value.array.size % whole:
        raise NotFused("it works across rows")
    return Value(value.array.reshape(sizes), value.element, axis)


def _extents(value: Value) -> list[int]:
    """The shape, with ROWS, or with -1 for a multiple of them."""
    rows = ROWS if value.axis is None or value.shape[value.axis] == 1 else -1
    return [rows if axis == value.axis else size for axis, size in enumerate(value.shape)]


def _reshape(node: Lowering) -> Value:
    value, shape = node.input(0), node.integers(1, "shape") or []
    if not node.attribute("allowzero"):
        shape = [_extents(value)[axis] if size == 0 else size for axis, size in enumerate(shape)]
    if value.axis is None and ROWS in shape:
        raise NotFused("it spreads a constant over the rows")
    return _reshaped(node, value, shape)


def _flatten(node: Lowering) -> Value:
    value, axis = node.input(0), node.attribute("axis", 1)
    shape = [prod(value.shape[:axis]), prod(value.shape[axis:])]
    if value.axis is not None:
        shape[value.axis >= len(value.shape[:axis])] = -1
    return _reshaped(node, value, shape)


def _squeeze(node: Lowering) -> Value:
    value, axes = node.input(0), node.integers(1, "axes")
    if not axes:  # would drop the rows of a batch of one
        raise NotFused("it names no axes")
    axes = [node.inner_axis(value, axis) for axis in axes]
    axis = value.axis and value.axis - sum(axis < value.axis for axis in axes)
    return Value(value.array.squeeze(tuple(axes)), value.element, axis)


def _unsqueeze(node: Lowering) -> Value:
    value, axes = node.input(0), node.integers(1, "axes") or []
    array = np.expand_dims(value.array, axes)
    old_axes = [axis for axis in range(array.ndim) if not {axis, axis - array.ndim} & {*axes}]
    return Value(array, value.element, None if value.axis is None else old_axes[value.axis])


def _transpose(node: Lowering) -> Value:
    value = node.input(0)
    order = node.attribute("perm") or list(range(len(value.shape)))[::-1]
    axis = None if value.axis is None else order.index(value.axis)
    return Value(value.array.transpose(order), value.element, axis)


def _concat(node: Lowering) -> Value:
    parts = node.like_inputs()
    if len({part.axis for part in parts}) > 1:
        raise NotFused("it joins rows to a constant")
    axis = node.inner_axis(parts[0], node.attribute("axis"))
    node.builder.spend(sum(part.array.size for part in parts))
    return parts[0].holding(np.concatenate([part.array for part in parts], axis))


def _split(node: Lowering) -> list[Value]:
    value, count = node.input(0), len(node.node.output)
    axis = node.inner_axis(value, node.attribute("axis", 0))
    sizes, length = node.integers(1, "split"), value.shape[axis]
    if not sizes and node.attribute("num_outputs"):
        size = -(-length // count)
        sizes = [size] * (count - 1) + [length - size * (count - 1)]
    sizes = sizes or [length // count] * count
    if sum(sizes) != length or min(sizes) < 1:
        raise ValueError("the sizes do not add up")
    return [value.holding(part) for part in np.split(value.array, np.cumsum(sizes)[:-1], axis)]


def _slice(node: Lowering) -> Value:
    value, starts, ends = node.input(0), node.integers(1, "starts"), node.integers(2, "ends")
    starts = starts or []
    axes = node.integers(3, "axes") or range(len(starts))
    steps = node.integers(4, "steps") or [1] * len(starts)
    if ROWS in starts + (ends or []) or min(steps) < 1:
        raise NotFused("it slices backwards, or by the number of rows")
    index = [slice(None)] * len(value.shape)
    for axis, start, end, step in zip(axes, starts, ends or [], steps, strict=True):
        takes_all = (start, step) == (0, 1) and end >= 2**31 - 1
        if not takes_all:
            index[node.inner_axis(value, axis)] = slice(start, end, step)
    return value.holding(value.array[tuple(index)])


def _positions(node: Lowering, indices: Value, length: int, *, from_end: bool) -> Array:
    """Indices that come from data, checked at each run and counted from 0."""
    lowest = -length * from_end

    def counted(index: Array) -> Array:
        return np.where((index >= lowest) & (index < length), index % length, categories.ABSENT)

    positions = node.builder.fold(counted, indices.array.reshape(-1, 1), Kind.INTEGER)
    positions = positions.reshape(indices.shape)
    if (positions < 0).any():
        node.builder.spend(length)
        known = {index: index % length for index in range(lowest, length)}
        positions = categories.find(node.builder, indices.array, dict(known.items()), is_text=False)
    faults = node.builder.cast(node.builder.map(Function.Less, positions, 0), Kind.FLOAT)
    node.require(faults, f"was given an index outside its {length} entries")
    return positions


def _take(node: Lowering, data: Value, indices: Value, axis: int, *, from_end: bool) -> Value:
    """numpy's `take`."""
    length = data.shape[axis]
    node.builder.spend(data.array.size // length * indices.array.size)
    if indices.axis is None:
        if (indices.array < -length * from_end).any():
            raise ValueError("an index is out of range")
        moves = data.axis is not None and axis < data.axis
        rows = data.axis + len(indices.shape) - 1 if data.axis and moves else data.axis
        return Value(np.asarray(data.array.take(indices.array, axis)), data.element, rows)
    if data.axis is not None:
        raise NotFused("it works across rows")
    lines = np.moveaxis(data.array, axis, -1)
    shape = (*data.shape[:axis], *indices.shape, *data.shape[axis + 1 :])
    if data.element != STRING and (codes := node.builder.codes_behind(indices.array, length)).size:
        chosen = [
            node.builder.shared_lookup(codes, x, data.kind) for x in lines.reshape(-1, length)
        ]
        columns = np.moveaxis(np.reshape(chosen, (*lines.shape[:-1], -1)), -1, axis)
        return Value(columns.reshape(shape), data.element, axis + indices.axis)
    node.builder.spend(data.array.size * indices.array.size)
    positions = _positions(node, indices, length, from_end=from_end).ravel()
    lines = np.moveaxis(node.columns(data), axis, -1)
    chosen = [categories.choose(node.builder, positions, x) for x in lines.reshape(-1, length)]
    columns = np.moveaxis(np.reshape(chosen, (*lines.shape[:-1], -1)), -1, axis)
    return Value(columns.reshape(shape), data.element, axis + indices.axis)


def _gather(node: Lowering) -> Value:
    data = node.input(0)
    axis = node.inner_axis(data, node.attribute("axis", 0))
    return _take(node, data, node.input(1, INT64, INT32), axis, from_end=True)


def _extract_features(node: Lowering) -> Value:
    data, indices = node.input(0), node.input(1, INT64)
    node.inner_axis(data, -1)
    if len(data.shape) == 1:
        data = data.holding(data.array[None])
    return _take(node, data, _reshaped(node, indices, [-1]), len(data.shape) - 1, from_end=False)


def _gather_elements(node: Lowering) -> Value:
    data, indices = node.matrix(), node.input(1, INT64, INT32)
    node.inner_axis(data, node.attribute("axis", 0))
    if (indices.axis, indices.shape[:-1]) != (0, (1,)) or data.element == STRING:
        raise NotFused("it needs numbers, and a row of indices for each row")
    positions = _positions(node, indices, data.shape[1], from_end=True)
    return data.holding(categories.choose(node.builder, positions[0], data.array[0])[None])


def _shape(node: Lowering) -> Value:
    extents = _extents(node.input(0))[node.attribute("start", 0) : node.attribute("end")]
    if -1 in extents:
        raise NotFused("an extent is a multiple of the rows")
    return Value(np.array(extents, np.int64), INT64)


def _constant_of_shape(node: Lowering) -> Value:
    shape, tensor = node.integers(0, "shape") or [], node.attribute("value")
    number = np.zeros((), np.float32) if tensor is None else numpy_helper.to_array(tensor)
    fill = constant_value(node.builder, number.reshape(()))
    sizes = [1 if size == ROWS else size for size in shape]
    if fill is None or shape.count(ROWS) > 1:
        raise NotFused("its result is of another type, or has rows on two axes")
    node.builder.spend(prod(sizes))
    axis = shape.index(ROWS) if ROWS in shape else None
    return node.result(np.broadcast_to(node.columns(fill), sizes), fill.element, axis)


RULES: dict[str, Rule] = {
    "Identity": lambda node: node.input(0),
    "Reshape": _reshape,
    "Flatten": _flatten,
    "Squeeze": _squeeze,
    "Unsqueeze": _unsqueeze,
    "Transpose": _transpose,
    "Concat": _concat,
    "Split": _split,
    "Slice": _slice,
    "Gather": _gather,
    "GatherElements": _gather_elements,
    "Shape": _shape,
    "ConstantOfShape": _constant_of_shape,
}
ML_RULES: dict[str, Rule] = {"ArrayFeatureExtractor": _extract_features}
# Where the result of a Shape may go: the operator, and which of its inputs, or None for any.
TAKES_EXTENTS = {
    **dict.fromkeys(("Identity", "Concat", "Reshape")),
    **dict.fromkeys(("Gather", "Slice", "Squeeze", "Unsqueeze", "ConstantOfShape"), 0),
}
