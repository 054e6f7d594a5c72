"""How an importer says that a step cannot be compiled."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ortcy.errors import ModelError

# What an importer may run into when a step is not laid out as it expects.
_SURPRISES = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
TOO_CLOSE = "the step's own code compares or rounds a result here that is too close to call"


class NotFitted(ModelError):
    """No one can run this step, not even its library."""


class NeedsSample(ModelError):
    """The model does not show its training dtypes, so data without dtypes cannot be read."""


class NeedsPython(ModelError):
    """Only the step's own code gives its answer. The message is the reason."""

    def __init__(self, step: Any, reason: str) -> None:
        super().__init__(reason)
        self.step = step
        self.holders: list[Any] = []  # the steps that it lies within


class ImportAgain(Exception):
    """Traced code has shown the dtype of a column, which the import must know from its start."""


class NeedsDtypes(ImportAgain):
    """Traced code looks at dtypes that only the later steps can show."""


class OtherColumns(Exception):
    """A step that does not record its columns needs others than those that were guessed.

    Attributes:
        lacking, surplus: The names of some columns to add, and of some to remove.
        order: The order that some of them must have.
        shortfall: How many more columns a step needs that knows no names.
    """

    def __init__(
        self,
        lacking: Sequence[Any] = (),
        surplus: Sequence[Any] = (),
        order: Sequence[Any] = (),
        shortfall: int = 0,
    ) -> None:
        self.lacking, self.surplus, self.order, self.shortfall = lacking, surplus, order, shortfall


@contextmanager
def blaming(step: Any) -> Iterator[None]:
    """Lays whatever stops an import on this step, unless a step inside it is to blame."""
    try:
        yield
    except NotFitted:
        raise
    except NeedsPython as need:
        need.holders.append(step)
        raise
    except ModelError as error:
        raise NeedsPython(step, str(error)) from error
    except _SURPRISES as error:
        cause = f"{type(error).__name__}: {error!s:.200}"
        reason = f"its {type(step).__name__} is not laid out as ortcy expects ({cause})"
        raise NeedsPython(step, reason) from error
