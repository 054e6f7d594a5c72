"""A program as a model that a session can load."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ortcy._formats import DESCRIPTION_KEY
from ortcy._load.source import serialize
from ortcy.report import NodeReport

if TYPE_CHECKING:
    from ortcy._compile.shared import SharedForests
    from ortcy._ir.program import Program

_IR_VERSION = 9


@dataclass(frozen=True)
class ProgramSource:
    """What `OrtSession` takes in place of a file.

    Attributes:
        switches: The setting of each switch, if it is not the one in the description.
        shared: Lets the sessions of one program share the engines of its forests.
    """

    program: "Program"
    switches: Mapping[str, bool] | None = None
    shared: "SharedForests | None" = None

    def compiled(self) -> tuple[bytes, NodeReport] | None:
        """Returns a model of one node, or None if the kernel cannot run the program."""
        from ortcy._compile.graph import OPSETS, compile_program
        from ortcy._compile.instructions import NotFused
        from ortcy._graph.wire import encoded, nested
        from ortcy._ir.description import description_text

        try:
            graph = compile_program(self.program, self.switches, self.shared)
        except NotFused:
            return None
        text = description_text(self.program.description)
        message = [
            encoded(1, _IR_VERSION),
            encoded(2, "ortcy"),
            *nested(7, graph.message),
            *(encoded(8, encoded(1, name) + encoded(2, n)) for name, n in OPSETS.items()),
            encoded(14, encoded(1, DESCRIPTION_KEY) + encoded(2, text)),
        ]
        return b"".join(message), graph.report

    def exported(self) -> bytes:
        """Returns the program in standard operators."""
        from ortcy._export import export

        description, chosen = self.program.description, self.switches or {}
        switches = [replace(x, is_on=chosen.get(x.name, x.is_on)) for x in description.switches]
        description = replace(description, switches=switches)
        return serialize(export(replace(self.program, description=description)))
