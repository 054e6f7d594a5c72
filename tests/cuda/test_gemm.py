"""`ortcy.kernels.cuda.gemm` against float64, on each GPU library and on the stand-in."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gemm_devices import ACTIVATIONS, BFLOAT16, DTYPES, FLOAT8, assert_is_gemm, random, result_type

from ortcy.kernels.cuda import gemm

M, N, K = 13, 48, 32
every_type = pytest.mark.parametrize("dtype", DTYPES, ids=str)
every_wide_type = pytest.mark.parametrize("dtype", DTYPES[:3], ids=str)
only_float8 = pytest.mark.parametrize("dtype", [FLOAT8], ids=str)


def check(
    device, a, b, *, out_type=None, trans_a=False, trans_b=True, hints=(), noise=None, **rest
):
    """`a` and `b` are op(A) and op(B). A given `out` starts as NaN, which must not be read."""
    arguments = {k: device.put(v) if isinstance(v, np.ndarray) else v for k, v in rest.items()}
    if out_type is not None:
        arguments["out"] = device.put(np.full((len(a), b.shape[1]), np.nan, out_type))
    stored = device.put(a.T if trans_a else a), device.put(b.T if trans_b else b)
    y = device.get(gemm(*stored, trans_a=trans_a, trans_b=trans_b, **dict(hints), **arguments))
    assert y.dtype == (out_type or result_type(a.dtype))
    assert_is_gemm(y, a, b, noise=noise, **rest)


def factors(dtype, m=M, n=N, k=K):
    return random((m, k), dtype, 1), random((k, n), dtype, 2)


def scales(*names):
    values = {"scale_a": 0.3, "scale_b": 1.7, "scale_y": -0.6}
    return {name: np.array([values[name]], np.float32) for name in names}


@every_type
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("trans_a", [False, True])
@pytest.mark.parametrize("trans_b", [False, True])
def test_every_type_transpose_and_activation(device, dtype, activation, trans_a, trans_b):
    options = {"trans_a": trans_a, "trans_b": trans_b, "activation": activation, "alpha": 0.25}
    takes_any_layout = dtype != FLOAT8 or device.compute_capability // 10 in (10, 11)
    if takes_any_layout or (trans_b and not trans_a):
        check(device, *factors(dtype, 16, 48), **options)
    else:
        with pytest.raises(ValueError, match=r"transA=0, and B as \[N, K\] with transB=1"):
            check(device, *factors(dtype, 16, 48), **options)


@every_type
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("c_shape", [None, (M, N), (N,), (M, 1), ()], ids=str)
def test_bias_and_scales(device, dtype, activation, c_shape):
    output = result_type(dtype)
    bias = {} if c_shape is None else {"c": random(c_shape, output)}
    for beta in 1, -0.5:
        for names in (), ("scale_a", "scale_b"), ("scale_y",), ("scale_a", "scale_b", "scale_y"):
            options = {"beta": beta, "activation": activation, **bias, **scales(*names)}
            check(device, *factors(dtype), out_type=output, **options)


@every_wide_type
@pytest.mark.parametrize(
    "sizes", [(1, 1, 1), (1, 7, 3), (7, 1, 3), (3, 7, 1), (5, 300, 3)], ids=str
)
def test_odd_sizes(device, dtype, sizes):
    for trans_a, trans_b in (False, False), (True, True):
        options = {"c": random(sizes[1:2], dtype), "trans_a": trans_a, "trans_b": trans_b}
        check(device, *factors(dtype, *sizes), **options)
        check(device, *factors(dtype, *sizes), **options, activation="RELU", **scales("scale_y"))


@every_type
@pytest.mark.parametrize("sizes", [(0, N, K), (M, 0, K), (M, N, 0)], ids=str)
def test_empty_dimensions(device, dtype, sizes):
    c = random(sizes[:2], result_type(dtype))
    check(device, *factors(dtype, *sizes), c=c, beta=2, activation="RELU")


@every_wide_type
def test_c_is_not_read_when_beta_is_zero(device, dtype):
    check(device, *factors(dtype), c=np.full((M, N), np.nan, dtype), beta=0)


@every_type
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("c_shape", [(N,), (M, N), (M, 1)], ids=str)
@pytest.mark.parametrize("names", [(), ("scale_a",), ("scale_y",)], ids=str)
def test_nan_survives_every_path(device, dtype, activation, c_shape, names):
    (a, b), c = factors(dtype), random(c_shape, result_type(dtype))
    a[3, 5] = np.nan
    options = {name: device.put(value) for name, value in scales(*names).items()}
    y = gemm(device.put(a), device.put(b.T).T, device.put(c), activation=activation, **options)
    missing = np.isnan(device.get(y).astype(float))
    assert missing[3].all() and missing.sum() == N


@every_wide_type
def test_views_with_offsets_and_strides(device, dtype):
    a, b, c = random((M + 2, K + 5), dtype), random((N + 1, K + 3), dtype), random((N, M), dtype)
    frame = device.put(np.zeros((M, N + 3), dtype))
    for options in {}, {"c": c.T}:
        on_device = {name: device.put(value.T).T for name, value in options.items()}
        views = device.put(a)[2:, 1 : K + 1], device.put(b)[1:, 3:].T
        gemm(*views, **on_device, out=frame[:, 1 : N + 1])
        y = device.get(frame)
        assert_is_gemm(y[:, 1 : N + 1], a[2:, 1 : K + 1], b[1:, 3:].T, **options)
        assert not y[:, [0, N + 1, N + 2]].astype(float).any()


@every_type
@pytest.mark.parametrize("names", [(), ("scale_y",)])
def test_out_may_be_c(device, dtype, names):
    (a, b), c = factors(dtype), random((M, N), result_type(dtype))
    y, on_device = device.put(c), {name: device.put(x) for name, x in scales(*names).items()}
    assert gemm(device.put(a), device.put(b.T).T, y, out=y, activation="RELU", **on_device) is y
    assert_is_gemm(device.get(y), a, b, c, activation="RELU", **scales(*names))


@pytest.mark.parametrize(
    ("dtype", "out_type"),
    [(FLOAT8, BFLOAT16), (FLOAT8, DTYPES[1]), (DTYPES[1], DTYPES[0]), (BFLOAT16, DTYPES[0])],
    ids=str,
)
def test_out_chooses_the_type(device, dtype, out_type):
    both = scales("scale_a", "scale_b")
    check(device, *factors(dtype), out_type=out_type, c=random((N,), out_type), **both)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_scales_apply_before_float16_overflows(device, activation):
    a, b = np.full((M, K), 200, np.float16), np.full((K, N), 300, np.float16)
    check(device, a, b, scale_y=np.array(1e-3, np.float16), activation=activation)


@every_type
@pytest.mark.parametrize("name", ["16F", "32F_FAST_16F", "32F_FAST_16BF", "32F_FAST_TF32", "32I"])
def test_hints_keep_the_answer(device, dtype, name):
    hints = {"compute_type": f"CUBLAS_COMPUTE_{name}", "fast_accumulation": True, "sm_count": 8}
    for options in {}, {"alpha": 0.1}, scales("scale_a", "scale_b"):
        check(device, *factors(dtype), hints=hints, noise=1e-2, **options)


@only_float8
def test_float8_names_the_alignment_it_needs(device, dtype):
    with pytest.raises(ValueError, match="K to be a multiple of 16, but it is 20"):
        check(device, *factors(dtype, k=20))
    with pytest.raises(ValueError, match="N to be a multiple of 16, but it is 5"):
        check(device, *factors(dtype, n=5))


def test_threads_share_the_library(device):
    def work(seed):
        for rows in range(1, 6):
            a, b = factors(np.float16, seed + rows)
            check(device, a, b, activation="GELU", **scales("scale_a", "scale_b", "scale_y"))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(8)))
