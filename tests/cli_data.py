"""The table, the boosters' settings and the checks that the command line's tests share."""

import io

import numpy as np
import pandas as pd
from booster_data import customers

CITIES = ["Oslo", "Zürich", "New York", "NA", "007", "a, b"]
FRAME, TARGET = customers(cities=CITIES)
FRAME["net income"] = (FRAME["net income"].astype(float) * 1000 + 2000.25).round(2)
SMALL = {"n_estimators": 8, "n_jobs": 1}
CATBOOST = {"iterations": 5, "thread_count": 1, "verbose": 0, "allow_writing_files": False}
ROWS = FRAME[:60].assign(id=[f"{i:03}" for i in range(60)])[["id", *FRAME]]
CSV = ROWS.to_csv(index=False)
GERMAN = ROWS.to_csv(index=False, sep=";", decimal=",")


def table_in(done):
    assert done.status == 0, done.err
    return pd.read_csv(io.StringIO(done.out), dtype={"id": str})


def assert_scores(scores, estimator, rows=ROWS):
    assert list(scores) == ["id", "prediction", *(f"probability_{k}" for k in range(3))]
    assert scores.id.tolist() == rows.id.tolist()
    assert scores.prediction.tolist() == estimator.predict(rows[list(FRAME)]).tolist()
    expected = estimator.predict_proba(rows[list(FRAME)])
    np.testing.assert_allclose(scores.iloc[:, 2:], expected, atol=1e-6)


def with_line(text, number, line):
    lines = text.splitlines()
    return "\n".join([*lines[: number - 1], line, *lines[number - 1 :]]) + "\n"
