"""The operators inside onnxruntime: on its CUDA provider, and on its CPU one over the stand-in."""

import ctypes

import numpy as np
import onnxruntime
import pytest
from gemm_devices import ACTIVATIONS, BFLOAT16, FLOAT8, assert_is_gemm, random, result_type
from onnx import TensorProto, helper
from stock import stock_session

import ortcy

DOMAIN = "onnx_extended.ortops.tutorial.cuda"
OPERATORS = [
    ("CustomGemm", np.dtype(np.float32)),
    ("CustomGemm", np.dtype(np.float16)),
    ("CustomGemm", BFLOAT16),
    ("CustomGemmFloat", np.dtype(np.float32)),
    ("CustomGemmFloat16", np.dtype(np.float16)),
    ("CustomGemmFloat8E4M3FN", FLOAT8),
    ("CustomGemmFloat8E4M3FNTime", FLOAT8),
]
INPUTS = ["a", "b", "c", "scale_a", "scale_b", "scale_y"]


def model_of(op_type, feeds, timed=False, **attributes):
    def declare(name, dtype):
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), None)

    names = [name if name in feeds else "" for name in INPUTS[: INPUTS.index([*feeds][-1]) + 1]]
    outputs = [declare("y", result_type(feeds["a"].dtype))]
    outputs += [helper.make_tensor_value_info("seconds", TensorProto.DOUBLE, [1])] * timed
    node = helper.make_node(op_type, names, [o.name for o in outputs], domain=DOMAIN, **attributes)
    graph = helper.make_graph([node], "g", [declare(k, v.dtype) for k, v in feeds.items()], outputs)
    opsets = [helper.make_opsetid("", 19), helper.make_opsetid(DOMAIN, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=9)


@pytest.fixture
def provider(gpu):
    if "CUDAExecutionProvider" not in ortcy.ort_get_available_providers():
        pytest.skip("this onnxruntime has no CUDA provider; onnxruntime-gpu has")


@pytest.fixture(params=["stand_in", "provider"])
def run(request):
    request.getfixturevalue(request.param)
    if request.param == "stand_in":
        options = {"custom_libs": [request.getfixturevalue("stand_in_library")._name]}
    else:
        options = {"enable_cuda": True}

    def run(op_type, feeds, **attributes):
        if (
            options.get("enable_cuda")
            and "Float8" in op_type
            and request.getfixturevalue("gpu") < 89
        ):
            pytest.skip("float8 needs compute capability 8.9")
        session = ortcy.OrtSession(model_of(op_type, feeds, **attributes), **options)
        return session.run(list(feeds.values()))

    return run


@pytest.mark.parametrize(("op_type", "dtype"), OPERATORS, ids=str)
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("names", [[], ["c"], INPUTS[3:5], INPUTS[2:]], ids="+".join)
def test_operators_compute_the_formula(run, op_type, dtype, activation, names):
    a, b = random((5, 32), dtype), random((16, 32), dtype)
    values = [random((16,), result_type(dtype)), *np.float32([[0.5], [1.25], [-3]])]
    rest = {name: value for name, value in zip(INPUTS[2:], values, strict=True) if name in names}
    factors = {"alpha": 0.5, "beta": 2.0}
    attributes = {"transB": 1, "rowMajor": len(names) % 2, "activation": activation or "DEFUALT"}
    [y] = run(op_type, {"a": a, "b": b, **rest}, **factors, **attributes)
    assert y.dtype == result_type(dtype)
    assert_is_gemm(y, a, b.T, activation=activation, **factors, **rest)


def test_beta_defaults_to_zero_and_a_is_transposed(run):
    a, b, c = (random(shape, np.float32) for shape in [(3, 5), (3, 4), (5, 4)])
    assert_is_gemm(run("CustomGemmFloat", {"a": a, "b": b, "c": c}, transA=1)[0], a.T, b)


@pytest.mark.parametrize("dtype", [np.dtype(np.float16), BFLOAT16], ids=str)
def test_custom_gemm_takes_five_inputs_of_one_type(run, dtype):
    shapes = [(3, 3), (3, 3), (3, 3), (1,), ()]
    feeds = {INPUTS[i]: random(shape, dtype, i) for i, shape in enumerate(shapes)}
    assert_is_gemm(run("CustomGemm", feeds, beta=1.0)[0], **feeds)


def test_the_time_form_gives_seconds(run):
    a = random((64, 64), FLOAT8)
    y, seconds = run("CustomGemmFloat8E4M3FNTime", {"a": a, "b": a}, timed=True, transB=1)
    assert_is_gemm(y, a, a.T)
    assert seconds.shape == (1,) and 0 < seconds[0] < 600


def test_the_time_leaves_out_the_setup(stand_in, stand_in_library):
    a = random((80, 16), FLOAT8)  # a shape that no other test has
    model = model_of("CustomGemmFloat8E4M3FNTime", {"a": a, "b": a}, timed=True, transB=1)
    session = ortcy.OrtSession(model, custom_libs=[stand_in_library._name])
    for products in 2, 3:  # only the first run multiplies twice
        assert_is_gemm(session.run([a, a])[0], a, a.T)
        assert (stand_in.searches, stand_in.timed_setups, stand_in.matmuls) == (1, 0, products)


def test_errors_reach_the_caller(run):
    a = random((3, 4), np.float32)
    with pytest.raises(Exception, match="CustomGemmFloat: the inner dimensions differ"):
        run("CustomGemmFloat", {"a": a, "b": a})
    with pytest.raises(Exception, match="scaleA is int64"):
        run("CustomGemm", {"a": a, "b": a.T, "scale_a": np.array(1), "scale_b": np.array(1)})
    with pytest.raises(Exception, match="activation is 'TANH'"):
        run("CustomGemmFloat", {"a": a, "b": a.T}, activation="TANH")


def test_the_library_registers_without_a_gpu(cuda_library):
    a = random((2, 2), np.float32)
    model = model_of("CustomGemm", {"a": a, "b": a})
    with pytest.raises(Exception, match="not a registered function/op"):
        stock_session(model)
    # With the library, the operator is known and only its provider is missing.
    with pytest.raises(Exception, match="NOT_IMPLEMENTED"):
        stock_session(model, libs=[cuda_library])
    assert ctypes.CDLL(cuda_library).ortcy_op_table


def test_an_inference_session_survives_beside_ours(provider, cuda_library):
    a = random((8, 8), np.float32)
    feeds, options = {"a": a, "b": a}, onnxruntime.SessionOptions()
    model = model_of("CustomGemm", feeds).SerializeToString()
    options.register_custom_ops_library(cuda_library)
    theirs = onnxruntime.InferenceSession(model, options, providers=["CUDAExecutionProvider"])
    for _ in range(2):
        assert_is_gemm(ortcy.OrtSession(model, enable_cuda=True).run(feeds)[0], a, a)
        assert_is_gemm(theirs.run(None, feeds)[0], a, a)
