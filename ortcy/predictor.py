"""`Predictor` and `convert`: from a trained model to its library's own answers."""

import os
from collections.abc import Callable
from dataclasses import replace
from types import MethodType
from typing import TYPE_CHECKING, Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._formats import DESCRIPTION_KEY
from ortcy._graph.description import damaged, read_description
from ortcy._load.native import is_onnx
from ortcy._predict.exports import Export, output_positions
from ortcy._predict.features import Features
from ortcy._predict.feeder import ColumnFeeder
from ortcy._predict.feeds import feeds_of
from ortcy.errors import ModelError
from ortcy.session import OrtSession

if TYPE_CHECKING:
    from onnx import ModelProto

__all__ = ["Predictor", "convert"]

# Of a pickle. Every older format stays readable.
_FORMAT = 1


class _IfAnswered:
    """A method that only some models have, so that `hasattr` tells which, as in scikit-learn."""

    def __init__(self, method: Callable[["Predictor", Any], Array]) -> None:
        self._method, self._name = method, method.__name__

    def __get__(self, predictor: "Predictor | None", owner: type) -> Callable[..., Array]:
        if predictor is None:
            return self._method
        if self._name not in predictor._positions:
            has = " and ".join(predictor._positions)
            raise AttributeError(f"this model has no {self._name}; it has {has}")
        return MethodType(self._method, predictor)


class Predictor:
    """A trained model that answers as its library does, with scikit-learn's methods.

    `model` is whatever `convert` or `OrtSession` takes. `sample` and `missing` go to `convert`, and
    `session_options` to `OrtSession`. Any number of threads may share a Predictor, and it pickles.

    The data `X` is a pandas, polars or Arrow frame, a dict, a list of dicts, an array or a sparse
    matrix. Columns and categories go by name, and None, NaN and nulls are missing values. Data that
    does not fit raises InputError.
    """

    def __init__(
        self,
        model: Any,
        *,
        sample: Any = None,
        missing: float | None = None,
        **session_options: Any,
    ) -> None:
        onnx_model = model
        if not is_onnx(model):
            from ortcy._convert import import_model

            onnx_model = import_model(model, sample, missing)
        elif missing is not None:
            raise ModelError("`missing` is for an XGBoost model, and this one is already ONNX")
        accelerates = session_options.get("accelerate", True)
        options = {"fix_known_errors": accelerates, **session_options, "zipmap": False}
        self._open(OrtSession(onnx_model, **options))
        if onnx_model is not model:
            self._compare(model, sample)

    def _open(self, session: OrtSession) -> None:
        self._session = session
        text = session.get_modelmeta().custom_metadata_map.get(DESCRIPTION_KEY)
        self._description = description = read_description(text)
        self._outputs = [output.name for output in session.get_outputs()]
        self._export = None if description.feature_count else Export(session)
        if self._export:
            positions = output_positions(session.get_outputs())
        elif not set(description.methods.values()) <= set(self._outputs):
            raise damaged("its methods do not name outputs")
        else:
            positions = {m: self._outputs.index(name) for m, name in description.methods.items()}
            self._features = Features.of(description, session.get_inputs())
            self._feeder = ColumnFeeder(session, self._features)
        self._positions = {method: [position] for method, position in positions.items()}

    def _compare(self, model: Any, sample: Any) -> None:
        if sample is None or isinstance(model, str | os.PathLike | bytes | bytearray | memoryview):
            return
        from ortcy._predict.agreement import check_agreement, in_training_order

        every_column = replace(self._features, own_inputs=[])
        arranged = in_training_order(sample, lambda n: every_column.places_in(n, "the sample"))
        check_agreement(self, model, sample, arranged)

    def _answer(self, X: Any, method: str) -> Array:
        wanted = self._positions[method]
        if self._export:
            return self._export.run(X, wanted[0], method != "predict_proba")
        result = self._feeder.run(X, wanted)
        if result is not None:
            return result
        names = [self._outputs[wanted[0]]]
        parts = [self._session.run(f, output_names=names)[0] for f in feeds_of(self._features, X)]
        return np.concatenate(parts) if len(parts) > 1 else np.asarray(parts[0])

    @_IfAnswered
    def predict(self, X: Any) -> Array:
        """Each row's label, or a regressor's value."""
        result = self._answer(X, "predict")
        class_type = self._description.class_type
        return result.astype(class_type) if class_type else result

    @_IfAnswered
    def predict_proba(self, X: Any) -> Array:
        """Each row's probabilities, in the order of `classes_`."""
        return self._answer(X, "predict_proba")

    @_IfAnswered
    def decision_function(self, X: Any) -> Array:
        """Each row's raw margins."""
        return self._answer(X, "decision_function")

    @property
    def classes_(self) -> Array:
        """A classifier's labels."""
        if classes := self._description.classes:
            kind = "O" if isinstance(classes[0], str) else self._description.class_type or "int64"
            return np.array(classes, kind)
        labels = self._session.classes_ if self._export else None
        if labels is None:
            raise AttributeError("this model has no classes_, for it is not a classifier")
        return labels

    @property
    def feature_names_in_(self) -> Array:
        """The names of the columns that the model was trained on."""
        if names := (self._export or self._description).feature_names:
            return np.array(names, object)
        raise AttributeError("this model has no feature_names_in_: its columns go by position")

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the model was trained on."""
        if count := (self._export or self._description).feature_count:
            return count
        raise AttributeError("this model has no n_features_in_: it leaves its width open")

    @property
    def session(self) -> OrtSession:
        """The session that runs the model. Its `explain()` tells what was accelerated."""
        return self._session

    def __repr__(self) -> str:
        return f"<ortcy.Predictor of {self._description.library or 'ONNX'}>"

    def __getstate__(self) -> dict[str, Any]:
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return {"format": _FORMAT, "session": self._session, "attributes": public}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > _FORMAT:
            raise ModelError(
                f"the Predictor was pickled in format {state['format']}, and this ortcy reads "
                f"formats up to {_FORMAT}; upgrade ortcy"
            )
        vars(self).update(state["attributes"])
        self._open(state["session"])


def convert(model: Any, sample: Any = None, *, missing: float | None = None) -> "ModelProto":
    """Returns an ONNX model that answers as `model` does, and knows its columns and classes.

    `model` is a fitted model of XGBoost, LightGBM, CatBoost or scikit-learn, or the path or bytes
    of a booster's own file. No file is ever unpickled.

    `sample` holds some rows, in a form that the library takes. Given the library's object too, the
    answers for those rows are compared. `missing` is XGBoost's argument of that name, which its
    files do not keep.

    Raises ModelError for whatever cannot be converted exactly, and for a damaged file.
    """
    from ortcy._convert import import_model

    converted = import_model(model, sample, missing)
    if sample is not None:
        Predictor(converted)._compare(model, sample)
    return converted
