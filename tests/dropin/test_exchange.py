"""Values pass between ortcy and onnxruntime, and answer the same questions."""

import gc
import weakref

import numpy as np
import onnx
import onnxruntime
import pytest
import scipy.sparse
from onnx import helper
from small_models import add, identity, parse, rows
from stock import stock_session
from systems import IS_WINDOWS

from ortcy import InputError, OrtSession, OrtValue, RuntimeUnavailable

pytestmark = pytest.mark.usefixtures("shared")
# The refusal is what Windows must give.
needs_any_value = pytest.mark.xfail(
    IS_WINDOWS, reason="only dense tensors pass", raises=RuntimeUnavailable, strict=True
)
same = np.testing.assert_array_equal
QUESTIONS = [
    "data_type",
    "device_name",
    "element_type",
    "has_value",
    "is_sparse_tensor",
    "is_tensor",
    "is_tensor_sequence",
    "shape",
    "tensor_size_in_bytes",
]


def answers(value, questions=QUESTIONS):
    return {question: getattr(value, question)() for question in questions}


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "u2", "i8", "?"])
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_tensors_answer_alike_and_share_memory(dtype, shape):
    x = np.ones(shape, dtype)
    ours, theirs = OrtValue(x), onnxruntime.OrtValue.ortvalue_from_numpy(x)
    made = OrtValue.ortvalue_from_shape_and_type(shape, dtype)
    for value in (ours, made, ours.to_onnxruntime(), OrtValue(theirs)):
        assert answers(value) == answers(theirs)
    if x.size:
        assert ours.to_onnxruntime().data_ptr() == OrtValue(theirs).data_ptr() == x.ctypes.data


def test_onnxruntime_takes_our_values_as_they_are():
    x, stock = rows(3), stock_session(add())
    (value,) = OrtSession(add()).run_with_ort_values([x])
    same(stock.run(None, {"X": value})[0], 4 * x)
    same(stock.run_with_ort_values(None, {"X": value})[0].numpy(), 4 * x)
    binding, y = stock.io_binding(), OrtValue.ortvalue_from_shape_and_type([3, 4], np.float32)
    binding.bind_ortvalue_input("X", value)
    binding.bind_ortvalue_output("Y", y)
    stock.run_with_iobinding(binding)
    same(y.numpy(), 4 * x)


def test_a_passed_value_outlives_its_source():
    theirs = OrtValue(np.full(1 << 18, 7.0)).to_onnxruntime()
    ours = OrtValue(onnxruntime.OrtValue.ortvalue_from_numpy(np.full(1 << 18, 8.0)))
    gc.collect()
    np.zeros(1 << 18).fill(1)
    assert (theirs.numpy().min(), ours.numpy().min()) == (7, 8)


def test_a_bound_value_keeps_the_array_that_it_was_made_from():
    session, y = OrtSession(add()), np.zeros((3, 4), "f")
    value, reference = onnxruntime.OrtValue.ortvalue_from_numpy(y), weakref.ref(y)
    binding = session.io_binding()
    binding.bind_cpu_input("X", rows(3))
    binding.bind_ortvalue_output("Y", value)
    del y, value
    gc.collect()
    assert reference() is not None
    session.run_with_iobinding(binding)
    same(reference(), 2 * rows(3))


@needs_any_value
def test_sequences_pass_both_ways():
    split = parse("g (float[N] X) => (seq(float[1]) S) { S = SplitToSequence(X) }")
    join = parse("g (seq(float[1]) S) => (float[N] Y) { Y = ConcatFromSequence<axis = 0>(S) }")
    x = np.arange(3, dtype="f")
    for first, second in [(OrtSession, stock_session), (stock_session, OrtSession)]:
        (parts,) = first(split).run_with_ort_values(None, {"X": OrtValue(x)})
        assert parts.is_tensor_sequence() and parts.element_type() == onnx.TensorProto.FLOAT
        same(second(join).run_with_ort_values(None, {"S": parts})[0].numpy(), x)


def test_update_inplace():
    x = rows(2)
    value = OrtValue(x)
    value.update_inplace(np.ones((4, 2), "f").T)
    assert x.sum() == 8
    value.update_inplace(onnxruntime.OrtValue.ortvalue_from_numpy(x + 1))
    assert x.sum() == 16
    for wrong in (np.ones((2, 4)), np.ones(3, "f")):
        with pytest.raises(InputError, match="cannot be overwritten"):
            value.update_inplace(wrong)
    with pytest.raises(InputError, match="cannot be overwritten"):
        OrtValue(["a"]).update_inplace(["b"])


def test_bytes_read_as_an_onnx_type():
    bits = np.array([0x3F80, 0xC000], np.uint16)
    value = OrtValue.ortvalue_from_numpy_with_onnx_type(bits, onnx.TensorProto.BFLOAT16)
    assert value.numpy().astype(float).tolist() == [1, -2] and value.data_ptr() == bits.ctypes.data
    with pytest.raises(InputError, match="uint16 cannot be read as float32"):
        OrtValue.ortvalue_from_numpy_with_onnx_type(bits, onnx.TensorProto.FLOAT)


def test_raw_bytes_are_strings():
    x = np.array([b"abcd", b"efgh"], "V4")
    same(
        OrtSession(identity(object)).run_1_1(x),
        stock_session(identity(object)).run(None, {"X": x})[0],
    )


def sparse_product():
    node = helper.make_node("SparseToDenseMatMul", ["A", "B"], ["Y"], domain="com.microsoft")
    info = helper.make_tensor_value_info
    inputs = [helper.make_sparse_tensor_value_info("A", 1, [5, 6]), info("B", 1, [6, 2])]
    graph = helper.make_graph([node], "g", inputs, [info("Y", 1, [5, 2])])
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets)


@needs_any_value
@pytest.mark.parametrize("form", ["coo", "csr", "csc", "tensor", "our value", "their value"])
def test_sparse_inputs(form):
    dense = np.random.default_rng(0).integers(-1, 2, (5, 6)).astype("f")
    b, a = np.arange(12, dtype="f").reshape(6, 2), scipy.sparse.coo_matrix(dense)
    if len(form) == 3:
        a = a.asformat(form).astype(float)
    else:
        places = np.column_stack([a.row, a.col]).astype(np.int64)
        cpu = onnxruntime.OrtDevice.make("cpu", 0)
        a = onnxruntime.SparseTensor.sparse_coo_from_numpy(np.array([5, 6]), a.data, places, cpu)
    if form.endswith("value"):
        a = (
            OrtValue if form == "our value" else onnxruntime.OrtValue
        ).ort_value_from_sparse_tensor(a)
    session = OrtSession(sparse_product())
    same(session.run({"A": a, "B": b})[0], dense @ b)
    with pytest.raises(InputError, match="a scipy matrix"):
        session.run({"A": dense, "B": b})


@needs_any_value
def test_sparse_outputs():
    values = onnx.numpy_helper.from_array(np.array([1, 2], "f"), "S")
    places = onnx.numpy_helper.from_array(np.array([1, 5]), "places")
    output = helper.make_sparse_tensor_value_info("S", 1, [2, 3])
    tensor = helper.make_sparse_tensor(values, places, [2, 3])
    graph = helper.make_graph([], "g", [], [output], sparse_initializer=[tensor])
    session = OrtSession(
        helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
    )
    (value,) = session.run_with_ort_values({})
    assert value.is_sparse_tensor() and value.shape() == [2, 3]
    for result in (session.run({})[0], value.as_sparse_tensor(), value.to_python()):
        assert result.dense_shape() == [2, 3] and result.values().tolist() == [1, 2]
        assert result.as_coo_view().indices().tolist() == [1, 5]


def test_vectors_of_values():
    compiled, x = onnxruntime.capi.onnxruntime_pybind11_state, rows(3)
    feeds, fetches = compiled.OrtValueVector(), compiled.OrtValueVector()
    feeds.push_back(onnxruntime.OrtValue.ortvalue_from_numpy(x)._ortvalue)
    cpu = onnxruntime.OrtDevice.make("cpu", 0)._get_c_device()
    session = OrtSession(add())
    for _ in range(2):  # the second time it fills what the first made
        x += 1
        session.run_with_ortvaluevector(None, ["X"], feeds, ["Y"], fetches, [cpu])
        assert len(fetches) == 1
        same(fetches[0].numpy(), x + x)


def test_a_binding_before_its_first_run():
    binding, y = OrtSession(add()).io_binding(), OrtValue(rows(3))
    with pytest.raises(InputError, match="no input 'x'"):
        binding.bind_cpu_input("x", rows(1))
    with pytest.raises(InputError, match="no output 'y'"):
        binding.bind_output("y")
    binding.bind_ortvalue_output("Y", y)
    assert binding.get_outputs()[0].data_ptr() == y.data_ptr()
    assert binding.get_outputs_as_ortvaluevector()[0].data_ptr() == y.data_ptr()
