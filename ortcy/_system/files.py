"""Writes a file whole or not at all."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


def temporary_name(suffix: str) -> str:
    return f".ortcy-{os.urandom(8).hex()}{suffix}"


@contextmanager
def replacing(target: Path, partial: Path) -> Iterator[BinaryIO]:
    """Yields the new file `partial`, which takes the place of `target` if the block ends well."""
    file = open(partial, "xb")  # noqa: SIM115
    try:
        if target.exists():
            partial.chmod(stat.S_IMODE(target.stat().st_mode))
        yield file
        file.flush()
        os.fsync(file.fileno())
        file.close()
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
