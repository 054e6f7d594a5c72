"""Finds onnxruntime's shared library, and chooses between it and the package's copy."""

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
    # With one copy of the runtime, the package's options, values and providers are ortcy's too.
    # Before 1.23, the package's copy refuses a second client.
    return Library(str(releases[newest]), shared=newest >= (1, 23))
