"""What an importer gives, and the model that is made of it."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, ValueInfoProto, helper

from ortcy._convert.data import Data
from ortcy._convert.inputs import Inputs
from ortcy._convert.net import INT64, Tensor, concat
from ortcy._dtypes import Array
from ortcy._formats import DOMAIN, PRODUCER
from ortcy._graph.graph import ML
from ortcy._ir.description import CLASS_TYPES, Description, describe
from ortcy._ir.explained import EXPLAINED_KEY, Explained
from ortcy.errors import ModelError

OPSETS = {"": 18, ML: 4, DOMAIN: 1}
_IR_VERSION = 9


@dataclass(frozen=True, kw_only=True)
class Answers:
    """A prediction or a margin of one column is returned as a vector, unless `keeps_column`."""

    prediction: Tensor
    probabilities: Tensor | None = None
    margin: Tensor | None = None
    classes: Array = field(default_factory=lambda: np.empty(0, np.int64))
    keeps_column: bool = False
    class_counts: list[int] = field(default_factory=list)  # `classes` has those of several outputs
    explained: Explained | None = None
    is_transform: bool = False  # `prediction` is what a transformer gives

    def label_index(self) -> Tensor:
        return self.prediction.positions(_stored(self.classes).tolist())

    def explaining(self, data: Data, explained: Explained | None) -> "Answers":
        """`data` is what the estimator reads."""
        if explained is None:
            return self
        is_same = np.array_equal(data.origins, np.arange(data.inputs.count))
        origins = [] if is_same else data.origins.tolist()
        names = list(data.names) if len(data.names) == data.width else []
        known = replace(explained, feature_count=data.width, origins=origins, names=names)
        return replace(self, explained=known)

    def named(self, estimator: str) -> "Answers":
        """Lets a refusal to explain say what it refuses."""
        return replace(self, explained=self.explained or Explained(refused=estimator))


def explained_product(data: Data, weights: Array, bias: Any) -> Explained:
    """Names the last product of all of `data` with such weights."""
    node = next(n for n in reversed(data.inputs.net.nodes) if n.op_type == "MatMul")
    margins = [(i, 1.0, x) for i, x in enumerate(np.broadcast_to(bias, weights.shape[1]).tolist())]
    return Explained(input=node.input[0], weights=node.input[1], margins=margins)


def _stored(classes: Array) -> Array:
    return classes.astype({"O": object, "f": np.float64}.get(classes.dtype.kind, np.int64))


def class_array(classes: Any) -> Array:
    """Text as objects, and numbers in a dtype of their own."""
    array = np.asarray(classes)
    items = array.tolist()
    if all(isinstance(item, str) for item in items):
        return np.array(items, object)
    array = np.array(items) if array.dtype.kind == "O" else array
    is_past_int64 = array.dtype == np.uint64 and (array >= 2**63).any()
    if array.dtype.name not in CLASS_TYPES or is_past_int64:
        raise ModelError(f"the classes must be all text or all numbers, not {items!r:.200}")
    return array


def labelled(classes: Array, scores: Tensor) -> Tensor:
    """The class with the first largest score."""
    if len(classes) != scores.width:
        raise ModelError(f"the model has {len(classes)} classes and {scores.width} scores")
    return scores.argmax().pick(_stored(classes))


def second_if_above(classes: Array, score: Tensor, cut: float) -> Tensor:
    """One of two classes."""
    return labelled(classes, concat([score * 0 + cut, score]))


def classified(classes: Any, probabilities: Tensor, margin: Tensor | None = None) -> Answers:
    """`probabilities` has a column for each class, or only that of the second of two."""
    classes = class_array(classes)
    if probabilities.width == 1 and len(classes) == 2:
        probabilities = concat([1 - probabilities, probabilities])
    prediction = labelled(classes, probabilities)
    return Answers(
        prediction=prediction, probabilities=probabilities, margin=margin, classes=classes
    )


def _output(name: str, tensor: Tensor, is_vector: bool) -> ValueInfoProto:
    net = tensor.net
    if is_vector:
        node = helper.make_node("Reshape", [tensor.name, net.constant([-1], INT64)], [name])
    else:
        node = helper.make_node("Identity", [tensor.name], [name])
    net.nodes.append(node)
    shape = [None] if is_vector else [None, tensor.width]
    return helper.make_tensor_value_info(name, tensor.element, shape)


def needed_nodes(nodes: list[NodeProto], names: set[str]) -> list[NodeProto]:
    """The nodes that lead to `names`, to which it adds all that they read."""
    needed = []
    for node in reversed(nodes):
        if names.intersection(node.output):
            needed.append(node)
            names.update(node.input)
    return needed[::-1]


def _description(inputs: Inputs, answers: Answers) -> Description:
    classes, all_refuse = answers.classes, bool(inputs.refuses_missing.all())
    for place in [] if all_refuse else np.flatnonzero(inputs.refuses_missing).tolist():
        inputs.note(place, refuses_missing=True)
    return Description(
        classes=(classes.astype(int) if classes.dtype.kind == "b" else classes).tolist(),
        class_type="" if classes.dtype in (object, np.int64) else classes.dtype.name,
        feature_count=inputs.count,
        feature_names=inputs.names,
        columns=[inputs.columns[place] for place in sorted(inputs.columns)],
        absent_is_missing=inputs.absent_is_missing,
        rounds_integer_arrays=inputs.rounds_integer_arrays,
        class_counts=answers.class_counts,
        refuses_missing=all_refuse,
    )


def build_model(inputs: Inputs, answers: Answers, library: str) -> ModelProto:
    net = inputs.net
    roles = {
        "predict": ("label" if len(answers.classes) else "prediction", answers.prediction),
        "predict_proba": ("probabilities", answers.probabilities),
        "decision_function": ("margin", answers.margin),
    }
    if answers.is_transform:
        roles = {"transform": ("features", answers.prediction)}
    outputs: list[ValueInfoProto] = []
    methods: dict[str, str] = {}
    for method, (name, tensor) in roles.items():
        if tensor is None:
            continue
        if method == "decision_function" and tensor is answers.prediction:
            methods[method] = methods["predict"]
            continue
        is_matrix = method in ("predict_proba", "transform") or answers.keeps_column
        is_vector = tensor.width == 1 and not is_matrix
        outputs.append(_output(name, tensor, is_vector))
        methods[method] = name
    declared = inputs.declare([output.name for output in outputs])
    switches, read = inputs.set_switches(), set(methods.values())
    nodes = needed_nodes(net.nodes, read)
    for node in nodes:  # onnxruntime 1.19 names new nodes after these, and needs them distinct
        node.name = node.output[0]
    initializers = [tensor for tensor in net.initializers if tensor.name in read]
    domains = {"", *(node.domain for node in nodes)}
    model = helper.make_model(
        helper.make_graph(nodes, library, declared, outputs, initializers),
        opset_imports=[helper.make_opsetid(d, v) for d, v in OPSETS.items() if d in domains],
        ir_version=_IR_VERSION,
        producer_name=PRODUCER,
    )
    has_trees = any(node.op_type.startswith("Tree") for node in nodes)
    description = replace(
        _description(inputs, answers),
        library=library,
        methods=methods,
        switches=[switch for switch in switches if switch.name in read],
        has_trees=has_trees,
        refuses_sparse=inputs.refuses_sparse or (has_trees and inputs.scales_sparse_otherwise),
    )
    describe(model, description)
    if answers.explained:
        model.metadata_props.add(key=EXPLAINED_KEY, value=answers.explained.as_text())
    return model
