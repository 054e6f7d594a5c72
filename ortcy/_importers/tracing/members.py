"""Calls of the fitted estimators that a traced step holds. Their own importers compile them."""

from collections.abc import Callable, Iterator
from copy import copy, deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ortcy._importers import observing
from ortcy._importers.answers import Answers
from ortcy._importers.boosters import packages_of
from ortcy._importers.data import ALWAYS_FLOAT32, Data
from ortcy._importers.tracing import arrays, boundary, tables
from ortcy._importers.tracing import columns as scalar
from ortcy._importers.tracing.boundary import Sparse
from ortcy._importers.tracing.columns import Column
from ortcy._importers.tracing.opaque import Opaque
from ortcy._importers.tracing.stand_ins import call, holds_stand_in
from ortcy._importers.tracing.tables import Table
from ortcy._importers.tracing.trace import current, expect, refuse
from ortcy._ir.ops import BOOL, FLOAT32, FLOAT64, INT64, REALS, TEXT
from ortcy._ir.value import Value, concat

METHODS = ("transform", "predict", "predict_proba", "decision_function")
_MOST_COLUMNS = 256


def is_estimator(value: Any) -> bool:
    is_booster = packages_of(value) & {"lightgbm", "catboost"} and hasattr(value, "predict")
    return bool(is_booster) or any(x.__module__ == "sklearn.base" for x in type(value).__mro__)


def _is_label_encoder(estimator: Any) -> bool:
    kind = type(estimator)
    return kind.__name__ == "LabelEncoder" and kind.__module__.startswith("sklearn.")


def _is_bunch(value: Any) -> bool:
    """Whether it is the dict of a Pipeline's `named_steps`, or the like."""
    return type(value).__name__ == "Bunch" and type(value).__module__.startswith("sklearn.")


class _Recorder:
    """Passes calls on to an estimator, and notes what it got and gave."""

    def __init__(self, estimator: Any, calls: list[Any]) -> None:
        self._estimator, self._calls = estimator, calls

    def _call(self, name: str, data: Any) -> Any:
        argument, result = deepcopy(data), getattr(self._estimator, name)(data)
        self._calls.append((self._estimator, name, argument, deepcopy(result)))
        return result

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._estimator, name)
        return partial(self._call, name) if name in METHODS else _watched(member, self._calls)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return type(self._estimator)  # for `isinstance`

    def __getitem__(self, key: Any) -> Any:
        return _watched(self._estimator[key], self._calls)


def _watched(value: Any, calls: list[Any]) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_watched(item, calls) for item in value)
    if type(value) is dict or _is_bunch(value):
        return {key: _watched(item, calls) for key, item in value.items()}
    is_watched = is_estimator(value) and not _is_label_encoder(value)
    return _Recorder(value, calls) if is_watched else value


def recorded(step: Any, run: Callable[[Any], Any]) -> Iterator[Any]:
    """Runs the real code on a copy of the step, when the trace first calls an estimator."""
    calls: list[Any] = []
    twin = copy(step)
    vars(twin).update(_watched(vars(step), calls))
    run(twin)
    yield from calls


def _transformed(estimator: Any, data: Data, table: Any, real: Any) -> Table | Sparse:
    from sklearn.utils._set_output import _get_output_config

    from ortcy._importers.sklearn.registry import transform

    result = transform(estimator, data)
    if result.is_sparse:
        return Sparse(result)
    if real is not None:
        expect(boundary.is_known(real), f"gets a {type(real).__name__} of `transform`")
        dtypes, labels, ndim = tables.dtypes_of(real), tables.labels_of(real), real.ndim
    else:
        last = getattr(estimator, "steps", [(None, estimator)])[-1][1]
        gives_frames = _get_output_config("transform", last)["dense"] == "pandas"
        labels = list(estimator.get_feature_names_out() if gives_frames else result.names) or None
        is_narrow = result.precision == ALWAYS_FLOAT32 or (
            result.precision and all(x.dtype == FLOAT32 for x in table.columns)
        )
        dtypes, ndim = (
            [
                TEXT if result.is_computed_text(i) else FLOAT32 if is_narrow else None
                for i in range(result.width)
            ],
            2,
        )
    has_new_index = not getattr(table, "is_pandas", False) or table.has_new_index
    return Table(boundary.added_columns(result, dtypes), ndim, labels, has_new_index)


def _labels(answers: Answers, like: Column, real: Any) -> Table:
    expect(answers.prediction.width == 1, "computes with several labels for each row")
    x = answers.prediction
    dtype = (
        real.dtype
        if real is not None
        else answers.classes.dtype
        if len(answers.classes)
        else x.dtype
    )
    if x.dtype != TEXT:
        x = x != 0 if dtype == BOOL else x.astype(FLOAT64)
    return Table([Column(dtype, x, like.sources)], 1 if real is None else real.ndim)


def _answers(estimator: Any, data: Data) -> Answers:
    """A wrapper's methods mostly give an estimator the same columns, which need one import."""
    from ortcy._importers.sklearn.registry import answer

    if not data.is_raw:
        return answer(estimator, data)
    key = id(estimator), data.origins.tobytes(), str(data.names), str(_dtypes(data.probe))
    if key not in data.inputs.answers:
        data.inputs.answers[key] = answer(estimator, data)
    answers: Answers = data.inputs.answers[key]
    return answers


def _dtypes(probe: Any) -> Any:
    return None if probe is None else observing.dtype_names(probe)


def _result(estimator: Any, method: str, table: Any) -> Table | Sparse:
    trace, probe, real = current.get(), None, None
    expect(isinstance(table, Table | Sparse), f"gives its {type(estimator).__name__} no table")
    if trace.calls is not None:
        called, name, probe, real = next(trace.calls, (None,) * 4)
        expect(called is estimator and name == method, "calls its estimators in no fixed order")
    data = replace(boundary.as_data(table), probe=probe, is_shared=True)
    data = replace(data, is_private=False, is_joined_by_index=True, is_observed=False)
    if method == "transform":
        return _transformed(estimator, data, table, real)
    expect(real is None or type(real) is np.ndarray, f"gets no plain array of `{method}`")
    answers, traits = _answers(estimator, data), data.columns.copy()
    traits["rounding"] = 0  # for the estimator's importer has dealt with that
    like = boundary.added_columns(replace(data, columns=traits), [None] * data.width)
    column = Column(FLOAT64, None, frozenset[int]().union(*(x.sources for x in like)))
    value: Value | None = {"predict_proba": answers.probabilities}.get(method, answers.margin)
    if method == "predict":
        if answers.bare_prediction is None and (
            len(answers.classes) or answers.prediction.dtype not in REALS
        ):
            return _labels(answers, column, real)
        value = answers.prediction if answers.bare_prediction is None else answers.bare_prediction
    if value is None:
        refuse(f"calls a `{method}` that ortcy lacks")
    dtype = value.dtype if real is None else real.dtype
    expect(dtype in REALS, f"gets {dtype} of `{method}`")
    expect(value.width <= _MOST_COLUMNS, f"gets more than {_MOST_COLUMNS} columns of `{method}`")
    # A result in float64 may still have passed through float32.
    column = replace(column, dtype=dtype, is_exact=trace.gives_labels, is_coarse=True)
    columns = [replace(column, value=value[:, i].astype(dtype)) for i in range(value.width)]
    trace.scores.add(value)
    return Table(columns, 1 if value.width == 1 and not answers.keeps_column else 2)


def as_scores(table: Table) -> Table:
    """Lets `predict` pick a class by a registered method's result, as by an estimator's."""
    trace = current.get()
    if not trace.gives_labels:
        return table
    trace.scores.update(x.value for x in table.columns if x.value is not None)
    return table.with_columns([replace(x, is_exact=True, is_coarse=True) for x in table.columns])


def _label_codes(classes: Any, series: Table) -> Table:
    """Does what a LabelEncoder's `transform` does."""
    expect(len(series.columns) == 1, "gives a LabelEncoder several columns")
    names = [x for x in classes.tolist() if x == x and x is not None]
    (column,) = series.columns
    index = scalar.index_among(column, names)
    column.data.require(index < len(names), "the model never saw this category")
    expect(classes[: len(names)].tolist() == names, "has a LabelEncoder of unusual classes")
    return Table([scalar.computed(index.astype(FLOAT64), INT64, [column])], 1)


def _unscaled(scaler: Any, table: Table) -> Table:
    """Does what the `inverse_transform` of a scaler does."""
    from ortcy._importers.sklearn.functions import inverse

    array = tables.as_array(table)
    is_plain = array.ndim == 2 and len(array.columns) == scaler.n_features_in_ and scaler.copy
    expect(is_plain, f"takes an unusual inverse of its {type(scaler).__name__}")
    dtype = FLOAT32 if array.columns[0].dtype == FLOAT32 else FLOAT64
    for column in array.columns:
        column.data.require(~np.isinf(column.numbers()), "the library refuses an infinity here")
    x = inverse(scaler, concat([column.numbers() for column in array.columns]))
    pairs = enumerate(array.columns)
    return Table([scalar.computed(x[:, i], dtype, [column], False) for i, column in pairs], 2)


def _reconstructed(pca: Any, table: Table) -> Table:
    """Does what a PCA's `inverse_transform` does."""
    expect(type(pca).__name__ == "PCA" and not pca.whiten, "takes the inverse of an unusual PCA")
    array = tables.as_array(table)
    for column in array.columns:
        column.data.require_finite(column.numbers())
    return tables.ufunc("add", np.add, arrays.dot(array, pca.components_), pca.mean_)


_INVERSES = {"sklearn.preprocessing._data": _unscaled, "sklearn.decomposition._pca": _reconstructed}


class Member(Opaque):
    """Stands for a fitted estimator."""

    def __init__(self, estimator: Any) -> None:
        super().__init__(f"looks into its {type(estimator).__name__}")
        self._estimator = estimator

    def _names(self, *arguments: Any) -> Any:
        expect(not holds_stand_in(arguments), "looks at the values of the batch")
        return self._estimator.get_feature_names_out(*arguments)

    def __getattr__(self, name: str) -> Any:
        estimator = self._estimator
        if _is_label_encoder(estimator) and name in ("transform", "inverse_transform"):
            method = _label_codes if name == "transform" else arrays.taken
            return partial(call, partial(method, estimator.classes_))
        if name in METHODS and hasattr(estimator, name):
            return lambda x: call(lambda table: _result(estimator, name, table), x)
        if name == "get_feature_names_out":
            return self._names
        if name == "inverse_transform" and (undo := _INVERSES.get(type(estimator).__module__)):
            return partial(call, partial(undo, estimator))
        if name.startswith("_"):
            raise AttributeError(name)
        scope = current.get().scope
        if name.endswith("_") or name == "named_steps":
            value = getattr(estimator, name)
            return scope.fitted(dict(value) if _is_bunch(value) else value, name)
        is_users = not type(estimator).__module__.startswith("sklearn.")
        expect(is_users or name in vars(estimator), self._reason)
        return getattr(scope.step(estimator), name)

    def __getitem__(self, key: Any) -> Any:
        expect(hasattr(self._estimator, "steps") and type(key) in (int, str), self._reason)
        return current.get().scope.fitted(self._estimator[key], "steps")

    def __bool__(self) -> bool:
        return bool(self._estimator)
