"""Where the CUDA tests put their arrays, and the float64 answer that they expect."""

import contextlib
import ctypes
import types

import ml_dtypes
import numpy as np

FLOAT8 = np.dtype(ml_dtypes.float8_e4m3fn)
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
DTYPES = [np.dtype(np.float32), np.dtype(np.float16), BFLOAT16, FLOAT8]
ACTIVATIONS = [None, "RELU", "GELU"]


def result_type(dtype):
    return np.dtype(np.float32) if dtype == FLOAT8 else dtype


def random(shape, dtype, seed=0):
    return np.asarray(np.random.default_rng([seed, *shape]).normal(size=shape)).astype(dtype)


def activate(x, activation):
    if activation == "GELU":
        return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))
    return np.maximum(x, 0) if activation == "RELU" else x


def assert_is_gemm(y, a, b, c=0, *, alpha=1, beta=1, activation=None, noise=None, **scales):
    """Allows one rounding of the result, plus `noise` times the size of the terms."""
    if noise is None:  # float8 tensor cores add with few bits, and cuBLASLt approximates tanh
        noise = 1e-3 if a.dtype == FLOAT8 else 3e-4 if activation == "GELU" else 1e-5
    a, b, c = (np.asarray(x).astype(np.float64) for x in (a, b, c))
    scale_a, scale_b, scale_y = (
        np.asarray(scales.pop(name, 1)).astype(np.float64).item()
        for name in ("scale_a", "scale_b", "scale_y")
    )
    assert not scales
    factor, addend = alpha * scale_a * scale_b, beta * c if beta else 0
    expected = scale_y * activate(factor * (a @ b) + addend, activation)
    terms = abs(scale_y) * (abs(factor) * (abs(a) @ abs(b)) + abs(addend))
    allowed = float(ml_dtypes.finfo(y.dtype).eps) * abs(expected) + noise * terms + 1e-7
    assert y.shape == expected.shape
    np.testing.assert_array_less(abs(y.astype(np.float64) - expected), allowed)


class HostArray(np.ndarray):
    """Main memory with the face of a CuPy array."""

    device = contextlib.nullcontext()
    device_id = 0

    @property
    def data(self):
        return types.SimpleNamespace(ptr=self.ctypes.data, device_id=self.device_id)


class Host:
    """Stands in for the `cupy` module."""

    __name__ = "cupy"
    ndarray = HostArray
    float32 = np.float32
    stream = 0

    @property
    def cuda(self):
        return self

    def get_current_stream(self, device):
        return types.SimpleNamespace(ptr=self.stream)

    def empty(self, shape, dtype):
        return np.full(shape, np.nan, dtype).view(HostArray)

    def put(self, x):
        return np.array(x, order="C").view(HostArray)

    def get(self, x):
        return np.asarray(x)


HOST = Host()


class Torch:
    def __init__(self, torch, move):
        self.torch, self.move = torch, move

    def put(self, x):
        bits = self.torch.from_numpy(np.array(x, order="C").view(f"i{x.itemsize}"))
        return self.move(bits.view(getattr(self.torch, x.dtype.name)))

    def get(self, x):
        bits = x.view(getattr(self.torch, f"int{8 * x.element_size()}")).cpu().numpy()
        return bits.view(str(x.dtype).removeprefix("torch."))


class CuPy:
    def __init__(self, cupy):
        self.cupy = cupy

    def put(self, x):
        return self.cupy.asarray(np.array(x, order="C").view(f"i{x.itemsize}")).view(x.dtype)

    def get(self, x):
        return x.view(f"i{x.itemsize}").get().view(x.dtype)


class StandInState(ctypes.Structure):
    """`State` of stand_in.cpp."""

    _fields_ = [
        (name, ctypes.c_long)
        for name in (
            *("handles", "searches", "matmuls", "finishes", "allocations", "stream", "device"),
            *("matmul_device", "compute_capability", "refuses_epilogues"),
            *("matmul_status", "allocation_status", "timed_setups"),
        )
    ]
