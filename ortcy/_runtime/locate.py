"""Finds onnxruntime's shared library without importing its Python package."""

import importlib.util
import os
from dataclasses import dataclass
from pathlib import Path

from ortcy.errors import RuntimeUnavailable

INSTALL = "pip install --upgrade 'onnxruntime>=1.19'"


@dataclass(frozen=True)
class Library:
    """`shared` asks for the runtime inside onnxruntime's Python module instead of `path`."""

    path: str
    shared: bool = False


def release(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split(".")[:2])


def find_library() -> Library:
    if named := os.environ.get("ORTCY_RUNTIME"):
        return Library(named)
    package = importlib.util.find_spec("onnxruntime")
    if package is None or package.origin is None:
        raise RuntimeUnavailable(f"onnxruntime is not installed; run {INSTALL}")
    folder = Path(package.origin).parent / "capi"
    found = [*folder.glob("libonnxruntime.so.*.*"), *folder.glob("libonnxruntime.*.*.dylib")]
    if not found:
        raise RuntimeUnavailable(
            f"{folder} has no libonnxruntime, which wheels ship from 1.19 on (1.20 on macOS); "
            f"run {INSTALL}, or name a library in ORTCY_RUNTIME"
        )
    releases = {
        release(p.name.removeprefix("libonnxruntime.").removeprefix("so.")): p for p in found
    }
    newest = max(releases)
    # Two copies of the runtime corrupt each other's CUDA provider, so a GPU wheel gets only one.
    # Before 1.23, the Python module's copy refuses a second client.
    has_cuda = (folder / "libonnxruntime_providers_cuda.so").exists()
    return Library(str(releases[newest]), shared=has_cuda and newest >= (1, 23))
