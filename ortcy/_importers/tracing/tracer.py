"""Runs a step's own code on a stand-in for its data, and returns the columns that it computed."""

import sys
import traceback
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ortcy._importers.data import Data, precision_of, side_by_side
from ortcy._importers.errors import NeedsPython
from ortcy._importers.tracing import tables
from ortcy._importers.tracing.columns import Column
from ortcy._importers.tracing.purity import Scope
from ortcy._importers.tracing.registered import REGISTERED
from ortcy._importers.tracing.stand_ins import StandIn, unwrapped
from ortcy._importers.tracing.tables import Table
from ortcy._importers.tracing.trace import Trace, Untraceable, current, expect
from ortcy._ir.ops import BOOL, FLOAT32, FLOAT64, INT64, TEXT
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
    return column.data.derived(column.value, precision, column.is_exact)


def _line(error: BaseException) -> str:
    """Returns the line of the user's code that raised an error, if any did."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if type(frame.f_globals) is not dict:
            return f", on line {line} of {Path(frame.f_code.co_filename).name}"
    return ""


def _traced(step: Any, data: Data, subject: str, run: Callable[[Scope, StandIn], Any]) -> Data:
    trace, scope = Trace(data), Scope()
    token = current.set(trace)
    try:
        argument = _argument(step, data)
        result = unwrapped(run(scope, StandIn(argument)))
        expect(not trace.reason, trace.reason)
        expect(isinstance(result, Table) and result.columns, "returns no table of its data")
        loses_index = argument.is_pandas and result.is_pandas and result.has_new_index
        expect(not loses_index, "drops the index of its data; pass `index=X.index`")
        scope.expect_no_changes()
        data.inputs.traced.append(step)
        names = result.labels if result.is_frame else ()
        return replace(side_by_side(list(map(_as_data, result.columns))), names=names)
    except NeedsPython:
        raise
    except (Untraceable, Exception) as error:  # the user's code may raise anything
        reason = trace.reason or f"does what a stand-in does not support: {error!s:.200}"
        raise ModelError(f"ortcy cannot follow {subject}: it {reason}{_line(error)}") from None
    finally:
        current.reset(token)


def trace_function(step: Any, data: Data) -> Data:
    """Imports a FunctionTransformer."""

    def run(scope: Scope, x: StandIn) -> Any:
        if step.validate:
            table = tables.as_array(unwrapped(x))
            for column in table.columns:
                column.data.require_finite(column.numbers())
            x = StandIn(table)
        options = {name: scope.fitted(value, name) for name, value in (step.kw_args or {}).items()}
        return scope.shared(step.func, name)(x, **options)

    name = getattr(step.func, "__name__", type(step.func).__name__)
    return _traced(step, data, f"the function {name}", run)


def trace_class(step: Any, data: Data) -> Data:
    """Imports an object of the user's own class, or of a registered one."""

    def run(scope: Scope, x: StandIn) -> Any:
        if registered := REGISTERED.get(type(step)):
            return scope.function(registered, is_method=True)(step, x)
        expect("transform" not in vars(step), "has a `transform` that is not that of its class")
        method = type(step).transform
        # scikit-learn's wrapper only puts the result into the container that `set_output` asks for.
        while getattr(method, "__globals__", {}).get("__name__") == "sklearn.utils._set_output":
            method = method.__wrapped__
        return scope.function(method, is_method=True)(scope.step(step), x)

    return _traced(step, data, f"its step {type(step).__name__}", run)
