"""Models that answer from the training rows near each row."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.answers import Answers, classified
from ortcy._importers.arithmetic import proportions
from ortcy._importers.data import Data
from ortcy._importers.sklearn.forests import outlier_answers, several_outputs
from ortcy._importers.sklearn.registry import model
from ortcy._importers.sklearn.samples import dense, measured, refuse_beyond_limit, stays_sparse
from ortcy._ir.ops import FLOAT32, FLOAT64, INT64
from ortcy._ir.value import Value, bincount, concat, constant, lookup
from ortcy.errors import ModelError

_MEASURES = {"euclidean": "squares", "l2": "squares", "sqeuclidean": "squares"}
_MEASURES |= dict.fromkeys(("manhattan", "cityblock", "l1"), "magnitudes")
_MEASURES |= {"chebyshev": "largest", "infinity": "largest"}
_MEASURES |= {"cosine": "product", "haversine": "haversine"}


@dataclass(frozen=True)
class Search:
    """The measures of a row against the training rows.

    Attributes:
        keys: A column for each training row, which increases with its distance.
        to_distances: Makes distances of such keys.
        order: Selects, from an array with an entry for each training row, those of the columns.
        settles_ties: Whether the program chooses among equally near rows as scikit-learn does.
    """

    keys: Value
    to_distances: Callable[[Value], Value]
    order: Array | slice
    settles_ties: bool = False


def _angles(haversines: Value) -> Value:
    """Computes `2 * arcsin(sqrt(haversines))`, by the series of a small angle's arctangent."""
    tangent = np.sqrt(haversines) / (np.sqrt(np.maximum(1 - haversines, 0)) + 1)
    for _ in range(2):  # each halves the angle
        tangent = tangent / (np.sqrt(tangent * tangent + 1) + 1)
    square = tangent * tangent
    series: Any = 0
    for power in range(21, 0, -2):
        series = 16 / power - square * series
    return tangent * series


@cache
def _trees_round_like_ours() -> bool:
    """A compiler may have fused scikit-learn's products with its sums, as on Arm."""
    from sklearn.neighbors import KDTree

    points = np.random.default_rng(0).normal(size=(256, 2))
    distances, _ = KDTree(np.zeros((1, 2))).query(points)
    return np.array_equal(distances[:, 0], np.sqrt((points * points).sum(axis=1)))


def _fitted_tree(estimator: Any) -> tuple[Array, dict[str, Any]]:
    """Returns the order of the training rows among the leaves, and the attributes of the tree."""
    samples, order, nodes, bounds = estimator._tree.get_arrays()
    sizes, parents = nodes["idx_end"] - nodes["idx_start"], len(nodes) // 2
    if (sizes[1::2] != sizes[:parents] // 2).any() or nodes["is_leaf"][:parents].any():
        raise ModelError("its tree does not divide the training rows into halves")
    balls = np.c_[bounds[0], nodes["radius"]]
    balls = balls if estimator._fit_method == "ball_tree" else balls[:0]
    tree = {"samples": dense(samples)[order], "levels": len(nodes).bit_length(), "balls": balls}
    return order, tree


def _unit_rows(samples: Any) -> Any:
    from sklearn.preprocessing import normalize

    return normalize(samples.astype(FLOAT64))


def _search_on_sphere(x: Value, is_zero: Value, samples: Array) -> Search:
    """Half the squared distance of unit vectors is their cosine distance, and quicker to search.

    Zeros have a cosine distance of 1 from everything, so they get an axis of their own.
    """
    x = concat([x, is_zero.astype(x.dtype), 0])
    samples = np.c_[samples, np.zeros(len(samples)), ~samples.any(axis=1)]
    return Search(measured(x, samples, "squares"), lambda keys: keys / 2, slice(None))


def _search(estimator: Any, data: Data, radius: float | None = None) -> Search:
    """With a radius, the keys of the rows beyond it may be infinite."""
    metric, samples = estimator.effective_metric_, estimator._fit_X
    settings = {k: v for k, v in estimator.effective_metric_params_.items() if v is not None}
    if callable(metric) or callable(getattr(estimator, "weights", "")):
        raise ModelError("its metric or its weights are your own, which ortcy cannot follow")
    if metric not in _MEASURES or settings.keys() - {"p"}:
        raise ModelError(f"ortcy has no importer for neighbours by {metric!r} with {settings}")
    measure = _MEASURES[metric]
    order: Array | slice = slice(None)
    if measure == "magnitudes" and not getattr(samples, "has_sorted_indices", True):
        raise ModelError(
            "scikit-learn's Manhattan distances are wrong for its unsorted sparse rows"
        )
    converters: dict[str, Any] = {"euclidean": np.sqrt, "l2": np.sqrt, "haversine": _angles}
    to_distances = converters.get(metric, lambda keys: keys)
    is_sparse, has_tree = stays_sparse(data, samples), estimator._tree is not None

    scans_for_radius = radius is not None and not is_sparse and metric != "cosine"
    if has_tree or scans_for_radius or metric == "haversine":
        if has_tree:
            order, tree = data.remember("tree", partial(_fitted_tree, estimator))
        else:  # all rows are one leaf
            balls = np.empty((0, data.width + 1))
            tree = {"samples": dense(samples).astype(FLOAT64), "levels": 1, "balls": balls}
        x = data.finite_values(FLOAT64)
        if radius is None:
            keys = Value("tree_measure", x, measure=measure, **tree)
        else:
            radius = float(np.sqrt(radius) if metric == "sqeuclidean" else radius)
            keys = Value("within", x, measure=measure, radius=radius, **tree)
        return Search(keys, to_distances, order, has_tree and _trees_round_like_ours())

    # Only float64 tells a tie from a gap that is merely small.
    is_narrow = samples.dtype == FLOAT32 and not (is_sparse or data.inputs.has_library)
    x = data.finite_values(FLOAT32 if is_narrow else FLOAT64)
    if metric == "cosine":
        length, samples = np.sqrt((x * x).sum()), _unit_rows(samples)
        x = x / np.where(length == 0, 1, length)
        if radius is None and not is_sparse:
            return _search_on_sphere(x, length == 0, dense(samples))
        samples, to_distances = -samples, lambda keys: np.maximum(keys + 1, 0)
    return Search(measured(x, samples, measure, is_sparse), to_distances, order)


def _like_batch_of(sample_count: int, row_count: int) -> AbstractContextManager[Any]:
    """Makes scikit-learn settle the ties of a few rows as it would in a batch of so many.

    Its threads share out the rows of a large batch, but the training rows for a small one.
    """
    from sklearn import get_config
    from sklearn.utils._openmp_helpers import _openmp_effective_n_threads
    from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

    threads, chunk = _openmp_effective_n_threads(), get_config()["pairwise_dist_chunk_size"]
    is_large = row_count > min(sample_count, 4 * chunk * threads)
    return threadpool_limits(1, "openmp") if threads > 1 and is_large else nullcontext()


def _has_repeatable_distances(estimator: Any) -> bool:
    """The last bits of a product of dense matrices depend on the other rows of the batch."""
    samples = estimator._fit_X
    if hasattr(samples, "tocsr") or estimator._tree is not None:
        return True
    measure = _MEASURES[estimator.effective_metric_]
    return measure != "product" and (measure != "squares" or not (samples % 1).any())


def _leave_ties(estimator: Any, data: Data, last: Value, following: Value) -> None:
    """scikit-learn's choice among equally near rows follows its own search and its rounding."""
    samples, measure = estimator._fit_X, _MEASURES[estimator.effective_metric_]
    is_widened = estimator._tree is not None or (
        measure == "squares" and type(samples) is np.ndarray
    )
    is_narrow = samples.dtype == FLOAT32 and not is_widened
    gap, scale = following - last, 2 if measure == "product" else last
    like_batch = partial(_like_batch_of, samples.shape[0])
    is_repeatable = data.remember("repeatable", partial(_has_repeatable_distances, estimator))
    if is_repeatable or is_narrow:
        data.leave_ties_to_library(gap > scale * (1e-5 if is_narrow else 1e-11), like_batch)
    if not is_repeatable:
        data.leave_ties_to_library(gap > scale * (1e-6 if is_narrow else 1e-11), None)


def _nearest(estimator: Any, data: Data, count: int) -> tuple[Value, Callable[[Array], Value]]:
    """Returns the distances of the nearest rows, and what looks up their entries in an array."""
    search = _search(estimator, data)
    keys = search.keys
    tests_ties = data.inputs.has_library and count < keys.width and not search.settles_ties
    near, indices = keys.smallest(count + tests_ties)
    if tests_ties:
        _leave_ties(estimator, data, near[:, -2], near[:, -1])
        near, indices = near[:, :count], indices[:, :count]
    else:  # distances that overflow are all equal
        data.leave_to_library_unless(near[:, -1] < np.inf)
    distances = search.to_distances(near).astype(FLOAT64)
    return distances, lambda table: lookup(indices, table[search.order])


def _by_output(estimator: Any, answer_for: Callable[[Array, Array], Answers]) -> Answers:
    labels = estimator._y.astype(INT64)
    if not estimator.outputs_2d_:
        return answer_for(estimator.classes_, labels)
    return several_outputs(list(map(answer_for, estimator.classes_, labels.T)))


@model("KNeighborsClassifier KNeighborsRegressor")
def _neighbors(estimator: Any, data: Data) -> Answers:
    count = estimator.n_neighbors
    distances, of_nearest = _nearest(estimator, data, count)
    is_uniform = estimator.weights != "distance"
    if is_uniform:
        weights, whole = constant(np.ones(count), FLOAT64), count
    else:  # neighbours at no distance take all
        weights = np.where(distances[:, 0] == 0, (distances == 0).astype(FLOAT64), 1 / distances)
        whole = weights.sum()

    def voted(classes: Array, labels: Array) -> Answers:
        return classified(classes, bincount(of_nearest(labels), weights, len(classes)) / whole)

    if hasattr(estimator, "classes_"):
        return _by_output(estimator, voted)
    targets = estimator._y.astype(FLOAT64)
    width = targets[0].size
    terms = of_nearest(targets)[:, np.arange(count * width).reshape(count, width).T]
    terms = terms if is_uniform else terms * weights[:, np.tile(np.arange(count), width)]
    return Answers(prediction=terms.sum(width) / whole, keeps_column=targets.ndim == 2)


@model("RadiusNeighborsClassifier RadiusNeighborsRegressor")
def _radius(estimator: Any, data: Data) -> Answers:
    search = _search(estimator, data, estimator.radius)
    keys, distances = search.keys, search.to_distances(search.keys)
    is_selected = keys.op == "within"
    is_inside = keys < np.inf if is_selected else distances <= estimator.radius

    def weighted(add_up: Callable[[Value], Value]) -> Any:
        """`add_up` takes a weight for each training row."""
        if estimator.weights != "distance":
            return add_up(is_inside.astype(keys.dtype)).astype(FLOAT64)
        touches = distances == 0
        touching = touches.astype(keys.dtype)
        inverses: Any = np.where(touches, 0, np.where(is_inside, 1 / distances, 0))
        return np.where(touching.sum() > 0, add_up(touching), add_up(inverses)).astype(FLOAT64)

    def tally(labels: Array, count: int, weights: Value) -> Value:
        if is_selected:
            return bincount(constant(labels, INT64), weights, count)
        refuse_beyond_limit(len(labels), count)
        return weights @ (labels[:, None] == np.arange(count))

    def voted(classes: Array, labels: Array) -> Answers:
        votes = weighted(partial(tally, labels[search.order], len(classes)))
        if (lonely := estimator.outlier_label_) is None:
            data.require(votes.sum() > 0, "no training row lies within the model's radius")
            return classified(classes, proportions(votes, 0))
        if estimator.outputs_2d_ or lonely[0] not in classes:
            raise ModelError("ortcy has no importer for an outlier_label that is no class")
        return classified(classes, proportions(votes, classes == lonely[0]))

    if hasattr(estimator, "classes_"):
        return _by_output(estimator, voted)
    targets = estimator._y[search.order]
    totals = weighted(lambda weights: weights @ np.c_[targets, np.ones(len(targets))])
    return Answers(prediction=totals[:, :-1] / totals[:, -1], keeps_column=targets.ndim == 2)


@model("LocalOutlierFactor")
def _outlier_factor(estimator: Any, data: Data) -> Answers:
    distances, of_nearest = _nearest(estimator, data, estimator.n_neighbors_)
    radii = of_nearest(estimator._distances_fit_X_[:, -1].astype(FLOAT64))
    density = of_nearest(estimator._lrd.astype(FLOAT64)).mean()
    reach = np.maximum(distances, radii).mean()
    return outlier_answers(-estimator.offset_ - density * (reach + 1e-10))
