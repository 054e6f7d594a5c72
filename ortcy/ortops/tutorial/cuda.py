"""The library that serves `onnx_extended.ortops.tutorial.cuda`."""

from ortcy.kernels.cuda import _library

__all__ = ["get_ort_ext_libs"]


def get_ort_ext_libs() -> list[str]:
    """The CUDA library, for `SessionOptions.register_custom_ops_library` or `custom_libs`.

    Also loads cuBLAS. Raises AssertionError if ortcy was not built with ORTCY_CUDA=1.

    Example:
        >>> from ortcy.ortops.tutorial.cuda import get_ort_ext_libs
        >>> options.register_custom_ops_library(get_ort_ext_libs()[0])  # doctest: +SKIP
    """
    return [_library.load()[0]]
