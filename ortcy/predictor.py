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
from ortcy._predict.compiled_method import compile_method
from ortcy._predict.dispatch import IfAnswered
from ortcy._predict.estimator_protocol import FittedEstimator
from ortcy._predict.original import Original
from ortcy._predict.saved import open_stored, saved_form
from ortcy._predict.stored import StoredModel
from ortcy._system.locks import new_lock
from ortcy.errors import ModelError
from ortcy.report import StepExplanation, StepReport
from ortcy.session import CompiledMethod, OrtSession

if TYPE_CHECKING:
    from onnx import ModelProto

    from ortcy._explain import Background, Explanations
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

    def __init__(
        self, method: Callable[..., Any], check: Callable[["Explanations"], object]
    ) -> None:
        self._method, self._check = method, check

    def __get__(self, predictor: "Predictor | None", owner: type | None = None) -> Any:
        if predictor is None:
            return self._method
        if self not in predictor._checked_methods:
            try:
                self._check(predictor._explanations())
            except ModelError as error:
                raise _NoSuchMethod(*error.args) from None
            predictor._checked_methods.add(self)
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
        self._explained: Explanations | None = None
        self._checked_methods: set[_IfExplained] = set()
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

    def compiled_method(self, name: str, example: Array) -> CompiledMethod:
        """Returns a method in the form that Cython calls without the GIL.

        It keeps to the methods that your own classes have now, even if you replace one later.

        Args:
            name: "predict", "predict_proba", "decision_function" or "transform".
            example: A matrix of float32 or float64 with at least one typical row. Later calls take
                the same dtype and columns.

        Returns:
            An object whose `run` takes a buffer of rows, and fills one of answers. Those have its
            `dtype`, and each has its `row_shape`.

        Raises:
            ModelError: A step runs in Python, the model reads text or gives it, or it is another
                tool's ONNX, whose `session` has `run_buffers`.

        Example:
            >>> from sklearn.linear_model import Ridge
            >>> predictor = ortcy.Predictor(Ridge().fit([[0], [1]], [0, 1]))
            >>> predictor.compiled_method("predict", np.zeros((1, 1))).dtype
            dtype('float64')
        """
        if name not in self._positions:
            has = " and ".join(self._positions)
            raise ModelError(f"this model has no compiled method {name!r}; it has {has}")
        return compile_method(self._model, getattr(self, name), self._positions[name][0], example)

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
            ModelError: A step runs in Python, or a file could not give the library's answers for
                another reason, which the message names. Such a Predictor can still be pickled.

        Example:
            >>> from sklearn.linear_model import LinearRegression
            >>> ortcy.Predictor(LinearRegression().fit([[0], [1]], [1, 3])).save("line.onnx")
            >>> ortcy.Predictor("line.onnx").predict([[10]]).round(2)
            array([21.])
        """
        from ortcy._system.files import write_atomically

        write_atomically(path, self._saved_form())

    def _explanations(self) -> "Explanations":
        if self._explained is not None:
            return self._explained
        with self._lock:
            if self._explained is None:
                from ortcy._explain import Explanations

                weakly = weakref.proxy(self)
                self._explained = Explanations(
                    self._model, getattr(self, "classes_", None), lambda X: weakly.predict(X)
                )
            return self._explained

    @partial(_IfExplained, check=lambda model: model.any_view())
    def contributions(
        self, X: Any, background: Any = None, by_column: bool = True, *, output: str = "margin"
    ) -> Array:
        """Returns each row's SHAP values and then the bias, which add up to its margin.

        A model lacks this method, and the other explaining ones, unless it is made of sums of trees
        and linear models. `contribution_outputs` says what its values add up to.

        Args:
            X: The rows to explain.
            background: Typical rows to compare them with, or the result of `prepare_background`.
                Trees then give the interventional values, and otherwise the path-dependent ones.
                A linear model, and another tool's export, always need it.
            by_column: Whether a pipeline is explained by its input columns, and not by the features
                of its estimator.
            output: What a row adds up to: "margin", which is the model's rawest score; or
                "probability", "prediction" or "decision", which are the results of `predict_proba`,
                `predict` and `decision_function`. Of two probabilities, it is the second.

        Returns:
            `[rows, columns + 1]`, or `[rows, outputs, columns + 1]` for several outputs.

        Raises:
            InputError: The result would take over 4 GiB.

        Example:
            >>> model, rows = ortcy.Predictor("model.onnx"), np.eye(8)
            >>> model.contributions(rows[:2], background=rows).shape
            (2, 9)
        """
        return self._explanations().values(X, background, by_column, output)

    def contribution_names(self, by_column: bool = True) -> list[str]:
        """Returns what each column of `contributions` stands for, less the bias.

        Args:
            by_column: As in `contributions`.

        Returns:
            The input columns, and then any feature that is made of several of them.

        Example:
            >>> ortcy.Predictor("model.onnx").contribution_names()[:2]
            ['x0', 'x1']
        """
        return list(self._explanations().view(by_column=by_column).columns.names)

    def contribution_outputs(self, output: str = "margin") -> list[str]:
        """Returns what a row of `contributions` adds up to.

        Args:
            output: As in `contributions`.

        Returns:
            A description of each output.

        Example:
            >>> ortcy.Predictor("model.onnx").contribution_outputs()
            ['margin of class 1']
        """
        return list(self._explanations().any_view(output).target.names)

    @partial(_IfExplained, check=lambda model: model.any_view())
    def prepare_background(self, rows: Any) -> "Background":
        """Reads a background once, so that later calls need not read it again.

        Args:
            rows: Typical rows, which are copied. About a hundred are usual.

        Returns:
            An object to pass as `background` to this Predictor, which keeps the trees' tables.

        Example:
            >>> model, rows = ortcy.Predictor("model.onnx"), np.eye(8)
            >>> typical = model.prepare_background(rows)
            >>> model.contributions(rows[0], typical).shape
            (1, 9)
        """
        return self._explanations().prepare(rows)

    @partial(_IfExplained, check=lambda model: model.any_view().check_interactions())
    def interactions(self, X: Any, background: Any = None, by_column: bool = True) -> Array:
        """Returns the SHAP interaction values of the margin, as XGBoost's `pred_interactions`.

        A model lacks this method if its margin is not a weighted sum of its estimators' margins.

        Args:
            X: The rows to explain.
            background: As in `contributions`.
            by_column: As in `contributions`.

        Returns:
            `[rows, columns + 1, columns + 1]`, with an axis after the rows for several outputs. A
            pair's effect is halved between its two entries, main effects are on the diagonal, and
            the last axis adds up to `contributions`.

        Raises:
            InputError: The result would take over 4 GiB.

        Example:
            >>> model, rows = ortcy.Predictor("model.onnx"), np.eye(8)
            >>> model.interactions(rows[:2], background=rows).shape
            (2, 9, 9)
        """
        return self._explanations().values(X, background, by_column, "margin", power=2)

    @partial(_IfExplained, check=lambda model: model.view())
    def reasons(
        self,
        X: Any,
        count: int = 4,
        *,
        toward: Any = None,
        background: Any = None,
        output: str = "margin",
    ) -> list[Any]:
        """Returns the columns that push each row furthest in one direction, with their values.

        A column that pushes the other way is never a reason, so a row may have fewer than `count`.

        Args:
            X: The rows to explain.
            count: The most reasons for a row.
            toward: A class; or "higher" or "lower", for a model without classes. By default it is
                each row's predicted class, or the side of the bias that its prediction lies on.
            background: As in `contributions`.
            output: As in `contributions`.

        Returns:
            For each row, a list of `Reason`, the strongest first. If the model predicts several
            things, a row has such a list for each.

        Example:
            >>> model, rows = ortcy.Predictor("model.onnx"), np.eye(8)
            >>> model.reasons(rows[0], 1, toward=1, background=rows)
            [[Reason(column='x0', value=1.0, contribution=..., toward=1)]]
        """
        labels = None if self._predicted_labels() is None else self.predict
        return self._explanations().reasons(X, count, toward, background, output, labels)

    @partial(_IfExplained, check=lambda model: model.any_view())
    def importances(
        self, X: Any, background: Any = None, by_column: bool = True, *, output: str = "margin"
    ) -> dict[str, float]:
        """Returns each column's mean absolute contribution, over all rows and outputs.

        It holds only a few rows' values at a time.

        Args:
            X: The rows to explain.
            background: As in `contributions`.
            by_column: As in `contributions`.
            output: As in `contributions`.

        Returns:
            The means by the columns' names, the largest first.

        Example:
            >>> model, rows = ortcy.Predictor("model.onnx"), np.eye(8)
            >>> model.importances(rows, background=rows)
            {'x5': 0.40..., 'x3': 0.40..., ...}
        """
        return self._explanations().importances(X, background, by_column, output)

    @partial(_IfExplained, check=lambda model: model.any_view())
    def shap_explanation(
        self, X: Any, background: Any = None, by_column: bool = True, *, output: str = "margin"
    ) -> Any:
        """Returns the contributions in the form that the plots of the package shap take.

        Args:
            X: The rows to explain.
            background: As in `contributions`.
            by_column: As in `contributions`.
            output: As in `contributions`.

        Returns:
            A `shap.Explanation` with the columns' names and values. Several outputs lie on its
            last axis.

        Example:
            >>> model, rows = ortcy.Predictor("model.onnx"), np.eye(8)
            >>> model.shap_explanation(rows, background=rows)[:, "x0"].shape
            (8,)
        """
        import shap

        return shap.Explanation(**self._explanations().for_shap(X, background, by_column, output))

    @partial(_IfExplained, check=lambda model: model.explainer.check_leaves())
    def apply(self, X: Any) -> Array:
        """Returns the leaf that each row reaches in each tree, as the library numbers it.

        Args:
            X: The rows.

        Returns:
            An array of int32, of shape `[rows, trees]`.

        Example:
            >>> ortcy.Predictor("model.onnx").apply(np.eye(8)).shape
            (8, ...)
        """
        return self._explanations().leaves(X)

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

            model, stored = stored, stored.as_stored()
            state |= pickling.dump(model, has_stored_form=stored is not None)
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
        ModelError: A step would have to run in Python, ONNX could not give the library's answers
            for another reason, which the message names, or the file is damaged.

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
