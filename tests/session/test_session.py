"""Loading, options, and what a session says about itself."""

import json
import os
import warnings

import numpy as np
import onnx
import onnxruntime
import pytest
from small_models import add, parse, rows, stumps
from stock import stock_session
from systems import as_elsewhere, needs_proc

import ortcy
from ortcy import InputError, ModelError, OrtError, OrtSession, RuntimeUnavailable

same = np.testing.assert_array_equal
X = rows(3)
cpu_only = pytest.mark.skipif(
    "CUDAExecutionProvider" in onnxruntime.get_available_providers(),
    reason="needs a CPU-only build",
)


def test_a_model_is_a_path_bytes_or_a_proto(tmp_path):
    model, path = add(), tmp_path / "modèle.onnx"
    onnx.save(model, path)
    data = model.SerializeToString()
    for source in (model, path, str(path), data, bytearray(data), memoryview(data)):
        same(OrtSession(source).run_1_1(X), X + X)


def test_a_proto_is_left_as_it_was():
    model = stumps([1, 2, 3], zipmap=True)
    OrtSession(model)
    assert model == stumps([1, 2, 3], zipmap=True)


def test_what_cannot_be_loaded(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.onnx"):
        OrtSession(tmp_path / "absent.onnx")
    with pytest.raises(TypeError, match="path, bytes or a ModelProto, not int"):
        OrtSession(3)
    for content in (b"", b"not a model", stumps().SerializeToString()[:-40]):
        (tmp_path / "bad.onnx").write_bytes(content)
        with pytest.raises(ModelError, match=r"bad\.onnx"):
            OrtSession(tmp_path / "bad.onnx", log_severity_level=4)
    with pytest.raises(ModelError, match="Nonesuch"):
        OrtSession(parse("g (float X) => (float Y) { Y = Nonesuch(X) }"))


def test_a_failing_node_is_named():
    model = parse("g (float[N] A, float[M] B) => (float[K] Y) { [summer] Y = Add(A, B) }")
    session = OrtSession(model, log_severity_level=4)
    with pytest.raises(OrtError, match=r"summer.*2 by 3"):
        session.run_2([1, 2], [1, 2, 3])
    same(session.run_2([1, 2], [3])[0], [4, 5])


def test_every_way_to_run():
    session = OrtSession(
        parse("g (float[N, 4] X) => (float[N, 4] A, float[N, 4] B) { A = Neg(X) B = Abs(X) }")
    )
    assert (session.get_input_count(), session.get_output_count()) == (1, 2)
    for outputs in (
        session.run([X]),
        session.run(inputs=(X,)),
        session.run({"X": X}),
        session.run(None, {"X": X}),
        session.run([], {"X": X}, onnxruntime.RunOptions()),
        session.run(output_names=None, input_feed={"X": X}),
        session.run(["B", "A"], {"X": X})[::-1],
        session.run([X], output_names=["B", "A"])[::-1],
    ):
        same(outputs, [-X, abs(X)])
    with pytest.raises(InputError, match=r"one output.*\['A', 'B'\]"):
        session.run_1_1(X)


def test_descriptions_match_onnxruntime():
    model = stumps(["a", "b", "c"], zipmap=True)
    model.producer_name, model.doc_string, model.model_version = "tests", "é", 4
    onnx.helper.set_model_props(model, {"k": "v", "empty": ""})
    session, stock = OrtSession(model), stock_session(model)
    theirs = stock.get_inputs() + stock.get_outputs()
    for ours, arg in zip(session.get_inputs() + session.get_outputs(), theirs, strict=True):
        assert (ours.name, ours.type, ours.shape) == (arg.name, arg.type, arg.shape)
    for name, value in vars(session.get_modelmeta()).items():
        assert value == getattr(stock.get_modelmeta(), name)
    assert session.get_providers() == stock.get_providers()


def test_classes_without_a_zipmap():
    linear = parse("""g (float[N, 1] X) => (int64[N] L, float[N, 2] S) {
        L, S = ai.onnx.ml.LinearClassifier<classlabels_ints = [4, 9], coefficients = [1.0, -1.0],
            intercepts = [0.0, 0.0]>(X) }""")
    assert OrtSession(linear).classes_.tolist() == [4, 9]
    assert OrtSession(stumps([3, 1, 2])).classes_.tolist() == [3, 1, 2]
    assert OrtSession(add()).classes_ is None


def test_inference_sessions_arguments(tmp_path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.optimized_model_filepath = str(tmp_path / "saved.onnx")
    model = parse(
        "g (float[2] X) => (float[2] Y) <float[2] W = {1, 2}> { V = Neg(W) Y = Add(X, V) }"
    )
    data, providers = model.SerializeToString(), ["CPUExecutionProvider"]
    for make in (
        lambda: OrtSession(data, options, providers, [{}]),
        lambda: OrtSession(path_or_bytes=data, sess_options=options, providers=providers),
    ):
        same(make().run_1_1([1, 1]), [0, -1])
        assert len(onnx.load(tmp_path / "saved.onnx").graph.node) == 2
        os.remove(tmp_path / "saved.onnx")
    OrtSession(data, None, None, None)
    OrtSession(data, 1, optimized_file_path=tmp_path / "saved.onnx")
    assert len(onnx.load(tmp_path / "saved.onnx").graph.node) == 1


def test_configuration_entries_reach_the_runtime(tmp_path):
    saved = tmp_path / "saved.bin"
    OrtSession(add(), 1, optimized_file_path=saved, config={"session.save_model_format": "ORT"})
    assert saved.read_bytes()[4:8] == b"ORTM"
    same(OrtSession(saved.read_bytes()).run_1_1(X), X + X)


@needs_proc
def test_thread_count():
    before = len(os.listdir("/proc/self/task"))
    with OrtSession(add(), intra_op_num_threads=4):
        assert len(os.listdir("/proc/self/task")) >= before + 3


def test_log_level(capfd):
    OrtSession(add(), log_severity_level=1)
    assert "[I:" in as_elsewhere(capfd.readouterr().err)
    OrtSession(add()).run([X])
    assert capfd.readouterr().err == ""


def test_profiling_sees_every_run(tmp_path):
    session = OrtSession(stumps(), profile_prefix=tmp_path / "profile")
    session.run([X[:1]])
    with open(session.end_profiling()) as file:
        assert any(event["cat"] == "Node" for event in json.load(file))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"graph_optimization_level": 7}, "graph_optimization_level is 7"),
        ({"intra_op_num_threads": -5}, "intra_op_num_threads"),
        ({"log_severity_level": 9}, "log_severity_level"),
        ({"providers": "CPUExecutionProvider"}, "must be a list"),
        ({"providers": ["Nonesuch"]}, "Nonesuch is not among"),
        ({"custom_libs": ["/no/such.so"]}, "/no/such.so"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises((ValueError, TypeError, OrtError), match=message):
        OrtSession(add(), **options)


def test_the_bundled_library_may_be_named_again():
    same(OrtSession(stumps(), custom_libs=ortcy.get_ort_ext_libs() * 2).run_1_1(X).shape, (3, 1))


@cpu_only
def test_cuda_on_a_cpu_build():
    with pytest.raises(RuntimeUnavailable, match="pip install onnxruntime-gpu"):
        OrtSession(add(), enable_cuda=True, cuda_device_id=1)
    with pytest.warns(UserWarning, match="onnxruntime-gpu"):
        session = OrtSession(add(), providers=["CUDAExecutionProvider", "CPUExecutionProvider"])
    assert session.get_providers() == ["CPUExecutionProvider"]


def test_every_available_provider_may_be_listed():
    available = [p for p in ortcy.ort_get_available_providers() if p.startswith(("Azure", "CPU"))]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        session = OrtSession(add(), providers=available)
    assert session.get_providers() == available
    same(session.run_1_1(X), X + X)


def test_output_names_as_inference_session_takes_them():
    session, x = OrtSession(add()), rows(1)
    for names in ({"Y": 0}.keys(), {0: "Y"}.values(), np.array(["Y"])):
        np.testing.assert_array_equal(session.run(names, {"X": x})[0], 2 * x)


def test_arguments_of_the_wrong_type_are_named():
    with pytest.raises(TypeError, match="second argument must be"):
        OrtSession(add(), ["CPUExecutionProvider"])
    with pytest.raises(TypeError, match="sess_options must be"):
        OrtSession(add(), sess_options={})
    with pytest.raises(TypeError, match="timeout is '1'"):
        OrtSession(add()).run(rows(1), timeout="1")
