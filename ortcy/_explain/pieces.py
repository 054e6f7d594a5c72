"""The contributions of a run of rows, together with the data that they explain."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._explain.table import Table, python_values
from ortcy._explain.view import View
from ortcy._ir.explained import Lineage


@dataclass(frozen=True, eq=False)
class Piece:
    """Some consecutive rows of a batch, explained.

    Attributes:
        values: `[rows, outputs, columns + 1]`.
        first: The index of the first of these rows in the batch.
        batch: The user's data.
        table: What the model's last compiled steps read of that, which `lineage` describes.
    """

    view: View
    values: Array
    first: int
    batch: Table
    table: Table
    lineage: Lineage

    def cells(self, column: int, rows: Array) -> list[Any]:
        """Return the values that one of the explanation's columns has in some of these rows.

        A feature that is made of several columns gives a dict of those.
        """
        columns, rows = self.view.columns, rows + self.first
        if column < columns.user_count:
            return python_values(self.batch.cells(column, rows))
        sources = columns.computed[column - columns.user_count]() if columns.computed else []
        cells = [python_values(self._source_cells(source, rows)) for source in sources]
        if len(cells) < 2:
            return cells[0] if cells else [None] * len(rows)
        names = [self.lineage.names[source] for source in sources]
        return [dict(zip(names, row, strict=True)) for row in zip(*cells, strict=True)]

    def _source_cells(self, source: int, rows: Array) -> Array:
        """A result that keeps the name of a user's column has the value that the user gave."""
        origin, name = self.lineage.origins[source], self.lineage.names[source]
        if origin >= 0 and name == self.lineage.user_names[origin]:
            return self.batch.cells(origin, rows)
        column = None if self.lineage.user_names else self.batch.named(name)
        return column.cells(0, rows) if column else self.table.cells(source, rows)

    def matrix(self) -> Array:
        """Return all columns' values, with NaN where one is missing or is made of several."""
        rows, count = np.arange(len(self.values)), len(self.view.columns.names)
        matrix = np.full((len(rows), count), np.nan, object)
        for column in range(count):
            cells = self.cells(column, rows)
            matrix[:, column] = [np.nan if x is None or type(x) is dict else x for x in cells]
        is_numeric = all(isinstance(cell, int | float) for cell in matrix.flat)
        return matrix.astype(np.float64) if is_numeric else matrix
