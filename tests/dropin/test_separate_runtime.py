"""With a runtime that is not the package's, whatever cannot take effect says so."""

import os
import subprocess
import sys
from pathlib import Path

import ortcy

SCRIPT = """
import numpy as np, onnxruntime, pytest, ortcy
from small_models import parse

model = parse("g (float[1] X) => (float[1] Y) <float[1] W = {1}> { Y = Add(X, W) }")
x, options = np.ones(1, "f"), onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
with pytest.warns(UserWarning, match="free dimension overrides"):
    session = ortcy.OrtSession(model, options)
assert session.get_session_options().intra_op_num_threads == 1
with pytest.warns(UserWarning, match="adapter"):
    assert session.run(None, {"X": x}, onnxruntime.RunOptions())[0] == 2

value = onnxruntime.OrtValue.ortvalue_from_numpy(x)
options.add_initializer("W", value)
with pytest.warns(UserWarning), pytest.raises(ortcy.RuntimeUnavailable, match="initializer 'W'"):
    ortcy.OrtSession(model, options)
with pytest.raises(ortcy.RuntimeUnavailable, match="set_seed"):
    ortcy.set_seed(1)

(y,) = session.run_with_ort_values(None, {"X": value})
assert onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"X": y})[0] == 3
"""


def test_nothing_is_lost_in_silence():
    environment = os.environ | {"ORTCY_RUNTIME": ortcy.get_ort_library_path()}
    tests = Path(__file__).parents[1]
    subprocess.run([sys.executable, "-c", SCRIPT], cwd=tests, env=environment, check=True)
