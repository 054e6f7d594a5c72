"""`ortcy serve`, as a process of this test, on loopback."""

import json
import pickle
import re
import shutil
import signal
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection

import pytest
from systems import IS_WINDOWS, OWN_CONSOLE, ask_to_stop

import ortcy

pytestmark = pytest.mark.unsanitized


def wait_for(server, pattern):
    lines = []
    for line in server.stderr:
        if match := re.search(pattern, line):
            return match
        lines.append(line)
    pytest.fail(f"the server ended without {pattern!r}: {lines}")


@pytest.fixture
def start():
    servers = []

    def run(*arguments):
        command = [sys.executable, "-m", "ortcy", "serve", "--port=0", *map(str, arguments)]
        servers.append(
            server := subprocess.Popen(
                command, stderr=subprocess.PIPE, encoding="utf-8", creationflags=OWN_CONSOLE
            )
        )
        port = int(wait_for(server, r"http://127\.0\.0\.1:(\d+)")[1])
        return server, closing(HTTPConnection("127.0.0.1", port, timeout=120))

    yield run
    for server in servers:
        ask_to_stop(server)
        server.communicate(timeout=120)


def answer_of(connection):
    with connection.getresponse() as response:
        assert response.status == 200
        return json.load(response)


def test_a_reload_and_then_sigterm_lose_no_request(start, churn, booster, frame, records, tmp_path):
    path, body = shutil.copy(churn, tmp_path), json.dumps(records).encode()
    labels = booster.predict(frame).tolist()
    indices = booster.predict_proba(frame).argmax(axis=1).tolist()
    booster.booster_.save_model(tmp_path / "unlabelled.txt")
    server, opened = start(path, "--reload-seconds=0.02")
    with opened as connection:
        shutil.move(tmp_path / "unlabelled.txt", path)
        for _ in range(100_000):
            connection.request("POST", "/predict", body)
            if (predictions := answer_of(connection)["predictions"]) != labels:
                break
        assert predictions == indices
        # The interim response shows that the server has begun on the request.
        headers = {"Content-Length": len(body), "Expect": "100-continue"}
        connection.request("POST", "/predict", headers=headers)
        assert connection.sock.recv(25).startswith(b"HTTP/1.1 100")
        ask_to_stop(server)
        wait_for(server, "Waiting for connections")
        connection.send(body)
        assert answer_of(connection)["predictions"] == indices
    assert server.wait(120) in (0, 130 if IS_WINDOWS else -signal.SIGTERM)


def test_workers_serve_a_trusted_pickle(start, churn, booster, frame, records, tmp_path):
    (tmp_path / "risk.pkl").write_bytes(pickle.dumps(ortcy.Predictor(churn)))
    frame[:9].to_csv(tmp_path / "typical.csv")
    options = "--trust-pickle", "--workers=2", "--background", tmp_path / "typical.csv"
    server, opened = start(tmp_path / "risk.pkl", *options, "--from=csv")
    wait_for(server, "startup complete")
    wait_for(server, "startup complete")
    with opened as connection:
        connection.request("POST", "/models/risk/predict?reasons=2", json.dumps(records))
        answer = answer_of(connection)
    assert answer["predictions"] == booster.predict(frame).tolist()
    expected = ortcy.Predictor(churn).reasons(records, 2, background=frame[:9])
    assert answer["reasons"] == [[reason._asdict() for reason in row] for row in expected]
