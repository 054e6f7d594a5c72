from typing import Any, final

from ortcy._runtime.execute import Control

@final
class Limit(Control):
    run_options: Any
    def __new__(cls, timeout: float | None, run_options: Any) -> Limit: ...
