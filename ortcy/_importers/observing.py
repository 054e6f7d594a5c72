"""Reads the form of the containers that a library's steps pass to one another."""

from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._values.frames import library_of


def _library(table: Any) -> str:
    return library_of(type(table))  # type: ignore[arg-type, unused-ignore]


def is_sparse(table: Any) -> bool:
    """scikit-learn makes a sparse matrix of a frame whose columns are all sparse."""
    return _library(table) == "scipy" or (_library(table) == "pandas" and hasattr(table, "sparse"))


def shape_of(table: Any) -> tuple[int, ...]:
    if type(table) is list and table and type(table[0]) is dict:
        return len(table), len(table[0])
    return tuple(table.shape if hasattr(table, "shape") else np.shape(np.array(table, object)))


def dtype_names(table: Any) -> list[str]:
    """Returns the name of each column's dtype in lower case, or one name for all columns."""
    if hasattr(table, "columns"):
        dtypes = table.schema.types if _library(table) == "pyarrow" else table.dtypes
    else:
        dtypes = [table.dtype if hasattr(table, "dtype") else np.asarray(table).dtype]
    # A sparse column of pandas, or one that Arrow holds, has the dtype of its values.
    plain = (getattr(x, "subtype", getattr(x, "pyarrow_dtype", x)) for x in dtypes)
    return [{"float": "float32"}.get(name := str(dtype).lower(), name) for dtype in plain]


def holds_none(table: Any) -> Array:
    """Tells, for each column or for all, whether scikit-learn may find None and not NaN there."""
    if _library(table) in ("polars", "pyarrow") or isinstance(table, list | tuple):
        return np.ones(1, bool)
    return np.array(dtype_names(table)) == "object"


def is_validated_as_float32(table: Any) -> bool:
    """Asks scikit-learn in which dtype its estimators would compute on this table."""
    from sklearn.utils import check_array

    try:
        floats = check_array(
            table, accept_sparse=True, dtype=[np.float64, np.float32], ensure_all_finite=False
        )
    except (TypeError, ValueError):  # it holds text, which the estimator encodes by itself
        return False
    return bool(floats.dtype == np.float32)
