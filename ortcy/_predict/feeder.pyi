from typing import Any, final

from ortcy._dtypes import Array
from ortcy._predict.features import Features
from ortcy._run.direct import Feeder
from ortcy.session import OrtSession

@final
class ColumnFeeder(Feeder):
    def __new__(cls, session: OrtSession, features: Features) -> ColumnFeeder: ...
    def run(self, value: Any, wanted: list[int]) -> list[Array] | None: ...
    def run_on_feeds(self, feeds: Any, wanted: list[int]) -> list[Array] | None: ...
