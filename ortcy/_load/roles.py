"""Finds which of an export's outputs are answers, and which of its inputs they need.

Some exporters, such as ML.NET, make an output of every column of their pipeline: the features and
the training label too. The graph is read from the model's bytes, so that onnx is not imported.
"""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from ortcy._load import scan

if TYPE_CHECKING:
    from onnx import ModelProto

ROLES_KEY = "ortcy.roles"
_FORMAT = 1
# Field numbers of ONNX's messages.
_GRAPH = 7
_NODE, _GRAPH_INPUT, _GRAPH_OUTPUT = 1, 11, 12
_INPUT, _OUTPUT, _OP_TYPE, _ATTRIBUTE, _DOMAIN = 1, 2, 4, 5, 7
_TEXT, _SUBGRAPH = 4, 6

_COPIES = ("Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze")
_WITH_SUBGRAPHS = ("If", "Loop", "Scan", "SequenceMap")
_ESTIMATORS = ("Linear", "SVM", "TreeEnsemble", "Gemm", "MatMul", "Conv", "Einsum")  # prefixes
_STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")


class Roles(NamedTuple):
    """What a graph's structure says about its inputs and outputs, by their names."""

    side_outputs: tuple[str, ...] = ()  # copies of inputs, constants and features
    probabilities: tuple[str, ...] = ()  # outputs that are such, though their names do not say so
    unneeded_inputs: tuple[str, ...] = ()  # which only the side outputs read


class _Node(NamedTuple):
    op_type: str
    domain: str
    inputs: list[str]  # with all that its subgraphs read
    outputs: list[str]
    attributes: list[scan.Span]

    @property
    def is_estimator(self) -> bool:
        return self.op_type.startswith(_ESTIMATORS)

    @property
    def may_hold_estimator(self) -> bool:
        is_opaque = self.domain not in _STANDARD_DOMAINS or self.op_type in _WITH_SUBGRAPHS
        return is_opaque or self.is_estimator


class _Graph:
    def __init__(self, content: scan.Content, span: scan.Span) -> None:
        self._content = content
        spans = self._spans(span)
        self.inputs = list(map(self._name, spans.get(_GRAPH_INPUT, ())))
        self.outputs = list(map(self._name, spans.get(_GRAPH_OUTPUT, ())))
        self.producers: dict[str, _Node] = {}
        for node in map(self._node, spans.get(_NODE, ())):
            self.producers |= dict.fromkeys(filter(None, node.outputs), node)

    def _spans(self, span: scan.Span) -> dict[int, list[scan.Span]]:
        spans: dict[int, list[scan.Span]] = {}
        for field, start, end in scan.fields(self._content, *span):
            spans.setdefault(field, []).append((start, end))
        return spans

    def _text(self, span: scan.Span) -> str:
        return self._content[slice(*span)].decode(errors="replace")

    def _name(self, span: scan.Span) -> str:
        """Reads only the message's first field, for an attribute may have millions."""
        _, start, end = next(scan.fields(self._content, *span), (0, 0, 0))
        return self._text((start, end))

    def _node(self, span: scan.Span) -> _Node:
        spans = self._spans(span)
        op_type, domain, inputs, outputs = (
            list(map(self._text, spans.get(field, ())))
            for field in (_OP_TYPE, _DOMAIN, _INPUT, _OUTPUT)
        )
        node = _Node("".join(op_type), "".join(domain), inputs, outputs, spans.get(_ATTRIBUTE, []))
        for attribute in node.attributes if node.op_type in _WITH_SUBGRAPHS else ():
            for inner in self._spans(attribute).get(_SUBGRAPH, ()):
                subgraph = _Graph(self._content, inner)
                inputs.extend(subgraph.upstream(subgraph.outputs))
        return node

    def upstream(self, names: list[str]) -> set[str]:
        """These values, and all that they are computed from."""
        seen, pending = set(names), list(names)
        while pending:
            if node := self.producers.get(pending.pop()):
                pending += set(node.inputs) - seen
                seen.update(node.inputs)
        return seen

    def nodes_before(self, names: list[str]) -> Iterator[_Node]:
        return (self.producers[name] for name in self.upstream(names) if name in self.producers)

    def origin(self, name: str) -> str:
        """The value that `name` is a copy of, or `name` itself."""
        for _ in self.producers:  # a damaged graph may have a cycle
            node = self.producers.get(name)
            if node is None or node.op_type not in _COPIES or not node.inputs:
                break
            name = node.inputs[0]
        return name

    def is_computed(self, name: str) -> bool:
        node = self.producers.get(self.origin(name))
        return node is not None and bool(node.inputs)

    def is_probability(self, name: str) -> bool:
        node = self.producers[self.origin(name)]
        if node.op_type.endswith("Classifier") and self.origin(name) == node.outputs[-1]:
            transforms = (
                self._text(text)
                for attribute in node.attributes
                if self._name(attribute) == "post_transform"
                for text in self._spans(attribute).get(_TEXT, ())
            )
            return next(transforms, "") in ("SOFTMAX", "LOGISTIC")
        return node.op_type == "Softmax"


def _roles_in(graph: _Graph) -> Roles:
    answers = [name for name in graph.outputs if graph.is_computed(name)]
    if len(answers) > 1:
        estimators = [node for node in graph.nodes_before(answers) if node.is_estimator]
        features = graph.upstream([name for node in estimators for name in node.inputs])
        answers = [name for name in answers if graph.origin(name) not in features]
        estimates = [
            name
            for name in answers
            if any(node.may_hold_estimator for node in graph.nodes_before([name]))
        ]
        answers = estimates or answers
    needed = graph.upstream(answers or graph.outputs)
    return Roles(
        tuple(name for name in graph.outputs if name not in answers),
        tuple(n for n in answers if "probab" not in n.lower() and graph.is_probability(n)),
        tuple(name for name in graph.inputs if name not in needed),
    )


def _stored_roles(content: scan.Content) -> Roles | None:
    try:
        entries = json.loads(scan.metadata(content)[ROLES_KEY.encode()])
        roles = Roles(*(tuple(entries[name]) for name in Roles._fields))
        return roles if entries["format"] == _FORMAT else None
    except (LookupError, RecursionError, TypeError, ValueError):
        return None


def find_roles(content: scan.Content) -> Roles:
    """Returns the roles that a rewrite has stored in the model, or else those that it shows."""
    if roles := _stored_roles(content):
        return roles
    try:
        spans = (span for field, *span in scan.fields(content, 0, len(content)) if field == _GRAPH)
        start, end = next(spans, (0, 0))
        return _roles_in(_Graph(content, (start, end)))
    except (IndexError, RecursionError, ValueError):  # whoever loads it will say what is wrong
        return Roles()


def keep_roles(model: "ModelProto", roles: Roles) -> None:
    """Records the original's roles in a rewritten model, whose nodes may no longer show them."""
    if any(roles) and all(entry.key != ROLES_KEY for entry in model.metadata_props):
        text = json.dumps({"format": _FORMAT} | roles._asdict(), separators=(",", ":"))
        model.metadata_props.add(key=ROLES_KEY, value=text)
