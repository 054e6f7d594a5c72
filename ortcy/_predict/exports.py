"""Serves an export: an ONNX model that `convert` did not make."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ortcy._dtypes import Array, dtype_named
from ortcy._inputs.features import Features
from ortcy._inputs.layout import Layout, layout_of
from ortcy._inputs.names import match_columns
from ortcy._load.roles import Roles
from ortcy._predict.served import Served
from ortcy._values.frames import as_frame
from ortcy.errors import InputError, ModelError
from ortcy.metadata import NodeArg
from ortcy.session import OrtSession, _conformed, _roles

# What skl2onnx, onnxmltools, CatBoost and ML.NET call the result of `predict`.
_PREDICTION_NAME = re.compile(
    r"(predicted_?label|output_label|label|variable|predictions?|gpmean)\d*(\.\w+)?", re.IGNORECASE
)


def _is_discrete(output: NodeArg) -> bool:
    return output.type.startswith(("tensor(int", "tensor(uint", "tensor(bool", "tensor(string"))


def _prediction_among(answers: list[NodeArg], inputs: list[str]) -> NodeArg | None:
    """The only answer, or else the only one that is named as a prediction or holds labels."""
    # ML.NET calls the encoded training label "Label.output", after its input.
    others = [output for output in answers if output.name.rpartition(".")[0] not in inputs]
    named = [output for output in others if _PREDICTION_NAME.fullmatch(output.name)]
    choices = (answers, named, list(filter(_is_discrete, named or others)))
    return next((choice[0] for choice in choices if len(choice) == 1), None)


def _methods_of(outputs: list[NodeArg], inputs: list[str], roles: Roles) -> dict[str, NodeArg]:
    """The output that answers each method. It is empty if the prediction is unclear."""
    answers = list({o.name: o for o in outputs if o.name not in roles.side_outputs}.values())
    if (prediction := _prediction_among(answers, inputs)) is None:
        return {}
    scores = [output for output in answers if not _is_discrete(output)]
    choices = {
        "predict": [prediction],
        "predict_proba": [output for output in scores if "probab" in output.name.lower()]
        or [output for output in scores if output.name in roles.probabilities],
        "decision_function": [output for output in scores if "score" in output.name.lower()],
    }
    return {method: choice[0] for method, choice in choices.items() if choice}


def _filler(port: NodeArg, rows: int) -> Array:
    """Zeros or empty text for an input that no answer needs. The runtime asks for it even so."""
    sizes = [size if isinstance(size, int) else None for size in port.shape] or [None]
    shape = [sizes[0] or rows, *(size or 1 for size in sizes[1:])]
    return np.full(shape, "", object) if "string" in port.type else np.zeros(shape, np.uint8)


def _with_fillers(
    session: OrtSession, names: list[str], unneeded: list[NodeArg], values: Sequence[Any]
) -> dict[str, Any]:
    feeds = dict(zip(names, values, strict=True))
    if unneeded:
        feeds[names[0]] = first = _conformed(session, names[0], values[0])
        rows = len(first) if isinstance(first, np.ndarray) and first.ndim else 1
        feeds |= {port.name: _filler(port, rows) for port in unneeded}
    return feeds


class Export:
    """An export's session, with the inputs that its answers need and the output of each method."""

    def __init__(self, session: OrtSession) -> None:
        self._session, roles = session, _roles(session)
        ports, outputs = session.get_inputs(), session.get_outputs()
        self._unneeded = [
            port
            for port in ports
            if port.name in roles.unneeded_inputs and port.type.startswith("tensor")
        ]
        if len(self._unneeded) == len(ports):  # then only they tell the number of rows
            self._unneeded = []
        self.inputs = inputs = [port for port in ports if port not in self._unneeded]
        self._inputs = [port.name for port in inputs]
        self._all_inputs = [port.name for port in ports]
        self._outputs = [port.name for port in outputs]
        self._side_outputs = roles.side_outputs
        methods = _methods_of(outputs, self._all_inputs, roles)
        self._positions = {method: outputs.index(output) for method, output in methods.items()}
        self._probabilities = self._positions.get("predict_proba")
        widths = [port.shape[1] if len(port.shape) == 2 else None for port in inputs]
        are_columns = len(ports) > 1 and all(port.shape[1:] in ([], [1]) for port in inputs)
        self.feature_names = self._inputs if are_columns else []
        self.feature_count = sum(widths) if all(type(w) is int for w in widths) else 0  # type: ignore[arg-type]
        self.feature_count = self.feature_count or len(self.feature_names)
        are_tensors = all(port.type.startswith("tensor") for port in inputs)
        self.served = self._serve_columns() if are_columns and are_tensors else None
        # If not, the inputs may differ in length, and only an array or rows are read as a table.
        row_axes = {tuple(port.shape[:1]) for port in inputs}
        self._is_table = len(row_axes) == 1 and row_axes != {()}

    def _serve_columns(self) -> Served:
        dtypes = [dtype_named(port.type[len("tensor(") : -1]) for port in self.inputs]
        features = Features.of_export(self._inputs, dtypes)
        # Without a reference to self, for a cycle would keep the session alive.
        fill = partial(_with_fillers, self._session, self._inputs, self._unneeded)
        return Served(self._session, features, fill if self._unneeded else None)

    def output_positions(self) -> dict[str, int]:
        """Returns the position of the output that answers each method, or raises ModelError."""
        if self._positions:
            return self._positions
        answers = [name for name in self._outputs if name not in self._side_outputs]
        cause = (
            f"any of the outputs {answers!r:.500} could be its prediction"
            if answers
            else f"its outputs {self._outputs!r:.500} only copy its inputs or constants"
        )
        raise ModelError(
            f"Predictor cannot serve this model, because {cause}; run it with OrtSession, whose "
            "output_names chooses among them"
        )

    def _by_input(self, record: Mapping[Any, Any], row: int | None = None) -> list[Any]:
        values = list(record.values())
        try:
            indices = match_columns(list(record), self._inputs, "the dict", self._all_inputs)
        except InputError as error:
            raise InputError(error.reason, row=row, column=error.column) from None
        return [values[index] for index in indices]

    def _tensors(self, data: Any, layout: Layout) -> Any:
        """Returns what the session takes, for a model whose inputs are not a table's columns."""
        if layout.kind == "dict":
            if list(layout.names) == self._inputs:
                return list(data.values())
            return self._by_input(data)
        if isinstance(data, list | tuple):
            if not (data and isinstance(data[0], Mapping)) or self.inputs[0].type.startswith("map"):
                return [data]
            if strays := [row for row, item in enumerate(data) if not isinstance(item, Mapping)]:
                raise InputError("it is not a dict, as the first row is", row=strays[0])
            rows = [self._by_input(record, row) for row, record in enumerate(data)]
            return list(map(list, zip(*rows, strict=True)))
        if not self._unneeded:
            return data
        frame = as_frame(data)
        if frame and (len(self._inputs) > 1 or self._inputs[0] in layout.names):
            indices = match_columns(layout.names, self._inputs, "the frame", self._all_inputs)
            return list(map(frame.column, indices))
        return [data]

    def with_fillers(self, values: Sequence[Any]) -> dict[str, Any]:
        """Returns a value for each of the graph's inputs, given those for `inputs`."""
        if len(values) != len(self._inputs):
            raise InputError(f"the model takes the inputs {self._inputs!r:.500}; pass a dict")
        return _with_fillers(self._session, self._inputs, self._unneeded, values)

    def run(self, data: Any, wanted: list[int], layout: Layout | None = None) -> list[Array]:
        """Returns the outputs at these positions. One column is a vector, but for probabilities."""
        layout = layout or layout_of(data)
        has_rows = isinstance(data, np.ndarray) or layout.kind in ("rows", "values")
        if self.served and (self._is_table or has_rows):
            results = self.served.answer(data, layout, wanted)
        else:
            feeds = self._tensors(data, layout)
            results = self._session.run(
                self.with_fillers(feeds) if self._unneeded else feeds,
                output_names=[self._outputs[position] for position in wanted],
            )
        for index, result in enumerate(results):
            has_one_column = isinstance(result, np.ndarray) and result.shape[1:] == (1,)
            if has_one_column and wanted[index] != self._probabilities:
                results[index] = result[:, 0]
        return results
