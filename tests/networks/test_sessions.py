"""A session of a small network: what is fused, which calls the program takes, and the rest."""

import pickle
import re
import sys
from functools import partial

import network_models as models
import numpy as np
import onnx
import onnxruntime
import pytest
from network_models import FLOAT, INT64, Nodes, feeds_for
from outside import call
from stock import RELEASE, stock_session, stock_session_with_kernels
from tree_models import op_types

import ortcy
from ortcy._compile.network import compile_network
from ortcy._importers.onnx import RULES, control_flow
from ortcy._load import networks
from ortcy._load.source import Source

NETWORKS = {
    "mlp": models.mlp,
    "wide": partial(models.mlp, (40, 150, 77, 3), "Relu"),
    "tabular": models.tabular,
    "deepfm": models.deepfm,
    "residual": models.residual,
    "keras": models.keras,
    "gru": partial(models.gru, "N"),
    "gru_sequence": partial(models.gru, "N", 3),
    "lstm": partial(models.lstm, "N", 2, 24),
}
EACH = pytest.mark.parametrize("name", NETWORKS)


def assert_close(actual, expected):
    for got, wanted in zip(actual, expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=2e-5, strict=True)


def assert_same(actual, expected):
    for got, wanted in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)


def is_fused(session):
    return [report.accelerated for report in session.explain()] == [True]


def program_of(model, **options):
    """Returns a session that has only the network's program, whatever the size of a call."""
    return ortcy.OrtSession(compile_network(model).serialized(), **options)


@EACH
@pytest.mark.parametrize("threads", [1, 2])
def test_any_batch_has_onnxruntimes_answers(name, threads):
    model = NETWORKS[name]()
    session, stock = ortcy.OrtSession(model, intra_op_num_threads=threads), stock_session(model)
    assert is_fused(session)
    for rows in (1, 2, 7, 25, 300):
        feeds = feeds_for(model, rows)
        assert_close(session.run(None, feeds), stock.run(None, feeds))


@EACH
def test_the_program_has_the_same_bits_in_any_batch_and_on_any_isa(name, isa, monkeypatch):
    model = NETWORKS[name]()
    program, feeds = program_of(model, intra_op_num_threads=2), feeds_for(model, 211)
    batch = program.run(feeds)
    assert_close(batch, stock_session(model).run(None, feeds))
    serialized = compile_network(model).serialized()
    assert_same(stock_session_with_kernels(serialized, threads=2).run(None, feeds), batch)

    def part(array, rows):
        return array.take(rows, array.shape.index(211))

    monkeypatch.setenv("ORTCY_ISA", "portable")
    for session in (program, program_of(model)):
        for rows in ([0], [210], [3, 4, 5]):
            answers = session.run({key: part(array, rows) for key, array in feeds.items()})
            assert_same(answers, [part(array, rows) for array in batch])


def test_few_rows_go_to_the_program_and_many_to_onnxruntime():
    model = models.mlp()
    session, stock = ortcy.OrtSession(model, intra_op_num_threads=1), stock_session(model)
    few, many = feeds_for(model, 5), feeds_for(model, 5000)
    assert not np.array_equal(program_of(model).run(few), stock.run(None, few))
    assert_same(session.run(few), program_of(model).run(few))
    assert_same(session.run(many), stock.run(None, many))
    plain = ortcy.OrtSession(model, accelerate=False, intra_op_num_threads=1)
    assert_same(plain.run(few), stock.run(None, few))
    assert plain.explain() == []


@pytest.mark.parametrize("make", [models.tabular, models.lstm])
def test_every_form_of_a_call_reaches_the_program(make):
    model = make()
    session, feeds = ortcy.OrtSession(model), feeds_for(model)
    expected, names = program_of(model).run(feeds), [output.name for output in model.graph.output]
    assert_same(session.run(list(feeds.values())), expected)
    assert_same(session.run(dict(reversed(feeds.items()))), expected)
    assert_same(session.run({key: array.tolist() for key, array in feeds.items()}), expected)
    assert_same(session.run([np.repeat(x, 2, -1)[..., ::2] for x in feeds.values()]), expected)
    assert_same(session.run(names[::-1], feeds), expected[::-1])
    assert_same(session.run(names[:1], feeds, onnxruntime.RunOptions()), expected[:1])
    assert_close(session.run(names[:1] * 2, feeds), expected[:1] * 2)
    assert_same(session.bind(feeds)(), expected)
    assert_same(pickle.loads(pickle.dumps(session)).run(feeds), expected)


@pytest.mark.parametrize("rows", [1, 30])
@pytest.mark.parametrize("index", [50, -51, 2**40, -(2**63)])
def test_an_index_out_of_range_raises_as_in_onnxruntime(rows, index):
    model = models.deepfm()
    feeds = feeds_for(model, rows)
    session = ortcy.OrtSession(model, log_severity_level=4)
    binding = session.bind(feeds)
    feeds["ids"][-1, 17] = index
    with pytest.raises(Exception, match="out of data bounds") as expected:
        stock_session(model).run(None, feeds)
    for run in (partial(session.run, feeds), binding):
        with pytest.raises(ortcy.OrtError, match=re.escape(str(expected.value).split(": ")[-1])):
            run()
    with pytest.raises(ortcy.OrtError, match="out of the bounds"):
        program_of(model, log_severity_level=4).run(feeds)


def test_other_shapes_go_to_onnxruntime():
    model = models.gru("N", "T")
    session, stock = ortcy.OrtSession(model), stock_session(model)
    assert "for calls with the shapes [rows, 1, 16], [1, rows, 64]" in session.explain()[0].reason
    for rows, steps in ((1, 1), (3, 1), (1, 3), (3, 3)):
        feeds = feeds_for(model, rows, T=steps)
        assert_close(session.run(feeds), stock.run(None, feeds))
    assert "GRU" in op_types(ortcy.accelerate(model))


def test_one_row_is_still_broadcast_against_many():
    net = Nodes()
    total = net.Add(net.linear("user", 4, 3), net.linear("item", 5, 3))
    model = net.to_model({"user": (FLOAT, ["U", 4]), "item": (FLOAT, ["I", 5])}, [total])
    for session in map(ortcy.OrtSession, (model, ortcy.accelerate(model))):
        assert is_fused(session)
        for users, items in ((1, 6), (6, 6), (6, 1), (0, 0)):
            feeds = feeds_for(model, U=users, I=items)
            assert_close(session.run(feeds), stock_session(model).run(None, feeds))


def test_work_across_rows_is_fused_for_one_row_only():
    net = Nodes()
    scores = net.Softmax(net.linear("x", 4, 3), axis=0)
    model = net.to_model({"x": (FLOAT, ["N", 4])}, [scores, net.ReduceSum(scores, keepdims=0)])
    session = ortcy.OrtSession(model)
    assert is_fused(session)
    for feeds in (feeds_for(model, 1), feeds_for(model, 4)):
        assert_close(session.run(feeds), stock_session(model).run(None, feeds))


@pytest.mark.parametrize("shape", [[4], [1, 4], [3, 4], [2, 1, 4], [2, 3, 4]], ids=str)
def test_fixed_shapes(shape):
    net = Nodes()
    model = net.to_model({"x": (FLOAT, shape)}, [net.Relu(net.MatMul("x", net.weights(4, 6)))])
    feeds = feeds_for(model)
    expected, session = stock_session(model).run(None, feeds), ortcy.OrtSession(model)
    assert is_fused(session)
    assert_close(session.run(feeds), expected)
    assert_close(stock_session_with_kernels(ortcy.accelerate(model)).run(None, feeds), expected)


@pytest.mark.parametrize("rows", [1, 5, 130])
@pytest.mark.parametrize("accelerate", [True, False])
@pytest.mark.parametrize("make", [models.gru, partial(models.lstm, size=8)], ids=["gru", "lstm"])
def test_a_state_is_updated_in_place(make, accelerate, rows):
    model = make("N")
    feeds, stock = feeds_for(model, rows), stock_session(model)
    x, *states = (array.copy() for array in feeds.values())
    score = np.empty_like(stock.run(None, feeds)[0])
    step = ortcy.OrtSession(model, accelerate=accelerate).bind([x, *states], [score, *states])
    for _ in range(4):
        expected = stock.run(None, feeds)
        assert_close(step(), expected)
        feeds = dict(zip(feeds, [x, *expected[1:]], strict=True))


@pytest.fixture
def program_takes_all_batches(monkeypatch):
    monkeypatch.setattr("ortcy._compile.costs.runtime_cost", lambda *_: 1e6)


@pytest.mark.usefixtures("program_takes_all_batches")
@pytest.mark.parametrize("rows", [1, 5, 3000])
@pytest.mark.parametrize("threads", [1, 2])
def test_a_call_that_fails_leaves_the_state_as_it_was(rows, threads):
    net = Nodes()
    state = net.Tanh(net.Add(net.Gather(net.weights(5, 4), "ids"), net.linear("state", 4, 4)))
    model = net.to_model({"ids": (INT64, ["N"]), "state": (FLOAT, ["N", 4])}, [state])
    feeds = {"ids": np.zeros(rows, np.int64), "state": np.ones((rows, 4), np.float32)}
    expected = stock_session(model).run(None, feeds)
    session = ortcy.OrtSession(model, intra_op_num_threads=threads, log_severity_level=4)
    step = session.bind(feeds, [feeds["state"]])
    feeds["ids"][-1] = 5
    with pytest.raises(ortcy.OrtError, match="out of data bounds"):
        step()
    assert (feeds["state"] == 1).all()
    feeds["ids"][-1] = 0
    assert_close(step(), expected)


@pytest.mark.usefixtures("program_takes_all_batches")
def test_a_state_may_have_its_rows_on_another_axis_than_its_input():
    net = Nodes()
    turned = net.Transpose(net.Relu(net.Neg(net.Add("x", 1.0))))
    model = net.to_model({"x": (FLOAT, ["N", 600])}, [turned])
    feeds = feeds_for(model, 600)
    expected = stock_session(model).run(None, feeds)
    assert_close(ortcy.OrtSession(model).bind(feeds, [feeds["x"]])(), expected)


def test_an_index_out_of_range_raises_though_only_the_shape_of_its_entry_is_used():
    net = Nodes()
    shape = net.Shape(net.Gather(net.weights(5, 4), "ids"))
    result = net.Reshape(net.linear("x", 3, 4), shape)
    model = net.to_model({"ids": (INT64, ["N"]), "x": (FLOAT, ["N", 3])}, [result])
    session = ortcy.OrtSession(model, log_severity_level=4)
    assert is_fused(session)
    with pytest.raises(ortcy.OrtError, match="out of data bounds"):
        session.run([np.array([5]), np.ones((1, 3), np.float32)])


def test_flattening_at_an_axis_out_of_range_raises():
    net = Nodes()
    unknown_rank = net.Squeeze(net.linear("x", 3, 4))
    model = net.to_model({"x": (FLOAT, ["N", 3])}, [net.Flatten(unknown_rank, axis=2)])
    with pytest.raises(ortcy.OrtError, match="rank"):
        ortcy.OrtSession(model, log_severity_level=4).run(feeds_for(model, 1))


@pytest.mark.parametrize("steps", [["Mul", "Add"], ["Sub", "MatMul"]], ids=" ".join)
def test_a_scaler_or_a_projection_is_fused(steps):
    net, x = Nodes(), "x"
    for op_type in steps:
        x = getattr(net, op_type)(x, net.weights(*[20, 5][: 1 + (op_type == "MatMul")]))
    model = net.to_model({"x": (FLOAT, ["N", 20])}, [x])
    original = ortcy.OrtSession(model)
    for session in (original, pickle.loads(pickle.dumps(original))):
        assert is_fused(session)
        for feeds in (feeds_for(model, 1), feeds_for(model, 5000)):
            assert_close(session.run(feeds), stock_session(model).run(None, feeds))


def test_the_steps_of_a_sequence_share_their_weights():
    sizes = [len(compile_network(models.gru("N", steps)).serialized()) for steps in (2, 12)]
    weights = models.gru().ByteSize()
    assert sizes[1] - sizes[0] < 2 * weights


@EACH
def test_an_accelerated_file_answers_alike(name):
    model = NETWORKS[name]()
    stored, feeds = ortcy.accelerate(model), feeds_for(model, 9)
    assert op_types(stored) in (["RowProgram"], op_types(model))
    assert name != "deepfm" or op_types(stored) == ["RowProgram"]
    expected = stock_session(model).run(None, feeds)
    assert is_fused(ortcy.OrtSession(stored))
    assert_close(ortcy.OrtSession(stored).run(feeds), expected)
    assert_close(stock_session_with_kernels(stored).run(None, feeds), expected)


def test_external_data_is_fused_without_the_package_onnx(tmp_path):
    model = models.tabular()
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=64)
    script = """
import sys, numpy, ortcy
session = ortcy.OrtSession("m.onnx")
assert session.explain()[0].accelerated and not {"onnx", "ml_dtypes"} & set(sys.modules)
print(session.run([numpy.zeros((1, 8), "i8"), numpy.zeros((1, 12), "f4")])[0].item())
import onnx
from ortcy._graph import protos
assert protos.ModelProto is onnx.ModelProto
"""
    zeros = {key: 0 * array for key, array in feeds_for(model).items()}
    (expected,) = stock_session(models.tabular()).run(None, zeros)
    assert float(call([sys.executable, "-c", script], tmp_path)) == pytest.approx(
        expected.item(), 1e-4
    )


def test_a_large_or_unknown_network_is_not_parsed(monkeypatch):
    net = Nodes()
    pooled = net.MaxPool(net.MatMul("x", net.weights(4, 4)), kernel_shape=[2])
    unknown = net.to_model({"x": (FLOAT, [1, 3, 4])}, [pooled])
    monkeypatch.setattr(Source, "parse", None)
    for model in (models.mlp((700, 800, 2)), unknown):
        assert ortcy.OrtSession(model).explain() == []


def test_a_large_table_of_embeddings_is_no_obstacle():
    net = Nodes()
    vectors = net.Flatten(net.Gather(net.weights(100_000, 8), "ids"))
    model = net.to_model({"ids": (INT64, ["N", 2])}, [net.linear(vectors, 16, 1)])
    session, feeds = ortcy.OrtSession(model), {"ids": np.array([[99_999, -100_000]])}
    assert is_fused(session)
    assert_close(session.run(feeds), stock_session(model).run(None, feeds))


def test_the_scan_knows_the_operators_that_have_rules():
    assert {*RULES[""], *control_flow.RULES, "Constant"} - {"Scan"} == networks.OPERATORS


def test_weights_that_a_call_may_replace_stay_with_onnxruntime():
    model = models.mlp()
    model.graph.input.append(onnx.helper.make_tensor_value_info("c1", FLOAT, [64]))
    session, feeds = ortcy.OrtSession(model, intra_op_num_threads=1), feeds_for(model)
    assert "may replace its initializer 'c1'" in session.explain()[0].reason
    assert_same(session.run(feeds), stock_session(model).run(None, feeds))


@pytest.mark.skipif(RELEASE < (1, 23), reason="older options cannot be shared")
def test_weights_that_the_options_supply_are_used():
    model, options = models.mlp(), onnxruntime.SessionOptions()
    bias = onnxruntime.OrtValue.ortvalue_from_numpy(np.ones(64, np.float32))
    options.add_initializer("c1", bias)
    stock, feeds = (
        onnxruntime.InferenceSession(model.SerializeToString(), options),
        feeds_for(model),
    )
    assert_same(ortcy.OrtSession(model, sess_options=options).run(feeds), stock.run(None, feeds))


def test_a_fused_classifier_keeps_its_classes():
    net = Nodes()
    labels = net.Gather(np.array([10, 20, 30]), net.ArgMax(net.linear("x", 4, 3), axis=1))
    model = net.to_model({"x": (FLOAT, ["N", 4])}, [labels])
    model.graph.output[0].type.tensor_type.elem_type = INT64
    session, plain = ortcy.OrtSession(model), ortcy.OrtSession(model, accelerate=False)
    assert is_fused(session)
    np.testing.assert_array_equal(session.classes_, plain.classes_)
    assert_same(session.run(feeds_for(model, 9)), plain.run(feeds_for(model, 9)))
