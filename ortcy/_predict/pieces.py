"""Answers a batch in parts, and counts the rows of an error over the whole batch."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy.errors import InputError

Answer = Callable[[Any], list[Array]]


def answer_part(answer: Answer, part: Any, rows: Sequence[int]) -> list[Array]:
    """`rows` are the indices of the part's rows in the batch."""
    try:
        return answer(part)
    except InputError as error:
        if error.row is None or not 0 <= error.row < len(rows):
            raise
        moved = InputError(error.reason, row=rows[error.row], column=error.column)
        raise moved from error.__cause__


def _joined(parts: list[list[Array]]) -> list[Array]:
    return parts[0] if len(parts) == 1 else list(map(np.concatenate, zip(*parts, strict=True)))


def answer_in_pieces(answer: Answer, pieces: Iterable[Any]) -> list[Array]:
    """Answers consecutive pieces of a batch. If all are empty, the last gives the shape."""
    parts, first, piece = [], 0, None
    for piece in pieces:
        if len(piece):
            parts.append(answer_part(answer, piece, range(first, first + len(piece))))
        first += len(piece)
    return _joined(parts) if parts else answer(piece)


def answer_in_groups(
    answer_for: Callable[[Any], Answer], items: Sequence[Any], keys: Iterable[Hashable]
) -> list[Array]:
    """Answers the items that have the same key together, with `answer_for(key)`."""
    groups: dict[Hashable, list[int]] = {}
    for row, key in enumerate(keys):
        groups.setdefault(key, []).append(row)
    parts = [
        answer_part(answer_for(key), [items[row] for row in rows], rows)
        for key, rows in groups.items()
    ]
    order = np.argsort(np.concatenate(list(groups.values())))
    return [output[order] for output in _joined(parts)]
