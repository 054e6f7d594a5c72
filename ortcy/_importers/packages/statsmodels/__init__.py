"""The results of statsmodels' models that apply a link to a linear predictor."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ortcy._importers.answers import Answers, margins_of
from ortcy._importers.data import Data
from ortcy._importers.packages import imports
from ortcy._importers.packages.statsmodels import formulas
from ortcy._importers.sklearn.curves import normal_cdf
from ortcy._ir.ops import FLOAT64
from ortcy._ir.value import Value, concat, expit, softmax
from ortcy.errors import ModelError

_RESULTS = (
    "BinaryResultsWrapper CountResultsWrapper GEEResultsWrapper GeneralizedPoissonResultsWrapper "
    "GLMResultsWrapper L1BinaryResultsWrapper L1MultinomialResultsWrapper "
    "L1NegativeBinomialResultsWrapper L1PoissonResultsWrapper MixedLMResultsWrapper "
    "MultinomialResultsWrapper NegativeBinomialPResultsWrapper NegativeBinomialResultsWrapper "
    "PoissonResultsWrapper RegressionResultsWrapper RegularizedResultsWrapper RLMResultsWrapper"
)
_LINEAR = ("GLS", "GLSAR", "MixedLM", "OLS", "QuantReg", "RLM", "WLS")
_COUNTS = ("GeneralizedPoisson", "NegativeBinomial", "NegativeBinomialP", "Poisson")
# The inverse of each link, which takes the link and the linear predictor.
_INVERSES: dict[str, Callable[[Any, Value], Any]] = {
    "CLogLog": lambda _, z: 1 - np.exp(-np.exp(z)),
    "Identity": lambda _, z: z,
    "InversePower": lambda _, z: 1 / z,
    "InverseSquared": lambda _, z: 1 / np.sqrt(z),
    "Log": lambda _, z: np.exp(z),
    "LogC": lambda _, z: 1 - np.exp(z),
    "Logit": lambda _, z: expit(z),
    "LogLog": lambda _, z: np.exp(-np.exp(-z)),
    "MNLogit": lambda _, z: softmax(concat([0, z])),
    "NegativeBinomial": lambda link, z: -1 / (link.alpha * (1 - np.exp(-z))),
    "Power": lambda link, z: z if link.power == 1 else np.power(z, 1 / link.power),
    "Probit": lambda _, z: normal_cdf(z),
    "Sqrt": lambda _, z: z * z,
}


def _name_in_package(thing: Any) -> str:
    is_packaged = type(thing).__module__.startswith("statsmodels.")
    return type(thing).__name__ if is_packaged else f"your own {type(thing).__name__}"


def _response(model: Any, linear: Value) -> Value:
    kind, link = _name_in_package(model), None
    if kind in ("GEE", "GLM"):
        link = model.family.link
        kind = _name_in_package(link)
    elif kind in _COUNTS and kind != "Poisson" and {"offset", "exposure"} & vars(model).keys():
        raise ModelError(f"its {kind} may add the offsets of training to a prediction")
    elif kind in _LINEAR + _COUNTS:
        kind = "Identity" if kind in _LINEAR else "Log"
    if kind not in _INVERSES:
        raise ModelError(f"ortcy has no importer for the model or the link {kind}")
    return _INVERSES[kind](link, linear)


def _labels(model: Any) -> list[Any]:
    """Returns the names of the design's columns, without those of extra parameters."""
    return list(model.exog_names)[: getattr(model, "k_fe", None)][
        : len(model.exog_names) - getattr(model, "k_extra", 0)
    ]


@imports("columns", _RESULTS)
def _columns(results: Any) -> tuple[int, list[str]]:
    model = results.model
    if hasattr(model, "formula"):
        names = formulas.columns_of(model)
        return len(names), names
    labels = _labels(model)
    has_names = type(model.data).__name__ == "PandasData" and all(type(x) is str for x in labels)
    return len(labels), labels if has_names else []


@imports("model", _RESULTS)
def _results(results: Any, data: Data) -> Answers:
    model, design = results.model, data
    if hasattr(model, "formula"):
        design, is_dropped = formulas.design_of(model, data)
    parameters = np.asarray(results.params, FLOAT64)
    weights, x = parameters.reshape(len(parameters), -1)[: design.width], design.values(FLOAT64)
    linear = sums = x @ weights
    if len(unused := np.flatnonzero(~weights.any(axis=1))):  # which a product may skip
        linear = np.where(np.isfinite(x[:, unused].sum()), linear, np.nan)
    if hasattr(model, "formula"):
        linear = np.where(is_dropped, np.nan, linear)
    prediction = _response(model, linear)
    answers = Answers(prediction=prediction, margin=None if prediction is linear else linear)
    return answers.explained_by(design, sums, margins_of(sums))
