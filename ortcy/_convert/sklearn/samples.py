"""Models that keep rows of their training: support vectors, neighbours and Gaussian processes."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np
from onnx import helper

from ortcy._convert.answers import Answers, class_array, classified, labelled
from ortcy._convert.data import DOUBLE_ERROR, Data
from ortcy._convert.net import BOOL, DOUBLE, FLOAT, INT64, Tensor, concat, shares
from ortcy._convert.sklearn.curves import normal_cdf
from ortcy._convert.sklearn.ensembles import pair_signs, pair_votes, ranked_votes
from ortcy._convert.sklearn.forests import outlier_answers, several
from ortcy._convert.sklearn.linear import by_margin, product
from ortcy._convert.sklearn.registry import NoImporter, model, transformer
from ortcy._dtypes import Array
from ortcy._graph.idioms import coupling_body, coupling_sweeps, scan_body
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


def finite(data: Data, element: int) -> Tensor:
    data.refuse_missing()
    return data.tensor(element).refusing(data.tensor(FLOAT))


def measured(x: Tensor, samples: Array, measure: str) -> Tensor:
    """A column for each sample. The rewrite never holds them all."""
    net = x.net
    outputs = [net.fresh_name("same"), net.fresh_name(measure)]
    body = scan_body(measure, x.element)
    inputs = [x.name, x.operand(samples)]
    net.nodes.append(helper.make_node("Scan", inputs, outputs, body=body, num_scan_inputs=1))
    return Tensor(net, outputs[1], x.element, len(samples)).apply("Transpose")


def weighted(kernel: Tensor, weights: Array, bias: Any) -> Tensor:
    """Gemm, so that the bias is added before the sum is rounded."""
    inputs = [kernel.name, kernel.operand(weights), kernel.operand(bias)]
    return kernel.net.node("Gemm", inputs, kernel.element, weights.shape[1])


def _floats_suffice(estimator: Any, data: Data, weights: Array) -> bool:
    """Each kernel value is off by about 1e-7 of itself, and the errors add up as a random walk."""
    samples = dense(estimator.support_vectors_)
    probes = samples[:: len(samples) // 32 + 1]
    squares = (probes**2).sum(1)[:, None] + (samples**2).sum(1) - 2 * probes @ samples.T
    walk = np.sqrt(np.exp(-2 * estimator._gamma * squares) @ weights**2).max()
    is_near = estimator._gamma * (samples**2).sum(1).max() < 16
    return bool(is_near and walk < 18 and not data.sums_exactly)


def _decisions(estimator: Any, data: Data, weights: Array, exactly: bool = False) -> Tensor:
    kernel, bias = estimator.kernel, estimator._intercept_
    if kernel == "linear":
        return product(data, estimator.support_vectors_.T @ weights, bias)[0]
    if kernel not in ("rbf", "poly", "sigmoid"):
        raise ModelError(f"its kernel {kernel!r:.80} is your own, which ortcy cannot follow")
    samples, gamma = dense(estimator.support_vectors_), estimator._gamma
    if kernel == "rbf":
        in_floats = not exactly and _floats_suffice(estimator, data, weights)
        x = finite(data, FLOAT if in_floats else DOUBLE)
        values = (measured(x, samples, "squares") * -gamma).apply("Exp")
    else:
        values = measured(finite(data, DOUBLE), samples, "product") * gamma + estimator.coef0
        values = values.apply("Pow", estimator.degree) if kernel == "poly" else values.apply("Tanh")
    return weighted(values, weights, bias).cast(DOUBLE)


@model("SVR NuSVR OneClassSVM")
def _support_regressor(estimator: Any, data: Data) -> Answers:
    decision = _decisions(estimator, data, dense(estimator._dual_coef_).T)
    return (
        outlier_answers(decision) if hasattr(estimator, "offset_") else Answers(prediction=decision)
    )


def _coupled(first_wins: Tensor, count: int) -> Tensor:
    """The probabilities of the classes, from that of the first class within each pair."""
    net, signs = first_wins.net, pair_signs(count)
    first_wins = first_wins.apply("Max", 1e-7).apply("Min", 1 - 1e-7)
    second_wins = 1 - first_wins
    losses = (second_wins * second_wins) @ (signs < 0) + (first_wins * first_wins) @ (signs > 0)
    places = np.diag(np.arange(count))
    places[np.triu_indices(count, 1)] = count + np.arange(len(signs))
    matrix = concat([losses, first_wins * second_wins * -1]).take(np.maximum(places, places.T))
    zero = matrix.take(0) * 0
    inputs = [
        net.constant(coupling_sweeps(count) * count, INT64),
        net.constant(True, BOOL),
        (zero + np.full(count, 1 / count)).name,
        zero.name,
        matrix.apply("Reshape", net.integers([-1, count, count])).name,
    ]
    outputs = [net.fresh_name(name) for name in ("coupled", "moving", "same")]
    return net.add(
        helper.make_node("Loop", inputs, outputs, body=coupling_body(count)), DOUBLE, count
    )


@model("SVC NuSVC")
def _support_classifier(estimator: Any, data: Data) -> Answers:
    classes, coefficients = class_array(estimator.classes_), dense(estimator._dual_coef_)
    count, owners = len(classes), np.repeat(np.arange(len(classes)), estimator._n_support)
    weights = np.column_stack(
        [
            coefficients[second - 1] * (owners == first) + coefficients[first] * (owners == second)
            for first, second in combinations(range(count), 2)
        ]
    )
    # The search for probabilities stops at a threshold, so an error of 1e-6 could become 1e-3.
    has_probabilities = hasattr(estimator, "predict_proba") and len(estimator._probA) > 0
    decisions = _decisions(estimator, data, weights, has_probabilities)
    wins = decisions.apply("LessOrEqual", 0).cast(DOUBLE)
    margin, prediction = decisions * -1, labelled(classes, pair_votes(wins, count))
    if count > 2 and estimator.decision_function_shape == "ovr":
        margin = ranked_votes(decisions.apply("Less", 0).cast(DOUBLE), margin, count)
        prediction = labelled(classes, margin) if estimator.break_ties else prediction
    elif count > 2:
        margin = decisions
    answers = Answers(prediction=prediction, margin=margin, classes=classes)
    if not has_probabilities:
        return answers
    first_wins = 1 / ((decisions * estimator._probA + estimator._probB).apply("Exp") + 1)
    return replace(answers, probabilities=_coupled(first_wins, count))


def _distances(estimator: Any, data: Data) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    """Columns that increase with the distances, and what makes distances of some of them."""
    metric, samples = estimator.effective_metric_, dense(estimator._fit_X)
    settings = {k: v for k, v in estimator.effective_metric_params_.items() if v is not None}
    if callable(metric) or callable(getattr(estimator, "weights", "")):
        raise ModelError("its metric or its weights are your own, which ortcy cannot follow")
    if metric not in _METRICS or settings.keys() - {"p"}:
        raise NoImporter(f"ortcy has no importer for neighbours by {metric!r} with {settings}")
    x = finite(data, FLOAT if samples.dtype == np.float32 else DOUBLE)
    if metric == "cosine":
        lengths, own = np.linalg.norm(samples, axis=1, keepdims=True), x.reduce("ReduceL2")
        x = x / own.replaced(own.apply("Equal", 0), 1)
        opposite = measured(x, -samples / np.where(lengths, lengths, 1), "product")
        return opposite, lambda near: (near + 1).apply("Max", 0)
    takes_root = metric in ("euclidean", "l2")
    return measured(x, samples, _METRICS[metric]), lambda d: d.apply("Sqrt") if takes_root else d


def _nearest(estimator: Any, data: Data, count: int) -> tuple[Tensor, Tensor]:
    keys, finish = _distances(estimator, data)
    near, indices = keys.smallest(count)
    return finish(near).cast(DOUBLE), indices


def _by_output(estimator: Any, answer_for: Callable[[Array, Array], Answers]) -> Answers:
    if not estimator.outputs_2d_:
        return answer_for(estimator.classes_, estimator._y)
    return several(list(map(answer_for, estimator.classes_, estimator._y.T)))


@model("KNeighborsClassifier KNeighborsRegressor")
def _neighbours(estimator: Any, data: Data) -> Answers:
    count = estimator.n_neighbors
    distances, indices = _nearest(estimator, data, count)
    weights = None
    if estimator.weights == "distance":  # neighbours at no distance take all
        touches = distances.apply("Equal", 0)
        weights = (1 / distances).replaced(
            distances.take(0).apply("Equal", 0), touches.cast(DOUBLE)
        )
        weights = weights / weights.reduce("ReduceSum")

    def mean(values: Tensor, width: int) -> Tensor:
        """`values` has `width` columns for each neighbour."""
        values = values.take(np.arange(count * width).reshape(count, width).T).cast(DOUBLE)
        if weights is None:
            return values.reduce("ReduceSum", width) / count
        return (values * weights.take(np.tile(np.arange(count), width))).reduce("ReduceSum", width)

    def voted(classes: Array, labels: Array) -> Answers:
        found = indices.pick(labels.astype(np.float32)).take(np.repeat(range(count), len(classes)))
        hot = found.apply("Equal", np.tile(np.arange(len(classes)), count))
        return classified(classes, mean(hot, len(classes)))

    if hasattr(estimator, "classes_"):
        return _by_output(estimator, voted)
    targets = estimator._y.astype(float)
    prediction = mean(indices.pick(targets), targets[0].size)
    return Answers(prediction=prediction, keeps_column=targets.ndim == 2)


@model("RadiusNeighborsClassifier RadiusNeighborsRegressor")
def _radius(estimator: Any, data: Data) -> Answers:
    keys, finish = _distances(estimator, data)
    distances = finish(keys)

    def sums(values: Array) -> Tensor:
        inside = distances.apply("LessOrEqual", estimator.radius).cast(keys.element)
        if estimator.weights != "distance":
            return (inside @ values).cast(DOUBLE)
        touches = distances.apply("Equal", 0)
        touching = (touches.cast(keys.element) @ np.c_[values, np.ones(len(values))]).cast(DOUBLE)
        near = ((inside / distances).replaced(touches, 0) @ values).cast(DOUBLE)
        has_any = touching.take(near.width).apply("Greater", 0)
        return near.replaced(has_any, touching.take(range(near.width)))

    def voted(classes: Array, labels: Array) -> Answers:
        votes, lonely = sums(np.eye(len(classes))[labels]), estimator.outlier_label_
        if lonely is None:
            result = shares(votes, np.nan)
            return classified(classes, result.refusing(result))
        if estimator.outputs_2d_ or lonely[0] not in classes:
            raise NoImporter("ortcy has no importer for an outlier_label that is no class")
        return classified(classes, shares(votes, classes == lonely[0]))

    if hasattr(estimator, "classes_"):
        return _by_output(estimator, voted)
    targets = estimator._y
    totals = sums(np.c_[targets, np.ones(len(targets))])
    prediction = totals.take(range(totals.width - 1)) / totals.take(totals.width - 1)
    return Answers(prediction=prediction, keeps_column=targets.ndim == 2)


@model("LocalOutlierFactor")
def _outlier_factor(estimator: Any, data: Data) -> Answers:
    distances, indices = _nearest(estimator, data, estimator.n_neighbors_)
    reaches = distances.apply("Max", indices.pick(estimator._distances_fit_X_[:, -1].astype(float)))
    density = indices.pick(estimator._lrd.astype(float)).reduce("ReduceMean")
    return outlier_answers(-estimator.offset_ - density * (reaches.reduce("ReduceMean") + 1e-10))


@model("KMeans MiniBatchKMeans")
def _clusters(estimator: Any, data: Data) -> Answers:
    squares = measured(finite(data, DOUBLE), estimator.cluster_centers_, "squares")
    return Answers(prediction=squares.smallest(1)[1])


@transformer("KMeans MiniBatchKMeans")
def _cluster_distances(step: Any, data: Data) -> Data:
    squares = measured(finite(data, DOUBLE), step.cluster_centers_, "squares")
    return data.of(squares.apply("Sqrt"), error=DOUBLE_ERROR)


def _covariances(kernel: Any, x: Tensor, samples: Array) -> Tensor:
    @cache
    def measure(name: str, scales: tuple[float, ...] = (1.0,)) -> Tensor:
        return measured(x / scales if len(scales) > 1 else x, samples / scales, name)

    def of(part: Any) -> Tensor | float:
        name = type(part).__name__ if type(part).__module__.startswith("sklearn.") else ""
        if name in ("Sum", "Product"):
            first, second = sorted((of(part.k1), of(part.k2)), key=lambda k: isinstance(k, float))
            return first + second if name == "Sum" else first * second  # type: ignore[operator]
        if name in ("ConstantKernel", "WhiteKernel"):
            return float(getattr(part, "constant_value", 0))
        if name == "DotProduct":
            return measure("product") + part.sigma_0**2
        nu = getattr(part, "nu", np.inf)
        if name not in ("RBF", "Matern", "RationalQuadratic") or nu not in (0.5, 1.5, 2.5, np.inf):
            raise NoImporter(f"ortcy has no importer for the kernel {part}")
        scales = tuple(np.ravel(part.length_scale).tolist())
        squares = (
            measure("squares", scales) if len(scales) > 1 else measure("squares") / scales[0] ** 2
        )
        if name == "RationalQuadratic":
            return ((squares / (2 * part.alpha) + 1).apply("Log") * -part.alpha).apply("Exp")
        if nu == np.inf:
            return (squares * -0.5).apply("Exp")
        size = (squares * (2 * nu)).apply("Sqrt")
        factor = size * (nu > 1) + 1 + size * size * ((nu > 2) / 3)
        return factor * (size * -1).apply("Exp")

    result = of(kernel)
    return result if isinstance(result, Tensor) else measure("product") * 0 + result


@model("GaussianProcessRegressor")
def _process_regressor(estimator: Any, data: Data) -> Answers:
    kernel = _covariances(estimator.kernel_, finite(data, DOUBLE), estimator.X_train_.astype(float))
    weights = estimator.alpha_.reshape(kernel.width, -1) * estimator._y_train_std
    return Answers(prediction=weighted(kernel, weights, estimator._y_train_mean))


def _process_probability(binary: Any, x: Tensor) -> tuple[Tensor, Tensor]:
    """The latent mean, and the probability of the second class."""
    from scipy.linalg import solve_triangular
    from sklearn.gaussian_process._gpc import COEFS, LAMBDAS

    if not binary.kernel_.is_stationary():
        raise NoImporter("ortcy has no importer for a classifier whose kernel is not stationary")
    samples = binary.X_train_.astype(float)
    whitening = solve_triangular(binary.L_, np.diag(binary.W_sr_), lower=True)
    weights = np.c_[binary.y_train_ - binary.pi_, whitening.T]
    sums = _covariances(binary.kernel_, x, samples) @ weights
    mean, explained = sums.take(0), sums.take(range(1, sums.width)).reduce("ReduceSumSquare")
    variance, lambdas = binary.kernel_.diag(samples[:1])[0] - explained, LAMBDAS.ravel()
    cuts = mean * (lambdas * np.sqrt(2)) / (variance * (2 * lambdas**2) + 1).apply("Sqrt")
    return mean, (normal_cdf(cuts) - 0.5) @ COEFS + COEFS.sum() / 2


@model("GaussianProcessClassifier")
def _process_classifier(estimator: Any, data: Data) -> Answers:
    x, inner = finite(data, DOUBLE), estimator.base_estimator_
    if estimator.n_classes_ == 2:
        return replace(by_margin(estimator.classes_, *_process_probability(inner, x)), margin=None)
    if estimator.multi_class != "one_vs_rest":
        raise NoImporter("ortcy has no importer for a Gaussian process of one against one")
    each = concat([_process_probability(binary, x)[1] for binary in inner.estimators_])
    return classified(estimator.classes_, shares(each, 0))
