from typing import Any

import numpy as np
from numpy.typing import NDArray

def read_decimals(
    texts: list[str], as_integers: bool
) -> tuple[NDArray[Any], NDArray[np.int64]]: ...
