"""The nodes of ortcy's domain that the passes for trees leave in a graph."""

from ortcy._formats import FORMATS
from ortcy._graph.stored_forest import read_forest
from ortcy._importers.onnx.ml import NUMBERS, label_of
from ortcy._importers.onnx.node import Node, Rule
from ortcy._importers.onnx.tensors import (
    DOUBLE,
    DTYPES,
    FLOAT,
    INT64,
    STRING,
    Tensor,
    Unsupported,
    constant_tensor,
)
from ortcy._ir.forest import Decision
from ortcy._ir.value import Value

_TREES = ("TreeRegressor", "TreeClassifier", "TreeStringClassifier", "TreeEnsemble")


def _check_format(node: Node) -> None:
    if node.attribute("format") != FORMATS[node.proto.op_type]:
        raise Unsupported("it is stored in another format")


def _city_hash(node: Node) -> Tensor:
    _check_format(node)
    return node.map(lambda x: Value("hash", x), node.input(0, STRING), element=INT64)


def _trees(node: Node) -> list[Tensor]:
    op_type, tensor = node.proto.op_type, node.matrix(*NUMBERS)
    _check_format(node)
    forest = read_forest(node.proto)
    node.accept_attributes()
    is_classifier = op_type.endswith("Classifier")
    if is_classifier == (forest.decision is Decision.NONE) or not 0 < forest.target_count <= 2**16:
        raise Unsupported("its decision or its number of targets is unusual")
    in_double = tensor.element == DOUBLE or (forest.has_doubles and tensor.element != FLOAT)
    x = tensor.flat().astype(DTYPES[DOUBLE if in_double else FLOAT])
    element = DOUBLE if (op_type, tensor.element) == ("TreeEnsemble", DOUBLE) else FLOAT
    scores = Value("ensemble", x, forest=forest, dtype=DTYPES[element])
    labels = constant_tensor(forest.labels) if is_classifier else None
    if labels is None:
        return [node.rows(scores, element)]
    label = label_of(node, Value("decision", scores), labels)
    is_matrix = forest.decision is Decision.OUTLIER
    return [label.expand_dims([1]) if is_matrix else label, node.rows(scores, element)]


RULES: dict[str, Rule] = {**dict.fromkeys(_TREES, _trees), "CityHash": _city_hash}
