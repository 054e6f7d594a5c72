from typing import Any, final

from ortcy._load.options import Options
from ortcy._load.prepare import Prepared
from ortcy._values.side import Side
from ortcy.metadata import ModelMetadata

@final
class Model:
    inputs: Side
    outputs: Side
    input_count: int
    prepared: Prepared
    options: Options
    token: str
    captured: dict[int, dict[Any, Any]] | None
    def __init__(self, prepared: Prepared, options: Options, token: str | None = None) -> None: ...
    @property
    def has_plan(self) -> bool: ...
    def metadata(self) -> ModelMetadata: ...
    def end_profiling(self) -> str: ...
    def profiling_start_time_ns(self) -> int: ...
