"""Carries the contributions to members' scores through a head, to the output that it computes."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from math import comb, prod

import numpy as np

from ortcy._dtypes import Array

Function = Callable[[Array], Array]  # from [rows, scores] to [rows, outputs]
_MOST_ENUMERATED = 4  # scores, up to which all their coalitions are tried
_LEAST_STEP = 1e-8  # beside a score's size; a smaller one would give a slope of rounding errors


class AffineHead:
    """Computes `scores @ weights + offsets`, which keeps Shapley values exact."""

    def __init__(self, weights: Array, offsets: Array) -> None:
        self._weights, self._offsets = weights, offsets

    @classmethod
    def of(cls, function: Function, score_count: int) -> "AffineHead":
        step = 2.0**60  # beside which the offsets vanish
        results = function(np.eye(score_count + 1, score_count) * step)
        return cls((results[:-1] - results[-1]) / step, results[-1])

    def combine(self, parts: Sequence[Array]) -> Array:
        """Each part is `[rows, scores, ...]`, and ends in the bias on each further axis."""
        rows, _, *shape = parts[0].shape
        result = np.zeros((rows, len(self._offsets), *shape))
        result.reshape(rows, len(self._offsets), prod(shape))[..., -1] = self._offsets
        by_score = [part[:, index] for part in parts for index in range(part.shape[1])]
        for score, output in np.argwhere(self._weights).tolist():
            result[:, output] += by_score[score] * self._weights[score, output]
        return result


def _steps(count: int) -> list[tuple[int, int, float]]:
    """List a player, the bits of a coalition that it joins, and that step's weight in its value."""
    if count <= _MOST_ENUMERATED:
        return [
            (player, before, 1 / count / comb(count - 1, before.bit_count()))
            for player in range(count)
            for before in range(2**count)
            if not before >> player & 1
        ]
    return [
        (player, before, 0.5)
        for order in (range(count), range(count)[::-1])
        for player, before in zip(
            order, accumulate((1 << x for x in order), initial=0), strict=False
        )
    ]


class NonlinearHead:
    """Says how to rescale each score's contributions, so that they add up to the output.

    The change of the output from a reference to a row is shared among the scores as their Shapley
    values. Each score's share is then divided among the columns in proportion to their
    contributions to that score.

    Attributes:
        cost: About how many values it holds for each pair of a row and a reference.
    """

    def __init__(self, function: Function, score_count: int, output_count: int) -> None:
        self._function, steps = function, _steps(score_count)
        coalitions = sorted({x for player, y, _ in steps for x in (y, y | 1 << player)})
        index_of = {coalition: index for index, coalition in enumerate(coalitions)}
        self._steps = [(x, index_of[y], index_of[y | 1 << x], weight) for x, y, weight in steps]
        self._is_known = np.array(
            [[x >> i & 1 for i in range(score_count)] for x in coalitions], bool
        )
        self.cost = len(coalitions) * (score_count + output_count) + score_count * output_count

    def bias(self, references: Array) -> Array:
        """Return each output's mean over some rows of scores."""
        return np.asarray(self._function(references).mean(axis=0))

    def slopes(self, scores: Array, references: Array) -> Array:
        """Return `[outputs, rows, references, scores]`: each score's share over its change."""
        ends = scores[:, None]
        sizes = np.maximum(np.abs(ends), np.abs(references).max(axis=0))
        least = _LEAST_STEP * np.where(sizes > 0, sizes, 1)
        starts = np.where(np.abs(ends - references) < least, ends - least, references)
        points = np.where(self._is_known[:, None, None], ends, starts)
        worths = self._function(points.reshape(-1, points.shape[-1]))
        worths = worths.T.reshape(worths.shape[1], *points.shape[:-1])
        shares = np.zeros((len(worths), *starts.shape))
        for score, before, after, weight in self._steps:
            shares[..., score] += (worths[:, after] - worths[:, before]) * weight
        return np.asarray(shares / (ends - starts))
