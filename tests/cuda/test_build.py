"""What a build holds with and without ORTCY_CUDA=1."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from small_models import add

from ortcy import RuntimeUnavailable
from ortcy._load.create import cuda_libraries
from ortcy._load.source import Source
from ortcy.kernels.cuda import _gemm, _library, gemm
from ortcy.ortops.tutorial import cuda

pytestmark = pytest.mark.unsanitized

ROOT = Path(__file__).resolve().parents[2]


def test_a_plain_install_names_the_switch(monkeypatch, tmp_path):
    monkeypatch.setattr(_library, "PACKAGE", tmp_path)
    _gemm.use_entry(None)
    for call in cuda.get_ort_ext_libs, lambda: gemm(np.eye(2), np.eye(2)):
        with pytest.raises(AssertionError, match="ORTCY_CUDA=1"):
            call()


def test_only_a_model_with_our_gemm_needs_cublas(monkeypatch, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libortcy_cuda12.so").touch()  # fails to load, as it would without cuBLAS
    monkeypatch.setattr(_library, "PACKAGE", tmp_path)
    model = add()
    assert cuda_libraries(Source(model.SerializeToString())) == []
    model.graph.node[0].domain = "onnx_extended.ortops.tutorial.cuda"
    with pytest.raises(RuntimeUnavailable, match="pip install nvidia-cublas"):
        cuda_libraries(Source(model.SerializeToString()))


@pytest.mark.parametrize(("switch", "message"), [("1", "needs nvcc"), ("yes", "set it to 1 or 0")])
def test_the_build_fails_loudly(tmp_path, switch, message):
    environment = os.environ | {"ORTCY_CUDA": switch, "CUDA_HOME": str(tmp_path)}
    command = [sys.executable, "-c", "import cuda_build; cuda_build.requirements(building=True)"]
    done = subprocess.run(command, cwd=ROOT / "build_support", env=environment, capture_output=True)
    assert done.returncode and message in done.stderr.decode()


def test_the_library_holds_code_for_ampere_and_hopper(cuda_library):
    architectures = set(re.findall(rb"-arch (sm_\d+)", Path(cuda_library).read_bytes()))
    assert architectures >= {b"sm_80", b"sm_90"}


def test_without_a_gpu_a_call_says_so(cuda_library):
    code = "import sys, gemm_devices as d; sys.modules['cupy'] = d.HOST\n"
    code += "from ortcy.kernels.cuda import gemm; a = d.HOST.empty((2, 2), 'f'); gemm(a, a)"
    path = os.pathsep.join(sys.path)
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": path}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert "RuntimeError: finding a GPU and its driver failed" in done.stderr.decode()
