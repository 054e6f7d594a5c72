"""Writes a file whole or not at all."""

import os
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

LONGEST_WAIT_SECONDS = 2


def temporary_name(suffix: str) -> str:
    return f".ortcy-{os.urandom(8).hex()}{suffix}"


def _replace_on_windows(target: Path, partial: Path) -> None:
    """Windows replaces no open file. A server that reloads it, or a virus scanner, is soon done."""
    deadline = time.monotonic() + LONGEST_WAIT_SECONDS
    while True:
        try:
            return os.replace(partial, target)
        except PermissionError as error:
            if time.monotonic() > deadline:
                cause = "it is read-only or open in another program; close it, or name another file"
                raise PermissionError(error.errno, cause, str(target)) from None
            time.sleep(0.02)


@contextmanager
def replacing(target: Path, partial: Path) -> Iterator[BinaryIO]:
    """Yields the new file `partial`, which takes the place of `target` if the block ends well."""
    file = open(partial, "xb")  # noqa: SIM115
    try:
        if sys.platform != "win32" and target.exists():  # there, the folder gives the permissions
            partial.chmod(stat.S_IMODE(target.stat().st_mode))
        yield file
        file.flush()
        os.fsync(file.fileno())
        file.close()
        if sys.platform == "win32":
            _replace_on_windows(target, partial)
        else:
            partial.replace(target)
    finally:
        with suppress(OSError):  # the same failure to write, a second time
            file.close()
        with suppress(OSError):
            partial.unlink()


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise OSError(f"{os.fspath(path)} is not a regular file; name a file to write")
    try:
        with replacing(target, target.with_name(temporary_name(".partial"))) as file:
            file.write(data)
    except OSError as error:  # it would name the temporary file
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
