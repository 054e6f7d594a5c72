"""Reads the nodes of a converted model, in order."""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from ortcy._dtypes import Array, code_of, dtype_of
from ortcy._formats import DOMAIN, FORMATS, FUNCTION_DOMAIN
from ortcy._graph.graph import ML, domain_of
from ortcy._importers.converted.trees import forest_value
from ortcy._ir.description import Description
from ortcy._ir.ops import BY_ONNX_NAME, INT64, TEXT
from ortcy._ir.program import Output, Program
from ortcy._ir.value import Value, bincount, lookup, one_hot, take_along
from ortcy.errors import ModelError

_OPSETS = {"": 18, ML: 4, DOMAIN: 1, FUNCTION_DOMAIN: 1}
# The operators of other domains than ONNX's own that are read.
_DOMAINS = dict.fromkeys(("CityHash", "DocumentsToDense"), DOMAIN)
_DOMAINS |= dict.fromkeys(
    ("Binarizer", "LabelEncoder", "Normalizer", "OneHotEncoder", "TreeEnsembleRegressor"), ML
)
_BEYOND_TABLE = "the model never saw this category, and has no answer for it"


class Unreadable(Exception):
    """The graph holds something that `convert` does not write."""


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value, and the shape that each of its rows has in the graph."""

    value: Value
    shape: tuple[int, ...]
    is_spelled: bool = False  # the graph holds these integers as text


def expect(holds: Any) -> None:
    if not holds:
        raise Unreadable


def _decoded(attribute: Any) -> Any:
    if isinstance(attribute, TensorProto):
        return numpy_helper.to_array(attribute)
    if isinstance(attribute, list) and attribute and isinstance(attribute[0], bytes):
        return [item.decode() for item in attribute]
    return attribute.decode() if isinstance(attribute, bytes) else attribute


def attributes_of(node: NodeProto) -> dict[str, Any]:
    return {x.name: _decoded(helper.get_attribute_value(x)) for x in node.attribute}


def counts_value(texts: Value, node: NodeProto) -> Value:
    vectorizer = attributes_of(node)
    expect(node.op_type == "DocumentsToDense" and "steps" not in vectorizer)
    expect(vectorizer.pop("format") == FORMATS[node.op_type])
    return Value("counts", texts, vectorizer=vectorizer)


class GraphReader:
    """Each standard operator has a method `read_<op_type>`, and each function `call_<name>`.

    A method takes the names of the node's inputs, and its attributes as keywords. An attribute that
    the method does not list thus makes the graph unreadable.
    """

    def __init__(self, model: ModelProto, description: Description) -> None:
        self.model, self.description = model, description
        self.tensors: dict[str, Tensor] = {}
        self.checks: list[Value] = []
        self._initializers = {tensor.name: tensor for tensor in model.graph.initializer}
        self._functions = {f.name: f for f in model.functions if f.domain == FUNCTION_DOMAIN}
        self._switches = {x.name: Value("switch", name=x.name) for x in description.switches}

    def read(self) -> Program:
        graph = self.model.graph
        expect(all(_OPSETS.get(domain_of(x)) == x.version for x in self.model.opset_import))
        try:
            inputs = list(map(self._read_input, graph.input))
            for node in graph.node:
                self._read_node(node)
            outputs = list(map(self._read_output, graph.output))
        except ModelError:
            raise
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise Unreadable from error  # onnxruntime will say what is wrong
        expect(inputs and outputs)
        return Program(
            inputs=inputs, outputs=outputs, checks=self.checks, description=self.description
        )

    def _read_input(self, declared: Any) -> Value:
        kind = declared.type.tensor_type
        rows, columns = kind.shape.dim
        expect(not rows.dim_value and declared.name not in self._initializers)
        value = Value(
            "input", name=declared.name, dtype=dtype_of(kind.elem_type), width=columns.dim_value
        )
        self.tensors[declared.name] = Tensor(value, (value.width,))
        return value

    def _read_output(self, declared: Any) -> Output:
        tensor = self.tensors[declared.name]
        expect(len(tensor.shape) < 2 and not tensor.is_spelled and tensor.value.dtype.kind != "b")
        expect(declared.type.tensor_type.elem_type == code_of(tensor.value.dtype))
        return Output(declared.name, tensor.value, is_vector=not tensor.shape)

    def _read_node(self, node: NodeProto) -> None:
        if node.domain == FUNCTION_DOMAIN:
            operation, _, _ = node.op_type.rpartition("_")
            results = getattr(self, f"call_{operation}")(self._functions[node.op_type], *node.input)
        else:
            expect(domain_of(node) == _DOMAINS.get(node.op_type, ""))
            results = self.read_standard(node)
        results = results if isinstance(results, tuple) else (results,)
        for name, result in zip(node.output, results, strict=False):
            is_matrix = isinstance(result, Value)
            self.tensors[name] = Tensor(result, (result.width,)) if is_matrix else result

    def read_standard(self, node: NodeProto) -> Any:
        if method := getattr(self, f"read_{node.op_type}", None):
            return method(*node.input, **attributes_of(node))
        expect(not node.attribute and any(name in self.tensors for name in node.input))
        return Value(BY_ONNX_NAME[node.op_type], *map(self.operand, node.input))

    def constant(self, name: str) -> Array:
        return numpy_helper.to_array(self._initializers[name])

    def matrix(self, name: str) -> Value:
        tensor = self.tensors[name]
        expect(len(tensor.shape) == 1 and not tensor.is_spelled)
        return tensor.value

    def operand(self, name: str) -> Value:
        """Returns a matrix, or a constant that is broadcast over the rows."""
        if name in self.tensors:
            return self.matrix(name)
        if name in self._switches:
            return self._switches[name]
        values = self.constant(name)
        expect(values.shape[:-1] in ((), (1,)))
        return Value("constant", values=values.reshape(-1))

    def read_Identity(self, x: str) -> Tensor:
        return self.tensors[x]

    def read_Cast(self, x: str, *, to: int) -> Value | Tensor:
        value = self.matrix(x)
        if (value.dtype, dtype_of(to)) == (INT64, TEXT):
            return Tensor(value, (value.width,), is_spelled=True)
        return value.astype(dtype_of(to))

    def read_Concat(self, *parts: str, axis: int) -> Value:
        expect(axis == 1)
        return Value("concat", *map(self.matrix, parts))

    def read_Reshape(self, x: str, shape: str) -> Tensor:
        value, (rows, *sizes) = self.matrix(x), self.constant(shape).tolist()
        expect(rows == -1 and prod(sizes) == value.width and min(sizes, default=1) > 0)
        return Tensor(value, tuple(sizes))

    def read_Flatten(self, x: str) -> Value:
        expect(not self.tensors[x].is_spelled)
        return self.tensors[x].value

    def read_Gather(self, data: str, indices: str, *, axis: int = 0) -> Value | Tensor:
        if axis == 1:
            return Value("take", self.matrix(data), indices=self.constant(indices))
        expect(axis == 0)
        table, index = self.constant(data), self.matrix(indices)
        is_within, no_column = (index >= 0) & (index < len(table)), np.full(index.width, -1)
        self.checks.append(Value("require", is_within, columns=no_column, reason=_BEYOND_TABLE))
        return Tensor(lookup(index, table), (index.width, *table.shape[1:]))

    def read_GatherElements(self, x: str, indices: str, *, axis: int) -> Value:
        expect(axis == 1 and self.matrix(indices).op in ("argmax", "argsort"))
        return take_along(self.matrix(x), self.matrix(indices))

    def groups_of(self, x: str, axes: str, keepdims: int) -> tuple[Value, int]:
        """Returns what a reduction of the last axis reads, and the number of its results."""
        tensor = self.tensors[x]
        expect(self.constant(axes).tolist() == [-1] and len(tensor.shape) == 2 - keepdims)
        return tensor.value, prod(tensor.shape[:-1])

    def read_ReduceSum(self, x: str, axes: str, *, keepdims: int) -> Value:
        value, groups = self.groups_of(x, axes, keepdims)
        return value.sum(groups)

    def read_ReduceMax(self, x: str, axes: str, *, keepdims: int) -> Value:
        value, groups = self.groups_of(x, axes, keepdims)
        return Value("max", value, groups=groups)

    def read_CumSum(self, x: str, axis: str) -> Value:
        expect(self.constant(axis).tolist() == [1])
        return self.matrix(x).cumsum()

    def read_Softmax(self, x: str) -> Value:
        return Value("softmax", self.matrix(x))

    def read_ArgMax(self, x: str, *, axis: int) -> Value:
        expect(axis == 1)
        return self.matrix(x).argmax()

    def read_TopK(self, x: str, count: str, *, largest: int) -> tuple[Value, Value]:
        expect(not largest)
        return self.matrix(x).smallest(self.constant(count).item())

    def read_MatMul(self, x: str, weights: str) -> Value:
        return Value("product", self.matrix(x), weights=self.constant(weights))

    def read_LabelEncoder(
        self, x: str, *, values_tensor: Array, default_tensor: Array, **keys: Any
    ) -> Value:
        ((name, listed),) = keys.items()
        listed = np.array(listed, TEXT) if name == "keys_strings" else listed
        numbers = np.append(values_tensor, default_tensor)
        expect(numbers.dtype == INT64 and np.array_equal(numbers, np.arange(len(listed) + 1)))
        return Value("encode", self.matrix(x), keys=listed)

    def read_OneHotEncoder(self, x: str, *, cats_int64s: list[int]) -> Tensor:
        indices, count = self.matrix(x), len(cats_int64s)
        expect(cats_int64s == list(range(count)))
        return Tensor(one_hot(indices, count), (indices.width, count))

    def read_CityHash(self, x: str, *, format: int) -> Value:
        tensor = self.tensors[x]
        expect(format == FORMATS["CityHash"] and len(tensor.shape) == 1)
        expect(tensor.is_spelled or tensor.value.dtype == TEXT)
        return Value("hash", tensor.value)

    def call_repeat(self, _: Any, values: str, like: str) -> Value:
        return self.operand(values)

    def call_searchsorted(self, _: Any, x: str, edges: str, offsets: str) -> Value:
        lists = {"edges": self.constant(edges), "offsets": self.constant(offsets)}
        return Value("searchsorted", self.matrix(x), **lists)

    def call_measure(self, _: Any, x: str, samples: str, measure: str) -> Value:
        name = self.constant(measure).item()
        return Value("measure", self.matrix(x), samples=self.constant(samples), measure=name)

    def _with_constants(self, op: str, function: Any, x: str, constants: tuple[str, ...]) -> Value:
        """The function's parameters are named after the operation's attributes."""
        arrays = zip(function.input[1:], map(self.constant, constants), strict=True)
        attributes = {name: array if array.ndim else array.item() for name, array in arrays}
        for name in ("limit", "beyond"):  # which follow from the others
            attributes.pop(name, None)
        return Value(op, self.matrix(x), **attributes)

    def call_sparse_measure(self, function: Any, x: str, *constants: str) -> Value:
        return self._with_constants("sparse_measure", function, x, constants)

    def call_tree_measure(self, function: Any, x: str, *constants: str) -> Value:
        return self._with_constants("tree_measure", function, x, constants)

    def call_within(self, function: Any, x: str, *constants: str) -> Value:
        return self._with_constants("within", function, x, constants)

    def call_bincount(self, _: Any, indices: str, weights: str, width: str) -> Value:
        return bincount(self.matrix(indices), self.matrix(weights), self.constant(width).item())

    def call_votes(self, _: Any, sums: str, intercepts: str, pairs: str, width: str) -> Value:
        return Value("votes", self.matrix(sums), intercepts=self.constant(intercepts))

    def call_couple(self, _: Any, matrix: str) -> Value:
        return Value("couple", self.matrix(matrix))

    def call_counts(self, function: Any, texts: str) -> Value:
        return counts_value(self.matrix(texts), function.node[0])

    def call_forest(self, function: Any, x: str) -> Value:
        return forest_value(self.matrix(x), function.node)

    def call_require(self, _: Any, *inputs: str) -> tuple[()]:
        *tensors, columns, reason = inputs
        blame = {"columns": self.constant(columns), "reason": self.constant(reason).item()}
        expect(blame["columns"].max() < self.description.feature_count)
        self.checks.append(Value("require", *map(self.matrix, tensors), **blame))
        return ()
