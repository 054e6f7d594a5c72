"""Models that measure each row against rows of their training: neighbours and clusters."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.answers import Answers, classified
from ortcy._importers.arithmetic import proportions
from ortcy._importers.data import Data
from ortcy._importers.sklearn.forests import outlier_answers, several_outputs
from ortcy._importers.sklearn.registry import model, transformer
from ortcy._ir.ops import FLOAT32, FLOAT64
from ortcy._ir.value import Value, lookup
from ortcy.errors import ModelError

_MOST_SAMPLE_VALUES = 2**27
_METRICS = {"euclidean": "squares", "l2": "squares", "sqeuclidean": "squares"}
_METRICS |= dict.fromkeys(("manhattan", "cityblock", "l1"), "magnitudes")
_METRICS |= {"chebyshev": "largest", "infinity": "largest", "cosine": "product"}


def dense(samples: Any) -> Array:
    if samples.shape[0] * samples.shape[1] > _MOST_SAMPLE_VALUES:
        raise ModelError(
            f"it keeps {samples.shape[0]:,} rows of {samples.shape[1]:,} columns, and may keep "
            f"{_MOST_SAMPLE_VALUES:,} values; reduce the columns first, as TruncatedSVD does"
        )
    return np.asarray(samples.toarray() if hasattr(samples, "toarray") else samples)


def measured(x: Value, samples: Array, measure: str) -> Value:
    """Returns a column for each sample."""
    return Value("measure", x, samples=np.asarray(samples, x.dtype), measure=measure)


def _distances(estimator: Any, data: Data) -> tuple[Value, Callable[[Value], Value]]:
    """Returns columns that increase with the distances, and what makes distances of them."""
    metric, samples = estimator.effective_metric_, dense(estimator._fit_X)
    settings = {k: v for k, v in estimator.effective_metric_params_.items() if v is not None}
    if callable(metric) or callable(getattr(estimator, "weights", "")):
        raise ModelError("its metric or its weights are your own, which ortcy cannot follow")
    if metric not in _METRICS or settings.keys() - {"p"}:
        raise ModelError(f"ortcy has no importer for neighbours by {metric!r} with {settings}")
    x = data.finite_values(FLOAT32 if samples.dtype == FLOAT32 else FLOAT64)
    if metric == "cosine":
        lengths, length = np.linalg.norm(samples, axis=1, keepdims=True), np.sqrt((x * x).sum())
        x = x / np.where(length == 0, 1, length)
        opposite = measured(x, -samples / np.where(lengths, lengths, 1), "product")
        return opposite, lambda near: np.maximum(near + 1, 0)
    takes_root = metric in ("euclidean", "l2")
    return measured(x, samples, _METRICS[metric]), np.sqrt if takes_root else lambda near: near


def _nearest(estimator: Any, data: Data, count: int) -> tuple[Value, Value]:
    keys, to_distances = _distances(estimator, data)
    near, indices = keys.smallest(count + (data.inputs.has_library and count < keys.width))
    if near.width > count:  # scikit-learn's choice among equally near rows follows its own search
        last, following = near[:, -2], near[:, -1]
        rounding = 1e-5 if keys.dtype == FLOAT32 else 1e-11
        data.leave_to_library_unless(following - last > abs(last) * rounding)
        near, indices = near[:, :count], indices[:, :count]
    return to_distances(near).astype(FLOAT64), indices


def _by_output(estimator: Any, answer_for: Callable[[Array, Array], Answers]) -> Answers:
    if not estimator.outputs_2d_:
        return answer_for(estimator.classes_, estimator._y)
    return several_outputs(list(map(answer_for, estimator.classes_, estimator._y.T)))


@model("KNeighborsClassifier KNeighborsRegressor")
def _neighbours(estimator: Any, data: Data) -> Answers:
    count = estimator.n_neighbors
    distances, indices = _nearest(estimator, data, count)
    weights = None
    if estimator.weights == "distance":  # neighbours at no distance take all
        weights = np.where(distances[:, 0] == 0, (distances == 0).astype(FLOAT64), 1 / distances)
        weights = weights / weights.sum()

    def mean(values: Value, width: int) -> Value:
        """`values` has `width` columns for each neighbour."""
        values = values[:, np.arange(count * width).reshape(count, width).T].astype(FLOAT64)
        if weights is None:
            return values.sum(width) / count
        return (values * weights[:, np.tile(np.arange(count), width)]).sum(width)

    def voted(classes: Array, labels: Array) -> Answers:
        votes = lookup(indices, labels.astype(FLOAT32))[:, np.repeat(range(count), len(classes))]
        is_for_class = votes == np.tile(np.arange(len(classes)), count)
        return classified(classes, mean(is_for_class, len(classes)))

    if hasattr(estimator, "classes_"):
        return _by_output(estimator, voted)
    targets = estimator._y.astype(FLOAT64)
    prediction = mean(lookup(indices, targets), targets[0].size)
    return Answers(prediction=prediction, keeps_column=targets.ndim == 2)


@model("RadiusNeighborsClassifier RadiusNeighborsRegressor")
def _radius(estimator: Any, data: Data) -> Answers:
    keys, to_distances = _distances(estimator, data)
    distances = to_distances(keys)

    def sums(values: Array) -> Any:
        is_inside = (distances <= estimator.radius).astype(keys.dtype)
        if estimator.weights != "distance":
            return (is_inside @ values).astype(FLOAT64)
        touches = distances == 0
        touching = (touches.astype(keys.dtype) @ np.c_[values, np.ones(len(values))]).astype(
            FLOAT64
        )
        near = (np.where(touches, 0, is_inside / distances) @ values).astype(FLOAT64)
        return np.where(touching[:, -1] > 0, touching[:, :-1], near)

    def voted(classes: Array, labels: Array) -> Answers:
        votes, lonely = sums(np.eye(len(classes))[labels]), estimator.outlier_label_
        if lonely is None:
            data.require(votes.sum() > 0, "no training row lies within the model's radius")
            return classified(classes, proportions(votes, 0))
        if estimator.outputs_2d_ or lonely[0] not in classes:
            raise ModelError("ortcy has no importer for an outlier_label that is no class")
        return classified(classes, proportions(votes, classes == lonely[0]))

    if hasattr(estimator, "classes_"):
        return _by_output(estimator, voted)
    targets = estimator._y
    totals = sums(np.c_[targets, np.ones(len(targets))])
    return Answers(prediction=totals[:, :-1] / totals[:, -1], keeps_column=targets.ndim == 2)


@model("LocalOutlierFactor")
def _outlier_factor(estimator: Any, data: Data) -> Answers:
    distances, indices = _nearest(estimator, data, estimator.n_neighbors_)
    radii = lookup(indices, estimator._distances_fit_X_[:, -1].astype(FLOAT64))
    density = lookup(indices, estimator._lrd.astype(FLOAT64)).mean()
    reach = np.maximum(distances, radii).mean()
    return outlier_answers(-estimator.offset_ - density * (reach + 1e-10))


@model("KMeans MiniBatchKMeans")
def _clusters(estimator: Any, data: Data) -> Answers:
    squares = measured(data.finite_values(FLOAT64), estimator.cluster_centers_, "squares")
    return Answers(prediction=squares.smallest(1)[1])


@transformer("KMeans MiniBatchKMeans")
def _cluster_distances(step: Any, data: Data) -> Data:
    squares = measured(data.finite_values(FLOAT64), step.cluster_centers_, "squares")
    return data.derived(data.in_precision(np.sqrt(squares)), data.precision, is_exact=False)
