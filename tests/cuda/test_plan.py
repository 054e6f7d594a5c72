"""The planning, which needs nothing of CUDA: numpy does what cuBLASLt would be asked to do."""

import ctypes

import numpy as np
import pytest
from gemm_devices import ACTIVATIONS, DTYPES, FLOAT8, activate, assert_is_gemm, random, result_type
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from onnx.helper import tensor_dtype_to_np_dtype

from ortcy.kernels.cuda import _gemm, gemm

Entry = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, *3 * [ctypes.c_void_p])


@pytest.fixture
def plans(host):
    """Like `gemm`, but returns its plans, and the result that it left unwritten."""
    seen = {}
    entry = Entry(lambda job, *rest: seen.update(_gemm.read_plans(job, 90)) or 0)
    _gemm.use_entry(entry)

    def plan(*arguments, **options):
        return {"y": gemm(*arguments, **options), **seen}

    yield plan


def column_major(data, type, shape, leading, transposed=False):
    dtype, (rows, columns) = tensor_dtype_to_np_dtype(type), shape
    memory = (ctypes.c_char * (dtype.itemsize * (leading * (columns - 1) + rows))).from_address(
        data
    )
    matrix = np.ndarray(shape, dtype, memory, strides=(dtype.itemsize, dtype.itemsize * leading))
    return matrix.T if transposed else matrix


def product(plan):
    for name in "first", "second", "d":
        assert plan[name]["leading"] >= plan[name]["shape"][0]
    first, second = (column_major(**plan[name]).astype(float) for name in ("first", "second"))
    return first @ second


def replay(plan, scale_a=1, scale_b=1, scale_y=1):
    alpha, beta, d = plan["alpha"], plan["beta"], plan["d"]
    if plan["folds_scales"]:
        alpha, beta = alpha * scale_a * scale_b * scale_y, beta * scale_y
    for address in filter(None, (plan["scale_first"], plan["scale_second"])):
        alpha *= ctypes.c_float.from_address(address).value
    x = alpha * product(plan)
    if beta:
        x += beta * column_major(**plan["c"]).astype(float)
    if plan["bias"]:
        x += column_major(plan["bias"], d["type"], (d["shape"][0], 1), 0).astype(float)
    activation = "RELU" if plan["rectifies_after"] else ACTIVATIONS[plan["activation"]]
    column_major(**d)[...] = activate(x, activation)


@st.composite
def stored(draw, host, matrix):
    """`matrix` in either order, inside a larger array."""
    flip, margin = draw(st.booleans()), draw(st.sampled_from([0, 1, 8]))
    inner = matrix.T if flip else matrix
    view = host.empty(np.add(inner.shape, margin), matrix.dtype)[margin:, margin:]
    view[...] = inner
    return view.T if flip else view


@settings(max_examples=400, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_plans_compute_the_formula(plans, host, data):
    draw = data.draw
    dtype, (m, n, k) = draw(st.sampled_from(DTYPES)), draw(st.tuples(*3 * [st.integers(1, 5)]))
    a, b = random((m, k), dtype, 1), random((k, n), dtype, 2)
    c = random(draw(st.sampled_from([(m, n), (1, n), (m, 1), (1, 1)])), result_type(dtype), 3)
    trans_a, trans_b = draw(st.booleans()), draw(st.booleans())
    values = {"scale_a": 0.5, "scale_b": 3.0, "scale_y": -2.0}
    scales = {name: values[name] for name in draw(st.sets(st.sampled_from(list(values))))}
    options = {
        "alpha": draw(st.sampled_from([1, -0.75])),
        "beta": draw(st.sampled_from([0, 1, 0.5])),
        "activation": draw(st.sampled_from(ACTIVATIONS)),
    }
    arrays = [draw(stored(host, x)) for x in (a.T if trans_a else a, b.T if trans_b else b, c)]
    on_device = {name: host.put(np.float32(value)) for name, value in scales.items()}

    plan = plans(*arrays, trans_a=trans_a, trans_b=trans_b, **on_device, **options)

    np.testing.assert_allclose(product(plan["product"]).T, a.astype(float) @ b.astype(float))
    if plan["fused"]:
        replay(plan["fused"], **scales)
        assert_is_gemm(host.get(plan["y"]), a, b, c, noise=1e-6, **options, **scales)
    else:
        assert options["beta"] or (options["activation"] and "scale_y" in scales)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("rows", [1, 3])
def test_a_linear_layer_is_one_call_in_the_tn_form(plans, host, dtype, rows):
    x, weights = host.empty((rows, 32), dtype), host.empty((8, 32), dtype)
    bias = host.empty((8,), result_type(dtype))
    plan = plans(x, weights, bias, trans_b=True, activation="GELU")["fused"]
    assert plan["first"]["transposed"] and not plan["second"]["transposed"]
    assert bool(plan["bias"]) == (dtype != FLOAT8)
    assert not plan["folds_scales"]


def test_only_float8_scales_go_to_cublas(plans, host):
    scale = host.put(np.float32(2))
    for dtype in DTYPES:
        a = host.empty((16, 16), dtype)
        plan = plans(a, a.T, scale_a=scale, fast_accumulation=True, sm_count=7)["fused"]
        assert plan["scale_second"] == (scale.ctypes.data if dtype == FLOAT8 else 0)
        assert plan["fast_accumulation"] == (dtype == FLOAT8) != plan["folds_scales"]
        assert plan["sm_count"] == 7


def test_a_lower_precision_applies_to_its_own_type_only(plans, host):
    def lowers(dtype, name, **options):
        a = host.empty((4, 4), dtype)
        return plans(a, a, compute_type=f"CUBLAS_COMPUTE_{name}", **options)["fused"][
            "compute_type"
        ]

    assert [bool(lowers(dtype, "16F")) for dtype in DTYPES] == [False, True, False, False]
    assert [bool(lowers(dtype, "32F_FAST_TF32")) for dtype in DTYPES] == [True, False, False, False]
    assert not lowers(np.float16, "16F", alpha=0.1)


def test_refusals_of_float8_name_the_cause(plans, host):
    a = host.empty((16, 64), FLOAT8)
    assert "transB=1" in plans(a.T, a)["refusal"]
    assert "K to be a multiple of 16, but it is 20" in plans(a[:, :20], a[:, :20].T)["refusal"]
    assert "address and the stride of B" in plans(a[:, :16], a[:, 1:17].T)["refusal"]
    assert "N to be a multiple of 16, but it is 8" in plans(a, a[:8].T)["refusal"]


BAD_CALLS = {
    "inner dimensions differ": lambda a, x: gemm(a, a[:3]),
    "rank 2": lambda a, x: gemm(a[0], a),
    "does not broadcast": lambda a, x: gemm(a, a, a[:2]),
    "A is float and B is float16": lambda a, x: gemm(a, a.astype(np.float16)),
    "C is float16": lambda a, x: gemm(a, a, a.astype(np.float16)),
    "cannot give float16": lambda a, x: gemm(a, a, out=a.astype(np.float16)),
    "b is float64; cast it": lambda a, x: gemm(a, a.astype(float)),
    "b is >f4": lambda a, x: gemm(a, a.astype(">f4")),
    "scaleA must hold one value": lambda a, x: gemm(a, a, scale_a=a[0]),
    "scale_y must be a cupy array": lambda a, x: gemm(a, a, scale_y=2.0),
    "a must be a CuPy array or a PyTorch": lambda a, x: gemm(np.eye(4), a),
    "A has strides.*contiguous copy": lambda a, x: gemm(x[::2, ::2], a),
    "B has strides.*contiguous copy": lambda a, x: gemm(a, a[::-1]),
    "out has shape": lambda a, x: gemm(a, a, out=x),
    "out has strides": lambda a, x: gemm(a, a, out=x[:4, :4].T),
    "out overlaps A": lambda a, x: gemm(a, a, out=a),
    "out overlaps C": lambda a, x: gemm(a, a, x[0, :4], out=x[:4, :4]),
    "activation is 'TANH'": lambda a, x: gemm(a, a, activation="tanh"),
    "computeType is 'TF32'": lambda a, x: gemm(a, a, compute_type="TF32"),
    "smCount is -1": lambda a, x: gemm(a, a, sm_count=-1),
}


@pytest.mark.parametrize("message", BAD_CALLS)
def test_bad_calls_name_the_cause(plans, host, message):
    with pytest.raises((TypeError, ValueError), match=message):
        BAD_CALLS[message](host.empty((4, 4), np.float32), host.empty((8, 8), np.float32))
