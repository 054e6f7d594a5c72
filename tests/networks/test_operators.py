"""Each operator of a network, fused, against onnxruntime."""

import numpy as np
import pytest
from network_models import FLOAT, INT32, INT64, Nodes
from onnx import defs, numpy_helper
from stock import RELEASE, stock_session, stock_session_with_kernels
from tree_models import op_types

import ortcy

ROWS = pytest.mark.parametrize("rows", ["N", 1, 5])


class Net(Nodes):
    """`net.Relu(x)` adds a node. `x` has 12 reals in each row, and `ids` 3 indices into 7."""

    def __init__(self, rows, opset=20):
        super().__init__(opset)
        self.rows = rows

    def cube(self):
        return self.Reshape("x", [-1, 3, 4])

    def row_count(self):
        return self.Unsqueeze(self.Gather(self.Shape("x"), 0), [0])

    def model(self, results):
        results = [results] if isinstance(results, str) else results
        inputs = {
            name: (element, [self.rows, width])
            for name, element, width in (("x", FLOAT, 12), ("ids", INT64, 3))
            if any(name in node.input for node in self.nodes)
        }
        return self.to_model(inputs, results)

    def feeds(self, model):
        count = 9 if self.rows == "N" else self.rows
        data = {"x": self.weights(count, 12) * 6, "ids": self.rng.integers(-7, 7, (count, 3))}
        return {declared.name: data[declared.name] for declared in model.graph.input}


@pytest.fixture(autouse=True)
def fuse_whatever_it_costs(monkeypatch):
    monkeypatch.setattr("ortcy._load.networks._FEWEST_NODES", 1)
    monkeypatch.setattr("ortcy._compile.costs.runtime_cost", lambda *_: float("inf"))


def check(net, results, is_whole=True, **feeds):
    model = net.model(results)
    fused, feeds = ortcy.accelerate(model), net.feeds(model) | feeds
    assert (op_types(fused) == ["RowProgram"]) == is_whole, ortcy.OrtSession(fused).explain()
    expected = stock_session(model).run(None, feeds)
    for session in (stock_session_with_kernels(fused), *map(ortcy.OrtSession, (fused, model))):
        for got, wanted in zip(session.run(None, feeds), expected, strict=True):
            np.testing.assert_allclose(got, wanted, rtol=2e-5, atol=2e-5, strict=True)


@pytest.mark.parametrize(("features", "width"), [(32, 3), (45, 10), (203, 70)])
def test_a_lone_row_that_skips_its_zeros_has_the_bits_of_a_batch(features, width, isa):
    net = Nodes()
    model = net.to_model({"x": (FLOAT, ["N", features])}, [net.linear("x", features, width)])
    x = net.weights(40, features)
    x[net.rng.random(x.shape) < np.linspace(0, 1, 40)[:, None]] = 0
    x[20, 3], x[21, -1], x[22, 9], x[23, 30], x[39, 7] = np.nan, np.nan, np.inf, -0.0, 1e-40
    session = ortcy.OrtSession(ortcy.accelerate(model))
    (batch,) = session.run([x])
    np.testing.assert_array_equal(np.vstack([session.run([row[None]])[0] for row in x]), batch)
    np.testing.assert_allclose(batch, stock_session(model).run(None, {"x": x})[0], atol=2e-5)


PLAIN = "LeakyRelu Elu Celu Selu Gelu Erf Softplus Mish Softsign HardSigmoid HardSwish LogSoftmax"
ACTIVATIONS = [
    *((op_type, {}) for op_type in [*PLAIN.split(), "Dropout"]),
    *((op_type, {"alpha": 1.5}) for op_type in ("LeakyRelu", "Elu", "Celu", "Selu")),
    ("Gelu", {"approximate": "tanh"}),
    ("HardSigmoid", {"alpha": 0.3, "beta": 0.1}),
]


@pytest.mark.parametrize(("op_type", "attributes"), ACTIVATIONS)
def test_activations(op_type, attributes):
    net = Net("N")
    extremes = np.array([[-80, -20, -1e-4, -0.0, 0, 1e-30, 1e-4, 1, 20, 80, 1e4, np.nan]], "f4")
    skips_nan = "Soft" in op_type or (op_type == "Erf" and RELEASE < (1, 32))
    x = np.r_[net.weights(8, 12) * 6, extremes[:, [*range(11), 10 if skips_nan else 11]]]
    check(net, net.Neg(getattr(net, op_type)("x", **attributes)), x=x)


def batch_norm(net, x, channels):
    gain, bias, mean = (net.weights(channels) for _ in range(3))
    return net.BatchNormalization(x, gain, bias, net.Identity(mean), net.weights(channels) ** 2)


def attention(net):
    queries, keys = (net.MatMul(net.cube(), net.weights(4, 2)) for _ in range(2))
    scores = net.Softmax(net.MatMul(queries, net.Transpose(keys, perm=[0, 2, 1])))
    return net.MatMul(scores, net.cube())


def expand_as_pytorch_does(net):
    shape = net.Concat(net.row_count(), [-1], [-1], axis=0)
    one = numpy_helper.from_array(np.ones(1, np.int64))
    ones = net.ConstantOfShape(net.Shape(shape), value=one)
    shape = net.Where(net.Equal(shape, net.Mul(ones, -1)), ones, shape)
    return net.Concat(net.Expand(net.weights(1, 1, 4), shape), net.cube(), axis=1)


def chunks(net):
    half = net.Div(net.Add(net.Gather(net.Shape("x"), [1]), [1]), [2])
    return net.Mul(net.Slice("x", [0], half, [1]), net.Slice("x", half, net.Mul(half, [2]), [1]))


def reshape_as_tensorflow_does(net):
    rows = net.Slice(net.Cast(net.Shape("x"), to=FLOAT), [0], [1])
    shape = net.Concat(net.Cast(rows, to=INT32), np.array([4, 3], np.int32), axis=0)
    return net.Relu(net.Reshape("x", net.Cast(shape, to=INT64)))


def rows_times_steps(net):
    flat = net.Reshape("x", net.Concat(net.Mul(net.row_count(), [3]), [4], axis=0))
    dense = net.Gemm(flat, net.weights(4, 5), net.weights(5))
    return net.Reshape(dense, net.Concat(net.row_count(), [3, 5], axis=0))


LAYERS = {
    "prelu": lambda n: n.PRelu(n.cube(), n.weights(3, 1)),
    "batch norm": lambda n: batch_norm(n, "x", 12),
    "batch norm of channels": lambda n: batch_norm(n, n.cube(), 3),
    "layer norm": lambda n: n.LayerNormalization(n.cube(), n.weights(4), n.weights(4)),
    "layer norm of two axes": lambda n: n.LayerNormalization(n.cube(), n.weights(3, 4), axis=1),
    "instance norm": lambda n: n.InstanceNormalization(n.cube(), n.weights(3), n.weights(3)),
    "embedding": lambda n: n.Gather(n.weights(7, 4), "ids"),
    "embedding of one": lambda n: n.Gather(n.weights(7, 1), n.Gather("ids", 1, axis=1)),
    "hashed embedding": lambda n: n.Gather(n.weights(5, 2), n.Mod("ids", [5, 2, 3])),
    "one-hot": lambda n: n.OneHot("ids", 5, np.array([0.5, 2], "f")),
    "one-hot in the middle": lambda n: n.OneHot("ids", [9], np.array([0, 1], "f"), axis=1),
    "padding": lambda n: n.Pad(n.cube(), [0, 1, 0, 0, 2, 3], 1.5),
    "padding of an axis": lambda n: n.Pad("x", [0, 4], "", [-1]),
    "pairs of indices": lambda n: n.Transpose(
        n.GatherND(n.Transpose(n.cube(), perm=[1, 2, 0]), [[1, 0], [2, -1], [0, 3]])
    ),
    "infinities": lambda n: n.Where(n.IsInf(n.Mul("x", 1e38)), 1.0, "x"),
    "one infinity": lambda n: n.Where(n.IsInf(n.Mul("x", 1e38), detect_positive=0), 1.0, "x"),
    "embedding by int32": lambda n: n.Gather(n.weights(7, 2, 2), n.Cast("ids", to=INT32)),
    "embedding bag": lambda n: n.ReduceMean(n.Gather(n.weights(7, 4), "ids"), [1], keepdims=0),
    "embedding along columns": lambda n: n.Transpose(
        n.Gather(n.weights(4, 7), "ids", axis=1), perm=[1, 2, 0]
    ),
    "pooling": lambda n: n.Sub(n.ReduceMax(n.cube(), [1]), n.ReduceMin(n.cube(), [-2])),
    "average pool": lambda n: n.GlobalAveragePool(n.cube()),
    "dense on each step": lambda n: n.MatMul(n.cube(), n.weights(4, 5)),
    "weights first": lambda n: n.MatMul(n.weights(2, 3), n.cube()),
    "weights for each step": lambda n: n.MatMul(n.Unsqueeze(n.cube(), [2]), n.weights(3, 4, 2)),
    "vector of weights": lambda n: n.MatMul(n.cube(), n.weights(4)),
    "scaled gemm": lambda n: n.Gemm("x", n.weights(12, 12), "x", alpha=0.5, beta=2.0, transB=1),
    "transposed gemm": lambda n: n.Gemm(n.Transpose("x"), n.weights(12, 3), transA=1),
    "normalized weights": lambda n: n.MatMul("x", n.LpNormalization(n.weights(12, 3), axis=0)),
    "attention": attention,
    "softmax of a middle axis": lambda n: n.Softmax(n.cube(), axis=1),
    "expand": expand_as_pytorch_does,
    "tile": lambda n: n.Add(n.Tile("x", [1, 2]), n.Tile(n.weights(1, 12), [1, 2])),
    "tile over rows": lambda n: n.Concat(
        "x", n.Tile(n.weights(1, 2), n.Concat(n.row_count(), [2], axis=0)), axis=1
    ),
    "flip": lambda n: n.Relu(n.Slice(n.cube(), [-1], [-(2**63) + 1], [1], [-1])),
    "chunks": chunks,
    "positions": lambda n: n.Add(n.cube(), n.Gather(n.weights(9, 4), n.Range(0, 3, 1))),
    "reshape in int32": reshape_as_tensorflow_does,
    "rows times steps": rows_times_steps,
    "cast like": lambda n: n.Mul("x", n.CastLike(np.float64(3), "x")),
}


@ROWS
@pytest.mark.parametrize("name", LAYERS)
def test_layers(name, rows):
    net = Net(rows)
    check(net, net.Neg(LAYERS[name](net)))


@pytest.mark.skipif(
    RELEASE < (1, 24) or defs.onnx_opset_version() < 24, reason="this release lacks opset 24"
)
def test_recent_operators():
    net = Net("N", opset=24)
    check(net, net.Swish(net.RMSNormalization(net.cube(), net.weights(4)), alpha=1.5))


GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
RECURRENT = [
    ("RNN", {"activations": ["Relu"]}),
    ("GRU", {}),
    ("GRU", {"linear_before_reset": 1}),
    ("GRU", {"direction": "reverse"}),
    ("LSTM", {}),
    ("LSTM", {"direction": "bidirectional"}),
]


@ROWS
@pytest.mark.parametrize("has_state", [False, True])
@pytest.mark.parametrize(("op_type", "attributes"), RECURRENT)
def test_recurrent_layers(op_type, attributes, has_state, rows):
    net, width, states = Net(rows), GATES[op_type] * 6, 1 + (op_type == "LSTM")
    ways = 1 + (attributes.get("direction") == "bidirectional")
    inputs = [net.Transpose(net.cube(), perm=[1, 0, 2])]
    inputs += [net.weights(ways, width, 4), net.weights(ways, width, 6)]
    if has_state:
        inputs += [net.weights(ways, 2 * width), net.Expand(np.int32(3), net.row_count())]
        for _ in range(states):
            state = net.Reshape(net.MatMul("x", net.weights(12, ways * 6)), [-1, ways, 6])
            inputs.append(net.Transpose(state, perm=[1, 0, 2]))
    sequence, *last = getattr(net, op_type)(
        *inputs, hidden_size=6, outputs=1 + states, **attributes
    )
    last = [net.Transpose(state, perm=[1, 0, 2]) for state in last]
    check(net, [net.Transpose(sequence, perm=[2, 0, 1, 3]), *last])


ACROSS_ROWS = {
    "a sequence of rows": lambda n: n.GRU(
        n.Unsqueeze("x", [1]), n.weights(1, 6, 12), n.weights(1, 6, 2), hidden_size=2
    ),
    "a norm over rows": lambda n: n.LayerNormalization(n.Transpose("x"), n.weights(9)),
    "a largest row": lambda n: n.ReduceMax("x"),
    "a product over rows": lambda n: n.MatMul(n.Transpose("x"), "x"),
    "tiled rows": lambda n: n.Tile("x", [2, 1]),
    "a count of rows": lambda n: n.Div("x", n.Cast(n.row_count(), to=FLOAT)),
    "a test of the count": lambda n: n.Where(n.Equal(n.row_count(), [9]), "x", 0.0),
    "the count as an index": lambda n: n.Gather("x", n.row_count(), axis=1),
}


@pytest.mark.parametrize("name", ACROSS_ROWS)
def test_work_across_rows_stays_with_onnxruntime(name):
    net = Net("N")
    check(net, net.Neg(ACROSS_ROWS[name](net)), is_whole=False)


def test_a_single_row_has_no_axis_of_rows():
    net = Net(1)
    square = net.Reshape(net.Concat("x", net.weights(1, 12), axis=0), [4, 6])
    product = net.MatMul(net.Softmax(square, axis=0), net.Transpose(square))
    check(net, net.Flatten(product, axis=0))


def test_int32_wraps_as_in_onnxruntime():
    net = Net("N")
    ids = np.array([[2**31, -(2**31) - 1, 2**31 - 1], [2**63 - 1, -(2**63), 2**60 + 5]])
    check(net, net.Neg(net.Cast(net.Cast("ids", to=INT32), to=FLOAT)), ids=ids)


@pytest.mark.parametrize("op_type", ["Add", "Sub", "Mul", "Max", "Min"])
def test_arithmetic_in_int32_wraps_too(op_type):
    net = Net("N")
    ids = np.array([[2**31 - 1, -(2**31), 46341], [-1, 2**30, -46341]])
    narrow = net.Cast("ids", to=INT32)
    result = getattr(net, op_type)(narrow, np.array([2**31 - 1, -7, 46341], np.int32))
    model = net.model(net.Cast(net.Mul(result, narrow), to=INT64))
    model.graph.output[0].type.tensor_type.elem_type = INT64
    fused = ortcy.accelerate(model)
    assert op_types(fused) == ["RowProgram"]
    expected = stock_session(model).run(None, {"ids": ids})
    np.testing.assert_array_equal(ortcy.OrtSession(fused).run([ids]), expected)


@pytest.mark.parametrize("divisor", [1, 2, 7, 1000, 2**31 - 1, 2**40 - 1])
def test_a_remainder_is_exact_for_any_hash(divisor, isa):
    net = Net("N")
    ids = net.rng.integers(-(2**63), 2**63, (200, 3)) >> net.rng.integers(0, 64, (200, 3))
    ids[0], ids[1:50] = [2**63 - 1, -(2**63), -1], ids[1:50] // divisor * divisor + [-1, 0, 1]
    model = net.model(net.Neg(net.Neg(net.Mod("ids", divisor))))
    model.graph.output[0].type.tensor_type.elem_type = INT64
    fused = ortcy.accelerate(model)
    assert op_types(fused) == ["RowProgram"]
    np.testing.assert_array_equal(ortcy.OrtSession(fused).run([ids])[0], ids % divisor)


@ROWS
def test_an_embedding_as_keras_writes_it(rows):
    net = Net(rows)
    ids = net.Cast("ids", to=INT32)
    is_negative = net.Less(net.Cast(ids, to=FLOAT), 0.0)
    from_end = net.Mul(net.Cast(is_negative, to=INT32), net.Add(ids, np.int32(7)))
    from_start = net.Mul(ids, net.Cast(net.Not(is_negative), to=INT32))
    check(net, net.Gather(net.weights(7, 4), net.Add(from_end, from_start)))


@pytest.mark.parametrize("index", [7, -8, 2**40, -(2**63)])
def test_an_index_out_of_range_raises(index):
    net = Net("N")
    fused = ortcy.accelerate(net.model(net.Relu(net.Gather(net.weights(7, 4), "ids"))))
    with pytest.raises(ortcy.OrtError, match="out of the bounds"):
        ortcy.OrtSession(fused).run({"ids": np.array([[0, 1, 2], [3, index, 4]])})


@ROWS
@pytest.mark.parametrize(
    "equation", ["bik,bjk->bij", "bik, bik -> b", "bik,bik->bki", "bik,kj->bji"]
)
def test_einsum(equation, rows):
    net = Net(rows)
    other = net.weights(4, 2) if "kj" in equation else net.Tanh(net.cube())
    check(net, net.Neg(net.Einsum(net.cube(), other, equation=equation)))


@ROWS
def test_a_part_of_a_shape_may_be_empty(rows):
    net = Net(rows)
    shape = net.Shape("x")
    shape = net.Concat(net.Slice(shape, [0], [1]), [3, 4], net.Slice(shape, [2], [99]), axis=0)
    check(net, net.Softmax(net.Reshape("x", shape)))


@ROWS
@pytest.mark.parametrize("scale", [1, 0, 1e30])
def test_a_normalization_between_two_layers(rows, scale):
    net = Net(rows)
    active = net.Relu(net.linear("x", 12, 40))
    normalized = net.Add(net.Mul(active, net.weights(40) * np.float32(scale)), net.weights(40))
    check(net, [net.Tanh(net.linear(normalized, 40, 3)), normalized][: 1 + (scale == 0)])
