"""Steps without an importer, through skl2onnx. Its exports can be wrong, so a sample is needed."""

from typing import Any
from uuid import uuid4

import numpy as np

from ortcy._dtypes import dtype_of
from ortcy._importers.answers import Answers, best_class, class_array
from ortcy._importers.data import Data
from ortcy._importers.sklearn.registry import NoImporter, model, transformer
from ortcy._ir.ops import FLOAT32, FLOAT64
from ortcy._ir.value import Value, encode, one_hot
from ortcy.errors import ModelError


def _exported(step: Any, lack: NoImporter, data: Data, method: str) -> list[Value]:
    """Returns the outputs of skl2onnx's graph for the step."""
    try:
        from onnx import compose
        from skl2onnx import convert_sklearn
        from skl2onnx.common.data_types import FloatTensorType
    except ImportError as error:
        raise ModelError(
            f"{lack}; install skl2onnx for this scikit-learn, and pass a sample to check it on"
        ) from error
    if data.inputs.sample is None:
        raise ModelError(f"{lack}; pass a sample of rows, to try skl2onnx's and check it on them")
    x = data.values(FLOAT32)
    try:
        export = convert_sklearn(
            step,
            initial_types=[("x", FloatTensorType([None, x.width]))],
            target_opset={"": 18, "ai.onnx.ml": 4},
            options={id(step): {"zipmap": False}} if method == "predict_proba" else None,
        )
        rows = np.ones((2, x.width), np.float32)
        names = [method] if method == "transform" else ["predict", method]
        widths = [np.size(getattr(step, name)(rows)) // 2 for name in names if hasattr(step, name)]
    except Exception as error:
        raise ModelError(f"{lack}, and skl2onnx cannot export it: {error!s:.200}") from error
    graph = compose.add_prefix_graph(export.graph, f"ortcy/skl2onnx_{uuid4().hex}")
    outputs = graph.output[-1:] if method == "transform" else graph.output
    return [
        Value(
            "foreign",
            x,
            graph=graph,
            output=output.name,
            dtype=dtype_of(output.type.tensor_type.elem_type),
            width=width,
        )
        for output, width in zip(outputs, widths, strict=False)
    ]


@transformer("other")
def _other_transformer(unknown: tuple[Any, NoImporter], data: Data) -> Data:
    (result,) = _exported(*unknown, data, "transform")
    return data.derived(result.astype(FLOAT64))


@model("other")
def _other_model(unknown: tuple[Any, NoImporter], data: Data) -> Answers:
    step, _ = unknown
    method = "predict_proba" if hasattr(step, "classes_") else "predict"
    prediction, *scores = _exported(*unknown, data, method)
    if method == "predict":
        return Answers(prediction=prediction)
    classes = class_array(step.classes_)
    return Answers(
        prediction=best_class(classes, one_hot(encode(prediction, classes), len(classes))),
        probabilities=scores[0].astype(FLOAT64) if hasattr(step, method) else None,
        classes=classes,
    )
