"""Steps without an importer, through skl2onnx. Its exports can be wrong, so a sample is needed."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import compose, helper

from ortcy._convert.answers import OPSETS, Answers, class_array, labelled
from ortcy._convert.data import Data
from ortcy._convert.net import DOUBLE, FLOAT, INT64, Tensor
from ortcy._convert.sklearn.registry import NoImporter, model, transformer
from ortcy._graph.graph import ML
from ortcy.errors import ModelError


def _exported(step: Any, lack: NoImporter, data: Data, method: str) -> Iterator[Tensor]:
    """The outputs of skl2onnx's graph for the step, each as a matrix."""
    try:
        from skl2onnx import convert_sklearn
        from skl2onnx.common.data_types import FloatTensorType
    except ImportError as error:
        raise ModelError(
            f"{lack}; install skl2onnx for this scikit-learn, and pass a sample to check it on"
        ) from error
    if data.inputs.sample is None:
        raise ModelError(f"{lack}; pass a sample of rows, to try skl2onnx's and check it on them")
    x, net = data.tensor(FLOAT), data.inputs.net
    try:
        export = convert_sklearn(
            step,
            initial_types=[("x", FloatTensorType([None, x.width]))],
            target_opset={name: OPSETS[name] for name in ("", ML)},
            options={id(step): {"zipmap": False}} if method == "predict_proba" else None,
        )
        rows = np.ones((2, x.width), np.float32)
        widths = [
            np.size(getattr(step, name)(rows)) // 2
            for name in ("predict", method)
            if hasattr(step, name)
        ]
    except Exception as error:
        raise ModelError(f"{lack}, and skl2onnx cannot export it: {error!s:.200}") from error
    graph = compose.add_prefix_graph(export.graph, net.fresh_name("skl2onnx"))
    net.nodes += [helper.make_node("Identity", [x.name], [graph.input[0].name]), *graph.node]
    net.initializers += graph.initializer
    outputs = graph.output[-1:] if method == "transform" else graph.output
    for output, width in zip(
        outputs, widths[-1:] if method == "transform" else widths, strict=False
    ):
        inputs = [output.name, net.constant([-1, width], INT64)]
        yield net.node("Reshape", inputs, output.type.tensor_type.elem_type, width)


@transformer("other")
def _other_transformer(unknown: tuple[Any, NoImporter], data: Data) -> Data:
    (result,) = _exported(*unknown, data, "transform")
    return data.of(result.cast(DOUBLE))


@model("other")
def _other_model(unknown: tuple[Any, NoImporter], data: Data) -> Answers:
    step, _ = unknown
    method = "predict_proba" if hasattr(step, "classes_") else "predict"
    prediction, *scores = _exported(*unknown, data, method)
    if method == "predict":
        return Answers(prediction=prediction)
    classes = class_array(step.classes_)
    keys = classes.tolist() if classes.dtype.kind == "O" else classes.astype(int).tolist()
    return Answers(
        prediction=labelled(classes, prediction.positions(keys).one_hot(len(keys))),
        probabilities=scores[0].cast(DOUBLE) if hasattr(step, method) else None,
        classes=classes,
    )
