"""Ranks the columns that push a row's answer in one direction."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._explain.outputs import Decision
from ortcy._explain.pieces import Piece
from ortcy.report import Reason

_NOISE = 1e-6  # beside a row's largest contribution, what rounding can make of a true 0
_BIAS_NOISE = 1e-12  # the same beside the bias, for a row whose contributions are all 0


@dataclass(frozen=True, eq=False)
class Ranking:
    """The reasons for one decision. `toward` has an entry for each row, and the rest one per rank.

    Where a row has fewer reasons, its columns and values are None and its contributions NaN.
    """

    toward: Array
    columns: Array
    values: Array
    contributions: Array

    def as_lists(self) -> Iterator[list[Reason]]:
        lists = (self.columns.tolist(), self.values.tolist(), self.contributions.tolist())
        for toward, *row in zip(self.toward.tolist(), *lists, strict=True):
            yield [
                Reason(column, value, contribution, toward)
                for column, value, contribution in zip(*row, strict=True)
                if column is not None
            ]


def side_named(decision: Decision, toward: Any) -> int:
    """Find a side by itself or by its text, which is all that a URL or a command line has."""
    sides = list(decision.sides)
    for index, side in enumerate(sides):
        spellings = {
            str(side),
            str(side).removesuffix(".0"),
            str(side).lower() * (type(side) is bool),
        }
        if np.ndim(toward) == 0 and (toward == side or (toward != "" and str(toward) in spellings)):
            return index
    raise ValueError(f"reasons cannot point toward {toward!r:.80}; choose one of {sides!r:.500}")


def _sides_taken(decision: Decision, piece: Piece, labels: Array | None) -> Array:
    """Return the side of each row's own answer. A number is higher or lower than its bias."""
    if decision.is_class and labels is not None:
        scores = [labels == side for side in decision.sides]
    else:
        totals = piece.values[..., : None if decision.is_class else -1].sum(axis=2)
        totals -= 0.5 * (decision.is_class and piece.view.target.meaning == "probability")
        scores = [totals[:, output] * sign for output, sign in decision.sides.values()]
    return np.asarray(np.argmax(scores, axis=0))


def _ranking(piece: Piece, decision: Decision, sides: Array, count: int) -> Ranking:
    outputs, signs = np.array(list(decision.sides.values()))[sides].T
    values = piece.values[np.arange(len(sides)), outputs, :-1]
    pushes = values * signs[:, None]
    order = np.argsort(-pushes, axis=1, kind="stable")[:, :count]
    biases = piece.values[np.arange(len(sides)), outputs, -1:]
    least = _NOISE * np.abs(values).max(axis=1, keepdims=True) + _BIAS_NOISE * np.abs(biases)
    is_reason = np.take_along_axis(pushes, order, 1) > least
    columns, cells = np.full((2, *order.shape), None, object)
    for column in np.unique(order[is_reason]).tolist():
        rows, ranks = np.nonzero(is_reason & (order == column))
        columns[rows, ranks] = piece.view.columns.names[column]
        cells[rows, ranks] = np.fromiter(piece.cells(column, rows), object, len(rows))
    contributions = np.where(is_reason, np.take_along_axis(values, order, 1), np.nan)
    return Ranking(np.array(list(decision.sides), object)[sides], columns, cells, contributions)


def rankings(piece: Piece, count: int, toward: Any, labels: Array | None) -> list[Ranking]:
    """Return a ranking for each decision. `labels` has the predicted ones of the whole batch."""
    rows, all_decisions, result = len(piece.values), piece.view.target.decisions, []
    for number, decision in enumerate(all_decisions):
        if toward is not None:
            sides = np.full(rows, side_named(decision, toward))
        else:
            predicted = None
            if labels is not None and decision.is_class:
                predicted = labels.reshape(-1, len(all_decisions))[
                    piece.first : piece.first + rows, number
                ]
            sides = _sides_taken(decision, piece, predicted)
        result.append(_ranking(piece, decision, sides, count))
    return result
