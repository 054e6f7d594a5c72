"""The text pass: keeps each TfIdfVectorizer's output sparse for as long as its readers allow."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from onnx import NodeProto, TensorProto, helper

from ortcy._formats import NOT_ASKED, REPAIRED
from ortcy._graph.graph import (
    MICROSOFT,
    ML,
    Graph,
    attribute,
    domain_of,
    is_op,
    node_name,
    ortcy_node,
)
from ortcy._rewrite.text.normalizer import locale_of, lost_rows_warning, normalizing_attributes
from ortcy._rewrite.text.patterns import describe_pattern
from ortcy._rewrite.text.products import merge_products, multiply
from ortcy._rewrite.text.rows import SparseMatrix
from ortcy._rewrite.text.sources import (
    counted_rows,
    is_valid,
    normalizes_rows,
    scanned_normalizer,
    tokenizing_attributes,
)
from ortcy._rewrite.text.steps import absorb
from ortcy._rewrite.trees.node import accepts_sparse_rows, feed_sparse_rows
from ortcy.report import NodeReport

_FUSED = "fused into the n-gram counter"


class _SparseFlow:
    """Visits the nodes in order, and replaces those that read sparse rows and can keep them so."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._rows: dict[str, SparseMatrix] = {}  # values that no node produces any more
        self._shared: set[str] = set()
        self._ends: dict[str, list[str]] = defaultdict(list)  # by vectorizer, for its report

    def define(self, value: str, rows: SparseMatrix, replaced: list[NodeProto]) -> None:
        for node in replaced:
            self._graph.remove(node)
        self._rows[value] = rows
        reader = self._graph.only_consumer(value)
        if reader is None or list(reader.input).count(value) > 1:
            self._shared.add(value)

    def visit(self, node: NodeProto) -> None:
        graph = self._graph
        value = next((name for name in node.input if name in self._rows), None)
        if value is None or (value in self._shared and not self._rows[value].is_matrix):
            return
        if accepts_sparse_rows(node):
            self._feed_trees(node, value)
        elif domain_of(node) not in ("", ML) or not is_valid(graph, node):
            return
        elif is_op(node, "Concat"):
            self._join(node)
        elif is_op(node, "Shape"):
            self._measure(node, value)
        elif is_op(node, "MatMul", "Gemm") or node.op_type.startswith("Linear"):
            if multiply(graph, node, value, self._read(value)):
                self._note(value, f"sparse into {node.op_type}")
        else:
            self._absorb(node, value)

    def finish(self) -> dict[str, list[str]]:
        """Makes dense what other nodes still read. Returns where each vectorizer's rows end."""
        graph = self._graph
        for value, rows in self._rows.items():
            for reader in graph.consumers(value):
                self._note(value, f"dense for {reader.op_type} '{node_name(reader)}'")
            if graph.is_output(value):
                self._note(value, f"dense for the output '{value}'")
            if graph.is_used(value):
                rows.add_dense(graph, value)
        return self._ends

    def _note(self, value: str, end: str) -> None:
        for origin in self._rows[value].origins:
            self._ends[origin].append(end)

    def _store(self, value: str) -> SparseMatrix:
        self._rows[value] = self._rows[value].stored(self._graph)
        return self._rows[value]

    def _read(self, value: str) -> SparseMatrix:
        """The rows for one reader to fuse with. Those with several readers are computed once."""
        rows = self._rows[value]
        return self._store(value) if value in self._shared and not rows.is_plain_join else rows

    def _absorb(self, node: NodeProto, value: str) -> None:
        # Try before `_read`, which would add a node for shared rows even if `node` cannot use it.
        possible = absorb(self._graph, node, value, self._rows[value])
        if absorbed := possible and absorb(self._graph, node, value, self._read(value)):
            rows, replaced = absorbed
            self.define(replaced[-1].output[0], rows, replaced)

    def _measure(self, node: NodeProto, value: str) -> None:
        """Gives a Shape its answer, in a form in which the rows pass knows both extents."""
        graph, rows = self._graph, self._rows[value]
        if not rows.is_matrix or rows.width is None or node.attribute:
            return
        *_, shape = self._store(value).inputs
        count = graph.fresh_name(f"{value}_rows")
        first, width = (graph.add_constant(np.array([n]), f"{count}_{n}") for n in (0, rows.width))
        graph.remove(node)
        graph.add(helper.make_node("Gather", [shape, first], [count]))
        graph.add(helper.make_node("Concat", [count, width], node.output, axis=0))

    def _feed_trees(self, node: NodeProto, value: str) -> None:
        # The sparse tree operators give floats, where TreeEnsemble gives its input's type.
        if self._rows[value].element_type == TensorProto.FLOAT or node.op_type != "TreeEnsemble":
            feed_sparse_rows(self._graph, node, self._read(value).add_sparse(self._graph))
            self._note(value, "sparse into the trees")

    def _join(self, node: NodeProto) -> None:
        parts = [self._rows[name] for name in node.input if name in self._rows]
        if attribute(node, "axis") not in (1, -1) or not all(part.is_matrix for part in parts):
            return
        if parts[0].element_type not in (TensorProto.FLOAT, TensorProto.DOUBLE):
            return
        inputs: list[str] = []
        for name in node.input:
            rows = self._rows.get(name)
            if rows is None:
                inputs.append(name)
            else:
                inputs += (rows if rows.is_plain_join else self._store(name)).inputs
        widths = [part.width for part in parts if part.width is not None]
        joined = SparseMatrix(
            node_name(node),
            "Join",
            tuple(inputs),
            width=None,
            origins=tuple(origin for part in parts for origin in part.origins),
            element_type=parts[0].element_type,
            has_dense_part=len(parts) < len(node.input) or any(p.has_dense_part for p in parts),
        )
        if len(widths) == len(node.input):
            joined = replace(joined, width=sum(widths), attributes={"width": sum(widths)})
        self.define(node.output[0], joined, [node])


def _report(node: NodeProto, accelerated: bool, reason: str, warning: str = "") -> NodeReport:
    return NodeReport(node_name(node), node.op_type, accelerated, reason, warning)


def _rewrite_vectorizers(graph: Graph, fix_known_errors: bool) -> list[NodeReport]:
    flow = _SparseFlow(graph)
    outcomes: list[tuple[NodeProto, SparseMatrix | str]] = []
    original = {id(node): node for node in graph.nodes()}
    for node in original.values():
        if is_op(node, "TfIdfVectorizer"):
            rows = counted_rows(graph, node, fix_known_errors=fix_known_errors)
            outcomes.append((node, rows))
            if isinstance(rows, SparseMatrix):
                flow.define(node.output[0], replace(rows, origins=(node.output[0],)), [node])
        elif node in graph:
            flow.visit(node)
    ends = flow.finish()
    merge_products(graph, [node for node in graph.nodes() if id(node) not in original])
    graph.prune()
    return [
        _report(node, False, outcome)
        if isinstance(outcome, str)
        else _report(node, True, "; ".join(dict.fromkeys(ends[node.output[0]])) or "unused")
        for node, outcome in outcomes
    ]


def _rewrite_normalizer(graph: Graph, node: NodeProto, loses_rows: bool, fix: bool) -> NodeReport:
    warning = lost_rows_warning(node) if loses_rows and not fix else ""
    if node not in graph:
        return _report(node, True, _FUSED, warning)
    if not is_valid(graph, node):
        return _report(node, False, "it does not follow the operator's schema")
    attributes = normalizing_attributes(node, keep_stopped=loses_rows and fix)
    if attributes is None:
        if loses_rows and fix:
            # A vectorizer's vocabulary has none of its stop words, so such a text counts as empty.
            node.attribute.remove(next(a for a in node.attribute if a.name == "stopwords"))
        reason = f"its action or its locale '{locale_of(node)}' is unusual"
        return _report(node, False, reason, warning)
    graph.remove(node)
    graph.add(ortcy_node("NormalizeStrings", node.input, node.output, node.name, **attributes))
    return _report(node, True, "needs no locale on this machine", warning)


def _report_tokenizer(graph: Graph, node: NodeProto) -> NodeReport:
    if node not in graph:
        return _report(node, True, _FUSED)
    if not is_valid(graph, node):
        cause = "it does not follow the operator's schema"
    elif tokenizing_attributes(graph, node):
        cause = "its tokens are needed as strings"
    elif attribute(node, "mark"):
        cause = "it marks where each text begins and ends"
    else:
        cause = f"the pattern {describe_pattern(node)} needs regular expressions"
    return _report(node, False, f"keeps onnxruntime's Tokenizer: {cause}")


def _loses_rows(graph: Graph, normalizer: NodeProto) -> bool:
    """Whether a StringNormalizer drops a whole row when its text is a stop word."""
    has_stop_words = is_valid(graph, normalizer) and attribute(normalizer, "stopwords")
    return bool(has_stop_words) and normalizes_rows(graph, normalizer)


def repair_text(graph: Graph, *, fix_known_errors: bool) -> list[NodeReport]:
    """Lists the candidates, and leaves to onnxruntime all those that need no repair."""
    reports = []
    for node in graph.nodes("StringNormalizer"):
        if not _loses_rows(graph, node):
            reports.append(_report(node, False, NOT_ASKED))
        elif fix_known_errors:
            reports.append(replace(_rewrite_normalizer(graph, node, True, True), reason=REPAIRED))
        else:
            reports.append(_report(node, False, NOT_ASKED, lost_rows_warning(node)))
    others = graph.nodes("Tokenizer", domain=MICROSOFT) + graph.nodes("TfIdfVectorizer")
    return reports + [_report(node, False, NOT_ASKED) for node in others]


def rewrite_text(graph: Graph, *, fix_known_errors: bool) -> list[NodeReport]:
    tokenizers = graph.nodes("Tokenizer", domain=MICROSOFT)
    scanned = [(scan, scanned_normalizer(graph, scan)) for scan in graph.nodes("Scan")]
    normalizers = graph.nodes("StringNormalizer")
    loses_rows = [_loses_rows(graph, node) for node in normalizers]
    vectorizers = []
    if graph.nodes("TfIdfVectorizer"):
        vectorizers = _rewrite_vectorizers(graph, fix_known_errors)
    return [
        *(
            _rewrite_normalizer(graph, node, loses, fix_known_errors)
            for node, loses in zip(normalizers, loses_rows, strict=True)
        ),
        *(_report(node, True, _FUSED) for scan, node in scanned if node and scan not in graph),
        *(_report_tokenizer(graph, node) for node in tokenizers),
        *vectorizers,
    ]
