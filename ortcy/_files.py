"""Where the package keeps its headers and operator libraries."""

import os

from ortcy._system import LIBRARY_SUFFIX

PACKAGE = os.path.dirname(os.path.realpath(__file__))


def get_include() -> str:
    """The folder to pass with `-I` for `#include "ortcy/op.hpp"` and for `ortcy.capi`.

    Example:
        >>> from pathlib import Path
        >>> Path(ortcy.get_include(), "ortcy", "op.hpp").exists()
        True
    """
    return os.path.join(PACKAGE, "include")


def get_ort_ext_libs() -> list[str]:
    """The libraries of ortcy's CPU operators, for `SessionOptions.register_custom_ops_library`.

    Example:
        >>> import onnxruntime
        >>> options = onnxruntime.SessionOptions()
        >>> for library in ortcy.get_ort_ext_libs():
        ...     options.register_custom_ops_library(library)
    """
    return [os.path.join(PACKAGE, "lib", f"libortcy_kernels{LIBRARY_SUFFIX}")]
