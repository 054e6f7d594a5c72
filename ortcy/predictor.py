"""`Predictor` and `convert`: from a trained model to its library's own answers."""

import os
import weakref
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._formats import DESCRIPTION_KEY
from ortcy._importers.files import is_onnx
from ortcy._ir.description import LABELS, damaged, read_description
from ortcy._load.source import Source
from ortcy._predict.dispatch import Dispatcher, IfAnswered
from ortcy._predict.original import Original, Setting
from ortcy._system.locks import new_lock
from ortcy.errors import ModelError
from ortcy.session import OrtSession

if TYPE_CHECKING:
    from onnx import ModelProto

    from ortcy._explain import Explainer
    from ortcy._ir.program import Program

__all__ = ["Predictor", "convert"]

# Of a pickle. Every older format stays readable.
_FORMAT = 1


def _import(model: Any, sample: Any, missing: float | None, as_object: bool) -> "Program":
    with new_lock():  # a fork waits for the imports
        from ortcy._importers.library import import_model

        return import_model(model, sample, missing, as_object=as_object)


class Predictor:
    """A trained model that answers as its library does, with scikit-learn's methods.

    `model` is whatever `convert` or `OrtSession` takes. `sample` and `missing` go to `convert`, and
    `session_options` to `OrtSession`. Any number of threads may share a Predictor, and it pickles.

    The data `X` is a pandas, polars or Arrow frame, a dict, a list of dicts, an array or a sparse
    matrix; or a polars LazyFrame or an Arrow stream, which is read in pieces. Columns and
    categories go by name, and None, NaN and nulls are missing values. Data that does not fit raises
    InputError.
    """

    def __init__(
        self,
        model: Any,
        *,
        sample: Any = None,
        missing: float | None = None,
        **session_options: Any,
    ) -> None:
        if session_options.get("zipmap"):
            raise ValueError("a Predictor gives arrays; for zipmap=True, use OrtSession")
        options = {**session_options, "zipmap": False}
        if not is_onnx(model):
            self._open_program(_import(model, sample, missing, as_object=True), options)
            self._compare(model, sample, missing)
        elif missing is not None:
            raise ModelError("`missing` is for an XGBoost model, and this one is already ONNX")
        else:
            source = Source.of(model)
            self._open(OrtSession(source.path or source.read(), **options), Original(source))

    def _open_program(self, program: "Program", options: dict[str, Any]) -> None:
        original, switches = Original(program=program), program.description.switches
        model: Any = original.to_load(switches, tuple(switch.is_on for switch in switches))
        self._open(OrtSession(model, **options), original)

    def _open(self, session: OrtSession, original: Original) -> None:
        self._session, self._original, self._lock = session, original, new_lock()
        self._explainers: dict[Setting, Explainer] = {}
        text = session.get_modelmeta().custom_metadata_map.get(DESCRIPTION_KEY)
        self._description = description = read_description(text)
        self._label_dtype = description.class_type * (description.methods.get("predict") == LABELS)
        self._dispatcher = Dispatcher(session, description, original)
        self._run, self._export = self._dispatcher.run, self._dispatcher.export
        outputs = [output.name for output in session.get_outputs()]
        if self._export:
            positions = self._export.output_positions()
        elif not set(description.methods.values()) <= set(outputs):
            raise damaged("its methods do not name outputs")
        else:
            positions = {m: outputs.index(name) for m, name in description.methods.items()}
        self._positions = {method: [position] for method, position in positions.items()}

    def _compare(self, model: Any, sample: Any, missing: float | None) -> None:
        if sample is None or isinstance(model, str | os.PathLike | bytes | bytearray | memoryview):
            return
        from ortcy._predict.agreement import check_agreement, in_training_order

        served = self._dispatcher.served
        assert served is not None  # the model was converted
        every_column = replace(served.features, own_inputs=[])
        arranged = in_training_order(sample, lambda n: every_column.indices_in(n, "the sample"))
        check_agreement(self, model, sample, arranged, missing)

    def _answers(self, X: Any, methods: list[str]) -> list[Any]:
        """What several methods return, from one run."""
        results = self._run(X, [self._positions[method][0] for method in methods])
        finish: dict[str, Any] = {"predict": self._as_labels, "predict_proba": self._by_output}
        return [finish.get(m, np.asarray)(x) for m, x in zip(methods, results, strict=True)]

    @IfAnswered
    def predict(self, X: Any) -> Array:
        """Each row's label, or a regressor's value."""
        return self._as_labels(self._run(X, self._positions["predict"])[0])

    def _as_labels(self, result: Array) -> Array:
        return result.astype(self._label_dtype) if self._label_dtype else result

    @IfAnswered
    def predict_proba(self, X: Any) -> Any:
        """Each row's probabilities, in the order of `classes_`. A list, for several outputs."""
        return self._by_output(self._run(X, self._positions["predict_proba"])[0])

    def _by_output(self, array: Array) -> Any:
        counts = self._description.class_counts
        return np.split(array, np.cumsum(counts)[:-1], axis=-1) if counts else array

    @IfAnswered
    def decision_function(self, X: Any) -> Array:
        """Each row's raw margins."""
        return self._run(X, self._positions["decision_function"])[0]

    @IfAnswered
    def transform(self, X: Any) -> Array:
        """What a transformer makes of each row, as a dense matrix."""
        return self._run(X, self._positions["transform"])[0]

    def _explainer(self, X: Any = None) -> "Explainer":
        """For data of the precision of `X`."""
        setting = self._dispatcher.precisions.setting_for(X)
        with self._lock:
            if setting not in self._explainers:
                from ortcy._explain import Explainer

                weakly = weakref.proxy(self)
                self._explainers[setting] = Explainer(
                    self._original,
                    setting,
                    self._session,
                    self._description,
                    lambda data: weakly._run(data, weakly._positions["predict"])[0],
                )
            return self._explainers[setting]

    def contributions(self, X: Any, background: Any = None, by_column: bool = True) -> Array:
        """Each row's SHAP values and then the bias, which add up to its raw margin.

        The shape is `[rows, columns + 1]`, or `[rows, outputs, columns + 1]` for several margins.
        A pipeline's values are added up for each of its input columns, unless `by_column` is false.

        `background` holds typical rows. A linear model needs them for its means. For trees they
        take the place of the training rows, whose counts an ONNX export does not keep.

        Raises ModelError for any other kind of model.
        """
        summary = None if background is None else self._explainer(background).summarize(background)
        return self._explainer(X).contributions(X, summary, bool(by_column))

    def contribution_names(self, by_column: bool = True) -> list[str]:
        """What each column of `contributions` stands for, less the bias."""
        return list(self._explainer().columns(bool(by_column)).names)

    def apply(self, X: Any) -> Array:
        """The leaf that each row reaches in each tree, by its library's number: `[rows, trees]`."""
        return self._explainer(X).leaves(X)

    @property
    def classes_(self) -> Any:
        """A classifier's labels. A list of arrays, for several outputs."""
        if classes := self._description.classes:
            kind = "O" if isinstance(classes[0], str) else self._description.class_type or "int64"
            return self._by_output(np.array(classes, kind))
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
        return {
            "format": _FORMAT,
            "session": self._session,
            "siblings": {},
            "original": self._original.packed(),
            "attributes": public,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > _FORMAT:
            raise ModelError(
                f"the Predictor was pickled in format {state['format']}, and this ortcy reads "
                f"formats up to {_FORMAT}; upgrade ortcy"
            )
        vars(self).update(state["attributes"])
        self._open(state["session"], Original(packed=state["original"]))


def convert(model: Any, sample: Any = None, *, missing: float | None = None) -> "ModelProto":
    """Returns an ONNX model that answers as `model` does, and knows its columns and classes.

    `model` is a fitted model of XGBoost, LightGBM, CatBoost or scikit-learn, or the path or bytes
    of a booster's own file. No file is ever unpickled.

    `sample` holds some rows, in a form that the library takes. Given the library's object too, the
    answers for those rows are compared. `missing` is XGBoost's argument of that name, which its
    files do not keep.

    Raises ModelError for whatever cannot be converted exactly, and for a damaged file.
    """
    from ortcy._export import export

    program = _import(model, sample, missing, as_object=False)
    if sample is not None:
        predictor = Predictor.__new__(Predictor)
        predictor._open_program(program, {})
        predictor._compare(model, sample, missing)
    return export(program)
