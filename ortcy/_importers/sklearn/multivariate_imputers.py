"""KNNImputer and IterativeImputer, which fill a gap from the row's other columns."""

from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.data import ALWAYS_FLOAT32, Data, side_by_side
from ortcy._importers.sklearn.imputers import indicators, is_marked, means_missing
from ortcy._importers.sklearn.registry import answer, transformer
from ortcy._ir.ops import FLOAT64
from ortcy._ir.value import Value, concat, lookup, take_along, where
from ortcy.errors import ModelError

_MOST_IMPUTATIONS = 2048
_MOST_CANDIDATES = 512
# How far off a squared distance may be, beside the squares that scikit-learn computes it from.
_ROUNDING = 2.0**-46
_FAR = 1e300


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


def _candidates(
    x: Value, is_present: Value, samples: Array, pattern: Array, count: int
) -> tuple[Value, Value]:
    """Returns the least squared distances to samples that all have the columns `pattern`.

    Their indices come second. A row that has none of those columns is far from all of them.
    """
    x, is_present, samples = x[:, pattern], is_present[:, pattern], samples[:, pattern]
    terms = np.c_[-2 * samples, samples * samples]
    partial = Value("measure", concat([x, is_present]), samples=terms, measure="product")
    nearest, indices = partial.smallest(min(count, len(samples)))
    shared = is_present.sum()
    squares = np.maximum(nearest + (x * x).sum(), 0) / shared
    return where(shared > 0, squares, _FAR), indices


def _are_integers(values: Array) -> bool:
    """Whether they add up exactly, in any order."""
    return bool((values % 1 == 0).all() and np.abs(values).sum() < 2**53)


def _mean_of_nearest(step: Any, squares: Value, values: Value, otherwise: float) -> Any:
    weights: Any = (squares < _FAR).astype(FLOAT64)
    if step.weights == "distance":  # neighbours at no distance take all
        is_touching = (squares == 0).astype(FLOAT64)
        weights = np.where(squares[:, 0] == 0, is_touching, weights / np.sqrt(squares))
    return np.where(squares[:, 0] < _FAR, (values * weights).sum() / weights.sum(), otherwise)


@transformer("KNNImputer")
def _nearest(step: Any, data: Data) -> Data:
    if step.metric != "nan_euclidean" or callable(step.weights):
        raise ModelError("its metric or its weights are your own, which ortcy cannot follow")
    (x, is_gap), samples, has_value = _read(step, data), step._fit_X, ~step._mask_fit_X
    if samples.dtype != FLOAT64:
        raise ModelError("its KNNImputer was fitted in float32")
    # Samples that lack the same columns are searched together. One more shows a tie.
    patterns, groups = np.unique(has_value, axis=0, return_inverse=True)
    wanted = step.n_neighbors + data.inputs.has_library
    if np.minimum(np.bincount(groups.ravel()), step.n_neighbors + 1).sum() > _MOST_CANDIDATES:
        raise ModelError("the samples of its KNNImputer lack too many different sets of columns")
    present, is_present = np.where(is_gap, 0, x), (~is_gap).astype(FLOAT64)
    searches = []
    for number, pattern in enumerate(patterns):
        if pattern.any():
            members = samples[groups.ravel() == number]
            found = _candidates(present, is_present, members, np.flatnonzero(pattern), wanted)
            searches.append((pattern, members, *found))
    sizes = (present * present).sum() + float(np.sum(samples**2, axis=1, where=has_value).max())
    # Distances between small integers have the same bits in any batch.
    like_batch = nullcontext if _are_integers(samples[has_value] ** 2) else None
    columns, ordered = [], {}
    for index in range(data.width):
        if not step._valid_mask[index]:
            columns += [_filled(data, index, present[:, index] * 0)] * step.keep_empty_features
            continue
        donors = [search for search in searches if search[0][index]]
        if (key := patterns[:, index].tobytes()) not in ordered:
            candidates = concat([squares for _, _, squares, _ in donors])
            ordered[key] = candidates.smallest(min(wanted, candidates.width))
        squares, order = ordered[key]
        count, is_sure = min(step.n_neighbors, squares.width), []
        values = concat([lookup(found, members[:, index]) for _, members, _, found in donors])
        if squares.width > count:  # scikit-learn's choice among equally near samples is its own
            gap = squares[:, -1] - squares[:, -2]
            is_sure.append((gap > sizes * _ROUNDING) | (squares[:, -2] >= _FAR))
        if step.weights == "distance":  # and rounding decides whether a sample is at no distance
            is_sure.append(squares[:, 0] > sizes * _ROUNDING * 2**20)
        for holds in is_sure:
            data.select(index).leave_ties_to_library(holds | ~is_gap[:, index], like_batch)
        known = samples[has_value[:, index], index]
        nearest = take_along(values, order[:, :count])
        guess = _mean_of_nearest(step, squares[:, :count], nearest, float(known.mean()))
        filled = np.where(is_gap[:, index], guess, x[:, index])
        columns.append(
            _filled(data, index, filled, step.weights == "uniform" and _are_integers(known))
        )
    return _with_indicators(step, data, columns)
