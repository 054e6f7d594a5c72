"""Estimates of the nanoseconds that an instruction takes for one row of a batch."""

from ortcy._compile.instructions import Opcode, Step
from ortcy._ir.ops import LOOPS, Function

_MOVE, _ARITHMETIC, MULTIPLY_ADD = 0.35, 0.12, 0.03
# For each operand or result of an instruction, whichever are more.
_STEP_RATES = {
    **dict.fromkeys((Opcode.LOOKUP, Opcode.TAKE), 0.5),
    **dict.fromkeys((Opcode.ENCODE, Opcode.SEARCH), 3.0),
    **dict.fromkeys((Opcode.ORDER, Opcode.HASH), 12.0),
}
_A_CALL = 3.0  # of an instruction on one row
# What onnxruntime's nodes take at the least: for each result, and for each row.
_RUNTIME_RATES = {
    **dict.fromkeys(("Reshape", "Flatten", "Squeeze", "Unsqueeze"), 0.0),
    **dict.fromkeys(("Sigmoid", "Tanh", "Exp", "Softmax", "Sqrt"), 0.3),
    **dict.fromkeys(("ArgMax", "ArgMin"), 0.6),
    **dict.fromkeys(("Gelu", "Erf", "BatchNormalization", "LayerNormalization"), 0.6),
    **{"GRU": 10.0, "LSTM": 5.0, "ReduceLogSumExp": 4.0, "TopK": 15.0},
}
RUNTIME_MOVE = 0.2  # for each value of a graph's inputs and outputs
_RUNTIME_ROWS = {
    **dict.fromkeys(("Concat", "Softmax", "Gather"), 10.0),
    **dict.fromkeys(("ReduceSum", "ReduceSumSquare", "Add", "Sub", "Mul", "Div"), 4.0),
}


def padded(outputs: int) -> int:
    return -(-outputs // 8) * 8


def instruction_cost(step: Step, width: int, operand_count: int) -> float:
    if step.weights is not None:
        terms = len(step.weights.matrix) + 2 * len(step.weights.addends)
        return terms * padded(width) * MULTIPLY_ADD + (operand_count + width) * _MOVE
    if step.opcode == Opcode.MAP:
        return width * LOOPS[Function(step.variant)].cost
    moves = step.opcode in (Opcode.LOAD, Opcode.FOREST)
    return max(width, operand_count) * _STEP_RATES.get(step.opcode, _MOVE if moves else _ARITHMETIC)


def store_cost(width: int) -> float:
    return width * _MOVE


def product_cost(step: Step, width: int) -> float:
    return 0 if step.weights is None else len(step.weights.matrix) * padded(width) * MULTIPLY_ADD


def cost_by_row(step: Step, width: int, operand_count: int) -> float:
    """The same as `instruction_cost`, in a network, whose blocks are stored by row."""
    if step.weights is not None:
        return _A_CALL + product_cost(step, width)
    if step.opcode in (Opcode.LOAD, Opcode.EMBED):
        return _A_CALL + operand_count + width * _ARITHMETIC
    if step.opcode in (Opcode.REDUCE, Opcode.BEST):  # each term waits for the one before
        return _A_CALL + operand_count / min(width, 4)
    is_long = step.opcode == Opcode.MAP and not LOOPS[Function(step.variant)].is_exact
    return _A_CALL + instruction_cost(step, padded(width), operand_count) * (2 if is_long else 1)


def runtime_cost(op_type: str, size: int) -> float:
    """What onnxruntime takes for a node with so many results, apart from any products."""
    return _RUNTIME_RATES.get(op_type, _ARITHMETIC) * size + _RUNTIME_ROWS.get(op_type, 0)
