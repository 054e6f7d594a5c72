"""NGBoost's point predictions and probabilities. Each parameter of its law is a sum of trees."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ortcy._importers.answers import Answers, classified, margins_of
from ortcy._importers.data import Data
from ortcy._importers.packages import imports
from ortcy._importers.sklearn import forests
from ortcy._importers.trees import renumbered, sum_of_trees
from ortcy._ir.forest import Mode
from ortcy._ir.value import Value, concat, softmax
from ortcy.errors import ModelError


def _log_normal_mean(x: Value) -> Any:
    sigma = np.exp(x[:, 1])
    return np.sqrt(np.exp(sigma * sigma)) * np.exp(x[:, 0])


# The mean of each distribution, and how many of the parameters it depends on. The operations are
# in SciPy's order, so that a diverged fit overflows where the library's does.
_MEANS: dict[str, tuple[Callable[[Value], Any], int]] = {
    **dict.fromkeys(("Laplace", "Normal", "NormalFixedVar"), (lambda x: x, 1)),
    **dict.fromkeys(("Exponential", "Poisson"), (np.exp, 1)),
    "Gamma": (lambda x: np.exp(x[:, 0]) * (1 / np.exp(x[:, 1])), 2),
    "LogNormal": (_log_normal_mean, 2),
}


@imports("columns", "NGBClassifier NGBRegressor")
def _columns(model: Any) -> tuple[int, None]:
    return model.n_features, None


def _parameters(model: Any, data: Data, count: int) -> Value:
    if type(model.base_models[0][0]).__name__ not in forests.TREES.split():
        raise ModelError(f"ortcy compiles an {type(model).__name__} only if its learners are trees")
    trees = []
    for members, scale, columns in zip(
        model.base_models, model.scalings, model.col_idxs, strict=True
    ):
        for target, member in enumerate(members[:count]):
            steps = -(model.learning_rate * member.tree_.value[:, 0] * scale)
            trees.append(renumbered(forests.tree_of(member, steps, target), np.asarray(columns)))
    x, start = forests.features_for(data, trees), np.ravel(model.init_params)[:count]
    return sum_of_trees(x, trees, Mode.LEQ, count, start=start, data=data)


@imports("model", "NGBRegressor")
def _regressor(model: Any, data: Data) -> Answers:
    if not model.Dist.__module__.startswith("ngboost.") or model.Dist.__name__ not in _MEANS:
        raise ModelError(f"ortcy has no importer for the distribution {model.Dist.__name__}")
    mean, count = _MEANS[model.Dist.__name__]
    sums = _parameters(model, data, count)
    return Answers(prediction=mean(sums)).explained_by(data, sums, margins_of(sums)).unexplained()


@imports("model", "NGBClassifier")
def _classifier(model: Any, data: Data) -> Answers:
    if model.Dist.__module__ != "ngboost.distns.categorical":
        raise ModelError(f"ortcy has no importer for the distribution {model.Dist.__name__}")
    sums = _parameters(model, data, model.Dist.n_params)
    classes = getattr(model, "classes_", range(sums.width + 1))
    answers = classified(classes, softmax(concat([0, sums])))
    return answers.explained_by(data, sums, margins_of(sums)).unexplained()
