"""Finds a classifier's labels. It reads the graph before the passes, which fuse them away."""

from onnx import NodeProto, TensorProto

from ortcy._formats import DOMAIN
from ortcy._graph.graph import ML, Graph, attribute, is_op
from ortcy._graph.stored_forest import read_forest
from ortcy._ir.description import Labels, described_classes
from ortcy._ir.forest import Decision

_KEEPS_VALUES = ("Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze")
_LABEL_TYPES: tuple[int, ...] = (TensorProto.STRING, TensorProto.INT32, TensorProto.INT64)


def declared_labels(node: NodeProto) -> Labels:
    """The labels among the attributes of a ZipMap or of a standard classifier."""
    for held in node.attribute:
        if held.name == "classlabels_strings" and held.strings:
            return tuple(label.decode(errors="replace") for label in held.strings)
        if held.name in ("classlabels_int64s", "classlabels_ints") and held.ints:
            return tuple(held.ints)
    return ()


def _stored_tree_labels(node: NodeProto) -> Labels:
    """Models that release 0.1 rewrote have no description."""
    try:
        forest = read_forest(node)
    except ValueError:
        return ()  # the kernel will say what is wrong
    labels = forest.labels.tolist()
    if forest.has_string_labels:
        labels = [label.decode(errors="replace") for label in labels]
    if forest.decision is Decision.ONE_CLASS:
        # It has two labels. If they differ, they are onnxruntime's 0 and 1 and the class is lost.
        return tuple(labels[:1]) if len(set(labels)) == 1 else ()
    return () if forest.decision is Decision.OUTLIER else tuple(labels)


def _classifier_labels(node: NodeProto) -> Labels:
    return _stored_tree_labels(node) if node.domain == DOMAIN else declared_labels(node)


def _is_classifier(node: NodeProto) -> bool:
    return bool(node.op_type.removesuffix("Sparse").endswith("Classifier"))


def _indexed_constant(graph: Graph, node: NodeProto) -> Labels:
    """The list from which `node` picks by an ArgMax, as in `classes[argmax(scores)]`."""
    picks = is_op(node, "ArrayFeatureExtractor", domain=ML) or is_op(node, "Gather")
    if not picks or len(node.input) != 2:
        return ()
    index, _ = graph.trace_back(node.input[1], *_KEEPS_VALUES)
    classes = graph.constant(node.input[0]) if is_op(graph.producer(index), "ArgMax") else None
    if classes is None or classes.ndim != 1 or classes.dtype.kind not in "iO":
        return ()
    labels = tuple(classes.tolist())
    return labels if len(set(labels)) == len(labels) else ()


def _labels_of_output(graph: Graph, name: str) -> Labels:
    """The labels among which an output chooses, if it is a classifier's answer."""
    source, between = graph.trace_back(name, *_KEEPS_VALUES)
    node = graph.producer(source)
    if node is None:
        return ()
    is_label = _is_classifier(node) and source == node.output[0]
    labels = _classifier_labels(node) if is_label else _indexed_constant(graph, node)
    # A Cast between strings and numbers makes other labels of them.
    to_string = {attribute(n, "to") == TensorProto.STRING for n in between if is_op(n, "Cast")}
    return labels if labels and to_string <= {isinstance(labels[0], str)} else ()


def class_labels(graph: Graph) -> Labels | None:
    """The labels of a model's columns of scores, or None if it has no one such list."""
    described = described_classes(graph.model)
    if zipmaps := graph.nodes("ZipMap", domain=ML):
        found = set(map(declared_labels, zipmaps))
    elif described:
        return described
    else:
        outputs = [value.name for value in graph.proto.output]
        found = {_labels_of_output(graph, name) for name in outputs} - {()}
        # A model cut down to its scores has its classifier's labels. One that computes labels in
        # some other way may not: the classifiers inside a one-vs-one model all have 0 and 1.
        if not found and not any(graph.element_type(name) in _LABEL_TYPES for name in outputs):
            classifiers = list(filter(_is_classifier, graph.nodes()))
            found = set(map(_classifier_labels, classifiers)) if len(classifiers) == 1 else set()
    return (found.pop() or None) if len(found) == 1 else None
