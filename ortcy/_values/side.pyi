from typing import final

from ortcy.metadata import _ValueType

@final
class Side:
    names: list[str]
    types: list[_ValueType]
