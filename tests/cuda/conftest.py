"""Most tests here run twice over: on a GPU, and on a stand-in for one (stand_in.cpp).

Without the CUDA library they are deselected, or under ORTCY_CUDA=1 they fail. ORTCY_TEST_GPU=1
turns a missing GPU from a skip into a failure.
"""

import ctypes
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from gemm_devices import HOST, CuPy, StandInState, Torch

from ortcy._files import PACKAGE
from ortcy.kernels.cuda import _gemm
from ortcy.ortops.tutorial import cuda

ROOT = Path(__file__).resolve().parents[2]


def lacks(variable, reason):
    (pytest.fail if os.environ.get(variable) == "1" else pytest.skip)(reason)


@pytest.fixture(scope="session")
def cuda_library():
    if not list(Path(PACKAGE).glob("lib/libortcy_cuda*")):
        lacks("ORTCY_CUDA", "ortcy was built without ORTCY_CUDA=1")
    return cuda.get_ort_ext_libs()[0]


@pytest.fixture(scope="session")
def stand_in_library(cuda_library, tmp_path_factory):
    """The CUDA library's own host code, linked to the stand-in instead of NVIDIA's libraries."""
    toolkit = runpy.run_path(str(ROOT / "build_support/cuda_build.py"))["toolkit"]()
    kernels, folder = ROOT / "ortcy/kernels", tmp_path_factory.mktemp("stand_in")
    compiler = [os.environ.get("CXX", "c++"), "-std=c++17", "-fPIC", *toolkit.include_flags()]
    compiler += [f"-I{ROOT}/include", f"-I{kernels}", "-DORTCY_CUDA_PROVIDER=nullptr"]
    objects = []
    for source in [*kernels.glob("cuda/**/*.cpp"), ROOT / "tests/cuda/stand_in.cpp"]:
        objects.append(folder / f"{source.stem}.o")
        subprocess.run([*compiler, "-c", source, "-o", objects[-1]], check=True)
    path = folder / "stand_in.so"
    # Bound to its own definitions, whatever real CUDA the process has loaded.
    linking = ["-shared", "-Wl,-Bsymbolic", "-Wl,--no-undefined"]
    subprocess.run([compiler[0], *linking, *objects, "-o", path], check=True)
    return ctypes.CDLL(str(path))


@pytest.fixture
def host(monkeypatch):
    """Makes `gemm` take arrays in main memory. The test chooses where jobs go."""
    monkeypatch.setitem(sys.modules, "cupy", HOST)
    yield HOST
    _gemm.use_entry(None)


@pytest.fixture
def stand_in(host, stand_in_library):
    _gemm.use_entry(stand_in_library.ortcy_cuda_run)
    state = StandInState.in_dll(stand_in_library, "state")
    state.searches = state.matmuls = state.finishes = 0
    state.refuses_epilogues = state.matmul_status = state.allocation_status = 0
    state.compute_capability = 90
    yield state
    assert state.allocations == 0


@pytest.fixture(scope="session")
def gpu(cuda_library):
    """The first GPU's compute capability, such as 90."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        lacks("ORTCY_TEST_GPU", "no GPU: NVIDIA's driver is not installed")
    major, minor = ctypes.c_int(), ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceComputeCapability(*map(ctypes.byref, (major, minor)), 0):
        lacks("ORTCY_TEST_GPU", "no GPU: NVIDIA's driver finds none")
    return 10 * major.value + minor.value


@pytest.fixture
def torch_gpu(gpu):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        lacks("ORTCY_TEST_GPU", "this PyTorch has no CUDA")
    return Torch(torch, torch.Tensor.cuda)


@pytest.fixture
def cupy_gpu(gpu):
    return CuPy(pytest.importorskip("cupy"))


@pytest.fixture
def cupy_stand_in(stand_in):
    return HOST


@pytest.fixture
def torch_stand_in(stand_in, stand_in_library, monkeypatch):
    torch = pytest.importorskip("torch")

    class OnGpu(torch.Tensor):  # what PyTorch releases without DLPack's C API are asked
        is_cuda = True

        def get_device(self):
            return 0

    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda device: 0, raising=False)
    _gemm.use_entry(stand_in_library.ortcy_cuda_run, on_host=True)
    return Torch(torch, lambda tensor: tensor.as_subclass(OnGpu))


@pytest.fixture(params=["cupy_stand_in", "torch_stand_in", "cupy_gpu", "torch_gpu"])
def device(request):
    device = request.getfixturevalue(request.param)
    device.compute_capability = request.getfixturevalue("gpu") if "gpu" in request.param else 90
    dtype = request.node.callspec.params.get("dtype")
    if dtype is not None and dtype.itemsize == 1:
        if request.param == "cupy_gpu":
            pytest.skip("CuPy has no float8 arrays")
        if device.compute_capability < 89:
            pytest.skip("float8 needs compute capability 8.9")
    return device
