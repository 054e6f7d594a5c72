"""Row programs that are put together with a Builder, without any importer."""

import numpy as np
from onnx import TensorProto, helper
from stock import stock_session_with_kernels
from text_models import model_of

import ortcy
from ortcy._compile import categories
from ortcy._compile.assembly import Assembly, Output
from ortcy._compile.builder import Builder
from ortcy._compile.instructions import Kind, Opcode, Step
from ortcy._graph.graph import ortcy_node
from ortcy._ir.description import Description
from ortcy._predict.served import Served

ELEMENTS = [TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT64, TensorProto.STRING]


def hashes_of(texts):
    node = ortcy_node("CityHash", ["X"], ["Y"], "hash")
    model = model_of([node], {"X": (TensorProto.STRING, None)}, {"Y": TensorProto.INT64})
    return stock_session_with_kernels(model).run(None, {"X": np.asarray(texts, object)})[0]


class Built:
    """A program with the one input X and the one output Y."""

    def __init__(self, kind, width):
        self.builder, self.kind, self.width = Builder(2**30), kind, width
        operands = np.empty((width, 0), np.int64)
        self.x = self.builder.add(Step(Opcode.LOAD, kind, 0, operands, width, source="X"))
        if kind == Kind.CODE:
            self.x = categories.text_columns(self.builder, self.x)

    def model(self, columns, checks=()):
        assembly = Assembly(self.builder, [Output(columns, [-1, len(columns)])], list(checks))
        attributes = {"input_types": [ELEMENTS[self.kind]], "input_widths": [self.width]}
        attributes |= assembly.attributes(["X"])
        node = ortcy_node("RowProgram", ["X"], ["Y"], "program", **attributes)
        x = helper.make_tensor_value_info("X", ELEMENTS[self.kind], [None, self.width])
        y = helper.make_tensor_value_info("Y", ELEMENTS[self.builder.kind(columns)], None)
        opsets = [helper.make_opsetid("", 18), helper.make_opsetid("ai.ortcy", 1)]
        graph = helper.make_graph([node], "built", [x], [y])
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)

    def session(self, columns, checks=(), **options):
        return ortcy.OrtSession(self.model(columns, checks), log_severity_level=4, **options)

    def predict(self, columns, checks, **options):
        """Returns a function that answers as a Predictor does, for columns named x0, x1, ..."""
        names = [f"x{index}" for index in range(self.width)]
        description = Description(feature_count=self.width, feature_names=names)
        served = Served(self.session(columns, checks, **options), description)
        return lambda data: served.run(data, [0])
