from collections.abc import Callable
from typing import Any, final

from ortcy._dtypes import Array
from ortcy._ir.description import Description
from ortcy._predict.exports import Export
from ortcy._predict.original import Original, Setting
from ortcy._predict.precision import Precisions
from ortcy._predict.served import Served
from ortcy.session import OrtSession

@final
class IfAnswered:
    def __new__(cls, method: Callable[[Any, Any], Array]) -> IfAnswered: ...
    def __get__(self, predictor: object, owner: type | None = None, /) -> Callable[..., Array]: ...

@final
class Dispatcher:
    def __new__(
        cls, session: OrtSession, description: Description, original: Original
    ) -> Dispatcher: ...
    @property
    def export(self) -> Export | None: ...
    @property
    def served(self) -> Served | None: ...
    @property
    def precisions(self) -> Precisions: ...
    @property
    def by_setting(self) -> dict[Setting, Served]: ...
    def run(self, data: Any, wanted: list[int]) -> list[Array]: ...
