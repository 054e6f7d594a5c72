import json
from dataclasses import dataclass
from pathlib import Path

import lightgbm
import onnx
import pytest
from booster_data import classes
from cli_data import FRAME, SMALL, TARGET
from small_models import add, stumps

from ortcy._cli import main
from ortcy._cli.tables import reader


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def assert_refused(self, *phrases):
        assert (self.status, self.out) == (2, "")
        assert self.err.startswith("ortcy: ") and self.err.count("\n") == 1, self.err
        for phrase in phrases:
            assert phrase in self.err


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Runs the command in a folder that holds trees.onnx and add.onnx."""
    monkeypatch.chdir(tmp_path)
    onnx.save(stumps(["no", "maybe", "yes"], zipmap=True), "trees.onnx")
    onnx.save(add(), "add.onnx")

    def run(*arguments):
        capfd.readouterr()
        return Finished(main(list(map(str, arguments))), *capfd.readouterr())

    return run


@pytest.fixture(scope="module")
def estimator():
    return lightgbm.LGBMClassifier(verbose=-1, **SMALL).fit(FRAME, classes(TARGET, 3))


@pytest.fixture
def predict(cli, estimator):
    """Scores a file's content with model.txt."""
    estimator.booster_.save_model("model.txt")

    def run(content, *flags, name="rows.csv"):
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return cli("predict", "model.txt", name, *flags)

    return run


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(reader, "BATCH_BYTES", 400)
