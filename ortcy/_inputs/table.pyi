from collections.abc import Iterator
from typing import Any, final

from ortcy._dtypes import Array
from ortcy._inputs.features import Features
from ortcy._inputs.reader import Reader

@final
class TableReader(Reader):
    def __new__(cls, features: Features) -> TableReader: ...
    @property
    def features(self) -> Features: ...
    def read(self, data: Any) -> list[Array]: ...
    def dense_pieces(self, matrix: Any) -> Iterator[Array]: ...
