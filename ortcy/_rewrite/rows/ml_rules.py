"""The operators of ai.onnx.ml and ortcy's trees, with onnxruntime's reading of their corners."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from onnx import numpy_helper

from ortcy._compile import categories, models
from ortcy._compile.instructions import Kind, NotFused
from ortcy._dtypes import Array
from ortcy._formats import FORMATS
from ortcy._graph.stored_forest import read_forest
from ortcy._ir.forest import Decision
from ortcy._ir.ops import Function
from ortcy._rewrite.rows.arithmetic_rules import sum_of_magnitudes, total
from ortcy._rewrite.rows.values import (
    DOUBLE,
    FLOAT,
    INT32,
    INT64,
    REALS,
    STRING,
    Lowering,
    Rule,
    Value,
    constant_value,
)

F = Function
NUMBERS = (*REALS, INT64, INT32)


def _row_of(node: Lowering, numbers: Any, kind: Kind, like: Array) -> Array:
    """Constants from an attribute with one number, or one for each column."""
    if len(numbers) not in (1, like.shape[1]):
        raise ValueError("the attribute does not fit the input")
    return node.builder.constants(np.array(numbers), kind)


def _scaler(node: Lowering) -> Value:
    builder, value = node.builder, node.matrix(*NUMBERS)
    kind = Kind.DOUBLE if value.element == DOUBLE else Kind.FLOAT
    columns = builder.cast(value.array, kind)
    offset, scale = node.attribute("offset", []), node.attribute("scale", [])
    if len(offset) != len(scale):
        raise ValueError("the attributes disagree")
    columns = builder.map(F.Sub, columns, _row_of(node, offset, kind, columns))
    columns = builder.map(F.Mul, columns, _row_of(node, scale, kind, columns))
    return value.holding(builder.cast(columns, Kind.FLOAT), FLOAT)


def _imputer(node: Lowering) -> Value:
    map_, value = node.builder.map, node.matrix(FLOAT, INT64)
    name = "float" if value.element == FLOAT else "int64"
    fills = _row_of(node, node.attribute(f"imputed_value_{name}s", []), value.kind, value.array)
    replaced = {key: node.attribute(f"replaced_value_{key}", 0) for key in ("float", "int64")}[name]
    x = value.array
    if replaced != replaced:
        return value.holding(map_(F.Where, map_(F.Equal, x, x), x, fills))
    return value.holding(map_(F.Where, map_(F.Equal, x, replaced), fills, x))


def _binarizer(node: Lowering) -> Value:
    map_, value = node.builder.map, node.matrix(FLOAT)
    node.require(map_(F.Equal, map_(F.Equal, value.array, value.array), 0), "was given NaN")
    return value.holding(map_(F.Less, node.attribute("threshold", 0.0), value.array))


def _normalizer(node: Lowering) -> Value:
    builder, map_, norm = node.builder, node.builder.map, node.attribute("norm", b"MAX")
    x = node.matrix(FLOAT).array
    if norm == b"MAX":
        lowest = builder.constants([[np.finfo(np.float32).min]], Kind.FLOAT)
        size = builder.reduce(F.Max, np.hstack([lowest, x]))[:, None]
        scaled = map_(F.Div, x, size)
    elif norm == b"L1":
        size = sum_of_magnitudes(builder, x)[:, None]
        scaled = map_(F.Div, x, size)
    elif norm == b"L2":
        squares = map_(F.Mul, x, x)
        size = total(builder, squares)[:, None]
        root = map_(F.Sqrt, map_(F.Div, squares, size))
        scaled = map_(F.Where, map_(F.Less, x, 0), map_(F.Neg, root), root)
    else:
        raise ValueError("the norm is unknown")
    return Value(map_(F.Where, size, scaled, x), FLOAT, 0)


def list_of(node: Lowering, name: str) -> Value | None:
    """The attribute `name`_int64s, or whichever of its siblings the node has."""
    if (tensor := node.attribute(f"{name}_tensor")) is not None:
        return constant_value(node.builder, numpy_helper.to_array(tensor).ravel())
    for suffix, dtype in (("strings", object), ("int64s", "i8"), ("ints", "i8"), ("floats", "f4")):
        if items := node.attribute(f"{name}_{suffix}"):
            return constant_value(node.builder, np.array(items, dtype))
    return None


def _find(node: Lowering, value: Value, positions: dict[Hashable, int]) -> Array:
    if value.axis is None:
        raise NotFused("it depends on constants alone")
    return categories.find(node.builder, value.array, positions, value.element == STRING)


def _one_hot_encoder(node: Lowering) -> Value:
    builder, value, keys = (
        node.builder,
        node.input(0, FLOAT, DOUBLE, INT64, STRING),
        list_of(node, "cats"),
    )
    if keys is None or (keys.element == STRING) != (value.element == STRING):
        raise ValueError("the categories do not suit the input")
    if value.element in REALS:
        value = value.holding(builder.cast(node.columns(value), Kind.INTEGER), INT64)
    count = len(keys.array)
    positions = _find(node, value, dict(zip(keys.array.tolist(), range(count), strict=True)))
    if not node.attribute("zeros", 1):
        unknown = builder.cast(builder.map(F.Less, positions, 0), Kind.FLOAT)
        node.require(unknown, "was given an unknown category, and has zeros=0")
    columns = [categories.one_hot(builder, column, count) for column in positions.ravel().tolist()]
    return value.holding(np.reshape(columns, (*value.shape, count)), FLOAT)


def _label_encoder(node: Lowering) -> Value:
    builder, keys, values = node.builder, list_of(node, "keys"), list_of(node, "values")
    if keys is None or values is None or keys.shape != values.shape or node.opset < 2:
        raise NotFused("its keys and values are not lists of one length")
    value = node.input(0, keys.element)
    defaults: dict[int, Any] = {
        FLOAT: np.float32(node.attribute("default_float", -0.0)),
        INT64: np.int64(node.attribute("default_int64", -1)),
        STRING: builder.word_numbers([node.attribute("default_string", b"_Unused")])[0],
    }
    if (tensor := node.attribute("default_tensor")) is not None:
        given = constant_value(builder, numpy_helper.to_array(tensor))
        defaults = {given.element: given.array.ravel()[0]} if given else {}
    pairs = zip(map(categories.key_of, keys.array.tolist()), range(len(keys.array)), strict=True)
    positions: dict[Hashable, int] = {}
    for key, position in pairs:
        positions.setdefault(key, position)  # the first of equal keys counts
    if node.opset < 4:
        positions.pop(categories.key_of(np.nan), None)
    choices = builder.constants(np.append(values.array, defaults[values.element]), values.kind)
    chosen = categories.choose(builder, _find(node, value, positions).ravel(), choices)
    return value.holding(chosen.reshape(value.shape), values.element)


def _linear_scores(node: Lowering, count: int) -> Array:
    node.is_inexact = True
    (features,) = node.builder.cast(node.matrix(*NUMBERS).array, Kind.FLOAT)
    coefficients = np.array(node.attribute("coefficients", []), np.float32)
    intercepts = np.array(node.attribute("intercepts", [0.0] * count), np.float32)
    weights = coefficients.reshape(count, len(features)).T
    return node.product(features, weights, intercepts.reshape(count))[None]


def transformed(node: Lowering, scores: Array) -> Array:
    transform = node.attribute("post_transform", b"NONE")
    if transform not in (b"NONE", b"LOGISTIC", b"SOFTMAX"):
        raise NotFused(f"its post_transform is {transform.decode()}")
    if transform == b"NONE" or scores.shape[1] == 1:
        return scores
    if transform == b"LOGISTIC":
        return node.builder.map(F.Sigmoid, scores)
    return models.softmax(node.builder, scores)


def _linear_regressor(node: Lowering) -> Value:
    node.matrix(FLOAT)
    return Value(transformed(node, _linear_scores(node, node.attribute("targets", 1))), FLOAT, 0)


def _linear_classifier(node: Lowering) -> list[Value]:
    builder, map_, labels = node.builder, node.builder.map, list_of(node, "classlabels")
    count = len(node.attribute("intercepts", []))
    node.attribute("multi_class")
    if labels is None or len(labels.array) != max(count, 2):
        raise NotFused("its labels and its scores differ in number")
    raw = _linear_scores(node, count)
    scores = transformed(node, raw)
    if count == 1:
        if node.attribute("post_transform") == b"LOGISTIC":
            scores = map_(F.Sigmoid, np.hstack([map_(F.Neg, raw), raw]))
        else:
            scores = np.hstack([map_(F.Sub, 1, raw), raw])
        raw = np.hstack([builder.constants([[0]], Kind.FLOAT), raw])
    label = categories.choose(builder, builder.best(F.Max, raw), node.columns(labels))
    return [Value(label, labels.element, 0), Value(scores, FLOAT, 0)]


def _feature_vectorizer(node: Lowering) -> Value:
    parts = []
    for index, size in zip(range(len(node.inputs)), node.attribute("inputdimensions"), strict=True):
        value = node.input(index, *NUMBERS)
        if (value.axis, value.shape) != (0, (1, size)):
            raise NotFused("it pads or cuts an input")
        parts.append(node.builder.cast(value.array, Kind.FLOAT))
    return Value(np.hstack(parts), FLOAT, 0)


def _check_format(node: Lowering) -> None:
    if node.attribute("format") != FORMATS[node.node.op_type]:
        raise NotFused("it is stored in another format")


def _city_hash(node: Lowering) -> Value:
    _check_format(node)
    value = node.input(0, STRING)
    return value.holding(categories.hashes(node.builder, node.columns(value), True), INT64)


def _trees(node: Lowering) -> list[Value]:
    builder, op_type, value = node.builder, node.node.op_type, node.matrix(*NUMBERS)
    _check_format(node)
    forest = read_forest(node.node)
    node.accept_attributes()
    is_classifier = op_type.endswith("Classifier")
    if is_classifier == (forest.decision is Decision.NONE) or not 0 < forest.target_count <= 2**16:
        raise NotFused("its decision or its number of targets is unusual")
    in_double = value.element == DOUBLE or (forest.has_doubles and value.element != FLOAT)
    (features,) = builder.cast(value.array, Kind.DOUBLE if in_double else Kind.FLOAT)
    element = value.element if op_type == "TreeEnsemble" else FLOAT
    score_kind = Kind.DOUBLE if element == DOUBLE else Kind.FLOAT
    index, scores = models.forest_answers(builder, forest, features, score_kind)
    labels = constant_value(builder, forest.labels) if is_classifier else None
    if labels is None:
        return [Value(scores[None], element, 0)]
    label = categories.choose(builder, index, node.columns(labels))
    shape = (1, 1) if forest.decision is Decision.OUTLIER else (1,)
    return [Value(label.reshape(shape), labels.element, 0), Value(scores[None], element, 0)]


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
_TREES = ("TreeRegressor", "TreeClassifier", "TreeStringClassifier", "TreeEnsemble")
ORTCY_RULES: dict[str, Rule] = {**dict.fromkeys(_TREES, _trees), "CityHash": _city_hash}
