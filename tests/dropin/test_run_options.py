"""A RunOptions does to a run what it does in onnxruntime."""

import asyncio
import threading

import numpy as np
import onnx
import onnxruntime
import pytest
from small_models import add, counting_loop, parse, rows
from systems import as_elsewhere

from ortcy import OrtError, OrtSession, RunCancelled, RunTimeout, custom_op

pytestmark = pytest.mark.usefixtures("shared")


def test_an_adapter_applies_to_every_kind_of_run(tmp_path):
    model = parse(
        "g (float[2] X, float[2] W) => (float[2] Y) <float[2] W = {0, 0}> {Y = Add(X, W)}"
    )
    file = onnxruntime.AdapterFormat()
    file.set_parameters({"W": onnxruntime.OrtValue.ortvalue_from_numpy(np.array([5, 7], "f"))})
    file.export_adapter(str(tmp_path / "adapter"))
    adapter, options = onnxruntime.LoraAdapter(), onnxruntime.RunOptions()
    adapter.Load(str(tmp_path / "adapter"))
    options.add_active_adapter(adapter)
    session, feeds = OrtSession(model, log_severity_level=3), {"X": np.ones(2, "f")}
    binding = session.io_binding()
    binding.bind_cpu_input("X", feeds["X"])
    binding.bind_output("Y")
    session.run_with_iobinding(binding, options)
    answers = [
        session.run(None, feeds, options),
        session.run(None, feeds, options, timeout=60),
        session.run_with_ort_values(None, feeds, options),
        asyncio.run(session.run_async(feeds, run_options=options)),
        binding.copy_outputs_to_cpu(),
    ]
    assert [np.asarray(y).tolist() for (y,) in answers] == [[6, 8]] * 5
    assert session.run(feeds)[0].tolist() == [1, 1]


def test_entries_reach_the_runtime():
    options = onnxruntime.RunOptions()
    options.log_severity_level = 4
    for number in range(40):
        options.add_run_config_entry(f"key.{number}", "value")
    options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "no such device")
    with pytest.raises(OrtError, match="no such device"):
        OrtSession(add()).run(None, {"X": rows(1)}, options)


@pytest.mark.parametrize("tag", ["short", "a tag too long to lie inside its string"])
def test_log_settings(capfd, tag):
    options = onnxruntime.RunOptions()
    options.logid, options.log_severity_level = tag, 2
    model = parse(
        "g (float[N] X) => (float[3] Y) { s = Constant<value_ints=[3]>() Y = Reshape(X, s) }"
    )
    with pytest.raises(OrtError):
        OrtSession(model, log_severity_level=4).run(None, {"X": np.ones(2, "f")}, options)
    assert tag in as_elsewhere(capfd.readouterr().err)


def test_a_timeout_leaves_the_callers_options_alone():
    session, options = OrtSession(counting_loop()), onnxruntime.RunOptions()
    options.log_severity_level = 4
    with pytest.raises(RunTimeout):
        session.run(None, {"turns": np.array(10**12)}, options, timeout=0.02)
    assert not options.terminate
    assert session.run(None, {"turns": np.array(3)}, options)[0] == 3


def test_entries_added_before_an_awaited_run_begins_take_effect():
    options = onnxruntime.RunOptions()
    for number in range(25):
        options.add_run_config_entry(f"early {number}", "1")
    run = OrtSession(add(), log_severity_level=4).run_async([rows(1)], run_options=options)
    for number in range(200):  # which moves the earlier ones
        options.add_run_config_entry(f"late {number}", "1")
    options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "no such device")
    with pytest.raises(OrtError, match="no such device"):
        asyncio.run(run)


def test_options_that_change_during_a_run_do_not_disturb_it(capfd):
    options = onnxruntime.RunOptions()
    options.logid = "the first tag, which is too long to lie inside its string"
    options.log_severity_level = 2

    @custom_op("my.ops", "Meddle", inputs=[np.float32], outputs=[np.float32])
    def meddle(x):
        options.logid = "another tag, which frees the first" * 9
        for number in range(500):
            options.add_run_config_entry(f"key {number}", "1")
        return x

    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["": 18, "my.ops": 1]>
        g (float[N] X) => (float[3] Y) <int64[1] s = {3}> { a = my.ops.Meddle(X) Y = Reshape(a, s) }
    """)
    with pytest.raises(OrtError, match="Reshape"):
        OrtSession(model, custom_ops=[meddle]).run(None, {"X": np.ones(2, "f")}, options)
    assert "the first tag" in as_elsewhere(capfd.readouterr().err)


def test_terminate_cancels_a_run_that_reads_the_callers_options():
    model, options = counting_loop(), onnxruntime.RunOptions()
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(10**12), "turns"))
    session, options.log_severity_level = OrtSession(model, log_severity_level=4), 4
    with pytest.raises(RunTimeout):
        session.run(None, {}, options, timeout=0)
    assert not options.terminate
    threading.Timer(0.02, setattr, (options, "terminate", True)).start()
    with pytest.raises(RunCancelled, match="terminate"):
        session.run(None, {}, options)
