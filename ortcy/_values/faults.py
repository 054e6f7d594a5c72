"""Tells a value that cannot be read from the other things that go wrong while reading one."""

from typing import Any

from ortcy.errors import InputError, OrtError


class BadValue(ValueError):
    """One value of an array cannot be converted.

    Attributes:
        reason: A phrase about the value, which does not say where it is.
        index: Its index in the array, or () if that is not known.
        column: The name of its column, if the array was a frame.
    """

    def __init__(
        self, reason: str, index: tuple[int, ...] = (), message: str = "", column: Any = None
    ) -> None:
        super().__init__(message or reason)
        self.reason, self.index, self.column = reason, index, column


def input_error(subject: str, error: BaseException) -> BaseException:
    """What to raise for `error`, which any library may have raised while `subject` was read."""
    kind = type(error).__name__
    is_failure = isinstance(error, Exception) or kind == "PanicException"  # as polars panics
    if not is_failure or isinstance(error, MemoryError | OrtError):
        return error
    if isinstance(error, ValueError):
        refusal = InputError(f"{subject}: {error}")
        refusal.__suppress_context__ = True
    else:
        refusal = InputError(f"{subject}: reading it raised {kind}: {error}")
        refusal.__cause__ = error
    return refusal
