"""Every call that differs between operating systems. calls.hpp has those of compiled code."""

import os
import signal
import sys
from collections.abc import Callable

if sys.platform == "win32":
    LIBRARY_SUFFIX = ".dll"
    ENDING_SIGNALS = (signal.SIGBREAK,)  # Ctrl-Break. A process that is killed is not told
else:
    LIBRARY_SUFFIX = ".dylib" if sys.platform == "darwin" else ".so"
    # What `kill`, a closed terminal, Ctrl-\ and a limit on processor time send.
    ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGXCPU)


def encode_path(path: str | bytes | os.PathLike[str]) -> bytes:
    """Encodes a path as onnxruntime's C API takes it, which is in UTF-16 on Windows."""
    if sys.platform == "win32":
        return f"{os.fsdecode(path)}\0".encode("utf-16-le", "surrogatepass")
    return os.fsencode(path)


def hold_content(descriptor: int) -> int:
    """Returns a new descriptor that reads a file even after it is deleted or replaced."""
    if sys.platform == "win32":  # no one could do either to an open file, so a copy is held
        import shutil
        import tempfile

        with open(descriptor, "rb", closefd=False) as file, tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(file, copy)
            return os.dup(copy.fileno())
    return os.dup(descriptor)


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

    if sys.platform == "win32":
        find_module = ctypes.WinDLL("kernel32").GetModuleHandleW
        find_module.restype = ctypes.c_void_p
        return find_module(library) is not None
    try:
        ctypes.CDLL(library, mode=os.RTLD_NOLOAD)
    except OSError:
        return False
    return True
