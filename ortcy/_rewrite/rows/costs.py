"""Estimates of the nanoseconds that a row of a batch takes, in a program and in onnxruntime.

A program wins on many narrow nodes, but loses on a few wide ones, for it turns rows into columns
and back. Only the comparison matters. Trees cost both sides the same, and count for nothing.
"""

from onnx import NodeProto

from ortcy._rewrite.rows.instructions import Function, Opcode, Step
from ortcy._rewrite.rows.values import Value

_MOVE, _ARITHMETIC, _MULTIPLY_ADD = 0.35, 0.12, 0.03
# For each element of a node's largest tensor.
_NODE_RATES = {
    **dict.fromkeys(("Scaler", "Imputer", "Normalizer", "Binarizer", "CumSum"), 2.5),
    **dict.fromkeys(("ArrayFeatureExtractor", "GatherElements", "Where"), 1.0),
    **dict.fromkeys(("ArgMax", "ArgMin", "Softmax", "Exp", "Sigmoid", "Tanh", "Log"), 0.6),
    **dict.fromkeys(("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze"), 0.0),
    **{"Gather": 4.0, "TopK": 15.0, "ReduceLogSumExp": 4.0, "Pow": 6.0},
}
_OTHER_NODE, _A_ROW_OF_A_NODE, _A_PART = 0.25, 6.0, 2.0
_OVER_SAMPLES = ("Scan", "CDist", "SVMClassifier", "SVMRegressor")
_LOOKUPS, _A_LOOKUP = ("LabelEncoder", "OneHotEncoder"), 10.0
_PRODUCTS = ("MatMul", "Gemm", "LinearClassifier", "LinearRegressor")
# For each operand or result of an instruction, whichever are more.
_STEP_RATES = {Opcode.ENCODE: 3.0, Opcode.ORDER: 12.0, Opcode.LOOKUP: 0.5, Opcode.TAKE: 0.5}
_FUNCTION_RATES = {
    **dict.fromkeys((Function.Exp, Function.Log, Function.Tanh, Function.Sigmoid), 0.5),
    Function.Pow: 12.0,
}


def _padded(outputs: int) -> int:
    return -(-outputs // 8) * 8


def node_cost(node: NodeProto, inputs: list[Value], outputs: list[Value]) -> float:
    """`inputs` and `outputs` are those that vary with the rows."""
    rate = _NODE_RATES.get(node.op_type, _OTHER_NODE)
    if "Tree" in node.op_type or not rate or not outputs:
        return 0.0
    size = max(value.array.size for value in outputs)
    if node.op_type in _OVER_SAMPLES:
        return float("inf")  # a program always wins, and its own cost is not estimated
    if node.op_type in _PRODUCTS:
        transform = 3 * size if node.op_type == "LinearClassifier" else 0
        return inputs[0].array.size * _padded(size) * _MULTIPLY_ADD + transform + _A_ROW_OF_A_NODE
    if node.op_type in _LOOKUPS:
        return _A_LOOKUP * inputs[0].array.size + _OTHER_NODE * size + _A_ROW_OF_A_NODE
    if node.op_type.startswith(("Reduce", "Arg", "TopK")):
        size = inputs[0].array.size
    return rate * size + _A_ROW_OF_A_NODE + _A_PART * len(inputs) * (node.op_type == "Concat")


def instruction_cost(step: Step, width: int, operand_count: int) -> float:
    if step.weights is not None:
        terms = len(step.weights.matrix) + 2 * len(step.weights.addends)
        return terms * _padded(width) * _MULTIPLY_ADD + (operand_count + width) * _MOVE
    if step.opcode == Opcode.MAP:
        return width * _FUNCTION_RATES.get(Function(step.variant), _ARITHMETIC)
    moves = step.opcode in (Opcode.LOAD, Opcode.FOREST)
    return max(width, operand_count) * _STEP_RATES.get(step.opcode, _MOVE if moves else _ARITHMETIC)


def store_cost(width: int) -> float:
    return width * _MOVE
