"""Finds the columns that LightGBM's lists of category names belong to.

A file has one list for each category-typed column of the training frame, in their order, and does
not say which columns those were. An ordered one splits as a number, and a column of plain numbers
may have been declared categorical.
"""

from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.errors import NeedsSample
from ortcy.errors import ModelError


def _fewest_names(info: str) -> float:
    """How many names a column needs if its entry of `feature_infos` is about codes."""
    if info == "none":  # training found no use for the column
        return 0
    values = np.array(info.strip("[]").split(":"), float)
    are_codes = (values == np.floor(values)).all() and values.min() >= -1
    return values.max() + 1 if are_codes else np.inf


def _reachable(fits: Array, may_skip: Array) -> Array:
    """[j, i]: whether the first j columns can own just the first i lists."""
    reachable = np.zeros((len(fits) + 1, fits.shape[1] + 1), bool)
    reachable[0, 0] = True
    for column, fitting in enumerate(fits):
        reachable[column + 1] = reachable[column] & may_skip[column]
        reachable[column + 1, 1:] |= reachable[column, :-1] & fitting
    return reachable


def _choices(fits: Array, may_skip: Array) -> Array | None:
    """[j, i]: whether column j owns list i in some matching; its last entry, whether none."""
    before = _reachable(fits, may_skip)
    if not before[-1, -1]:
        return None
    after = _reachable(fits[::-1, ::-1], may_skip[::-1])[::-1, ::-1]
    owns = before[:-1, :-1] & fits & after[1:, 1:]
    return np.column_stack([owns, may_skip & (before[:-1] & after[1:]).any(axis=1)])


def _has_rival(lists: list[list[Any]], infos: list[str], owners: list[list[int]]) -> bool:
    """Whether a list of numbers may just as well belong to an ordered column with all its codes.

    The column that it was given to then held plain integers, each of which is its own category.
    """
    taken = {column for column, _ in owners}
    free = {info for column, info in enumerate(infos) if column not in taken}
    return any(
        not isinstance(names[0], str)
        and names != list(range(len(names)))
        and f"[0:{len(names) - 1}]" in free
        for names in (lists[index] for _, index in owners)
        if len(names) > 2
    )


def match_lists(
    lists: list[list[Any]], infos: list[str], declared: list[int]
) -> tuple[dict[int, list[Any]], list[int]]:
    """Each column's list, and the columns that may own a list but were of no use to training."""
    if len(lists) > len(infos) or len(lists) * len(infos) > 2**28:
        raise ModelError("it has more lists of categories than its features can own")
    is_unused = np.array(infos) == "none"
    is_categorical = np.array([not info.startswith("[") for info in infos]) & ~is_unused
    is_categorical[declared] = True
    fits = np.array(list(map(_fewest_names, infos)))[:, None] <= list(map(len, lists))
    anywhere = np.ones(len(infos), bool)
    # The likeliest first: the categorical features are the category-typed columns; they are among
    # them; they include them.
    for may_own, may_skip in (
        (is_categorical, ~is_categorical),
        (anywhere, ~is_categorical),
        (anywhere, anywhere),
    ):
        choices = _choices(fits & may_own[:, None], may_skip)
        if choices is None:
            continue
        is_sure = choices.sum(axis=1) == 1
        owners = np.argwhere(choices[:, :-1] & is_sure[:, None]).tolist()
        if (is_sure | is_unused).all() and not _has_rival(lists, infos, owners):
            return {column: lists[i] for column, i in owners}, np.flatnonzero(~is_sure).tolist()
        break
    raise NeedsSample(
        "it does not say which columns its lists of categories belong to; "
        "pass a sample, a pandas frame with the training frame's dtypes"
    )
