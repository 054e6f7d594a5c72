"""ortcy: onnxruntime's C API from Python and Cython, with fast kernels for classical models."""

from ortcy import kernels
from ortcy._files import get_include, get_ort_ext_libs
from ortcy._load.accelerate import accelerate
from ortcy._runtime.api import (
    get_ort_build_info,
    get_ort_c_api_supported_version,
    get_ort_library_path,
    get_ort_version,
    ort_get_available_providers,
)
from ortcy._values.value import OrtValue
from ortcy.custom import CustomOp, custom_op, optional, variadic
from ortcy.errors import (
    InputError,
    ModelError,
    OrtError,
    RunCancelled,
    RunTimeout,
    RuntimeUnavailable,
)
from ortcy.predictor import Predictor, convert
from ortcy.session import Binding, OrtSession

__version__ = "0.1.0"

__all__ = [
    "Binding",
    "CustomOp",
    "InputError",
    "ModelError",
    "OrtError",
    "OrtSession",
    "OrtValue",
    "Predictor",
    "RunCancelled",
    "RunTimeout",
    "RuntimeUnavailable",
    "accelerate",
    "convert",
    "custom_op",
    "get_include",
    "get_ort_build_info",
    "get_ort_c_api_supported_version",
    "get_ort_ext_libs",
    "get_ort_library_path",
    "get_ort_version",
    "kernels",
    "optional",
    "ort_get_available_providers",
    "variadic",
]
