"""The columns of an explanation: the user's own columns, or the estimators' features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ortcy._dtypes import Array
from ortcy._explain.estimator import Estimator
from ortcy._ir.explained import Lineage
from ortcy.errors import ModelError

# Takes an estimator and one of its features, and lists the table's columns behind that feature.
SourcesOf = Callable[[Estimator, int], list[int]]
_MOST_TRACED, _MOST_IN_NAME = 256, 3  # features that are named after their columns, and columns


def _origins(estimator: Estimator) -> Array:
    explained = estimator.explained
    return np.array(explained.origins or range(explained.feature_count), np.int64)


def _feature_names(estimators: Sequence[Estimator], index: int, lineage: Lineage) -> list[str]:
    estimator, origins = estimators[index], _origins(estimators[index])
    if estimator.explained.names:
        return estimator.explained.names
    if estimator.knows_origins and np.array_equal(origins, np.arange(len(lineage.names))):
        return lineage.names
    are_alike = all(x.explained.origins == estimator.explained.origins for x in estimators)
    prefix = "" if are_alike else f"estimator{index}__"
    return [f"{prefix}feature{feature}" for feature in range(len(origins))]


@dataclass(frozen=True, eq=False)
class Columns:
    """Features of different estimators that have one name are added up in one column.

    Attributes:
        indices: For each estimator, the column that each of its features is added to.
        user_count: How many of the columns, from the first on, are the user's own.
        computed: For each of the rest, what lists the columns of the estimators' table behind it.
    """

    names: list[str]
    indices: list[Array]
    user_count: int
    computed: list[Callable[[], list[int]]]

    @classmethod
    def of_features(cls, estimators: Sequence[Estimator], lineage: Lineage) -> "Columns":
        names: list[str] = []
        indices: list[Array] = []
        index_of: dict[str, int] = {}
        for number, estimator in enumerate(estimators):
            labels, earlier = _feature_names(estimators, number, lineage), dict(index_of)
            indices.append(np.zeros(len(labels), np.int64))
            for feature in estimator.features.tolist():
                indices[-1][feature] = index = earlier.get(labels[feature], len(names))
                names += [labels[feature]] * (index == len(names))
                index_of[labels[feature]] = index
        return cls(names, indices, len(names) * (names == lineage.user_names), [])

    @classmethod
    def of_user(
        cls, estimators: Sequence[Estimator], lineage: Lineage, sources_of: SourcesOf
    ) -> "Columns":
        """A feature that is made of several columns stays by itself, after the user's."""
        if not all(estimator.knows_origins for estimator in estimators):
            raise ModelError(
                "this export does not show which column each of its estimator's features comes "
                "from; pass by_column=False, or give Predictor the trained pipeline"
            )
        user_names = set(lineage.user_names)
        index_of: dict[str, int] = {}
        computed: list[Callable[[], list[int]]] = []

        def column_for(name: str, sources: Callable[[], list[int]]) -> int:
            name = f"{name} (computed)" if name in user_names else name
            if name not in index_of:
                index_of[name] = len(lineage.user_names) + len(computed)
                computed.append(sources)
            return index_of[name]

        indices = []
        for number, estimator in enumerate(estimators):
            origins, features = _origins(estimator), estimator.features
            columns = np.array([*lineage.origins, -1])[origins]
            others = features[columns[features] < 0].tolist()
            names = _feature_names(estimators, number, lineage) if others else []
            for feature in others:
                if (origin := int(origins[feature])) >= 0:
                    columns[feature] = column_for(lineage.names[origin], partial(list, [origin]))
                    continue
                name, sources = names[feature], partial(sources_of, estimator, feature)
                is_traced = not estimator.explained.names and len(others) <= _MOST_TRACED
                if is_traced and 1 < len(behind := sources()) <= _MOST_IN_NAME:
                    name = " & ".join(lineage.names[index] for index in behind)
                columns[feature] = column_for(name, sources)
            indices.append(columns)
        return cls([*lineage.user_names, *index_of], indices, len(lineage.user_names), computed)
