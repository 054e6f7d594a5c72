"""The columns that `ortcy predict` writes for some rows."""

import math
from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ortcy._cli.tables.writers import mixed_column, typed_column
from ortcy._dtypes import Array
from ortcy.predictor import Predictor

Columns = Iterator[tuple[str, Any]]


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


class _Explained:
    """Writes contributions and reasons.

    Attributes:
        width: How many contributions a row has.
    """

    def __init__(self, predictor: Predictor, options: Namespace, background: Any) -> None:
        from ortcy._explain.reasons import rankings

        self._options, self._output = options, options.adds_up_to or "margin"
        self._model, self._rank = predictor._explanations(), rankings
        self._view = view = self._model.view(self._output)
        self._background = None if background is None else predictor.prepare_background(background)
        self._has_labels = predictor._predicted_labels() is not None
        self.width = math.prod(view.shape)
        self._model.check_reasons(options.toward, self._output)

    def columns(self, data: Any, predictions: Array | None) -> Columns:
        options, labels = self._options, predictions if self._has_labels else None
        pieces = list(self._model.pieces(data, self._background, True, self._output))
        if options.contributions:
            yield from self._contributions(np.concatenate([piece.values for piece in pieces]))
        if options.reasons:
            ranked = [self._rank(x, options.reasons, options.toward, labels) for x in pieces]
            decisions = self._view.target.decisions
            for number, (decision, *parts) in enumerate(zip(decisions, *ranked, strict=True)):
                prefix = f"reason_{number}" if len(decisions) > 1 else "reason"
                yield from self._reasons(prefix, decision, parts)

    def _contributions(self, values: Array) -> Columns:
        decision, *others = self._view.target.decisions
        labels = range(values.shape[1]) if others else list(decision.sides)
        for index in range(values.shape[1]):
            suffix = f"_{labels[index]}" if values.shape[1] > 1 else ""
            names = self._view.columns.names
            yield from _spread(f"contribution{suffix}", values[:, index, :-1], names)
            yield f"bias{suffix}", values[:, index, -1]

    def _reasons(self, prefix: str, decision: Any, parts: Sequence[Any]) -> Columns:
        toward, names, cells, contributions = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("toward", "columns", "values", "contributions")
        )
        yield f"{prefix}_toward", typed_column(toward.tolist(), like=list(decision.sides))
        for rank in range(names.shape[1]):
            name = f"{prefix}_{rank + 1}"
            yield name, names[:, rank]
            yield f"{name}_value", mixed_column(cells[:, rank].tolist())
            yield f"{name}_contribution", typed_column(contributions[:, rank], like=[0.0])


class Scorer:
    """`options` are those of the command, and `background` is data for Predictor."""

    def __init__(self, predictor: Predictor, options: Namespace, background: Any) -> None:
        self._predictor = predictor
        methods = [name for name in ("predict", "predict_proba") if hasattr(predictor, name)]
        self._methods = methods or [next(iter(predictor._positions))]
        self._classes: Any = getattr(predictor, "classes_", None)
        is_explained = options.contributions or options.reasons
        self._explained = _Explained(predictor, options, background) if is_explained else None

    def width(self) -> int:
        """About how many values it computes for a row."""
        ports = self._predictor.session.get_outputs()
        outputs = [math.prod(n for n in port.shape[1:] if isinstance(n, int)) for port in ports]
        return sum(outputs) + (self._explained.width if self._explained else 0)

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
        if self._explained:
            yield from self._explained.columns(data, answers.get("predict"))
