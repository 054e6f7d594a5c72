"""The trace that is in progress, and how it ends early."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NoReturn

from ortcy._importers.data import Data
from ortcy._ir.value import Value


class Untraceable(BaseException):
    """The code does something that ortcy cannot follow. No `except Exception` may swallow it."""


class Intermediate:
    """A result that is no table, such as that of `.str`. The code may use its public members."""

    reason = "uses an intermediate result in an unusual way"


@dataclass
class Trace:
    """One run of the user's code.

    Attributes:
        data: The columns that the step reads, and then those that its estimators have given it.
        scope: What the code may see.
        reason: Why the trace has ended. It stays, even if a library swallows the exception.
        examples: By a column's index, some values that it holds in the probe.
        assumed: The indices of the user's columns whose dtype nothing has shown.
        typed: Those of them that were taken for numbers when the code looked at their dtypes.
        calls: Yields what the step's estimators got and gave when the real code ran on the probe.
        gives_labels: Whether the result is a class, which may fall either way on a tie.
        scores: The results of the step's estimators, which agree only to rounding.
        branching: While a function of single values is followed, what decides its branches.
        looks_up_stand_ins: Whether the dicts that are admitted now take stand-ins, and are slower.
        spelled: For the text of one of the user's columns of integers, that column.
        catches_warnings: Whether the code is within `warnings.catch_warnings`.
        messages: For each summary that is being written into a message, the call that must be a
            logger's, and the reason to give if it is not.
        has_verdicts: Whether the code has been given a stand-in for a truth about the batch.
        tests_identity: Whether it has `is True` or `is False`, which no stand-in would notice.
        attributes: The step's attributes that the code has read, by the step's id and the name.
        stored: The names of those that it sets, perhaps in a branch that was not taken.
        may_learn: Whether a branch for bad data may change the step when the library runs it.
        intervals: For a number that agrees only to rounding, a function that gives its bounds.
        decided: Such numbers, once a check has shown that they may be rounded.
        variances: Those of long rows. If all values are equal, the order decides whether it is 0.
        integer_sources: For a number that is an integer just if some columns are, those columns.
        batch_checks: The checks that must hold in all rows, for one row decides pandas' dtype.
        ranges: For a part of dates, the integers that it may hold.
    """

    data: Data
    scope: Any = None
    reason: str = ""
    examples: Any = None
    assumed: set[int] = field(default_factory=set)
    typed: set[int] = field(default_factory=set)
    calls: Any = None
    gives_labels: bool = False
    scores: set[Value] = field(default_factory=set)
    branching: Any = None
    looks_up_stand_ins: bool = False
    spelled: dict[Value, Any] = field(default_factory=dict)
    catches_warnings: bool = False
    messages: dict[Any, tuple[Any, str]] = field(default_factory=dict)
    has_verdicts: bool = False
    tests_identity: bool = False
    attributes: dict[tuple[int, str], Any] = field(default_factory=dict)
    stored: set[str] = field(default_factory=set)
    may_learn: bool = False
    intervals: dict[Any, Any] = field(default_factory=dict)
    batch_checks: set[Value] = field(default_factory=set)
    ranges: dict[Any, range] = field(default_factory=dict)
    decided: set[Value] = field(default_factory=set)
    variances: set[Value] = field(default_factory=set)
    integer_sources: dict[Any, list[Any]] = field(default_factory=dict)


current: ContextVar[Trace] = ContextVar("trace")


def refuse(reason: str) -> NoReturn:
    """Ends the trace. `reason` continues the sentence "it ..."."""
    trace = current.get()
    trace.reason = trace.reason or reason
    raise Untraceable(reason)


def expect(holds: Any, reason: str) -> None:
    if not holds:
        refuse(reason)


def require_in_batch(data: Data, holds: Value, reason: str) -> None:
    """Refuses a row even if the code leaves it out, for it changes the dtype of the others."""
    data.require(holds, reason)
    current.get().batch_checks.add(data.inputs.checks[-1])


def waive_checks(first: int, is_left_out: Value) -> None:
    """Lets the checks from number `first` on pass the rows that the code leaves out."""
    trace = current.get()
    for check in trace.data.inputs.checks[first:]:
        if check not in trace.batch_checks:
            check.arguments = (check.arguments[0] | is_left_out,)
