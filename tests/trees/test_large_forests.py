"""A forest that outgrows the cache is walked otherwise for a lone row."""

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

import ortcy


def test_lone_rows_of_a_large_forest():
    rng = np.random.default_rng(0)
    x, new = rng.normal(size=(8000, 3)), rng.normal(size=(41, 3))
    forest = ExtraTreesRegressor(21, max_features=1, random_state=0).fit(x, rng.random(8000))
    assert sum(tree.tree_.node_count for tree in forest) * 8 > 2 << 20
    predictor = ortcy.Predictor(forest)
    one_by_one = np.concatenate([predictor.predict(row[None]) for row in new])
    np.testing.assert_array_equal(one_by_one, forest.predict(new))
    np.testing.assert_array_equal(predictor.predict(new), one_by_one)
