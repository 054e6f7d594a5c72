import numpy as np
from numpy.typing import NDArray
from onnx import AttributeProto

def pack_words(attribute: AttributeProto) -> tuple[NDArray[np.uint8], NDArray[np.int32]]: ...
