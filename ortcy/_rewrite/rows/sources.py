"""The tensors that a program can read: those whose type and width are known for certain.

Only the shapes of the model's inputs are checked at a run, so no other declared shape is trusted.
"""

from dataclasses import dataclass

import numpy as np
from onnx import NodeProto, TypeProto, checker, defs, helper, numpy_helper, shape_inference

from ortcy._compile.instructions import MOST_COLUMNS
from ortcy._formats import DOMAIN
from ortcy._graph.graph import Graph, attribute, domain_of, is_op
from ortcy._importers.onnx.tensors import (
    BOOL,
    DOUBLE,
    DTYPES,
    FLOAT,
    INT64,
    STRING,
    Tensor,
    tensor_of,
)
from ortcy._ir.value import Value

_LARGEST_SHAPE = 64  # elements of a constant that inference may need


@dataclass(frozen=True)
class TensorType:
    """An extent is a number, None, or a name: tensors that share one have that extent in common."""

    element: int
    shape: tuple[int | str | None, ...]

    @property
    def width(self) -> int:
        """Of a vector or a matrix that a program can read, and otherwise 0."""
        width = self.shape[1] if len(self.shape) == 2 else int(len(self.shape) == 1)
        is_readable = self.element in DTYPES and self.element != BOOL
        return width if is_readable and isinstance(width, int) and width <= MOST_COLUMNS // 4 else 0

    def to_proto(self) -> TypeProto:
        return helper.make_tensor_type_proto(self.element, self.shape)


def load(name: str, known: TensorType) -> tuple[Tensor, int | str]:
    """Returns a tensor that a program reads, and its number of rows or a name for that."""
    value = Value("input", name=name, dtype=DTYPES[known.element], width=known.width)
    rows, shape = known.shape[0] or f"rows of {name}", (1, known.width)[: len(known.shape)]
    return tensor_of(value, shape, known.element, None if rows == 1 else 0), rows


def input_type(graph: Graph, name: str) -> TensorType | None:
    shape = graph.input_shape(name)
    if shape is None:
        return None
    rows = [shape[0] or f"rows of {name}"] if shape else []
    return TensorType(graph.element_type(name), (*rows, *shape[1:]))


def sparse_row_count(graph: Graph, name: str) -> str | None:
    """The name of the number of rows, if `name` is the first extent of some sparse rows."""
    gather = graph.producer(name)
    if gather is None or not is_op(gather, "Gather") or len(gather.input) != 2:
        return None
    shape, index = gather.input[0], graph.constant(gather.input[1])
    maker = graph.producer(shape)
    is_shape = maker and maker.domain == DOMAIN and "ToSparse" in maker.op_type
    if maker and is_shape and shape == maker.output[-1] and np.array_equal(index, [0]):  # type: ignore[arg-type, unused-ignore]
        return f"rows of {shape}"
    return None


def _ortcy_types(graph: Graph, node: NodeProto, known: dict[str, TensorType]) -> list[TensorType]:
    """Of the nodes that the text pass leaves before a pipeline's tail."""
    op_type, last = node.op_type, known.get(node.input[-1])
    rows = f"rows of {node.output[0]}"
    if op_type.startswith(("Join", "Sparse")):  # whose inputs all have the same rows
        rows = f"rows of {node.input[-1]}"
    if op_type == "CityHash" and last:
        return [TensorType(INT64, last.shape)]
    if "Product" in op_type:
        weights = graph.constant(node.input[0])
        is_matrix = not op_type.startswith("Tokens") or (last and len(last.shape) == 2)
        element = DOUBLE if op_type.endswith("Double") else FLOAT
        if weights is not None and is_matrix:
            return [TensorType(element, (rows, *weights.shape[1:]))]
    if op_type.removeprefix("Sparse").startswith("Tree") and op_type != "TreeEnsemble":
        label = (rows, 1) if attribute(node, "decision") == b"OUTLIER" else (rows,)
        labels = TensorType(STRING if "String" in op_type else INT64, label)
        return [labels, TensorType(FLOAT, (rows, attribute(node, "target_count")))][
            -len(node.output) :
        ]
    return []


def _from_proto(kind: TypeProto) -> TensorType | None:
    if not kind.tensor_type.HasField("shape"):
        return None
    axes = kind.tensor_type.shape.dim
    shape = tuple(a.dim_value if a.dim_value > 0 else a.dim_param or None for a in axes)
    return TensorType(kind.tensor_type.elem_type, shape)


def output_types(
    graph: Graph, node: NodeProto, known: dict[str, TensorType]
) -> dict[str, TensorType]:
    """What follows for a node's outputs from the types of its inputs."""
    if node.domain == DOMAIN and node.input and node.output:
        return dict(zip(node.output, _ortcy_types(graph, node, known), strict=False))
    # ONNX's inference for ai.onnx.ml is not always what onnxruntime does.
    if domain_of(node) or any(held.HasField("g") for held in node.attribute):
        return {}
    types, data = {}, {}
    for name in filter(None, node.input):
        constant = None if name in known else graph.constant(name)
        if constant is not None:
            element = helper.np_dtype_to_tensor_dtype(constant.dtype)
            types[name] = helper.make_tensor_type_proto(element, constant.shape)
            if constant.size <= _LARGEST_SHAPE:
                data[name] = numpy_helper.from_array(constant)
        elif name in known:
            types[name] = known[name].to_proto()
        else:
            return {}
    try:
        schema = defs.get_schema(node.op_type, graph.opset())
        inferred = shape_inference.infer_node_outputs(schema, node, types, data)
    except (defs.SchemaError, checker.ValidationError, shape_inference.InferenceError):
        return {}
    found = {name: _from_proto(kind) for name, kind in inferred.items()}
    return {name: kind for name, kind in found.items() if kind}
