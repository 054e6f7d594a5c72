"""Seeded graphs of row-wise operators, with awkward rows to run them on.

A tensor is exact if fusing must give onnxruntime's very bits for it. Only those go into operators
that jump, such as comparisons and trees. The others are bounded first, so a tolerance suits them.
"""

from dataclasses import dataclass

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from tree_models import random_forest

ML = "ai.onnx.ml"
WORDS = ["a", "b", "", "Zürich", "a word that is too long for its key", "a word that is too"]
AWKWARD = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1, 2, -1, 0.5, 3, 1e30, 1e-40]


@dataclass(frozen=True)
class Tensor:
    name: str
    width: int
    is_exact: bool = True


class RandomGraph:
    def __init__(self, seed, real=np.float32, length=12):
        self.rng, self.real = np.random.default_rng(seed), real
        self.element = helper.np_dtype_to_tensor_dtype(np.dtype(real))
        self.nodes, self.constants, self.others = [], [], []
        self.widths = {"x": int(self.rng.integers(1, 20)), "y": 2, "text": 2, "count": 1}
        joined = self.add("Concat", "x", "y", self.categorical(), self.categorical(), axis=1)
        self.pool = [Tensor(joined, self.widths["x"] + 2 + self.encoded)]
        steps = [getattr(self, name) for name in dir(self) if name.startswith("step_")]
        for _ in range(length):
            exact = [tensor for tensor in self.pool if tensor.is_exact]
            self.pool.append(self.pick(steps)(self.pick(exact[-4:])))

    encoded = 0

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def add(self, op_type, *inputs, outputs=1, domain="", **attributes):
        names = [f"v{len(self.nodes)}_{i}" for i in range(outputs)]
        inputs = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        self.nodes.append(helper.make_node(op_type, inputs, names, domain=domain, **attributes))
        return names[0] if outputs == 1 else names

    def constant(self, value):
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def numbers(self, *shape):
        return (self.rng.integers(-8, 9, shape) / 4 + 0.1).astype(self.real)

    def floats(self, *shape):
        return self.numbers(*shape).astype(np.float32).tolist()

    def as_real(self, name):
        return self.add("Cast", name, to=self.element)

    def as_float(self, name):
        return self.add("Cast", name, to=TensorProto.FLOAT)

    def categorical(self):
        source, kind = self.pick([("text", "strings"), ("count", "int64s")])
        keys = self.rng.permutation(WORDS if source == "text" else [-1, 0, 1, 2, 2**40])[
            :4
        ].tolist()
        width = self.widths[source]
        if self.rng.random() < 0.3:
            lists = {f"keys_{kind}": keys, "values_floats": self.floats(4)}
            name = self.add("LabelEncoder", source, domain=ML, default_float=np.nan, **lists)
        else:
            name = self.add("OneHotEncoder", source, domain=ML, **{f"cats_{kind}": keys})
            name, width = self.add("Flatten", name), width * 4
        self.encoded += width
        return self.as_real(name)

    def like(self, tensor):
        """An operand that broadcasts with `tensor`."""
        mates = [t.name for t in self.pool if t.is_exact and t.width in (1, tensor.width)]
        return self.pick([self.numbers(), self.numbers(1, tensor.width), self.pick(mates)])

    def bounded(self, tensor):
        name = self.add("Clip", tensor.name, self.real(-3), self.real(3))
        return self.add("Where", self.add("IsNaN", self.as_float(name)), self.real(0), name)

    def step_arithmetic(self, x):
        operands = [x.name, self.like(x)][:: self.pick([1, -1])]
        return Tensor(self.add(self.pick(["Add", "Sub", "Mul", "Div", "Sum"]), *operands), x.width)

    def step_extremes(self, x):
        name = self.bounded(x)  # releases of onnxruntime differ on NaN here
        return Tensor(self.add(self.pick(["Max", "Min"]), name, self.numbers(x.width)), x.width)

    def step_unary(self, x):
        return Tensor(self.add(self.pick(["Neg", "Abs", "Sqrt", "Identity"]), x.name), x.width)

    def step_choice(self, x):
        op_type = self.pick(["Less", "Greater", "LessOrEqual", "GreaterOrEqual", "Equal"])
        condition = self.add(op_type, x.name, self.like(x))
        if self.rng.random() < 0.5:
            condition = self.add(self.pick(["And", "Or"]), self.add("Not", condition), condition)
        self.others.append(condition)
        negated = self.add("Abs", x.name)
        return Tensor(self.add("Where", condition, negated, self.numbers(x.width)), x.width)

    def step_columns(self, x):
        indices = self.rng.integers(x.width, size=self.rng.integers(1, 12))
        if self.rng.random() < 0.5:
            return Tensor(self.add("Gather", x.name, indices - x.width, axis=1), len(indices))
        return Tensor(self.add("ArrayFeatureExtractor", x.name, indices, domain=ML), len(indices))

    def step_slice(self, x):
        start, step = int(self.rng.integers(x.width)), self.pick([1, 2])
        name = self.add("Slice", x.name, [start], [2**62], [-1], [step])
        return Tensor(name, len(range(start, x.width, step)))

    def step_join(self, x):
        other = self.pick([tensor for tensor in self.pool if tensor.is_exact])
        fill = numpy_helper.from_array(self.numbers(1))
        ones = self.add("ConstantOfShape", self.add("Shape", x.name), value=fill)
        if 2 * x.width + other.width > 100:
            return x
        return Tensor(
            self.add("Concat", x.name, other.name, ones, axis=-1), 2 * x.width + other.width
        )

    def step_outer(self, x):
        if x.width > 8:
            return x
        column, row = self.add("Unsqueeze", x.name, [2]), self.add("Reshape", x.name, [0, 1, -1])
        square = self.add("Transpose", self.add("Sub", column, row), perm=[0, 2, 1])
        return Tensor(self.add("Reshape", square, [-1, x.width**2]), x.width**2)

    def step_scale(self, x):
        name = self.add(
            "Imputer",
            self.as_float(x.name),
            domain=ML,
            imputed_value_floats=self.floats(x.width),
            replaced_value_float=self.pick([np.nan, 0.0]),
        )
        lists = {"offset": self.floats(x.width), "scale": self.floats(x.width)}
        name = self.add("Scaler", self.pick([name, x.name]), domain=ML, **lists)
        return Tensor(self.as_real(name), x.width)

    def step_normalize(self, x):
        norm = self.pick(["L1", "L2", "MAX"])
        name = self.add("Normalizer", self.as_float(x.name), domain=ML, norm=norm)
        return Tensor(self.as_real(name), x.width)

    def step_best(self, x):
        index = self.add(self.pick(["ArgMax", "ArgMin"]), self.bounded(x), axis=1)
        labels = np.array([WORDS[i % 4] for i in range(x.width)], object)
        label = self.add("ArrayFeatureExtractor", labels, index, domain=ML)
        self.others.append(self.add("Reshape", label, [-1]))
        if self.rng.random() < 0.5:
            return Tensor(self.add("GatherElements", x.name, index, axis=1), 1)
        rows = self.add("Gather", self.numbers(x.width, 3), self.add("Squeeze", index, [1]))
        return Tensor(rows, 3)

    def step_order(self, x):
        count = int(self.rng.integers(x.width)) + 1
        top = self.add("TopK", self.bounded(x), [count], outputs=2, largest=self.pick([0, 1]))
        self.others.append(top[1])
        return Tensor(self.add("CumSum", top[0], np.int64(1)), count)

    def step_integers(self, x):
        whole = self.add("Cast", self.bounded(x), to=TensorProto.INT64)
        whole = self.add(self.pick(["Add", "Sub", "Mul"]), whole, np.int64(2))
        if x.width > 8:
            return Tensor(self.as_real(whole), x.width)
        name = self.add("OneHotEncoder", whole, domain=ML, cats_int64s=[2, -2, 0])
        return Tensor(self.as_real(self.add("Flatten", name)), 3 * x.width)

    def step_forest(self, x):
        weights = [(0, 0.25), (1, -1.5)]
        forest = random_forest(
            self.rng,
            lambda: [(i, w * self.rng.integers(9)) for i, w in weights],
            trees=4,
            depth=4,
            columns=x.width,
        )
        name = self.add("TreeEnsembleRegressor", x.name, domain=ML, n_targets=2, **forest)
        return Tensor(self.as_real(name), 2)

    def step_unknown(self, x):
        return (
            Tensor(self.add("Floor", self.as_float(x.name)), x.width)
            if self.real == np.float32
            else x
        )

    def step_layer(self, x):
        width = self.pick([1, 2, 7, 16, 33, 70])
        name = self.add("MatMul", self.bounded(x), self.numbers(x.width, width) / x.width)
        op_type = self.pick(["Sigmoid", "Tanh", "Relu", "Softmax", "Exp", "Identity"])
        return Tensor(self.add(op_type, name), width, is_exact=False)

    def step_power(self, x):
        operands = [self.add("Abs", self.bounded(x)), np.abs(self.numbers(x.width))]
        return Tensor(self.add("Pow", *operands[:: self.pick([1, -1])]), x.width, is_exact=False)

    def step_reduce(self, x):
        op_type = "Reduce" + self.pick(["Sum", "Mean", "SumSquare", "L1", "L2", "LogSumExp"])
        name = self.add("Div", self.bounded(x), self.real(x.width))
        return Tensor(self.add(op_type, name, [1]), 1, is_exact=False)

    def model(self):
        """The model, and whether each of its outputs is exact."""
        kinds = {"text": TensorProto.STRING, "count": TensorProto.INT64}
        inputs = [
            helper.make_tensor_value_info(name, kinds.get(name, self.element), [None, width])
            for name, width in self.widths.items()
        ]
        results = {tensor.name: tensor.is_exact for tensor in self.pool[1::2] + self.pool[-2:]}
        results |= dict.fromkeys(self.others, True)
        outputs = [helper.make_empty_tensor_value_info(name) for name in results]
        graph = helper.make_graph(self.nodes, "random", inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", 19), helper.make_opsetid(ML, 3)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9), list(results.values())

    def feeds(self, rows):
        def reals(width):
            usual = self.rng.normal(size=(rows, width))
            odd = self.rng.choice(AWKWARD, (rows, width))
            return np.where(self.rng.random((rows, width)) < 0.2, odd, usual).astype(self.real)

        return {
            "x": reals(self.widths["x"]),
            "y": reals(2),
            "text": self.rng.choice(np.array([*WORDS, "other"], object), (rows, 2)),
            "count": self.rng.choice([-1, 0, 1, 2, 3, 2**40], (rows, 1)),
        }
