"""Shapley values of a linear model: each weight times the feature's distance from its mean."""

import numpy as np

from ortcy._dtypes import Array
from ortcy._explain.columns import Columns
from ortcy._ir.explained import Margin


def linear_contributions(
    features: Array, means: Array, weights: Array, margins: list[Margin], columns: Columns
) -> Array:
    order = np.argsort(columns.places, kind="stable")
    places, starts = np.unique(columns.places[order], return_index=True)
    distances = (features - means)[:, order]
    result = np.zeros((len(features), len(margins), len(columns.names) + 1))
    for output, (target, factor, addend) in enumerate(margins):
        own = weights[:, target].astype(np.float64) * factor
        result[:, output, places] = np.add.reduceat(distances * own[order], starts, axis=1)
        result[:, output, -1] = means @ own + addend
    return result
