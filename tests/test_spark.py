"""examples/spark_scoring.py, as a process of this test."""

import sys

import lightgbm
import numpy as np
import pandas as pd
import pytest
from booster_data import classes, customers
from outside import EXAMPLES, call

pytestmark = pytest.mark.unsanitized

FRAME, TARGET = customers()


@pytest.fixture
def estimator(tmp_path):
    model = lightgbm.LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1)
    model.fit(FRAME, classes(TARGET, 3)).booster_.save_model(tmp_path / "model.txt")
    return model


def test_spark(tmp_path, estimator):
    pytest.importorskip("pyspark", reason="Spark and Java are too large for the test extra")
    rows = FRAME.astype({"shop": int}).assign(id=range(len(FRAME)))
    (tmp_path / "rows").mkdir()
    for part in range(2):
        rows[part::2].to_parquet(tmp_path / f"rows/{part}.parquet", index=False)
    command = [sys.executable, EXAMPLES / "spark_scoring.py", "model.txt", "rows", "scored"]
    call(command, tmp_path, PYSPARK_PYTHON=sys.executable)
    scored = pd.read_parquet(tmp_path / "scored").sort_values("id")
    np.testing.assert_allclose(scored.iloc[:, -3:], estimator.predict_proba(FRAME), atol=1e-6)
