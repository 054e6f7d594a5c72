"""The operators of ai.onnx.ml, with onnxruntime's reading of their corners."""

from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._graph.protos import to_array
from ortcy._importers.onnx.node import Node, Rule
from ortcy._importers.onnx.tensors import (
    DOUBLE,
    FLOAT,
    INT64,
    INTEGERS,
    REALS,
    STRING,
    Tensor,
    Unsupported,
    constant_tensor,
    tensor_of,
)
from ortcy._ir.value import Value, concat, encode, lookup, one_hot, softmax

NUMBERS = (*REALS, *INTEGERS)


def _for_each_column(numbers: list[Any], x: Value) -> Array:
    """Checks that an attribute has one number, or one for each column."""
    if len(numbers) not in (1, x.width):
        raise ValueError("the attribute does not fit the input")
    return np.array(numbers)


def _scaler(node: Node) -> Tensor:
    tensor = node.matrix(*NUMBERS)
    x = tensor.flat().astype(np.float64 if tensor.element == DOUBLE else np.float32)
    offset, scale = (_for_each_column(node.attribute(name, []), x) for name in ("offset", "scale"))
    if len(offset) != len(scale):
        raise ValueError("the attributes disagree")
    return node.rows(((x - offset) * scale).astype(np.float32), FLOAT)


def _imputer(node: Node) -> Tensor:
    tensor = node.matrix(FLOAT, INT64)
    x, name = tensor.flat(), "float" if tensor.element == FLOAT else "int64"
    fills = _for_each_column(node.attribute(f"imputed_value_{name}s", []), x)
    replaced = {key: node.attribute(f"replaced_value_{key}", 0) for key in ("float", "int64")}[name]
    if replaced != replaced:
        return node.rows(np.where(x == x, x, fills), tensor.element)
    return node.rows(np.where(x == replaced, fills, x), tensor.element)


def _binarizer(node: Node) -> Tensor:
    x = node.matrix(FLOAT).flat()
    node.require(x == x, "was given NaN")
    return node.rows((x > node.attribute("threshold", 0.0)).astype(np.float32), FLOAT)


def _normalizer(node: Node) -> Tensor:
    x, norm = node.matrix(FLOAT).flat(), node.attribute("norm", b"MAX")
    if norm == b"L2":
        squares = x * x
        size = squares.sum()
        root = np.sqrt(squares / size)
        scaled = np.where(x < 0, -root, root)
    else:
        size = {b"MAX": concat([np.finfo(np.float32).min, x]).max(), b"L1": abs(x).sum()}[norm]
        scaled = x / size
    return node.rows(np.where(size == 0, x, scaled), FLOAT)


def list_of(node: Node, name: str) -> Tensor | None:
    """Returns the attribute `name`_int64s, or whichever of its siblings the node has."""
    if (tensor := node.attribute(f"{name}_tensor")) is not None:
        return constant_tensor(to_array(tensor).ravel())
    for suffix, dtype in (("strings", object), ("int64s", "i8"), ("ints", "i8"), ("floats", "f4")):
        if items := node.attribute(f"{name}_{suffix}"):
            return constant_tensor(np.array(items, dtype))
    return None


def _varying(tensor: Tensor) -> Value:
    if tensor.is_constant:
        raise Unsupported("it depends on constants alone")
    return tensor.flat()


def _one_hot_encoder(node: Node) -> Tensor:
    tensor, keys = node.input(0, *REALS, INT64, STRING), list_of(node, "cats")
    if keys is None or (keys.element == STRING) != (tensor.element == STRING):
        raise ValueError("the categories do not suit the input")
    x, count = _varying(tensor), len(keys.array)
    x = x.astype(np.int64) if tensor.element in REALS else x
    index_of = {key: index for index, key in enumerate(keys.array.tolist())}
    index = encode(x, list(index_of))
    if len(index_of) < count:  # of equal categories, the last counts
        index = lookup(index, np.array([*index_of.values(), count], np.int64))
    if not node.attribute("zeros", 1):
        node.require(index < count, "was given an unknown category, and has zeros=0")
    node.compiler.spend(x.width * count / 4)
    return tensor_of(one_hot(index, count), (*tensor.shape, count), FLOAT, tensor.axis)


def _label_encoder(node: Node) -> Tensor:
    keys, values = list_of(node, "keys"), list_of(node, "values")
    if keys is None or values is None or keys.shape != values.shape or node.opset < 2:
        raise Unsupported("its keys and values are not lists of one length")
    tensor = node.input(0, keys.element)
    defaults: dict[int, Any] = {
        FLOAT: node.attribute("default_float", -0.0),
        INT64: node.attribute("default_int64", -1),
        STRING: node.attribute("default_string", b"_Unused").decode(),
    }
    if (default := list_of(node, "default")) is not None:
        defaults = {default.element: default.array[0]}
    can_match = (keys.array == keys.array) | (node.opset >= 4)  # before that, NaN finds nothing
    table = np.array([*values.array[can_match], defaults[values.element]], values.array.dtype)
    chosen = lookup(encode(_varying(tensor), keys.array[can_match]), table)
    return tensor_of(chosen, tensor.shape, values.element, tensor.axis)


def _linear_scores(node: Node, count: int) -> Value:
    x, node.is_inexact = node.matrix(*NUMBERS).flat().astype(np.float32), True
    coefficients = np.array(node.attribute("coefficients", []), np.float32)
    intercepts = np.array(node.attribute("intercepts", [0.0] * count), np.float32)
    return x @ coefficients.reshape(count, x.width).T + intercepts.reshape(count)


def transformed(node: Node, scores: Value) -> Value:
    transform = node.attribute("post_transform", b"NONE")
    if transform not in (b"NONE", b"LOGISTIC", b"SOFTMAX"):
        raise Unsupported(f"its post_transform is {transform.decode()}")
    if transform == b"NONE" or scores.width == 1:
        return scores
    return Value("sigmoid", scores) if transform == b"LOGISTIC" else softmax(scores)


def label_of(node: Node, index: Value, labels: Tensor) -> Tensor:
    """Returns a classifier's first output, which has one label for each row."""
    return tensor_of(lookup(index, labels.array), (1,), labels.element, node.input(0).axis)


def _linear_regressor(node: Node) -> Tensor:
    node.matrix(FLOAT)
    return node.rows(transformed(node, _linear_scores(node, node.attribute("targets", 1))), FLOAT)


def _linear_classifier(node: Node) -> list[Tensor]:
    labels, count = list_of(node, "classlabels"), len(node.attribute("intercepts", []))
    node.attribute("multi_class")
    if labels is None or len(labels.array) != max(count, 2):
        raise Unsupported("its labels and its scores differ in number")
    raw = _linear_scores(node, count)
    scores = transformed(node, raw)
    if count == 1:
        is_logistic = node.attribute("post_transform") == b"LOGISTIC"
        scores = Value("sigmoid", concat([-raw, raw])) if is_logistic else concat([1 - raw, raw])
        raw = concat([0, raw])
    return [label_of(node, raw.argmax(), labels), node.rows(scores, FLOAT)]


def _feature_vectorizer(node: Node) -> Tensor:
    parts, first = [], node.matrix()
    for index, size in zip(range(len(node.inputs)), node.attribute("inputdimensions"), strict=True):
        tensor = node.input(index, *NUMBERS)
        if (tensor.axis, tensor.shape) != (first.axis, (1, size)):
            raise Unsupported("it pads or cuts an input")
        parts.append(tensor.flat().astype(np.float32))
    return node.rows(concat(parts), FLOAT)


RULES: dict[str, Rule] = {
    "Scaler": _scaler,
    "Imputer": _imputer,
    "Binarizer": _binarizer,
    "Normalizer": _normalizer,
    "OneHotEncoder": _one_hot_encoder,
    "LabelEncoder": _label_encoder,
    "FeatureVectorizer": _feature_vectorizer,
    "LinearRegressor": _linear_regressor,
    "LinearClassifier": _linear_classifier,
}
