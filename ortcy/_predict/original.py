"""A model as it was before it was compiled, which other precisions and explanations start from."""

import zlib
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ortcy._ir.description import Description, Switch
from ortcy._load.programs import ProgramSource
from ortcy._load.source import Source, serialize

if TYPE_CHECKING:
    from onnx import ModelProto

    from ortcy._compile.shared import SharedForests
    from ortcy._ir.program import Program

Setting = tuple[bool, ...]  # of each switch


class Original:
    """It holds a trained model's program, or else a file or its bytes. A pickle holds ONNX."""

    def __init__(
        self, source: Source | None = None, packed: bytes = b"", program: "Program | None" = None
    ) -> None:
        self._source, self._packed, self._program = source, packed, program

    @property
    def source(self) -> Source:
        if self._program is not None:
            return Source(ProgramSource(self._program).exported())
        return self._source or Source(zlib.decompress(self._packed))

    @property
    def description(self) -> Description | None:
        """That of a trained model's program."""
        return self._program.description if self._program else None

    def packed(self) -> bytes:
        self._packed = self._packed or zlib.compress(self.source.self_contained(), 1)
        return self._packed

    def program(self, *, to_explain: bool = False) -> "Program | None":
        """Returns None for a file that is not as `convert` wrote it."""
        if self._program is not None or self._is_compiled():
            return self._program
        from ortcy._importers.converted import read_program

        return read_program(self.source.parse(), to_explain=to_explain)

    def _is_compiled(self) -> bool:
        return self.source.mentions(["RowProgram"])

    @cached_property
    def _shared(self) -> "SharedForests":
        from ortcy._compile.shared import SharedForests

        return SharedForests()

    def to_load(self, switches: list[Switch], setting: Setting) -> ProgramSource | bytes | None:
        """Returns the model for one setting, or None if `accelerate` has settled the switches."""
        if (program := self.program()) is not None:
            chosen = {switch.name: x for switch, x in zip(switches, setting, strict=True)}
            return ProgramSource(program, chosen, self._shared if switches else None)
        return None if self._is_compiled() else serialize(self.parsed(switches, setting))

    def parsed(self, switches: list[Switch], setting: Setting) -> "ModelProto":
        """Returns the graph, with those switches set that it still has."""
        model = self.source.parse()
        tensors: dict[str, Any] = {tensor.name: tensor for tensor in model.graph.initializer}
        for switch, is_on in zip(switches, setting, strict=True):
            if switch.name in tensors:
                tensors[switch.name].raw_data = bytes([is_on])
        return model
