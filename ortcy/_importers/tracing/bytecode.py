"""Reads from a function's bytecode where its branches lead, and where a result goes."""

import dis
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import pairwise, takewhile
from types import CodeType, FrameType

_RAISES = ("RAISE_VARARGS", "RERAISE")
_LEAVES = ("RETURN_VALUE", "RETURN_CONST", "YIELD_VALUE", "YIELD_FROM")
_ALWAYS_JUMPS = ("JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_ABSOLUTE")
_CALLS = ("CALL", "CALL_KW", "CALL_FUNCTION", "CALL_FUNCTION_KW", "CALL_METHOD")
_REPORTS = {"warn", "warning", "error", "critical", "print"}
_LOGS = {"debug", "info"}
_CHANGES = "add append extend insert update setdefault pop remove discard clear fit partial_fit"
_SETS_ITEM = ("STORE_SUBSCR", "DELETE_SUBSCR", "DUP_TOP_TWO", "COPY")
_HARMLESS = ("len", "int", "float", "sum", "mean", "isna", "isnull")
# The first take nothing from the stack. The others leave one result in place of what they take.
_PUSHES = ("LOAD_CONST", "LOAD_FAST", "LOAD_DEREF", "LOAD_GLOBAL", "LOAD_SMALL_INT", "PUSH_NULL")
_JOINS = ("BUILD_", "FORMAT_", "CONVERT_VALUE", "BINARY_ADD", "BINARY_MODULO")
_COMPUTES = ("BINARY_", "UNARY_", "COMPARE_OP", "LOAD_ATTR", "LOAD_METHOD", "KW_NAMES")
LOADS_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD")


def all_instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Yields the instructions of a function, and of the functions within it."""
    yield from listing_of(code).steps
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from all_instructions(inner)


def _reached(starts: list[int], neighbors: Callable[[int], list[int]]) -> set[int]:
    reached, waiting = set(starts), list(starts)
    while waiting:
        new = set(neighbors(waiting.pop())) - reached
        reached |= new
        waiting += new
    return reached


def only_objects(branch: list[dis.Instruction]) -> bool:
    """Whether a branch has no statements but messages and `raise`."""
    names = [x.argval for x in branch if x.opname in (*LOADS_ATTRIBUTE, "LOAD_GLOBAL")]
    reports = sum(name in _REPORTS | _LOGS for name in names)
    stores = {x.opname for x in branch if x.opname.startswith(("STORE_", "DELETE_"))}
    # A variable could tell later code that the branch was taken.
    stores -= {"STORE_FAST"} if branch and branch[-1].opname in _RAISES else set()
    return not stores and sum(x.opname == "POP_TOP" for x in branch) <= reports


def changes_state(branch: list[dis.Instruction]) -> bool:
    """Whether a branch sets an attribute, changes one, or may call a private method that does."""
    for index, step in enumerate(branch):
        if step.opname == "STORE_ATTR":
            return True
        if step.opname not in LOADS_ATTRIBUTE or step.argval == "loc":
            continue
        is_private = step.argval.startswith("_") and not step.argval.endswith("_")
        changes = any(x.argval in _CHANGES.split() for x in branch[index + 1 : index + 2])
        sets_item = any(x.opname in _SETS_ITEM for x in branch[index + 2 : index + 3])
        if is_private or changes or sets_item:
            return True
    return False


class Listing:
    """The instructions of one function, without those that only prepare the next.

    Attributes:
        failing: The indices of the instructions from which every way ends in an exception.
    """

    def __init__(self, code: CodeType) -> None:
        self.steps: list[dis.Instruction] = []
        self._starts = [0]
        for step, following in pairwise([*dis.get_instructions(code), None]):
            assert step is not None
            if step.opname not in ("EXTENDED_ARG", "PRECALL"):
                self.steps.append(step)
                self._starts += [following.offset] if following else []
        self.failing = set(range(len(self.steps))) - self._returning()

    def _target(self, index: int) -> int:
        return bisect_left(self._starts, self.steps[index].argval)

    def _jumps(self, index: int) -> bool:
        return self.steps[index].opcode in (*dis.hasjrel, *dis.hasjabs)

    def _next(self, index: int) -> list[int]:
        ends = self.steps[index].opname.startswith(_RAISES + _LEAVES + _ALWAYS_JUMPS)
        following = [] if ends or index + 1 == len(self.steps) else [index + 1]
        return [*following, self._target(index)] if self._jumps(index) else following

    def _returning(self) -> set[int]:
        earlier: dict[int, list[int]] = {}
        for index in range(len(self.steps)):
            for following in self._next(index):
                earlier.setdefault(following, []).append(index)
        ends = [index for index, step in enumerate(self.steps) if step.opname in _LEAVES]
        return _reached(ends, lambda index: earlier.get(index, []))

    def index_in(self, frame: FrameType) -> int:
        """Returns the index of the instruction that a frame is running."""
        return bisect_right(self._starts, frame.f_lasti) - 1

    @property
    def swallows_errors(self) -> bool:
        """Whether it may go on after an exception. Only harmless `with` blocks are in reach."""
        handlers = [
            self._target(index) if step.opname == "SETUP_FINALLY" else index
            for index, (step, following) in enumerate(pairwise(self.steps))
            if step.opname in ("SETUP_FINALLY", "PUSH_EXC_INFO")
            and following.opname != "WITH_EXCEPT_START"
        ]
        return not self.failing.issuperset(handlers)

    def branch(self, index: int, truth: bool) -> int | None:
        """Returns where the code goes on, if the test at `index` has this result."""
        for test in range(index, min(index + 2, len(self.steps))):
            name = self.steps[test].opname
            if name.startswith("POP_JUMP") and name.endswith(("TRUE", "FALSE")):
                return self._target(test) if name.endswith("TRUE") == truth else test + 1
            if name not in ("TO_BOOL", "COMPARE_OP"):  # which takes the truth too, from 3.13 on
                break
        return None

    def _after_jumps(self, index: int) -> int:
        for _ in range(4):
            if self.steps[index].opname in _ALWAYS_JUMPS:
                index = self._target(index)
        return index

    def lone_log(self, index: int, usual: int) -> int | None:
        """Returns the call, if the branch at `index` is only `x.debug(...)` or `x.info(...)`."""
        start = self._after_jumps(index)
        body = list(takewhile(lambda step: step.opname != "POP_TOP", self.steps[start:]))
        end = start + len(body)
        allowed = (*_PUSHES, *_JOINS, *_COMPUTES, *_CALLS)
        if not all(step.opname.startswith(allowed) for step in body) or len(body) < 3:
            return None
        # Any other call among its arguments might have an effect.
        names = [x.argval for x in body if x.opname in (*LOADS_ATTRIBUTE, "LOAD_GLOBAL")]
        calls, known = sum(x.opname in _CALLS for x in body), sum(x in _HARMLESS for x in names)
        is_log = _LOGS & set(names) and body[-1].opname in _CALLS and calls == known + 1
        return (
            end - 1 if is_log and self._after_jumps(end + 1) == self._after_jumps(usual) else None
        )

    def reports(self, index: int, usual: int) -> bool:
        """Whether the branch at `index` warns before it joins the one at `usual`."""
        start = self._after_jumps(index)
        for step in self.steps[start : usual if usual > start else None]:
            if step.opname in (*LOADS_ATTRIBUTE, "LOAD_GLOBAL") and step.argval in _REPORTS:
                return True
            if "JUMP" in step.opname or step.opname in _LEAVES:
                break
        return False

    def detour(self, test: int, index: int, usual: int) -> list[dis.Instruction]:
        """Returns the instructions that only the branch at `index` leads to."""
        ours, theirs = (
            _reached([start], lambda x: [] if x == test else self._next(x))
            for start in (index, usual)
        )
        return [self.steps[x] for x in sorted(ours - theirs)]

    def receiver(self, index: int) -> int | None:
        """Returns the call that takes the result at `index`, if it only goes into a text."""
        above = 0  # how many values lie on that result
        for position, step in enumerate(self.steps[index + 1 :], index + 1):
            name, before = step.opname, above
            if name in ("CALL", "CALL_KW"):  # Python 3.11 counts the arguments with PRECALL
                above -= (step.arg or 0) + 1 + (name == "CALL_KW")
            else:
                above += dis.stack_effect(step.opcode, step.arg)
            if name in _CALLS:
                if above <= 0:
                    return position
            elif name.startswith(_JOINS) or (name == "BINARY_OP" and step.argrepr in ("+", "%")):
                above = max(above, 0)
            elif not name.startswith((*_PUSHES, "KW_NAMES")) and not (
                name.startswith(_COMPUTES) and min(before, above) > 0
            ):
                break
        return None


listing_of = lru_cache(256)(Listing)


def running(frame: FrameType, ahead: int = 0) -> dis.Instruction:
    """Returns the instruction that a frame is running, or one of the next."""
    listing = listing_of(frame.f_code)
    return listing.steps[min(listing.index_in(frame) + ahead, len(listing.steps) - 1)]


def is_failing(frame: FrameType) -> bool:
    """Whether the frame is on its way to an exception."""
    listing = listing_of(frame.f_code)
    return listing.index_in(frame) in listing.failing
