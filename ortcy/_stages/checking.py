"""Compares a compiled program with the library, on the same rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.data import Data
from ortcy._importers.errors import NeedsPython
from ortcy._ir.ops import FLOAT32, FLOAT64
from ortcy._ir.program import Output, Program
from ortcy._ir.value import concat
from ortcy._stages.containers import is_pandas, row_count, rows_of
from ortcy._stages.library import as_array
from ortcy.errors import InputError

# Of the answers' spread, and of their size, which no error can be told from rounding within.
TOLERANCE = 1e-5
_ROUNDING = {FLOAT32: 2e-6, FLOAT64: 1e-12}
_MOST_WATCHED_COLUMNS = 512  # of each step
_MOST_RUNS = 64  # in the search for the rows that a program takes


def rows_in(table: Any) -> int:
    return row_count(next(iter(table.values())) if isinstance(table, Mapping) else table)


def _part(table: Any, rows: slice) -> Any:
    if isinstance(table, Mapping):  # of columns
        return {name: column[rows] for name, column in table.items()}
    return rows_of(table, rows)


def answers_where_taken(run: Callable[[Any], list[Any]], table: Any) -> tuple[Array, list[Array]]:
    """Returns the indices of rows that a program does not refuse, and its outputs for those."""
    count = rows_in(table)
    spans, rows, parts = [(0, count)], list[int](), []
    for _ in range(_MOST_RUNS):
        if not spans:
            break
        start, end = spans.pop()
        try:
            parts.append(run(table if end - start == count else _part(table, slice(start, end))))
            rows += range(start, end)
        except InputError as error:
            if error.row is not None:
                refused = start + error.row
                spans += [(a, b) for a, b in ((refused + 1, end), (start, refused)) if a < b]
    return np.array(rows, int), [np.concatenate(x) for x in zip(*parts, strict=True)]


def differing_rows(ours: Array, theirs: Array, tolerance: float | Array) -> Array:
    """The arrays have a row axis and the same shape."""
    if ours.dtype.kind == "f" and theirs.dtype.kind in "biuf":
        with np.errstate(invalid="ignore"):
            is_near = (np.abs(ours - theirs.astype(FLOAT64)) <= tolerance) | (ours == theirs)
        differs = ~(is_near | (np.isnan(ours) & np.isnan(theirs)))
    else:
        differs = ours != theirs
    return np.asarray(differs.any(axis=tuple(range(1, differs.ndim))))


def is_tie(scores: Array) -> Array:
    """Whether a row's label hangs on less than the tolerance."""
    scores = scores.reshape(len(scores), -1)
    scores = np.hstack([scores, -scores]) if scores.shape[1] == 1 else scores
    second, first = np.sort(scores, axis=1)[:, -2:].T
    with np.errstate(invalid="ignore"):
        return np.asarray(first - second <= 2 * TOLERANCE * np.maximum(np.abs(first), 1))


def _tolerance(theirs: Array, dtype: Any, least_spread: float = 0) -> float:
    if theirs.dtype.kind not in "biuf" or not np.isfinite(theirs).any():
        return 0
    finite = theirs[np.isfinite(theirs)].astype(FLOAT64)
    return float(
        TOLERANCE * max(np.ptp(finite), least_spread) + _ROUNDING[dtype] * np.abs(finite).max()
    )


def _joined(answer: Any) -> Array:
    answer = as_array(answer)
    return np.hstack(answer) if isinstance(answer, list) else np.asarray(answer)


class Checker:
    """Compares the answers of one model. It remembers their spread, which one row does not show."""

    def __init__(self) -> None:
        self._spreads: dict[str, float] = {"predict_proba": 1}

    def note_spread(self, method: str, answer: Any) -> None:
        spread = _tolerance(_joined(answer), FLOAT64) / TOLERANCE
        self._spreads[method] = max(self._spreads.get(method, 0), spread)

    def difference(
        self,
        program: Program,
        ours: dict[str, Any],
        theirs: dict[str, Any],
        rows: Array,
        count: int,
    ) -> str:
        """Describes the first difference between the answers of each method, if there is one.

        `ours` has only the `rows` that the program has taken, of the `count` that `theirs` has.
        """
        has_floats = any(
            value.dtype == FLOAT32 and value.op not in ("input", "cast", "concat", "one_hot")
            for value in program.values()
        )
        ties = None
        for method in sorted(theirs, reverse=True, key=lambda name: name != "predict"):
            mine, expected = ours[method], _joined(theirs[method])
            if len(rows) < count == len(expected):
                expected = expected[rows]
            if mine.size != expected.size:
                return f"its {method} has the shape {expected.shape}, and ours {mine.shape}"
            expected = expected.reshape(mine.shape)
            dtype = FLOAT32 if has_floats or expected.dtype == FLOAT32 else FLOAT64
            tolerance = _tolerance(expected, dtype, self._spreads.get(method, 0))
            self.note_spread(method, expected)
            differs = differing_rows(mine, expected, tolerance)
            if method in ("predict_proba", "decision_function"):
                ties = is_tie(expected) | (False if ties is None else ties)
            elif ties is not None and program.description.classes:
                differs &= ~ties
            if differs.any():
                row = int(np.argmax(differs))
                return (
                    f"{method} differs on {differs.sum():,} of {len(differs):,} rows. "
                    f"For row {rows[row]} the library gives {expected[[row]].tolist()[0]!r:.200}, "
                    f"and the compiled model {mine[[row]].tolist()[0]!r:.200}"
                )
        return ""


def _watched(result: Data) -> Array:
    """Returns the indices of the columns that some step has computed as numbers."""
    numeric = [i for i, (part, _) in enumerate(result.parts) if part.dtype.kind != "O"]
    is_watched = np.isin(result.columns["part"], numeric) & ~result.columns["is_date"]
    return np.flatnonzero(is_watched)[:_MOST_WATCHED_COLUMNS]


def watching(program: Program, observations: Sequence[tuple[Any, Data]]) -> Program | None:
    """Returns a program whose one output has the results of all steps, side by side."""
    parts = [result.select(_watched(result)) for _, result in observations]
    values = [part.values(FLOAT64) for part in parts if part.width]
    if not values:
        return None
    outputs = [Output("ortcy/steps", concat(values))]
    return replace(program, outputs=outputs, checks=[], explained=None, estimator=None)


def _expected(result: Data, indices: Array) -> Array:
    table = result.probe
    if hasattr(table, "tocsr"):
        return np.asarray(table.tocsr()[:, indices].toarray(), FLOAT64)
    if is_pandas(table) and table.ndim == 2:
        return np.asarray(table.iloc[:, indices].to_numpy(FLOAT64, na_value=np.nan))
    matrix = np.asarray(table)
    return matrix.reshape(len(matrix), -1)[:, indices].astype(FLOAT64)


def check_each_step(
    ours: Array, rows: Array, observations: Sequence[tuple[Any, Data]], needs_bits: bool
) -> None:
    """Raises NeedsPython for the first step whose result differs.

    Args:
        ours: The output of the program that `watching` made.
        rows: The indices of the probe's rows that it is for.
        observations: Each step, and its result with the library's as the probe.
        needs_bits: Whether a column that is taken to have the library's bits must have them.
    """
    first = 0
    for step, result in observations:
        if not len(indices := _watched(result)):
            continue
        mine, expected = ours[:, first : first + len(indices)], _expected(result, indices)[rows]
        first += len(indices)
        is_strict = needs_bits & ~result.is_rounded[indices]
        tolerance = np.where(is_strict, 0, 10 * _tolerance(expected, FLOAT32))
        if (differs := differing_rows(mine, expected, tolerance)).any():
            raise NeedsPython(
                step,
                f"the compiled {type(step).__name__} differs from the library's on "
                f"{differs.sum():,} of {len(differs):,} rows",
            )
