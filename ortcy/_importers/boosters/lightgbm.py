"""LightGBM's models."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ortcy._importers.answers import Answers, classified, margins_of
from ortcy._importers.arithmetic import softplus
from ortcy._importers.boosters.base import refuse_overrides, with_codes
from ortcy._importers.boosters.lightgbm_categories import match_lists
from ortcy._importers.boosters.lightgbm_linear import linear_sums
from ortcy._importers.boosters.lightgbm_text import parse
from ortcy._importers.cuts import exact_for_trees
from ortcy._importers.data import Data, sampled_categories
from ortcy._importers.errors import NotFitted
from ortcy._importers.trees import (
    NO_CATEGORY,
    Tree,
    count_trees,
    split_features,
    sum_of_trees,
    whole_categories,
)
from ortcy._ir.arrays import distinct
from ortcy._ir.forest import Mode
from ortcy._ir.ops import FLOAT32, FLOAT64
from ortcy._ir.value import Value, concat, expit, softmax
from ortcy.errors import ModelError

_PLAIN = "regression regression_l1 huber fair quantile mape lambdarank rank_xendcg custom"
_LINKS: dict[str, Callable[[Value], Value]] = {
    **dict.fromkeys(_PLAIN.split(), lambda m: m),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), np.exp),
    **dict.fromkeys(("binary", "multiclassova", "cross_entropy"), expit),
    "multiclass": softmax,
    "cross_entropy_lambda": softplus,
}
_CLASSIFYING = ("binary", "multiclass", "multiclassova")


def _mean(values: list[Value]) -> Value:
    return values[0] if len(values) == 1 else sum(values[1:], values[0]) / len(values)


class LightGBMModel:
    """`classes` are those of a wrapper: none for a regressor, and None for a bare booster.

    Several `texts` are the folds of a cross-validation, and the answer is the mean of theirs.
    """

    library = "lightgbm"

    def __init__(self, texts: Sequence[str], classes: Any = None) -> None:
        self._model, self._classes = parse(texts), classes
        header = self._model.header
        self.feature_count = int(header.get("max_feature_idx")) + 1
        names = header.get("feature_names").split(" ")
        self._infos = header.get("feature_infos").split()
        if not self.feature_count == len(names) == len(self._infos):
            raise ModelError("its header disagrees about the number of features")
        is_unnamed = all(name == f"Column_{index}" for index, name in enumerate(names))
        self.feature_names = [] if is_unnamed else names
        self._outputs = int(header.get("num_tree_per_iteration"))

    @classmethod
    def of_object(cls, model: Any) -> "LightGBMModel":
        refuse_overrides(model, "lightgbm")
        if hasattr(model, "model_to_string"):
            folds = vars(model).get("boosters", [model])  # a CVBooster has some
            return cls([fold.model_to_string() for fold in folds])
        if not model.__sklearn_is_fitted__():
            raise NotFitted("it has not been fitted")
        if str(model.get_params().get("pred_early_stop")).lower() in ("true", "+"):
            raise ModelError(
                "pred_early_stop makes it skip trees for some rows, which ortcy does not do; "
                "call set_params(pred_early_stop=False) first"
            )
        # With an objective of the user's own, a classifier predicts its margins.
        has_classes = hasattr(model, "predict_proba") and not callable(model.objective_)
        return cls([model.booster_.model_to_string()], model.classes_ if has_classes else [])

    def answer(self, data: Data) -> Answers:
        data.inputs.rounds_integer_arrays = data.is_raw and not (
            data.is_shared or data.inputs.traced
        )
        x, trees, players = self._features(data)
        leaves = [parsed.linear_leaves for parsed in self._model.trees]
        rounds, outputs = self._model.rounds, self._outputs
        if any(leaves):
            sums = linear_sums(x, trees, leaves, outputs * len(rounds), self.feature_count)
        else:
            sums = sum_of_trees(x, trees, Mode.LEQ, outputs * len(rounds), data=data)
        objective, *settings = self._model.objective
        margins = [sums[:, fold * outputs : (fold + 1) * outputs] for fold in range(len(rounds))]
        margin = _mean(margins)
        output = _mean(
            [self._output(*fold, objective, settings) for fold in zip(margins, rounds, strict=True)]
        )
        classes = self._classes
        if classes is None:
            classes = range(max(self._outputs, 2)) if objective in _CLASSIFYING else []
        answers = Answers(prediction=output, margin=margin)
        if len(classes) == 1 and output.width == 1:  # the wrapper still gives two columns
            answers = classified(np.repeat(classes, 2), output, margin)
            answers = replace(answers, classes=answers.classes[:1])
        elif len(classes):
            answers = classified(classes, output, margin)
        if self._classes is None:
            answers = replace(answers, bare_prediction=output)
        if len(rounds) > 1:
            if not any(leaves):
                answers = answers.explained_by(data, sums, margins_of(sums), players=players)
            return answers.unexplained().named("CVBooster")
        if any(leaves):
            return answers.named("LightGBM model with linear trees").boosted_by("lightgbm")
        return answers.explained_by(
            data, margin, margins_of(margin), tree_count=count_trees(trees), players=players
        ).boosted_by(
            "lightgbm", round_size=outputs, averages="average_output" in self._model.header
        )

    def _output(self, margin: Value, rounds: int, objective: str, settings: list[str]) -> Value:
        if objective not in _LINKS:
            raise ModelError(f"its objective {objective!r:.80} is unknown to this ortcy")
        if "average_output" in self._model.header:
            margin = margin / max(rounds, 1)
        for setting in settings:
            name, _, value = setting.partition(":")
            if name == "sigmoid":
                margin = margin if float(value) == 1 else margin * float(value)
            elif name == "sqrt":
                margin = margin * abs(margin)
            elif name != "num_class":
                raise ModelError(f"its objective has the unknown setting {setting!r:.80}")
        return _LINKS[objective](margin)

    def _category_names(self, data: Data) -> tuple[dict[int, list[Any]], list[int]]:
        lists, sampled = self._model.category_lists, sampled_categories(data)
        if not lists:
            return {}, []
        if hasattr(
            data.probe, "select_dtypes"
        ):  # LightGBM gives its lists to such columns, in order
            dtypes = enumerate(data.probe.dtypes)
            sampled = {index: [] for index, dtype in dtypes if dtype.name == "category"} or sampled
        if sampled and len(sampled) == len(lists):
            return dict(zip(sampled, lists, strict=True)), []
        return match_lists(lists, self._infos, self._model.categorical)

    def _rounds_to_float32(self, probe: Any) -> bool:
        """LightGBM reads any array but one of floats as float32. Its wrapper converts objects."""
        kinds = "biuO" if self._classes is None else "biu"
        is_array = isinstance(probe, np.ndarray) or hasattr(probe, "tocsr")
        return is_array and probe.dtype.kind in kinds

    def _features(self, data: Data) -> tuple[Value, list[Tree], list[int]]:
        """Returns the matrix that the trees read, the trees, and the feature of each column."""
        names, unread = self._category_names(data)
        trees = [parsed.tree for parsed in self._model.trees]
        if any(parsed.linear_leaves for parsed in self._model.trees):
            data.needs_exact_values("linear trees read the result")
        rounds = self._rounds_to_float32(data.probe)
        data = with_codes(exact_for_trees(data, trees, FLOAT64), names, [np.nan] * 3, FLOAT64)
        if unread:  # they may hold text or numbers, so another column stands in
            order = np.arange(data.width)
            order[unread] = np.setdiff1d(order, unread)[0]
            data = data.select(order)
        x = data.values(FLOAT32 if rounds else FLOAT64).astype(FLOAT64)
        parts = [x]
        by_sets, by_zero = np.zeros((2, x.width), int)  # the later column of each such feature
        if categorical := split_features(trees, by_sets=True):
            by_sets[categorical] = x.width + np.arange(len(categorical))
            codes = x[:, categorical]
            missing = 0 if self._model.nan_is_zero else NO_CATEGORY
            parts.append(whole_categories(codes, codes <= -1, missing))
        zero_tested = [parsed.tree.features[parsed.zero_is_missing] for parsed in self._model.trees]
        if len(zeroed := distinct(np.concatenate([np.empty(0, int), *zero_tested]))):
            by_zero[zeroed] = x.width + len(categorical) + np.arange(len(zeroed))
            values = x[:, zeroed]
            parts.append(np.where(abs(values) <= self._model.zero, np.nan, values))
        for number, parsed in enumerate(self._model.trees):
            features, with_sets = parsed.tree.features.copy(), list(parsed.tree.sets)
            if not 0 <= features.min() <= features.max() < x.width:
                raise ModelError("a tree reads a feature that the model lacks")
            features[with_sets] = by_sets[features[with_sets]]
            features[parsed.zero_is_missing] = by_zero[features[parsed.zero_is_missing]]
            trees[number] = replace(parsed.tree, features=features)
        players = [*range(x.width), *categorical, *zeroed.tolist()] if len(parts) > 1 else []
        return concat(parts), trees, players
