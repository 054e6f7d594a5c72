"""Computes ONNX's element-wise operators in numpy, for values that are known at load."""

from functools import reduce

import numpy as np

from ortcy._dtypes import Array
from ortcy._ir import ops


def evaluate(op_type: str, *operands: Array) -> Array:
    """Raises TypeError or ValueError for operands that do not suit the operator."""
    if op_type == "Identity":
        (operand,) = operands
        return operand
    if op_type == "Greater":
        return evaluate("Less", *operands[::-1])
    function = ops.Function[op_type]
    if op_type in ("Max", "Min"):
        return reduce(lambda a, b: ops.evaluate(function, a, b), operands)
    if len(operands) != getattr(getattr(np, ops.BY_ONNX_NAME[op_type]), "nin", 3):
        raise TypeError(f"{op_type} does not take {len(operands)} inputs")
    return ops.evaluate(function, *operands)
