"""Contributions, reasons and leaves. Private: users call the methods of `Predictor`.

A model is read as three parts. Its *front* computes features, its *members* are sums of trees and
linear models over those, and its *head* turns their scores into an answer. Each member is explained
alone, and the head carries those values on. `explainer` finds the parts, and `view` runs them.
"""

import operator
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._explain.explainer import OUTPUTS, Explainer, Subject
from ortcy._explain.pieces import Piece
from ortcy._explain.reasons import rankings, side_named
from ortcy._explain.table import Table, check_size, most_rows
from ortcy._explain.view import Reference, View
from ortcy._inputs.layout import layout_of
from ortcy._ir.explained import Lineage
from ortcy._predict.records import with_absent_keys
from ortcy._predict.stored import StoredModel
from ortcy._system.locks import new_lock
from ortcy.errors import InputError

_MOST_RECENT = 2  # backgrounds that stay prepared although the caller did not ask for it
_FEWER_ROWS = "explain fewer rows at a time, or ask for `reasons` or `importances`"

# A view's method, the reference to call it with, and the most rows that it takes in one piece.
_Shortcut = tuple[Callable[[Any, Reference | None], Array], Reference | None, int]


@contextmanager
def _naming_background() -> Iterator[None]:
    """Keep a fault in the background from being taken for one in the rows that are explained."""
    try:
        yield
    except InputError as error:
        if "background" in error.reason:
            raise
        row = "" if error.row is None else f"row {error.row} of "
        reason = f"in {row}the background, {error.reason}"
        raise InputError(reason, column=error.column) from error.__cause__


class Background:
    """Typical rows that one Predictor has prepared. `Predictor.prepare_background` makes it."""

    def __init__(self, owner: "Explanations", explainer: Explainer, table: Table) -> None:
        self._owner, self._explainer, self._table = owner, explainer, table
        self._references: dict[tuple[str, bool], Reference] = {}
        self._shortcuts: dict[Any, _Shortcut] = {}

    def _reference(self, output: str, by_column: bool) -> Reference:
        if (output, by_column) not in self._references:
            with _naming_background():
                reference = self._explainer.view(output, by_column).reference(self._table)
            self._references.setdefault((output, by_column), reference)
        return self._references[output, by_column]

    def __repr__(self) -> str:
        return f"<ortcy background of {self._table.row_count:,} rows>"

    def __reduce__(self) -> Any:
        raise TypeError("a prepared background cannot be pickled; pickle its rows instead")


@dataclass
class _Question:
    """What one call asks for.

    Attributes:
        power: 1 for contributions, and 2 for interactions.
        is_kept: Whether the caller holds the values of all rows at once.
    """

    output: str
    by_column: bool
    reference: Reference | None
    power: int = 1
    is_kept: bool = False
    row_count: int = 0

    def reserve(self, rows: int, view: View) -> None:
        """Count some more rows, and refuse them if all values together would pass the limit."""
        self.row_count += rows
        if self.is_kept:
            size = self.row_count * view.shape[0] * view.shape[1] ** self.power
            check_size(size, f"the values of {self.row_count:,} rows", _FEWER_ROWS)


def _whole(data: Any) -> Any:
    """Read all of a stream."""
    if layout_of(data).kind != "stream":
        return data
    from ortcy._stages.containers import collected

    return collected(data)


class Explanations:
    """Explains one Predictor's model, on data of any layout.

    Args:
        model: Its StoredModel or ObjectModel.
        classes: Its `classes_`, or None.
        predict: Gives its predictions.
    """

    def __init__(self, model: Any, classes: Any, predict: Callable[[Any], Any]) -> None:
        self._model, self._lock = model, new_lock()
        self._explainers: dict[Any, Explainer] = {}
        self._shortcuts: dict[Any, _Shortcut] = {}  # those without a background
        self._recent: deque[tuple[Any, Reference]] = deque(maxlen=_MOST_RECENT)
        is_stored = isinstance(model, StoredModel)
        self._stage = None if is_stored else model.last_stage()
        # A model that has its library may leave a row to that.
        self._compiled = None if is_stored or self._stage else model.compiled
        self._reads_records = not self._stage and bool(model.description.key_separator)
        last = self._stage.compiled if self._stage else model
        known = (is_stored and model.export) or last.description
        self._columns = known.feature_names, known.feature_count  # of the last compiled steps
        lineage = self._stage.lineage if self._stage else Lineage.direct(*self._columns)
        self._subject = Subject(last.session, last.description, lineage, classes, predict)
        self._user_columns = self._stage.user_columns if self._stage else self._columns

    def _read(self, data: Any, is_explained: bool = False) -> tuple[Explainer, Any]:
        """Return the explainer for some data or for None, and the table that it reads."""
        if self._stage:
            *key, data = self._stage.to_explain(data, is_explained)
        else:
            if self._reads_records:
                data = with_absent_keys(data, self._model.description) or data
            key = self._model.to_explain(data)
            if is_explained and self._compiled:
                self._compiled.check_explained(data)
        with self._lock:
            if (key := tuple(key)) not in self._explainers:
                self._explainers[key] = Explainer(key[0], key[1], self._subject)
            return self._explainers[key], data

    @cached_property
    def explainer(self) -> Explainer:
        """The one for data like the training rows."""
        return self._read(None)[0]

    def view(self, output: str = "margin", by_column: bool = True) -> View:
        if output not in OUTPUTS:
            raise ValueError(f"output must be one of {OUTPUTS}, not {output!r:.80}")
        return self.explainer.view(output, bool(by_column))

    def any_view(self, output: str = "margin") -> View:
        """Return a view in whichever columns the model shows."""
        return self.view(output, self.explainer.knows_columns)

    def _background(self, rows: Any) -> Background:
        with _naming_background():
            explainer, table = self._read(rows)
        return Background(self, explainer, Table(table, *self._columns))

    def prepare(self, rows: Any) -> Background:
        background = self._background(deepcopy(_whole(rows)))
        # The first call lays the trees out, and raises for a background that does not fit.
        key = "margin", self.explainer.knows_columns
        reference, (_, row) = background._reference(*key), next(background._table.pieces(1))
        background._explainer.view(*key).contributions(row, reference)
        return background

    def _reference(self, background: Any, output: str, by_column: bool) -> Reference | None:
        if background is None:
            return None
        if isinstance(background, Background):
            if background._owner is not self:
                raise InputError(
                    "another Predictor prepared this background; pass its rows instead"
                )
            return background._reference(output, by_column)
        key = output, by_column
        reference = self._background(_whole(background))._reference(*key)
        with self._lock:
            for entry in self._recent:
                if entry[0] == key and entry[1].equals(reference):
                    return entry[1]
            self._recent.append((key, reference))
        return reference

    def _each_batch(self, X: Any, work: Callable[[Any], Iterator[Any]]) -> Iterator[Any]:
        """Yield from `work` on the data, or on each frame of a stream."""
        if self._stage or layout_of(X).kind != "stream":  # a step in Python may work across rows
            yield from work(_whole(X))
            return
        first = 0
        for batch in self._model.dispatcher.pieces(X):
            try:
                yield from work(batch) if len(batch) or not first else ()
            except InputError as error:
                if error.row is None:
                    raise
                moved = InputError(error.reason, row=first + error.row, column=error.column)
                raise moved from error.__cause__
            first += len(batch)

    def _pieces_of(self, batch: Any, question: _Question) -> Iterator[Piece]:
        if batch is None:
            raise InputError("there are no rows to explain, only None")
        if self._stage and not (empty := Table(batch, *self._user_columns)).row_count:
            view = self.view(question.output, question.by_column)  # a step may need some rows
            values = np.empty((0, view.shape[0], *view.shape[1:] * question.power))
            yield Piece(view, values, 0, empty, empty, self._subject.lineage)
            return
        explainer, data = self._read(batch, is_explained=True)
        view = explainer.view(question.output, question.by_column)
        table, reference = Table(data, *self._columns), question.reference
        user = table if data is batch else Table(batch, *self._user_columns)
        question.reserve(table.row_count, view)
        method = view.contributions if question.power == 1 else view.interactions
        cost = view.row_cost(reference, question.power)
        for first, (values,) in table.map(lambda rows: [method(rows, reference)], cost):
            yield Piece(view, values, first, user, table, self._subject.lineage)

    def _question(self, background: Any, by_column: bool, output: str, **rest: Any) -> _Question:
        self.view(output, by_column := bool(by_column))
        return _Question(output, by_column, self._reference(background, output, by_column), **rest)

    def pieces(
        self, X: Any, background: Any, by_column: bool, output: str, **rest: Any
    ) -> Iterator[Piece]:
        """Explain a run of rows at a time. `rest` has further fields of the question."""
        question = self._question(background, by_column, output, **rest)
        return self._each_batch(X, partial(self._pieces_of, question=question))

    def values(
        self, X: Any, background: Any, by_column: bool, output: str, power: int = 1
    ) -> Array:
        """Return the contributions or the interactions of all rows."""
        result = self._in_one_piece(X, background, by_column, output, power)
        if result is None:
            result = self._in_pieces(X, background, by_column, output, power)
        return result[:, 0] if result.shape[1] == 1 else result

    def _in_one_piece(
        self, X: Any, background: Any, by_column: bool, output: str, power: int
    ) -> Array | None:
        """Fast path: pieces take longer to set up than a small model takes to explain a row."""
        is_prepared = type(background) is Background and background._owner is self
        if self._stage or self._reads_records or not (background is None or is_prepared):
            return None
        if (rows := most_rows(X)) is None:
            return None
        shortcuts = background._shortcuts if is_prepared else self._shortcuts
        key = self._model.to_explain(X), not by_column, str(output), power
        if (shortcut := shortcuts.get(key)) is None:
            question = self._question(background, by_column, output)
            view, reference = self._read(X)[0].view(output, question.by_column), question.reference
            chosen = view.contributions if power == 1 else view.interactions
            shortcut = shortcuts[key] = chosen, reference, view.rows_at_once(reference, power)
        method, reference, limit = shortcut
        if rows > limit:
            return None
        if self._compiled:
            self._compiled.check_explained(X)
        return method(X, reference)

    def _in_pieces(
        self, X: Any, background: Any, by_column: bool, output: str, power: int
    ) -> Array:
        batches: list[Array] = []
        for piece in self.pieces(X, background, by_column, output, power=power, is_kept=True):
            rows, values = piece.table.row_count, piece.values
            if not piece.first:
                is_whole = len(values) >= rows
                batches.append(values if is_whole else np.empty((rows, *values.shape[1:])))
            if batches[-1] is not values:
                batches[-1][piece.first : piece.first + len(values)] = values
        return batches[0] if len(batches) == 1 else np.concatenate(batches)

    def check_reasons(self, toward: Any, output: str) -> None:
        """Raise unless the model has such reasons."""
        for decision in self.view(output).target.decisions:
            if toward is not None:
                side_named(decision, toward)

    def reasons(
        self, X: Any, count: int, toward: Any, background: Any, output: str, labels: Any
    ) -> list[Any]:
        """`labels` is a function that gives a batch's predicted labels, or None if it has none."""
        if operator.index(count) < 1:
            raise ValueError(f"count must be at least 1, not {count}")
        self.check_reasons(toward, output)
        question = self._question(background, True, output)

        def work(batch: Any) -> Iterator[Any]:
            predicted = labels(batch) if labels and toward is None else None
            for piece in self._pieces_of(batch, question):
                by_decision = [x.as_lists() for x in rankings(piece, count, toward, predicted)]
                is_one = len(by_decision) == 1
                yield from by_decision[0] if is_one else map(list, zip(*by_decision, strict=True))

        return list(self._each_batch(X, work))

    def importances(
        self, X: Any, background: Any, by_column: bool, output: str
    ) -> dict[str, float]:
        names = self.view(output, by_column).columns.names
        totals, count = np.zeros(len(names)), 0
        for piece in self.pieces(X, background, by_column, output):
            totals += np.abs(piece.values[..., :-1]).mean(axis=1).sum(axis=0)
            count += len(piece.values)
        if not count:
            raise InputError("importances need at least one row")
        return {names[i]: float(totals[i] / count) for i in np.argsort(-totals, kind="stable")}

    def for_shap(self, X: Any, background: Any, by_column: bool, output: str) -> dict[str, Any]:
        """Return the arguments of a `shap.Explanation`."""
        view = self.view(output, by_column)
        explained = list(self.pieces(X, background, by_column, output, is_kept=True))
        values = np.concatenate([piece.values for piece in explained]).transpose(0, 2, 1)
        names, has_data = view.target.names, by_column or view.columns.user_count
        values = values[..., 0] if len(names) == 1 else values
        return {
            "values": values[:, :-1],
            "base_values": values[:, -1],
            "data": np.concatenate([piece.matrix() for piece in explained]) if has_data else None,
            "feature_names": list(view.columns.names),
            "output_names": list(names) if len(names) > 1 else None,
        }

    def leaves(self, X: Any) -> Array:
        def work(batch: Any) -> Iterator[Array]:
            explainer, table = self._read(batch, is_explained=True)
            yield explainer.leaves(table)

        parts = list(self._each_batch(X, work))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)
