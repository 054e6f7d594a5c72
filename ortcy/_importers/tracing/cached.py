"""A function of one column's values, which the reader calls once for each text that is new."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.dates import microseconds
from ortcy._ir.description import MISSING_TEXT, NONE_TEXT
from ortcy._values.casts import is_missing
from ortcy._values.faults import BadValue

_MOST_TEXTS, _MOST_CHARACTERS = 2**16, 2**22  # that one cache holds
_NUMBERS = (int, float, bool, np.integer, np.float64, np.bool_)
_NO_VALUE = "it has no value, and the model has no answer for that"


def is_gap(value: Any) -> bool:
    return value != value if isinstance(value, float) else is_missing(value)


@dataclass(frozen=True, eq=False)
class Operation:
    """What happens to each value of a Series.

    Attributes:
        on_series: Does it in pandas, to a Series of `dtype`. If None, `on_value` takes all values.
        on_value: Does the same far sooner, to a list or to text of printable ASCII. On other text,
            Python and Arrow disagree about letter case and regular expressions.
    """

    on_value: Callable[[Any], Any] | None
    on_series: Callable[[Any], Any] | None = None
    dtype: Any = None
    _for_gaps: dict[bool, Any] = field(default_factory=dict)  # by whether the gap is None

    def _ask_pandas(self, values: list[Any]) -> list[Any]:
        assert self.on_series is not None
        results: list[Any] = self.on_series(
            sys.modules["pandas"].Series(values, dtype=self.dtype)
        ).tolist()
        return results

    def _is_plain(self, value: Any) -> bool:
        is_ascii = type(value) is str and value.isascii() and value.isprintable()
        return self.on_value is not None and (is_ascii or type(value) is list)

    def one(self, value: Any) -> Any:
        if self.on_value is not None and (self.on_series is None or self._is_plain(value)):
            return self.on_value(value)
        if not is_gap(value):
            return self._ask_pandas([value])[0]
        if (value is None) not in self._for_gaps:
            self._for_gaps[value is None] = self._ask_pandas([value])[0]
        return self._for_gaps[value is None]

    def many(self, values: list[Any]) -> list[Any]:
        if self.on_value is not None:
            are_texts = set(map(type, values)) == {str}
            if self.on_series is None or (are_texts and self._is_plain("".join(values))):
                return list(map(self.on_value, values))
        is_hard = [
            self.on_series is not None and not (self._is_plain(x) or is_gap(x)) for x in values
        ]
        hard = [x for x, flag in zip(values, is_hard, strict=True) if flag]
        answers = iter(self._ask_pandas(hard) if hard else ())
        return [
            next(answers) if flag else self.one(x) for x, flag in zip(values, is_hard, strict=True)
        ]


def _as_text(result: Any) -> str:
    if isinstance(result, str):
        return str.__str__(result)
    if is_gap(result):
        return NONE_TEXT if result is None else MISSING_TEXT
    raise TypeError(f"it gives {result!r:.40}, and not text")


def _as_number(result: Any) -> float:
    if type(result) is float or (type(result) is int and abs(result) <= 2**52):
        return float(result)
    if is_gap(result):
        return np.nan
    if not isinstance(result, _NUMBERS) or isinstance(result, bool | np.bool_):
        raise TypeError(f"it gives {result!r:.40}, and not a number")
    if not isinstance(result, float) and abs(int(result)) > 2**52:
        raise OverflowError("it gives too large an integer")
    return float(result)


def _as_boolean(result: Any) -> float:
    if not isinstance(result, bool | np.bool_):
        raise TypeError(f"it gives {result!r:.40}, and neither True nor False")
    return float(result)


# By numpy's letter for the kind of result, and "T" for text: what makes it a program's value.
RESULTS: dict[str, Callable[[Any], Any]] = {
    "T": _as_text,
    "f": _as_number,
    "b": _as_boolean,
    "M": microseconds,
}


@dataclass(eq=False, repr=False)
class CachedFunction:
    """Some operations in turn. Whatever goes wrong raises BadValue, so that the library is asked.

    Attributes:
        kind: That of the result, as a key of RESULTS.
        takes_text: Whether the column must hold text. Otherwise it may hold numbers too.
        keeps_none: Whether the library finds None where the data has it, and not NaN.
        refuses_gaps: Whether a missing result is an error.
    """

    operations: Sequence[Operation]
    kind: str
    takes_text: bool = True
    keeps_none: bool = False
    refuses_gaps: bool = False
    _results: dict[str, Any] = field(default_factory=dict, init=False)
    _characters: int = field(default=0, init=False)

    def _admitted(self, value: Any) -> Any:
        if is_gap(value):
            gap = np.nan if self.takes_text else float("nan")  # which `is` tells apart
            return None if value is None and self.keeps_none else gap
        if isinstance(value, str):
            return str.__str__(value)
        if self.takes_text or not isinstance(value, _NUMBERS):
            raise BadValue(f"it holds the {type(value).__name__} {value!r:.40}, not text")
        return value.item() if isinstance(value, np.generic) else value

    def _finished(self, result: Any) -> Any:
        if self.refuses_gaps and is_gap(result):
            raise ValueError(_NO_VALUE)
        return RESULTS[self.kind](result)

    def _has_room(self, texts: int, characters: int) -> bool:
        """Empties the cache if it would grow too large. Then it still tells whether these fit."""
        self._characters += characters
        if len(self._results) + texts > _MOST_TEXTS or self._characters > _MOST_CHARACTERS:
            self._results, self._characters = {}, characters
        return texts <= _MOST_TEXTS and characters <= _MOST_CHARACTERS

    def result_for(self, value: Any) -> Any:
        """Returns what the last operation gives, as Python has it."""
        for operation in self.operations:
            value = operation.one(value)
        return value

    def one(self, value: Any) -> Any:
        is_text = type(value) is str
        if is_text and (result := self._results.get(value)) is not None:
            return result
        value = value if is_text else self._admitted(value)
        try:
            result = self._finished(self.result_for(value))
        except Exception as error:  # the user's code may raise anything
            cause = f"{type(error).__name__}: {error!s:.200}"
            raise BadValue(f"the model's own code fails on {value!r:.60} ({cause})") from None
        if is_text and self._has_room(1, len(value) + (len(result) if self.kind == "T" else 0)):
            self._results[value] = result
        return result

    def _learn(self, texts: list[str]) -> dict[str, Any]:
        """Asks pandas about all texts at once. If that fails, `one` will find the cause."""
        results: list[Any] = texts
        try:
            for operation in self.operations:
                results = operation.many(results)
            if self.kind != "T" or set(map(type, results)) != {str}:
                results = list(
                    map(self._finished if self.refuses_gaps else RESULTS[self.kind], results)
                )
        except Exception:
            return {}
        learned = dict(zip(texts, results, strict=True))
        size = sum(map(len, texts)) + (sum(map(len, results)) if self.kind == "T" else 0)
        if self._has_room(len(texts), size):
            self._results.update(learned)
        return learned

    def many(self, values: Array) -> Array:
        cells = list(values) if values.dtype.kind in "mM" else values.tolist()
        kinds = set(map(type, cells))
        # pandas would bring these to one dtype, and so show the function other values.
        if (
            not self.takes_text
            and len({float if x is type(None) else x for x in kinds} - {str}) > 1
        ):
            raise BadValue("it holds values of several types")
        texts: list[Any] = (
            cells if kinds == {str} else [x if type(x) is str else None for x in cells]
        )
        results = list(map(self._results.get, texts))
        if None in results:
            new = dict.fromkeys(
                x for x, result in zip(texts, results, strict=True) if result is None
            )
            new.pop(None, None)
            results = list(map(self._learn(list(new)).get, texts, results))
        for row in [i for i, x in enumerate(results) if x is None] if None in results else ():
            try:
                results[row] = self.one(cells[row])
            except BadValue as fault:
                raise BadValue(fault.reason, (row,)) from None
        return np.array(results, object if self.kind == "T" else float)


class IsBoolean:
    """Tells True and False from 1 and 0, which a program cannot."""

    takes_text = False

    def one(self, value: Any) -> float:
        return 1.0 if value is True or value is False or type(value) is np.bool_ else 0.0

    def many(self, values: Array) -> Array:
        if values.dtype != object:
            return np.full(len(values), float(values.dtype == bool))
        return np.array(list(map(self.one, values.tolist())), float)


class IsMissing:
    """Tests a column that nothing else reads, and whose type is therefore unknown."""

    takes_text = False

    def one(self, value: Any) -> float:
        try:
            return float(is_missing(value) or bool(value != value))
        except (TypeError, ValueError):
            raise BadValue(f"it holds {value!r:.40}, which is not a single value") from None

    def many(self, values: Array) -> Array:
        if values.dtype != object:
            return np.asarray(values != values, float)
        return np.array(list(map(self.one, values.tolist())), float)


IS_BOOLEAN, IS_MISSING = IsBoolean(), IsMissing()
