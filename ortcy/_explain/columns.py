"""The columns of an explanation: the estimator's features, or the user's own columns."""

from dataclasses import dataclass

import numpy as np

from ortcy._dtypes import Array
from ortcy._explain.estimator import Estimator
from ortcy.errors import ModelError


@dataclass(frozen=True)
class Columns:
    names: list[str]
    places: Array  # for each feature, the column that it is added to

    @classmethod
    def of(cls, estimator: Estimator, own_names: list[str], by_column: bool) -> "Columns":
        """`own_names` are those of the user's columns."""
        explained = estimator.explained
        features = np.arange(explained.feature_count)
        origins = np.array(explained.origins or features)
        is_direct = estimator.knows_origins and np.array_equal(origins, np.arange(len(own_names)))
        names = explained.names or (own_names if is_direct else [f"feature{i}" for i in features])
        if not by_column:
            return cls(names, features)
        if not estimator.knows_origins:
            raise ModelError(
                "this export does not show which column each of its estimator's features comes "
                "from; pass by_column=False, or give Predictor the trained pipeline"
            )
        # A feature that is made of several columns stays by itself, after the user's.
        mixed = np.flatnonzero(origins < 0)
        origins[mixed] = len(own_names) + np.arange(len(mixed))
        return cls(own_names + [names[i] for i in mixed], origins)
