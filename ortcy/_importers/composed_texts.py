"""Texts that traced code chooses or puts together, which a program never has to make.

A program only asks which of some keys a text is. That follows from the same question about its
parts: "Oslo_3" is a city joined to a number just where the city is "Oslo" and the number is 3.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ortcy._ir.description import MISSING_TEXT, NONE_TEXT
from ortcy._ir.ops import INT64, TEXT
from ortcy._ir.value import Value, constant, encode, in_order, lookup
from ortcy.errors import ModelError

_GAPS = [MISSING_TEXT, NONE_TEXT]
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,15}")
_FLOAT = re.compile(r"-?([0-9]+(\.[0-9]+)?(e[+-][0-9]+)?|inf)")
_MOST_SPLITS = 2**18


@dataclass(frozen=True, eq=False)
class Joined:
    """Two texts in a row, or a gap if either is one."""

    first: Value
    second: Value


@dataclass(frozen=True, eq=False)
class Spelled:
    """The decimal digits of a whole number, or what Python's `str` makes of a float."""

    number: Value
    is_float: bool = False

    def number_for(self, text: str) -> float | None:
        """Returns the number that is spelled in just this way, if any is."""
        if not self.is_float:
            return int(text) if _INTEGER.fullmatch(text) else None
        return float(text) if _FLOAT.fullmatch(text) and str(float(text)) == text else None


class _Encoder:
    def __init__(self, composed: Mapping[Value, Joined | Spelled], is_placeholder: Any) -> None:
        self._composed, self._is_placeholder = composed, is_placeholder
        self._indices: dict[Any, Value] = {}

    def is_computed(self, x: Value) -> bool:
        is_table = x.op == "lookup" and x.attributes["table"].ndim == 1
        is_constant = x.op == "constant" and not self._is_placeholder(x)
        return x.width == 1 and (x in self._composed or x.op == "where" or is_table or is_constant)

    def _may_be(self, x: Value, text: str) -> bool:
        if isinstance(recipe := self._composed.get(x), Joined):
            return bool(self._splits(recipe, text))
        if recipe is not None:
            return recipe.number_for(text) is not None
        if x.op == "where":
            return any(self._may_be(y, text) for y in x.arguments[1:])
        return not (x.op == "constant" and self.is_computed(x)) or x.attributes["values"][0] == text

    def _splits(self, recipe: Joined, text: str) -> list[tuple[str, str]]:
        pairs = ((text[:end], text[end:]) for end in range(len(text) + 1))
        return [
            (a, b)
            for a, b in pairs
            if self._may_be(recipe.second, b) and self._may_be(recipe.first, a)
        ]

    def _of_joined(self, recipe: Joined, index_of: dict[str, int], count: int) -> Any:
        if sum(map(len, index_of)) > _MOST_SPLITS:
            raise ModelError("a text that its own code joins has too many categories")
        texts = [text for text in index_of if text not in _GAPS]
        splits = {pair: index_of[text] for text in texts for pair in self._splits(recipe, text)}
        firsts, seconds = (
            {text: i for i, text in enumerate(dict.fromkeys([*_GAPS, *(x[side] for x in splits)]))}
            for side in (0, 1)
        )
        a, b = self.indices(recipe.first, list(firsts)), self.indices(recipe.second, list(seconds))
        width = len(seconds) + 1
        pairs = [firsts[first] * width + seconds[second] for first, second in splits]
        index = lookup(
            encode(a * width + b, pairs or [-1]), np.array([*splits.values(), count, count])
        )
        return np.where(np.minimum(a, b) < len(_GAPS), index_of.get(MISSING_TEXT, count), index)

    def _of_spelled(self, recipe: Spelled, index_of: dict[str, int], count: int) -> Any:
        pairs = ((recipe.number_for(key), i) for key, i in index_of.items() if key != "-0.0")
        numbers = {number: i for number, i in pairs if number is not None}
        x = recipe.number
        found = encode(x + 0.0, list(numbers) or [0.5])  # which makes 0 of -0
        index = lookup(found, np.array([*numbers.values(), count, count]))
        if not recipe.is_float:
            return index
        return np.where((x == 0) & (1 / x < 0), index_of.get("-0.0", count), index)

    def hashes(self, x: Value) -> Any:
        """Returns CatBoost's hashes, which are the same for an integer and for its digits."""
        recipe = self._composed.get(x)
        if isinstance(recipe, Spelled) and not recipe.is_float:
            return Value("hash", recipe.number.astype(INT64))
        return Value("hash", x)

    def _compute(self, x: Value, keys: Sequence[str]) -> Any:
        index_of = {key: index for index, key in reversed(list(enumerate(keys)))}
        if isinstance(recipe := self._composed.get(x), Joined):
            return self._of_joined(recipe, index_of, len(keys))
        if recipe is not None:
            return self._of_spelled(recipe, index_of, len(keys))
        if x.op == "where":
            return np.where(x.arguments[0], *(self.indices(y, keys) for y in x.arguments[1:]))
        texts = x.attributes["table" if x.op == "lookup" else "values"].tolist()
        table = np.array([index_of.get(text, len(keys)) for text in texts], INT64)
        return lookup(x.arguments[0], table) if x.op == "lookup" else constant(table, INT64)

    def indices(self, x: Value, keys: Sequence[str]) -> Value:
        """Returns what `encode(x, keys)` would."""
        if (key := (id(x), *keys)) not in self._indices:
            self._indices[key] = self._compute(x, keys) if self.is_computed(x) else encode(x, keys)
        return self._indices[key]


def parts_of(composed: Mapping[Value, Joined | Spelled]) -> list[Value]:
    parts = [x for recipe in composed.values() for x in vars(recipe).values()]
    return [x for x in parts if isinstance(x, Value)]


def encode_by_parts(
    roots: Sequence[Value], composed: Mapping[Value, Joined | Spelled], is_placeholder: Any
) -> None:
    """Rewrites each `encode` of a computed text. `composed` has the recipes of placeholders."""
    encoder = _Encoder(composed, is_placeholder)
    for value in in_order([*parts_of(composed), *roots]):
        is_text = value.op == "encode" and value.arguments[0].dtype == TEXT
        if is_text and encoder.is_computed(value.arguments[0]):
            value.become(encoder.indices(value.arguments[0], value.attributes["keys"].tolist()))
        elif value.op == "hash" and value.arguments[0] in composed:
            value.become(encoder.hashes(value.arguments[0]))
    for value in in_order(roots):
        if value.dtype != TEXT and any(x.dtype == TEXT for x in value.arguments):
            texts = in_order(value.arguments, lambda x: [y for y in x.arguments if y.dtype == TEXT])
            if any(x in composed for x in texts):
                raise ModelError("a step needs the very text that its own code puts together")
