"""Finds the program that answers one of a Predictor's methods for a matrix of numbers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._predict.served import Served
from ortcy.errors import InputError, ModelError
from ortcy.session import CompiledMethod, _compiled_method


def _served_for(model: Any, example: Array) -> Served:
    if getattr(model, "export", None):
        raise ModelError("the model is another tool's ONNX; use run_buffers of its session")
    plan = model.dispatcher.plan_for(example) if hasattr(model, "dispatcher") else None
    plan = plan.unguarded() if plan and hasattr(plan, "unguarded") else plan
    if not isinstance(plan, Served):
        raise ModelError("some step runs in Python on such an array; explain() says which")
    if any(dtype.kind != "f" for dtype in plan.features.dtypes):
        raise ModelError("the model reads text or categories; call it from Python")
    return plan


def compile_method(
    model: Any, method: Callable[[Array], Any], position: int, example: Array
) -> CompiledMethod:
    """`method` gives the output at `position` of `model`, which is what a Predictor serves."""
    example = np.asarray(example)
    if example.dtype not in (np.float32, np.float64) or example.ndim != 2 or not example.size:
        raise InputError("the example must be a matrix of float32 or float64, with some rows")
    answers = method(example)  # which also checks the example's columns
    try:
        if isinstance(answers, list):
            raise ModelError("it gives a list of arrays; train one model for each output")
        served = _served_for(model, example)
        columns = [column.place for column in served.features.own_inputs] or [0]
        return _compiled_method(served.session, position, columns, example, method)
    except ModelError as error:
        raise ModelError(f"this method cannot be called without the GIL: {error}") from None
