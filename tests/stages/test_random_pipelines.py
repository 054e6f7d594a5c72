"""No step before boosted trees moves a row across a threshold, whatever holds the data."""

import pytest
from random_pipelines import outcome


@pytest.mark.parametrize("seed", range(4))
def test_no_row_differs_and_few_need_python(seed):
    outcomes = [outcome(case) for case in range(20 * seed, 20 * seed + 20)]
    assert [differing for differing, _ in outcomes] == [0] * 20
    assert sum(bool(stages) for _, stages in outcomes) <= 2
