"""Finds the nodes before a TfIdfVectorizer that one operator can do along with the counting."""

from dataclasses import replace
from typing import Any

import numpy as np
from onnx import AttributeProto, NodeProto, helper, numpy_helper

from ortcy._graph.damage import schema_fault
from ortcy._graph.graph import MICROSOFT, Graph, attribute, is_op, node_name
from ortcy._rewrite.text.normalizer import normalizing_attributes
from ortcy._rewrite.text.patterns import splitting_attributes
from ortcy._rewrite.text.rows import SparseMatrix
from ortcy._rewrite.text.words import pack_words

_POOL = ("min_gram_length", "max_gram_length", "max_skip_count", "ngram_counts", "ngram_indexes")
_LISTS = ("ints", "floats", "strings")
_TOKENIZER_TYPES = {
    "mark": AttributeProto.INT,
    "mincharnum": AttributeProto.INT,
    "pad_value": AttributeProto.STRING,
    "separators": AttributeProto.STRINGS,
    "tokenexp": AttributeProto.STRING,
}
_MOST_COLUMNS = 2**32 - 1
# The rewritten model holds a weight for every column, used or not. Beyond this many columns, a
# quarter of them must be in use.
_MOST_WEIGHTED_COLUMNS = 2**22


def _abridged(node: NodeProto) -> NodeProto:
    """A copy whose lists end after one item: a schema asks no more, and a pool is slow to check."""
    copy = NodeProto(name=node.name, op_type=node.op_type, domain=node.domain)
    copy.input.extend(node.input)
    copy.output.extend(node.output)
    for held in node.attribute:
        fields = {f.name: v[:1] if f.name in _LISTS else v for f, v in held.ListFields()}
        copy.attribute.add(**fields)
    return copy


def is_valid(graph: Graph, node: NodeProto) -> bool:
    """Whether a node has the inputs and attributes of its schema. If not, onnxruntime says so."""
    if is_op(node, "Tokenizer", domain=MICROSOFT):
        typed = all(_TOKENIZER_TYPES.get(a.name) == a.type for a in node.attribute)
        return typed and len(node.input) == len(node.output) == 1
    return not schema_fault(
        graph.model, _abridged(node) if is_op(node, "TfIdfVectorizer") else node
    )


def _made_by(graph: Graph, value: str, *op_types: str, domain: str = "") -> NodeProto | None:
    node = graph.producer(value)
    found = node is not None and is_op(node, *op_types, domain=domain) and is_valid(graph, node)
    return node if found else None


def _reshaping(graph: Graph, value: str) -> tuple[str, list[int] | None]:
    """What a Reshape made `value` from, and the constant shape that it asks for."""
    node = _made_by(graph, value, "Reshape")
    shape = None if node is None else graph.constant(node.input[-1])
    if node is None or shape is None:
        return value, None
    return node.input[0], list(shape.ravel().tolist())


def _is_matrix(graph: Graph, value: str) -> bool:
    value, _ = graph.trace_back(value, "Identity", "Cast")
    if _made_by(graph, value, "Flatten") or _made_by(graph, value, "Tokenizer", domain=MICROSOFT):
        return True
    return len(graph.input_shape(value) or _reshaping(graph, value)[1] or ()) == 2


def normalizes_rows(graph: Graph, node: NodeProto) -> bool:
    """Whether a StringNormalizer gets one text for each row, as in scikit-learn's exports."""
    readers = graph.consumers(node.output[0])
    tokenized = all(is_op(reader, "Tokenizer", domain=MICROSOFT) for reader in readers)
    return bool(readers) and tokenized and _reshaping(graph, node.input[0])[1] == [-1]


def scanned_normalizer(graph: Graph, scan: NodeProto | None) -> NodeProto | None:
    """The body of the Scan over single texts that the option `keep_empty_string` exports."""
    if scan is None or not is_op(scan, "Scan") or not len(scan.input) == len(scan.output) == 1:
        return None
    bodies = [holder.g for holder in scan.attribute if holder.name != "num_scan_inputs"]
    if len(bodies) != 1 or len(bodies[0].node) != 1:
        return None
    body = bodies[0]
    node: NodeProto = body.node[0]
    ends = [value.name for value in (*body.input, *body.output)]
    fits = is_op(node, "StringNormalizer") and ends == [*node.input, *node.output]
    single = _reshaping(graph, scan.input[0])[1] == [-1, 1]
    return node if fits and single and is_valid(graph, node) else None


def tokenizing_attributes(graph: Graph, tokenizer: NodeProto) -> dict[str, Any] | None:
    if not is_valid(graph, tokenizer) or attribute(tokenizer, "mark") != 0:
        return None
    splitting, pad = splitting_attributes(tokenizer), attribute(tokenizer, "pad_value")
    return None if splitting is None or pad is None else splitting | {"pad_value": pad}


def _texts(graph: Graph, tokens: str, fix: bool) -> tuple[str, dict[str, Any]] | None:
    """The texts that `tokens` come from, and the attributes that lead from those to these."""
    flatten = _made_by(graph, tokens, "Flatten")
    if flatten is not None and attribute(flatten, "axis", 1) == 1:
        tokens = flatten.input[0]
    tokenizer = _made_by(graph, tokens, "Tokenizer", domain=MICROSOFT)
    attributes = tokenizer and tokenizing_attributes(graph, tokenizer)
    if tokenizer is None or not attributes:
        return None

    texts = tokenizer.input[0]
    normalizing = None
    if normalizer := _made_by(graph, texts, "StringNormalizer"):
        keep = fix and normalizes_rows(graph, normalizer)
        normalizing = normalizing_attributes(normalizer, keep_stopped=keep)
    elif normalizer := scanned_normalizer(graph, graph.producer(texts)):
        normalizing = normalizing_attributes(normalizer, keep_stopped=True)
    if normalizing and (producer := graph.producer(texts)):
        texts, attributes = producer.input[0], attributes | normalizing

    original, shape = _reshaping(graph, texts)
    if shape in ([-1], [-1, 1]):
        return original, attributes | {"flatten": 1}
    return texts, attributes


def _weighted(node: NodeProto, rows: SparseMatrix, columns: Any) -> SparseMatrix | str:
    mode = attribute(node, "mode")
    weights = np.asarray(next((a.floats for a in node.attribute if a.name == "weights"), ()), "f4")
    if mode not in (b"TF", b"IDF", b"TFIDF") or weights.size not in (0, columns.size):
        return "its mode or the number of its weights is not valid"
    if mode == b"IDF":
        rows = rows.then("non_zero")
    if mode == b"TF" or (weights == 1).all():
        return rows
    if not np.isfinite(weights).all():
        return "it has weights that are not finite"
    if columns.max() >= max(_MOST_WEIGHTED_COLUMNS, 4 * columns.size):
        return "it has weights for over 2^22 columns, most of which are unused"
    by_column = np.ones(columns.max() + 1, np.float32)
    by_column[columns] = weights
    if (by_column[columns] != weights).any():
        return "n-grams with different weights share a column"
    return rows.then("multiply" if mode == b"IDF" else "add_up", by_column)


def _packed(words: AttributeProto) -> list[AttributeProto]:
    """onnxruntime would copy each item of a tensor of strings several times."""
    text, lengths = pack_words(words)
    return [
        helper.make_attribute("pool_text", numpy_helper.from_array(text)),
        helper.make_attribute("pool_lengths", numpy_helper.from_array(lengths)),
    ]


def counted_rows(graph: Graph, node: NodeProto, *, fix_known_errors: bool) -> SparseMatrix | str:
    """The output of a vectorizer, or the reason to leave the node alone."""
    if not is_valid(graph, node):
        return "it does not follow the operator's schema"
    held = {holder.name: holder for holder in node.attribute}
    columns = np.array(held["ngram_indexes"].ints, np.int64)
    if not columns.size or columns.min() < 0 or columns.max() >= _MOST_COLUMNS:
        return "its ngram_indexes are not all from 0 to 2^32 - 2"

    tokens = node.input[0]
    pool = [held[name] for name in _POOL]
    rows = SparseMatrix(node_name(node), "Tokens", (tokens,), int(columns.max()) + 1, pool=pool)
    rows = replace(rows, is_matrix=_is_matrix(graph, tokens))
    if "pool_strings" in held:
        pool += _packed(held["pool_strings"])
        if fused := _texts(graph, tokens, fix_known_errors):
            rows = replace(rows, source="Texts", inputs=fused[:1], attributes=fused[1])
    elif "pool_int64s" in held:
        pool.append(held["pool_int64s"])
    return _weighted(node, rows, columns)
