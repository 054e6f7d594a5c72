"""`ortcy check --against`: compares a model with the library that trained it."""

import warnings
from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np

from ortcy._cli.compare import Comparison, Tolerance, agree, describe, verdict
from ortcy._cli.models import open_predictor
from ortcy._cli.runtimes import refuse_options
from ortcy._cli.tables.categories import Feature
from ortcy._cli.tables.intake import Exported, Intake, intake_of
from ortcy._cli.tables.reader import Cells
from ortcy._cli.tables.source import open_table
from ortcy._cli.terminal import Outcome, UserError, about, count, imported, progress_bar
from ortcy._dtypes import Array
from ortcy._importers.files import HEAD_BYTES, is_onnx, native_format
from ortcy._stages.checking import TOLERANCE, is_tie
from ortcy.errors import InputError
from ortcy.predictor import Predictor

# Takes a pandas frame. Gives a classifier's probabilities, or else the predictions.
Ask = Callable[[Any], Array]


def _lightgbm(library: Any, path: str, is_classifier: bool, missing: float | None) -> Ask:
    with open(path, encoding="utf-8-sig") as file:
        return library.Booster(model_str=file.read()).predict  # type: ignore[no-any-return]


def _xgboost(library: Any, path: str, is_classifier: bool, missing: float | None) -> Ask:
    with open(path, "rb") as file:
        booster = library.Booster(model_file=bytearray(file.read()))
    # As its scikit-learn classes do after early stopping.
    rounds = 0, int(booster.attr("best_iteration") or -1) + 1
    gives_labels = '"multi:softmax"' in booster.save_config()

    def ask(frame: Any) -> Array:
        matrix = library.DMatrix(
            frame, missing=missing, enable_categorical=True, feature_types=booster.feature_types
        )
        result = booster.predict(
            matrix, output_margin=gives_labels, iteration_range=rounds, validate_features=False
        )
        if gives_labels:
            result = np.exp(result - result.max(axis=1, keepdims=True))
            result /= result.sum(axis=1, keepdims=True)
        return np.asarray(result)

    return ask


def _catboost(library: Any, path: str, is_classifier: bool, missing: float | None) -> Ask:
    with open(path, "rb") as file:
        is_binary = native_format(file.read(HEAD_BYTES), path) == "cbm"
    model = library.CatBoostClassifier() if is_classifier else library.CatBoostRegressor()
    model.load_model(path, format="cbm" if is_binary else "json")
    ask = model.predict_proba if is_classifier else model.predict
    return lambda frame: ask(frame.to_numpy(object))


_LIBRARIES = {"lightgbm": _lightgbm, "xgboost": _xgboost, "catboost": _catboost}


class _Library:
    def __init__(self, options: Namespace) -> None:
        self._path = options.against
        # ortcy reads the file first, for its columns, and as a damaged one can crash a library.
        converted = open_predictor(self._path, options, missing=options.missing)
        if is_onnx(self._path):
            raise UserError(f"{self._path}: --against takes a booster's own file; see --reference")
        self.intake = intake_of(converted.session, self._path)
        self.is_classifier = hasattr(converted, "predict_proba")
        name = converted._model.description.library.split()[0]
        self._pandas = imported("pandas", "--against")
        package = imported(name.lower(), "--against")
        self.name = f"{name} {package.__version__}"
        arguments = package, self._path, self.is_classifier, options.missing
        self._ask: Ask = self._guarded(_LIBRARIES[name.lower()], *arguments)

    def _guarded(self, call: Callable[..., Any], *arguments: Any) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return call(*arguments)
        except Exception as error:  # each library has errors of its own
            raise UserError(f"{self._path}: {self.name} fails: {error!s:.500}") from None

    def frame(self, columns: list[Cells], features: list[Feature]) -> Any:
        """All columns in their order, with categories as in training."""
        pandas = self._pandas
        held = dict.fromkeys(range(self.intake.count), np.zeros(len(columns[0])))
        for place, cells, feature in zip(self.intake.used, columns, features, strict=True):
            values = (
                np.array(cells.to_pylist(), object) if feature.is_text else cells.to_numpy(False)
            )
            if feature.categories:
                known = pandas.Index(feature.categories)
                values = pandas.Categorical.from_codes(known.get_indexer(values), known)
            held[place] = values
        return pandas.DataFrame(held)

    def ask(self, frame: Any) -> Array:
        result = np.asarray(self._guarded(self._ask, frame), np.float64)
        is_binary = self.is_classifier and result.ndim == 1
        return np.column_stack([1 - result, result]) if is_binary else result


def _model_data(intake: Intake, library: _Library, columns: list[Cells], frame: Any) -> Any:
    if not isinstance(intake, Exported) or intake.names:
        return library.intake.data(columns)
    # An export takes one matrix, with each category as its place among those of training.
    coded = [c.cat.codes.where(c.notna()) if c.dtype == "category" else c for _, c in frame.items()]
    return np.column_stack(coded)


def _pairs(predictor: Predictor, data: Any, theirs: Array, are_chances: bool) -> dict[str, Any]:
    """Our answers and the library's, by name."""
    if not are_chances:
        ours = predictor.predict(data).astype(np.float64)
        return {
            "prediction": (ours, theirs.reshape(ours.shape) if ours.size == theirs.size else theirs)
        }
    if not hasattr(predictor, "predict_proba"):
        raise UserError("the library's model is a classifier, and the other has no probabilities")
    labels, chances = predictor._answers(data, ["predict", "predict_proba"])
    pairs = {"probability": (np.asarray(chances, np.float64), theirs)}
    classes = np.asarray(getattr(predictor, "classes_", range(theirs.shape[1])))
    if labels.size == len(labels) and len(classes) == theirs.shape[1]:
        labels = labels.ravel()
        expected = np.where(is_tie(theirs), labels, classes[theirs.argmax(axis=1)])
        pairs["prediction"] = labels, expected.astype(labels.dtype)
    return pairs


def check_against(options: Namespace) -> Outcome:
    refuse_options(options, ["reference", "rows", "row_shape", "seed"], "with --against")
    if len(options.input) != 1:
        raise UserError("--against needs one table of rows to compare on; give it in --input")
    library = _Library(options)
    with about(options.model):
        is_stored = is_onnx(options.model)
    missing = None if is_stored else options.missing
    settings = {"fix_known_errors": options.fix_known_errors is not False, "missing": missing}
    predictor = open_predictor(options.model, options, options.threads, **settings)
    with about(options.model):
        intake = intake_of(predictor.session, options.model)
    comparisons: dict[str, Comparison] = {}
    tolerance, rows = None, 0

    def answer(columns: list[Cells]) -> dict[str, Any]:
        frame = library.frame(columns, source.features)
        data = _model_data(intake, library, columns, frame)
        predictor.predict(data)  # so that a row which both refuse is named by its line
        return _pairs(predictor, data, library.ask(frame), library.is_classifier)

    with open_table(options.input[0], library.intake, options) as source, progress_bar() as bar:
        for batch in source.batches():
            if not len(batch):
                raise InputError("there are no rows")
            for name, (ours, theirs) in source.apply(answer, batch).items():
                if tolerance is None:  # sums in float32 err in proportion to their largest terms
                    scale = float(np.abs(theirs[np.isfinite(theirs)]).max(initial=1))
                    tolerance = Tolerance(TOLERANCE, TOLERANCE * scale)
                    tolerance = tolerance.overridden(options.rtol, options.atol)
                tally = comparisons.setdefault(name, Comparison(name))
                tally.add(ours, theirs, tolerance, first_row=batch.first)
            rows += len(batch)
            bar.show(batch.share, count(rows, "row"))
    assert tolerance is not None
    found = list(comparisons.values())
    passed = agree(found)
    return Outcome(
        {"model": options.model, "against": library.name, "passed": passed, **asdict(tolerance)}
        | {"rows": rows, "outputs": [asdict(comparison) for comparison in found]},
        f"ortcy against {library.name} on {count(rows, 'given row')}\n\n{describe(found)}\n\n"
        + verdict(passed, tolerance, library.name),
        passed,
    )
