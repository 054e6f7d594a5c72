"""KNNImputer and IterativeImputer, which fill a gap from the row's other columns."""

from collections import defaultdict
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.data import ALWAYS_FLOAT32, Data, side_by_side
from ortcy._importers.sklearn.imputers import indicators, is_marked, means_missing
from ortcy._importers.sklearn.registry import answer, transformer
from ortcy._ir.ops import FLOAT64
from ortcy._ir.value import Value, concat, constant, lookup, where
from ortcy.errors import ModelError

_MOST_IMPUTATIONS = 2048
# Each set of donors has its own search, which stores their rows. With more searches times columns
# than this, scikit-learn's one matrix of distances is quicker.
_MOST_SEARCHED_COLUMNS = 1024
_MOST_STORED_VALUES = 2**24
# How far off a squared distance may be, beside the squares that scikit-learn computes it from.
_ROUNDING = 2.0**-46
_MOST_TIES, _MOST_TRIED_ROWS = 0.02, 128  # a file may differ for this share of the gaps


def _read(step: Any, data: Data) -> tuple[Value, Value]:
    """Returns the columns, and whether each value is missing."""
    if data.is_observed and data.precision == ALWAYS_FLOAT32:
        raise ModelError(f"its {type(step).__name__} computes in float32")
    x, marker = data.values(FLOAT64), step.missing_values
    if not means_missing(marker):
        data.needs_exact_values("an imputer looks for a value in the result")
    is_taken = ~np.isinf(x) if means_missing(marker) else np.isfinite(x)
    data.require(is_taken, f"its {type(step).__name__} refuses such a value")
    return x, is_marked(x, marker)


def _filled(data: Data, index: int, value: Value, is_exact: bool = False) -> Data:
    return data.derived(value, is_exact=is_exact, is_finite=True, origin=data.origins[index])


def _with_indicators(step: Any, data: Data, columns: list[Data]) -> Data:
    if step.add_indicator and len(indices := step.indicator_.features_):
        is_text = np.zeros(data.width, bool)
        columns = [*columns, indicators(data, indices, step.missing_values, is_text)]
    return side_by_side(columns)


@transformer("IterativeImputer")
def _iterative(step: Any, data: Data) -> Data:
    if step.sample_posterior or len(step.imputation_sequence_) > _MOST_IMPUTATIONS:
        raise ModelError("its IterativeImputer draws random values, or has very many estimators")
    x, is_gap = _read(step, data)
    kept = np.flatnonzero(~step._is_empty_feature | step.keep_empty_features).tolist()
    starts = step.initial_imputer_.statistics_.astype(float)
    for index in kept:
        data.note_typical(index, starts[[index]])
    # scikit-learn skips the rounds if the whole batch is missing.
    data.leave_to_library_unless(is_gap[:, kept].astype(FLOAT64).sum() < len(kept))
    first = np.where(is_gap, starts, x)
    columns = [first[:, index] for index in kept]
    for index, neighbours, estimator in step.imputation_sequence_:
        if not step._is_empty_feature[kept[index]]:
            features = concat([columns[neighbour] for neighbour in neighbours])
            known = data.derived(features, is_exact=False, is_finite=True)
            guess = answer(estimator, replace(known, is_shared=True)).prediction.astype(FLOAT64)
            low, high = step._min_value[index], step._max_value[index]
            guess = guess.clip(low, high) if np.isfinite([low, high]).any() else guess
            columns[index] = np.where(is_gap[:, kept[index]], guess, columns[index])
    return _with_indicators(
        step, data, [_filled(data, *x) for x in zip(kept, columns, strict=True)]
    )


def _are_integers(values: Array) -> bool:
    """Whether they add up exactly, in any order."""
    return bool((values % 1 == 0).all() and np.abs(values).sum() < 2**53)


def _mean_of_nearest(step: Any, squares: Value, values: Value, otherwise: float) -> Any:
    weights: Any = (squares < np.inf).astype(FLOAT64)
    if step.weights == "distance":  # neighbours at no distance take all
        is_touching = (squares == 0).astype(FLOAT64)
        weights = np.where(squares[:, 0] == 0, is_touching, weights / np.sqrt(squares))
    return np.where(squares[:, 0] < np.inf, (values * weights).sum() / weights.sum(), otherwise)


def _search(
    step: Any, data: Data, rows: Value, is_needed: Value, donors: Array
) -> tuple[Value, Value]:
    """Returns the least mean squared distances and the donors' indices. One more shows a tie."""
    squares = Value("measure", rows, samples=donors, measure="shared_squares")
    # The kernel skips the rows that this condition leaves out.
    squares = where(is_needed, squares, np.inf)
    return squares.smallest(min(step.n_neighbors + data.inputs.has_library, len(donors)))


def _frequent_ties(step: Any, samples: Array) -> str:
    """Says so if the gaps of training show that rounding often picks scikit-learn's donors."""
    rows = samples[np.isnan(samples[:, step._valid_mask]).any(axis=1)]
    are_tied, count = [], step.n_neighbors
    for row in rows[:: len(rows) // _MOST_TRIED_ROWS + 1]:
        terms = np.square(samples - row)
        shared = (~np.isnan(terms)).sum(axis=1)
        squares = np.nansum(terms, axis=1) / np.maximum(shared, 1)
        error = np.nansum(row * row) * _ROUNDING
        for column in samples.T[np.isnan(row) & step._valid_mask]:
            is_donor = ~np.isnan(column) & (shared > 0)
            distances, values = squares[is_donor], column[is_donor]
            if len(values) > count:
                last, following = np.partition(distances, [count - 1, count])[count - 1 : count + 1]
                rivals = (abs(distances - last) <= error) & (following - last <= error)
                if step.weights == "distance" and (distances <= error).any():
                    rivals = distances <= error
                are_tied.append(len(set(values[rivals].tolist())) > 1)
    if sum(are_tied) <= _MOST_TIES * len(are_tied):
        return ""
    return (
        f"its KNNImputer has equally near donors for {np.mean(are_tied):.0%} of the gaps in its "
        "training data, and only scikit-learn knows which it takes; pickle the Predictor, or give "
        "the imputer more columns that tell rows apart"
    )


@transformer("KNNImputer")
def _nearest(step: Any, data: Data) -> Data:
    if step.metric != "nan_euclidean" or callable(step.weights):
        raise ModelError("its metric or its weights are your own, which ortcy cannot follow")
    (x, is_gap), samples, has_value = _read(step, data), step._fit_X, ~step._mask_fit_X
    if samples.dtype != FLOAT64:
        raise ModelError("its KNNImputer was fitted in float32")
    # Columns that the same samples have are searched together.
    groups = defaultdict(list)
    for index in np.flatnonzero(step._valid_mask).tolist():
        groups[has_value[:, index].tobytes()].append(index)
    stored = sum(has_value[:, indices[0]].sum() for indices in groups.values()) * data.width
    if len(groups) * data.width > _MOST_SEARCHED_COLUMNS or stored > _MOST_STORED_VALUES:
        raise ModelError("its KNNImputer has too many columns and samples")
    rows = x if means_missing(step.missing_values) else np.where(is_gap, np.nan, x)
    samples, present = np.where(has_value, samples, np.nan), np.where(is_gap, 0, x)
    error = ((present * present).sum() + float(np.nansum(samples**2, axis=1).max())) * _ROUNDING
    data.inputs.objections.append(partial(_frequent_ties, step, samples))
    # Distances between small integers have the same bits in any batch.
    like_batch = nullcontext if _are_integers(samples[has_value] ** 2) else None
    columns = {}
    for indices in groups.values():
        donors = samples[has_value[:, indices[0]]]
        is_complete = is_gap[:, indices].astype(FLOAT64).sum() == 0
        squares, nearest = _search(step, data, rows, ~is_complete, donors)
        count = min(step.n_neighbors, len(donors))
        is_sure = []
        if squares.width > count:  # scikit-learn's choice among equally near samples is its own
            is_sure.append((squares[:, -1] - squares[:, -2] > error) | (squares[:, -2] == np.inf))
        if step.weights == "distance":  # and rounding decides whether a sample is at no distance
            is_sure.append(squares[:, 0] > error * 2**20)
        for holds in is_sure:
            data.select(indices).leave_ties_to_library(holds | is_complete, like_batch)
        for index, known in zip(indices, donors.T[indices], strict=True):
            values = lookup(nearest[:, :count], known)
            guess = _mean_of_nearest(step, squares[:, :count], values, float(known.mean()))
            is_exact = step.weights == "uniform" and _are_integers(known)
            filled = np.where(is_gap[:, index], guess, x[:, index])
            columns[index] = _filled(data, index, filled, is_exact)
    for index in np.flatnonzero(~step._valid_mask & step.keep_empty_features).tolist():
        columns[index] = _filled(data, index, constant(0, FLOAT64))
    return _with_indicators(step, data, [columns[index] for index in sorted(columns)])
