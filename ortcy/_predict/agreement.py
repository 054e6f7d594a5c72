"""Compares a Predictor's answers with those of the library's own object."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._values.frames import as_frame
from ortcy.errors import InputError, ModelError

TOLERANCE = 1e-5
_ASK_FOR_MARGINS: dict[str, dict[str, Any]] = {
    "xgboost": {"output_margin": True},
    "lightgbm": {"raw_score": True},
    "catboost": {"prediction_type": "RawFormulaVal"},
}


def _package_of(model: object) -> str:
    packages = [kind.__module__.partition(".")[0] for kind in type(model).__mro__]
    return next((name for name in packages if name in ("xgboost", "lightgbm", "catboost")), "")


def _library_methods(model: Any, data: Any, missing: float | None) -> dict[str, Callable[[], Any]]:
    """How to ask `model` what each of Predictor's methods answers."""
    package = _package_of(model)
    if package == "xgboost" and hasattr(model, "inplace_predict"):
        from xgboost import DMatrix

        def margins() -> Any:
            matrix = DMatrix(data, missing=missing, enable_categorical=True)
            return model.predict(matrix, output_margin=True, validate_features=False)

        return {"decision_function": margins}
    if package == "catboost" and isinstance(model, sys.modules[package].CatBoostRanker):
        return {"predict": lambda: model.predict(data)}  # which gives margins, and takes no type
    raw = _ASK_FOR_MARGINS.get(package)
    # A bare booster is compared by its margins, since a file of it would predict labels.
    is_bare = type(model).__name__ in ("Booster", "CatBoost")
    names = () if is_bare else ("predict_proba", "decision_function", "predict", "transform")
    methods = {
        name: (lambda name=name: getattr(model, name)(data))
        for name in names
        if hasattr(model, name)
    }
    if raw:
        return {**methods, "decision_function": lambda: model.predict(data, **raw)}
    return dict(methods)


def differing_rows(ours: Array, theirs: Array, tolerance: float = TOLERANCE) -> Array:
    """The arrays have a row axis and the same shape. Errors count against the scale of all rows."""
    if ours.dtype.kind == "f" and theirs.dtype.kind in "biuf":
        scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
        differs = ~np.isclose(ours, theirs, rtol=0, atol=tolerance * scale, equal_nan=True)
    else:
        differs = ours != theirs
    return np.asarray(differs.any(axis=tuple(range(1, differs.ndim))))


def is_tie(scores: Array) -> Array:
    """Whether a row's label hangs on less than the tolerance."""
    scores = np.column_stack([scores, -scores]) if scores.ndim == 1 else scores
    if scores.shape[1] < 2:
        return np.zeros(len(scores), bool)
    second, first = np.sort(scores, axis=1)[:, -2:].T
    return np.asarray(first - second <= 2 * TOLERANCE * np.maximum(np.abs(first), 1))


def in_training_order(sample: Any, places_in: Callable[[Sequence[Any]], list[int]]) -> Any:
    """LightGBM reads a frame by position, and the other libraries refuse another order."""
    frame = as_frame(sample)
    if frame is None:
        return sample
    places = places_in(frame.names())
    return sample.iloc[:, places] if frame.library == "pandas" else frame.select(places).table


def _as_array(answer: Any) -> Array:
    if isinstance(answer, list):  # of several outputs
        return np.hstack(answer)
    return np.asarray(answer.toarray() if hasattr(answer, "toarray") else answer)


def check_agreement(
    predictor: Any, model: Any, sample: Any, arranged: Any, missing: float | None
) -> None:
    """Raises ModelError at the first row that differs. `arranged` is the library's `sample`."""
    name, ties = type(model).__name__, None
    for method, ask in _library_methods(model, arranged, missing).items():
        if not hasattr(predictor, method):
            continue
        ours = _as_array(getattr(predictor, method)(sample))
        try:
            theirs = _as_array(ask())
        except Exception as error:  # each library has errors of its own
            raise InputError(
                f"this {name} fails on the sample ({type(error).__name__}: {error!s:.200}); "
                "pass rows in the form that it was trained on"
            ) from error
        if ours.size != theirs.size:
            raise ModelError(
                f"cannot convert this {name}: its {method} has the shape {theirs.shape}, and the "
                f"converted model's {ours.shape}"
            )
        theirs = theirs.reshape(ours.shape)
        differs = differing_rows(ours, theirs)
        if method == "predict" and ties is not None and hasattr(predictor, "classes_"):
            differs &= ~ties
        elif ties is None and ours.ndim <= 2:
            ties = is_tie(theirs)
        if differs.any():
            row = int(np.argmax(differs))
            raise ModelError(
                f"cannot convert this {name}: {method} differs on {differs.sum():,} of the "
                f"sample's {len(differs):,} rows. For row {row} the library gives "
                f"{theirs[row : row + 1].tolist()[0]!r:.200}, and the converted model "
                f"{ours[row : row + 1].tolist()[0]!r:.200}"
            )
