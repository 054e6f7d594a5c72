"""Gaussian processes."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.answers import Answers, classified
from ortcy._importers.arithmetic import proportions, total
from ortcy._importers.data import Data
from ortcy._importers.sklearn.curves import normal_cdf
from ortcy._importers.sklearn.linear import by_margin
from ortcy._importers.sklearn.registry import model
from ortcy._importers.sklearn.samples import measured
from ortcy._ir.ops import FLOAT64
from ortcy._ir.value import Value, concat
from ortcy.errors import ModelError


def _name_of(kernel: Any) -> str:
    return type(kernel).__name__ if type(kernel).__module__.startswith("sklearn.") else ""


def _terms(kernel: Any) -> list[Any]:
    return _terms(kernel.k1) + _terms(kernel.k2) if _name_of(kernel) == "Sum" else [kernel]


def _covariances_times(kernel: Any, x: Value, samples: Array, weights: Array) -> Value:
    """Multiplies each row's covariances with the samples by `weights`."""

    @cache
    def measure(name: str, scales: tuple[float, ...] = (1.0,)) -> Value:
        return measured(x / scales if len(scales) > 1 else x, samples / scales, name)

    def covariances(part: Any) -> Any:
        name = _name_of(part)
        if name in ("Sum", "Product"):
            first, second = covariances(part.k1), covariances(part.k2)
            return first + second if name == "Sum" else first * second
        if name in ("ConstantKernel", "WhiteKernel"):
            return float(getattr(part, "constant_value", 0))
        if name == "DotProduct":
            return measure("product") + part.sigma_0**2
        nu = getattr(part, "nu", np.inf)
        if name not in ("RBF", "Matern", "RationalQuadratic") or nu not in (0.5, 1.5, 2.5, np.inf):
            raise ModelError(f"ortcy has no importer for the kernel {part}")
        scales = tuple(np.ravel(part.length_scale).tolist())
        squares = (
            measure("squares", scales) if len(scales) > 1 else measure("squares") / scales[0] ** 2
        )
        if name == "RationalQuadratic":
            return np.exp(np.log(squares / (2 * part.alpha) + 1) * -part.alpha)
        if nu == np.inf:
            return np.exp(squares * -0.5)
        size = np.sqrt(squares * (2 * nu))
        return (size * (nu > 1) + 1 + size * size * ((nu > 2) / 3)) * np.exp(-size)

    # Each term is multiplied by itself, since one instruction measures the samples in one way.
    terms = list(map(covariances, _terms(kernel)))
    varying = [term @ weights for term in terms if isinstance(term, Value)]
    level = sum(term for term in terms if not isinstance(term, Value))
    return total(varying or [x @ np.zeros((x.width, weights.shape[1]))]) + level * weights.sum(
        axis=0
    )


@model("GaussianProcessRegressor")
def _regressor(estimator: Any, data: Data) -> Answers:
    x, samples = data.finite_values(FLOAT64), estimator.X_train_.astype(FLOAT64)
    weights = estimator.alpha_.reshape(len(samples), -1) * estimator._y_train_std
    mean = _covariances_times(estimator.kernel_, x, samples, weights)
    return Answers(prediction=mean + estimator._y_train_mean)


def _mean_and_probability(binary: Any, x: Value) -> tuple[Value, Value]:
    """Returns the latent mean, and the probability of the second class."""
    from scipy.linalg import solve_triangular
    from sklearn.gaussian_process._gpc import COEFS, LAMBDAS

    if not binary.kernel_.is_stationary():
        raise ModelError("ortcy has no importer for a classifier whose kernel is not stationary")
    samples = binary.X_train_.astype(FLOAT64)
    whitening = solve_triangular(binary.L_, np.diag(binary.W_sr_), lower=True)
    weights = np.c_[binary.y_train_ - binary.pi_, whitening.T]
    sums = _covariances_times(binary.kernel_, x, samples, weights)
    mean, whitened, lambdas = sums[:, 0], sums[:, 1:], LAMBDAS.ravel()
    variance = binary.kernel_.diag(samples[:1])[0] - (whitened * whitened).sum()
    cuts = mean * (lambdas * np.sqrt(2)) / np.sqrt(variance * (2 * lambdas**2) + 1)
    return mean, (normal_cdf(cuts) - 0.5) @ COEFS + COEFS.sum() / 2


@model("GaussianProcessClassifier")
def _classifier(estimator: Any, data: Data) -> Answers:
    x, inner = data.finite_values(FLOAT64), estimator.base_estimator_
    if estimator.n_classes_ == 2:
        return replace(by_margin(estimator.classes_, *_mean_and_probability(inner, x)), margin=None)
    if estimator.multi_class != "one_vs_rest":
        raise ModelError("ortcy has no importer for a Gaussian process of one against one")
    each = concat([_mean_and_probability(binary, x)[1] for binary in inner.estimators_])
    return classified(estimator.classes_, proportions(each, 0))
