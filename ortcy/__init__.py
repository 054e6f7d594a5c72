"""ortcy: onnxruntime's C API from Python and Cython, with fast kernels for classical models."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from ortcy._files import get_include, get_ort_ext_libs
from ortcy._importers.tracing.registered import register
from ortcy._load.accelerate import accelerate
from ortcy._runtime.api import (
    get_ort_build_info,
    get_ort_c_api_supported_version,
    get_ort_library_path,
    get_ort_version,
    ort_get_available_providers,
    set_default_logger_severity,
)
from ortcy._runtime.process import get_ep_devices, register_execution_provider_library, set_seed
from ortcy._values.value import OrtValue
from ortcy.errors import (
    InputError,
    ModelError,
    OrtError,
    RunCancelled,
    RunTimeout,
    RuntimeUnavailable,
)
from ortcy.metadata import ModelMetadata, NodeArg
from ortcy.predictor import Predictor, convert
from ortcy.report import Explanation, Reason
from ortcy.session import Binding, OrtSession

__version__ = "0.3.0"

__all__ = [
    "Binding",
    "CustomOp",
    "Explanation",
    "InputError",
    "ModelError",
    "ModelMetadata",
    "NodeArg",
    "OrtError",
    "OrtSession",
    "OrtValue",
    "Predictor",
    "Reason",
    "RunCancelled",
    "RunTimeout",
    "RuntimeUnavailable",
    "accelerate",
    "convert",
    "custom_op",
    "get_ep_devices",
    "get_include",
    "get_ort_build_info",
    "get_ort_c_api_supported_version",
    "get_ort_ext_libs",
    "get_ort_library_path",
    "get_ort_version",
    "kernels",
    "optional",
    "ort_get_available_providers",
    "register",
    "register_execution_provider_library",
    "set_default_logger_severity",
    "set_seed",
    "variadic",
]

if _TYPE_CHECKING:
    from ortcy import kernels
    from ortcy.custom import CustomOp, custom_op, optional, variadic
else:
    # Serving a model needs neither of these modules, so each is imported at its first use.
    def __getattr__(name: str) -> object:
        if name in ("custom", "kernels"):
            return _import_module(f"ortcy.{name}")
        if name in __all__:
            return getattr(_import_module("ortcy.custom"), name)
        raise AttributeError(f"module 'ortcy' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
