"""Scripts that use InferenceSession's rarer calls run the same on OrtSession."""

import numpy as np
import onnx
import onnxruntime
import pytest
from small_models import add, parse, rows
from stock import stock_session

from ortcy import InputError, OrtError, OrtSession

same = np.testing.assert_array_equal


@pytest.fixture(params=[stock_session, OrtSession])
def session(request):
    return request.param(add())


def test_allocated_output_follows_the_bound_input(session):
    x, binding = rows(3), session.io_binding()
    session.disable_fallback()
    binding.bind_cpu_input("X", x)
    binding.bind_output("Y")
    for _ in range(2):
        x += 1
        session.run_with_iobinding(binding)
        same(binding.copy_outputs_to_cpu()[0], x + x)
        same(binding.get_outputs()[0].numpy(), x + x)


def test_addresses(session):
    x, y, binding = rows(3), np.zeros((3, 4), "f"), session.io_binding()
    binding.bind_input("X", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("Y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
    binding.synchronize_inputs()
    session.run_with_iobinding(binding)
    same(y, x + x)


def test_onnxruntimes_own_values(session):
    x, y, binding = rows(3), np.zeros((3, 4), "f"), session.io_binding()
    binding.bind_ortvalue_input("X", onnxruntime.OrtValue.ortvalue_from_numpy(x))
    binding.bind_ortvalue_output("Y", onnxruntime.OrtValue.ortvalue_from_numpy(y))
    session.run_with_iobinding(binding)
    same(y, x + x)


def test_mistakes_are_named():
    session, y = OrtSession(add()), np.zeros((2, 4), "f")
    binding = session.io_binding()
    binding.bind_cpu_input("X", rows(1))
    with pytest.raises(InputError, match="no output is bound"):
        session.run_with_iobinding(binding)
    with pytest.raises(OrtError, match=r"'abacus' names no device|needs"):
        binding.bind_output("Y", "abacus")
    with pytest.raises(InputError, match="'X' is bound to a null address"):
        binding.bind_input("X", "cpu", 0, np.float32, [1, 4], 0)
    binding.bind_output("Y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data)
    with pytest.raises(InputError, match=r"'Y' is float32\[1, 4\].*float32\[2, 4\]"):
        session.run_with_iobinding(binding)
    assert not y.any()


def test_a_value_passed_through_does_not_expose_a_read_only_input():
    x = rows(1)
    x.flags.writeable = False
    (value,) = OrtSession(parse("g (float[1, 4] X) => (float[1, 4] X) {}")).run_with_ort_values([x])
    same(value.numpy(), x)
    assert not np.shares_memory(value.numpy(), x)


@pytest.mark.parametrize(
    ("disabled", "folded"), [([], True), (["CastElimination", "ConstantFolding"], False)]
)
def test_disabled_optimizers(tmp_path, disabled, folded):
    model = parse("g (float X) => (float Y) <float c = {2}> { d = Neg(c) Y = Add(X, d) }")
    path = tmp_path / "optimized.onnx"
    OrtSession(model, 1, optimized_file_path=path, disabled_optimizers=disabled)
    assert ("Neg" not in [node.op_type for node in onnx.load(path).graph.node]) == folded


def test_an_element_type_is_read_as_onnx_numbers_it():
    """ONNX's 24 is float8e8m0, a whole byte. The C API's is uint2, which is ONNX's 25."""
    memory, binding = np.zeros(4, np.uint8), OrtSession(add()).io_binding()
    binding.bind_input("X", "cpu", 0, 24, [4], memory.ctypes.data)
    with pytest.raises(InputError, match="as uint2"):
        binding.bind_input("X", "cpu", 0, 25, [4], memory.ctypes.data)
