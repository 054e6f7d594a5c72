"""Processes as each operating system has them: spawned workers, Ctrl-C and Ctrl-Break."""

import multiprocessing
import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from small_models import rows, stumps
from stock import stock_session
from systems import OWN_CONSOLE, as_elsewhere

import ortcy

pytestmark = pytest.mark.unsanitized

# The script presses the key once it has both a copy of its input and a partial output.
INTERRUPTED = """
import ctypes, os, signal, sys, time
from ortcy._cli import main
from ortcy._cli.tables.writers import Writer

def press(_):
    assert len(os.listdir("work")) == 2
    if sys.argv[1] == "CTRL_BREAK":  # which Wine's console cannot send
        signal.raise_signal(signal.SIGBREAK)
    elif sys.platform == "win32":
        ctypes.windll.kernel32.GenerateConsoleCtrlEvent(0, 0)
    else:
        os.kill(os.getpid(), signal.SIGINT)
    for _ in range(6000):
        time.sleep(0.01)

signal.signal(signal.SIGINT, signal.default_int_handler)  # the tests may run in the background
Writer.finish = press
sys.exit(main(["predict", "model.onnx", "-", "-o", "work/out.csv"]))
"""


def test_spawned_workers_answer_as_their_parent():
    x = rows(200)
    pipeline = make_pipeline(StandardScaler(), RandomForestRegressor(3, random_state=0))
    predictor, session = ortcy.Predictor(pipeline.fit(x, x[:, 0])), ortcy.OrtSession(stumps())
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        parts = pool.map(predictor.predict, np.split(x, 4))
        scores = pool.apply(session.run, ([x],))
    np.testing.assert_allclose(np.concatenate(parts), pipeline.predict(x), atol=1e-12)
    np.testing.assert_array_equal(scores, stock_session(stumps()).run(None, {"X": x}))


KEYS = {"CTRL_C": 130, "CTRL_BREAK": 149} if sys.platform == "win32" else {"CTRL_C": 130}


@pytest.mark.parametrize("key", KEYS)
def test_a_key_stops_the_command_and_leaves_no_files(tmp_path, key):
    onnx.save(stumps(), tmp_path / "model.onnx")
    (tmp_path / "work").mkdir()
    done = subprocess.run(
        [sys.executable, "-c", INTERRUPTED, key],
        input="a,b,c,d\n1,2,3,4\n",
        text=True,
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path / "work")},
        capture_output=True,
        timeout=300,
        creationflags=OWN_CONSOLE,
    )
    assert (done.returncode, as_elsewhere(done.stderr)) == (KEYS[key], "")
    assert not os.listdir(tmp_path / "work")
