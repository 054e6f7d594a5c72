"""`Predictor` and `convert`: from a trained model to its library's own answers."""

import os
import weakref
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.files import is_onnx
from ortcy._importers.mlflow_folders import model_file
from ortcy._inputs.layout import layout_of
from ortcy._ir.description import LABELS
from ortcy._load.source import Source
from ortcy._predict.dispatch import IfAnswered
from ortcy._predict.estimator_protocol import FittedEstimator
from ortcy._predict.original import Original
from ortcy._predict.pieces import answer_in_pieces
from ortcy._predict.saved import open_stored, saved_form
from ortcy._predict.stored import StoredModel
from ortcy._system.locks import new_lock
from ortcy.errors import ModelError
from ortcy.report import StepExplanation, StepReport
from ortcy.session import OrtSession

if TYPE_CHECKING:
    from onnx import ModelProto

    from ortcy._explain import Explainer
    from ortcy._ir.program import Program
    from ortcy._predict.adjusted import AdjustedBooster

__all__ = ["Predictor", "convert"]

# Of a pickle. Every older format stays readable.
_FORMAT = 2
_MOST_ADJUSTED = 8  # boosters of other rounds that a Predictor keeps
_METHODS = ("predict", "predict_proba", "decision_function", "transform")


class _NoSuchMethod(ModelError, AttributeError):
    """The model cannot be explained. To `hasattr`, it lacks the method."""


class _IfExplained:
    """A method that only some models have. `check` raises ModelError for the others."""

    def __init__(self, method: Callable[..., Any], check: Callable[["Explainer"], object]) -> None:
        self._method, self._check = method, check

    def __get__(self, predictor: "Predictor | None", owner: type | None = None) -> Any:
        if predictor is None:
            return self._method
        try:
            self._check(predictor._explainer())
        except ModelError as error:
            raise _NoSuchMethod(*error.args) from None
        return self._method.__get__(predictor)


def _is_file(model: Any) -> bool:
    return isinstance(model, str | os.PathLike | bytes | bytearray | memoryview)


def _import_file(model: Any, sample: Any, missing: float | None) -> "Program":
    from ortcy._importers.library import import_file

    return import_file(model, sample, missing)


def _open(model: Any, sample: Any, missing: float | None, allow_python: bool, options: Any) -> Any:
    model = model_file(model)
    if is_onnx(model):
        if missing is not None:
            raise ModelError("`missing` is for an XGBoost model, and this one is already ONNX")
        return open_stored(Source.of(model), options)
    if _is_file(model):
        original = Original(program=_import_file(model, sample, missing))
        loadable: Any = original.to_load([], ())
        return StoredModel(OrtSession(loadable, **options), original)
    from ortcy._stages.library import private_copy
    from ortcy._stages.model import ObjectModel

    return ObjectModel(private_copy(model), sample, missing, allow_python, options)


class Predictor(FittedEstimator):
    """A trained model that answers as its library does, with scikit-learn's methods.

    The data `X` is a pandas, polars or Arrow frame, a dict, a list of dicts, an array or a sparse
    matrix; or a polars LazyFrame or an Arrow stream. Columns and categories go by name, and data
    that does not fit raises InputError. Threads may share a Predictor, and it pickles.

    A Predictor lacks the methods and attributes that its model has no answer for, so `hasattr`
    tells which it has. It keeps a private copy of a fitted object, so refitting yours changes no
    answer. Only the parts that cannot be copied are shared, such as a lock, or a CatBoost model
    with text features.

    Args:
        model: Any fitted object with `predict`, `predict_proba` or `transform`; or the path or the
            bytes of a booster's file; or MLflow's folder; or whatever `OrtSession` takes. A file is
            never unpickled.
        sample: Some rows of the training data, in a form that the library takes. The compiled steps
            are compared with the library on them, and records and files get their dtypes.
        missing: XGBoost's argument of that name, which its files do not keep.
        allow_python: Whether a step that cannot be compiled is run by its own code. If false, such
            a step raises ModelError, at load or at the first call with data that needs it.
        **session_options: The options of `OrtSession`, such as `intra_op_num_threads`.

    Raises:
        ModelError: The model is damaged or cannot be read.

    Example:
        >>> import pandas as pd
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> train = pd.DataFrame({"age": [20, 30, 50, 60]})
        >>> tree = DecisionTreeClassifier().fit(train, ["go", "go", "stay", "stay"])
        >>> model = ortcy.Predictor(tree, sample=train)
        >>> model.predict({"age": 55}).tolist()
        ['stay']
    """

    def __init__(
        self,
        model: Any,
        *,
        sample: Any = None,
        missing: float | None = None,
        allow_python: bool = True,
        **session_options: Any,
    ) -> None:
        if session_options.get("zipmap"):
            raise ValueError("a Predictor gives arrays; for zipmap=True, use OrtSession")
        options = {**session_options, "zipmap": False}
        with new_lock():  # a fork waits for the imports
            self._serve(_open(model, sample, missing, allow_python, options))

    def _serve(self, model: Any) -> None:
        self._model, self._run, self._outputs = model, model.run, model.outputs
        self._positions = {name: [position] for name, position in model.outputs.positions.items()}
        self._explainers: dict[Any, Explainer] = {}
        self._boosters: dict[Any, AdjustedBooster] = {}
        self._lock = new_lock()
        vars(self).update(getattr(model, "other_methods", {}))

    def _answers(
        self, X: Any, methods: list[str], base_margin: Any = None, iteration_range: Any = None
    ) -> list[Any]:
        """Returns the results of several methods, from one run."""
        wanted = self._outputs.positions_of(methods)
        if base_margin is None and iteration_range is None:
            results = self._run(X, wanted)
        else:
            booster = self._adjusted(X, iteration_range, base_margin is not None)
            results = booster.run(X, base_margin, wanted)
        answers: list[Any] = self._outputs.finished(methods, results)
        return answers

    def _adjusted(self, X: Any, iteration_range: Any, has_offsets: bool) -> "AdjustedBooster":
        """Returns the booster of these rounds, for data of the layout of `X`."""
        from ortcy._predict.adjusted import AdjustedBooster, checked_rounds

        rounds = checked_rounds(iteration_range)
        original, setting = self._model.to_explain(None if layout_of(X).kind == "stream" else X)
        key = original, setting, rounds, has_offsets
        with self._lock:
            if key not in self._boosters:
                if len(self._boosters) >= _MOST_ADJUSTED:
                    del self._boosters[next(iter(self._boosters))]
                description = self._model.description
                self._boosters[key] = AdjustedBooster(
                    original, setting, self.session, description, rounds, has_offsets
                )
            return self._boosters[key]

    @IfAnswered
    def predict(self, X: Any, *, base_margin: Any = None, iteration_range: Any = None) -> Any:
        """Returns each row's label, or a regressor's value.

        It answers as the fitted object's own `predict` does, so a bare binary Booster gives
        probabilities. A file has no methods, and follows scikit-learn's conventions.

        Args:
            X: The rows, in any of the forms that `Predictor` takes.
            base_margin: For a booster, an offset for each row's margins, or one number for all.
                XGBoost's replaces the base score, and the other libraries' is added.
            iteration_range: For a booster, the first round to use and the one after the last. An
                end of 0 means all.

        Returns:
            An array of shape `[rows]`, or `[rows, outputs]`. A single record is one row.

        Example:
            >>> ortcy.Predictor("model.onnx").predict(np.full((2, 8), 0.5))
            array([1, 1])
        """
        if base_margin is not None or iteration_range is not None:
            return self._answers(X, ["predict"], base_margin, iteration_range)[0]
        return self._outputs.as_labels(self._run(X, self._positions["predict"])[0])

    @IfAnswered
    def predict_proba(self, X: Any, *, base_margin: Any = None, iteration_range: Any = None) -> Any:
        """Returns each row's probabilities, in the order of `classes_`.

        Args:
            X: The rows, in any of the forms that `Predictor` takes.
            base_margin: As in `predict`.
            iteration_range: As in `predict`.

        Returns:
            An array of shape `[rows, classes]`. A classifier of several outputs gives a list, with
            an array for each.

        Example:
            >>> ortcy.Predictor("model.onnx").predict_proba(np.zeros((3, 8))).shape
            (3, 2)
        """
        if base_margin is not None or iteration_range is not None:
            return self._answers(X, ["predict_proba"], base_margin, iteration_range)[0]
        return self._outputs.by_output(self._run(X, self._positions["predict_proba"])[0])

    @IfAnswered
    def decision_function(
        self, X: Any, *, base_margin: Any = None, iteration_range: Any = None
    ) -> Any:
        """Returns each row's raw margins, before they become probabilities.

        Args:
            X: The rows, in any of the forms that `Predictor` takes.
            base_margin: As in `predict`.
            iteration_range: As in `predict`.

        Returns:
            An array of shape `[rows]` for two classes, and usually `[rows, classes]` for more.

        Example:
            >>> from sklearn.linear_model import RidgeClassifier
            >>> ridge = RidgeClassifier().fit([[-1], [1]], ["no", "yes"])
            >>> ortcy.Predictor(ridge).decision_function([[3]]).round(2)
            array([2.])
        """
        if base_margin is not None or iteration_range is not None:
            return self._answers(X, ["decision_function"], base_margin, iteration_range)[0]
        return self._run(X, self._positions["decision_function"])[0]

    @IfAnswered
    def transform(self, X: Any) -> Any:
        """Returns what a transformer makes of each row.

        Args:
            X: The rows, in any of the forms that `Predictor` takes.

        Returns:
            A dense matrix of shape `[rows, features]`.

        Example:
            >>> from sklearn.preprocessing import MinMaxScaler
            >>> ortcy.Predictor(MinMaxScaler().fit([[0], [8]])).transform([[2]])
            array([[0.25]])
        """
        return self._run(X, self._positions["transform"])[0]

    def explain(self) -> StepExplanation:
        """Lists the model's steps: which are compiled, which run in Python, and why.

        `session.explain()` shows the compiled program itself.

        Returns:
            A list that prints as a table. Each item has the attributes `step`, `compiled`, `reason`
            and `location`.

        Example:
            >>> from sklearn.linear_model import Ridge
            >>> ortcy.Predictor(Ridge().fit([[0], [1]], [0, 1])).explain()
            step   runs      reason
            Ridge  compiled
        """
        if isinstance(self._model, StoredModel):
            return StepExplanation([StepReport(self._model.description.library or "ONNX", True)])
        return StepExplanation(self._model.reports())

    def _saved_form(self) -> bytes:
        with new_lock():  # a fork waits for the imports
            from ortcy.session import _options

            model = self._model
            original = model.original if isinstance(model, StoredModel) else model.to_save()
            return saved_form(original, _options(self.session).fix_known_errors)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one ONNX file, whole or not at all, that `Predictor(path)` opens quickly.

        The file predicts, explains and gives leaves without the training library. It cannot ask
        that library either, so a row that the compiled model refuses is an error. It has the
        model's main methods only, and not, say, the `transform` of a classifier.

        Args:
            path: The file to write or replace.

        Raises:
            ModelError: A step runs in Python. Such a Predictor can only be pickled.

        Example:
            >>> from sklearn.linear_model import LinearRegression
            >>> ortcy.Predictor(LinearRegression().fit([[0], [1]], [1, 3])).save("line.onnx")
            >>> ortcy.Predictor("line.onnx").predict([[10]]).round(2)
            array([21.])
        """
        from ortcy._system.files import write_atomically

        write_atomically(path, self._saved_form())

    def _explainer(self, X: Any = None) -> "Explainer":
        """Returns the explainer for data of the layout of `X`."""
        key = original, setting = self._model.to_explain(X)
        with self._lock:
            if key not in self._explainers:
                from ortcy._explain import Explainer

                weakly = weakref.proxy(self)
                self._explainers[key] = Explainer(
                    original,
                    setting,
                    self.session,
                    self._model.description,
                    lambda data: weakly._run(data, weakly._positions["predict"])[0],
                )
            return self._explainers[key]

    def _explained(self, X: Any, answer: Callable[["Explainer", Any], Array]) -> Array:
        """Explains a stream piece by piece, and any other data at once."""
        if layout_of(X).kind != "stream":
            return answer(self._explainer(X), X)
        pieces = self._model.dispatcher.pieces(X)
        return answer_in_pieces(lambda rows: [answer(self._explainer(rows), rows)], pieces)[0]

    def _summary(self, background: Any) -> Array:
        if layout_of(background).kind == "stream":
            from ortcy._stages.containers import collected

            background = collected(background)
        return self._explainer(background).summarize(background)

    @partial(_IfExplained, check=bool)
    def contributions(self, X: Any, background: Any = None, by_column: bool = True) -> Array:
        """Returns each row's SHAP values and then the bias, which add up to its raw margin.

        The shape is `[rows, columns + 1]`, or `[rows, outputs, columns + 1]` for several margins.
        A pipeline's values are added up for each of its input columns, unless `by_column` is false.

        `background` holds typical rows. A linear model needs them for its means. For trees they
        take the place of the training rows, whose counts an ONNX export does not keep.

        Any other kind of model lacks this method.
        """
        summary = None if background is None else self._summary(background)
        return self._explained(X, lambda e, rows: e.contributions(rows, summary, bool(by_column)))

    def contribution_names(self, by_column: bool = True) -> list[str]:
        """Returns what each column of `contributions` stands for, less the bias."""
        return list(self._explainer().columns(bool(by_column)).names)

    @partial(_IfExplained, check=lambda explainer: explainer.check_leaves())
    def apply(self, X: Any) -> Array:
        """Returns the library's number for the leaf that each row reaches: `[rows, trees]`."""
        return self._explained(X, lambda explainer, rows: explainer.leaves(rows))

    @property
    def classes_(self) -> Any:
        """A classifier's labels. A list of arrays, for several outputs."""
        description = self._model.description
        if classes := description.classes:
            kind = "O" if isinstance(classes[0], str) else description.class_type or "int64"
            return self._outputs.by_output(np.array(classes, kind))
        if (labels := self._model.fitted("classes_")) is None:
            raise AttributeError("this model has no classes_, for it is not a classifier")
        return labels

    def _predicted_labels(self) -> Any:
        """Returns the classes if `predict` gives those, as a bare booster's does not. Else None."""
        gives_labels = self._model.description.methods.get("predict", LABELS) == LABELS
        return getattr(self, "classes_", None) if gives_labels else None

    @property
    def feature_names_in_(self) -> Array:
        """The names of the columns that the model was trained on."""
        names = self._model.description.feature_names or self._model.fitted("feature_names_in_")
        if names is None or not len(names):
            raise AttributeError("this model has no feature_names_in_: its columns go by position")
        return np.array(names, object)

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the model was trained on."""
        if count := self._model.description.feature_count or self._model.fitted("n_features_in_"):
            return int(count)
        raise AttributeError("this model has no n_features_in_: it leaves its width open")

    @property
    def session(self) -> OrtSession:
        """The session that runs the model, or its last compiled steps."""
        session: OrtSession = self._model.session
        return session

    def __repr__(self) -> str:
        return f"<ortcy.Predictor of {self._model.description.library or 'ONNX'}>"

    def __getstate__(self) -> dict[str, Any]:
        public = {
            k: v for k, v in vars(self).items() if not k.startswith("_") and k not in _METHODS
        }
        state = {"format": _FORMAT, "attributes": public}
        stored = self._model
        if not isinstance(stored, StoredModel):
            from ortcy._stages import pickling

            state |= pickling.dump(stored)
            stored = stored.as_stored()
        if stored is not None:
            state |= {"session": stored.session, "original": stored.original.packed()}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > _FORMAT:
            raise ModelError(
                f"the Predictor was pickled in format {state['format']}, and this ortcy reads "
                f"formats up to {_FORMAT}; upgrade ortcy"
            )
        vars(self).update(state["attributes"])
        model: Any = None
        if "token" in state:
            from ortcy._stages import pickling

            model = pickling.restore(state)
        self._serve(model or StoredModel(state["session"], Original(packed=state["original"])))


def convert(model: Any, sample: Any = None, *, missing: float | None = None) -> "ModelProto":
    """Returns an ONNX model that answers as `model` does, and knows its columns and classes.

    Args:
        model: A fitted model of XGBoost, LightGBM, CatBoost or scikit-learn, or the path or the
            bytes of a booster's own file. No file is ever unpickled.
        sample: Some rows of the training data. The result is compared with the library on them, or
            else on rows that are made from the model.
        missing: XGBoost's argument of that name, which its files do not keep.

    Returns:
        An `onnx.ModelProto` of standard operators. Under plain onnxruntime, only CatBoost's
        categories and scikit-learn's vectorizers need the library of `get_ort_ext_libs`.

    Raises:
        ModelError: A step would have to run in Python, or the file is damaged.

    Example:
        >>> import onnx
        >>> from sklearn.linear_model import LinearRegression
        >>> onnx.save(ortcy.convert(LinearRegression().fit([[0], [1]], [1, 3])), "line.onnx")
        >>> ortcy.Predictor("line.onnx").predict([[10]]).round(2)
        array([21.])
    """
    with new_lock():  # a fork waits for the imports
        from ortcy._export import export

        if _is_file(model):
            return export(_import_file(model_file(model), sample, missing))
        from ortcy._stages.model import program_for_storage

        return export(program_for_storage(model, sample, missing))
