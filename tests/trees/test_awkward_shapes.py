"""The shapes that the engine has special methods for, through enough calls to try each method."""

import runpy
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from stock import IS_X86, RELEASE

import ortcy

SHAPES = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "forest_shapes.py"))


@pytest.mark.skipif(RELEASE < (1, 32), reason="the oldest runtimes lack TreeEnsemble")
@pytest.mark.parametrize("name", SHAPES["SHAPES"])
def test_bits_depend_on_neither_the_call_nor_the_batch(name):
    shape = SHAPES["SHAPES"][name]
    model, rows = SHAPES["build"](0, 600, **shape | {"trees": min(shape.get("trees", 20), 20)})
    if IS_X86 or "members" not in shape:
        rows[::7, ::3] = np.nan
    session = ortcy.OrtSession(model, intra_op_num_threads=1)
    (whole,) = session.run([rows])

    (expected,) = onnxruntime.InferenceSession(model).run(None, {"X": rows})
    np.testing.assert_allclose(whole, expected, rtol=1e-5, atol=1e-5)
    for size in (1, 9, 70, 600):
        for call in range(13):
            first = call * size % (len(rows) - size + 1)
            (part,) = session.run([rows[first : first + size]])
            np.testing.assert_array_equal(part, whole[first : first + size])
