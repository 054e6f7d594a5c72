"""What ortcy assumes of the onnxruntime package's objects is verified before it is used."""

import sys

import onnx
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state
from outside import call
from small_models import add
from systems import IS_WINDOWS

from ortcy._runtime.package import VERIFIERS

pytestmark = pytest.mark.usefixtures("shared")

ON_ANOTHER_RELEASE = """
import numpy as np, onnxruntime, pytest, ortcy
from ortcy._runtime.package import VERIFIERS

VERIFIERS.update(dict.fromkeys(VERIFIERS, lambda module: False))
session, x = ortcy.OrtSession("add.onnx"), np.ones((1, 4), "f")
(y,) = session.run_with_ort_values([onnxruntime.OrtValue.ortvalue_from_numpy(x)])
assert y.to_onnxruntime().numpy().tolist() == [[2] * 4]
with pytest.raises(ortcy.RuntimeUnavailable, match="cannot read the RunOptions"):
    session.run(None, {"X": x}, onnxruntime.RunOptions())
"""


@pytest.mark.parametrize("kind", VERIFIERS)
def test_this_release_meets_each_assumption(kind):
    is_otherwise = IS_WINDOWS and kind == "OrtValue"  # MSVC lays out a shared pointer its own way
    assert VERIFIERS[kind](onnxruntime_pybind11_state) != is_otherwise


def test_objects_that_fail_verification_are_never_read(tmp_path):
    onnx.save(add(), tmp_path / "add.onnx")
    call([sys.executable, "-c", ON_ANOTHER_RELEASE], tmp_path)
