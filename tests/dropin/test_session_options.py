"""A SessionOptions does to an OrtSession what it does to an InferenceSession."""

import json
import pickle

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper
from small_models import add, parse, rows, stumps
from stock import RELEASE
from systems import as_elsewhere

import ortcy
from ortcy import ModelError, OrtSession

pytestmark = pytest.mark.usefixtures("shared")
same = np.testing.assert_array_equal
value_of = onnxruntime.OrtValue.ortvalue_from_numpy
X = rows(50)


def stock(model, options=None, **keywords):
    return onnxruntime.InferenceSession(model.SerializeToString(), options, **keywords)


def shifted_trees(shift=(0, 0, 0, 0), ir_version=10, in_node=False):
    """Trees that read X + W, which the rewrite fuses into one node."""
    model, weights = stumps(), numpy_helper.from_array(np.array(shift, "f"), "W")
    model.ir_version = ir_version
    model.graph.node[0].input[0] = "shifted"
    model.graph.node.insert(0, onnx.helper.make_node("Add", ["X", "W"], ["shifted"]))
    if in_node:
        model.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["W"], value=weights))
    else:
        model.graph.initializer.append(weights)
    if ir_version < 4:
        model.graph.input.append(onnx.helper.make_tensor_value_info("W", 1, [4]))
    return model


@pytest.mark.parametrize("form", [{}, {"ir_version": 3}, {"in_node": True}])
def test_an_added_initializer_wins_over_the_rewrite(form):
    shift, options = np.array([9, 0, -9, 0], "f"), onnxruntime.SessionOptions()
    value = value_of(shift)
    options.add_initializer("W", value)
    model = shifted_trees(**form)
    (expected,) = stock(shifted_trees(shift)).run(None, {"X": X})
    assert not np.array_equal(OrtSession(model).run_1_1(X), expected)
    same(stock(model, options).run(None, {"X": X})[0], expected)
    session = OrtSession(model, options)
    same(session.run_1_1(X), expected)
    assert form or any(report.accelerated for report in session.explain())
    assert session.get_overridable_initializers() == []
    session.set_providers(["CPUExecutionProvider"])
    same(session.run_1_1(X), expected)
    with pytest.raises(ModelError, match="supply the initializer 'W'"):
        pickle.dumps(session)


def test_an_added_initializer_wins_in_a_stored_model():
    model = stumps()
    model.graph.node.append(
        onnx.helper.make_node("Mod", [model.graph.output[0].name, "W"], ["Z"], fmod=1)
    )
    model.graph.initializer.append(numpy_helper.from_array(np.array([100], "f"), "W"))
    model.graph.output[0].name = "Z"
    stored, options, value = (
        ortcy.accelerate(model),
        onnxruntime.SessionOptions(),
        value_of(np.array([2], "f")),
    )
    options.add_initializer("W", value)
    same(OrtSession(stored, options).run_1_1(X), OrtSession(stumps()).run_1_1(X) % 2)


def test_options_that_supply_nothing_keep_the_fusion():
    options, value = onnxruntime.SessionOptions(), value_of(np.ones(4, "f"))
    options.add_initializer("another", value)
    assert OrtSession(shifted_trees(), options).explain() == OrtSession(shifted_trees()).explain()


@pytest.mark.parametrize("as_file", [False, True])
def test_external_data_that_is_on_no_disk(as_file):
    shift, options = np.array([9, 0, -9, 0], "f"), onnxruntime.SessionOptions()
    model, value, content = shifted_trees(), value_of(shift), shift.tobytes()
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "absent.bin", 0, 16)
    model.graph.initializer[0].ClearField("raw_data")
    if as_file and not hasattr(options, "add_external_initializers_from_files_in_memory"):
        pytest.skip("needs a later onnxruntime")
    if as_file:
        options.add_external_initializers_from_files_in_memory(["absent.bin"], [content], [16])
    else:
        options.add_external_initializers(["W"], [value])
    same(OrtSession(model, options).run_1_1(X), OrtSession(shifted_trees(shift)).run_1_1(X))


@pytest.mark.parametrize("build", [add, stumps, shifted_trees])
@pytest.mark.parametrize("by", ["name", "denotation"])
def test_free_dimensions_are_fixed_and_pickled(build, by):
    model, options = build(), onnxruntime.SessionOptions()
    axis = model.graph.input[0].type.tensor_type.shape.dim[0]
    axis.dim_param, axis.denotation = "N", "DATA_BATCH"
    getattr(options, f"add_free_dimension_override_by_{by}")(
        "N" if by == "name" else "DATA_BATCH", 3
    )
    original = OrtSession(model, options)
    for session in (original, pickle.loads(pickle.dumps(original))):
        assert session.get_inputs()[0].shape == [3, 4]
        same(session.run_1_1(X[:3]), stock(model, options).run(None, {"X": X[:3]})[0])
        with pytest.raises(ortcy.InputError):
            session.run_1_1(X)


def test_every_attribute_and_entry_survives_a_pickle(tmp_path):
    settings = {
        "enable_cpu_mem_arena": False,
        "enable_mem_pattern": False,
        "enable_mem_reuse": False,
        "execution_mode": onnxruntime.ExecutionMode.ORT_PARALLEL,
        "execution_order": onnxruntime.ExecutionOrder.PRIORITY_BASED,
        "graph_optimization_level": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC,
        "inter_op_num_threads": 2,
        "intra_op_num_threads": 1,
        "log_severity_level": 3,
        "log_verbosity_level": 1,
        "logid": "mine",
        "use_deterministic_compute": True,
    }
    options = onnxruntime.SessionOptions()
    for name, value in settings.items():
        setattr(options, name, value)
    options.add_session_config_entry("any.key", "its value")
    session = OrtSession(add(), options)
    assert session.get_session_options() is options
    copied = pickle.loads(pickle.dumps(session)).get_session_options()
    assert {name: getattr(copied, name) for name in settings} == settings
    assert copied.get_session_config_entry("any.key") == "its value"
    overridden = OrtSession(add(), options, intra_op_num_threads=2).get_session_options()
    assert (overridden.intra_op_num_threads, options.intra_op_num_threads) == (2, 1)


def test_the_runtime_itself_reports_the_flags(capfd):
    options = onnxruntime.SessionOptions()
    options.use_deterministic_compute, options.enable_mem_reuse = True, False
    options.log_severity_level = 1
    data = pickle.dumps(OrtSession(add(), options))
    first = as_elsewhere(capfd.readouterr().err)
    pickle.loads(data)
    for log in (first, as_elsewhere(capfd.readouterr().err)):
        assert "use_deterministic_compute:1" in log and "enable_mem_reuse:0" in log


def test_a_cancelled_load():
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.set_load_cancellation_flag(True)
    with pytest.raises(ModelError, match=r"(?i)cancel"):
        OrtSession(add(), options)


def test_our_own_library_may_be_in_the_options():
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(ortcy.get_ort_ext_libs()[0])
    session = OrtSession(stumps(), options)
    for opened in (session, pickle.loads(pickle.dumps(session))):
        same(opened.run_1_1(X), stock(stumps()).run(None, {"X": X})[0])


def test_options_in_the_model(monkeypatch):
    model = add()
    settings = {"intra_op_num_threads": 2, "execution_mode": 1, "graph_optimization_level": 1}
    entry = model.metadata_props.add(
        key="ort_config", value=json.dumps({"session_options": settings})
    )
    assert OrtSession(model).get_session_options().intra_op_num_threads == 0
    asked = OrtSession(model, read_config_from_model=True)
    monkeypatch.setenv("ORT_LOAD_CONFIG_FROM_MODEL", "1")
    for session in (asked, OrtSession(model), stock(model)):
        options = session.get_session_options()
        assert {name: int(getattr(options, name)) for name in settings} == settings
    entry.value = '{"session_options": {"intra_op_num_threads": "many"}}'
    with pytest.raises(ModelError, match=r"ort_config.*'many'"):
        OrtSession(model)


def test_seeds():
    model = parse("g (float[8] X) => (float[8] Y) { Y = RandomUniformLike(X) }")
    x, drawn = np.zeros(8, "f"), []
    for set_seed, seed in [(ortcy.set_seed, 1), (onnxruntime.set_seed, 1), (ortcy.set_seed, 2)]:
        set_seed(seed)
        drawn.append(OrtSession(model).run_1_1(x).tolist())
    assert drawn[0] == drawn[1] != drawn[2]


@pytest.mark.parametrize("module", [ortcy, onnxruntime])
def test_the_default_log_level(module, capfd):
    module.set_default_logger_severity(1)
    try:
        OrtSession(add())
    finally:
        module.set_default_logger_severity(2)
    assert "[I:onnxruntime" in as_elsewhere(capfd.readouterr().err)
    OrtSession(add())
    assert not capfd.readouterr().err


def test_where_things_lie():
    ours, theirs = OrtSession(add()), stock(add())
    for method in ("get_input_memory_infos", "get_output_memory_infos"):
        (got,), (expected,) = getattr(ours, method)(), getattr(theirs, method)()
        for name in ("name", "device_id", "allocator_type", "device_vendor_id", "device_mem_type"):
            assert getattr(got, name) == getattr(expected, name)
    names = [[d and d.ep_name for d in session.get_input_epdevices()] for session in (ours, theirs)]
    assert names[0] == names[1]
    ours.set_ep_dynamic_options({"ep.dynamic.workload_type": "Efficient"})
    assert ours.get_tuning_results() == theirs.get_tuning_results()
    with pytest.warns(UserWarning, match="no tuning results"):
        ours.set_tuning_results([{"ep": "CUDAExecutionProvider"}])


@pytest.mark.skipif(RELEASE < (1, 24), reason="needs onnxruntime 1.24")
def test_which_provider_runs_which_node():
    session = OrtSession(add(), config={"session.record_ep_graph_assignment_info": 1})
    (subgraph,) = session.get_provider_graph_assignment_info()
    assert subgraph.ep_name == "CPUExecutionProvider"
    assert [node.op_type for node in subgraph.get_nodes()] == ["Add"]


def test_set_providers_outdates_bindings():
    session = OrtSession(stumps())
    binding = session.bind([X])
    (expected,) = binding()
    session.set_providers(["AzureExecutionProvider", "CPUExecutionProvider"])
    assert session.get_providers() == ["AzureExecutionProvider", "CPUExecutionProvider"]
    same(session.run_1_1(X), expected)
    with pytest.raises(ortcy.InputError, match="call bind again"):
        binding()
    with pytest.raises(ValueError, match="a provider is a name"):
        session.set_providers([3])
    same(session.bind([X])()[0], expected)


def test_a_policy_written_in_python_chooses_the_providers():
    options, asked = onnxruntime.SessionOptions(), []

    def choose(devices, model_facts, runtime_facts, most):
        asked.append([device.ep_name for device in devices])
        return [device for device in devices if device.ep_name == "CPUExecutionProvider"]

    options.set_provider_selection_policy_delegate(choose)
    session = OrtSession(add(), options)
    assert "CPUExecutionProvider" in asked[0]
    assert session.get_providers() == ["CPUExecutionProvider"]
    same(session.run_1_1(X), X + X)
