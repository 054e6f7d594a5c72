"""Finds onnxruntime's shared library, and chooses between it and the package's copy."""

import importlib.util
import os
import re
from typing import NamedTuple

from ortcy.errors import RuntimeUnavailable

INSTALL = "pip install --upgrade 'onnxruntime>=1.19'"
_FILE_NAME = re.compile(r"libonnxruntime\.(?:so\.)?(\d+\.\d+).*")
_WINDOWS_NAME = "onnxruntime.dll"


class Library(NamedTuple):
    """`shared` asks for the runtime inside onnxruntime's Python module instead of `path`."""

    path: str
    shared: bool = False


def release(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split(".")[:2])


def _libraries_in(folder: str) -> dict[tuple[int, ...], str]:
    """Returns the names of the C libraries in the package's folder, by their release."""
    names = os.listdir(folder) if os.path.isdir(folder) else []
    if _WINDOWS_NAME in names:
        import onnxruntime

        return {release(onnxruntime.__version__): _WINDOWS_NAME}
    return {release(match[1]): match[0] for match in map(_FILE_NAME.fullmatch, names) if match}


def find_library() -> Library:
    if named := os.environ.get("ORTCY_RUNTIME"):
        return Library(named)
    package = importlib.util.find_spec("onnxruntime")
    if package is None or package.origin is None:
        raise RuntimeUnavailable(f"onnxruntime is not installed; run {INSTALL}")
    folder = os.path.join(os.path.dirname(package.origin), "capi")
    releases = _libraries_in(folder)
    if not releases:
        raise RuntimeUnavailable(
            f"{folder} has no libonnxruntime, which wheels ship from 1.19 on (1.20 on macOS); "
            f"run {INSTALL}, or name a library in ORTCY_RUNTIME"
        )
    newest = max(releases)
    # With one copy of the runtime, the package's options, values and providers are ortcy's too.
    # Before 1.23, the package's copy refuses a second client.
    return Library(os.path.join(folder, releases[newest]), shared=newest >= (1, 23))
