"""Tells a value that cannot be read from the other things that go wrong while reading one."""

from ortcy.errors import InputError, OrtError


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
