"""Every call that only POSIX has: here for Python, and in calls.hpp for compiled code."""

import os
import signal
import sys
from collections.abc import Callable

LIBRARY_SUFFIX = ".dylib" if sys.platform == "darwin" else ".so"
# What `kill`, a closed terminal, Ctrl-\ and a limit on processor time send.
ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGXCPU)


def before_fork(prepare: Callable[[], object]) -> None:
    """Has the parent call `prepare` before each fork."""
    os.register_at_fork(before=prepare)


def after_fork(reset: Callable[[], object]) -> None:
    """Has each forked child call `reset`."""
    os.register_at_fork(after_in_child=reset)


def is_loaded(library: str) -> bool:
    import ctypes

    try:
        ctypes.CDLL(library, mode=os.RTLD_NOLOAD)
    except OSError:
        return False
    return True
