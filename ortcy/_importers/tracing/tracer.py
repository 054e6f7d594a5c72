"""Runs a step's own code on a stand-in for its data, and returns the columns that it computed."""

import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np

from ortcy._importers.answers import Answers, class_array
from ortcy._importers.data import Data
from ortcy._importers.errors import ImportAgain, NeedsPython, NotFitted, OtherColumns
from ortcy._importers.inputs import Inputs
from ortcy._importers.tracing import boundary, logs, members, tables, texts
from ortcy._importers.tracing.boundary import Sparse
from ortcy._importers.tracing.cached import Operation
from ortcy._importers.tracing.columns import Column
from ortcy._importers.tracing.frames import Records
from ortcy._importers.tracing.registered import registered
from ortcy._importers.tracing.scopes import Scope, without_set_output
from ortcy._importers.tracing.stand_ins import unwrapped, wrapped
from ortcy._importers.tracing.tables import Table
from ortcy._importers.tracing.trace import Trace, Untraceable, current, expect, refuse
from ortcy._ir.ops import FLOAT32, FLOAT64, INT64, TEXT
from ortcy._ir.value import Value, concat
from ortcy.errors import ModelError


def _is_users(frame: FrameType) -> bool:
    return type(frame.f_globals) is not dict


def _line(error: BaseException) -> str:
    """Returns the line of the user's code that raised an error, if any did."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if _is_users(frame):
            return f", on line {line} of {Path(frame.f_code.co_filename).name}"
    return ""


def _names_at(error: BaseException) -> list[str]:
    """Returns the texts at hand where the user's code objected, as it does to a missing column."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    frames = list(filter(_is_users, frames if isinstance(error, Untraceable) else frames[-1:]))
    if not frames:
        return []
    variables = frames[-1].f_locals.values()
    groups = [x if type(x) in (list, tuple, set) else [x] for x in variables]
    names = {x for group in groups for x in group if type(x) is str}
    return sorted(names.union(re.findall(r"'([^']+)'", str(error))))


def _signal_behind(error: BaseException) -> BaseException | None:
    """Returns ortcy's own exception, which the user's code may have wrapped in another."""
    if isinstance(error, NeedsPython | NotFitted | ImportAgain | OtherColumns):
        return error
    inner = error.__context__
    is_wrapped = inner and inner.__traceback__ and _is_users(inner.__traceback__.tb_frame)
    return _signal_behind(inner) if inner and is_wrapped else None


@contextmanager
def _tracing(data: Data, subject: str) -> Iterator[Trace]:
    """Makes a ModelError of whatever stops the trace within."""
    trace = Trace(data, Scope())
    token = current.set(trace)
    try:
        yield trace
        expect(not trace.reason, trace.reason)
        for _, reason in trace.messages.values():
            refuse(reason)
        expect(not (trace.has_verdicts and trace.tests_identity), "tests a truth with `is`")
        trace.scope.expect_no_changes()
        trace.scope.guard_state()
    except (Untraceable, Exception) as error:  # the user's code may raise anything
        if signal := _signal_behind(error):
            raise signal from signal.__cause__
        has_objected = not trace.reason or trace.reason.startswith(f"{logs.WRITES} WARNING")
        if data.inputs.is_guess and data.inputs.names and has_objected:
            lacking = [x for x in _names_at(error) if x not in data.inputs.names]
            if lacking and not isinstance(error, AttributeError | IndexError | TypeError):
                raise OtherColumns(lacking=lacking) from None
        reason = trace.reason or f"does what a stand-in does not support: {error!s:.200}"
        raise ModelError(f"ortcy cannot follow {subject}: it {reason}{_line(error)}") from None
    finally:
        current.reset(token)


def _result(function: Callable[[Any], Any], argument: Table | Sparse) -> Any:
    result = unwrapped(function(wrapped(argument)))
    if isinstance(result, Records):  # of which a DictVectorizer reads the columns
        return replace(result._frame, has_new_index=False)
    if not isinstance(result, Sparse):
        reason = getattr(result, "reason", "returns no table of its data")
        expect(isinstance(result, Table) and result.columns, reason)
    return result


def _run(step: Any, data: Data, function: Any, real: Callable[[Any, Any], Any]) -> Any:
    """Traces `function`. `real` does the same with a step and its data."""
    argument, trace = boundary.argument(step, data), current.get()
    data.inputs.traced.append(step)
    if data.probe is not None:
        trace.calls = members.recorded(step, lambda twin: real(twin, deepcopy(data.probe)))
    result = _result(function, argument)
    if data.is_joined_by_index and isinstance(argument, Table) and isinstance(result, Table):
        loses_index = argument.is_pandas and result.is_pandas and result.has_new_index
        expect(not loses_index, "drops the index of its data; pass `index=X.index`")
    return result


def _numbers(result: Table) -> Value:
    dtypes = {column.dtype for column in result.columns}
    is_real = dtypes <= {FLOAT32, FLOAT64} and not any(x.may_be_integer for x in result.columns)
    expect(is_real, "returns something other than floats")
    return concat([column.numbers() for column in result.columns]).astype(np.result_type(*dtypes))


def _function(scope: Scope, function: Any, options: dict[str, Any] | None) -> Any:
    admitted = {name: scope.fitted(value, name) for name, value in (options or {}).items()}
    return partial(scope.shared(function, _name(function)), **admitted)


def _name(function: Any) -> str:
    return getattr(function, "__name__", type(function).__name__)


def _run_method(step: Any, data: Data, name: str) -> Any:
    scope = current.get().scope
    scope.guard_member(type(step), name)
    if function := registered(step, name):
        return _run(step, data, scope.registered(function, step), function)
    expect(name not in vars(step), f"has a `{name}` that is not that of its class")
    method = without_set_output(getattr(type(step), name))
    return _run(step, data, partial(scope.function(method, True), scope.step(step)), method)


def _validated(function: Any, argument: Any) -> Any:
    array = tables.as_array(unwrapped(argument))
    for column in array.columns:
        column.data.require_finite(column.numbers())
    return function(wrapped(array))


def trace_function(step: Any, data: Data) -> Data:
    """Imports a FunctionTransformer."""

    def real(twin: Any, X: Any) -> Any:
        return twin.func(np.asarray(X) if twin.validate else X, **twin.kw_args or {})

    with _tracing(data, f"the function {_name(step.func)}") as trace:
        function = _function(trace.scope, step.func, step.kw_args)
        function = partial(_validated, function) if step.validate else function
        return boundary.as_data(_run(step, data, function, real))


def trace_class(step: Any, data: Data) -> Data:
    """Imports a transformer of the user's own class, or of a registered one."""
    with _tracing(data, f"its step {type(step).__name__}"):
        return boundary.as_data(_run_method(step, data, "transform"))


def _scores(step: Any, data: Data, name: str) -> tuple[Value, int]:
    with _tracing(data, f"the {name} of its {type(step).__name__}"):
        result = _run_method(step, data, name)
        expect(name != "predict_proba" or result.ndim == 2, "gives a vector of probabilities")
        return _numbers(result), result.ndim


def _predictions(step: Any, data: Data) -> Answers:
    is_classifier = hasattr(step, "classes_") or hasattr(step, "predict_proba")
    with _tracing(data, f"its step {type(step).__name__}") as trace:
        trace.gives_labels = is_classifier
        result = _run_method(step, data, "predict")
        column, keeps_column = result.columns[0], result.ndim == 2
        if not is_classifier and column.kind == "f":
            return Answers(prediction=_numbers(result), keeps_column=keeps_column)
        expect(len(result.columns) == 1 and not column.may_be_integer, "gives unusual labels")
        x = column.texts() if column.kind == "T" else column.numbers()
        x = x if column.kind in "Tf" else x.astype(INT64)
        classes = class_array(getattr(step, "classes_", [False, True] * (column.kind == "b")))
        if len(classes):  # which decide the dtype of the result
            is_alike = classes.dtype == (TEXT if column.kind == "T" else column.dtype)
            expect(is_alike, "predicts labels of another dtype than its `classes_`")
            return Answers(prediction=x, classes=classes, keeps_column=keeps_column)
        expect(column.kind == "T" or column.dtype in (INT64, FLOAT64), f"predicts {column.dtype}")
        return Answers(prediction=x, keeps_column=keeps_column)


def trace_regressor(step: Any, data: Data) -> Answers:
    """Imports the methods of the user's own regressor or classifier."""
    if not hasattr(step, "predict"):
        raise ModelError(f"its step {type(step).__name__} has no `predict`")
    # The methods may be given the same table in turn.
    has_others = hasattr(step, "predict_proba") or hasattr(step, "decision_function")
    data = replace(data, is_private=data.is_private and not has_others)
    answers = _predictions(step, data)
    if hasattr(step, "predict_proba"):
        answers = replace(answers, probabilities=_scores(step, data, "predict_proba")[0])
    if hasattr(step, "decision_function"):
        margin, ndim = _scores(step, data, "decision_function")
        if margin.width == 1 and (ndim == 2) != answers.keeps_column:
            raise ModelError(f"the methods of its {type(step).__name__} give different shapes")
        answers = replace(answers, margin=margin)
    return answers


def trace_inverse(step: Any, y: Value) -> Value:
    """Applies the inverse function of a FunctionTransformer to some predictions."""
    data = Data.of_user(Inputs(1, []))  # which only collects the checks
    with _tracing(data, f"the inverse function {_name(step.inverse_func)}") as trace:
        columns = [Column(FLOAT64, y[:, index], is_exact=False) for index in range(y.width)]
        function = _function(trace.scope, step.inverse_func, step.inv_kw_args)
        result = _result(function, Table(columns, 2))
        is_plain = len(result.columns) == y.width and not data.inputs.checks
        expect(is_plain, "gives other columns, or does not take every number")
        return _numbers(result).astype(FLOAT64)


def trace_text_functions(step: Any, data: Data, names: list[str], combine: Any) -> Value:
    """Returns what some functions of a vectorizer make of a column of texts.

    `combine` takes the functions that `names` lists, and returns the one that gives the new text.
    """
    with _tracing(data, f"the {names[0]} of its {type(step).__name__}") as trace:
        functions = {name: trace.scope.for_values(getattr(step, name)) for name in names}
        data.inputs.traced.append(step)
        operation = Operation(combine(**functions))
        with suppress(Exception):  # a trial shows most side effects at load
            operation.one("Some words, and 1 number.")
        for function in functions.values():
            expect(not function.reason, function.reason)
        return texts.result_of(Column(TEXT, None, frozenset([0])), [operation], "T")
