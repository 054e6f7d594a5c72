"""What ONNX's element-wise operators mean in numpy, for values that are known at load."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from ortcy._dtypes import Array

# Each with its number of inputs, or 0 for any.
ELEMENTWISE: dict[str, tuple[Callable[..., Any], int]] = {
    "Identity": (np.asarray, 1),
    "Neg": (np.negative, 1),
    "Abs": (np.abs, 1),
    "Sqrt": (np.sqrt, 1),
    "Exp": (np.exp, 1),
    "Log": (np.log, 1),
    "Tanh": (np.tanh, 1),
    "Sigmoid": (lambda x: 1 / (1 + np.exp(-x)), 1),
    "Floor": (np.floor, 1),
    "Sin": (np.sin, 1),
    "Cos": (np.cos, 1),
    "Add": (np.add, 2),
    "Sub": (np.subtract, 2),
    "Mul": (np.multiply, 2),
    "Div": (np.divide, 2),
    "Pow": (np.power, 2),
    "Equal": (np.equal, 2),
    "Less": (np.less, 2),
    "LessOrEqual": (np.less_equal, 2),
    "Greater": (np.greater, 2),
    "Where": (np.where, 3),
    "Max": (lambda *operands: reduce(np.maximum, operands), 0),
    "Min": (lambda *operands: reduce(np.minimum, operands), 0),
}


def evaluate(op_type: str, *operands: Array) -> Array:
    """Raises TypeError or ValueError for operands that do not suit the operator."""
    function, arity = ELEMENTWISE[op_type]
    if arity not in (0, len(operands)):
        raise TypeError(f"{op_type} takes {arity} inputs")
    with np.errstate(all="ignore"):
        return np.asarray(function(*operands))
