"""Finds a step's importer by its class, and observes what the step really does."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers import observing
from ortcy._importers.answers import Answers
from ortcy._importers.boosters import booster_of
from ortcy._importers.boosters.base import refuse_overrides
from ortcy._importers.data import Data
from ortcy._importers.errors import NotFitted, OtherColumns, blaming
from ortcy._importers.packages import importer_of
from ortcy._importers.tracing.registered import is_registered, registered
from ortcy._importers.tracing.tracer import trace_class, trace_regressor
from ortcy._ir.description import NONE_TEXT
from ortcy._ir.ops import TEXT
from ortcy._ir.value import encode
from ortcy.errors import ModelError

Result = TypeVar("Result")
Importer = Callable[[Any, Data], Result]
# A release can change an answer and no attribute, as 1.10 did in calibration.
_OLDEST, _NEWEST = (1, 7), (1, 10)
_PREDICTING = ("predict", "predict_proba", "decision_function")
# Fitted attributes that hold values like those of a step's columns.
_TYPICAL: tuple[str, ...] = ("mean_", "center_", "statistics_", "data_min_", "data_max_", "theta_")
_TYPICAL += ("quantiles_", "support_vectors_", "_fit_X", "X_train_", "cluster_centers_")


def release() -> tuple[int, ...]:
    import sklearn

    return tuple(map(int, re.findall(r"\d+", sklearn.__version__)[:2]))


def library_class(step: Any) -> type | None:
    """Returns the class of scikit-learn's that `step` is of, unless that is only a base."""
    for kind in type(step).__mro__:
        if kind.__module__.startswith("sklearn."):
            return None if kind.__module__ == "sklearn.base" else kind
    return None


def check(step: Any) -> None:
    """Refuses a step that is not fitted, or that has methods of the user's own."""
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    refuse_overrides(step, "sklearn")
    if type(step).__name__ == "FeatureUnion":  # whose members may have nothing to fit
        return
    try:
        check_is_fitted(step)
    except NotFittedError:
        raise NotFitted(f"its {type(step).__name__} has not been fitted") from None


@dataclass(frozen=True)
class Registry(Generic[Result]):
    importers: dict[str, Importer[Result]]

    def __call__(self, classes: str) -> Callable[[Importer[Result]], Importer[Result]]:
        """Registers an importer for the classes named, with spaces between."""

        def register(importer: Importer[Result]) -> Importer[Result]:
            self.importers.update(dict.fromkeys(classes.split(), importer))
            return importer

        return register

    def find(self, step: Any) -> Importer[Result]:
        import sklearn

        kind = library_class(step)
        if kind is None or kind.__name__ not in self.importers:
            raise ModelError(f"ortcy has no importer for its step {type(step).__name__}")
        if not _OLDEST <= release() <= _NEWEST:
            raise ModelError(f"scikit-learn {sklearn.__version__} is not one that this ortcy knows")
        if kind.__name__ != "Pipeline":  # which is fitted if its steps are
            check(step)
        refuse_overrides(step, "sklearn")
        return self.importers[kind.__name__]


transformer: Registry[Data] = Registry({})
model: Registry[Answers] = Registry({})


def plain_transform(step: Any) -> Callable[[Any], Any]:
    """Returns the step's `transform` for arrays of any values, without names and checks."""
    from sklearn import config_context

    bare = copy(step)
    vars(bare).pop("feature_names_in_", None)
    bare._sklearn_output_config = {}

    def transform(table: Any) -> Any:
        with config_context(transform_output="default", assume_finite=True):
            return bare.transform(table)

    return transform


def _labels(data: Data) -> list[Any]:
    return list(data.names if data.probe is None else getattr(data.probe, "columns", ()))


def _expect_columns(data: Data, count: int, names: list[Any], goes_by_name: bool = False) -> None:
    """While the user's columns are only guessed, a step that knows its own corrects them."""
    labels = _labels(data)
    if data.inputs.is_guess and names and labels and names != labels:
        lacking, surplus = [x for x in names if x not in labels], set(labels) - set(names)
        if lacking or not goes_by_name:
            raise OtherColumns(lacking, [] if goes_by_name else list(surplus), names)
    elif data.inputs.is_guess and count != data.width:
        raise OtherColumns(shortfall=count - data.width)


def _as_fitted_on(step: Any, data: Data) -> Data:
    """Finds the step's columns by their names, if it has others than those of the data."""
    wanted = list(getattr(step, "feature_names_in_", ()))
    if wanted and data.inputs.traced:  # which may give other names, or follow the user's order
        index_of = {name: index for index, name in enumerate(_labels(data))}
        indices = step._transformer_to_input_indices if hasattr(step, "remainder") else {}
        read = (
            [i for name, x, _ in step.transformers_ if x != "drop" for i in indices[name]]
            if indices
            else []
        )
        if indices and list(index_of) != wanted and index_of.keys() >= {wanted[i] for i in read}:
            return replace(
                data.select([index_of.get(name, 0) for name in wanted]), probe=data.probe
            )
    elif wanted and data.is_raw and data.inputs.names:
        index_of = {data.inputs.names[origin]: i for i, origin in enumerate(data.origins.tolist())}
        if list(index_of) != wanted and index_of.keys() >= set(wanted):
            return replace(data.select([index_of[name] for name in wanted]), probe=data.probe)
    return data


def _note_typical(step: Any, data: Data) -> None:
    for values in (vars(step).get(name) for name in _TYPICAL):
        is_table = isinstance(values, np.ndarray) and values.shape[-1:] == (data.width,)
        if is_table and values.dtype.kind == "f" and data.columns["is_verbatim"].any():
            rows: Array = np.atleast_2d(values)
            for index, column in enumerate(rows[:: len(rows) // 16 + 1].T[:1024]):
                data.note_typical(index, column)


def _arranges_others(step: Any) -> bool:
    """Whether it passes its data on as it is, so that the steps inside it are observed instead."""
    kind = library_class(step)
    return kind is not None and kind.__name__.endswith(("Pipeline", "SearchCV", "FrozenEstimator"))


def _entering(step: Any, data: Data) -> Data:
    data = replace(data, step=step)
    if not _arranges_others(step):
        if hasattr(step, "n_features_in_"):
            names = list(getattr(step, "feature_names_in_", ()))
            _expect_columns(data, step.n_features_in_, names, hasattr(step, "remainder"))
        data = _as_fitted_on(step, data) if hasattr(step, "transformers_") else data
        is_ensemble = hasattr(step, "named_estimators_")  # whose members may have other columns
        if getattr(step, "n_features_in_", 0) not in (0, data.width) and not is_ensemble:
            name, count = type(step).__name__, step.n_features_in_
            raise ModelError(f"its {name} takes {count} columns of {data.width}")
        _note_typical(step, data)
    return data


def _leave_none_to_library(data: Data) -> None:
    """The frame that an imputer makes may turn None into NaN, depending on the other rows."""
    for index in range(data.width):
        is_text = isinstance(data.step.statistics_[index], str | None)
        if is_text and data.keeps_none(index):
            texts = data.before_imputing(index).values(TEXT)
            data.leave_to_library_unless(encode(texts, [NONE_TEXT]) != 0)


def _labels_after(step: Any, data: Data, result: Data) -> Sequence[Any]:
    """Returns the names of the columns if the step gives a frame, for traced code after it."""
    from sklearn.utils._set_output import _get_output_config

    if _arranges_others(step):
        return result.labels
    if _get_output_config("transform", step)["dense"] == "pandas":
        with suppress(AttributeError, TypeError, ValueError):  # then it gives a frame of its own
            return list(step.get_feature_names_out())
    kind = library_class(step)
    if kind is None or (data.inputs.traced and data.inputs.traced[-1] is step):
        return result.names
    keeps_frame = kind.__name__ == "FunctionTransformer" and not step.validate
    return data.labels if keeps_frame and step.func is not np.asarray else ()


def transform(step: Any, data: Data) -> Data:
    """Imports a transformer. If the data has a probe, the step is run on that."""
    if step is None or isinstance(step, str):  # "passthrough"
        return data
    if id(step) in data.inputs.supplied:
        return data.supplied_by(step)
    with blaming(step):
        importer = (
            trace_class if registered(step, "transform") else importer_of(step, "transformer")
        )
        importer = importer or (transformer.find(step) if library_class(step) else trace_class)
        data = _entering(step, data)
        if data.probe is None or _arranges_others(step):
            result = importer(step, data)
            return replace(result, labels=_labels_after(step, data, result))
        expected = step.transform(data.probe.copy() if hasattr(data.probe, "copy") else data.probe)
        dtypes = observing.dtype_names(expected)
        if unusual := {"float16", "float128"} & set(dtypes):
            raise ModelError(f"its {type(step).__name__} computes in {unusual.pop()}")
        is_float32 = np.array(dtypes) == "float32"
        is_float32 = is_float32 if len(dtypes) == data.width else is_float32.all()
        result = importer(step, data.observed(is_float32, observing.is_sparse(data.probe)))
        if (*observing.shape_of(expected), 1)[1] != result.width:
            raise ModelError(f"its {type(step).__name__} gives other columns than ortcy expects")
        result = replace(result, probe=expected, is_sparse=hasattr(expected, "tocsr"))
        if hasattr(expected, "columns") and hasattr(step, "statistics_"):
            _leave_none_to_library(data)
        data.inputs.observations.append((step, result))
        return result


def answer(estimator: Any, data: Data) -> Answers:
    """Imports an estimator."""
    with blaming(estimator):
        data = replace(data, step=estimator)
        if booster := data.remember("booster", lambda: booster_of(estimator)):
            names, labels = booster.feature_names, _labels(data)
            is_verbatim = set(names) <= set(labels) or not any(" " in str(x) for x in labels)
            _expect_columns(data, booster.feature_count, names if is_verbatim else [])
            is_reordered = labels != names and set(labels) == set(names)
            if data.inputs.traced and is_reordered and booster.library == "catboost":
                data = data.select([labels.index(name) for name in names])  # it goes by name
            if booster.feature_count != data.width:
                raise ModelError(
                    f"its booster takes {booster.feature_count} columns of {data.width}"
                )
            return booster.answer(data)
        packaged = importer_of(estimator, "model")
        importer = trace_regressor if is_registered(estimator, _PREDICTING) else packaged
        importer = importer or (
            model.find(estimator) if library_class(estimator) else trace_regressor
        )
        data = _entering(estimator, data)
        if importer is not trace_regressor and not _arranges_others(estimator):
            data = replace(data, is_private=False)  # it may give the table to several members
        if data.probe is not None and not (packaged or _arranges_others(estimator)):
            is_float32 = observing.is_validated_as_float32(data.probe)
            data = data.observed(is_float32, observing.is_sparse(data.probe))
        return importer(estimator, data).named(type(estimator).__name__)
