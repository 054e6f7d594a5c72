from typing import Any, final

from ortcy._ir.description import Description
from ortcy._predict.original import Setting

@final
class Precisions:
    def __new__(cls, description: Description) -> Precisions: ...
    @property
    def stored(self) -> Setting: ...
    def setting_for(self, data: Any) -> Setting: ...
