"""Reads a function's bytecode, and ends the trace at a statement that may have an effect."""

import dis
import sys
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from types import CodeType
from typing import Any

import numpy as np

from ortcy._importers.tracing import arrays, frames, members, namespaces
from ortcy._importers.tracing.trace import expect, refuse

_STATEMENTS = dict.fromkeys(("STORE_GLOBAL", "DELETE_GLOBAL"), "changes a global variable")
_STATEMENTS |= dict.fromkeys(("MATCH_CLASS", "MATCH_SEQUENCE", "MATCH_MAPPING"), "has `match`")
_STATEMENTS |= {"DELETE_ATTR": "deletes an attribute", "LOAD_BUILD_CLASS": "defines a class"}
_CLOCKS = {"now", "today", "utcnow", "astimezone", "timestamp", "fromtimestamp"}
# The code may hold real arrays and frames, as constants. These are all that it may ask of them.
_PURE = "columns index values shape ndim size loc iloc items keys get tolist to_list to_dict name "
_PURE += "append count difference intersection union unique str dt cat dtype dtypes format sort T "
_PURE += "get_loc remove update pipe at to_period partition"
_PURE_NAMES = {
    *_PURE.split(),
    *arrays.METHODS,
    *frames.METHODS,
    *namespaces.NAMES,
    *members.METHODS,
}


@cache
def _doubtful_names(pandas: Any) -> frozenset[str]:
    kinds = [np.ndarray, *([pandas.DataFrame, pandas.Series, pandas.Index] if pandas else [])]
    names = {name for kind in kinds for name in dir(kind)} | {"gi_frame", "mro"}
    ufuncs = {name for name, x in vars(np).items() if isinstance(x, np.ufunc)}
    return frozenset(names - _PURE_NAMES - ufuncs)


def all_instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Yields the instructions of a function, and of the functions within it."""
    yield from (x for x in dis.get_instructions(code) if x.opname != "EXTENDED_ARG")
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from all_instructions(inner)


def has_try(code: CodeType) -> bool:
    """Whether it has `try`. A `with` has a handler too, but only harmless ones are in reach."""
    names = [instruction.opname for instruction in dis.get_instructions(code)]
    handlers = (b for a, b in pairwise(names) if a == "PUSH_EXC_INFO")
    return "SETUP_FINALLY" in names or any(name != "WITH_EXCEPT_START" for name in handlers)


def expect_no_clock(value: Any) -> None:
    """numpy and pandas read the clock for these texts, wherever they expect a date."""
    if isinstance(value, str) and value.lower() in ("now", "today"):
        refuse(f"has the text {value!r}, which may stand for the clock")


def expect_no_effects(
    code: CodeType, outer: frozenset[str], owner: str, has_real_values: bool
) -> None:
    """Refuses statements with effects. `outer` names the closure, and `owner` the step."""
    loaded = None
    doubtful = frozenset() if has_real_values else _doubtful_names(sys.modules.get("pandas"))
    expect(has_real_values or not has_try(code), "has `try`")
    for instruction in dis.get_instructions(code):
        op, name = instruction.opname, instruction.argval
        if op in _STATEMENTS:
            refuse(_STATEMENTS[op])
        if op == "LOAD_CONST":
            expect_no_clock(name)
        if op in ("STORE_DEREF", "DELETE_DEREF"):
            expect(name not in outer, f"changes the outer variable `{name}`")
        if op == "STORE_ATTR":
            # A local variable that is not the step holds a stand-in, as in `X.age = ...`.
            is_local = loaded not in (None, owner, *outer) and not has_real_values
            is_column = is_local and not name.startswith("_") and name not in doubtful
            expect(name == "columns" or is_column, f"sets the attribute `{name}`")
        if op in ("LOAD_ATTR", "LOAD_METHOD"):
            is_doubtful = name.startswith("_") or name in doubtful or name in _CLOCKS
            is_allowed = not is_doubtful or (loaded == owner and not name.startswith("__"))
            expect(is_allowed, f"uses `{name}`")
        is_load = "LOAD_FAST" in op or op == "LOAD_DEREF"
        loaded = (name[-1] if isinstance(name, tuple) else name) if is_load else None
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            expect_no_effects(inner, outer & set(inner.co_freevars), owner, has_real_values)
