from collections.abc import Mapping
from typing import Any, final

@final
class GivenOptions:
    original: Any
    has_providers: bool
    applies: bool
    def __init__(self, original: Any, applies: bool) -> None: ...
    def entries(self) -> dict[str, str] | None: ...
    def supplied(self, initializers: Mapping[str, str | None]) -> frozenset[str]: ...
