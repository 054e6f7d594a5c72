"""Several values of one row, as a function of a row reads them or returns them."""

from functools import partial
from typing import Any

import numpy as np

from ortcy._importers.tracing import arithmetic, nullable, reductions
from ortcy._importers.tracing import columns as scalar
from ortcy._importers.tracing.indexing import get_item
from ortcy._importers.tracing.tables import Table, each_column
from ortcy._importers.tracing.trace import Intermediate, expect
from ortcy._ir.ops import BOOL, FLOAT64, INT64

_TESTS = {"isna": True, "isnull": True, "notna": False, "notnull": False}
_REDUCTIONS = ("sum", "mean", "max", "min", "any", "all")
NAMES = (*_TESTS, *_REDUCTIONS)


class RowPart(Intermediate):
    """Stands for a Series of some values of a row, which the code may test or reduce."""

    reason = "uses a whole row"

    def __init__(self, frame: Table, is_test: bool = False) -> None:
        self._frame, self._is_test = frame, is_test

    def __getattr__(self, name: str) -> Any:
        if name not in NAMES:
            raise AttributeError(name)
        return partial(self._tested if name in _TESTS else self._reduced, name)

    def __getitem__(self, key: Any) -> Table:
        expect(self._is_test and isinstance(key, str), self.reason)
        return Table(get_item(self._frame, key).columns, 1, [None])

    def _tested(self, name: str) -> "RowPart":
        gaps = each_column(self._frame, nullable.is_missing)
        if not _TESTS[name]:
            gaps = each_column(gaps, lambda x: arithmetic.apply("invert", [x], BOOL))
        return RowPart(gaps, is_test=True)

    def _reduced(self, name: str) -> Table:
        columns = self._frame.columns
        if not self._is_test:
            is_plain = name not in ("any", "all") and all(
                x.dtype in (INT64, FLOAT64) for x in columns
            )
            expect(is_plain, f"takes the {name} of unusual values of a row")
            # A row holds integers, floats or objects, as its other columns decide.
            numbers = [x.numbers() for x in columns]
            for column, x in zip(columns, numbers, strict=True) if name != "sum" else ():
                column.data.require(~np.isnan(x), f"the step's own code takes a {name} with a gap")
            columns = [
                scalar.computed(x, FLOAT64, [column], may_be_integer=column.is_whole)
                for column, x in zip(columns, numbers, strict=True)
            ]
        result = reductions.along_rows(name, self._frame.with_columns(columns), 1)
        return Table(result.columns, 1, [None])


class Results(Intermediate):
    """Stands for a Series of single values, which a function of a row may only return."""

    reason = "gives more than one value for each row"

    def __init__(self, data: Any, index: Any = None) -> None:
        is_plain = type(data) in (list, tuple) or (type(data) is dict and index is None)
        expect(is_plain, "makes a Series in an unusual way")
        if type(data) is not dict:
            labels = range(len(data)) if index is None else index
            expect(len(set(labels)) == len(data), "makes a Series in an unusual way")
            data = dict(zip(labels, data, strict=True))
        self._by_label: dict[Any, Any] = data
