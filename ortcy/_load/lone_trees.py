"""Moves the usual export of a tree ensemble to ortcy's kernel, without importing onnx.

That is one tree node, followed at most by a ZipMap and by nodes that change nothing. It gets what
`_rewrite` would make of it, and any other model is left to that, as is any damaged one.
"""

from typing import Any, NamedTuple

import numpy as np

from ortcy._dtypes import FLOAT, STRING
from ortcy._formats import DOMAIN, FORMATS
from ortcy._graph import wire
from ortcy._graph.known_errors import ReadTrees, repair_and_report
from ortcy._graph.reader import CheckedEnsemble
from ortcy._ir.forest import Aggregate
from ortcy._load import scan
from ortcy._load.attributes import expect, read_attribute
from ortcy._load.notes import Notes
from ortcy.metadata import Dimension

# Field numbers of ONNX's messages.
_GRAPH, _OPSET, _FUNCTIONS = 7, 8, 25
_NODE, _GRAPH_NAME, _INITIALIZER, _DOC, _INPUT, _OUTPUT, _VALUE_INFO = 1, 2, 5, 10, 11, 12, 13
_INT64, _DOUBLE = 7, 11
_ML, _TREES = "ai.onnx.ml", ("TreeEnsembleRegressor", "TreeEnsembleClassifier")
_MOST_NODES = 16


class Rewritten(NamedTuple):
    data: bytes
    op_type: str
    notes: Notes
    declared_shapes: dict[str, list[Dimension]]  # of the outputs whose shapes were corrected


class _Message:
    def __init__(self, content: scan.Content, span: scan.Span) -> None:
        self.content, self.span, self.fields = content, span, scan.entries(content, *span)

    def data(self, field: int) -> list[bytes]:
        return [self.content[start:end] for start, end in self.fields.get(field, ())]

    def texts(self, field: int) -> list[str]:
        return [data.decode() for data in self.data(field)]

    def text(self, field: int) -> str:
        return ["", *self.texts(field)][-1]

    def children(self, field: int) -> list["_Message"]:
        return [_Message(self.content, span) for span in self.fields.get(field, ())]

    def child(self, field: int) -> "_Message":
        (child,) = self.children(field)
        return child


class _Node:
    def __init__(self, message: _Message) -> None:
        self.inputs, self.outputs = message.texts(1), message.texts(2)
        self.name, self.op_type = message.text(3) or self.outputs[0], message.text(4)
        expect(message.text(7) == (_ML if self.op_type in (*_TREES, "ZipMap") else ""))
        spans = message.fields.get(5, ())
        self.attributes = dict(read_attribute(message.content, *span) for span in spans)
        expect(len(self.attributes) == len(spans))

    def labels(self) -> Any:
        if texts := self.attributes.get("classlabels_strings"):
            return tuple(text.decode(errors="replace") for text in texts)
        return tuple(self.attributes.get("classlabels_int64s", np.empty(0)).tolist())


def _tensor_type(value: _Message) -> tuple[int, list[Dimension] | None]:
    """Returns the element type and the shape of an input or an output."""
    tensor = value.child(2).child(1)
    if 2 not in tensor.fields:
        return tensor.fields[1][-1], None
    axes = tensor.child(2).children(1)
    shape = [axis.fields[1][-1] if 1 in axis.fields else axis.text(2) or None for axis in axes]
    expect(all(size < 2**63 for size in shape if isinstance(size, int)))
    return tensor.fields[1][-1], shape


def _ones(graph: _Message) -> set[str]:
    """Returns the names of the initializers, each of which must be the one float 1."""
    tensors = graph.children(_INITIALIZER)
    for tensor in tensors:
        is_one = tensor.data(4) + tensor.data(9) == [np.float32(1).tobytes()]
        expect(is_one and tensor.fields[2] == [FLOAT] and tensor.fields.get(1, [1]) == [1])
    return {tensor.text(8) for tensor in tensors}


def _read_trees(node: _Node, is_double: bool) -> ReadTrees:
    values = {k: v for k, v in node.attributes.items() if not k.startswith("nodes_hitrates")}
    if strings := values.pop("classlabels_strings", []):
        values["classlabels_int64s"] = np.arange(len(strings), dtype=np.int64)
    forest = CheckedEnsemble(node.op_type, values, is_double).forest()
    expect(forest.aggregate in (Aggregate.SUM, Aggregate.AVERAGE))
    return ReadTrees(
        node.name, forest, strings, lambda name: values.get(name, np.empty(0)).tolist()
    )


def _ends(nodes: list[_Node], types: list[int], ones: set[str]) -> tuple[list[str], dict[str, Any]]:
    """Follows each output of the first node to its last name. Also returns the ZipMap's labels."""
    names = list(nodes[0].outputs)
    zipmaps: dict[str, Any] = {}
    for node in nodes[1:]:
        (output,), slot = node.outputs, names.index(node.inputs[0])
        is_scores = slot == len(names) - 1 and not zipmaps
        expect(output not in (*names, *nodes[0].inputs, *ones))
        expect(len(node.inputs) == 1 + (node.op_type == "Mul"))
        if node.op_type == "Mul":
            expect(is_scores and node.inputs[1] in ones)
        elif node.op_type == "ZipMap":
            labels = node.labels()
            expect(is_scores and labels and len(set(labels)) == len(labels))
            zipmaps[names[slot]] = labels
        elif node.op_type == "Cast":
            expect(node.attributes["to"].tolist() == [types[slot]] and names[slot] not in zipmaps)
        else:
            expect(node.op_type == "Identity")
        if names[slot] in zipmaps:
            zipmaps = {output: zipmaps[names[slot]]}
        names[slot] = output
    return names, zipmaps


def _rows_name(graph: _Message, trees: _Node) -> str | None:
    """Returns what the graph calls the rows of the scores, if it declares those."""
    values = [x for x in graph.children(_VALUE_INFO) if x.text(1) == trees.outputs[-1]]
    shape = _tensor_type(values[0])[1] if values else None
    return shape[0] if shape and isinstance(shape[0], str) else None


def _rewrite(content: scan.Content, fix_known_errors: bool, declares_scores: bool) -> Rewritten:
    model = _Message(content, (0, len(content)))
    expect(_FUNCTIONS not in model.fields and content.find(b"ortcy") < 0)
    graph = model.child(_GRAPH)
    expect(len(graph.fields[_NODE]) <= _MOST_NODES and max(graph.fields) <= _VALUE_INFO)
    source, ones = graph.child(_INPUT), _ones(graph)
    first, *_ = nodes = list(map(_Node, graph.children(_NODE)))
    expect(first.inputs == [source.text(1)] and first.inputs[0] not in ones)
    expect(len(set(first.outputs)) == len(first.outputs) == 1 + _TREES.index(first.op_type))
    element, input_shape = _tensor_type(source)
    trees = _read_trees(first, element == _DOUBLE)
    types = [STRING if trees.string_labels else _INT64, FLOAT][-len(first.outputs) :]
    names, zipmaps = _ends(nodes, types, ones)
    outputs = graph.children(_OUTPUT)
    expect(sorted(output.text(1) for output in outputs) == sorted(names))

    report, _ = repair_and_report(
        trees, first.op_type, fix_known_errors=fix_known_errors, label_is_used=True
    )
    forest = trees.stored_forest()
    attributes = forest.attributes() | {"format": FORMATS[forest.op_type]}
    node = wire.node(forest.op_type, first.inputs, names, first.name, DOMAIN, attributes)
    message = wire.nested(_NODE, node)
    message += [wire.encoded(f, x) for f in (_GRAPH_NAME, _DOC, _INPUT) for x in graph.data(f)]
    rows = input_shape[0] if input_shape else 1 if input_shape == [] else None
    declared_shapes = {}
    for output in outputs:
        name, declaration = output.text(1), content[slice(*output.span)]
        if name in zipmaps:
            shape = [_rows_name(graph, first), len(zipmaps[name])] if declares_scores else None
            declaration = wire.tensor_info(name, FLOAT, shape)
        elif declared := (declared_type := _tensor_type(output))[1]:
            # As `correct_output_shapes` does.
            corrected = list(declared) + [None] * (len(declared) == 1 and name == names[-1])
            if declared[0] == 1 and not (isinstance(rows, int) and rows > 0):
                corrected[0] = None
            if corrected != declared:
                declared_shapes[name] = declared
                declaration = wire.tensor_info(name, declared_type[0], corrected)
        message.append(wire.encoded(_OUTPUT, declaration))

    start, end = graph.span
    head = start - len(wire.encoded(_GRAPH, end - start))  # where its tag and length begin
    opset = wire.encoded(_OPSET, wire.encoded(1, DOMAIN) + wire.encoded(2, 1))
    data = b"".join([content[:head], *wire.nested(_GRAPH, message), content[end:], opset])
    route = tuple((names.index(output.text(1)), 0) for output in outputs)
    classes = next(iter(zipmaps.values()), first.labels() if len(names) > 1 else None)
    notes = Notes((report,), zipmaps, route, classes or None)
    return Rewritten(data, forest.op_type, notes, declared_shapes)


def rewrite_lone_trees(
    content: scan.Content, fix_known_errors: bool, declares_scores: bool
) -> Rewritten | None:
    """A ZipMap is removed, and with `declares_scores` its output gets the scores' shape."""
    try:
        return _rewrite(content, fix_known_errors, declares_scores)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        return None
