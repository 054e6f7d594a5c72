"""The trace that is in progress, and how it ends early."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NoReturn

from ortcy._importers.data import Data


class Untraceable(BaseException):
    """The code does something that ortcy cannot follow. No `except Exception` may swallow it."""


@dataclass
class Trace:
    """One run of the user's code.

    Attributes:
        data: The columns that the step reads.
        reason: Why the trace has ended. It stays, even if a library swallows the exception.
    """

    data: Data
    reason: str = ""


current: ContextVar[Trace] = ContextVar("trace")


def refuse(reason: str) -> NoReturn:
    """Ends the trace. `reason` continues the sentence "it ..."."""
    trace = current.get()
    trace.reason = trace.reason or reason
    raise Untraceable(reason)


def expect(holds: Any, reason: str) -> None:
    if not holds:
        refuse(reason)
