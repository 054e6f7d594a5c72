"""Estimates of the nanoseconds that a row of a batch takes, in onnxruntime.

A program wins on many narrow nodes, but loses on a few wide ones, for it turns rows into columns
and back. Only the comparison matters. Trees cost both sides the same, and count for nothing.
"""

from onnx import NodeProto

from ortcy._compile.costs import MULTIPLY_ADD, padded
from ortcy._compile.instructions import MOST_ORDERED, Opcode, Step
from ortcy._importers.onnx.tensors import Tensor

# For each element of a node's largest tensor.
_NODE_RATES = {
    **dict.fromkeys(("Scaler", "Imputer", "Normalizer", "Binarizer", "CumSum"), 2.5),
    **dict.fromkeys(("ArrayFeatureExtractor", "GatherElements", "Where"), 1.0),
    **dict.fromkeys(("ArgMax", "ArgMin", "Softmax", "Exp", "Sigmoid", "Tanh", "Log"), 0.6),
    **dict.fromkeys(("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze"), 0.0),
    **{"Gather": 4.0, "TopK": 15.0, "ReduceLogSumExp": 4.0, "Pow": 6.0},
}
_OTHER_NODE, _A_ROW_OF_A_NODE, _A_PART = 0.25, 6.0, 2.0
_ALWAYS_DEARER = ("Scan", "CDist", "SVMClassifier", "SVMRegressor", "GRU", "LSTM", "RNN")
_LOOKUPS, _A_LOOKUP = ("LabelEncoder", "OneHotEncoder"), 10.0
_PRODUCTS = ("MatMul", "Gemm", "LinearClassifier", "LinearRegressor")
# Beyond so many weights, onnxruntime's matrix product is as fast. One that reads an input itself
# is fused even so, for that input may be sparse.
_MOST_WEIGHTS = 2**15
_MOST_OUTPUTS_OF_INPUT = 256


def objection_to(steps: list[Step]) -> str:
    """Returns why onnxruntime should keep the node that became these steps, if it should."""
    for step in steps:
        features, width = step.weights.matrix.shape if step.weights else (0, 0)
        is_wide = features * width > _MOST_WEIGHTS and width > 8
        if is_wide and not (step.source and width <= _MOST_OUTPUTS_OF_INPUT):
            return f"onnxruntime is as fast on a layer of {features:,} by {width:,}"
        if step.opcode == Opcode.ORDER and step.operands.size > MOST_ORDERED // 8:
            return "onnxruntime is as fast at sorting so many columns"
    return ""


def node_cost(node: NodeProto, inputs: list[Tensor], outputs: list[Tensor]) -> float:
    """`inputs` and `outputs` are those that vary with the rows."""
    rate = _NODE_RATES.get(node.op_type, _OTHER_NODE)
    if "Tree" in node.op_type or not rate or not outputs:
        return 0.0
    size = max(tensor.array.size for tensor in outputs)
    if node.op_type in _ALWAYS_DEARER:
        return float("inf")  # a program always wins, and its own cost is not estimated
    if node.op_type in _PRODUCTS:
        transform = 3 * size if node.op_type == "LinearClassifier" else 0
        return inputs[0].array.size * padded(size) * MULTIPLY_ADD + transform + _A_ROW_OF_A_NODE
    if node.op_type in _LOOKUPS:
        return _A_LOOKUP * inputs[0].array.size + _OTHER_NODE * size + _A_ROW_OF_A_NODE
    if node.op_type.startswith(("Reduce", "Arg", "TopK")):
        size = inputs[0].array.size
    return rate * size + _A_ROW_OF_A_NODE + _A_PART * len(inputs) * (node.op_type == "Concat")
