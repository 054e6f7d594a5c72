"""Finds columns that some steps would take, if the first of them has not recorded its own.

The guess shows at load that the steps compile. It serves no data: each layout is traced anew with
its own columns, since the user's code may do anything with one that it does not name.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ortcy._importers.errors import NeedsPython, OtherColumns

_MOST_TRIALS = 200
_WIDE = 64  # columns, so that code for arrays finds those that it picks
_FILLER = "unknown column "


@dataclass(frozen=True)
class Guess:
    count: int
    names: tuple[Any, ...] = ()
    is_vector: bool = False


def _corrected(guess: Guess, other: OtherColumns) -> Guess:
    if not guess.names:
        return Guess(guess.count + other.shortfall, is_vector=guess.is_vector)
    names = [x for x in guess.names if x not in other.surplus]
    fillers = [x for x in names if x.startswith(_FILLER)]
    names = [x for x in dict.fromkeys([*names, *other.lacking]) if x not in fillers]
    count = 0 if other.lacking else len(fillers) + other.shortfall
    names += [f"{_FILLER}{index}" for index in range(count)]
    rank = {name: index for index, name in enumerate(other.order)}
    names.sort(key=lambda name: rank.get(name, len(rank)))
    return Guess(len(names), tuple(names))


def guessed(attempt: Callable[[Guess], Any], first_step: Any) -> Guess:
    """Returns a guess for which `attempt` succeeds. It tries a frame, an array and a Series."""
    needs: list[NeedsPython] = []
    for guess in (Guess(1, (f"{_FILLER}0",)), Guess(_WIDE), Guess(1, is_vector=True)):
        tried: set[Guess] = set()
        while guess not in tried and guess.count > 0 and len(tried) < _MOST_TRIALS:
            tried.add(guess)
            try:
                attempt(guess)
                return guess
            except OtherColumns as other:
                guess = _corrected(guess, other)
            except NeedsPython as need:
                needs.append(need)
    reason = (
        f"its {type(first_step).__name__} does not record its columns; pass some rows as `sample`"
    )
    raise needs[0] if needs else NeedsPython(first_step, reason)
