"""Makes tables of steps that treat each category, or each bin, of a column alike.

The step itself is asked about every category, a missing value and an unseen one, so its options
need not be understood. What it refuses, the program refuses too.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.cuts import exact_at_cuts
from ortcy._importers.data import Data, checked_categories
from ortcy._importers.packages.frames import Frame, joined
from ortcy._importers.sklearn.imputers import means_missing
from ortcy._ir.description import MISSING_TEXT, NONE_TEXT, OTHER_TEXT
from ortcy._ir.ops import FLOAT32, FLOAT64, TEXT, DType
from ortcy._ir.value import Value, encode, lookup, one_hot, searchsorted
from ortcy.errors import ModelError

_MOST_CELLS = 2**25
_UNSEEN_NUMBER = -(2**40) - 12345
_REFUSED = "the model has no answer for this value, which is missing or unlike those of training"


@dataclass(frozen=True)
class Question:
    """What to ask about one column.

    Attributes:
        usual: Values that the step must take.
        odd: Values that it may refuse. All questions to one step have equally many.
        outputs: The names of the step's columns that follow from this one.
    """

    usual: list[Any]
    odd: list[Any]
    outputs: list[Any]


@dataclass(frozen=True)
class Asker:
    """Calls `transform` on a frame like `frame`. Its result has the columns `outputs`.

    A column has `assumed_dtype` if the frame does not show which it has.
    """

    frame: Frame
    transform: Callable[[Any], Any]
    outputs: Sequence[Any]
    assumed_dtype: Any = None

    def _series(self, name: Any, cells: Array) -> Any:
        """Gives the cells the dtype of the user's column, which a step may depend on."""
        import pandas

        if (dtype := self.frame.dtype(name)) == TEXT:
            return pandas.Series(cells, dtype=object)
        values = [np.nan if cell is None else cell for cell in cells]
        series = pandas.Series(values, dtype=self.assumed_dtype if dtype is None else None)
        if str(dtype) == "category":
            return series.astype("category")
        is_text = str(dtype).startswith(("str", "large_string"))
        return series.astype(dtype) if is_text else series

    def _ask(self, cells: Mapping[Any, Sequence[Any]]) -> Any:
        import pandas

        rows = max(map(len, cells.values()))
        if rows * len(self.outputs) > _MOST_CELLS:
            raise ModelError("its table of categories would be too large")
        columns = dict.fromkeys(self.frame, np.ones(rows))
        for name, values in cells.items():
            columns[name] = self._series(name, np.resize(np.array(values, object), rows))
        result = self.transform(pandas.DataFrame(columns))
        result = result if hasattr(result, "iloc") else pandas.DataFrame(np.asarray(result))
        if len(result) != rows or len(set(self.outputs)) != result.shape[1]:
            raise ModelError("it gives other rows or columns than ortcy expects")
        return result.set_axis(list(self.outputs), axis=1)

    def _try(self, cells: Mapping[Any, Sequence[Any]]) -> Any:
        try:
            return self._ask(cells)
        except Exception:  # each package has errors of its own
            return None

    def _odd_answers(self, questions: Mapping[Any, Question], number: int) -> dict[Any, Any]:
        """Asks about one odd value in each column. The answer is None where it is refused."""
        # A usual value beside each keeps the column's dtype.
        odd = {name: [x.odd[number], x.usual[0]] for name, x in questions.items()}
        if (together := self._try(odd)) is not None or len(odd) == 1:
            return dict.fromkeys(odd, together)
        firsts = {name: question.usual[:1] for name, question in questions.items()}
        return {name: self._try(firsts | {name: cells}) for name, cells in odd.items()}

    def _answers(self, questions: Mapping[Any, Question]) -> dict[Any, tuple[Array, Array]]:
        answers, odd = self._try({name: x.usual + x.odd for name, x in questions.items()}), []
        if answers is None:
            answers = self._ask({name: question.usual for name, question in questions.items()})
            count = len(next(iter(questions.values())).odd)
            odd = [self._odd_answers(questions, number) for number in range(count)]
        tables = {}
        for name, question in questions.items():
            count = len(question.usual) + (0 if odd else len(question.odd))
            parts = [answers[question.outputs].iloc[:count]]
            # The row of a refused value only keeps its place.
            parts += [(answers if x[name] is None else x[name])[question.outputs][:1] for x in odd]
            are_taken = np.array([True] * count + [x[name] is not None for x in odd])
            tables[name] = np.vstack([part.to_numpy(object) for part in parts]), are_taken
        return tables

    def tables(self, questions: Mapping[Any, Question]) -> dict[Any, tuple[Array, Array]]:
        """Returns for each column a row of results for each value, and whether that is taken."""
        if not questions:
            return {}
        dtypes = [getattr(self.frame.dtype(name), "name", "") for name in questions]
        # Numbers are asked about in their own dtype, whichever the column has.
        key = tuple("number" if x.lower().startswith(("int", "float")) else x for x in dtypes)
        return self.frame.data.remember(("answers", key), lambda: self._answers(questions))


def _spelled(cells: list[Any]) -> list[str]:
    """Spells the integers in a column that also has text, such as bins beside "Rare"."""
    if not all(isinstance(x, str) or (isinstance(x, Real) and x % 1 == 0) for x in cells):
        raise ModelError("it puts text and other values than integers into one column")
    texts = [str(x if isinstance(x, str) else int(x)) for x in cells]
    if len(set(texts)) < len(set(cells)):
        raise ModelError("it puts a number and its text into one column")
    return texts


def _stored(entries: Array) -> Array:
    """Returns a table's entries as float64, or as text."""
    cells = entries.ravel().tolist()
    if not any(isinstance(cell, str) for cell in cells):
        return np.array([np.nan if means_missing(x) else x for x in cells], FLOAT64)
    texts = [NONE_TEXT if x is None else MISSING_TEXT if means_missing(x) else x for x in cells]
    return np.array(_spelled(texts), TEXT)


def _looked_up(column: Data, indices: Value, entries: Array, are_taken: Array) -> Data:
    table = _stored(entries).reshape(entries.shape)
    if table.dtype == TEXT:  # later steps would take a computed None for an unseen category
        are_taken = are_taken & (table != NONE_TEXT).all(axis=1)
    if not are_taken.all():
        column.require(lookup(indices, are_taken), _REFUSED)
    if not table.size:
        return column.select([])
    if table.dtype == TEXT:
        return column.derived(lookup(indices, table), rounding=0)
    is_finite, width = bool(np.isfinite(table[are_taken]).all()), table.shape[1]
    if width > 1 and np.isin(table, (0, 1)).all() and table.sum(axis=1).max() == 1:
        hot = (table @ np.arange(1, width + 1)).astype(np.int64) - 1
        result = one_hot(lookup(indices, hot), width)
    else:
        result = lookup(indices, table)
    return column.derived(result, is_finite=is_finite, rounding=0)


def by_category(
    asker: Asker, categories: Mapping[Any, Sequence[Any]], outputs: Mapping[Any, list[Any]]
) -> None:
    """Gives the asker's frame the step's result. All unseen categories must get the same answer."""
    frame, questions, keys = asker.frame, {}, {}
    for name, listed in categories.items():
        known = [x for x in dict.fromkeys(listed) if not means_missing(x)]
        is_spelled = frame[name].is_computed_text(0) and not frame[name].columns["is_verbatim"][0]
        keys[name] = checked_categories(
            _spelled(known) if is_spelled else known, frame[name].label(0)
        )
        if not known or _UNSEEN_NUMBER in keys[name]:
            raise ModelError(f"{frame[name].label(0)} has no categories, or unusual ones")
        unseen = OTHER_TEXT if isinstance(known[0], str) else _UNSEEN_NUMBER
        questions[name] = Question(known, [np.nan, None, unseen], outputs[name])
    results = []
    for name, (entries, are_taken) in (
        replace(asker, assumed_dtype=object).tables(questions).items()
    ):
        column, is_text = frame[name], isinstance(keys[name][0], str)
        column.needs_exact_values("an encoder looks for its categories in the result")
        column.note(0, categories=keys[name], refuses_unseen=not are_taken[-1])
        if not are_taken[-3:-1].any():
            column.note_refuses_missing()
        nan, none = (repr(entries[i].tolist()) if are_taken[i] else "" for i in (-3, -2))
        if nan != none and not is_text:  # the reader cannot tell them apart among numbers
            are_taken = np.r_[are_taken[:-3], False, are_taken[-2:]]
        elif nan != none:
            column.keeps_none(0)
        gaps = [MISSING_TEXT, NONE_TEXT] if is_text else [np.nan, np.inf]
        if not is_text:
            entries, are_taken = (
                np.concatenate([x[:-2], x[[-1, -1]]]) for x in (entries, are_taken)
            )
        indices = encode(column.values(TEXT if is_text else FLOAT64), [*keys[name], *gaps])
        results.append(_looked_up(column, indices, entries, are_taken))
    frame.drop(questions)
    names = [name for question in questions.values() for name in question.outputs]
    frame.put(names, joined(frame.data, results))
    frame.keep(asker.outputs)


def by_bin(asker: Asker, cuts: Mapping[Any, Any], dtype: DType = FLOAT64) -> None:
    """Gives the asker's frame the result of a step that compares finite values with some cuts.

    The values are first rounded to `dtype`. One that is on a cut goes with those below it, or else
    with those above it, and the step is asked which.
    """
    frame, questions, edges = asker.frame, {}, {}
    for name, listed in cuts.items():
        finite = np.unique([cut for cut in listed if np.isfinite(cut)] or [0.0])
        rounded = finite.astype(dtype)
        edges[name] = np.unique([rounded, np.nextafter(rounded, dtype.type(np.inf))])
        starts = edges[name].astype(FLOAT64).tolist()
        below = float(np.nextafter(edges[name][0], dtype.type(-np.inf)))
        questions[name] = Question(starts[:-1], [starts[-1], below], [name])
        frame[name].note_typical(0, finite)
    for name, (entries, are_taken) in asker.tables(questions).items():
        entries, are_taken = np.roll(entries, 1, axis=0), np.roll(are_taken, 1)
        is_new = np.r_[True, (entries[1:] != entries[:-1])[:, 0] | np.diff(are_taken)]
        starts = edges[name][is_new[1:]] if is_new[1:].any() else edges[name]
        is_new |= not is_new[1:].any()
        column = exact_at_cuts(frame[name], lambda x=starts: [x], dtype, "right")  # type: ignore[misc]
        x = column.finite_values(FLOAT32 if dtype == FLOAT32 else FLOAT64)
        indices = searchsorted([starts], x)
        frame[name] = _looked_up(column, indices, entries[is_new], are_taken[is_new])
