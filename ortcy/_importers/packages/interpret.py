"""interpret's explainable boosting machines: a sum of tables over bins and pairs of bins."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers import observing
from ortcy._importers.answers import Answers, margins_of
from ortcy._importers.cuts import exact_at_cuts
from ortcy._importers.data import Data
from ortcy._importers.packages import imports
from ortcy._importers.packages.frames import joined
from ortcy._importers.sklearn.linear import by_margin
from ortcy._ir.description import MISSING_TEXT, NONE_TEXT
from ortcy._ir.ops import FLOAT64, TEXT
from ortcy._ir.value import Value, encode, expit, lookup, searchsorted, softmax, where
from ortcy.errors import ModelError

_MACHINES = (
    "ExplainableBoostingClassifier ExplainableBoostingRegressor "
    "DPExplainableBoostingClassifier DPExplainableBoostingRegressor"
)
_LINKS: dict[str, Any] = {"identity": lambda x: x, "log": np.exp, "logit": expit, "mlogit": softmax}
_LOWEST = float(np.finfo(FLOAT64).min)


@imports("columns", _MACHINES)
def _columns(machine: Any) -> tuple[int, list[str]]:
    names = list(machine.feature_names_in_)
    are_made_up = names == [f"feature_{index:04}" for index in range(len(names))]
    return len(names), [] if are_made_up else names


def _as_numbers(categories: list[str]) -> list[float] | None:
    """interpret spells every category. Returns the numbers that these are the spellings of."""
    try:
        numbers = list(map(float, categories))
    except ValueError:
        return None
    spelled = [str(number + 0.0).removesuffix(".0") for number in numbers]
    return numbers if spelled == categories and (np.abs(numbers) < 1e15).all() else None


def _holds_text(data: Data, index: int) -> bool:
    """Whether the data shows that a column whose categories look like numbers has text."""
    if not data.select(index).is_raw:
        return data.is_computed_text(index)
    table = data.probe if data.inputs.has_fixed_dtypes else data.inputs.sample
    if table is None or observing.is_sparse(table):
        return False
    if hasattr(table, "iloc") and table.ndim == 2 and data.inputs.names:
        cells = table.get(data.inputs.names[data.origins[index]], ())
    else:
        cells = np.asarray(table, object).reshape(len(table), -1)[:, index]
    return any(isinstance(cell, str) for cell in cells[:256])


def _category_bins(data: Data, index: int, bins: dict[str, int]) -> tuple[Value, Array]:
    """Returns an index for each row, and the bin of each index. Bin 0 is for missing values."""
    column, categories = data.select(index), list(bins)
    column.needs_exact_values("an explainable boosting machine looks for categories in the result")
    numbers = _as_numbers(categories)
    if numbers is None or _holds_text(data, index):
        column.note(0, categories=categories)
        indices = encode(column.values(TEXT), [*categories, MISSING_TEXT, NONE_TEXT])
        return indices, np.array([*bins.values(), 0, 0, -1])
    column.note(0, categories=numbers)
    return encode(column.values(FLOAT64), [*numbers, np.nan]), np.array([*bins.values(), 0, -1])


def _number_bins(column: Data, cuts: Array) -> tuple[Value, Array]:
    column.note_typical(0, cuts)
    x = exact_at_cuts(column, lambda: [cuts], FLOAT64, "right").values(FLOAT64)
    lifted = where(np.isnan(x), -np.inf, np.maximum(x, _LOWEST))  # only NaN is below all edges
    return searchsorted([np.r_[_LOWEST, cuts]], lifted), np.arange(len(cuts) + 2)


def _terms(machine: Any, data: Data) -> Data:
    """Returns each term's score, or its scores for all classes."""

    @cache
    def binned(feature: int, level: int) -> tuple[Value, Array]:
        bins = machine.bins_[feature][level]
        if isinstance(bins, dict):
            return _category_bins(data, feature, bins)
        return _number_bins(data.select(feature), bins)

    terms = []
    for features, scores in zip(machine.term_features_, machine.term_scores_, strict=True):
        axes = [binned(x, min(len(machine.bins_[x]), len(features)) - 1) for x in features]
        cell = axes[0][0]
        for indices, bins in axes[1:]:
            cell = cell * len(bins) + indices
        table = scores[np.ix_(*(bins for _, bins in axes))].reshape(-1, np.size(machine.intercept_))
        terms.append(data.select(features).derived(lookup(cell, table), is_finite=True, rounding=0))
    return joined(data, terms)


@imports("model", _MACHINES)
def _machine(machine: Any, data: Data) -> Answers:
    if machine.link_ not in _LINKS or not machine.term_features_:
        raise ModelError(f"ortcy has no importer for the link {machine.link_!r}, or for no terms")
    if data.is_sparse or data.width != len(machine.bins_):
        raise ModelError(f"its {type(machine).__name__} gets sparse data, or other columns")
    intercept, terms = np.ravel(machine.intercept_), _terms(machine, data)
    terms = replace(terms, names=np.repeat(machine.term_names_, len(intercept)).tolist())
    sums = terms.values(FLOAT64) @ np.tile(np.eye(len(intercept)), (len(machine.term_names_), 1))
    margin = sums + intercept
    response = _LINKS[machine.link_](margin)
    if hasattr(machine, "classes_"):
        answers = by_margin(machine.classes_, margin, response)
    else:
        answers = Answers(prediction=response, margin=None if response is margin else margin)
    return answers.explained_by(terms, sums, margins_of(sums, addends=intercept), is_centered=True)
