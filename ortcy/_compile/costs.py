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
