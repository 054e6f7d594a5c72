"""Encoders and discretisers, which are asked for their tables."""

from typing import Any

from ortcy._importers.packages.frames import Frame, changes_frame
from ortcy._importers.packages.tables import Asker, by_bin, by_category
from ortcy._ir.ops import FLOAT32


def _asker(step: Any, frame: Frame) -> Asker:
    return Asker(frame, step.transform, step.get_feature_names_out())


@changes_frame(
    "CountFrequencyEncoder DecisionTreeEncoder MeanEncoder OrdinalEncoder RareLabelEncoder "
    "WoEEncoder"
)
def _encoder(step: Any, frame: Frame) -> None:
    categories = {name: list(step.encoder_dict_[name]) for name in step.variables_}
    by_category(_asker(step, frame), categories, {name: [name] for name in categories})


@changes_frame("OneHotEncoder")
def _one_hot(step: Any, frame: Frame) -> None:
    categories = {name: step.encoder_dict_[name] for name in step.variables_}
    outputs = {name: [f"{name}_{x}" for x in listed] for name, listed in categories.items()}
    by_category(_asker(step, frame), categories, outputs)


@changes_frame("MatchCategories")
def _match(step: Any, frame: Frame) -> None:
    categories = {name: list(listed) for name, listed in step.category_dict_.items()}
    by_category(_asker(step, frame), categories, {name: [name] for name in categories})


@changes_frame(
    "ArbitraryDiscretiser EqualFrequencyDiscretiser EqualWidthDiscretiser GeometricWidthDiscretiser"
)
def _discretiser(step: Any, frame: Frame) -> None:
    by_bin(_asker(step, frame), step.binner_dict_)


@changes_frame("DecisionTreeDiscretiser")
def _tree_discretiser(step: Any, frame: Frame) -> None:
    if step.bin_output != "prediction":
        return _discretiser(step, frame)
    trees = {name: search.best_estimator_.tree_ for name, search in step.binner_dict_.items()}
    cuts = {name: tree.threshold[tree.children_left >= 0] for name, tree in trees.items()}
    by_bin(_asker(step, frame), cuts, FLOAT32)
