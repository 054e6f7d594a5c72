"""The steps that make new columns of several others."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import product
from operator import add, mul
from typing import Any

import numpy as np

from ortcy._importers.data import Data
from ortcy._importers.packages.frames import Frame, answers_only_if, changes_frame, in_float64
from ortcy._importers.sklearn.registry import answer
from ortcy._ir.ops import FLOAT64
from ortcy._ir.value import Value, concat, encode, lookup, where
from ortcy.errors import ModelError

_DIVISIONS = ("div", "floordiv", "mod", "truediv")
_LONGEST_TABLED_PERIOD = 4096
_FEWEST_PAIRWISE_TERMS = 8  # numpy adds fewer from first to last


def _computed(frame: Frame, names: Sequence[Any], result: Value, is_exact: bool = True) -> Data:
    """Wraps a result of these columns. pandas computes in their dtypes, and we in float64."""
    largest, sources = 2.0**53, in_float64(frame.take(names))
    for dtype in map(frame.dtype, names):
        if str(dtype).lower() not in ("none", "float64", "int64", "int32", "int16", "int8"):
            raise ModelError(f"its {type(frame.data.step).__name__} computes in {dtype}")
        if dtype is not None and dtype.kind == "i":
            largest = min(largest, np.iinfo(dtype.name.lower()).max)
    column = sources.derived(result, None, is_exact)
    column.leave_to_library_unless(~(abs(result) > largest) | np.isinf(result))
    return column


def _finish(step: Any, frame: Frame, names: Sequence[Any], results: dict[str, Data]) -> None:
    if getattr(step, "missing_values", "raise") == "raise":
        frame.refuse_infinite(names)
    if frame.keys() & results.keys():
        raise ModelError(f"its {type(step).__name__} overwrites one of its own columns")
    frame.update(results)
    frame.drop(names if step.drop_original else ())


def _related(X: Any, relation: str, name: Any, reference: Any, fill: float | None) -> Any:
    result = getattr(X[name], relation)(X[reference])
    return result if fill is None else result.where(X[reference] != 0, fill)


@changes_frame("RelativeFeatures")
def _relative(step: Any, frame: Frame) -> None:
    results = {}
    for relation, reference, name in product(step.func, step.reference, step.variables):
        fill = step.fill_value if relation in _DIVISIONS else None
        if relation in _DIVISIONS and fill is None:
            divisor = frame[reference]
            divisor.require(divisor.values(FLOAT64) != 0, "its RelativeFeatures divides by it")
        settings = {"relation": relation, "name": name, "reference": reference, "fill": fill}
        names = list(dict.fromkeys([name, reference]))
        results[f"{name}_{relation}_{reference}"] = frame.trace(_related, names, **settings)
    _finish(step, frame, [*step.variables, *step.reference], results)


def _count(terms: list[Value]) -> Value:
    return reduce(add, [(~np.isnan(x)).astype(FLOAT64) for x in terms])


def _total(terms: list[Value]) -> Any:
    return reduce(add, [np.where(np.isnan(x), 0, x) for x in terms])


def _variance(terms: list[Value]) -> Any:
    count = _count(terms)
    gaps = [x - _total(terms) / count for x in terms]
    return np.where(count > 1, _total([gap * gap for gap in gaps]) / (count - 1), np.nan)


def _median(terms: list[Value]) -> Any:
    ordered, _ = concat([np.where(np.isnan(x), np.inf, x) for x in terms]).smallest(len(terms))
    count, result = _count(terms), np.nan
    for size in range(1, len(terms) + 1):
        middle = (ordered[:, (size - 1) // 2] + ordered[:, size // 2]) / 2
        result = np.where(count == size, middle, result)  # type: ignore[assignment]
    return result


# Each skips missing values, as pandas does.
_AGGREGATES: dict[str, Callable[[list[Value]], Any]] = {
    "sum": _total,
    "mean": lambda terms: _total(terms) / _count(terms),
    "prod": lambda terms: reduce(mul, [np.where(np.isnan(x), 1, x) for x in terms]),
    "min": lambda terms: reduce(lambda a, b: np.where((a < b) | np.isnan(b), a, b), terms),
    "max": lambda terms: reduce(lambda a, b: np.where((a > b) | np.isnan(b), a, b), terms),
    "median": _median,
    "var": _variance,
    "std": lambda terms: np.sqrt(_variance(terms)),
}


@changes_frame("MathFeatures")
def _aggregates(step: Any, frame: Frame) -> None:
    functions, results = step.func if isinstance(step.func, list) else [step.func], {}
    terms = [frame[name].values(FLOAT64) for name in step.variables]
    reason = "it is infinite, and only its MathFeatures itself can aggregate that"
    answers_only_if(frame.take(step.variables), ~np.isinf(concat(terms)), reason)
    for name, function in zip(step._get_new_features_name(), functions, strict=True):
        # What pandas makes of numpy's other functions depends on its release.
        kind = function.__name__ if function in (np.sum, np.mean, np.min, np.max) else function
        if kind not in _AGGREGATES:
            raise ModelError(f"ortcy has no importer for the aggregate {function!r:.80}")
        is_exact = kind not in ("var", "std") and len(terms) < _FEWEST_PAIRWISE_TERMS
        results[name] = _computed(frame, step.variables, _AGGREGATES[kind](terms), is_exact)
    _finish(step, frame, step.variables, results)


def _wave(frame: Frame, name: Any, function: np.ufunc, period: float, is_whole: bool) -> Data:
    """Whole numbers get numpy's very bits from a table.

    A tree may well cut between the sines of January and of May, which differ only by rounding.
    """
    x, factor = frame[name].values(FLOAT64), 2.0 * np.pi / period
    if not is_whole:
        return _computed(frame, [name], function(x * factor), False)
    numbers, inputs = np.arange(period + 1.0), frame.data.inputs
    frame[name].note_typical(0, numbers)
    indices = encode(x, numbers)
    is_listed, table = indices < len(numbers), np.r_[function(numbers * factor), np.nan]

    def guard_the_others(_: Any) -> None:
        if inputs.has_cuts:
            frame.data.leave_to_library_unless(is_listed)

    inputs.last_steps.append(guard_the_others)
    return _computed(frame, [name], where(is_listed, lookup(indices, table), function(x * factor)))


@changes_frame("CyclicalFeatures")
def _cyclical(step: Any, frame: Frame) -> None:
    results = {}
    for name in step.variables_:
        period = step.max_values_[name]
        has_fractions = frame.data.inputs.has_fixed_dtypes and (frame.probe[name] % 1).any()
        is_whole = period % 1 == 0 and 0 < period <= _LONGEST_TABLED_PERIOD and not has_fractions
        for function in (np.sin, np.cos):
            results[f"{name}_{function.__name__}"] = _wave(frame, name, function, period, is_whole)
    _finish(step, frame, step.variables_, results)


@changes_frame("DecisionTreeFeatures")
def _tree_features(step: Any, frame: Frame) -> None:
    results, is_binary = {}, not step.regression and step._is_binary == "binary"
    for features, search in zip(step.input_features_, step.estimators_, strict=True):
        data = frame.take([features] if isinstance(features, str) else features)
        answers = answer(search, data)
        result = answers.prediction.astype(FLOAT64)
        if is_binary and answers.probabilities is not None:
            result = answers.probabilities[:, 1]
        if step.precision is not None and (step.regression or is_binary):
            result = np.rint(result * 10.0**step.precision) / 10.0**step.precision
        results[f"tree({features})"] = data.derived(result, is_finite=True, rounding=0)
    _finish(step, frame, step.variables_, results)
