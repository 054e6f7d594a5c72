"""A plug-in provider with memory of its own. `.ci/check-webgpu` supplies it, and a driver."""

import json
import os
import pickle

import numpy as np
import onnx
import onnxruntime
import pytest
from small_models import add, parse, rows, stumps
from stock import stock_session

import ortcy
from ortcy import OrtSession, OrtValue
from ortcy._cli import main

pytestmark = pytest.mark.skipif(
    "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER" not in os.environ, reason="run .ci/check-webgpu"
)
WEBGPU, CPU = "WebGpuExecutionProvider", "CPUExecutionProvider"
ONLY = {"session.disable_cpu_ep_fallback": "1"}
same = np.testing.assert_array_equal


@pytest.fixture(scope="module", autouse=True)
def plug_in():
    import onnxruntime_ep_webgpu

    ortcy.register_execution_provider_library("webgpu", onnxruntime_ep_webgpu.get_library_path())


def options_with_device(**settings):
    options = onnxruntime.SessionOptions()
    devices = [device for device in ortcy.get_ep_devices() if device.ep_name == WEBGPU]
    options.add_provider_for_devices(devices, settings)
    return options


def by_name(model, config=ONLY):
    return OrtSession(model, providers=[WEBGPU], config=config)


def by_options(model, config=ONLY):
    return OrtSession(model, options_with_device(), config=config)


def product():
    return parse("g (float[N, K] X, float[K, M] W) => (float[N, M] Y) { Y = MatMul(X, W) }")


def quantized_product(depth, width):
    random, blocks = np.random.default_rng(1), -(-depth // 32)
    model = parse(f"""g (float[N, {depth}] X) => (float[N, {width}] Y) {{
        Y = com.microsoft.MatMulNBits<K = {depth}, N = {width}, bits = 4, block_size = 32>(X, B, S)
    }}""")
    model.opset_import.add(domain="com.microsoft", version=1)
    weights = {
        "B": random.integers(0, 256, (width, blocks, 16), np.uint8),
        "S": random.random(width * blocks, "f") / 8,
    }
    model.graph.initializer.extend(onnx.numpy_helper.from_array(x, n) for n, x in weights.items())
    return model


@pytest.mark.parametrize("open_session", [by_name, by_options])
@pytest.mark.parametrize(
    ("model", "shapes"),
    [
        (add("N, M"), [[(3, 4)], [(1, 1)], [(7, 13)], [(0, 4)]]),
        (product(), [[(4, 8), (8, 4)], [(3, 5), (5, 7)], [(1, 1), (1, 1)], [(0, 5), (5, 7)]]),
        (quantized_product(64, 16), [[(1, 64)], [(5, 64)], [(0, 64)]]),
        (quantized_product(96, 7), [[(3, 96)]]),
    ],
    ids=["Add", "MatMul", "MatMulNBits", "odd MatMulNBits"],
)
def test_the_device_agrees_with_the_cpu(open_session, model, shapes):
    session, random = open_session(model), np.random.default_rng(0)
    assert session.get_providers() == [WEBGPU, CPU]
    assert session.get_input_epdevices()[0].ep_name == WEBGPU
    for sizes in shapes:
        feeds = {name: random.random(size, "f") for name, size in zip("XW", sizes, strict=False)}
        (expected,) = stock_session(model).run(None, feeds)
        np.testing.assert_allclose(session.run(feeds)[0], expected, atol=1e-4, strict=True)


@pytest.mark.parametrize("open_session", [by_name, by_options])
def test_our_nodes_run_beside_the_device(open_session):
    model, x = stumps(), rows(9)
    model.graph.node[0].input[0] = "doubled"
    model.graph.node.insert(0, onnx.helper.make_node("Add", ["X", "X"], ["doubled"]))
    session = open_session(model, {"session.record_ep_graph_assignment_info": 1})
    parts = session.get_provider_graph_assignment_info()
    placed = {(part.ep_name, node.domain) for part in parts for node in part.get_nodes()}
    assert placed == {(WEBGPU, ""), (CPU, "ai.ortcy")}
    same(session.run_1_1(x), stock_session(model).run(None, {"X": x})[0])
    with pytest.raises(ortcy.ModelError, match="fallback"):
        open_session(model, ONLY)


def test_values_stay_on_the_device():
    session, x = by_name(add()), rows(3)
    value = OrtValue.ortvalue_from_numpy(x, "webgpu")
    for _ in range(3):
        binding = session.io_binding()
        binding.bind_ortvalue_input("X", value)
        binding.bind_output("Y", "webgpu")
        session.run_with_iobinding(binding)
        (value,) = binding.get_outputs()
        assert (value.device_name(), value.shape()) == ("webgpu", [3, 4])
    same(session.run([value])[0], 16 * x)
    same(session.run([value.to_onnxruntime()])[0], 16 * x)
    stock = onnxruntime.InferenceSession(add().SerializeToString(), options_with_device())
    same(stock.run(None, {"X": value})[0], 16 * x)
    session.close()
    same(value.numpy(), 8 * x)
    same(binding.copy_outputs_to_cpu()[0], 8 * x)


def test_fixed_buffers_on_the_device():
    session = by_name(add())
    x = OrtValue.ortvalue_from_shape_and_type([3, 4], np.float32, "webgpu")
    y = session.create_ortvalue_from_shape_and_type([3, 4], np.float32, "webgpu")
    values, addresses = session.io_binding(), session.io_binding()
    values.bind_ortvalue_input("X", x)
    values.bind_ortvalue_output("Y", y)
    addresses.bind_input("X", "webgpu", 0, np.float32, [3, 4], x.data_ptr())
    addresses.bind_output("Y", "webgpu", 0, np.float32, [3, 4], y.data_ptr())
    for step, binding in enumerate([values, values, addresses]):
        x.update_inplace(rows(3) + step)
        session.run_with_iobinding(binding)
        same(y.numpy(), 2 * (rows(3) + step))
    with pytest.raises(ortcy.OrtError, match="dimensions"):
        session.run([OrtValue.ortvalue_from_numpy(np.ones((3, 5), "f"), "webgpu")])


@pytest.mark.parametrize("named", [True, False])
def test_a_captured_graph_never_answers_for_other_values(named):
    model, capture = add("3, 4"), {"enableGraphCapture": "1"}
    session = (
        OrtSession(model, providers=[(WEBGPU, capture)])
        if named
        else OrtSession(model, options_with_device(**capture))
    )

    def bound():
        x, y = (OrtValue.ortvalue_from_shape_and_type([3, 4], np.float32, "webgpu") for _ in "xy")
        binding = session.io_binding()
        binding.bind_ortvalue_input("X", x)
        binding.bind_ortvalue_output("Y", y)
        return binding, x, y

    for _ in range(2):
        with pytest.raises(ortcy.InputError, match="needs run_with_iobinding"):
            session.run([rows(3)])
        binding, x, y = bound()
        binding.bind_ortvalue_input("X", OrtValue.ortvalue_from_numpy(rows(2), "webgpu"))
        with pytest.raises(ortcy.OrtError, match="dimensions"):
            session.run_with_iobinding(binding)
        binding.bind_ortvalue_input("X", x)
        for step in range(3):
            x.update_inplace(rows(3) + step)
            session.run_with_iobinding(binding)
            same(y.numpy(), 2 * (rows(3) + step))
        with pytest.raises(ortcy.InputError, match="captured with other values"):
            session.run_with_iobinding(bound()[0])
        session.release_captured_graph()
    binding.bind_cpu_input("X", rows(3))
    with pytest.raises(ortcy.InputError, match="on the device"):
        session.run_with_iobinding(binding)
    with pytest.raises(ortcy.InputError, match="cannot bind"):
        session.bind([rows(3)], [rows(3)])
    uncaptured = onnxruntime.RunOptions()
    uncaptured.add_run_config_entry("gpu_graph_id", "-1")
    session.run_with_iobinding(binding, uncaptured)
    same([y.numpy()], session.run([rows(3)], None, uncaptured))
    same(y.numpy(), 2 * rows(3))


def test_outputs_on_both_sides():
    model = parse("g (float[3, 4] X) => (float[3, 4] Y, float[3, 4] Z) { Y = Neg(X) Z = Abs(X) }")
    session, x, z = by_name(model), rows(3), np.zeros((3, 4), "f")
    binding = session.io_binding()
    binding.bind_cpu_input("X", x)
    binding.bind_output("Y", "webgpu")
    binding.bind_output("Z", "cpu", 0, np.float32, z.shape, z.ctypes.data)
    for _ in range(2):
        x -= 1
        session.run_with_iobinding(binding)
        assert [value.device_name() for value in binding.get_outputs()] == ["webgpu", "cpu"]
        same([binding.get_outputs()[0].numpy(), z], [-x, abs(x)])


def test_changing_providers():
    session = OrtSession(add())
    session.set_providers([WEBGPU])
    for moved in (session, pickle.loads(pickle.dumps(session))):
        assert moved.get_input_epdevices()[0].ep_name == WEBGPU
        same(moved.run_1_1(rows(2)), 2 * rows(2))
    with pytest.raises(ortcy.ModelError, match="name them in providers="):
        pickle.dumps(by_options(add()))
    with pytest.warns(UserWarning, match="name the providers in one place"):
        session = OrtSession(add(), options_with_device(), providers=[CPU])
    assert session.get_input_memory_infos()[0].name == "Cpu"


def test_fallback_is_asked_for():
    absent = [(WEBGPU, {"device_id": 99})]
    with pytest.raises(ortcy.RuntimeUnavailable, match="99"):
        OrtSession(add(), providers=absent)
    with pytest.warns(UserWarning, match="falling back to the CPU"):
        assert OrtSession(add(), providers=absent, enable_fallback=True).get_providers() == [CPU]


def test_info_lists_the_device(capsys):
    main(["info", "--json"])
    assert WEBGPU in [
        device["provider"] for device in json.loads(capsys.readouterr().out)["devices"]
    ]
