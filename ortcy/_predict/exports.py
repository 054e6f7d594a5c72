"""What can be told about an ONNX model that `convert` did not make."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._values.frames import exported_name
from ortcy.errors import InputError
from ortcy.metadata import NodeArg
from ortcy.session import OrtSession

_SIGNS = {"predict_proba": "probab", "decision_function": "score"}


def output_positions(outputs: Sequence[NodeArg]) -> dict[str, int]:
    """The output that answers each method, by the names that the exporters give."""
    positions = {"predict": 0}
    for method, sign in _SIGNS.items():
        if found := [i for i, output in enumerate(outputs) if sign in output.name.lower()]:
            positions[method] = found[0]
    return positions


class Export:
    def __init__(self, session: OrtSession) -> None:
        self._session = session
        inputs = session.get_inputs()
        self._inputs = [port.name for port in inputs]
        self._outputs = [port.name for port in session.get_outputs()]
        self._probabilities = output_positions(session.get_outputs()).get("predict_proba")
        widths = [port.shape[1] if len(port.shape) == 2 else None for port in inputs]
        are_columns = len(inputs) > 1 and all(port.shape[1:] in ([], [1]) for port in inputs)
        self.feature_names = self._inputs if are_columns else []
        self.feature_count = sum(widths) if all(type(w) is int for w in widths) else 0  # type: ignore[arg-type]
        self.feature_count = self.feature_count or len(self.feature_names)

    def _by_input(self, record: Mapping[Any, Any], holder: str) -> dict[str, Any]:
        if not all(name in record for name in self._inputs):
            record = {exported_name(name): value for name, value in record.items()} | dict(record)
        if lacking := [name for name in self._inputs if name not in record]:
            raise InputError(
                f"{holder} lacks {lacking!r:.500}, which are inputs of the model; "
                f"it has {list(record)!r:.500}"
            )
        return {name: record[name] for name in self._inputs}

    def _feeds(self, value: Any) -> Any:
        if isinstance(value, Mapping) and not hasattr(value, "tocsr"):
            return self._by_input(value, "the dict")
        if isinstance(value, list | tuple) and value and isinstance(value[0], Mapping):
            if self._session.get_inputs()[0].type.startswith("map"):
                return [value]
            rows = [self._by_input(row, f"record {number}") for number, row in enumerate(value)]
            return {name: [row[name] for row in rows] for name in self._inputs}
        if self.feature_names and isinstance(value, list | tuple | np.ndarray):
            array = np.atleast_2d(value if isinstance(value, np.ndarray) else np.array(value, "O"))
            if array.shape[1:] != (len(self._inputs),):
                raise InputError(
                    f"the array has the shape {array.shape}, and the model takes the columns "
                    f"{self._inputs!r:.500}"
                )
            return list(array.T[:, :, None])
        return [value] if isinstance(value, list | tuple) else value

    def run(self, value: Any, wanted: list[int]) -> list[Array]:
        """The outputs at those positions. One column is a vector, but for probabilities."""
        names = [self._outputs[position] for position in wanted]
        results = self._session.run(self._feeds(value), output_names=names)
        for index, result in enumerate(results):
            has_one_column = isinstance(result, np.ndarray) and result.shape[1:] == (1,)
            if has_one_column and wanted[index] != self._probabilities:
                results[index] = result[:, 0]
        return results
