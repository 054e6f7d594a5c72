"""`ortcy explain`."""

import warnings
from argparse import Namespace
from dataclasses import asdict

from ortcy._cli.models import open_session
from ortcy._cli.terminal import Outcome, in_flags, printable, shape_text, table
from ortcy.metadata import NodeArg
from ortcy.report import Explanation


def describe_nodes(reports: Explanation) -> Outcome:
    rows = [(r.node, r.op_type, "yes" if r.accelerated else "no", r.reason) for r in reports]
    text = table([("node", "op_type", "accelerated", "reason"), *rows]) if rows else str(reports)
    cautions = list(dict.fromkeys(in_flags(r.warning) for r in reports if r.warning))
    lines = [text, *(f"warning: {printable(caution)}" for caution in cautions)]
    return Outcome({"nodes": [asdict(r) for r in reports], "warnings": cautions}, "\n".join(lines))


def _row(role: str, value: NodeArg) -> tuple[str, ...]:
    return role, value.name, value.type, shape_text(value.shape)


def run(options: Namespace) -> Outcome:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # the reports repeat them
        session = open_session(options.model, options)
    ends = {"input": session.get_inputs(), "output": session.get_outputs()}
    nodes = describe_nodes(session.explain())
    rows = [_row(role, value) for role, values in ends.items() for value in values]
    data = {f"{role}s": [asdict(value) for value in values] for role, values in ends.items()}
    return Outcome({"model": options.model} | data | nodes.data, f"{table(rows)}\n\n{nodes.text}")
