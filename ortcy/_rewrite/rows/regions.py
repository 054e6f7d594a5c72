"""Decides which lowered nodes go into which program, and which are better left alone."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache, cached_property, partial

from onnx import NodeProto

from ortcy._compile.assembly import Assembly
from ortcy._compile.instructions import NotFused
from ortcy._formats import DOMAIN
from ortcy._graph.graph import ML, domain_of, is_op, reads
from ortcy._importers.onnx import RULES
from ortcy._rewrite.rows.lowering import LoweredGraph, LoweredNode

# An input with so many columns often comes as a sparse matrix.
_WIDE_INPUT = 256


@dataclass
class Region:
    """What one program computes."""

    lowered: LoweredGraph
    outputs: tuple[str, ...]
    inputs: list[str]
    members: list[LoweredNode]  # in the graph's order

    @property
    def working(self) -> list[NodeProto]:
        return [member.node for member in self.members if not member.is_idle]

    @cached_property
    def assembly(self) -> Assembly:
        outputs = [output for output in map(self.lowered.output_for, self.outputs) if output]
        checks = [check for member in self.members for check in member.checks]
        return Assembly(self.lowered.builder, outputs, checks)


def _gather(lowered: LoweredGraph, outputs: tuple[str, ...]) -> Region:
    names = list(outputs)
    inputs: dict[str, None] = {}
    members: dict[int, LoweredNode] = {}
    for name in names:
        member = lowered.lowered.get(id(lowered.graph.producer(name)))
        if member and member.index not in members:
            members[member.index] = member
            names += [name for name, known in member.inputs.items() if not known.is_loaded]
            inputs |= {name: None for name, known in member.inputs.items() if known.is_loaded}
    return Region(lowered, outputs, [*inputs], [members[index] for index in sorted(members)])


def _partition(
    lowered: LoweredGraph, order: list[NodeProto], kept: set[int]
) -> list[tuple[str, ...]]:
    """The outputs of each program. Adds to `kept` the nodes whose results no program can give."""
    needed = {value.name for value in lowered.graph.proto.output}
    is_read = set(needed)  # by any node, inside a program too
    outputs = defaultdict(list)
    for node in reversed(order):
        wanted = [name for name in node.output if name in needed]
        member = lowered.lowered.get(id(node))
        is_plain = node.op_type in RULES[""] and not domain_of(node)
        if is_read.isdisjoint(node.output) and is_plain:
            continue  # it has no effect
        if not member or not all(map(lowered.output_for, wanted)):
            kept.add(id(node))
        if id(node) in kept or member is None:
            needed.update(reads(node))
            is_read.update(reads(node))
            continue
        is_read.update(n for n, t in member.inputs.items() if t.is_loaded or n in lowered.results)
        needed.update(name for name, known in member.inputs.items() if known.is_loaded)
        for name in reversed(wanted):
            outputs[lowered.stages[name], lowered.rows_of(lowered.results[name])].append(name)
    return [tuple(names[::-1]) for names in reversed(outputs.values())]


def _objection(region: Region, is_whole: bool) -> str:
    """Why the region's nodes are as fast by themselves, if they are."""
    working = region.working
    is_lone = len(working) < 2 and all(node.domain == DOMAIN for node in working)
    if is_lone or not region.inputs:
        return "there is nothing to fuse it with"
    # In the executor's time, an operator of ai.onnx.ml counts as two nodes, and an input as 1/6.
    saved = len(working) + sum(node.domain == ML for node in working)
    is_dear = any(member.cost == float("inf") for member in region.members)
    if not (is_whole or is_dear) and saved < 2 + len(region.inputs) // 6:
        return "too few nodes around it can be fused"
    try:
        assembly = region.assembly
    except NotFused as obstacle:
        return str(obstacle)
    # Only a program reads sparse matrices in place.
    reads_in_place = is_whole and assembly.widest_product_input >= _WIDE_INPUT
    if assembly.cost > sum(member.cost for member in region.members) and not reads_in_place:
        return "onnxruntime is as fast on so few and so wide nodes"
    return ""


def choose_regions(
    lowered: LoweredGraph,
) -> tuple[list[Region], set[int], list[tuple[NodeProto, str]]]:
    """The regions, the ids of all nodes that stay, and the lowered ones that stay with a reason."""
    order = lowered.graph.in_order()
    kept: set[int] = set()
    reasons: list[tuple[NodeProto, str]] = []
    region_of = cache(partial(_gather, lowered))
    while True:
        regions = list(map(region_of, _partition(lowered, order, kept)))
        others = [node for node in order if id(node) in kept and node.input]
        is_whole = len(regions) == 1 and all(
            is_op(node, "Identity") or is_op(node, "ZipMap", domain=ML) for node in others
        )
        objections = [(region, _objection(region, is_whole)) for region in regions]
        if not any(objection for _, objection in objections):
            return regions, kept, reasons
        for region, objection in objections:
            if objection:
                kept.update(id(member.node) for member in region.members)
                reasons += [(node, objection) for node in region.working if node.domain != DOMAIN]
