"""Helpers for numpy's arrays that the importers and the compiler share."""

import numpy as np

from ortcy._dtypes import Array


def distinct(values: Array) -> Array:
    """Returns `np.unique(values)`, without importing numpy.ma, which delays a fresh process."""
    return np.unique(values, return_counts=True)[0]
