"""Calls of the fitted estimators that a traced step holds. Their own importers compile them."""

from dataclasses import replace
from typing import Any

import numpy as np

from ortcy._importers.data import Data
from ortcy._importers.tracing.columns import Column
from ortcy._importers.tracing.stand_ins import Opaque, call
from ortcy._importers.tracing.tables import Table
from ortcy._importers.tracing.trace import current, expect
from ortcy._ir.ops import FLOAT32, REALS
from ortcy._ir.value import Value, in_order

METHODS = ("transform", "predict", "predict_proba")
_MOST_COLUMNS = 256


def is_estimator(value: Any) -> bool:
    return any(kind.__module__ == "sklearn.base" for kind in type(value).__mro__)


def _imported(estimator: Any, method: str, data: Data) -> tuple[Value, int]:
    """Returns a method's result, and its number of dimensions."""
    from ortcy._importers.sklearn.registry import answer, transform

    if method == "transform":
        result = transform(estimator, data)
        expect(not result.is_sparse, "computes with a sparse matrix")
        return result.as_passed_on().compute(), 2
    answers = answer(estimator, data)
    if method == "predict":
        expect(not len(answers.classes), "computes with a classifier's labels")
        is_vector = answers.prediction.width == 1 and not answers.keeps_column
        return answers.prediction, 1 if is_vector else 2
    expect(answers.probabilities is not None, "asks for probabilities that ortcy lacks")
    assert answers.probabilities is not None
    return answers.probabilities, 2


def _result(estimator: Any, method: str, table: Table) -> Table:
    data = replace(current.get().data.as_passed_on(), is_shared=True)
    expect(table.is_argument, f"gives its {type(estimator).__name__} other data than it got itself")
    value, ndim = _imported(estimator, method, data)
    dtype = value.dtype
    if data.probe is not None:
        real = getattr(estimator, method)(data.probe.copy())
        expect(type(real) is np.ndarray and real.ndim == ndim, f"gets no plain array of `{method}`")
        dtype = real.dtype
    expect(dtype in REALS, f"gets {dtype} of `{method}`")
    expect(value.width <= _MOST_COLUMNS, f"gets more than {_MOST_COLUMNS} columns of `{method}`")
    sources = frozenset(range(data.width))
    # A result in float64 may still have passed through float32.
    is_coarse = method != "transform" or any(
        x.dtype == FLOAT32 and x.op not in ("input", "constant", "one_hot")
        for x in in_order([value])
    )
    column = Column(dtype, None, sources, is_exact=False, is_coarse=is_coarse)
    columns = [replace(column, value=value[:, i].astype(dtype)) for i in range(value.width)]
    return Table(columns, ndim)


class Member(Opaque):
    """Stands for a fitted estimator."""

    def __init__(self, estimator: Any) -> None:
        super().__init__(f"looks into its {type(estimator).__name__}")
        self._estimator = estimator

    def __getattr__(self, name: str) -> Any:
        if name not in METHODS:
            return super().__getattr__(name)
        return lambda x: call(lambda table: _result(self._estimator, name, table), x)
