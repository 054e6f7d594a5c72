from collections.abc import Callable
from typing import Any, final

import numpy as np

from ortcy._dtypes import Array
from ortcy._run.runner import Runner

@final
class MethodCall:
    def __new__(
        cls,
        runner: Runner,
        position: int,
        columns: list[int],
        example: Array,
        method: Callable[[Array], Any],
    ) -> MethodCall: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def row_shape(self) -> tuple[int, ...]: ...
