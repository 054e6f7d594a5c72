"""The columns that a served model reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from ortcy._inputs.names import find_columns
from ortcy._serve.metrics import Findings
from ortcy.predictor import Predictor


@dataclass(frozen=True)
class Column:
    """A column's name or else its index, and its dtype and categories if those are known."""

    label: str | int
    index: int
    dtype: Any = None
    categories: Sequence[str | float] = ()
    may_be_missing: bool = True


def _columns_of(predictor: Predictor) -> list[Column]:
    model = getattr(predictor._model, "compiled", predictor._model)
    served = getattr(model, "served", None)
    if served is None or getattr(predictor._model, "has_unknown_columns", False):
        count = getattr(predictor, "n_features_in_", 0)
        labels = getattr(predictor, "feature_names_in_", range(count))
        return [Column(label, index) for index, label in enumerate(labels)]
    features, columns = served.features, []
    for position, index in enumerate(features.used):
        column, dtype = features.column(index), features.dtype(position)
        label, may_be_missing = features.label(index), not column.refuses_missing
        columns.append(Column(label, index, dtype, column.categories, may_be_missing))
    return columns


def _getter(keys: Sequence[Any]) -> Callable[[Any], tuple[Any, ...]]:
    return itemgetter(*keys) if len(keys) > 1 else lambda row: (row[keys[0]],)


class Columns:
    """Knows a model's columns, and looks for them in the rows of requests.

    Attributes:
        used: The columns that the model reads.
        names: Their names, or nothing if they go by position.
        count: The number of columns in training, or 0 if that is not known.
    """

    def __init__(self, predictor: Predictor) -> None:
        self.used, self.count = _columns_of(predictor), getattr(predictor, "n_features_in_", 0)
        self.names = [column.label for column in self.used if isinstance(column.label, str)]
        self._all_names = list(getattr(predictor, "feature_names_in_", ()))
        self._blank = dict.fromkeys(self.names)
        self._by_name = _getter(self.names)
        self._by_index = _getter([column.index for column in self.used])
        self._categories = [
            (position, {*column.categories, None})
            for position, column in enumerate(self.used)
            if column.categories
        ]

    def _matches(self, record: dict[str, Any]) -> dict[str, list[int]]:
        return find_columns(list(record), self.names, self._all_names)

    def completed(self, record: dict[str, Any]) -> dict[str, Any]:
        """Returns the record with None for each column that it lacks."""
        if record.keys() <= self._blank.keys():
            return self._blank | record
        matches = self._matches(record)
        return record | {name: None for name in self.names if name not in matches}

    def _values(self, row: Any) -> tuple[Any, ...]:
        """Returns a row's value for each used column, or nothing if it is no row of a table."""
        if type(row) is list:
            return self._by_index(row) if len(row) == self.count else ()
        if type(row) is not dict or not self.names:
            return ()
        try:
            return self._by_name(row)
        except KeyError:  # the client spells a name as it was before the library changed it
            keys, matches = list(row), self._matches(row)
            if len(matches) < len(self.names):
                return ()
            self._by_name = getter = _getter([keys[matches[name][0]] for name in self.names])
            return getter(row)

    def inspect(self, rows: list[Any]) -> Findings:
        """Counts the missing values and the unseen categories of rows that have been scored."""
        findings: Findings = {}
        if self.count > 1 and type(rows[0]) not in (list, dict):
            rows = [rows]
        for row in rows if self.used else ():
            if not (values := self._values(row)):
                continue
            position = -1
            for _ in range(values.count(None)):
                position = values.index(None, position + 1)
                key = "missing_values", self.used[position].label
                findings[key] = findings.get(key, 0) + 1
            for position, known in self._categories:
                value = values[position]
                # A column of text may take 7 for "7".
                if type(value) in (list, dict) or (value not in known and str(value) not in known):
                    key = "unseen_categories", self.used[position].label
                    findings[key] = findings.get(key, 0) + 1
        return findings
