"""Runs a step's own code on a stand-in for its data, and returns the columns that it computed."""

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ortcy._importers.answers import Answers
from ortcy._importers.data import Data, precision_of, side_by_side
from ortcy._importers.errors import NeedsPython, NotFitted
from ortcy._importers.inputs import Inputs
from ortcy._importers.tracing import tables
from ortcy._importers.tracing.columns import Column
from ortcy._importers.tracing.purity import Scope
from ortcy._importers.tracing.registered import REGISTERED
from ortcy._importers.tracing.stand_ins import StandIn, unwrapped
from ortcy._importers.tracing.tables import Table
from ortcy._importers.tracing.trace import Trace, Untraceable, current, expect
from ortcy._ir.ops import BOOL, FLOAT32, FLOAT64, INT64, TEXT
from ortcy._ir.value import Value, concat
from ortcy.errors import ModelError

_MOST_COLUMNS = 256  # each gets operations of its own


def _is_pandas(table: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and type(table) in (pandas.DataFrame, pandas.Series)


def _assumed_form(step: Any, data: Data) -> tuple[list[Any], list[Any] | None]:
    """Returns the dtypes, or None where unknown, and the labels of data that has not been seen."""
    inputs, labels = data.inputs, list(getattr(step, "feature_names_in_", data.names)) or None
    if labels is None and data.is_raw and inputs.names and not hasattr(step, "n_features_in_"):
        labels = [inputs.names[origin] for origin in data.origins]
    sampled = []
    if _is_pandas(inputs.sample) or type(inputs.sample) is np.ndarray:
        sampled = tables.dtypes_of(inputs.sample)
        if inputs.names and hasattr(inputs.sample, "columns"):
            by_name = dict(zip(map(str, inputs.sample.columns), sampled, strict=True))
            sampled = [by_name.get(name) for name in inputs.names]

    def dtype(index: int) -> Any:
        if (computed := data.dtype(index)) is None:
            return sampled[data.origins[index]] if data.origins[index] < len(sampled) else None
        return computed if computed in (TEXT, BOOL) else None

    dtypes = list(map(dtype, range(data.width)))
    if labels is None and len(set(map(str, dtypes))) > 1:  # an array has one dtype
        dtypes = [None] * data.width
    return dtypes, labels


def _argument(step: Any, data: Data) -> Table:
    inputs, probe = data.inputs, data.probe
    expect(data.width <= _MOST_COLUMNS, f"reads more than {_MOST_COLUMNS} columns")
    expect(not data.is_sparse, "reads a sparse matrix")
    knows_columns = inputs.count > 1 or inputs.names or hasattr(step, "n_features_in_")
    expect(knows_columns, "does not record its columns; pass some rows as `sample`")
    if probe is None:
        (dtypes, labels), ndim = _assumed_form(step, data), 2
        if labels is not None:
            import pandas  # noqa: F401  # for the examples of a table
    else:
        is_known = _is_pandas(probe) or (type(probe) is np.ndarray and probe.ndim in (1, 2))
        expect(is_known, f"reads a {type(probe).__name__} that is not numpy's or pandas'")
        dtypes, labels, ndim = tables.dtypes_of(probe), tables.labels_of(probe), probe.ndim
        if inputs.sample is None and not inputs.has_fixed_dtypes:
            # The probe was made up, and has floats where the user may have any numbers.
            is_doubtful = data.columns["is_verbatim"] | bool(inputs.traced)
            dtypes = [None if x == FLOAT64 and is_doubtful[i] else x for i, x in enumerate(dtypes)]
    expect(len(dtypes) == len(labels or dtypes) == data.width, "reads other columns than expected")
    columns = []
    for index, dtype in enumerate(dtypes):
        # A record may have a gap or a fraction where the sample has integers.
        is_open = dtype is None or (dtype == INT64 and not inputs.has_fixed_dtypes)
        columns.append(
            Column(FLOAT64 if is_open else dtype, None, frozenset([index]), True, is_open)
        )
    return Table(columns, ndim, labels, is_argument=True)


def _as_data(column: Column) -> Data:
    if column.value is None:
        return column.data
    precision = precision_of(FLOAT32 if column.value.dtype in (BOOL, FLOAT32) else FLOAT64)
    data = column.data
    if column.is_coarse:  # it keeps that error even if it has since been widened
        data = data.derived(column.value, precision_of(FLOAT32), is_exact=False)
    return data.derived(column.value, precision, column.is_exact)


def _line(error: BaseException) -> str:
    """Returns the line of the user's code that raised an error, if any did."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if type(frame.f_globals) is not dict:
            return f", on line {line} of {Path(frame.f_code.co_filename).name}"
    return ""


@contextmanager
def _tracing(data: Data, subject: str) -> Iterator[Scope]:
    """Makes a ModelError of whatever stops the trace within."""
    trace, scope = Trace(data), Scope()
    token = current.set(trace)
    try:
        yield scope
        expect(not trace.reason, trace.reason)
        scope.expect_no_changes()
    except (NeedsPython, NotFitted):
        raise
    except (Untraceable, Exception) as error:  # the user's code may raise anything
        reason = trace.reason or f"does what a stand-in does not support: {error!s:.200}"
        raise ModelError(f"ortcy cannot follow {subject}: it {reason}{_line(error)}") from None
    finally:
        current.reset(token)


def _table_from(function: Callable[[StandIn], Any], argument: Table) -> Table:
    result: Table = unwrapped(function(StandIn(argument)))
    expect(isinstance(result, Table) and result.columns, "returns no table of its data")
    loses_index = argument.is_pandas and result.is_pandas and result.has_new_index
    expect(not loses_index, "drops the index of its data; pass `index=X.index`")
    return result


def _transformed(step: Any, data: Data, result: Table) -> Data:
    data.inputs.traced.append(step)
    for column in () if result.is_pandas else result.columns:
        if column.kind in "iu":  # LightGBM rounds an array of integers to float32
            column.data.leave_to_library_unless(abs(column.numbers()) <= 2**24)
    names = result.labels if result.is_frame else ()
    return replace(side_by_side(list(map(_as_data, result.columns))), names=names or ())


def _numbers(result: Table) -> Value:
    dtypes = {column.dtype for column in result.columns}
    is_real = dtypes <= {FLOAT32, FLOAT64} and not any(x.may_be_integer for x in result.columns)
    expect(is_real and not result.is_pandas, "returns something other than an array of floats")
    return concat([column.numbers() for column in result.columns]).astype(np.result_type(*dtypes))


def _function(scope: Scope, function: Any, options: dict[str, Any] | None) -> Any:
    admitted = {name: scope.fitted(value, name) for name, value in (options or {}).items()}
    return partial(scope.shared(function, _name(function)), **admitted)


def _name(function: Any) -> str:
    return getattr(function, "__name__", type(function).__name__)


def _method(scope: Scope, step: Any, name: str) -> Any:
    expect(name not in vars(step), f"has a `{name}` that is not that of its class")
    method = getattr(type(step), name)
    # scikit-learn's wrapper only puts the result into the container that `set_output` asks for.
    while getattr(method, "__globals__", {}).get("__name__") == "sklearn.utils._set_output":
        method = method.__wrapped__
    return partial(scope.function(method, is_method=True), scope.step(step))


def trace_function(step: Any, data: Data) -> Data:
    """Imports a FunctionTransformer."""
    with _tracing(data, f"the function {_name(step.func)}") as scope:
        function, argument = _function(scope, step.func, step.kw_args), _argument(step, data)
        if step.validate:
            argument = tables.as_array(argument)
            for column in argument.columns:
                column.data.require_finite(column.numbers())
        return _transformed(step, data, _table_from(function, argument))


def trace_class(step: Any, data: Data) -> Data:
    """Imports a transformer of the user's own class, or of a registered one."""
    with _tracing(data, f"its step {type(step).__name__}") as scope:
        if registered := REGISTERED.get(type(step)):
            method = partial(scope.function(registered, is_method=True), step)
        else:
            method = _method(scope, step, "transform")
        return _transformed(step, data, _table_from(method, _argument(step, data)))


def trace_regressor(step: Any, data: Data) -> Answers:
    """Imports the `predict` of the user's own class."""
    with _tracing(data, f"its step {type(step).__name__}") as scope:
        others = ("predict_proba", "decision_function", "classes_")
        expect(not any(hasattr(step, name) for name in others), "is a classifier")
        result = _table_from(_method(scope, step, "predict"), _argument(step, data))
        data.inputs.traced.append(step)
        return Answers(prediction=_numbers(result), keeps_column=result.ndim == 2)


def trace_inverse(step: Any, y: Value) -> Value:
    """Applies the inverse function of a FunctionTransformer to some predictions."""
    data = Data.of_user(Inputs(1, []))  # which only collects the checks
    with _tracing(data, f"the inverse function {_name(step.inverse_func)}") as scope:
        columns = [Column(FLOAT64, y[:, index], is_exact=False) for index in range(y.width)]
        function = _function(scope, step.inverse_func, step.inv_kw_args)
        result = _table_from(function, Table(columns, 2, is_argument=True))
        is_plain = len(result.columns) == y.width and not data.inputs.checks
        expect(is_plain, "gives other columns, or does not take every number")
        return _numbers(result).astype(FLOAT64)
