"""The columns that `ortcy predict` writes for some rows."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy.predictor import Predictor

Columns = Iterator[tuple[str, Array]]


def _spread(name: str, values: Any, labels: Any = None) -> Columns:
    """A column for each value that a row has."""
    if not isinstance(values, np.ndarray):
        raise ValueError(f"the model's {name} is not a tensor, and so has no columns")
    if values.ndim == 1:
        yield name, values
        return
    matrix = values.reshape(len(values), math.prod(values.shape[1:]))
    if labels is None or len(labels) != matrix.shape[1]:
        labels = range(matrix.shape[1])
    for label, column in zip(labels, matrix.T, strict=True):
        yield f"{name}_{label}", column


class Scorer:
    """`background` is data for Predictor. `reasons` is how many to give for a row."""

    def __init__(
        self, predictor: Predictor, contributions: bool, reasons: int, background: Any
    ) -> None:
        self._predictor, self._gives_all, self._reasons = predictor, contributions, reasons
        methods = [name for name in ("predict", "predict_proba") if hasattr(predictor, name)]
        self._methods = methods or [next(iter(predictor._positions))]
        self._classes: Any = getattr(predictor, "classes_", None)
        self._names = predictor.contribution_names() if contributions or reasons else []
        self._summary = None
        if background is not None:  # once, and not for each batch
            self._summary = predictor._summary(background)

    def width(self) -> int:
        """About how many values it computes for a row."""
        ports = self._predictor.session.get_outputs()
        outputs = [math.prod(n for n in port.shape[1:] if isinstance(n, int)) for port in ports]
        return sum(outputs) + max(outputs) * len(self._names)

    def columns(self, data: Any, offsets: Array | None = None) -> Columns:
        results = self._predictor._answers(data, self._methods, offsets)
        answers = dict(zip(self._methods, results, strict=True))
        probabilities = answers.pop("predict_proba", None)
        if "predict" in answers and answers["predict"].shape[1:] == (1,):  # as CatBoost's labels
            answers["predict"] = answers["predict"][:, 0]
        for method, values in answers.items():
            yield from _spread("feature" if method == "transform" else "prediction", values)
        if isinstance(probabilities, list) and isinstance(self._classes, list):
            for output, pair in enumerate(zip(probabilities, self._classes, strict=True)):
                yield from _spread(f"probability_{output}", *pair)
        elif probabilities is not None:
            if self._classes is None and probabilities.shape[1:] == (1,):  # it is not class 0's
                probabilities = probabilities[:, 0]
            yield from _spread("probability", probabilities, self._classes)
        if self._names:
            values = self._predictor._explainer(data).contributions(data, self._summary, True)
            yield from self._explanations(values, answers["predict"])

    def _explanations(self, values: Array, predictions: Array) -> Columns:
        by_output = {"": values}
        is_by_class = False
        if values.ndim == 3:
            is_flat = predictions.ndim == 1 and self._classes is not None
            is_by_class = is_flat and len(self._classes) == values.shape[1]
            labels = self._classes if is_by_class else range(values.shape[1])
            by_output = {f"_{label}": values[:, index] for index, label in enumerate(labels)}
        for suffix, matrix in by_output.items() if self._gives_all else ():
            yield from _spread(f"contribution{suffix}", matrix[:, :-1], self._names)
            yield f"bias{suffix}", matrix[:, -1]
        if is_by_class:
            chosen = (predictions[:, None] == self._classes).argmax(axis=1)
            by_output = {"": values[np.arange(len(values)), chosen]}
        for suffix, matrix in by_output.items() if self._reasons else ():
            order = np.argsort(-np.abs(matrix[:, :-1]), kind="stable")[:, : self._reasons]
            for rank, places in enumerate(order.T, 1):
                yield f"reason{suffix}_{rank}", np.array(self._names, object)[places]
                yield f"reason{suffix}_{rank}_contribution", matrix[np.arange(len(matrix)), places]
