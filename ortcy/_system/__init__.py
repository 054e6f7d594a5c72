"""Every call that differs between operating systems. calls.hpp has those of compiled code."""

import os
import signal
import sys
from collections.abc import Callable

if sys.platform == "win32":
    LIBRARY_SUFFIX = ".dll"
    ENDING_SIGNALS = (signal.SIGTERM, signal.SIGBREAK)  # Ctrl-Break and a closed console send this
else:
    LIBRARY_SUFFIX = ".dylib" if sys.platform == "darwin" else ".so"
    # What `kill`, a closed terminal, Ctrl-\ and a limit on processor time send.
    ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGXCPU)


def encode_path(path: str | bytes | os.PathLike[str]) -> bytes:
    """Encodes a path as onnxruntime's C API takes it, which is in UTF-16 on Windows."""
    if sys.platform == "win32":
        return f"{os.fsdecode(path)}\0".encode("utf-16-le", "surrogatepass")
    return os.fsencode(path)


def before_fork(prepare: Callable[[], object]) -> None:
    """Has the parent call `prepare` before each fork."""
    if sys.platform != "win32":
        os.register_at_fork(before=prepare)


def after_fork(reset: Callable[[], object]) -> None:
    """Has each forked child call `reset`."""
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=reset)


def is_loaded(library: str) -> bool:
    import ctypes

    try:
        ctypes.CDLL(library, mode=os.RTLD_NOLOAD)
    except OSError:
        return False
    return True
