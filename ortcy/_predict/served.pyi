from collections.abc import Callable
from typing import Any, final

from ortcy._dtypes import Array
from ortcy._inputs.features import Features
from ortcy._inputs.layout import Layout
from ortcy._inputs.table import TableReader
from ortcy._ir.description import Description
from ortcy.session import OrtSession

@final
class Served:
    def __new__(
        cls,
        session: OrtSession,
        description: Description | Features,
        complete: Callable[[list[Any]], Any] | None = None,
    ) -> Served: ...
    @property
    def session(self) -> OrtSession: ...
    @property
    def features(self) -> Features: ...
    @property
    def reader(self) -> TableReader: ...
    def answer(self, data: Any, layout: Layout, wanted: list[int]) -> list[Array]: ...
    def run(self, data: Any, wanted: list[int]) -> Array: ...
    def run_directly(self, data: Any, wanted: list[int]) -> list[Array] | None: ...
