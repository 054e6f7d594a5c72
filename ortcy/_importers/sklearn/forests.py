"""scikit-learn's trees, and its ensembles that are one sum of them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.answers import Answers, classified, margins_of, second_if_above
from ortcy._importers.cuts import exact_for_trees
from ortcy._importers.data import ALWAYS_FLOAT32, Data
from ortcy._importers.sklearn.linear import by_margin
from ortcy._importers.sklearn.registry import answer, check, model, transform
from ortcy._importers.training_dtype import note_training_dtype
from ortcy._importers.trees import LEAF, MISSING_CATEGORY, Tree, renumbered, sum_of_trees
from ortcy._ir.forest import Mode
from ortcy._ir.ops import FLOAT32, FLOAT64
from ortcy._ir.value import Value, concat, expit, softmax
from ortcy.errors import ModelError

TREES = "DecisionTreeClassifier DecisionTreeRegressor ExtraTreeClassifier ExtraTreeRegressor"
_FORESTS = "RandomForestClassifier RandomForestRegressor ExtraTreesClassifier ExtraTreesRegressor"
_NODE = "left_child right_child feature threshold impurity n_node_samples weighted_n_node_samples"
_NODE += " missing_go_to_left split_kind left_cat_bitset"
_BY_BITS = 1  # the last split_kind that is known
_HISTOGRAM_NODE = "value count feature_idx num_threshold missing_go_to_left left right gain depth"
_HISTOGRAM_NODE += " is_leaf bin_threshold is_categorical bitset_idx"


def _check_fields(nodes: Array, known: str) -> None:
    if unknown := set(nodes.dtype.names or ()) - set(known.split()):
        raise ModelError(
            f"its trees' nodes have the field {min(unknown)!r}, which this ortcy does not know; "
            "upgrade ortcy, or use an earlier scikit-learn"
        )


def _members(words: Array, takes_missing: bool) -> Array:
    codes = np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little"))
    return np.r_[codes, [MISSING_CATEGORY] * int(takes_missing)]


def _with_codes(estimator: Any, data: Data) -> Data:
    """Encodes the columns that an estimator takes as categories by itself."""
    if getattr(estimator, "_preprocessor", None) is None:
        return data
    indices = np.flatnonzero(estimator.is_categorical_).tolist()
    _, encoder, _ = estimator._preprocessor.transformers_[0]
    codes = transform(encoder, data.select(indices)).values(FLOAT64)
    return data.with_columns(indices, np.where(np.isnan(codes), MISSING_CATEGORY, codes))


def tree_of(estimator: Any, values: Array, target: int = 0, takes_codes: bool = False) -> Tree:
    """Wraps a fitted tree without copying it. `values` has a row for each node."""
    check(estimator)
    tree = estimator.tree_
    _check_fields(nodes := tree.__getstate__()["nodes"], _NODE)
    kinds = nodes["split_kind"] if "split_kind" in nodes.dtype.names else np.zeros(0)
    has_categories = getattr(estimator, "is_categorical_", None) is not None
    if (kinds > _BY_BITS).any() or (has_categories and not takes_codes):
        raise ModelError(
            "its trees split categories by a hash, or inside another ensemble than a forest, "
            "which ortcy cannot follow; encode them first"
        )
    sets = {
        node: _members(nodes["left_cat_bitset"][node], nodes["missing_go_to_left"][node])
        for node in np.flatnonzero(kinds == _BY_BITS).tolist()
    }
    return Tree(
        true_children=tree.children_left,
        false_children=tree.children_right,
        features=tree.feature,
        thresholds=tree.threshold,
        missing_goes_true=tree.missing_go_to_left,
        values=values,
        target=target,
        sets=sets,
        covers=tree.weighted_n_node_samples,
    )


def features_for(data: Data, trees: Sequence[Tree], takes_missing: bool = True) -> Value:
    """Returns what scikit-learn's trees read."""
    data = exact_for_trees(data, trees, FLOAT32)
    return data.values(FLOAT32) if takes_missing else data.finite_values(FLOAT32)


def _takes_missing(estimator: Any) -> bool:
    return bool(estimator.__sklearn_tags__().input_tags.allow_nan)


def _has_pure_leaves(tree: Tree) -> bool:
    second = tree.values[tree.true_children == LEAF, 1]
    return bool(((second == 0) | (second == 1)).all())


def averaged(data: Data, x: Value, trees: Sequence[Tree], classes: Any) -> Answers:
    """Averages trees whose leaves hold predictions, or else the share of each class."""
    count = len(trees)
    # With pure leaves, the votes for one of two classes say all.
    if len(classes) == 2 and data.remember("is_pure", lambda: all(map(_has_pure_leaves, trees))):
        seconds = [replace(tree, values=tree.values[:, 1:]) for tree in trees]
        sums = sum_of_trees(x, seconds, Mode.LEQ, 1, data=data)
        mean = concat([count - sums, sums]) / count
    else:
        sums = sum_of_trees(x, trees, Mode.LEQ, trees[0].values.shape[1], data=data)
        mean = sums / count
    margins = margins_of(sums, 1 / count)
    if len(classes) == 2:
        margins = [(sums.width - 1, -1 / count, 1.0), margins[-1]]
    answers = classified(classes, mean) if len(classes) else Answers(prediction=mean)
    return answers.explained_by(data, sums, margins, tree_count=count)


def several_outputs(outputs: Sequence[Answers]) -> Answers:
    """Joins the answers of one classifier for each output."""
    if len({answers.prediction.dtype for answers in outputs}) > 1:
        raise ModelError("the classes of its outputs are of different types")
    each = [x.probabilities.astype(FLOAT64) for x in outputs if x.probabilities is not None]
    return Answers(
        prediction=concat([answers.prediction for answers in outputs]),
        probabilities=concat(each) if each else None,
        classes=np.concatenate([answers.classes for answers in outputs]),
        class_counts=[len(answers.classes) for answers in outputs],
        keeps_column=True,
    )


@model(f"{TREES} {_FORESTS}")
def _forest(estimator: Any, data: Data) -> Answers:
    members = getattr(estimator, "estimators_", [estimator])
    values = [one.tree_.value.reshape(one.tree_.node_count, -1) for one in members]
    pairs = zip(members, values, strict=True)
    trees = data.remember("trees", lambda: [tree_of(*pair, takes_codes=True) for pair in pairs])
    data = _with_codes(estimator, data)
    x = features_for(data, trees, _takes_missing(estimator))
    if estimator.n_outputs_ == 1 or not hasattr(estimator, "classes_"):
        return averaged(data, x, trees, getattr(estimator, "classes_", ()))
    mean = averaged(data, x, trees, ()).prediction
    step = mean.width // estimator.n_outputs_
    return several_outputs(
        [
            classified(classes, mean[:, index * step + np.arange(len(classes))])
            for index, classes in enumerate(estimator.classes_)
        ]
    )


def _linked(estimator: Any, margin: Value) -> Answers:
    link = type(estimator._loss.link).__name__
    if link in ("IdentityLink", "LogLink"):
        prediction = np.exp(margin) if link == "LogLink" else margin
        return Answers(prediction=prediction, margin=margin if link == "LogLink" else None)
    if link not in ("LogitLink", "HalfLogitLink", "MultinomialLogit"):
        raise ModelError(f"ortcy does not know the {link} of its {type(estimator).__name__}")
    scaled = margin * 2 if link == "HalfLogitLink" else margin
    return by_margin(estimator.classes_, margin, (softmax if margin.width > 1 else expit)(scaled))


def _initial_margin(estimator: Any, data: Data) -> Value:
    """Returns the margin of a GradientBoosting's own `init`, which is given float32."""
    narrow = data.derived(data.values(FLOAT32), ALWAYS_FLOAT32, origin=data.origins)
    answers = answer(estimator.init_, replace(narrow, is_shared=True))
    link = type(estimator._loss.link).__name__
    if answers.probabilities is None:
        return answers.prediction.astype(FLOAT64)
    least = np.finfo(np.float64).eps
    logarithms = np.log(answers.probabilities.clip(least, 1 - least))
    if link == "MultinomialLogit":
        return logarithms - logarithms.mean()
    return (logarithms[:, 1] - logarithms[:, 0]) * (0.5 if link == "HalfLogitLink" else 1)


def _boosted(estimator: Any, data: Data, x: Value, trees: Sequence[Tree], start: Array) -> Answers:
    margin = sum_of_trees(x, trees, Mode.LEQ, len(start), start=start, data=data)
    answers = _linked(estimator, margin)
    return answers.explained_by(data, margin, margins_of(margin), tree_count=len(trees))


@model("GradientBoostingClassifier GradientBoostingRegressor")
def _boosting(estimator: Any, data: Data) -> Answers:
    trees = [
        tree_of(one, one.tree_.value[:, 0] * estimator.learning_rate, target=target)
        for stage in estimator.estimators_
        for target, one in enumerate(stage)
    ]
    x = features_for(data, trees, _takes_missing(estimator))
    if estimator.init is None or isinstance(estimator.init, str):
        start = estimator._raw_predict_init(np.zeros((1, data.width), FLOAT32))[0]
        return _boosted(estimator, data, x, trees, start)
    sums = sum_of_trees(x, trees, Mode.LEQ, estimator.estimators_.shape[1])
    answers = _linked(estimator, sums + _initial_margin(estimator, data))
    return answers.explained_by(data, sums, margins_of(sums)).unexplained()


def _histogram_tree(predictor: Any, features: Array, target: int) -> Tree:
    nodes = predictor.nodes
    _check_fields(nodes, _HISTOGRAM_NODE)
    sets = {}
    for node in np.flatnonzero(nodes["is_categorical"] & ~nodes["is_leaf"]).tolist():
        words = predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]]
        sets[node] = _members(words, nodes["missing_go_to_left"][node])
    return Tree(
        true_children=np.where(nodes["is_leaf"], LEAF, nodes["left"].astype(int)),
        false_children=nodes["right"].astype(int),
        features=features[nodes["feature_idx"]],
        thresholds=nodes["num_threshold"],
        missing_goes_true=nodes["missing_go_to_left"],
        values=nodes["value"][:, None],
        target=target,
        sets=sets,
        covers=nodes["count"].astype(float),
    )


@model("HistGradientBoostingClassifier HistGradientBoostingRegressor")
def _histogram_boosting(estimator: Any, data: Data) -> Answers:
    features, coded = np.arange(data.width), _with_codes(estimator, data)
    if estimator._preprocessor is not None:  # its trees count the categorical columns first
        features = np.argsort(~estimator.is_categorical_, kind="stable")
    trees = [
        _histogram_tree(predictor, features, target)
        for stage in estimator._predictors
        for target, predictor in enumerate(stage)
    ]
    note_training_dtype(coded, trees, cuts_at_values=False)
    x = exact_for_trees(coded, trees, FLOAT64).values(FLOAT64)
    return _boosted(estimator, data, x, trees, estimator._baseline_prediction.ravel())


def outlier_answers(margin: Value) -> Answers:
    """An outlier has a negative margin, and the label -1."""
    return Answers(prediction=second_if_above(np.array([1, -1]), -margin, 0), margin=margin)


@model("IsolationForest")
def _isolation(estimator: Any, data: Data) -> Answers:
    from sklearn.ensemble._iforest import _average_path_length

    lists = (estimator._decision_path_lengths, estimator._average_path_length_per_tree)
    trees = [
        tree_of(one, (depths + rest - 1.0)[:, None])
        for one, depths, rest in zip(estimator.estimators_, *lists, strict=True)
    ]
    if estimator._max_features != data.width:
        trees = list(map(renumbered, trees, estimator.estimators_features_))
    depths = sum_of_trees(features_for(data, trees), trees, Mode.LEQ, 1, data=data)
    usual = len(trees) * _average_path_length([estimator._max_samples])[0]
    exponent = depths / usual if usual else depths * 0 + 1
    answers = outlier_answers(-estimator.offset_ - np.exp(exponent * -np.log(2)))
    margins = margins_of(depths, 1 / len(trees))
    return answers.explained_by(
        data, depths, margins, tree_count=len(trees), meaning="mean path length"
    )
