"""Compares what ortcy answered with what was expected."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ortcy._cli.terminal import count, table
from ortcy._dtypes import Array


@dataclass(frozen=True)
class Tolerance:
    rtol: float
    atol: float

    def overridden(self, rtol: float | None, atol: float | None) -> "Tolerance":
        return Tolerance(self.rtol if rtol is None else rtol, self.atol if atol is None else atol)


@dataclass
class Comparison:
    """The tally for one output. `largest_difference` is over the values that are finite."""

    name: str
    values: int = 0
    mismatches: int = 0
    largest_difference: float = 0.0
    first_mismatch: str | None = None

    def add(
        self, got: Any, wanted: Any, tolerance: Tolerance, place: str = "", first_row: int = 0
    ) -> None:
        kinds = _kind(got), _kind(wanted)
        if kinds[0] != kinds[1]:
            self.values += 1
            self._fail(1, f"{place} is {kinds[0]}, and {kinds[1]} was expected")
        elif isinstance(wanted, list):
            for index, pair in enumerate(zip(got, wanted, strict=True)):
                self.add(pair[0], pair[1], tolerance, f"{place}[{index}]")
        elif isinstance(wanted, dict):
            got, wanted = _by_label(got), _by_label(wanted)
            ours, theirs = (np.array([side[key] for key in wanted]) for side in (got, wanted))
            self._add_arrays(ours, theirs, tolerance, place, list(wanted))
        elif wanted is not None:
            self._add_arrays(np.asarray(got), np.asarray(wanted), tolerance, place, (), first_row)

    def _add_arrays(
        self,
        got: Array,
        wanted: Array,
        tolerance: Tolerance,
        place: str,
        labels: Sequence[Any] = (),
        first_row: int = 0,
    ) -> None:
        if "float" in wanted.dtype.name or wanted.dtype.kind == "c":
            wide = complex if wanted.dtype.kind == "c" else float
            ours, theirs = got.astype(wide), wanted.astype(wide)
            with np.errstate(all="ignore"):
                agree = np.isclose(ours, theirs, tolerance.rtol, tolerance.atol, equal_nan=True)
                gaps = np.abs(ours - theirs)
            largest = np.max(gaps, where=np.isfinite(gaps), initial=self.largest_difference)
            self.largest_difference = float(largest)
        else:
            agree = got == wanted
        self.values += wanted.size
        if not np.all(agree):
            index = tuple(map(int, np.unravel_index(np.argmin(agree), wanted.shape)))
            position = [labels[index[0]], *index[1:]] if labels else list(index)
            if first_row:
                position[0] += first_row
            fault = f"{place}{position or ''} is {got[index]!s}"
            self._fail(int(np.sum(~agree)), f"{fault}, and {wanted[index]!s} was expected")

    def _fail(self, mismatches: int, fault: str) -> None:
        self.mismatches += mismatches
        self.first_mismatch = self.first_mismatch or self.name + fault


def _by_label(scores: dict[Any, Any]) -> dict[Any, Any]:
    """Decodes the labels, which are bytes in a map that was read from a file."""
    return {k.decode(errors="replace") if isinstance(k, bytes) else k: v for k, v in scores.items()}


def _kind(value: Any) -> str:
    """A value's type and shape, which must be equal before its contents are compared."""
    if value is None:
        return "empty"
    if isinstance(value, list):
        return f"a sequence of {len(value)}"
    if isinstance(value, dict):
        return f"a map of {sorted(_by_label(value))}"
    array = np.asarray(value)
    return f"{'string' if array.dtype.kind in 'OU' else array.dtype} {list(array.shape)}"


def agree(comparisons: list[Comparison]) -> bool:
    return not any(comparison.mismatches for comparison in comparisons)


def verdict(passed: bool, tolerance: Tolerance, peer: str) -> str:
    limits = f"(rtol {tolerance.rtol:g}, atol {tolerance.atol:g})"
    return f"{'passed' if passed else 'FAILED'} against {peer} {limits}"


def describe(comparisons: list[Comparison]) -> str:
    rows = [("output", "result", "largest difference", "")]
    for c in comparisons:
        result = f"{c.mismatches:,} of {c.values:,} differ" if c.mismatches else ""
        result = result or f"ok, {count(c.values, 'value')}"
        rows.append((c.name, result, f"{c.largest_difference:.2g}", c.first_mismatch or ""))
    return table(rows)
