"""A model that came as a file, and so has no library to ask."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from ortcy._formats import DESCRIPTION_KEY
from ortcy._inputs.layout import Layout
from ortcy._ir.description import LABELS, Description, damaged, read_description
from ortcy._predict.dispatch import Dispatcher
from ortcy._predict.exports import Export
from ortcy._predict.original import Original, Setting
from ortcy._predict.precision import Precisions
from ortcy._predict.records import with_absent_keys
from ortcy._predict.served import Served
from ortcy._system.locks import new_lock
from ortcy.errors import InputError
from ortcy.session import OrtSession, _sibling

_OTHER_PRECISION = (
    "this model was accelerated for columns of another precision, float32 or float64, so a value "
    "on a threshold may take the other branch; make the file again from the trained model"
)


class Outputs:
    """Which output answers each method, and how its array becomes the method's result."""

    def __init__(self, description: Description) -> None:
        self._description = description
        self.positions: dict[str, int] = {}
        self._label_dtype = description.class_type * (description.methods.get("predict") == LABELS)

    def locate(self, names: Sequence[str]) -> None:
        """Finds the description's methods among the outputs of these names."""
        if not set(self._description.methods.values()) <= set(names):
            raise damaged("its methods do not name outputs")
        self.positions = {m: names.index(name) for m, name in self._description.methods.items()}

    def positions_of(self, methods: Sequence[str]) -> list[int]:
        return [self.positions[method] for method in methods]

    def methods_at(self, positions: Sequence[int]) -> list[str]:
        return [next(m for m, at in self.positions.items() if at == wanted) for wanted in positions]

    def as_labels(self, result: Any) -> Any:
        return result.astype(self._label_dtype) if self._label_dtype else result

    def by_output(self, result: Any) -> Any:
        """Splits the columns of a classifier of several outputs."""
        counts = self._description.class_counts
        if not counts or isinstance(result, list):
            return result
        return np.split(result, np.cumsum(counts)[:-1], axis=-1)

    def finished(self, methods: Sequence[str], results: list[Any]) -> list[Any]:
        if not (self._label_dtype or self._description.class_counts):
            return results
        finish = {"predict": self.as_labels, "predict_proba": self.by_output}
        return [finish[m](x) if m in finish else x for m, x in zip(methods, results, strict=True)]


class StoredModel:
    """A converted model has `served`, and any other has `export`."""

    def __init__(self, session: OrtSession, original: Original) -> None:
        self.session, self.original, self._lock = session, original, new_lock()
        text = session.get_modelmeta().custom_metadata_map.get(DESCRIPTION_KEY)
        self.description = description = read_description(text)
        self.outputs, self.precisions = Outputs(description), Precisions(description)
        self.export = None if description.feature_count else Export(session)
        self.served: Any = self.export.served if self.export else Served(session, description)
        self._by_setting = {self.precisions.stored: self.served}
        if self.export:
            self.outputs.positions = self.export.output_positions()
        else:
            self.outputs.locate([output.name for output in session.get_outputs()])
        self.dispatcher = Dispatcher(self)
        self.run = self.dispatcher.run

    def fitted(self, name: str) -> Any:
        """Returns what an export shows of one of scikit-learn's fitted attributes, or None."""
        if self.export is None:
            return None
        if name == "classes_":
            return self.session.classes_
        return self.export.feature_count if name == "n_features_in_" else self.export.feature_names

    def answer(self, data: Any, layout: Layout, wanted: list[int]) -> list[Any]:
        assert self.export is not None
        return self.export.run(data, wanted, layout)

    def plan_for(self, layout: Layout, data: Any) -> tuple[Any, bool]:
        """Loads the model again for data of another precision than it was converted for."""
        if self.export:
            return self, True
        setting = self.precisions.setting_of(layout)
        with self._lock:
            if setting not in self._by_setting:
                model = self.original.to_load(self.description.switches, setting)
                served = Served(_sibling(self.session, model), self.description) if model else None
                if served is None and self.description.has_trees:
                    warnings.warn(_OTHER_PRECISION, stacklevel=2)
                self._by_setting[setting] = served or self.served
            return self._by_setting[setting], True

    def after_refusal(self, error: InputError, data: Any, wanted: list[int]) -> list[Any]:
        if records := with_absent_keys(data, self.description):
            return list(self.run(records, wanted))
        raise error

    def to_explain(self, data: Any) -> tuple[Original, Setting]:
        return self.original, self.precisions.setting_for(data)
