"""Decides what the runtime is given to load. onnx is imported only if the model needs it."""

import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from ortcy._formats import DESCRIPTION_KEY, DOMAIN, NOT_ASKED
from ortcy._ir.description import labels_in
from ortcy._load.networks import Network, fuse_network
from ortcy._load.notes import Notes, read_notes, without_zipmaps
from ortcy._load.options import Options
from ortcy._load.programs import ProgramSource
from ortcy._load.roles import Roles, find_roles, keep_roles
from ortcy._load.session_options import EXTERNAL_FOLDER
from ortcy._load.source import Source, serialize
from ortcy._load.supplied import as_variables, find_inner, find_supplied
from ortcy.errors import ModelError
from ortcy.metadata import Dimension, NodeArg
from ortcy.report import NodeReport

if TYPE_CHECKING:
    from onnx import ModelProto

    from ortcy._ir.description import Labels
    from ortcy._rewrite.ends import Route

# A model is parsed for the rewrite only if its bytes hold one of these.
CANDIDATES = (
    *("TreeEnsemble", "TfIdfVectorizer", "StringNormalizer", DOMAIN, DESCRIPTION_KEY),
    # With protobuf's tag and length, for networks often import this domain and never use it.
    "\x3a\x0aai.onnx.ml",  # a node's domain
    *("\x22\x05CDist", "\x22\x04Scan", "\x22\x05Solve"),  # operators that work on kept samples
)
_MAY_NEED_REPAIR = (b"TreeEnsemble", b"StringNormalizer")
_SIGNS_OF_CLASSES = ("classlabels_", "ArgMax", DESCRIPTION_KEY)


@dataclass(frozen=True)
class Prepared:
    """The model that the runtime loads, and what the session must know about the original."""

    source: Source
    reports: tuple[NodeReport, ...] = ()
    zipmaps: "dict[str, Labels]" = field(default_factory=dict)  # the removed ones, by output
    route: "Route | None" = None
    classes: "Labels | None" = None
    original_size: int = 0
    # The original's shapes of those outputs that it declares wrongly.
    declared_shapes: dict[str, list[Dimension]] = field(default_factory=dict)
    roles: Roles | None = None  # those of the original, if the rewrite may have hidden them
    network: Network | None = None

    @cached_property
    def labels(self) -> "Labels | None":
        """`classes`, looked for now if the model was loaded without being parsed."""
        was_rewritten = self.reports and self.source.mentions(CANDIDATES)
        is_settled = self.classes or was_rewritten or self.source.supplied
        if is_settled or not self.source.mentions(_SIGNS_OF_CLASSES):
            return self.classes
        from ortcy._graph.damage import reporting_damage
        from ortcy._graph.graph import Graph
        from ortcy._rewrite.classes import class_labels

        model = self.source.parse()
        with reporting_damage(model):
            return class_labels(Graph(model, model.graph))

    def as_declared(self, outputs: list[NodeArg]) -> list[NodeArg]:
        """The loaded model's outputs, with the shapes that the original declares."""
        return [replace(o, shape=list(self.declared_shapes.get(o.name, o.shape))) for o in outputs]


def _edit(source: Source, model: "ModelProto", options: Options, has_candidates: bool) -> Prepared:
    from ortcy._graph.graph import ML, Graph, all_nodes
    from ortcy._rewrite import keep_classes, repair, rewrite
    from ortcy._rewrite.classes import class_labels
    from ortcy._rewrite.ends import correct_output_shapes, find_route, remove_zipmaps

    restore_constants = as_variables(model, source.supplied)
    graph = Graph(model, model.graph)
    # A supplied constant that the graph still shows may be the labels themselves.
    is_misleading = any(graph.constant(name) is not None for name in source.supplied)
    classes = None if is_misleading else class_labels(graph)
    declared = graph.output_shapes()
    correct_output_shapes(graph)
    reports: tuple[NodeReport, ...] = ()
    roles = None
    if has_candidates:
        roles = find_roles(source.content())
        fix = options.fix_known_errors
        if options.accelerate:
            reports = tuple(rewrite(model, fix_known_errors=fix, fuse=options.allows_fusion))
        else:
            reports = tuple(repair(model, fix_known_errors=fix))
        graph = Graph(model, model.graph)
        if options.optimized_file_path:
            keep_classes(model, classes)
            keep_roles(model, roles)
    corrected = graph.output_shapes()
    declared_shapes = {name: shape for name, shape in declared.items() if shape != corrected[name]}
    # Building the dicts from the scores is much faster than reading the runtime's maps, but a
    # saved model has to keep its ZipMap.
    zipmaps = {}
    if not options.zipmap or (options.accelerate and not options.optimized_file_path):
        zipmaps = remove_zipmaps(graph, declare_shape=not options.zipmap)
    if not options.zipmap and graph.nodes("ZipMap", domain=ML):
        raise ModelError(
            "zipmap=False cannot remove a ZipMap that feeds other nodes or repeats a label"
        )
    is_rewritten = any(options.accelerate or report.reason != NOT_ASKED for report in reports)
    changed = zipmaps or declared_shapes or is_rewritten
    route = None if source.supplied else find_route(graph)
    restore_constants()
    edited = source.edited(serialize(model)) if changed else source
    edited.op_types = frozenset(node.op_type for node in all_nodes(model.graph, *model.functions))
    return Prepared(edited, reports, zipmaps, route, classes, source.size, declared_shapes, roles)


def _as_noted(source: Source, notes: Notes, options: Options) -> Prepared:
    reports = notes.reports
    if not options.fix_known_errors:
        reports = tuple(replace(r, warning="") if r.accelerated else r for r in reports)
    edited = source
    if notes.zipmaps:
        edited = Source(without_zipmaps(source.content(), notes.zipmaps, not options.zipmap))
    return Prepared(edited, reports, notes.zipmaps, notes.route, notes.classes, source.size)


def _as_lone_trees(source: Source, options: Options) -> Prepared | None:
    if not source.mentions(["TreeEnsemble"]):
        return None
    from ortcy._load.lone_trees import rewrite_lone_trees

    content = source.content()
    rewritten = rewrite_lone_trees(content, options.fix_known_errors, not options.zipmap)
    if rewritten is None:
        return None
    data, op_type, notes, declared_shapes = rewritten
    edited = Source(data)
    edited.op_types = frozenset([op_type])
    return Prepared(edited, *notes, source.size, declared_shapes, find_roles(content))


def _prepare(source: Source, options: Options) -> Prepared:
    is_plain = options.accelerate and not options.optimized_file_path and len(source.files()) <= 1
    if is_plain and not source.supplied and (notes := read_notes(source.content())):
        return _as_noted(source, notes, options)
    has_candidates = source.mentions(CANDIDATES)
    if not has_candidates and not source.mentions(["ZipMap"]):
        network, reports = fuse_network(source, options)
        return Prepared(source, reports, original_size=source.size, network=network)
    if is_plain and not source.supplied and (prepared := _as_lone_trees(source, options)):
        return prepared
    from ortcy._graph.damage import reporting_damage

    parsed = source.parse()
    with reporting_damage(parsed):
        inner = find_inner(parsed, options)
        source.supplied |= inner
        if inner or (source.supplied and parsed.ir_version < 4):  # beyond `as_variables`
            options = replace(options, accelerate=False)
        return _edit(source, parsed, options, has_candidates)


def _prepare_program(source: ProgramSource, options: Options) -> Prepared:
    compiled = source.compiled() if options.accelerate and options.allows_fusion else None
    if compiled is None:
        return prepare(source.exported(), options)
    (data, report), program = compiled, source.program
    route = tuple((index, 0) for index in range(len(program.outputs)))
    return Prepared(Source(data), (report,), {}, route, labels_in(program.description), len(data))


def open_source(model: object, options: Options) -> Source | ProgramSource:
    if isinstance(model, Source | ProgramSource):
        return model
    return Source.of(model, options.config.get(EXTERNAL_FOLDER, ""))


def prepare(model: object, options: Options) -> Prepared:
    source = open_source(model, options)
    if isinstance(source, ProgramSource):
        return _prepare_program(source, options)
    if not source.is_onnx and any(source.content().find(word) >= 0 for word in _MAY_NEED_REPAIR):
        from ortcy._load.ort_format import as_onnx

        source = as_onnx(source, options)
    source.supplied = find_supplied(options, source.initializer_files)
    prepared = _prepare(source, options)
    for warning in dict.fromkeys(report.warning for report in prepared.reports if report.warning):
        warnings.warn(warning, stacklevel=2)
    return prepared
