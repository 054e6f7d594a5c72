"""A model as it was before the rewrite, which other precisions and explanations start from."""

import zlib
from typing import TYPE_CHECKING, Any

from ortcy._ir.description import Switch
from ortcy._load.source import Source

if TYPE_CHECKING:
    from onnx import ModelProto

Setting = tuple[bool, ...]  # of each switch


class Original:
    """It holds a file or its bytes, and a pickle holds them compressed."""

    def __init__(self, source: Source | None = None, packed: bytes = b"") -> None:
        self._source, self._packed = source, packed

    @property
    def source(self) -> Source:
        return self._source or Source(zlib.decompress(self._packed))

    def packed(self) -> bytes:
        self._packed = self._packed or zlib.compress(self.source.self_contained(), 1)
        return self._packed

    def with_switches(self, switches: list[Switch], setting: Setting) -> "ModelProto | None":
        """None if `accelerate` has fused the switches away."""
        source = self.source
        if source.mentions(["RowProgram"]):
            return None
        model = source.parse()
        tensors: dict[str, Any] = {tensor.name: tensor for tensor in model.graph.initializer}
        for switch, is_on in zip(switches, setting, strict=True):
            tensors[switch.name].raw_data = bytes([is_on])
        return model
