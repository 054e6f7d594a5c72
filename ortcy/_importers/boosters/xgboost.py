"""XGBoost's JSON document, which its UBJSON files hold too."""

import json
from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.answers import Answers, classified, margins_of
from ortcy._importers.arithmetic import softplus
from ortcy._importers.boosters import ubjson
from ortcy._importers.boosters.base import refuse_overrides, with_codes
from ortcy._importers.boosters.documents import Fields
from ortcy._importers.cuts import exact_for_trees
from ortcy._importers.data import Data, sampled_categories
from ortcy._importers.errors import NotFitted
from ortcy._importers.training_dtype import note_training_dtype
from ortcy._importers.trees import (
    LEAF,
    MISSING_CATEGORY,
    MOST_TARGETS,
    NO_CATEGORY,
    Tree,
    split_features,
    sum_of_trees,
    whole_categories,
)
from ortcy._ir.forest import Mode
from ortcy._ir.ops import FLOAT32, FLOAT64
from ortcy._ir.value import Value, concat
from ortcy.errors import ModelError

_LEARNER = "attributes feature_names feature_types gradient_booster learner_model_param objective"
_LEARNER_PARAMETERS = "base_score boost_from_average num_class num_feature num_target"
_BOOSTER = "name model gbtree weight_drop"
_TREE_MODEL = "cats gbtree_model_param iteration_indptr tree_info trees weight_drop"
_TREE = (
    "base_weights categories categories_nodes categories_segments categories_sizes default_left id "
    "leaf_weights left_children loss_changes parents right_children split_conditions split_indices "
    "split_type sum_hessian tree_param"
)
_TREE_PARAMETERS = "num_deleted num_feature num_nodes size_leaf_vector"
# These only steer training.
_OBJECTIVE = (
    "name aft_loss_param expectile_loss_param lambda_rank_param lambdarank_param ti+ tj- "
    "poisson_regression_param pseudo_huber_param quantile_loss_param reg_loss_param "
    "softmax_multiclass_param tweedie_regression_param"
)
_PRUNED = 2**31 - 1  # the feature of a node that is no longer in its tree
_SORTS_QUANTILES = _STORES_ANY_TEXT = (3, 3)  # from these releases on
_CLIPS_BASE_SCORE = (3, 2)
_LEAST_CHANCE = np.float32(1e-6)


def _same(x: Any) -> Any:
    return x


def _logit(start: Array) -> Array:
    return np.asarray(-np.log(1 / start - 1))


def _expectile_starts(start: Array) -> Array:
    return np.asarray(np.r_[start[:1], np.log(np.expm1(np.maximum(np.diff(start) - 1e-6, 1e-6)))])


def _expectiles(margin: Value) -> Value:
    steps = [softplus(margin[:, index]) + 1e-6 for index in range(1, margin.width)]
    return concat(list(accumulate([margin[:, 0], *steps])))


def _exp(x: Value) -> Value:
    """Rounds correctly, as C's `expf` does. A calibration would magnify any other last bit."""
    return np.exp(x.astype(FLOAT64)).astype(FLOAT32)


def _sigmoid(margin: Value) -> Value:
    return 1 / (_exp(np.minimum(-margin, 88.7)) + 1)


def _softmax(margin: Value) -> Value:
    terms = _exp(margin - margin.max())
    return terms / terms.astype(FLOAT64).sum().astype(FLOAT32)


def _sorted(margin: Value) -> Value:
    return margin.smallest(margin.width)[0]


_PLAIN = "squarederror linear squaredlogerror pseudohubererror absoluteerror quantileerror"
# For each objective: from `base_score` to a margin, and from a margin to the output.
_LINKS: dict[str, tuple[Callable[[Array], Array], Callable[[Value], Value]]] = {
    **dict.fromkeys([f"reg:{name}" for name in _PLAIN.split()], (_same, _same)),
    **dict.fromkeys(("rank:ndcg", "rank:map", "rank:pairwise", "binary:logitraw"), (_same, _same)),
    **dict.fromkeys(("binary:logistic", "reg:logistic"), (_logit, _sigmoid)),
    **dict.fromkeys(
        ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft"),
        (np.log, np.exp),
    ),
    **dict.fromkeys(("multi:softprob", "multi:softmax"), (_same, _softmax)),
    "binary:hinge": (_same, lambda m: (m > 0).astype(FLOAT32)),
    "reg:expectileerror": (_expectile_starts, _expectiles),
}


def _leaf_values(tree: Fields, is_leaf: Array) -> Array:
    width = max(int(tree.child("tree_param", _TREE_PARAMETERS).get("size_leaf_vector", 1)), 1)
    if width == 1:
        return tree.numbers("split_conditions", np.float32)[:, None]
    if "leaf_weights" not in tree:
        return tree.numbers("base_weights", np.float32).reshape(-1, width)
    rows = np.where(is_leaf, tree.numbers("right_children", np.int64), 0)
    return tree.numbers("leaf_weights", np.float32).reshape(-1, width)[rows]


def _read_tree(tree: Fields, target: int, weight: np.float32) -> Tree:
    left, right = (tree.numbers(f"{side}_children", np.int64) for side in ("left", "right"))
    features, default_left = (tree.numbers(n, np.int64) for n in ("split_indices", "default_left"))
    kinds = tree.numbers("split_type", np.int64, np.zeros_like(left))
    if not np.isin(kinds, (0, 1)).all():
        raise ModelError(f"{tree.path} has a split_type that this ortcy does not know")
    is_leaf = (left == LEAF) | (features == _PRUNED)
    members = tree.numbers("categories", np.int64, [])
    lists = (tree.numbers(f"categories_{n}", np.int64, []) for n in ("nodes", "segments", "sizes"))
    owners, starts, sizes = lists
    if (sizes < 0).any() or sizes.sum() > len(members) or (starts + sizes > len(members)).any():
        raise ModelError(f"the categories of {tree.path} are out of range")
    sets = dict.fromkeys(np.flatnonzero(kinds).tolist(), members[:0])
    for node, start, size in zip(owners.tolist(), starts, sizes, strict=True):
        if node in sets:
            missing = np.full(int(not default_left[node]), MISSING_CATEGORY)
            sets[node] = np.concatenate([members[start : start + size], missing])
    # Members of a set go right, and values below a threshold go left.
    return Tree(
        true_children=np.where(is_leaf, LEAF, np.where(kinds, right, left)),
        false_children=np.where(kinds, left, right),
        features=features,
        thresholds=tree.numbers("split_conditions", np.float32),
        missing_goes_true=default_left,
        values=_leaf_values(tree, left == LEAF) * weight,
        target=target,
        sets=sets,
        covers=tree.numbers("sum_hessian", np.float64) if "sum_hessian" in tree else None,
    )


class XGBoostModel:
    """`role` is that of the scikit-learn wrapper that holds the model, or saved it."""

    def __init__(self, document: Any, missing: float | None = None, role: str = "") -> None:
        root = Fields(document, "the model", "learner version")
        self._version = tuple(root.numbers("version", np.int64).tolist())
        self.library = "xgboost " + ".".join(map(str, self._version))
        learner = root.child("learner", _LEARNER)
        sizes = learner.child("learner_model_param", _LEARNER_PARAMETERS)
        self.feature_count = int(sizes.get("num_feature"))
        self.feature_names = list(map(str, learner.get("feature_names", [])))
        self._outputs = max(int(sizes.get("num_class")), int(sizes.get("num_target", 1)))
        if not 0 < self._outputs <= MOST_TARGETS:
            raise ModelError(f"it has {self._outputs:,} outputs, and may have {MOST_TARGETS:,}")
        self._base = np.array(sizes.get("base_score").strip("[]").split(","), np.float32)
        self._objective = learner.child("objective", _OBJECTIVE).get("name")
        if self._objective not in _LINKS:
            raise ModelError(f"its objective {self._objective!r:.80} is unknown to this ortcy")
        self._booster = learner.child("gradient_booster", _BOOSTER)
        self._types = list(learner.get("feature_types", []))
        self._missing = np.float32(np.nan if missing is None else missing)
        attributes = learner.get("attributes", {})
        if not role and "scikit_learn" in attributes:
            role = json.loads(attributes["scikit_learn"]).get("_estimator_type", "regressor")
        self._role = role
        # Only the wrapper stops at the best round.
        self._best_round = attributes.get("best_iteration") if role else None

    @classmethod
    def of_object(cls, model: Any, missing: float | None = None) -> "XGBoostModel":
        refuse_overrides(model, "xgboost")
        if hasattr(model, "save_raw"):
            return cls(ubjson.loads(bytes(model.save_raw("ubj"))), missing)
        if not model.__sklearn_is_fitted__():
            raise NotFitted("it has not been fitted")
        role = "classifier" if hasattr(model, "predict_proba") else "regressor"
        document = ubjson.loads(bytes(model.get_booster().save_raw("ubj")))
        return cls(document, model.missing if missing is None else missing, role)

    def answer(self, data: Data) -> Answers:
        to_margin, link = _LINKS[self._objective]
        if self._objective == "reg:quantileerror" and self._version >= _SORTS_QUANTILES:
            link = _sorted if self._outputs > 1 else _same
        base = self._base
        if to_margin is _logit and self._version >= _CLIPS_BASE_SCORE:
            base = base.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
        starts = np.broadcast_to(to_margin(base), self._outputs)
        name = self._booster.get("name")
        if name == "gblinear":
            product, bias = self._linear_terms(data)
            margins = margins_of(product, addends=bias + starts[0])
            answers = self._answers(product + (bias + starts[0]), link)
            return answers.explained_by(data, product, margins)
        if name not in ("gbtree", "dart"):
            raise ModelError(f"its booster {name!r:.80} is unknown to this ortcy")
        holder = self._booster.child("gbtree", "name model") if name == "dart" else self._booster
        model = holder.child("model", _TREE_MODEL)
        trees = data.remember("trees", lambda: self._read_trees(model))
        note_training_dtype(data, trees, cuts_at_values=True)
        used: list[int] = []
        if data.is_sparse and not data.is_raw:  # which has to be made dense, and may be wide
            used = split_features(trees, by_sets=False) or [0]
            trees = [replace(t, features=np.searchsorted(used, t.features)) for t in trees]
        exact = exact_for_trees(data.select(used) if used else data, trees, FLOAT32, "right")
        x = self._features(exact, model, trees)
        margin = sum_of_trees(
            x, trees, Mode.LT, self._outputs, start=starts, dtype=FLOAT32, data=data
        )
        return self._answers(margin, link).explained_by(
            data, margin, margins_of(margin), tree_count=len(trees), players=used
        )

    def _answers(self, margin: Value, link: Callable[[Value], Value]) -> Answers:
        family, output = self._objective.partition(":")[0], link(margin)
        is_index = self._objective == "multi:softmax"
        predicted = margin.argmax().astype(FLOAT32) if is_index else output
        if self._role != "classifier" and (self._role or family not in ("binary", "multi")):
            return Answers(prediction=predicted, margin=margin)
        answers = classified(np.arange(max(output.width, 2)), output, margin)
        # The wrapper takes two columns of probabilities for two labels, whatever the objective.
        is_pair = bool(self._role) and self._objective == "multi:softprob" and output.width == 2
        if output.width > 1 and (family != "multi" or is_pair):
            labels = (output > 0.5).astype(FLOAT64)
            answers = replace(answers, prediction=labels, classes=np.arange(2))
        return answers if self._role else replace(answers, bare_prediction=predicted)

    def _numbers(self, data: Data) -> Value:
        x = data.values(FLOAT32)
        return x if np.isnan(self._missing) else np.where(x == self._missing, np.nan, x)

    def _linear_terms(self, data: Data) -> tuple[Value, Array]:
        """Returns gblinear's product and its bias."""
        weights = self._booster.child("model", "boosted_rounds weights").numbers("weights", "f4")
        weights = weights.reshape(self.feature_count + 1, self._outputs)
        x = self._numbers(data)
        return np.where(np.isnan(x), 0, x) @ weights[:-1], weights[-1]

    def _read_trees(self, model: Fields) -> list[Tree]:
        targets = model.numbers("tree_info", np.int64).tolist()
        holder = self._booster if "weight_drop" in self._booster else model
        weights = holder.numbers("weight_drop", np.float32, np.ones(len(targets)))
        documents = model.children("trees", _TREE)
        trees = [_read_tree(*parts) for parts in zip(documents, targets, weights, strict=True)]
        sizes = model.child("gbtree_model_param", "num_parallel_tree num_trees size_leaf_vector")
        if self._best_round is None:
            return trees
        a_round = int(sizes.get("num_parallel_tree", 1)) * self._outputs
        ends = model.numbers("iteration_indptr", np.int64, range(0, len(trees) + 1, a_round))
        return trees[: ends[min(int(self._best_round) + 1, len(ends) - 1)]]

    def _features(self, data: Data, model: Fields, trees: list[Tree]) -> Value:
        names = self._category_names(data, model)
        coded = with_codes(data, names, [np.nan, NO_CATEGORY], FLOAT32)
        x = self._numbers(coded)
        is_first_step = not data.inputs.observations and data.probe is not None
        if data.is_raw and (is_first_step or data.is_sparse is not False) and not data.is_shared:
            data.inputs.absent_is_missing = True
        elif data.is_sparse:
            x = coded.with_absent_as_nan(x)
        elif data.is_sparse is None:
            data.inputs.refuses_sparse = True
        if not (categorical := split_features(trees, by_sets=True)):
            return x
        codes = x[:, categorical]
        codes = whole_categories(codes, codes < 0, MISSING_CATEGORY)
        return data.derived(x).with_columns(categorical, codes).values(FLOAT32)

    def _category_names(self, data: Data, model: Fields) -> dict[int, list[Any]]:
        """From the file, or else from the sample. Without either, a column takes codes."""
        sampled = sampled_categories(data) or {}
        known = {i: names for i, names in sampled.items() if self._types[i : i + 1] == ["c"]}
        if "cats" not in model:
            return known
        stored = model.child("cats", "enc feature_segments sorted_idx")
        for index, column in enumerate(stored.children("enc", "offsets type values")):
            values = column.numbers("values", np.int64)
            if "offsets" not in column:
                known[index] = values.tolist()
            elif offsets := column.numbers("offsets", np.int64).tolist():
                text = values.astype(np.uint8).tobytes()
                known[index] = self._texts(text, offsets, known.get(index, []), data.label(index))
        return known

    def _texts(self, text: bytes, offsets: list[int], sampled: list[Any], label: str) -> list[str]:
        if text.isascii() or self._version >= _STORES_ANY_TEXT:
            return [text[start:end].decode() for start, end in pairwise(offsets)]
        # The release counted characters and stored bytes, so it cut the names and lost their tail.
        lengths = [0, *accumulate(len(str(name)) for name in sampled)]
        if lengths == offsets and "".join(sampled).encode().startswith(text):
            return sampled
        raise ModelError(
            f"{self.library} has garbled the categories of {label}, which are not all ASCII; train "
            "with XGBoost 3.3 or later, or pass convert a sample with the training frame's dtypes"
        )
