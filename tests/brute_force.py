"""Interventional Shapley values from their definition, for any function of a table."""

from itertools import product
from math import comb

import numpy as np
import pandas as pd


def shapley_values(function, rows, background):
    """Return `[rows, columns + 1]`, with an axis for outputs in between if `function` has one."""
    count = rows.shape[1]
    known = np.array(list(product([False, True], repeat=count)))
    row, coalition, other = np.indices((len(rows), len(known), len(background))).reshape(3, -1)
    both = pd.concat([pd.DataFrame(rows), pd.DataFrame(background)], ignore_index=True)
    mixed = pd.DataFrame(
        {
            name: both[name].array[np.where(known[coalition, index], row, len(rows) + other)]
            for index, name in enumerate(both)
        }
    )
    answers = np.asarray(function(mixed if hasattr(rows, "columns") else mixed.to_numpy()), float)
    worth = answers.reshape(len(rows), len(known), len(background), -1).mean(axis=2)
    values = []
    for has in known.T:
        weights = [1 / count / comb(count - 1, size) for size in known[~has].sum(axis=1)]
        values.append(np.einsum("c,rco->ro", weights, worth[:, has] - worth[:, ~has]))
    result = np.stack([*values, worth[:, 0]], axis=-1)
    return result if answers.ndim > 1 else result[:, 0]
