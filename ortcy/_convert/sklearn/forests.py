"""scikit-learn's trees, and its ensembles that are one sum of them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ortcy._convert.answers import Answers, classified, second_if_above
from ortcy._convert.booster import split_features
from ortcy._convert.data import Data
from ortcy._convert.net import DOUBLE, FLOAT, Tensor, concat
from ortcy._convert.sklearn.linear import by_margin
from ortcy._convert.sklearn.registry import NoImporter, answer, check, model, transform
from ortcy._convert.ties import leaning_for
from ortcy._convert.trees import (
    LEAF,
    MISSING_CATEGORY,
    Tree,
    add_trees,
    boosted_sums,
    exact_sums,
    explained_sums,
)
from ortcy._dtypes import Array
from ortcy._ir.explained import Explained
from ortcy._ir.forest import Mode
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
    places = np.flatnonzero(estimator.is_categorical_).tolist()
    _, encoder, _ = estimator._preprocessor.transformers_[0]
    codes = transform(encoder, data.select(places)).tensor(DOUBLE)
    return data.replaced(places, codes.replaced(codes.apply("IsNaN"), MISSING_CATEGORY))


def tree_of(
    estimator: Any, values: Array, features: Any = None, target: int = 0, takes_codes: bool = False
) -> Tree:
    """`values` has a row for each node. `features` has the columns that the tree was given."""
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
    own = np.maximum(tree.feature, 0)
    return Tree(
        true_children=tree.children_left,
        false_children=tree.children_right,
        features=own if features is None else np.asarray(features)[own],
        thresholds=tree.threshold,
        missing_goes_true=tree.missing_go_to_left,
        values=values,
        target=target,
        sets=sets,
        covers=tree.weighted_n_node_samples,
    )


def takes_missing(estimator: Any) -> bool:
    return bool(estimator.__sklearn_tags__().input_tags.allow_nan)


def guarded(result: Tensor, data: Data, trees: Sequence[Tree]) -> Tensor:
    """Fails the run where a column that the trees read is missing."""
    data.refuse_missing()
    if data.is_sparse or not (used := split_features(trees, by_sets=False)):
        return result
    return result.refusing(data.select(used).tensor(FLOAT))


def mean_of(data: Data, trees: Sequence[Tree]) -> tuple[Tensor, Explained | None]:
    x, width = data.tensor(FLOAT), trees[0].values.shape[1]
    if data.sums_exactly:
        return exact_sums(x, trees, Mode.LEQ, width) / len(trees), None
    sums = add_trees(x, trees, Mode.LEQ, width)
    return sums.cast(DOUBLE) / len(trees), explained_sums(x, sums, len(trees), 1 / len(trees))


def voted(classes: Any, data: Data, trees: Sequence[Tree]) -> Answers:
    """For trees whose leaves hold the share of each class."""
    if len(classes) != 2:
        mean, explained = mean_of(data, trees)
        return classified(classes, mean).explaining(data, explained)
    mean, explained = mean_of(data, [replace(tree, values=tree.values[:, 1:]) for tree in trees])
    if explained:
        explained = replace(explained, margins=[(0, -1 / len(trees), 1.0), *explained.margins])
    return classified(classes, mean).explaining(data, explained)


def several(outputs: Sequence[Answers]) -> Answers:
    """A classifier of several outputs."""
    kinds = {answers.prediction.element for answers in outputs}
    if len(kinds) > 1:
        raise ModelError("the classes of its outputs are of different types")
    probabilities = [answers.probabilities for answers in outputs if answers.probabilities]
    return Answers(
        prediction=concat([answers.prediction for answers in outputs]),
        probabilities=concat([p.cast(DOUBLE) for p in probabilities]) if probabilities else None,
        classes=np.concatenate([answers.classes for answers in outputs]),
        class_counts=[len(answers.classes) for answers in outputs],
        keeps_column=True,
    )


@model(f"{TREES} {_FORESTS}")
def _forest(estimator: Any, data: Data) -> Answers:
    members = getattr(estimator, "estimators_", [estimator])
    values = [one.tree_.value.reshape(one.tree_.node_count, -1) for one in members]
    trees = [tree_of(*pair, takes_codes=True) for pair in zip(members, values, strict=True)]
    data = _with_codes(estimator, data)
    if not takes_missing(estimator):
        data = data.mapped(guarded(data.tensor(FLOAT), data, trees))
    if not hasattr(estimator, "classes_"):
        mean, explained = mean_of(data, trees)
        return Answers(prediction=mean).explaining(data, explained)
    if estimator.n_outputs_ == 1:
        return voted(estimator.classes_, data, trees)
    mean, _ = mean_of(data, trees)
    step = mean.width // estimator.n_outputs_
    return several(
        [
            classified(classes, mean.take(index * step + np.arange(len(classes))))
            for index, classes in enumerate(estimator.classes_)
        ]
    )


def _linked(estimator: Any, margin: Tensor) -> Answers:
    link = type(estimator._loss.link).__name__
    if link in ("IdentityLink", "LogLink"):
        prediction = margin.apply("Exp") if link == "LogLink" else margin
        return Answers(prediction=prediction, margin=margin if link == "LogLink" else None)
    if link not in ("LogitLink", "HalfLogitLink", "MultinomialLogit"):
        raise NoImporter(f"ortcy does not know the {link} of its {type(estimator).__name__}")
    scaled = margin * 2 if link == "HalfLogitLink" else margin
    probabilities = scaled.apply("Softmax" if margin.width > 1 else "Sigmoid")
    return by_margin(estimator.classes_, margin, probabilities)


def _initial_margin(estimator: Any, data: Data) -> Tensor:
    """That of a GradientBoosting's own `init`."""
    answers = answer(estimator.init_, replace(data, is_shared=True))
    link = type(estimator._loss.link).__name__
    if answers.probabilities is None:
        return answers.prediction.cast(DOUBLE)
    least = np.finfo(np.float64).eps
    logarithms = answers.probabilities.apply("Max", least).apply("Min", 1 - least).apply("Log")
    if link == "MultinomialLogit":
        return logarithms - logarithms.reduce("ReduceMean")
    return (logarithms.take(1) - logarithms.take(0)) * (0.5 if link == "HalfLogitLink" else 1)


@model("GradientBoostingClassifier GradientBoostingRegressor")
def _boosting(estimator: Any, data: Data) -> Answers:
    trees = [
        tree_of(one, one.tree_.value[:, 0] * estimator.learning_rate, target=target)
        for stage in estimator.estimators_
        for target, one in enumerate(stage)
    ]
    is_constant = estimator.init is None or isinstance(estimator.init, str)
    start = estimator._raw_predict_init(np.zeros((1, data.width), "f4"))[0] if is_constant else 0
    width, exactly = estimator.estimators_.shape[1], data.sums_exactly
    margin, explained = boosted_sums(
        data.tensor(FLOAT), trees, Mode.LEQ, width, start, exactly=exactly
    )
    if not is_constant:
        margin, explained = margin + _initial_margin(estimator, data), None
    if not takes_missing(estimator):
        margin = guarded(margin, data, trees)
    return _linked(estimator, margin).explaining(data, explained)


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
    start, exactly = estimator._baseline_prediction.ravel(), data.sums_exactly
    x = leaning_for(coded, -1, trees).tensor(DOUBLE)
    margin, explained = boosted_sums(x, trees, Mode.LEQ, len(start), start, exactly=exactly)
    return _linked(estimator, margin).explaining(data, explained)


def outlier_answers(margin: Tensor) -> Answers:
    """An outlier has a negative margin, and the label -1."""
    return Answers(prediction=second_if_above(np.array([1, -1]), margin * -1, 0), margin=margin)


@model("IsolationForest")
def _isolation(estimator: Any, data: Data) -> Answers:
    from sklearn.ensemble._iforest import _average_path_length

    takes_some = estimator._max_features != data.width
    lists = (estimator._decision_path_lengths, estimator._average_path_length_per_tree)
    trees = [
        tree_of(one, (depths + rest - 1.0)[:, None], features if takes_some else None)
        for one, features, depths, rest in zip(
            estimator.estimators_, estimator.estimators_features_, *lists, strict=True
        )
    ]
    depth, _ = mean_of(data, trees)
    usual = _average_path_length([estimator._max_samples])[0]
    exponent = depth / usual if usual else depth * 0 + 1
    return outlier_answers(-estimator.offset_ - (exponent * -np.log(2)).apply("Exp"))
