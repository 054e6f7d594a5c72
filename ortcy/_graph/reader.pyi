from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from ortcy._ir.forest import Forest

@disjoint_base
class CheckedEnsemble:
    def __init__(
        self, op_type: str, attributes: dict[str, bytes | NDArray[Any]], input_is_double: bool
    ) -> None: ...
    def forest(self) -> Forest: ...
    def leaf_answers(self, in_double: bool) -> tuple[NDArray[np.int64], NDArray[np.float32]]: ...
