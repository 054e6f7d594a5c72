"""What release 0.2 wrote in place of local functions. Its files must go on opening."""

from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto

from ortcy._importers.converted.nodes import GraphReader, Tensor, counts_value, expect
from ortcy._importers.converted.trees import forest_value
from ortcy._ir.ops import FLOAT32
from ortcy._ir.value import Value, constant

_REFUSED = "a step is given a value that is missing, infinite or outside its range"
_ZERO = constant(0, FLOAT32)
_TRANSPOSED = (-1, -1)  # in place of a shape: the rows are the second axis


class FirstFormatReader(GraphReader):
    def read_standard(self, node: NodeProto) -> Any:
        if node.op_type == "TreeEnsembleRegressor":
            return forest_value(self.matrix(node.input[0]), [node])
        if node.op_type == "DocumentsToDense":
            return counts_value(self.matrix(node.input[0]), node).astype(FLOAT32)
        return super().read_standard(node)

    def read_Binarizer(self, x: str, *, threshold: float) -> Value:
        """It fails on NaN, and its zeros were added to the result that it guarded."""
        guarded, columns = self.matrix(x), np.array([-1])
        expect(threshold == np.inf)
        self.checks.append(Value("require", guarded, columns=columns, reason=_REFUSED))
        return _ZERO

    def read_Add(self, first: str, second: str) -> Value:
        x, addend = self.operand(first), self.operand(second)
        is_guard = addend is _ZERO or (addend.op == "cast" and addend.arguments[0] is _ZERO)
        return x if is_guard else Value("add", x, addend)

    def read_Scan(self, x: str, samples: str, *, body: GraphProto, num_scan_inputs: int) -> Any:
        """Its body is named after the measure."""
        value = Value("measure", self.matrix(x), samples=self.constant(samples), measure=body.name)
        return self.tensors[x], Tensor(value, _TRANSPOSED)

    def read_Transpose(self, x: str) -> Value:
        expect(self.tensors[x].shape == _TRANSPOSED)
        return self.tensors[x].value

    def read_Loop(self, *inputs: str, body: GraphProto) -> Value:
        expect(body.name == "coupling")
        return Value("couple", self.tensors[inputs[-1]].value)

    def read_Gemm(self, x: str, weights: str, bias: str) -> Value:
        return self.read_MatMul(x, weights) + self.operand(bias)

    def read_Relu(self, x: str) -> Value:
        return np.maximum(self.matrix(x), 0)

    def read_ReduceMean(self, x: str, axes: str, *, keepdims: int) -> Value:
        value, groups = self.groups_of(x, axes, keepdims)
        return value.sum(groups) / (value.width // groups)

    def read_ReduceSumSquare(self, x: str, axes: str, *, keepdims: int) -> Value:
        value, groups = self.groups_of(x, axes, keepdims)
        return (value * value).sum(groups)

    def read_ReduceL1(self, x: str, axes: str, *, keepdims: int) -> Value:
        value, groups = self.groups_of(x, axes, keepdims)
        return abs(value).sum(groups)

    def read_ReduceL2(self, x: str, axes: str, *, keepdims: int) -> Value:
        return np.sqrt(self.read_ReduceSumSquare(x, axes, keepdims=keepdims))

    def read_Normalizer(self, x: str, *, norm: str) -> Value:
        value = self.matrix(x)
        size = {"L1": abs(value).sum(), "L2": np.sqrt((value * value).sum())}[norm]
        return value / np.where(size == 0, 1, size)
