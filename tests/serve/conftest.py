import asyncio
import json
from dataclasses import dataclass

import lightgbm
import numpy as np
import pytest
from booster_data import classes, customers

import ortcy
from ortcy.serve import Application

FRAME, TARGET = customers(200)


@dataclass
class Reply:
    status: int
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    def assert_refused(self, status, cause):
        assert self.status == status and cause in self.json["error"], self.body


class Client:
    """Calls an ASGI application as a server would."""

    def __init__(self, application):
        self.application = application

    async def send(self, path, body=None, headers=None, method=None):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        pieces, sent = [data[5:], data[:5]], []
        path, _, query = path.partition("?")
        scope = {
            "type": "http",
            "method": method or ("GET" if body is None else "POST"),
            "path": path,
            "query_string": query.encode(),
            "headers": [(k.encode(), str(v).encode()) for k, v in (headers or {}).items()],
        }

        async def receive():
            return {"type": "http.request", "body": pieces.pop(), "more_body": bool(pieces)}

        async def collect(message):
            sent.append(message)

        await self.application(scope, receive, collect)
        return Reply(sent[0]["status"], dict(sent[0]["headers"]), sent[1]["body"])

    def __call__(self, *arguments, **keywords):
        return asyncio.run(self.send(*arguments, **keywords))


@pytest.fixture
def connect():
    return Client


@pytest.fixture
def serve():
    return lambda models, **options: Client(Application(models, reload_seconds=0, **options))


@pytest.fixture(scope="session")
def frame():
    return FRAME[:30]


@pytest.fixture
def records(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


@pytest.fixture(scope="session")
def booster():
    model = lightgbm.LGBMClassifier(n_estimators=4, n_jobs=1, verbose=-1)
    return model.fit(FRAME, np.array(["low", "mid", "high"])[classes(TARGET, 3)])


@pytest.fixture(scope="session")
def churn(booster, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "churn.onnx"
    ortcy.Predictor(booster).save(path)
    return path


@pytest.fixture
def client(serve, churn):
    return serve(churn, max_rows=50, max_bytes=50_000)
