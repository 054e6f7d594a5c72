"""One way of explaining a model: toward one of its outputs, in one kind of columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._explain.columns import Columns
from ortcy._explain.estimator import Estimator
from ortcy._explain.front import Front, Read
from ortcy._explain.heads import AffineHead, NonlinearHead
from ortcy._explain.members import Game, LinearMember, TreeMember
from ortcy._explain.outputs import Decision, output_names
from ortcy._explain.table import MOST_BYTES, Table, check_size, rows_in_piece
from ortcy.errors import InputError, ModelError

_MOST_FEATURES_PER_VALUE = 2  # of a result, up to which a whole batch's features are held


@dataclass(frozen=True, eq=False)
class Target:
    """What the values add up to.

    Attributes:
        head: Turns the estimators' margins into it. None, if it is the one estimator's margins.
        open_scores: For a head that is not affine, opens a session that gives those margins.
    """

    meaning: str
    decisions: list[Decision]
    estimators: list[Estimator]
    head: AffineHead | NonlinearHead | None = None
    open_scores: Callable[[], Read] | None = None

    @cached_property
    def names(self) -> list[str]:
        return output_names(self.meaning, self.decisions)


@dataclass(frozen=True, eq=False)
class Reference:
    """What a view needs of a background.

    Attributes:
        features: For each member, those of all rows, or their mean. None, without a background.
        scores: The members' margins for each row, if the head is not affine.
        games: The members' prepared kernels, once it has been used. All layouts share them.
    """

    features: Sequence[Array | None]
    scores: Array | None = None
    games: list[Game] = field(default_factory=list)

    def equals(self, other: "Reference") -> bool:
        pairs: Any = zip(self.features, other.features, strict=True)
        return all(np.array_equal(x, y, equal_nan=True) for x, y in pairs)


def _each(games: Sequence[Game], features: Sequence[Array]) -> list[Array]:
    return [game.contributions(x) for game, x in zip(games, features, strict=True)]


class View:
    """Its methods take the table that the model's last compiled steps read."""

    def __init__(
        self,
        target: Target,
        columns: Columns,
        members: list[TreeMember | LinearMember],
        front: Front,
    ) -> None:
        self.target, self.columns, self._members, self._front = target, columns, members, front
        self.shape = len(target.names), len(columns.names) + 1  # of one row's contributions
        self._unreferenced = Reference([None] * len(members))
        self._is_nonlinear = isinstance(target.head, NonlinearHead)
        self._margin_counts = [len(x.explained.margins) for x in target.estimators]
        self._feature_count = sum(map(front.width, target.estimators, self._selections))

    @property
    def _selections(self) -> list[Any]:
        return [member.selection for member in self._members]

    @cached_property
    def _features(self) -> Read:
        return self._front.features(self.target.estimators, self._selections)

    @cached_property
    def _scores(self) -> Read:
        assert self.target.open_scores is not None
        return self.target.open_scores()

    @property
    def _only_forest(self) -> TreeMember | None:
        """The member, if the values are those of one forest and have no head to pass."""
        member = self._members[0]
        return member if self.target.head is None and isinstance(member, TreeMember) else None

    @cached_property
    def _game_on_data(self) -> Game | None:
        """The path-dependent game of a bare forest, whose kernel reads dense data in place."""
        member = self._only_forest
        open_node = member and self._front.opener_on_data(self.target.estimators[0])
        return member.unselected_game(open_node) if member and open_node else None

    def reference(self, background: Table) -> Reference:
        keeps = [member.needs_rows or self._is_nonlinear for member in self._members]
        width = sum(x.width for x, keep in zip(self._selections, keeps, strict=True) if keep)
        check_size(background.row_count * width, "the background's features", "pass fewer rows")

        def read(rows: Any) -> list[Array]:
            pairs = zip(features := self._features(rows), keeps, strict=True)
            parts = [x if keep else x.sum(axis=0, keepdims=True, dtype=float) for x, keep in pairs]
            scores = self._scores(rows) if self._is_nonlinear else [features[0][:, :0]]
            return [*parts, *scores]

        pieces = [parts for _, parts in background.map(read, self._feature_count)]
        *features, scores = map(np.concatenate, zip(*pieces, strict=True))
        if not len(scores):
            raise InputError("the background has no rows")
        return Reference(
            [
                x if keep else x.sum(axis=0, keepdims=True) / len(scores)
                for x, keep in zip(features, keeps, strict=True)
            ],
            scores if self._is_nonlinear else None,
        )

    def _games(self, reference: Reference | None) -> list[Game]:
        reference = reference or self._unreferenced
        if not reference.games:
            pairs = zip(self._members, reference.features, strict=True)
            reference.games[:] = [member.game(rows) for member, rows in pairs]
        return reference.games

    def row_cost(self, reference: Reference | None, power: int = 1) -> int:
        """Return about how many values one row takes. The `power` of interactions is 2."""
        outputs, width = self.shape
        cost = self._feature_count + max(sum(self._margin_counts), outputs) * width**power
        if isinstance(head := self.target.head, NonlinearHead):
            count = 1 if reference is None or reference.scores is None else len(reference.scores)
            linear = (x.selection.width for x in self._members if not x.needs_rows)
            cost += count * (head.cost + max(linear, default=0))
        return int(cost)

    def rows_at_once(self, reference: Reference | None, power: int) -> int:
        """Return how many rows need not be split, if the caller keeps all their values anyway."""
        size = self.shape[0] * self.shape[1] ** power
        if self._only_forest and self._feature_count <= _MOST_FEATURES_PER_VALUE * size:
            return MOST_BYTES // (8 * max(size, self._feature_count))
        return rows_in_piece(self.row_cost(reference, power))

    def _combined(self, parts: list[Array]) -> Array:
        head = self.target.head
        return head.combine(parts) if isinstance(head, AffineHead) else parts[0]

    def contributions(self, rows: Any, reference: Reference | None) -> Array:
        """Return `[rows, outputs, columns + 1]`."""
        if reference is None and self._game_on_data and not hasattr(type(rows), "tocsr"):
            return self._game_on_data.contributions(rows)
        games, features = self._games(reference), self._features(rows)
        if self.target.head is None:
            return games[0].contributions(features[0])
        if not isinstance(head := self.target.head, NonlinearHead):
            return self._combined(_each(games, features))
        (scores,) = self._scores(rows)
        result = np.zeros((len(scores), *self.shape))
        if not len(scores):
            return result
        references = None if reference is None else reference.scores
        if is_path_dependent := references is None:
            values = np.concatenate(_each(games, features), axis=1)
            references = values[:1, :, -1]
        for output, slopes in enumerate(head.slopes(scores, references)):
            if is_path_dependent:
                result[:, output] = (values * slopes[:, 0, :, None]).sum(axis=1)
                continue
            by_member = np.split(slopes, np.cumsum(self._margin_counts[:-1]), axis=2)
            for game, x, weights in zip(games, features, by_member, strict=True):
                if weights.any():
                    result[:, output, :-1] += game.weighted(x, weights).sum(axis=1)
        result[..., -1] = head.bias(references)
        return result

    def check_interactions(self) -> None:
        if self._is_nonlinear:
            raise ModelError(
                f"this model has no interactions, for its {self.target.meaning} is not a weighted "
                "sum of its estimators' margins; give Predictor one of those estimators"
            )

    def interactions(self, rows: Any, reference: Reference | None) -> Array:
        """Return `[rows, outputs, columns + 1, columns + 1]`."""
        pairs = zip(self._games(reference), self._features(rows), strict=True)
        return self._combined([game.interactions(x) for game, x in pairs])
