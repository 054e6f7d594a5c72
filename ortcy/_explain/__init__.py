"""Contributions, reasons and leaves. Private: users call the methods of `Predictor`.

A model is read as three parts. Its *front* computes features, its *members* are sums of trees and
linear models over those, and its *head* turns their scores into an answer. Each member is explained
alone, and the head carries those values on. `explainer` finds the parts, and `view` runs them.
"""

import operator
from collections import deque
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._explain.explainer import OUTPUTS, Explainer, Subject
from ortcy._explain.pieces import Piece
from ortcy._explain.reasons import rankings, side_named
from ortcy._explain.table import Table, check_size
from ortcy._explain.view import Reference, View
from ortcy._inputs.layout import layout_of
from ortcy._ir.explained import Lineage
from ortcy._predict.stored import StoredModel
from ortcy._system.locks import new_lock
from ortcy.errors import InputError

_MOST_RECENT = 2  # backgrounds that stay prepared although the caller did not ask for it
_FEWER_ROWS = "explain fewer rows at a time, or ask for `reasons` or `importances`"


class Background:
    """Typical rows that one Predictor has prepared. `Predictor.prepare_background` makes it."""

    def __init__(self, owner: "Explanations", explainer: Explainer, table: Table) -> None:
        self._owner, self._explainer, self._table = owner, explainer, table
        self._references: dict[tuple[str, bool], Reference] = {}

    def _reference(self, output: str, by_column: bool) -> Reference:
        if (output, by_column) not in self._references:
            reference = self._explainer.view(output, by_column).reference(self._table)
            self._references.setdefault((output, by_column), reference)
        return self._references[output, by_column]

    def __repr__(self) -> str:
        return f"<ortcy background of {self._table.row_count:,} rows>"

    def __reduce__(self) -> Any:
        raise TypeError("a prepared background cannot be pickled; pickle its rows instead")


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
        self._recent: deque[tuple[Any, Reference]] = deque(maxlen=_MOST_RECENT)
        is_stored = isinstance(model, StoredModel)
        is_whole = is_stored or (model.compiled and not model.has_unknown_columns)
        self._stage = None if is_whole else model.last_stage()
        last = self._stage.compiled if self._stage else model
        known = (is_stored and model.export) or last.description
        self._columns = known.feature_names, known.feature_count  # of the last compiled steps
        lineage = self._stage.lineage if self._stage else Lineage.direct(*self._columns)
        self._subject = Subject(last.session, last.description, lineage, classes, predict)
        self._user_columns = self._stage.user_columns if self._stage else self._columns

    def _read(self, data: Any) -> tuple[Explainer, Any]:
        """Return the explainer for some data or for None, and the table that it reads."""
        if self._stage:
            *key, data = self._stage.to_explain(data)
        else:
            key = self._model.to_explain(data)
        with self._lock:
            if (key := tuple(key)) not in self._explainers:
                self._explainers[key] = Explainer(key[0], key[1], self._subject)
            return self._explainers[key], data

    @property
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

    def _pieces_of(
        self, batch: Any, reference: Reference | None, key: tuple[str, bool], power: int = 1
    ) -> Iterator[Piece]:
        if batch is None:
            raise InputError("there are no rows to explain, only None")
        explainer, data = self._read(batch)
        view, table = explainer.view(*key), Table(data, *self._columns)
        user = table if data is batch else Table(batch, *self._user_columns)
        method = view.contributions if power == 1 else view.interactions
        cost = view.row_cost(reference, power)
        for first, (values,) in table.map(lambda rows: [method(rows, reference)], cost):
            yield Piece(view, values, first, user, table, self._subject.lineage)

    def pieces(
        self, X: Any, background: Any, by_column: bool, output: str, power: int = 1
    ) -> Iterator[Piece]:
        """Explain a run of rows at a time. With a `power` of 2, the values are interactions."""
        self.view(*(key := (output, bool(by_column))))
        reference = self._reference(background, *key)
        return self._each_batch(X, lambda batch: self._pieces_of(batch, reference, key, power))

    def _gathered(self, X: Any, pieces: Iterator[Piece], size: int) -> Iterator[Piece]:
        """Pass pieces on for as long as their rows, of `size` values each, fit the limit."""
        count = 0
        if layout_of(X).kind != "stream":
            rows = Table(X, *self._user_columns).row_count
            check_size(rows * size, f"the values of {rows:,} rows", _FEWER_ROWS)
        for piece in pieces:
            count += len(piece.values)
            check_size(count * size, f"the values of {count:,} rows", _FEWER_ROWS)
            yield piece

    def values(
        self, X: Any, background: Any, by_column: bool, output: str, power: int = 1
    ) -> Array:
        """Return the contributions or the interactions of all rows."""
        outputs, width = self.view(output, by_column).shape
        pieces = self.pieces(X, background, by_column, output, power)
        batches: list[Array] = []
        for piece in self._gathered(X, pieces, outputs * width**power):
            rows, values = piece.table.row_count, piece.values
            if not piece.first:
                batches.append(
                    np.empty((rows, *values.shape[1:])) if len(values) < rows else values
                )
            if batches[-1] is not values:
                batches[-1][piece.first : piece.first + len(values)] = values
        result = batches[0] if len(batches) == 1 else np.concatenate(batches)
        return result[:, 0] if outputs == 1 else result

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
        reference = self._reference(background, output, True)

        def work(batch: Any) -> Iterator[Any]:
            predicted = labels(batch) if labels and toward is None else None
            for piece in self._pieces_of(batch, reference, (output, True)):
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
        pieces = self.pieces(X, background, by_column, output)
        explained = list(self._gathered(X, pieces, (view.shape[0] + 1) * view.shape[1]))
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
            explainer, table = self._read(batch)
            yield explainer.leaves(table)

        parts = list(self._each_batch(X, work))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)
