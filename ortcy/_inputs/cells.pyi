from typing import Any, final

import numpy as np

from ortcy._ir.description import Column

@final
class Rule:
    def __new__(cls, column: Column, dtype: np.dtype[Any], takes_bytes: bool) -> Rule: ...
