"""What the importers of gradient-boosting libraries have in common."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from ortcy._convert.answers import Answers
from ortcy._convert.data import Data
from ortcy._convert.net import concat
from ortcy._convert.trees import LEAF, Tree
from ortcy._dtypes import dtype_of
from ortcy.errors import ModelError


class Booster(Protocol):
    """A model that has been read, from a file or from its library's object."""

    library: str
    feature_count: int
    feature_names: list[str]  # empty if it was trained without

    def answer(self, data: Data) -> Answers:
        """`data` has its features: the user's columns, or the result of a pipeline's steps."""


def refuse_subclass(model: object, package: str, methods: Sequence[str]) -> None:
    """A subclass that predicts in its own way would be converted wrongly."""
    for kind in type(model).__mro__:
        if kind.__module__.partition(".")[0] == package:
            return
        if overridden := [name for name in methods if name in vars(kind)]:
            raise ModelError(
                f"{kind.__name__} overrides {overridden[0]}, which ortcy cannot follow"
            )


def split_features(trees: Sequence[Tree], *, by_sets: bool) -> list[int]:
    """The features that some branch tests against a set, or else against a threshold."""
    found = [np.empty(0, int)]
    for tree in trees:
        has_set = np.isin(np.arange(len(tree.features)), list(tree.sets))
        found.append(tree.features[(tree.true_children != LEAF) & (has_set == by_sets)])
    return list(np.unique(np.concatenate(found)).tolist())


def with_codes(data: Data, names: dict[int, list[Any]], last: list[float], element: int) -> Data:
    """Replaces categories by their codes. `last` has those for missing, other and unseen ones.

    Without an entry for them, unseen categories fail the run.
    """
    columns = [
        data.positions(index, own, takes_codes=True, refuses_unseen=len(last) < 3).pick(
            np.array([*range(len(own)), *last], dtype_of(element))
        )
        for index, own in names.items()
    ]
    return data.replaced(list(names), concat(columns)) if columns else data
