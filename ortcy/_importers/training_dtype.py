"""Tells from a booster's cuts whether the steps before it were fitted on float32.

Records and files have no dtypes, and get those of the training. A StandardScaler keeps no trace of
its own, but the values that it passed on became the booster's cuts.
"""

from collections.abc import Sequence

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.curves import Chains, tabulate
from ortcy._importers.cuts import cuts_of
from ortcy._importers.data import Data
from ortcy._importers.trees import Tree, trees_between
from ortcy._ir.ops import FLOAT32

_MOST_TREES, _MOST_CUTS = 32, 48
_BY_CHANCE = 1e-4  # the odds below which float64 training is ruled out


def _undecided(data: Data) -> dict[frozenset[int], list[int]]:
    """Groups the columns that come out of curves by the user's columns that decide their dtype."""
    groups: dict[frozenset[int], list[int]] = {}
    if data.inputs.sample is None and not data.inputs.has_library:
        for index in np.flatnonzero(data.columns["curve"]).tolist():
            if deciding := data.inputs.curves[data.columns["curve"][index]].source.precision:
                groups.setdefault(deciding, []).append(index)
    known = data.inputs.was_float32
    return {group: indices for group, indices in groups.items() if not known[list(group)].any()}


def _are_float32_results(data: Data, indices: list[int], cuts: Sequence[Array]) -> bool:
    """XGBoost cuts at values seen in training, and float32 arithmetic cannot give every float."""
    indices = sorted(indices, key=lambda index: -len(cuts[index]))[:8]
    seen = [cuts[index][:-1][:_MOST_CUTS].astype(FLOAT32) for index in indices]
    beside = [np.r_[np.nextafter(x, np.inf), np.nextafter(x, -np.inf)] for x in seen]
    chains = Chains([data.path(index, from_user=True) for index in indices], lambda _: True)
    wanted = [np.unique(np.r_[x, near]) for x, near in zip(seen, beside, strict=True)]
    chance = 1.0
    for x, near, (_, results) in zip(
        seen, beside, tabulate(chains, wanted, FLOAT32, "right"), strict=True
    ):
        if not np.isin(x, results).all():
            return False
        chance *= np.isin(near, results).mean() ** len(x) if len(x) else 1
    return chance < _BY_CHANCE


def _are_float32_midpoints(cuts: Array) -> bool:
    """Histogram boosting cuts halfway between two values, which takes only a few more bits."""
    bits = cuts[np.isfinite(cuts) & (cuts != 0)].view(np.int64)
    is_short, is_long = bits % 2**20 == 0, bits % 2**36 != 0
    return bool(is_long.sum() > 3 and is_short.mean() > 0.9)


def note_training_dtype(data: Data, trees: Sequence[Tree], *, cuts_at_values: bool) -> None:
    if groups := _undecided(data):
        cuts = cuts_of(trees_between(trees, 0, _MOST_TREES), data.width)
    for deciding, indices in groups.items():
        data.inputs.was_float32[list(deciding)] = (
            _are_float32_results(data, indices, cuts)
            if cuts_at_values
            else _are_float32_midpoints(np.concatenate([cuts[index] for index in indices]))
        )
