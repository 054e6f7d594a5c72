"""What the commands print, and how they fail."""

import importlib
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ortcy.errors import OrtError, RuntimeUnavailable
from ortcy.metadata import Dimension


class UserError(Exception):
    """A mistake that the user can mend. The message is all that they see of it."""


@dataclass(frozen=True)
class Outcome:
    """A command's result, as `--json` prints it and as people read it."""

    data: dict[str, Any]
    text: str
    passed: bool = True


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Turns what bad input raises into a UserError that names `subject`."""
    try:
        yield
    except (RuntimeUnavailable, BrokenPipeError):
        raise
    except OSError as error:
        raise UserError(f"{subject}: {error.strerror or error}") from None
    except MemoryError:
        raise UserError(f"{subject}: there is not enough memory") from None
    except (OrtError, ValueError) as error:
        message = str(error)
        raise UserError(message if f"{subject} " in message else f"{subject}: {message}") from None


def imported(package: str, user: str) -> Any:
    try:
        return importlib.import_module(package)
    except ImportError:
        raise UserError(f"{user} needs {package} here; install it with pip") from None


def in_flags(message: str) -> str:
    """A message of the library, with its advice put as the command line takes it."""
    message = message.replace(
        "pass convert a sample, a pandas frame", "give `ortcy convert --sample` a Parquet file"
    )
    message = message.replace("the argument `missing`", "--missing").replace(
        "`missing`", "--missing"
    )
    message = message.replace(
        "load it yourself and pass the object to ortcy.Predictor or ortcy.convert",
        "give it to `ortcy convert` or `ortcy serve` with --trust-pickle",
    )
    message = message.replace(
        "Load a skops file with skops.io.load and pass the object to ortcy.Predictor or "
        "ortcy.convert",
        "Give a trusted skops file to `ortcy convert` or `ortcy serve` with --trust-pickle",
    )
    message = message.replace("as `background`", "in --background")
    return message.replace("fix_known_errors=True", "--fix-known-errors")


def printable(text: str) -> str:
    """Escapes control characters, which a name in a model must not send to the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def tell(message: str) -> None:
    print("ortcy:", printable(" ".join(in_flags(message).split())), file=sys.stderr)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def shape_text(sizes: Sequence[Dimension]) -> str:
    """Such as `[N, ?, 3]`, or nothing for a shape without dimensions."""
    return f"[{', '.join('?' if size is None else str(size) for size in sizes)}]" if sizes else ""


def table(rows: Sequence[Sequence[str]], *, numbers: bool = False) -> str:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    align = str.rjust if numbers else str.ljust
    return "\n".join("  ".join(map(align, row, widths)).rstrip() for row in cells)


@contextmanager
def progress_bar() -> Iterator["ProgressBar"]:
    bar = ProgressBar()
    try:
        yield bar
    finally:
        bar.draw("")


class ProgressBar:
    """One line on stderr, if that is a terminal."""

    WIDTH = 30
    _drawn = 0  # how many characters the line has

    def show(self, share: float, label: str) -> None:
        filled = "#" * round(self.WIDTH * min(share, 1))
        self.draw(f"[{filled:<{self.WIDTH}}] {label}")

    def draw(self, line: str) -> None:
        if sys.stderr.isatty():
            # Spaces erase the last line, for the older consoles of Windows know no escape codes.
            print(f"\r{line:<{self._drawn}}\r", end="", file=sys.stderr, flush=True)
            self._drawn = len(line)
