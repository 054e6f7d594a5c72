"""What acceleration did to each node or step of a model, and why."""

from dataclasses import dataclass
from typing import Any, NamedTuple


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


@dataclass(frozen=True)
class StepReport:
    """One step of a trained model.

    Attributes:
        step: The name of its class.
        compiled: False if its own code runs it, in Python.
        reason: Why it runs in Python, always or for some kinds of data.
        location: The file and the line of the user's own code in it, if it has any.
    """

    step: str
    compiled: bool
    reason: str = ""
    location: str = ""


def _table(rows: list[tuple[str, ...]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


class StepExplanation(list[StepReport]):
    """A list of steps that prints as a table."""

    def __repr__(self) -> str:
        rows: list[tuple[str, ...]] = [("step", "runs", "reason")]
        for r in self:
            reason = f"{r.reason} ({r.location})" if r.location else r.reason
            rows.append((r.step, "compiled" if r.compiled else "in Python", reason))
        return "\n".join(_table(rows))


class Explanation(list[NodeReport]):
    """What `OrtSession.explain` returns: a list of reports that prints as a table.

    Each report has the attributes `node`, `op_type`, `accelerated`, `reason` and `warning`.

    Example:
        >>> (report,) = ortcy.OrtSession("model.onnx").explain()
        >>> report.op_type, report.accelerated
        ('TreeEnsembleClassifier', True)
    """

    def __repr__(self) -> str:
        if not self:
            return "no node of this model is a candidate for acceleration"
        rows: list[tuple[str, ...]] = [("node", "op_type", "accelerated", "reason")]
        rows += [(r.node, r.op_type, "yes" if r.accelerated else "no", r.reason) for r in self]
        lines = _table(rows) + [f"\n{r.listing}" for r in self if r.listing]
        return "\n".join(lines + [f"warning: {r.warning}" for r in self if r.warning])


class Reason(NamedTuple):
    """One column that pushes a row's answer in some direction, as `Predictor.reasons` gives it.

    Attributes:
        column: Its name.
        value: What the row has there, or None if that is missing. For a feature that is made of
            several columns, it is a dict of their values.
        contribution: Its entry in `Predictor.contributions`.
        toward: The class that it speaks for, or "higher" or "lower".

    Example:
        >>> model, rows = ortcy.Predictor("model.onnx"), np.eye(8)
        >>> ((reason,),) = model.reasons(rows[0], 1, toward=1, background=rows)
        >>> reason.column, reason.value
        ('x0', 1.0)
    """

    column: str
    value: Any
    contribution: float
    toward: Any
