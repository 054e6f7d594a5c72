"""No step before boosted trees moves a row across a threshold, whatever holds the data."""

from copy import deepcopy

import numpy as np
import pytest
from random_pipelines import CONTAINERS, outcome, table
from scipy.sparse import csr_matrix
from sklearn.feature_selection import VarianceThreshold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, QuantileTransformer, RobustScaler
from xgboost import XGBRegressor

import ortcy


@pytest.mark.parametrize("seed", range(4))
def test_no_row_differs_and_few_need_python(seed):
    outcomes = [outcome(case) for case in range(20 * seed, 20 * seed + 20)]
    assert [differing for differing, _ in outcomes] == [0] * 20
    assert sum(bool(stages) for _, stages in outcomes) <= 2


@pytest.mark.parametrize(
    "step", [VarianceThreshold(), RobustScaler(), FunctionTransformer(np.sqrt)]
)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_frame_of_sparse_columns_stays_compiled(step, dtype):
    x = table(np.random.default_rng(0), [dtype] * 5, has_gaps=False)
    model = make_pipeline(step, XGBRegressor(n_estimators=5)).fit(x, np.sin(x * 7).sum(axis=1))
    predictor, frame = ortcy.Predictor(model), CONTAINERS["sparse"](x)
    with_zeros = deepcopy(frame.a.array)
    with_zeros.sp_values[::2] = 0
    for rows in (frame, frame.assign(a=with_zeros)):
        np.testing.assert_array_equal(predictor.predict(rows), model.predict(rows))
    assert not any(report.reason for report in predictor.explain())


def test_an_entry_that_becomes_zero_is_not_missing():
    rng = np.random.default_rng(0)
    x = rng.choice([0.5, 1.5, 2.5], (200, 2))
    model = make_pipeline(QuantileTransformer(n_quantiles=9), XGBRegressor(n_estimators=5))
    predictor = ortcy.Predictor(model.fit(csr_matrix(x), np.sin(x * 7).sum(axis=1)))
    for rows in (csr_matrix([[2.5, 2.5]]), csr_matrix(x * (rng.random(x.shape) < 0.8))):
        np.testing.assert_array_equal(predictor.predict(rows), model.predict(rows))
