"""Finds the values that a model tells apart, and the columns of its inputs that lead to them."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, numpy_helper

from ortcy._cli.models import dimensions
from ortcy._dtypes import Array
from ortcy._formats import DOMAIN
from ortcy._graph.graph import Graph, attribute, nested_graphs
from ortcy._graph.stored_forest import read_forest
from ortcy._ir.forest import MODE_MASK, Forest, Mode
from ortcy._rewrite import rewrite_only_trees

Column = tuple[str, int]  # a value's name, and a position in each of its rows

_KEEPS_COLUMNS = ("Identity", "Cast", "Reshape", "Flatten", "Imputer", "Scaler")
_CATEGORIES = ("cats_strings", "cats_int64s", "keys_strings", "keys_int64s", "keys_floats")


@dataclass
class Landmarks:
    thresholds: dict[Column, Array] = field(default_factory=dict)
    categories: dict[Column, Array] = field(default_factory=dict)
    vocabulary: Array = field(default_factory=lambda: np.empty(0, object))
    # Trees whose input is computed in a way that cannot be followed backwards.
    unreached: list[str] = field(default_factory=list)


def _values(node: NodeProto, *names: str) -> Array:
    """The first of these attributes that the node has, as a vector."""
    held: Any = next((found for name in names if (found := attribute(node, name)) is not None), [])
    if isinstance(held, TensorProto):
        if held.data_type != TensorProto.STRING:
            return numpy_helper.to_array(held).ravel()
        held = list(held.string_data)
    if held and isinstance(held[0], bytes):
        return np.array([text.decode(errors="replace") for text in held], object)
    return np.array(held)


class _Tracer:
    def __init__(self, model: ModelProto) -> None:
        self.graph = Graph(model, model.graph)
        self.inputs = {value.name for value in model.graph.input}
        graphs = list(nested_graphs(model.graph))
        self.nodes = [node for graph in graphs for node in graph.node]
        self.producers = {name: node for node in self.nodes for name in node.output}
        shapes = {v.name: dimensions(v) for g in graphs for v in (*g.value_info, *g.input)}
        self.widths = {name: s[-1] if len(s) > 1 else 1 for name, s in shapes.items() if s}
        for node in self.nodes:  # ONNX's own inference stops at several operators of ai.onnx.ml
            if node.output and not self.widths.get(node.output[0]):
                self.widths[node.output[0]] = self._width_after(node)

    def _width_after(self, node: NodeProto) -> int | None:
        widths = [self.widths.get(name) for name in node.input]
        if node.op_type == "Reshape":
            shape = self.graph.constant(node.input[-1])
            return int(shape[1]) if shape is not None and shape.size == 2 and shape[1] > 0 else None
        if node.op_type == "Concat" and attribute(node, "axis") in (1, -1) and all(widths):
            return sum(filter(None, widths))
        if (chosen := self._chosen_columns(node)) is not None:
            return chosen.size
        return widths[0] if node.op_type in _KEEPS_COLUMNS else None

    def _chosen_columns(self, node: NodeProto) -> Array | None:
        is_gather = node.op_type == "Gather" and attribute(node, "axis") in (1, -1)
        selects = is_gather or node.op_type == "ArrayFeatureExtractor"
        return self.graph.constant(node.input[1]) if selects else None

    def _step(self, node: NodeProto, column: int) -> Column | None:
        if node.op_type in _KEEPS_COLUMNS:
            return node.input[0], column
        if node.op_type == "Concat" and attribute(node, "axis") in (1, -1):
            for name in node.input:
                if (width := self.widths.get(name)) is None:
                    return None
                if column < width:
                    return name, column
                column -= width
        chosen = self._chosen_columns(node)
        if chosen is not None and column < chosen.size and chosen.flat[column] >= 0:
            return node.input[0], int(chosen.flat[column])
        return None

    def origin(self, place: Column, values: Array) -> tuple[Column, Array] | None:
        """The input column that becomes `place`, and what it must hold to become `values`."""
        while place[0] not in self.inputs:
            node = self.producers.get(place[0])
            if node is None or (before := self._step(node, place[1])) is None:
                return None
            if node.op_type == "Scaler":
                scale = np.resize(attribute(node, "scale", [1.0]), place[1] + 1)[-1]
                offset = np.resize(attribute(node, "offset", [0.0]), place[1] + 1)[-1]
                values = values / (scale or 1) + offset
            place = before
        return place, values


def _splits(forest: Forest) -> dict[int, Array]:
    """The numbers that a forest compares each feature with."""
    has_set = forest.modes & MODE_MASK >= Mode.MEMBER
    owners = np.repeat(forest.features[has_set], np.diff(forest.set_offsets))
    features = np.concatenate([forest.features[~has_set], owners])
    values = np.concatenate([forest.thresholds[~has_set], forest.members]).astype(float)
    order = np.argsort(features)
    distinct, starts = np.unique(features[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(values[order], starts)[1:], strict=True))


def _joined(parts: dict[Column, list[Array]]) -> dict[Column, Array]:
    return {place: np.unique(np.concatenate(arrays)) for place, arrays in parts.items()}


def find_landmarks(original: ModelProto) -> Landmarks:
    """`original` must be a model that loads."""
    model = ModelProto()
    model.CopyFrom(original)
    rewrite_only_trees(model)
    tracer = _Tracer(model)
    thresholds: dict[Column, list[Any]] = defaultdict(list)
    categories: dict[Column, list[Any]] = defaultdict(list)
    unreached = []
    for node in tracer.nodes:
        if node.domain == DOMAIN and attribute(node, "thresholds") is not None:
            splits = _splits(read_forest(node)).items()
            origins = [tracer.origin((node.input[0], column), held) for column, held in splits]
            for place, values in filter(None, origins):
                thresholds[place].append(values)
            if origins and not any(origins):
                unreached.append(node.name)
        elif (known := _values(node, *_CATEGORIES)).size:
            for column in range(tracer.widths.get(node.input[0]) or 1):
                if found := tracer.origin((node.input[0], column), known):
                    categories[found[0]].append(found[1])
    words = np.concatenate(
        [_values(node, "pool_strings") for node in tracer.nodes] or [np.empty(0)]
    )
    return Landmarks(_joined(thresholds), _joined(categories), words, unreached)
