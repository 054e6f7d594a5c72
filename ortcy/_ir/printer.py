"""Prints a program, one operation on each line."""

from typing import Any

import numpy as np

from ortcy._ir.forest import Forest
from ortcy._ir.program import Program
from ortcy._ir.value import Value

_MOST_LINES = 200
_MOST_ITEMS = 4


def _attribute(value: Any) -> str:
    if isinstance(value, Forest):
        return f"<{value.tree_count:,} trees, {value.leaf_count:,} leaves>"
    if isinstance(value, dict):
        return "<...>"
    if not isinstance(value, np.ndarray):
        return value.name if isinstance(value, np.dtype) else repr(value)
    if value.size > _MOST_ITEMS:
        return f"<{' x '.join(f'{extent:,}' for extent in value.shape)}>"
    items = [f"{x:.6g}" if isinstance(x, float) else f"{x!r:.40}" for x in value.ravel().tolist()]
    return items[0] if len(items) == 1 else f"[{', '.join(items)}]"


def print_program(program: Program) -> str:
    """Returns the listing. The middle of a long one is left out."""
    names: dict[Value, str] = {}
    printed: list[Value] = []
    for value in program.values():
        if value.is_alias:
            names[value] = names[value.arguments[0]]
        elif value.op == "constant":
            names[value] = _attribute(value.attributes["values"])
        else:
            names[value] = f"v{len(printed)}"
            printed.append(value)

    def line(value: Value) -> str:
        parts = [names[argument] for argument in value.arguments]
        parts += [
            f"{name}={_attribute(attribute)}"
            for name, attribute in value.attributes.items()
            if name not in ("dtype", "width", "spell_out")
        ]
        call = f"{value.op}({', '.join(parts)})"
        kind = "text" if value.dtype.kind == "O" else value.dtype.name
        return call if value.op == "require" else f"{names[value]}: {kind}[{value.width}] = {call}"

    half, left_out = _MOST_LINES // 2, len(printed) - _MOST_LINES
    lines = list(map(line, printed if left_out <= 0 else printed[:half] + printed[-half:]))
    if left_out > 0:
        lines.insert(half, f"... {left_out:,} more operations ...")
    returned = ", ".join(f"{output.name}={names[output.value]}" for output in program.outputs)
    return "\n".join([*lines, f"return {returned}"])
