"""ClassifierChain and RegressorChain, in which each member also reads the earlier ones' answers."""

from dataclasses import replace
from typing import Any

import numpy as np

from ortcy._importers.answers import Answers
from ortcy._importers.data import Data, precision_of, side_by_side
from ortcy._importers.sklearn.members import response
from ortcy._importers.sklearn.registry import answer, model
from ortcy._ir.ops import FLOAT32, FLOAT64
from ortcy._ir.value import Value, concat, in_order
from ortcy.errors import ModelError


def _output(member: Any, answers: Answers, method: str) -> Value:
    if len(answers.classes) not in (0, 2):
        raise ModelError("ortcy compiles a chain of classifiers only if each has two classes")
    if method == "predict_log_proba":
        return np.log(_output(member, answers, "predict_proba"))
    return response(member, answers, method)[:, -1]


def _link(data: Data, member: Any, answers: Answers, method: str) -> Data:
    """Returns the column that later members read."""
    value = _output(member, answers, method)
    is_label = method == "predict" and len(answers.classes) > 0
    if is_label or (method == "predict" and answers.prediction.op == "forest"):
        return data.derived(value, is_finite=True, rounding=0)
    is_coarse = any(x.dtype == FLOAT32 and x.op in ("forest", "product") for x in in_order([value]))
    rounded = data.derived(value, precision_of(FLOAT32 if is_coarse else FLOAT64), is_exact=False)
    return rounded.derived(value)


@model("ClassifierChain RegressorChain")
def _chain(chain: Any, data: Data) -> Answers:
    data.finite_values(FLOAT64)
    # The chain stacks its data with doubles, even for the first member.
    features = replace(data.observed(False, False), is_sparse=data.is_sparse, probe=None)
    features, pairs = replace(features, is_shared=True), []
    is_users = data.is_raw and data.width == data.inputs.count
    names = list(data.names or data.inputs.names * is_users or map("x{}".format, range(data.width)))
    for member, output in zip(chain.estimators_, chain.order_, strict=True):
        features = replace(features, names=names)
        names = [*names, f"output {output}"]
        pairs.append((member, answer(member, features)))
        link = _link(features, *pairs[-1], getattr(chain, "chain_method_", "predict"))
        features = side_by_side([features, link])

    def outputs(method: str) -> Any:
        if not hasattr(chain, method):
            return None
        return concat([_output(*pair, method) for pair in pairs])[:, np.argsort(chain.order_)]

    return Answers(
        prediction=outputs("predict"),
        probabilities=outputs("predict_proba"),
        margin=outputs("decision_function"),
        keeps_column=True,
    )
