"""What acceleration did to each node of a model, and why."""

from dataclasses import dataclass


@dataclass(frozen=True)
class NodeReport:
    """One candidate node.

    `warning` describes a wrong answer that the node can give. For a trained or converted model,
    `listing` has the operations that the node runs.
    """

    node: str
    op_type: str
    accelerated: bool
    reason: str
    warning: str = ""
    listing: str = ""


class Explanation(list[NodeReport]):
    """A list of reports that prints as a table."""

    def __repr__(self) -> str:
        if not self:
            return "no node of this model is a candidate for acceleration"
        rows = [("node", "op_type", "accelerated", "reason")]
        rows += [(r.node, r.op_type, "yes" if r.accelerated else "no", r.reason) for r in self]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        lines += [f"\n{r.listing}" for r in self if r.listing]
        return "\n".join(lines + [f"warning: {r.warning}" for r in self if r.warning])
