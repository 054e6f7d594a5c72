"""Marks and stand-ins for the tests that need what only some operating systems have."""

import os
import subprocess
import sys

import pytest

IS_WINDOWS = sys.platform == "win32"
make_link = os.link if IS_WINDOWS else os.symlink
OWN_CONSOLE = subprocess.CREATE_NO_WINDOW if IS_WINDOWS else 0  # so that Ctrl-C reaches no other


def not_on_windows(reason):
    return pytest.mark.skipif(IS_WINDOWS, reason=reason)


needs_fork = not_on_windows("Windows has no fork")
needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's /proc")
needs_links = not_on_windows("only some accounts on Windows may make symbolic links")
needs_cc = not_on_windows("calls a compiler as POSIX names it, with its flags")


def as_elsewhere(stderr):
    """On Windows onnxruntime logs in UTF-16, and under Wine it also misses the graphics devices."""
    if IS_WINDOWS:
        return stderr.replace("\0", "").replace("Failed to create DXGI factory.\n", "")
    return stderr


def ask_to_stop(process):
    """Sends SIGTERM. Windows has none, so there it presses Ctrl-C in the process's console."""
    if not IS_WINDOWS:
        process.terminate()
    elif process.poll() is None:
        press = f"""if True:
            from ctypes import windll
            windll.kernel32.FreeConsole()
            assert windll.kernel32.AttachConsole({process.pid})
            windll.kernel32.SetConsoleCtrlHandler(None, True)
            assert windll.kernel32.GenerateConsoleCtrlEvent(0, 0)
        """
        subprocess.run([sys.executable, "-c", press], check=True, creationflags=OWN_CONSOLE)
