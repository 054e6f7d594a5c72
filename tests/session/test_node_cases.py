"""ONNX's own node cases, through both runtimes."""

import warnings

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.backend.test.case import node as node_cases
from onnxruntime.capi import onnxruntime_pybind11_state as state
from small_models import parse
from stock import RELEASE, stock_session

import ortcy

RANDOM = ("bernoulli", "training_dropout", "random")
RUNTIME_ERRORS = (
    state.Fail,
    state.InvalidArgument,
    state.InvalidGraph,
    state.NotImplemented,
    state.RuntimeException,
)


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return node_cases.collect_testcases(None)


def as_python(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value


def is_exotic(value):
    """Of a type that only ml_dtypes has."""
    return isinstance(value, np.ndarray) and value.dtype.type.__module__ == "ml_dtypes"


def assert_same(actual, expected):
    if isinstance(expected, list):
        assert len(actual) == len(expected)
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, np.ndarray):
        if is_exotic(actual) and expected.dtype == np.uint8:  # onnxruntime returns float8's bits
            actual = actual.view(np.uint8)
        np.testing.assert_array_equal(actual, expected, strict=True)
    else:
        assert actual == expected


def is_bindable(value):
    return isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and not is_exotic(value)


def assert_binding_repeats(session, feeds, expected):
    """The arrays get their contents only after they are bound, and are written at every call."""
    optional = any("optional" in port.type for port in session.get_inputs() + session.get_outputs())
    if optional or not all(map(is_bindable, [*feeds.values(), *expected])):
        return
    inputs = {name: np.zeros(value.shape, value.dtype) for name, value in feeds.items()}
    call = session.bind(inputs, [np.empty(value.shape, value.dtype) for value in expected])
    for name, value in feeds.items():
        inputs[name][...] = value
    for filler in (0, 1):
        for output in call.outputs:
            output.fill(filler)
        assert_same(list(call()), expected)


def load_stock(case):
    """Loads the case, or None. onnx may be ahead of the runtime in IR version alone."""
    case.model.ir_version = min(case.model.ir_version, 10)
    try:
        return stock_session(case.model)
    except RUNTIME_ERRORS:
        return None


def load_ours(case, **options):
    return ortcy.OrtSession(case.model, intra_op_num_threads=1, log_severity_level=4, **options)


def without_program(case, session, feeds, reference):
    """A case that is fused as a network must agree to rounding. The executor then has its turn."""
    if not any(report.node == "ortcy/network" for report in session.explain()):
        return session
    for ours, theirs in zip(session.run(None, feeds), reference, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5, strict=True)
    return load_ours(case, accelerate=False)


@pytest.mark.unsanitized
def test_every_case_that_the_runtime_can_load(cases):
    same, exotic, failures = 0, 0, {}
    for case in cases:
        stock = load_stock(case)
        try:
            session = load_ours(case)
        except ortcy.ModelError as error:
            if stock is not None:
                failures[case.name] = f"only onnxruntime loads it: {error}"[:300]
            continue
        inputs, expected = ([as_python(v) for v in side] for side in case.data_sets[0])
        feeds = dict(zip((i.name for i in case.model.graph.input), inputs, strict=True))
        try:
            # Where only ortcy loads a case, with a kernel of its own, ONNX's outputs decide.
            reference = stock and stock.run(None, feeds)
        except Exception:
            reference = None
            if not any(map(is_exotic, inputs + expected)):
                continue
        try:
            if reference is not None:
                session = without_program(case, session, feeds, reference)
            actual = session.run(None, feeds)
            if reference is None:
                for ours, theirs in zip(actual, expected, strict=True):
                    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
                    if ours.dtype == object:
                        assert ours.tolist() == theirs.tolist()
                        continue
                    if case.name.startswith("test_cast") and "int" in ours.dtype.name:
                        # ONNX leaves a cast of a number out of range undefined.
                        in_range = inputs[0].astype(float) == theirs.astype(float)
                        ours, theirs = ours[in_range], theirs[in_range]
                    rtol = 2**-6 if ours.dtype.name == "bfloat16" else case.rtol
                    np.testing.assert_allclose(
                        ours.astype(float), theirs.astype(float), rtol, case.atol
                    )
                exotic += 1
            elif any(word in case.name for word in RANDOM):
                assert [a.shape for a in actual] == [r.shape for r in reference]
            else:
                assert_same(actual, reference)
                assert_binding_repeats(session, feeds, actual)
                same += 1
        except Exception as error:
            failures[case.name] = str(error)[:300]
    assert not failures
    assert same > 700  # onnxruntime 1.19 loads about half of the cases
    if RELEASE >= (1, 32):
        assert same > 1100 and exotic > 50


def both(model, feeds):
    actual = ortcy.OrtSession(model).run(feeds)
    assert_same(actual, stock_session(model).run(None, feeds))
    return actual[0]


def test_matmul_nbits():
    rng = np.random.default_rng(0)
    model = parse("""g (float[2, 32] A, uint8[3, 1, 16] B, float[3] S) => (float[2, 3] Y) {
        Y = com.microsoft.MatMulNBits<K = 32, N = 3, bits = 4, block_size = 32>(A, B, S)
    }""")
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    a, scales = rng.normal(size=(2, 32)).astype("f"), np.float32([0.5, 1, 2])
    packed = rng.integers(0, 256, (3, 1, 16), np.uint8)
    weights = (np.stack([packed & 15, packed >> 4], -1).reshape(3, 32) - 8.0) * scales[:, None]
    np.testing.assert_allclose(
        both(model, {"A": a, "B": packed, "S": scales}), a @ weights.T, atol=1e-3
    )


def test_concat_with_an_empty_input():
    model = parse(
        "g (float[N, 2] A, float[M, 2] B) => (float[K, 2] Y) { Y = Concat<axis = 0>(A, B) }"
    )
    b = np.float32([[1, 2]])
    np.testing.assert_array_equal(both(model, {"A": b[:0], "B": b}), b)


@pytest.mark.parametrize("size", [1, 2, 3])
def test_where_on_a_few_bools(size):
    model = parse("g (bool[N] C, float[N] A, float[N] B) => (float[N] Y) { Y = Where(C, A, B) }")
    c, a = np.array([True, False, True][:size]), np.arange(1, size + 1, dtype="f")
    np.testing.assert_array_equal(both(model, {"C": c, "A": a, "B": -a}), np.where(c, a, -a))


def test_float16_resize():
    model = parse(
        "g (float16[1, 1, 2, 2] X, float[4] S) => (float16[1, 1, H, W] Y) { Y = Resize(X, , S) }"
    )
    x = np.float16([[[[1, 2], [3, 4]]]])
    actual = both(model, {"X": x, "S": np.float32([1, 1, 2, 2])})
    np.testing.assert_array_equal(actual, x.repeat(2, 2).repeat(2, 3), strict=True)
