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
from ortcy._importers.boosters.documents import Fields, unknown_release
from ortcy._importers.boosters.xgboost_trees import read_trees
from ortcy._importers.cuts import exact_for_trees
from ortcy._importers.data import Data, sampled_categories
from ortcy._importers.errors import NotFitted
from ortcy._importers.training_dtype import note_training_dtype
from ortcy._importers.trees import (
    MISSING_CATEGORY,
    MOST_TARGETS,
    NO_CATEGORY,
    Tree,
    count_trees,
    split_features,
    sum_of_trees,
    trees_between,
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
# These only steer training.
_OBJECTIVE = (
    "name aft_loss_param expectile_loss_param lambda_rank_param lambdarank_param ti+ tj- "
    "poisson_regression_param pseudo_huber_param quantile_loss_param reg_loss_param "
    "softmax_multiclass_param tweedie_regression_param"
)
_NEWEST_MAJOR = 3
_SORTS_QUANTILES = _STORES_ANY_TEXT = (3, 3)  # from these releases on
_CLIPS_BASE_SCORE = (3, 2)
_STORES_CATEGORIES = (3, 1)
_STARTS_RAW_LOGITS_AS_THEY_ARE = (1, 3)
_STORES_BASE_SCORE = (1, 0)  # in place of the margin that it stands for
# The dtypes of integer categories, by their stored `type`. UBJSON has only one unsigned type.
_CATEGORY_DTYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"), 9))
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


def _wrapper_of(attributes: Any) -> dict[str, Any]:
    """Returns what a scikit-learn wrapper has stored of itself. Since 2.0, that is its kind."""
    if "scikit_learn" not in attributes:
        return {}
    wrapper = dict(json.loads(attributes["scikit_learn"]))
    is_classifier = "Classifier" in wrapper.get("type", "")
    wrapper.setdefault("_estimator_type", "classifier" if is_classifier else "regressor")
    return wrapper


def _sampled_texts(data: Data, index: int) -> set[Any]:
    """Returns the values of one column of a polars sample."""
    sample, names = data.inputs.sample, data.inputs.names
    if not (hasattr(sample, "get_column") and names and data.is_raw):
        return set()
    column = sample.get_column(names[data.origins[index]])
    declared = column.dtype.categories if type(column.dtype).__name__ == "Enum" else ()
    return {*column.drop_nulls().unique(), *declared}


class XGBoostModel:
    """`role` is that of the scikit-learn wrapper that holds the model, or saved it."""

    def __init__(self, document: Any, missing: float | None = None, role: str = "") -> None:
        self._version = tuple(map(int, document["version"]))
        if self._version[0] > _NEWEST_MAJOR:
            raise unknown_release("XGBoost", ".".join(map(str, self._version)))
        root = Fields(document, "the model", "learner version")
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
        self._attributes = learner.get("attributes", {})
        self._wrapper = wrapper = _wrapper_of(self._attributes)
        self._role = role or wrapper.get("_estimator_type", "")
        missing = wrapper.get("missing") if missing is None else missing
        self._missing = np.float32(np.nan if missing is None else missing)
        # Wrappers before 1.6 encoded the labels themselves.
        self._labels = wrapper.get("_le", wrapper).get("classes_")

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
        starts = np.broadcast_to(self._starts(to_margin), self._outputs)
        name = self._booster.get("name")
        if name == "gblinear":
            product, bias = self._linear_terms(data)
            margins = margins_of(product, addends=bias + starts[0])
            answers = self._answers(product + (bias + starts[0]), link)
            return answers.explained_by(data, product, margins).boosted_by(
                "xgboost", starts=[float(starts[0])]
            )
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
        sizes = set(np.diff(self._round_ends(model)).tolist())
        answers = self._answers(margin, link).explained_by(
            data, margin, margins_of(margin), tree_count=count_trees(trees), players=used
        )
        return answers.boosted_by("xgboost", round_size=sizes.pop() if len(sizes) == 1 else 0)

    def _starts(self, to_margin: Callable[[Array], Array]) -> Array:
        """Returns the margin that the sums begin with."""
        if self._version < _STORES_BASE_SCORE:
            return self._base
        if self._objective == "binary:logitraw" and self._version < _STARTS_RAW_LOGITS_AS_THEY_ARE:
            return _logit(self._base)
        if to_margin is _logit and self._version >= _CLIPS_BASE_SCORE:
            return _logit(self._base.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE))
        return to_margin(self._base)

    def _answers(self, margin: Value, link: Callable[[Value], Value]) -> Answers:
        family, output = self._objective.partition(":")[0], link(margin)
        is_index = self._objective == "multi:softmax"
        predicted = margin.argmax().astype(FLOAT32) if is_index else output
        if self._role != "classifier" and (self._role or family not in ("binary", "multi")):
            return Answers(prediction=predicted, margin=margin)
        count = max(output.width, 2)
        classes = self._labels if len(self._labels or ()) == count else np.arange(count)
        answers = classified(classes, output, margin)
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

    def _round_ends(self, model: Fields) -> Array:
        """Returns the number of trees in the first 0, 1, 2 and more rounds."""
        if "iteration_indptr" in model:
            return model.numbers("iteration_indptr", np.int64)
        sizes = model.child("gbtree_model_param", "num_parallel_tree num_trees size_leaf_vector")
        parallel = self._wrapper.get("num_parallel_tree") or 1
        if "best_ntree_limit" in self._attributes:  # the only sign of a forest before 1.6
            rounds = int(self._attributes.get("best_iteration", 0)) + 1
            parallel = int(self._attributes["best_ntree_limit"]) // rounds
        a_round = int(sizes.get("num_parallel_tree", parallel)) * self._outputs
        count = len(model.get("trees"))
        return np.append(np.arange(0, count, a_round), count)

    def _read_trees(self, model: Fields) -> list[Tree]:
        targets = model.numbers("tree_info", np.int64)
        holder = self._booster if "weight_drop" in self._booster else model
        weights = holder.numbers("weight_drop", np.float32, np.ones(len(targets)))
        trees, ends = read_trees(model.get("trees"), targets, weights), self._round_ends(model)
        # Only the wrapper stops at the best round.
        if not self._role or "best_iteration" not in self._attributes:
            return trees
        rounds = int(self._attributes["best_iteration"]) + 1
        return trees_between(trees, 0, ends[min(rounds, len(ends) - 1)])

    def _features(self, data: Data, model: Fields, trees: list[Tree]) -> Value:
        names = self._category_names(data, model)
        coded = with_codes(data, names, [np.nan, NO_CATEGORY], FLOAT32)
        if self._version < _STORES_CATEGORIES and self.feature_names and data.inputs.sample is None:
            for index in set(split_features(trees, by_sets=True)) - set(names):
                data.note(index, needs_codes=True)
        x = self._numbers(coded)
        is_first_step = not data.inputs.observations and data.probe is not None
        is_users_matrix = data.is_sparse is not False and data.inputs.is_sparse is not False
        if data.is_raw and (is_first_step or is_users_matrix) and not data.is_shared:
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
                known[index] = values.astype(_CATEGORY_DTYPES[column.get("type")]).tolist()
            elif offsets := column.numbers("offsets", np.int64).tolist():
                text = values.astype(np.uint8).tobytes()
                known[index] = self._texts(text, offsets, known.get(index, []), data, index)
        return known

    def _texts(
        self, text: bytes, offsets: list[int], sampled: list[Any], data: Data, index: int
    ) -> list[str]:
        if text.isascii() or self._version >= _STORES_ANY_TEXT:
            return [text[start:end].decode() for start, end in pairwise(offsets)]
        stored = [text[start:end].decode(errors="replace") for start, end in pairwise(offsets)]
        in_polars = _sampled_texts(data, index)
        if in_polars <= set(stored) and not all(name.isascii() for name in in_polars):
            return stored
        # From pandas, the release counted characters and stored bytes, and so cut names wrongly.
        lengths = [0, *accumulate(len(str(name)) for name in sampled)]
        if lengths == offsets and "".join(sampled).encode().startswith(text):
            return sampled
        raise ModelError(
            f"{self.library} may have garbled the categories of {data.label(index)}, which are not "
            "all ASCII; train with XGBoost 3.3 or later, or pass a sample with the training "
            "frame's dtypes"
        )
