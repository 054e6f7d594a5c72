"""Small networks, with the nodes that PyTorch and Keras write for them."""

from itertools import pairwise

import numpy as np
from onnx import TensorProto, helper, numpy_helper

FLOAT, INT32, INT64 = TensorProto.FLOAT, TensorProto.INT32, TensorProto.INT64
CATEGORIES = 50  # of each embedding


class Nodes:
    """`nodes.Relu(x)` adds a node. Any input that is not a name becomes an initializer."""

    def __init__(self, opset=20):
        self.opset, self.rng = opset, np.random.default_rng(0)
        self.nodes, self.constants = [], []

    def __getattr__(self, op_type):
        def add(*inputs, outputs=1, **attributes):
            names = [f"v{len(self.nodes)}_{i}" for i in range(outputs)]
            inputs = [x if isinstance(x, str) else self.constant(x) for x in inputs]
            # Unless nodes have names, onnxruntime 1.19 gives two that it has fused the same one.
            self.nodes.append(helper.make_node(op_type, inputs, names, names[0], **attributes))
            return names[0] if outputs == 1 else names

        return add

    def constant(self, value):
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def weights(self, *shape, scale=0.5):
        return self.rng.normal(scale=scale, size=shape).astype(np.float32)

    def linear(self, x, features, width):
        weights = self.weights(width, features, scale=features**-0.5)
        return self.Gemm(x, weights, self.weights(width), transB=1)

    def batch_norm(self, x, width):
        gain, bias, mean, spread = (self.weights(width) for _ in range(4))
        return self.BatchNormalization(x, gain, bias, mean, spread**2 + 0.5)

    def embeddings(self, ids, count, width):
        columns = (self.Gather(ids, index, axis=1) for index in range(count))
        return [self.Gather(self.weights(CATEGORIES, width), column) for column in columns]

    def recurrent(self, op_type, x, features, size, *states, **attributes):
        width = {"GRU": 3, "LSTM": 4}[op_type] * size
        shapes = (1, width, features), (1, width, size), (1, 2 * width)
        inputs = [x, *(self.weights(*shape, scale=size**-0.5) for shape in shapes), "", *states]
        add = getattr(self, op_type)
        sequence, *last = add(*inputs, outputs=1 + len(states), hidden_size=size, **attributes)
        return self.Squeeze(sequence, [1]), *last

    def to_model(self, inputs, results):
        """`inputs` has the element type and the shape of each name."""
        ends = [helper.make_tensor_value_info(name, *kind) for name, kind in inputs.items()]
        outputs = [helper.make_tensor_value_info(name, FLOAT, None) for name in results]
        graph = helper.make_graph(self.nodes, "net", ends, outputs, self.constants)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)


def mlp(widths=(24, 64, 64, 6), activation="Tanh", rows="N"):
    net, x = Nodes(), "x"
    for features, width in pairwise(widths[:-1]):
        x = getattr(net, activation)(net.linear(x, features, width))
    return net.to_model({"x": (FLOAT, [rows, widths[0]])}, [net.linear(x, *widths[-2:])])


def tabular():
    net = Nodes()
    x = net.Concat(*net.embeddings("ids", 8, 8), net.batch_norm("x", 12), axis=1)
    for features, width in ((76, 64), (64, 32)):
        x = net.batch_norm(net.Relu(net.linear(x, features, width)), width)
    inputs = {"ids": (INT64, ["N", 8]), "x": (FLOAT, ["N", 12])}
    return net.to_model(inputs, [net.Sigmoid(net.linear(x, 32, 1))])


def deepfm():
    net = Nodes()
    fields = net.Concat(*(net.Unsqueeze(x, [1]) for x in net.embeddings("ids", 26, 8)), axis=1)
    first_order = net.ReduceSum(net.Concat(*net.embeddings("ids", 26, 1), axis=1), [1])
    square_of_sum = net.Pow(net.ReduceSum(fields, [1], keepdims=0), 2.0)
    sum_of_squares = net.ReduceSum(net.Pow(fields, 2.0), [1], keepdims=0)
    pairs = net.Mul(net.ReduceSum(net.Sub(square_of_sum, sum_of_squares), [1]), 0.05)
    x = net.Concat(net.Flatten(fields), "x", axis=1)
    deep = net.linear(net.Relu(net.linear(net.Relu(net.linear(x, 220, 128)), 128, 64)), 64, 1)
    inputs = {"ids": (INT64, ["N", 26]), "x": (FLOAT, ["N", 12])}
    return net.to_model(inputs, [net.Sigmoid(net.Add(net.Add(first_order, pairs), deep))])


def gru(rows=1, steps=1):
    net = Nodes()
    x = net.Relu(net.Add(net.weights(32), net.MatMul("x", net.weights(16, 32, scale=0.25))))
    x = net.Transpose(x, perm=[1, 0, 2])
    sequence, state = net.recurrent("GRU", x, 32, 64, "state", linear_before_reset=1)
    score = net.Sigmoid(net.linear(net.Gather(sequence, -1), 64, 1))
    inputs = {"x": (FLOAT, [rows, steps, 16]), "state": (FLOAT, [1, rows, 64])}
    return net.to_model(inputs, [score, state])


def lstm(rows=1, steps=1, size=64):
    """Two layers, whose states have the shape [2, rows, size]."""
    net, x, states = Nodes(), "x", []
    for layer, features in enumerate((16, size)):
        first = (net.Slice(name, [layer], [layer + 1], [0]) for name in ("hidden", "cell"))
        x, *last = net.recurrent("LSTM", x, features, size, *first)
        states.append(last)
    results = [net.Concat(*pair, axis=0) for pair in zip(*states, strict=True)]
    inputs = {"x": (FLOAT, [steps, rows, 16])}
    inputs |= dict.fromkeys(("hidden", "cell"), (FLOAT, [2, rows, size]))
    return net.to_model(inputs, [net.linear(net.Gather(x, -1), size, 2), *results])


def residual():
    net = Nodes()
    x = net.linear("x", 20, 48)
    for _ in range(2):
        inner = net.Gelu(net.linear(net.LayerNormalization(x, *net.weights(2, 48)), 48, 96))
        x = net.Add(x, net.linear(inner, 96, 48))
    return net.to_model({"x": (FLOAT, ["N", 20])}, [net.Softmax(net.linear(x, 48, 5))])


def keras():
    """As tf2onnx writes it: indices come as floats, and each open extent has a name of its own."""
    net = Nodes(opset=15)
    embedded = net.Gather(net.weights(CATEGORIES, 6), net.Cast("ids", to=INT32))
    x = net.Concat(net.Reshape(embedded, [-1, 18]), "x", axis=1)
    x = net.Add(net.MatMul(x, net.weights(23, 32)), net.weights(32))
    x = net.Add(net.Mul(net.Mul(x, net.Sigmoid(x)), net.weights(32)), net.weights(32))
    scores = net.Softmax(net.Add(net.MatMul(x, net.weights(32, 3)), net.weights(3)))
    return net.to_model({"ids": (FLOAT, ["unk__1", 3]), "x": (FLOAT, ["unk__2", 5])}, [scores])


def feeds_for(model, rows=1, **extents):
    """Each open extent is `rows`, unless `extents` has its name."""
    rng, feeds = np.random.default_rng(rows), {}
    for declared in model.graph.input:
        kind = declared.type.tensor_type
        shape = [axis.dim_value or extents.get(axis.dim_param, rows) for axis in kind.shape.dim]
        is_index = declared.name == "ids"
        values = (
            rng.integers(-CATEGORIES, CATEGORIES, shape) if is_index else rng.normal(size=shape)
        )
        feeds[declared.name] = values.astype(helper.tensor_dtype_to_np_dtype(kind.elem_type))
    return feeds
