from collections.abc import Callable
from typing import Any, final

from ortcy.custom import Signature
from ortcy.ops import Kernel

@final
class FunctionKernel(Kernel):
    def __init__(
        self,
        function: Callable[..., Any],
        signature: Signature,
        overload: int,
        input_count: int,
        attributes: dict[str, Any],
    ) -> None: ...
