"""Decides what the runtime is given to load. onnx is imported only if the model needs it."""

import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from ortcy._formats import DOMAIN, REWRITTEN_EARLIER
from ortcy._load.options import EXTERNAL_FOLDER, Options
from ortcy._load.source import Source, serialize
from ortcy.errors import ModelError
from ortcy.report import NodeReport

if TYPE_CHECKING:
    from onnx import ModelProto

    from ortcy._rewrite.ends import Labels, Route

CANDIDATES = ("TreeEnsemble", "TfIdfVectorizer", "StringNormalizer", DOMAIN)


@dataclass(frozen=True)
class Prepared:
    """`zipmaps` holds the labels of each output whose ZipMap was removed."""

    source: Source
    reports: tuple[NodeReport, ...] = ()
    zipmaps: "dict[str, Labels]" = field(default_factory=dict)
    route: "Route | None" = None
    classes: "Labels | None" = None
    original_size: int = 0

    @cached_property
    def labels(self) -> "Labels | None":
        """`classes`, looked for now if the model was loaded without being parsed."""
        if self.classes or not self.source.mentions(["classlabels_"]):
            return self.classes
        from ortcy._rewrite.ends import class_labels

        return class_labels(self.source.parse().graph)


def _rewrite(model: "ModelProto", options: Options) -> tuple[NodeReport, ...]:
    from ortcy._rewrite import rewrite

    reports = rewrite(model, fix_known_errors=options.fix_known_errors)
    for warning in dict.fromkeys(report.warning for report in reports if report.warning):
        warnings.warn(warning, stacklevel=4)
    if options.accelerate:
        return tuple(reports)
    return tuple(
        r
        if r.reason == REWRITTEN_EARLIER
        else replace(r, accelerated=False, reason="accelerate=False")
        for r in reports
    )


def _edit(source: Source, options: Options, has_candidates: bool) -> Prepared:
    from ortcy._rewrite.ends import class_labels, find_route, remove_zipmaps

    model = source.parse()
    classes = class_labels(model.graph)
    reports = _rewrite(model, options) if has_candidates else ()
    if has_candidates and not options.accelerate:
        # The rewrite served only to refuse malformed trees, on which the stock kernel can hang.
        if options.zipmap:
            return Prepared(source, reports, classes=classes, original_size=source.size)
        model = source.parse()
    # Building the dicts from the scores is much faster than reading the runtime's maps, but a
    # saved model has to keep its ZipMap.
    zipmaps = {}
    if not options.zipmap or (options.accelerate and not options.optimized_file_path):
        zipmaps = remove_zipmaps(model, declare_shape=not options.zipmap)
    if not options.zipmap and any(node.op_type == "ZipMap" for node in model.graph.node):
        raise ModelError(
            "zipmap=False cannot remove a ZipMap that feeds other nodes or repeats a label"
        )
    changed = zipmaps or (reports and options.accelerate)
    edited = Source(serialize(model)) if changed else source
    return Prepared(edited, reports, zipmaps, find_route(model.graph), classes, source.size)


def prepare(model: object, options: Options) -> Prepared:
    source = Source.of(model, options.config.get(EXTERNAL_FOLDER, ""))
    has_candidates = source.mentions(CANDIDATES)
    if has_candidates or source.mentions(["ZipMap"]):
        return _edit(source, options, has_candidates)
    return Prepared(source, original_size=source.size)
