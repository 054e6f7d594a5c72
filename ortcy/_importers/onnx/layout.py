"""The operators that only reshape, join and repeat. They cost nothing when a program runs."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from ortcy._graph.protos import to_array
from ortcy._importers.onnx.node import Node, Rule
from ortcy._importers.onnx.tensors import (
    DTYPES,
    INTEGERS,
    REALS,
    ROWS,
    Tensor,
    Unsupported,
    common_row_axis,
    constant_tensor,
    counts_rows,
)
from ortcy._ir.value import concat


def _for_one_row(extents: list[int]) -> tuple[list[int], int | None]:
    """Returns the shape for a batch of one, and the axis of the rows if it names any."""
    axes = [axis for axis, extent in enumerate(extents) if counts_rows(extent)]
    if len(axes) > 1:
        raise Unsupported("it has rows on two axes")
    return [x - ROWS + 1 if counts_rows(x) else x for x in extents], min(axes, default=None)


def reshaped(node: Node, tensor: Tensor, extents: list[int]) -> Tensor:
    """If no extent stands for the rows, the one that is -1 grows with the batch."""
    shape, axis = _for_one_row(extents)
    if min(shape, default=0) < -1:
        raise ValueError("an extent is negative")
    if tensor.axis is None:
        if axis is not None:
            raise Unsupported("it spreads a constant over the rows")
        return tensor.view(tensor.array.reshape(shape))
    if axis is None and -1 in shape:
        axis = shape.index(-1)
    elif axis is None and node.fixed_rows and shape and shape[0] % node.fixed_rows == 0:
        shape[0], axis = shape[0] // node.fixed_rows, 0
    if axis is None:
        raise Unsupported("its shape does not grow with the rows")
    whole = prod(size for size in shape if size != -1)
    if not whole or tensor.array.size % whole:
        raise Unsupported("it works across rows")
    array = tensor.array.reshape(shape)
    if prod(array.shape[:axis]) != prod(tensor.shape[: tensor.axis]):
        raise Unsupported("it works across rows")
    return replace(tensor, array=array, axis=axis)


def _reshape(node: Node) -> Tensor:
    tensor, extents = node.input(0), node.integers(1, "shape") or []
    if not node.attribute("allowzero"):
        extents = [tensor.extents[axis] if x == 0 else x for axis, x in enumerate(extents)]
    return reshaped(node, tensor, extents)


def _flatten(node: Node) -> Tensor:
    tensor, axis = node.input(0), node.attribute("axis", 1)
    if abs(axis) > tensor.rank:
        raise ValueError("the axis is out of range")
    shape = [prod(tensor.shape[:axis]), prod(tensor.shape[axis:])]
    if tensor.axis is not None:
        shape[tensor.axis >= len(tensor.shape[:axis])] = -1
    return reshaped(node, tensor, shape)


def _squeeze(node: Node) -> Tensor:
    tensor, axes = node.input(0), node.integers(1, "axes")
    if not axes and tensor.axis is not None:  # that would drop the rows of a batch of one
        raise Unsupported("it names no axes")
    return tensor.squeeze(axes or [axis for axis, size in enumerate(tensor.shape) if size == 1])


def _transpose(node: Node) -> Tensor:
    tensor = node.input(0)
    return tensor.transpose(node.attribute("perm") or range(tensor.rank)[::-1])


def joined(node: Node, parts: Sequence[Tensor], axis: int) -> Tensor:
    if len({part.axis for part in parts}) > 1:
        raise Unsupported("it joins rows to a constant")
    first, axis = parts[0], parts[0].inner_axis(axis)
    node.compiler.spend(sum(part.array.size for part in parts) / 4)
    if all(part.value is first.value for part in parts):
        return first.view(np.concatenate([part.array for part in parts], axis))
    ends = np.cumsum([part.array.size for part in parts])
    runs = np.split(np.arange(ends[-1]), ends[:-1])
    columns = [run.reshape(part.shape) for run, part in zip(runs, parts, strict=True)]
    value = concat([part.flat() for part in parts if part.array.size])
    return Tensor(np.concatenate(columns, axis), first.element, value, first.axis)


def _split(node: Node) -> list[Tensor]:
    tensor, count = node.input(0), len(node.proto.output)
    axis = tensor.inner_axis(node.attribute("axis", 0))
    sizes, length = node.integers(1, "split"), tensor.shape[axis]
    if not sizes and node.attribute("num_outputs"):
        size = -(-length // count)
        sizes = [size] * (count - 1) + [length - size * (count - 1)]
    sizes = sizes or [length // count] * count
    if sum(sizes) != length or min(sizes) < 1:
        raise ValueError("the sizes do not add up")
    return [tensor.view(part) for part in np.split(tensor.array, np.cumsum(sizes)[:-1], axis)]


def _slice(node: Node) -> Tensor:
    tensor, starts = node.input(0), node.integers(1, "starts") or []
    ends = node.integers(2, "ends") or []
    axes = node.integers(3, "axes") or range(len(starts))
    steps = node.integers(4, "steps") or [1] * len(starts)
    index = [slice(None)] * tensor.rank
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        # onnxruntime and Python clamp these differently.
        is_odd = step < 0 and (start < -tensor.shape[axis] or end >= 2**31 - 1)
        if is_odd or counts_rows(start) or counts_rows(end):
            raise Unsupported("it slices backwards from outside its input")
        if (start, step) != (0, 1) or end < 2**31 - 1:
            index[tensor.inner_axis(axis)] = slice(start, end, step)
    return tensor.view(tensor.array[tuple(index)])


def _broadcast(node: Node, tensor: Tensor, extents: list[int]) -> Tensor:
    shape, axis = _for_one_row(extents)
    node.compiler.spend(prod(shape) / 4)
    frame = Tensor(np.broadcast_to(0, shape), tensor.element, axis=axis)
    axis, full_shape = common_row_axis([tensor, frame]), np.broadcast_shapes(tensor.shape, shape)
    node.compiler.spend(prod(full_shape) / 4)
    if tensor.is_constant and axis is not None:
        columns = np.arange(tensor.array.size).reshape(tensor.shape)
        tensor = Tensor(columns, tensor.element, tensor.flat())
    return replace(tensor, array=np.broadcast_to(tensor.array, full_shape), axis=axis)


def _constant_of_shape(node: Node) -> Tensor:
    stored = node.attribute("value")
    number = np.zeros((), np.float32) if stored is None else to_array(stored)
    fill = constant_tensor(number.reshape(()))
    if fill is None:
        raise Unsupported("its result is of a type that is not fused")
    return _broadcast(node, fill, node.constant(0).tolist())


def _tile(node: Node) -> Tensor:
    tensor, repeats = node.input(0), node.constant(1).tolist()
    counts, axis = _for_one_row(repeats)
    is_across = tensor.axis is not None and (axis is not None or counts[tensor.axis] != 1)
    if is_across or len(counts) != tensor.rank or (axis is not None and tensor.shape[axis] != 1):
        raise Unsupported("it works across rows")
    node.compiler.spend(tensor.array.size * prod(counts) / 4)
    tiled = tensor.view(np.tile(tensor.array, [1 if counts_rows(x) else x for x in repeats]))
    return _broadcast(node, tiled, [x if counts_rows(x) else 1 for x in repeats])


def _pad(node: Node) -> Tensor:
    tensor, pads = node.input(0, *REALS, *INTEGERS), node.integers(1, "pads") or []
    if node.attribute("mode", b"constant") != b"constant" or min(pads) < 0:
        raise Unsupported("it pads with its own elements, or cuts some off")
    number = node.constant(2).item() if node.has_input(2) else node.attribute("value", 0)
    fill = Tensor(np.array(number, DTYPES[tensor.element]), tensor.element)
    axes = node.integers(3, "axes") or range(tensor.rank)
    for axis, *sizes in zip(axes, *np.reshape(pads, (2, -1)).tolist(), strict=True):
        if any(sizes):
            axis, extents = tensor.inner_axis(axis), tensor.extents
            before, after = ([*extents[:axis], size, *extents[axis + 1 :]] for size in sizes)
            parts = _broadcast(node, fill, before), tensor, _broadcast(node, fill, after)
            tensor = joined(node, parts, axis)
    return tensor


RULES: dict[str, Rule] = {
    "Identity": lambda node: node.input(0),
    "Reshape": _reshape,
    "Flatten": _flatten,
    "Squeeze": _squeeze,
    "Unsqueeze": lambda node: node.input(0).expand_dims(node.integers(1, "axes") or []),
    "Transpose": _transpose,
    "Concat": lambda node: joined(node, node.like_inputs(), node.attribute("axis")),
    "Split": _split,
    "Slice": _slice,
    "Expand": lambda node: _broadcast(node, node.input(0), node.constant(1).tolist()),
    "ConstantOfShape": _constant_of_shape,
    "Tile": _tile,
    "Pad": _pad,
}
