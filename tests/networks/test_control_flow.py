"""Loops and branches whose way is known at load, against onnxruntime."""

import numpy as np
import onnx.parser
import pytest
from onnx import numpy_helper
from stock import stock_session

import ortcy

# Keras counts its steps in int32, compares them as floats, and carries its weights along.
RECURRENT = """
net (float[N, {steps}, 4] x, float[N, 4] start) => (float[N, 4] last, float[N, ?, 4] all)
<int64 most = {{{most}}}, bool yes = {{1}}, int32 zero = {{0}}, float[4, 4] w = {{{weights}}}> {{
    by_step = Transpose <perm = [1, 0, 2]> (x)
    count, last, same, scanned = Loop ({limit}, yes, zero, start, w) <body = step (
        int64 turn, bool goes, int32 time, float[N, 4] state, float[4, 4] carried
    ) => (bool more, int32 later, float[N, 4] next, float[4, 4] kept, float[N, 4] shown)
    <int32 one = {{1}}, float end = {{{end}}}> {{
        later = Add (time, one)
        clock = Cast <to = 1> (later)
        {condition}
        given = Gather (by_step, {index})
        mixed = MatMul (state, carried)
        total = Add (given, mixed)
        next = Tanh (total)
        kept = Identity (carried)
        shown = Neg (next)
    }}>
    all = Transpose <perm = [1, 0, 2]> (scanned)
}}
"""
# PyTorch writes this for a `squeeze` of an axis whose length it does not know.
BRANCHING = """
net (float[N, 4] x) => (float[N, ?] y) <int64 axis = {{{axis}}}, int64 length = {{{length}}}> {{
    shape = Shape (x)
    extent = Gather (shape, axis)
    is_so = Equal (extent, length)
    active = Relu (x)
    y = If (is_so) <
        then_branch = yes () => (float[N, ?] a) {{ a = Tanh (active) }},
        else_branch = no () => (float[N, ?] b) {{ b = Concat <axis = 1> (active, x) }}
    >
}}
"""


def parsed(text):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 15]>{text}')


def recurrent(steps=5, **changes):
    weights = ", ".join(f"{x:.3f}" for x in np.random.default_rng(0).normal(size=16))
    parts = {"most": steps, "end": steps, "limit": "most", "index": "time"}
    parts["condition"] = "more = Less (clock, end)"
    return parsed(RECURRENT.format(steps=steps, weights=weights, **parts | changes))


def reason_after_comparing(model, steps=5):
    session, stock, rng = ortcy.OrtSession(model), stock_session(model), np.random.default_rng(1)
    for rows in (1, 3):
        feeds = {
            x.name: rng.normal(size=[rows, steps, 4] if len(x.shape) > 2 else [rows, 4]).astype("f")
            for x in stock.get_inputs()
        }
        for got, wanted in zip(session.run(None, feeds), stock.run(None, feeds), strict=True):
            np.testing.assert_allclose(got, wanted, atol=2e-5, strict=True)
    return session.explain()[0].reason


@pytest.mark.parametrize(
    "changes",
    [{}, {"most": 3}, {"end": 2}, {"limit": '""'}, {"index": "turn"}, {"most": 1}],
    ids=str,
)
def test_a_loop_is_unrolled(changes):
    assert reason_after_comparing(recurrent(**changes)).startswith("fuses")


def test_a_loop_that_the_data_ends_stays_with_onnxruntime():
    condition = "peak = ReduceMax <keepdims = 0> (state)\n more = Less (clock, peak)"
    assert "depends on the data" in reason_after_comparing(recurrent(condition=condition))


def test_a_long_loop_stays_with_onnxruntime():
    assert "over 64 steps" in reason_after_comparing(recurrent(65), steps=65)


def test_a_loop_whose_length_a_call_may_replace_stays_with_onnxruntime():
    model = recurrent()
    model.graph.input.append(onnx.helper.make_tensor_value_info("most", onnx.TensorProto.INT64, []))
    assert "may replace" in reason_after_comparing(model)


def test_large_weights_in_a_body_are_not_parsed():
    model = recurrent()
    body = model.graph.node[1].attribute[0].g
    body.initializer.append(numpy_helper.from_array(np.zeros(2**19 + 1, "f"), "large"))
    assert not ortcy.OrtSession(model, log_severity_level=3).explain()


@pytest.mark.parametrize(("axis", "length"), [(1, 4), (1, 1), (0, 1), (0, 3)])
def test_a_branch_on_a_shape(axis, length):
    reason = reason_after_comparing(parsed(BRANCHING.format(axis=axis, length=length)))
    assert reason.startswith("fuses")
    assert ("shapes [1, 4]" in reason) == (axis == 0)
