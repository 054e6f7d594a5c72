"""Writes a file whole or not at all, and leaves no temporary file behind."""

import os
import signal
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, BinaryIO

from ortcy._cli.formats import STANDARD_STREAM
from ortcy._cli.terminal import UserError, about
from ortcy._system import ENDING_SIGNALS
from ortcy._system.files import replacing, temporary_name


def check_destination(path: str, inputs: Iterable[str | Path | int]) -> None:
    """Refuses, before the work is done, a place that must not or cannot be written.

    Each of `inputs` is a path, or the descriptor of a standard stream.
    """
    with about(path):
        target = Path(os.path.realpath(path))
        if os.path.exists(path) and not os.path.isfile(path):
            raise UserError(f"{path}: it is not a regular file; name a file to write")
        if path.endswith((os.sep, "/")) or not target.parent.is_dir():
            raise UserError(f"{path}: its folder does not exist")
        for source in filter(os.path.exists, inputs):
            if target.exists() and os.path.samefile(target, source):
                raise UserError(f"{path}: it is an input, and would be lost; name another file")
            if any(os.path.samefile(folder, source) for folder in target.parents):
                raise UserError(f"{path}: it would become part of {source}; name another folder")


@contextmanager
def _temporary_path(folder: Path, suffix: str) -> Iterator[Path]:
    """Yield a new name, whose file is removed at the end, or when a signal ends the process."""
    path = folder / temporary_name(suffix)

    def remove_and_end(number: int, _: object) -> None:
        try:
            path.unlink(missing_ok=True)
        except PermissionError:  # Windows removes no open file, so let the callers close it first
            raise SystemExit(128 + number) from None
        signal.signal(number, previous[number])
        signal.raise_signal(number)

    # Only the main thread may handle signals, and one that is ignored, as under nohup, stays so.
    signals = ENDING_SIGNALS if threading.current_thread() is threading.main_thread() else ()
    previous: dict[int, Any] = {
        n: signal.getsignal(n) for n in signals if signal.getsignal(n) != signal.SIG_IGN
    }
    try:
        for number in previous:
            signal.signal(number, remove_and_end)
        yield path
    finally:
        with suppress(OSError):  # as in a folder that cannot be written
            path.unlink()
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextmanager
def seekable_path(path: str) -> Iterator[str]:
    """A pipe is copied to disk, since Parquet is read from its end, and a fault is read twice."""
    if path != STANDARD_STREAM and (os.path.isfile(path) or os.path.isdir(path)):
        with nullcontext() if os.path.isdir(path) else open(path, "rb"):  # for Python's errors
            yield os.path.abspath(path)  # Arrow would expand a leading ~
        return
    with (
        nullcontext(sys.stdin.buffer) if path == STANDARD_STREAM else open(path, "rb") as stream,
        _temporary_path(Path(tempfile.gettempdir()), ".input") as copy,
    ):
        with open(copy, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            # One system call at a time, so that a signal is handled before the next one waits.
            while content := stream.read1(1 << 20):  # type: ignore[union-attr]
                file.write(content)
        yield str(copy)


@contextmanager
def whole_file(path: str) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block ends well."""
    target = Path(os.path.realpath(path))
    with _temporary_path(target.parent, ".partial") as partial, ExitStack() as stack:
        with about(path):
            file = stack.enter_context(replacing(target, partial))
        yield file
        with about(path):
            stack.close()


def write_whole(path: str, data: bytes) -> None:
    with whole_file(path) as file, about(path):
        file.write(data)
