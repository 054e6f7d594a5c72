"""Beyond its inputs and outputs, a run takes little memory, however large the batch."""

import sys
from pathlib import Path

import pytest
from outside import call

pytestmark = [
    pytest.mark.unsanitized,
    pytest.mark.skipif(not Path("/proc/self/clear_refs").exists(), reason="reads Linux's peak"),
]

# Prints the megabytes that a run adds to the process at its peak.
MEASURE = """
import re
import numpy as np, pandas as pd, scipy.sparse
from pipeline_models import *
import ortcy

def megabytes(field):
    return int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1000

def measure(pipeline, feeds, rows):
    session = ortcy.OrtSession(export(pipeline, feeds), intra_op_num_threads=2)
    open("/proc/self/clear_refs", "w").write("5")
    before = megabytes("VmRSS")
    outputs = session.run(rows)
    print(megabytes("VmHWM") - before - sum(output.nbytes for output in outputs) / 1e6)
    expected = pipeline.predict_proba(rows[:500])
    np.testing.assert_allclose(outputs[1][:500], expected, atol=1e-5)

rng = np.random.default_rng(0)
"""
FRAMES = """
words = np.array([f"word {i}" for i in range(300)], object)
frame = pd.DataFrame({"city": rng.choice(words, 10**6), "a": rng.normal(size=10**6).round(1)})
feeds = {"city": frame[["city"]][:1].to_numpy(object), "a": np.zeros((1, 1), np.float32)}
for last in (logistic(), forest()):
    columns = compose.make_column_transformer((one_hot(), ["city"]), remainder="passthrough")
    measure(fitted([columns, last], frame[:2000], rng.integers(2, size=2000)), feeds, frame)
"""
SPARSE = """
x = scipy.sparse.random(4000, 50_000, 0.001, "csr", np.float32, rng)
feeds = {"X": np.zeros((1, 50_000), np.float32)}
for steps in ([logistic()], [prep.MaxAbsScaler(), logistic()], [calibrated(forest(), "sigmoid")]):
    measure(fitted(steps, x[:300], rng.integers(3, size=300)), feeds, x)
"""


@pytest.mark.parametrize(
    ("script", "cases"), [(FRAMES, 2), (SPARSE, 3)], ids=["one-hot: 1.2 GB", "sparse: 800 MB"]
)
def test_the_dense_matrix_is_never_made(script, cases, tmp_path):
    path = f"import sys; sys.path.append({str(Path(__file__).parents[1])!r})"
    printed = call([sys.executable, "-W", "ignore", "-c", path + MEASURE + script], tmp_path)
    assert len(printed.split()) == cases
    assert max(map(float, printed.split())) < 20
