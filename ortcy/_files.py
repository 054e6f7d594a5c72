"""Where the package keeps its headers and operator libraries."""

from pathlib import Path

from ortcy._system import LIBRARY_SUFFIX

PACKAGE = Path(__file__).resolve().parent


def get_include() -> str:
    """The folder to pass with `-I` for `#include "ortcy/op.hpp"` and for `ortcy.capi`."""
    return str(PACKAGE / "include")


def get_ort_ext_libs() -> list[str]:
    """The libraries of ortcy's CPU operators, for `SessionOptions.register_custom_ops_library`."""
    return [str(PACKAGE / "lib" / f"libortcy_kernels{LIBRARY_SUFFIX}")]
