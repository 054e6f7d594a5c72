"""examples/service.py and examples/spark_scoring.py, as processes of this test, on loopback."""

import json
import os
import socket
import subprocess
import sys
from http.client import HTTPConnection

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


@pytest.fixture
def post(tmp_path, estimator):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port, number = listener.getsockname()[1], listener.fileno()
        server = subprocess.Popen(
            [
                sys.executable,
                "-m",
                "uvicorn",
                "service:app",
                f"--app-dir={EXAMPLES}",
                f"--fd={number}",
            ],
            env=os.environ | {"MODEL": str(tmp_path / "model.txt")},
            pass_fds=[number],
        )

    def send(body):
        connection = HTTPConnection("127.0.0.1", port, timeout=120)
        connection.request("POST", "/predict", body, {"Content-Type": "application/json"})
        with connection.getresponse() as response:
            return response.status, json.load(response)

    yield send
    server.kill()
    server.wait()


def test_the_service(post, estimator):
    body = FRAME[:40].to_json(orient="records")
    status, answer = post(body)
    assert (status, answer["classes"]) == (200, [0, 1, 2])
    assert answer["predictions"] == estimator.predict(FRAME[:40]).tolist()
    expected = estimator.predict_proba(FRAME[:40])
    np.testing.assert_allclose(answer["probabilities"], expected, atol=1e-6)
    row = json.loads(body)[0]
    for bad, cause in (
        (json.dumps([row | {"age": "old"}]), "column 'age'"),
        (json.dumps([row | {"city": {"a": 1}}]), "column 'city'"),
        (json.dumps([row, {"age": 1}]), "record 1 lacks"),
        ("[[1, 2]]", "has 2 columns"),
        ("[]", "1 to 1,000 rows"),
        ("[{", "JSON"),
    ):
        status, answer = post(bad)
        assert status == 422 and cause in str(answer["detail"])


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
