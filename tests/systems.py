"""Marks and stand-ins for the tests that need what only some operating systems have."""

import os
import sys

import pytest

IS_WINDOWS = sys.platform == "win32"
make_link = os.link if IS_WINDOWS else os.symlink


def not_on_windows(reason):
    return pytest.mark.skipif(IS_WINDOWS, reason=reason)


needs_fork = not_on_windows("Windows has no fork")
needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's /proc")
needs_links = not_on_windows("only some accounts on Windows may make symbolic links")
needs_cc = not_on_windows("calls a compiler as POSIX names it, with its flags")
