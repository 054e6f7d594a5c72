"""GRU, LSTM and RNN over a short sequence of a fixed length, which is unrolled."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.onnx.node import Node, Rule
from ortcy._importers.onnx.tensors import FLOAT, Tensor, Unsupported, tensor_of
from ortcy._ir.value import Value, concat, constant

Activation = Callable[[Value], Value]
# Takes one step's input and the states, and returns the next states. The hidden one is first.
Cell = Callable[..., list[Value]]
LONGEST_SEQUENCE = 64
_ACTIVATIONS: dict[bytes, Activation] = {
    b"sigmoid": partial(Value, "sigmoid"),
    b"tanh": partial(Value, "tanh"),
    b"relu": lambda x: np.maximum(x, 0),
}
_IS_REVERSED = {b"forward": [False], b"reverse": [True], b"bidirectional": [False, True]}
_SEQUENCE_LENGTHS, _FIRST_STATE, _PEEPHOLES = 4, 5, 7  # among the inputs


def _rnn(node: Node, w: Array, r: Array, biases: Array, activation: Activation) -> Cell:
    weights, bias = np.vstack([w, r]), biases.sum(axis=0)
    return lambda x, h: [activation(concat([x, h]) @ weights + bias)]


def _gru(
    node: Node, w: Array, r: Array, biases: Array, gate: Activation, activation: Activation
) -> Cell:
    size, resets_late = len(r), node.attribute("linear_before_reset", 0)
    both, bias = np.vstack([w, r]), biases.sum(axis=0)
    gate_weights, new_weights = np.split(both, [2 * size], axis=1)
    from_input, from_state = np.split(new_weights, [len(w)])

    def step(x: Value, h: Value) -> list[Value]:
        gates = gate(concat([x, h]) @ gate_weights + bias[: 2 * size])
        update, reset = gates[:, :size], gates[:, size:]
        if resets_late:
            recurrent = h @ from_state + biases[1, 2 * size :]
            new = activation(x @ from_input + biases[0, 2 * size :] + reset * recurrent)
        else:
            new = activation(concat([x, reset * h]) @ new_weights + bias[2 * size :])
        return [(1 - update) * new + update * h]

    return step


def _lstm(
    node: Node,
    w: Array,
    r: Array,
    biases: Array,
    gate: Activation,
    activation: Activation,
    last_activation: Activation,
) -> Cell:
    has_peepholes = node.has_input(_PEEPHOLES) and node.constant(_PEEPHOLES).any()
    if has_peepholes or node.attribute("input_forget"):
        raise Unsupported("it has peepholes, or couples its gates")
    size, weights, bias = len(r), np.vstack([w, r]), biases.sum(axis=0)

    def step(x: Value, h: Value, c: Value) -> list[Value]:
        sums = concat([x, h]) @ weights + bias
        gates = gate(sums[:, : 3 * size])
        keep_new, show, keep_old = (gates[:, i * size : (i + 1) * size] for i in range(3))
        c = keep_old * c + keep_new * activation(sums[:, 3 * size :])
        return [show * last_activation(c), c]

    return step


def _by_step(tensor: Tensor, rows_axis: int | None) -> list[Value]:
    """Splits a tensor of the shape [steps or directions, rows, columns]."""
    if tensor.shape[1:-1] != (1,) or tensor.axis != rows_axis:
        raise Unsupported("it works across rows")
    return [tensor.view(part).flat() for part in tensor.array]


def _check_lengths(node: Node, steps: int) -> None:
    if steps > LONGEST_SEQUENCE:
        raise Unsupported(f"its sequence has over {LONGEST_SEQUENCE} steps")
    if node.has_input(_SEQUENCE_LENGTHS):
        tensor = node.input(_SEQUENCE_LENGTHS)
        lengths = node.compiler.numbers(tensor.flat())
        has_rows = (tensor.axis is None) == (node.input(0).axis is None)
        if lengths is None or lengths.tolist() != [steps] or not has_rows:
            raise Unsupported("its sequences may differ in length")


def _recurrent(
    make_cell: Callable[..., Cell],
    gate_count: int,
    state_count: int,
    names: list[bytes],
    node: Node,
) -> list[Tensor]:
    """`names` are those of the default activations."""
    x, node.is_inexact = node.input(0, FLOAT), True
    if node.attribute("layout") or x.is_constant:
        raise Unsupported("its rows come first, or its input is a constant")
    axis = None if x.axis is None else 1
    steps, directions = _by_step(x, axis), _IS_REVERSED[node.attribute("direction", b"forward")]
    _check_lengths(node, len(steps))
    count, size = len(directions), node.attribute("hidden_size")
    w, r, width = node.constant(1, FLOAT), node.constant(2, FLOAT), gate_count * size
    biases = node.constant(3, FLOAT) if node.has_input(3) else np.zeros((count, 2 * width), "f4")
    shapes = [(count, width, x.shape[2]), (count, width, size), (count, 2 * width)]
    if [w.shape, r.shape, biases.shape] != shapes:
        raise ValueError("the shapes disagree")
    activations = [_ACTIVATIONS[x.lower()] for x in node.attribute("activations", names * count)]

    first_states = []
    for index in range(_FIRST_STATE, _FIRST_STATE + state_count):
        if not node.has_input(index):
            first_states.append([constant(np.zeros(size), np.dtype(np.float32))] * count)
        elif node.input(index, FLOAT).shape == (count, 1, size):
            first_states.append(_by_step(node.input(index), axis))
        else:
            raise ValueError("the shapes disagree")

    hidden, last_states = [], []
    for way, is_reversed in enumerate(directions):
        functions = activations[way * len(names) : (way + 1) * len(names)]
        cell = make_cell(node, w[way].T, r[way].T, biases[way].reshape(2, width), *functions)
        states, sequence = [state[way] for state in first_states], []
        for step in steps[::-1] if is_reversed else steps:
            states = cell(step, *states)
            sequence.append(states[0])
        hidden.append(sequence[::-1] if is_reversed else sequence)
        last_states.append(states)

    in_time = concat([h for step in zip(*hidden, strict=True) for h in step])
    results = [tensor_of(in_time, (len(steps), count, 1, size), FLOAT, axis and 2)]
    for by_direction in zip(*last_states, strict=True):
        results.append(tensor_of(concat(by_direction), (count, 1, size), FLOAT, axis))
    return results[: len(node.proto.output)]


RULES: dict[str, Rule] = {
    "RNN": partial(_recurrent, _rnn, 1, 1, [b"Tanh"]),
    "GRU": partial(_recurrent, _gru, 3, 1, [b"Sigmoid", b"Tanh"]),
    "LSTM": partial(_recurrent, _lstm, 4, 2, [b"Sigmoid", b"Tanh", b"Tanh"]),
}
