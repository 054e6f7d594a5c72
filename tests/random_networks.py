"""Random small graphs over the operators of networks, with the rows on any axis."""

import numpy as np
from network_models import Nodes
from onnx import helper
from stock import stock_session

REALS = (np.float32, np.float64)
UNARY = (
    "Abs Neg Relu Sigmoid Tanh Sign Floor Ceil Round Erf Sin Cos Softplus Softsign Elu Selu Celu "
    "LeakyRelu HardSigmoid HardSwish Gelu Mish Identity Dropout Not IsNaN Exp Log Sqrt Reciprocal"
)
BINARY = "Add Sub Mul Div Max Min Sum PRelu Pow Less GreaterOrEqual Equal And Or Xor Mod"
REDUCTIONS = "Sum Mean Max Min Prod L1 L2 SumSquare LogSumExp"


class RandomNetwork(Nodes):
    """Each step is tried in onnxruntime on a few rows, and is taken back if that raises."""

    def __init__(self, seed, newest_opset):
        super().__init__()
        self.rng = np.random.default_rng(seed)
        self.opset = self.pick([*range(7, newest_opset + 1), *[newest_opset] * 4])
        self.rows, self.inputs, self.values = self.pick([1, 2, 7, 7, 7]), {}, {}
        self.is_fixed = self.chance(0.3)
        for name in "xy"[: self.pick([1, 1, 2])]:
            shape = [self.pick([1, 2, 3, 4]) for _ in range(self.pick([0, 1, 1, 2, 2, 3]))]
            shape.insert(self.pick([0, 0, 0, min(len(shape), 1), len(shape)]), "N")
            dtype = self.pick([*[np.float32] * 6, np.float64, np.int64, np.int32])
            self.inputs[name] = dtype, shape
        self.values = self.feeds(self.rows)
        for _ in range(self.pick(range(2, 9))):
            self.try_step()
        names = list(self.values)
        self.results = list(dict.fromkeys([names[-1], *self.some(names[len(self.inputs) :], 1)]))

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def some(self, choices, most):
        order = self.rng.permutation(len(choices))
        return [choices[index] for index in order[: self.pick(range(most + 1))]]

    def chance(self, probability=0.5):
        return bool(self.rng.random() < probability)

    def numbers(self, shape, dtype):
        """Eighths keep sums and products exact, so that rounding seldom tips a comparison."""
        if dtype in REALS:
            return np.asarray(self.rng.integers(-16, 17, shape) / 8, dtype)
        return np.asarray(self.rng.integers(-3, 4, shape), dtype)

    def feeds(self, rows):
        return {
            name: self.numbers([rows if n == "N" else n for n in shape], dtype)
            for name, (dtype, shape) in self.inputs.items()
        }

    def model(self, results=None):
        def declared(name, shape=None):
            element = helper.np_dtype_to_tensor_dtype(self.values[name].dtype)
            return helper.make_tensor_value_info(name, element, shape)

        rows = self.rows if self.is_fixed else "N"
        inputs = [
            declared(name, [rows if n == "N" else n for n in shape])
            for name, (_, shape) in self.inputs.items()
        ]
        outputs = [helper.ValueInfoProto(name=name) for name in results or ()]
        outputs = outputs or list(map(declared, self.results))
        graph = helper.make_graph(self.nodes, "random", inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)

    def try_step(self):
        counts = len(self.nodes), len(self.constants)
        names = list(self.values)
        x = names[-1] if self.chance(0.7) else self.pick(names)
        step = self.pick([name for name in vars(RandomNetwork) if name.startswith("add_")])
        try:
            results = getattr(self, step)(x, self.values[x])
            results = [results] if isinstance(results, str) else [name for name in results if name]
            feeds = {name: self.values[name] for name in self.inputs}
            arrays = stock_session(self.model(results)).run(None, feeds)
        except Exception:  # onnxruntime's errors have no narrower base
            arrays = []
        if arrays and all(0 < array.size < 1000 and array.ndim < 6 for array in arrays):
            self.values |= zip(results, arrays, strict=True)
        else:
            del self.nodes[counts[0] :], self.constants[counts[1] :]

    def axis(self, array):
        return self.pick(range(-array.ndim * (self.opset > 10), array.ndim))

    def axes(self, array):
        distinct = {axis % array.ndim: axis for axis in (self.axis(array), self.axis(array))}
        return list(distinct.values())[: self.pick([1, 1, 2])]

    def with_list(self, op_type, x, name, numbers, since, **attributes):
        """The list is an attribute before the opset `since`, and an input from then on."""
        add = getattr(self, op_type)
        if not numbers:
            return add(x, **attributes)
        if self.opset < since:
            return add(x, **{name: numbers}, **attributes)
        return add(x, numbers, **attributes)

    def partner(self, array):
        """Returns another tensor that may broadcast with `array`."""
        if self.chance():
            return self.pick([k for k, v in self.values.items() if v.dtype == array.dtype])
        shape = [self.pick([n, 1]) for n in array.shape[self.pick(range(array.ndim + 1)) :]]
        return self.numbers([2] * self.chance(0.1) + shape, array.dtype)

    def shape_like(self, sizes):
        """Returns a shape, some of whose extents are read from a tensor that has them."""
        parts = []
        for size in sizes:
            name = self.pick(list(self.values))
            shape = self.values[name].shape
            axes = [axis for axis, n in enumerate(shape) if size > 0 and size % n == 0]
            axes = [axis for axis in axes if shape[axis] > 1 or self.rows == 1]
            if axes and self.chance(0.8):
                axis = self.pick(axes)
                extent, factor = self.Gather(self.Shape(name), [axis]), size // shape[axis]
                parts.append(extent if factor == 1 else self.Mul(extent, [factor]))
            else:
                parts.append([size])
        return self.Concat(*parts, axis=0)

    def add_unary(self, x, array):
        return getattr(self, self.pick(UNARY.split()))(x)

    def add_binary(self, x, array):
        operands = [x, self.partner(array)][:: self.pick([1, -1])]
        return getattr(self, self.pick(BINARY.split()))(*operands)

    def add_ternary(self, x, array):
        a, b = self.partner(array), self.partner(array)
        if self.chance():
            return self.Where(self.Less(x, a), b, x)
        return getattr(self, self.pick(["Sum", "Max", "Min"]))(a, x, b)

    def add_clip(self, x, array):
        low, high = self.numbers([2], array.dtype)
        if self.opset < 11:
            return self.Clip(x, min=float(low), max=float(high))
        return self.Clip(x, self.pick([low, ""]), self.pick([high, ""]))

    def add_cast(self, x, array):
        dtype = np.dtype(self.pick([*REALS, np.float32, np.int64, np.int32, bool]))
        return self.Cast(x, to=helper.np_dtype_to_tensor_dtype(dtype))

    def add_reshape(self, x, array):
        sizes, rest = [], array.size
        for _ in range(self.pick(range(3))):
            divisors = [n for n in range(1, rest + 1) if rest % n == 0]
            sizes.append(self.pick([*divisors, *[n for n in array.shape if n in divisors] * 2]))
            rest //= sizes[-1]
        sizes.append(rest)
        if self.chance():
            sizes[self.pick(range(len(sizes)))] = -1
        for axis, extent in enumerate(array.shape[: len(sizes)]):
            if sizes[axis] == extent and self.chance():
                sizes[axis] = 0
        return self.Reshape(x, self.shape_like(sizes))

    def add_flatten(self, x, array):
        return self.Flatten(x, axis=self.pick([self.axis(array), array.ndim]))

    def add_squeeze(self, x, array):
        if self.chance():
            return self.with_list("Unsqueeze", x, "axes", self.axes(array[..., None]), 13)
        ones = [axis for axis, n in enumerate(array.shape) if n == 1]
        return self.with_list("Squeeze", x, "axes", self.some(ones, 2), 13)

    def add_transpose(self, x, array):
        order = {"perm": self.rng.permutation(array.ndim).tolist()} if self.chance(0.8) else {}
        return self.Transpose(x, **order)

    def add_concat(self, x, array):
        return self.Concat(x, self.pick([x, self.partner(array)]), axis=self.axis(array))

    def add_split(self, x, array):
        axis = self.axis(array)
        sizes = self.pick([[], [1, array.shape[axis] - 1]])
        count = {"num_outputs": 2} if self.opset >= 18 and not sizes else {}
        return self.with_list("Split", x, "split", sizes, 13, axis=axis, outputs=2, **count)

    def add_slice(self, x, array):
        bounds = [0, 0, 1, 2, -1, -2, 7, 99, -99, 2**31 - 1, 2**63 - 1, -(2**63)]
        starts, ends, axes = [self.pick(bounds)], [self.pick(bounds)], [self.axis(array)]
        if self.opset < 10:
            return self.Slice(x, starts=starts, ends=ends, axes=axes)
        return self.Slice(x, starts, ends, axes, [self.pick([1, 1, 2, -1, -2])])

    def add_expand(self, x, array):
        source = self.partner(array)
        sizes = [self.pick([n, 1] if n > 1 else [1, 3, self.rows]) for n in array.shape]
        shape = self.shape_like(self.some([2, self.rows], 1) + sizes)
        if self.chance(0.2):
            return self.Add(x, self.ConstantOfShape(shape))
        return self.Expand(self.pick([x, source]), self.pick([shape, self.Shape(x)]))

    def add_tile(self, x, array):
        repeats = [self.pick([1, 1, 1, 2, self.rows]) for _ in array.shape]
        source = self.pick([x, self.numbers([1] * array.ndim, array.dtype)])
        return self.Tile(source, self.shape_like(repeats))

    def add_gather(self, x, array):
        indices = self.rng.integers(-1, 2, self.pick([(), (1,), (2,), (2, 2)]))
        return self.Gather(x, indices, axis=self.axis(array))

    def add_embedding(self, x, array):
        table = self.numbers(self.pick([(3,), (4, 2), (4, 4, 4)]), self.pick([*REALS, np.int64]))
        indices = x if array.dtype.kind == "i" else self.Cast(x, to=self.pick([6, 7]))
        if self.chance(0.2):
            return self.GatherElements(self.pick(list(self.values)), indices, axis=-1)
        return self.Gather(table, indices, axis=self.axis(table))

    def add_matmul(self, x, array):
        leading = [self.pick([1, n]) for n in array.shape[:-2]][: self.pick([0, 0, 3])]
        if self.chance(0.25):
            other = self.partner(array)
            order = [*range(array.ndim - 2), array.ndim - 1, array.ndim - 2]
            return self.MatMul(x, self.Transpose(other, perm=order))
        if self.chance(0.3):
            shape = [*self.pick([[], [*leading, 1], [*leading, 3]]), array.shape[-2:][0]]
            return self.MatMul(self.numbers(shape, array.dtype), x)
        length = array.shape[-1]
        shape = self.pick([[length], [*leading, length, 1], [*leading, length, 3]])
        return self.MatMul(x, self.numbers(shape, array.dtype))

    def add_gemm(self, x, array):
        flips = {"transA": self.pick([0, 0, 1]), "transB": self.pick([0, 1])}
        scales = {"alpha": self.pick([1.0, 0.5, 0.0]), "beta": self.pick([1.0, 2.0, 0.0])}
        weights = self.numbers(self.pick([(n, n) for n in array.shape]), array.dtype)
        operands = [x, self.pick([weights, weights, x])][:: self.pick([1, 1, -1])]
        return self.Gemm(*operands, self.partner(array), **flips, **scales)

    def add_einsum(self, x, array):
        labels = "abcde"[: array.ndim]
        shared = self.some(range(array.ndim), 2)
        weights = self.numbers([array.shape[axis] for axis in shared] + [2], array.dtype)
        other, its = self.pick([(x, labels), (weights, "".join(labels[i] for i in shared) + "z")])
        every = sorted({*labels, *its})
        kept = "".join(label for label in self.rng.permutation(every) if self.chance(0.8))
        return self.Einsum(x, other, equation=f"{labels},{its}->{kept}")

    def add_reduction(self, x, array):
        name, axes = self.pick(REDUCTIONS.split()), self.axes(array) * self.chance(0.9)
        since, keeps = 13 if name == "Sum" else 18, self.pick([0, 1])
        return self.with_list(f"Reduce{name}", x, "axes", axes, since, keepdims=keeps)

    def add_along_axis(self, x, array):
        op_type = self.pick(["Softmax", "LogSoftmax", "LpNormalization", "ArgMax", "ArgMin"])
        return getattr(self, op_type)(x, **({"axis": self.axis(array)} if self.chance(0.8) else {}))

    def add_ordered(self, x, array):
        if self.chance():
            return self.CumSum(x, self.axis(array))
        if self.opset < 10:
            return self.TopK(x, k=1, outputs=2)
        order = {"largest": self.pick([0, 1])} if self.opset > 10 else {}
        return self.TopK(x, [self.pick([1, 2])], axis=self.axis(array), outputs=2, **order)

    def add_normalization(self, x, array):
        if self.opset >= 17 and self.chance():
            axis = self.axis(array)
            gain, bias = self.numbers([2, *array.shape[axis:]], array.dtype)
            if self.opset >= 23 and self.chance():
                return self.RMSNormalization(x, gain, axis=axis)
            return self.LayerNormalization(x, gain, *self.some([bias], 1), axis=axis, epsilon=0.1)
        gain, bias, mean, spread = self.numbers([4, array.shape[1]], array.dtype)
        if self.chance():
            return self.BatchNormalization(x, gain, bias, mean, spread**2)
        if self.chance():
            return self.GlobalAveragePool(x)
        return self.InstanceNormalization(x, gain, bias, epsilon=0.1)

    def add_recurrent(self, x, array):
        op_type, gates = self.pick([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
        direction = self.pick(["forward", "reverse", "bidirectional"])
        ways, size = 1 + (direction == "bidirectional"), array.shape[-1]
        if array.ndim == 2:
            x = self.with_list("Unsqueeze", x, "axes", [0], 13)
        elif self.chance():
            x = self.Transpose(x, perm=[1, 0, 2])
        shapes = [(ways, gates * size, size)] * 2 + [(ways, 2 * gates * size)]
        w, r, bias = (self.numbers(shape, array.dtype) / 2 for shape in shapes)
        state = self.Gather(x, [0] * ways) if self.chance() else ""
        attributes = {"direction": direction, "hidden_size": size}
        if op_type == "GRU":
            attributes["linear_before_reset"] = self.pick([0, 1])
        if self.chance(0.3):
            count = ways * {1: 1, 3: 2, 4: 3}[gates]
            names = ["Relu", "Tanh", "Sigmoid"]
            attributes["activations"] = [self.pick(names) for _ in range(count)]
        inputs = [x, w, r, self.pick([bias, ""]), "", state]
        results = getattr(self, op_type)(*inputs, outputs=2 + (gates == 4), **attributes)
        self.nodes[-1].output[0] = results[0] = self.pick([results[0], ""])
        return results
