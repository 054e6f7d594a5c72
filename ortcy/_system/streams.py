"""Makes the standard streams of a command behave on Windows as they do elsewhere."""

import errno
import io
import os
import stat
import sys
from typing import Any


class _Pipe(io.FileIO):
    """Windows reports a pipe that its reader has closed as an invalid argument."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno == errno.EINVAL:
                raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from None
            raise


def _prepare_on_windows() -> None:
    output = sys.stdout
    is_pipe = output and output is sys.__stdout__ and stat.S_ISFIFO(os.fstat(1).st_mode)
    if is_pipe:
        output.flush()
        pipe = io.BufferedWriter(_Pipe(output.fileno(), "w", closefd=False))
        sys.stdout = io.TextIOWrapper(pipe, output.encoding)
    # A redirected stream would get the local code page, which cannot spell most names.
    for stream in () if os.environ.get("PYTHONIOENCODING") else (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)


def prepare_streams() -> None:
    if sys.platform == "win32":
        _prepare_on_windows()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
