"""`ortcy convert --compiled` and `--trust-pickle`."""

import pickle
from pathlib import Path

import joblib
import onnx
import pytest
from booster_data import assert_close
from cli_data import FRAME

import ortcy


def test_compiled(cli, estimator):
    estimator.booster_.save_model("model.txt")
    assert cli("convert", "model.txt", "-o", "model.onnx", "--compiled").status == 0
    assert [node.op_type for node in onnx.load("model.onnx").graph.node] == ["RowProgram"]
    leaves = ortcy.Predictor("model.onnx").apply(FRAME)
    assert_close(leaves, estimator.predict(FRAME, pred_leaf=True))


@pytest.mark.parametrize(("name", "flags"), [("model.pkl", []), ("model.gz", ["--compiled"])])
def test_a_trusted_pickle(cli, estimator, name, flags):
    joblib.dump(estimator, name)
    assert cli("convert", name, "-o", "model.onnx", "--trust-pickle", *flags).status == 0
    assert_close(ortcy.Predictor("model.onnx").predict_proba(FRAME), estimator.predict_proba(FRAME))


class LeavesATrace:
    def __reduce__(self):
        return Path.touch, (Path("trace"),)


@pytest.mark.parametrize("command", [["convert", "-o", "model.onnx"], ["serve", "--port=0"]])
def test_nothing_is_unpickled_unasked(cli, command):
    Path("model.pkl").write_bytes(pickle.dumps(LeavesATrace()))
    cli(*command, "model.pkl").assert_refused("model.pkl", "--trust-pickle")
    assert not Path("trace").exists()
    Path("model.pkl").write_bytes(pickle.dumps([1, 2, 3])[:-3])
    cli(*command, "model.pkl", "--trust-pickle").assert_refused("cannot be unpickled")
