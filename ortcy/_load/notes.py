"""What `accelerate` notes in a model, so that loading it needs neither onnx nor the rewrite.

The notes only save time. They are ignored if the graph has changed since, or if they are damaged.
"""

import json
import zlib
from dataclasses import astuple
from typing import Any, NamedTuple

from ortcy._dtypes import FLOAT
from ortcy._graph import wire
from ortcy._load import scan
from ortcy.report import NodeReport

NOTES_KEY = "ortcy.load"
_FORMAT = 1
# Field numbers of ONNX's messages.
_GRAPH, _FUNCTIONS = 7, 25
_NODE, _GRAPH_OUTPUT, _VALUE_INFO = 1, 12, 13
_INPUT, _OUTPUT, _NODE_NAME, _OP_TYPE, _DOMAIN = 1, 2, 3, 4, 7
_NAME = 1
_WITH_SUBGRAPHS = (b"If", b"Loop", b"Scan", b"SequenceMap")


class Notes(NamedTuple):
    """As the fields of `Prepared`. Each report has the warning of `fix_known_errors=True`."""

    reports: tuple[NodeReport, ...]
    zipmaps: dict[str, Any]
    route: tuple[tuple[int, int], ...] | None
    classes: Any

    def as_text(self, graph: bytes) -> str:
        entries = self._asdict() | {"reports": list(map(astuple, self.reports))}
        entries |= {"format": _FORMAT, "checksum": zlib.crc32(graph)}
        return json.dumps(entries, separators=(",", ":"))


def _texts(content: scan.Content, start: int, end: int, *wanted: int) -> dict[int, bytes]:
    """Those fields of a message; of a repeated one, the last."""
    spans = {field: span for field, *span in scan.fields(content, start, end)}
    return {field: content[slice(*spans.get(field, (0, 0)))] for field in wanted}


def _needs_checking(content: scan.Content, graph: scan.Span) -> bool:
    """Whether it may hold a tree that onnxruntime would run, on which that can hang."""
    spans = (span for field, *span in scan.fields(content, *graph) if field == _NODE)
    nodes = (_texts(content, start, end, _OP_TYPE, _DOMAIN).values() for start, end in spans)
    return any(
        op_type in _WITH_SUBGRAPHS or (op_type.startswith(b"Tree") and domain != b"ai.ortcy")
        for op_type, domain in nodes
    )


def _read(content: scan.Content) -> Notes | None:
    spans: dict[int, list[scan.Span]] = {_GRAPH: [], _FUNCTIONS: []}
    for field, start, end in scan.fields(content, 0, len(content)):
        spans.setdefault(field, []).append((start, end))
    entries = json.loads(scan.metadata(content)[NOTES_KEY.encode()])
    (graph,) = spans[_GRAPH]
    is_current = entries["checksum"] == zlib.crc32(memoryview(content)[slice(*graph)])
    if entries["format"] != _FORMAT or not is_current or spans[_FUNCTIONS]:
        return None
    if _needs_checking(content, graph):
        return None
    route, classes = entries["route"], entries["classes"]
    return Notes(
        tuple(NodeReport(*report) for report in entries["reports"]),
        {name: (labels[0], *labels[1:]) for name, labels in entries["zipmaps"].items()},
        None if route is None else tuple((int(slot), int(cast)) for slot, cast in route),
        None if classes is None else tuple(classes),
    )


def read_notes(content: scan.Content) -> Notes | None:
    try:
        return _read(content)
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
        return None


def _graph_without(content: scan.Content, graph: scan.Span, widths: dict[bytes, Any]) -> bytes:
    parts = []
    for field, start, end in scan.fields(content, *graph):
        message = content[start:end]
        if field == _NODE:
            node = _texts(content, start, end, _INPUT, _OUTPUT, _NODE_NAME, _OP_TYPE)
            if node[_OP_TYPE] == b"ZipMap" and node[_OUTPUT] in widths:
                identity = node | {_OP_TYPE: b"Identity"}
                message = b"".join(wire.encoded(*pair) for pair in identity.items())
        elif field in (_GRAPH_OUTPUT, _VALUE_INFO):
            name = _texts(content, start, end, _NAME)[_NAME]
            message = (
                message
                if name not in widths
                else wire.tensor_info(name, FLOAT, widths[name] and [None, widths[name]])
            )
        parts.append(wire.encoded(field, message))
    return b"".join(parts)


def without_zipmaps(content: scan.Content, zipmaps: dict[str, Any], declare_shape: bool) -> bytes:
    """As `remove_zipmaps`, on the bytes of a model whose ZipMaps write its outputs themselves."""
    widths = {name.encode(): len(x) if declare_shape else None for name, x in zipmaps.items()}
    start, end = next(s for field, *s in scan.fields(content, 0, len(content)) if field == _GRAPH)
    graph = wire.encoded(_GRAPH, _graph_without(content, (start, end), widths))
    head = start - len(wire.encoded(_GRAPH, end - start))  # where its tag and length begin
    return b"".join((content[:head], graph, content[end:]))
