"""Measures each row against a model's samples, and imports the clusterings that need no more."""

from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.answers import Answers
from ortcy._importers.data import Data
from ortcy._importers.sklearn.linear import product
from ortcy._importers.sklearn.registry import model, transformer
from ortcy._ir.ops import FLOAT64, INT64
from ortcy._ir.value import Value
from ortcy.errors import ModelError

MOST_SAMPLE_VALUES = 2**27
# Up to so many columns, a dense product is quicker than finding the entries that two rows share.
_FEW_COLUMNS = 64
_FEW_CLUSTERS = 256  # which are quicker to score than to search


def refuse_beyond_limit(rows: int, columns: int) -> None:
    if rows * columns > MOST_SAMPLE_VALUES:
        raise ModelError(
            f"it keeps {rows:,} rows of {columns:,} columns, and may keep "
            f"{MOST_SAMPLE_VALUES:,} values; reduce the columns first, as TruncatedSVD does"
        )


def dense(samples: Any) -> Array:
    refuse_beyond_limit(*samples.shape)
    return np.asarray(samples.toarray() if hasattr(samples, "toarray") else samples)


def stays_sparse(data: Data, samples: Any) -> bool:
    """Whether these columns are best measured against the samples entry by entry."""
    return data.width > _FEW_COLUMNS and (hasattr(samples, "tocsr") or bool(data.is_sparse))


def measured(x: Value, samples: Any, measure: str, is_sparse: bool = False) -> Value:
    """Returns a column for each sample."""
    if not is_sparse or measure == "largest":
        return Value("measure", x, samples=np.asarray(dense(samples), x.dtype), measure=measure)
    from scipy.sparse import csr_array

    rows = csr_array(samples, dtype=FLOAT64, copy=True)
    rows.sum_duplicates()  # which also sorts each row's entries
    entries = {"offsets": rows.indptr.astype(INT64), "columns": rows.indices.astype(INT64)}
    return Value("sparse_measure", x, values=rows.data, measure=measure, **entries)


def _squares(clusters: Any, data: Data) -> Value:
    centres = clusters.cluster_centers_
    return measured(data.finite_values(FLOAT64), centres, "squares", stays_sparse(data, centres))


@model("KMeans MiniBatchKMeans")
def _clusters(estimator: Any, data: Data) -> Answers:
    centres = estimator.cluster_centers_.astype(FLOAT64)
    if len(centres) > _FEW_CLUSTERS:
        return Answers(prediction=_squares(estimator, data).smallest(1)[1])
    # The nearest centre has the largest such score. Shifting them by their mean saves digits.
    shifted = centres - centres.mean(axis=0)
    bias = (shifted * (shifted / 2 - centres)).sum(axis=1)
    return Answers(prediction=product(data, shifted.T, bias).argmax())


@transformer("KMeans MiniBatchKMeans")
def _cluster_distances(step: Any, data: Data) -> Data:
    distances = np.sqrt(_squares(step, data))
    return data.derived(data.in_precision(distances), data.precision, is_exact=False)
