"""Writes a file whole or not at all."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ortcy._cli.terminal import UserError, about


def check_destination(path: str, inputs: Iterable[str | Path]) -> None:
    """Refuses, before the work is done, a place that must not or cannot be written."""
    with about(path):
        target = Path(os.path.realpath(path))
        if os.path.exists(path) and not os.path.isfile(path):
            raise UserError(f"{path}: it is not a regular file; name a file to write")
        if path.endswith(os.sep) or not target.parent.is_dir():
            raise UserError(f"{path}: its folder does not exist")
        if target.exists() and any(os.path.exists(p) and target.samefile(p) for p in inputs):
            raise UserError(f"{path}: it is an input, and would be lost; name another file")


@contextmanager
def whole_file(path: str) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block ends well."""
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".ortcy-{os.urandom(8).hex()}.partial")
    with about(path):
        file = open(partial, "xb")  # noqa: SIM115
    try:
        with about(path):
            if target.exists():
                partial.chmod(stat.S_IMODE(target.stat().st_mode))
        yield file
        with about(path):
            file.flush()
            os.fsync(file.fileno())
            file.close()
            partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
        with suppress(OSError):  # the same failure to write, a second time
            file.close()


def write_whole(path: str, data: bytes) -> None:
    with whole_file(path) as file, about(path):
        file.write(data)
