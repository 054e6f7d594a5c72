import os
import shlex
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from operator_models import OPTIM, TUTORIAL, make_model
from outside import EMULATOR

import ortcy
from ortcy.ortops.optim import cpu as optim
from ortcy.ortops.tutorial import cpu as tutorial

pytestmark = pytest.mark.unsanitized

SOURCE = Path(__file__).parents[2] / "examples" / "cpp_host" / "host.cpp"
RUNTIME = next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.*"))


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    folder = tmp_path_factory.mktemp("host")
    compiler = shlex.split(os.environ.get("CXX", "c++"))
    flags = ["-std=c++17", "-Wall", "-Werror", "-I", ortcy.get_include()]
    subprocess.run([*compiler, *flags, SOURCE, "-ldl", "-o", folder / "host"], check=True)

    nodes = [
        helper.make_node("MyCustomOp", ["x", "x"], ["twice"], domain=TUTORIAL),
        helper.make_node("DenseToSparse", ["twice"], ["sparse"], domain=OPTIM),
        helper.make_node("SparseToDense", ["sparse"], ["dense"], domain=OPTIM),
        helper.make_node("CustomGemmFloat", ["dense", "w"], ["y"], domain=TUTORIAL),
    ]
    weights = [numpy_helper.from_array(np.array([[1], [10], [100]], np.float32), "w")]
    model = make_model(nodes, {"x": np.zeros((1, 3), np.float32)}, {"y": np.float32}, weights)
    onnx.save(model, folder / "model.onnx")
    libraries = tutorial.get_ort_ext_libs() + optim.get_ort_ext_libs()
    command = [*EMULATOR, folder / "host", RUNTIME, folder / "model.onnx", *libraries]
    return lambda rows: subprocess.run(command, input=rows, capture_output=True, text=True)


def test_both_libraries_run_without_python(host):
    result = host("1 0 2\n0 0.5 0\n")
    assert (result.returncode, result.stdout, result.stderr) == (0, "y [2, 1]: 402 10\n", "")


def test_an_operator_error_reaches_the_host(host):
    result = host("1 2\n")
    assert result.returncode == 1
    assert "CustomGemmFloat: the inner dimensions differ" in result.stderr
