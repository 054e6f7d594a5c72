from typing import final

from ortcy.errors import OrtError

class RowRefused(OrtError):
    row: int
    column: int
    reason: str
    is_for_users: bool
    def __init__(self, row: int, column: int, reason: str, is_for_users: bool) -> None: ...

@final
class _Workspace: ...
