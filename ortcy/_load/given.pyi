from collections.abc import Mapping
from typing import Any, final

@final
class GivenOptions:
    original: Any
    has_providers: bool
    applies: bool
    def __new__(cls, original: Any, applies: bool) -> GivenOptions: ...
    def entries(self) -> dict[str, str] | None: ...
    def supplied(self, initializers: Mapping[str, str | None]) -> frozenset[str]: ...
