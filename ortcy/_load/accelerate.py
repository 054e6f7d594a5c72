"""The rewrite as a function of its own. It imports onnx only when it is called."""

import base64
import os
import warnings
import zlib
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING

from ortcy._formats import DESCRIPTION_KEY, DOMAIN, ORIGINAL_FORMAT, ORIGINAL_KEY
from ortcy._ir.description import read_description
from ortcy._load.notes import NOTES_KEY, Notes
from ortcy._load.roles import find_roles, keep_roles
from ortcy._load.source import Source, serialize
from ortcy.report import Explanation

if TYPE_CHECKING:
    from onnx import ModelProto

_NEGLIGIBLE = 30  # nanoseconds a row, which is within the error of the estimates


def _add_notes(model: "ModelProto", explanation: Explanation) -> None:
    from ortcy._graph.graph import ML, Graph
    from ortcy._rewrite.classes import class_labels
    from ortcy._rewrite.ends import find_route, remove_zipmaps
    from ortcy._rewrite.trees import report_stored

    loaded = deepcopy(model)
    graph = Graph(loaded, loaded.graph)
    classes, reports = class_labels(graph), report_stored(graph, fix_known_errors=True)
    reports += [report for report in explanation if not report.accelerated]
    zipped = {node.output[0] for node in graph.nodes("ZipMap", domain=ML)}
    zipmaps = remove_zipmaps(graph, declare_shape=False)
    if zipped == zipmaps.keys():
        notes = Notes(tuple(reports), zipmaps, find_route(graph), classes)
        model.metadata_props.add(
            key=NOTES_KEY, value=notes.as_text(model.graph.SerializeToString())
        )


def _packed_original(model: "ModelProto") -> str:
    """Returns nothing, unless data of another precision could take another branch of a tree."""
    entries = {entry.key: entry.value for entry in model.metadata_props}
    description = read_description(entries.get(DESCRIPTION_KEY))
    is_compiled = any(node.op_type == "RowProgram" for node in model.graph.node)
    if is_compiled or not (description.switches and description.has_trees):
        return ""
    return f"{ORIGINAL_FORMAT} {base64.b64encode(zlib.compress(serialize(model), 1)).decode()}"


def _rewrite_network(model: "ModelProto", source: Source) -> Explanation:
    """Makes a small network one node, and leaves any other model as it is.

    If the program takes only some calls, or loses on batches, the graph stays. Each session then
    fuses it as it loads.
    """
    from ortcy._compile.network import Obstacle, compile_network
    from ortcy._graph.graph import Graph
    from ortcy._graph.protos import NodeProto
    from ortcy._load.networks import is_small_network

    if not is_small_network(source):
        return Explanation()
    try:
        network = compile_network(model)
    except Obstacle as obstacle:
        return Explanation([obstacle.report])
    graph = Graph(model, model.graph)
    elements = [(graph.element_type(end.name), end.element) for end in network.outputs]
    loses_batches = network.row_cost > network.runtime_cost + _NEGLIGIBLE
    if not network.takes_every_shape or loses_batches or any(a != b for a, b in elements):
        reason = f"it is left for OrtSession, which {network.report.reason}"
        return Explanation([replace(network.report, accelerated=False, reason=reason)])
    for node in graph.nodes():
        graph.remove(node)
    graph.release_initializers()
    graph.add(NodeProto.FromString(b"".join(network.node)))
    graph.commit()
    return Explanation([network.report])


def rewrite_for_storage(model: "ModelProto", *, fix_known_errors: bool = True) -> Explanation:
    """Rewrites in place a model that will be saved, and loaded without its original."""
    from ortcy._graph.damage import reporting_damage
    from ortcy._graph.graph import Graph
    from ortcy._load.prepare import CANDIDATES
    from ortcy._rewrite import keep_classes, rewrite
    from ortcy._rewrite.classes import class_labels
    from ortcy._rewrite.ends import correct_output_shapes, put_zipmaps_last

    for entry in [entry for entry in model.metadata_props if entry.key == NOTES_KEY]:
        model.metadata_props.remove(entry)
    with reporting_damage(model):
        original = _packed_original(model)
        classes = class_labels(Graph(model, model.graph))
        source = Source(serialize(model))
        roles = find_roles(source.content())
        if source.mentions(CANDIDATES):
            explanation = rewrite(model, fix_known_errors=fix_known_errors)
        else:
            explanation = _rewrite_network(model, source)
        keep_classes(model, classes)
        if any(node.domain == DOMAIN for node in model.graph.node):
            keep_roles(model, roles)
            graph = Graph(model, model.graph)
            correct_output_shapes(graph)
            put_zipmaps_last(graph)
            _add_notes(model, explanation)
            if original:
                model.metadata_props.add(key=ORIGINAL_KEY, value=original)
    return explanation


def accelerate(
    model: "str | os.PathLike[str] | bytes | ModelProto", *, fix_known_errors: bool = True
) -> "ModelProto":
    """Returns a copy of `model` in which ortcy's kernels replace the nodes that they can run.

    `OrtSession` does this by itself at each load. Call it to do the work once and save the result,
    or to run the result in `onnxruntime.InferenceSession`, after registering the libraries of
    `get_ort_ext_libs()` there.

    Args:
        model: A path, a serialized model or a ModelProto, which is left unchanged.
        fix_known_errors: Whether the copy answers as the training library does where onnxruntime
            is known to be wrong. If false, it keeps those errors for good, and a warning says so.

    Returns:
        An `onnx.ModelProto`. It holds all its weights, even those that were external, and remembers
        a classifier's `classes_`.

    Raises:
        ModelError: The model is damaged or holds a malformed tree.

    Example:
        >>> [(node.domain, node.op_type) for node in ortcy.accelerate("model.onnx").graph.node]
        [('ai.ortcy', 'TreeClassifier')]
    """
    import onnx

    copy = Source.of(model).parse()
    reports = rewrite_for_storage(copy, fix_known_errors=fix_known_errors)
    for warning in dict.fromkeys(report.warning for report in reports if report.warning):
        warnings.warn(warning, stacklevel=2)
    # protobuf frees what the rewrite removed only with the whole message, so make a new one.
    return onnx.load_from_string(serialize(copy))
