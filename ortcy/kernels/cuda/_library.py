"""Finds the CUDA library, and the cuBLAS that it links to."""

import ctypes
import sys
from pathlib import Path

from ortcy._files import PACKAGE
from ortcy._system import is_loaded

PREFIX = "libortcy_cuda"  # followed by CUDA's major version


def load_cublas(major: str) -> None:
    """Loads the cuBLASLt of NVIDIA's Python package, if there is one and none is loaded yet.

    It goes before the toolkit's, because PyTorch would later pair whichever is loaded with the
    rest of that package.
    """
    name = f"libcublasLt.so.{major}"
    if not is_loaded(name):
        for folder in sys.path:
            for path in Path(folder).glob(f"nvidia/*/lib/{name}"):
                ctypes.CDLL(str(path.resolve()))
                return


def load() -> tuple[str, ctypes.CDLL]:
    """The library's path, and the library. Needs no GPU."""
    path = next(Path(PACKAGE, "lib").glob(f"{PREFIX}*.so"), None)
    if path is None:
        raise AssertionError(
            "this ortcy was built without its CUDA library; with nvcc on the PATH, install it "
            "again from source: ORTCY_CUDA=1 pip install ."
        )
    major = path.stem.removeprefix(PREFIX)
    load_cublas(major)
    try:
        return str(path), ctypes.CDLL(str(path))
    except OSError as error:
        package = "nvidia-cublas-cu12" if major == "12" else f"'nvidia-cublas=={major}.*'"
        raise OSError(
            f"{error}; ortcy's CUDA library needs cuBLAS: pip install {package}"
        ) from None
