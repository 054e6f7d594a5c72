"""Reads a function's bytecode, and ends the trace at a statement that may have an effect."""

import sys
from functools import cache
from types import CodeType
from typing import Any

import numpy as np

from ortcy._importers.tracing import arrays, frames, members, namespaces
from ortcy._importers.tracing.bytecode import LOADS_ATTRIBUTE, listing_of
from ortcy._importers.tracing.trace import current, expect, refuse

_STATEMENTS = dict.fromkeys(("STORE_GLOBAL", "DELETE_GLOBAL"), "changes a global variable")
_STATEMENTS |= dict.fromkeys(("MATCH_CLASS", "MATCH_SEQUENCE", "MATCH_MAPPING"), "has `match`")
_STATEMENTS |= {"DELETE_ATTR": "deletes an attribute", "LOAD_BUILD_CLASS": "defines a class"}
_CLOCKS = {"now", "today", "utcnow", "astimezone", "timestamp", "fromtimestamp"}
# The code may hold real arrays and frames, as constants. These are all that it may ask of them.
_PURE = "columns index values shape ndim size loc iloc items keys get tolist to_list to_dict name "
_PURE += "append count difference intersection union unique str dt cat dtype dtypes format sort T "
_PURE += "get_loc remove update pipe at set_index empty head tail iat item iterrows itertuples "
_PURE += "sort_values sort_index argsort nunique value_counts dropna drop_duplicates duplicated "
_PURE += "quantile squeeze transpose is_unique has_duplicates get_indexer symmetric_difference "
_PURE += "nlargest nsmallest to_series to_period partition"
_TITLES = ("__name__", "__qualname__")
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


def expect_no_clock(value: Any) -> None:
    """numpy and pandas read the clock for these texts, wherever they expect a date."""
    if isinstance(value, str) and value.lower() in ("now", "today"):
        refuse(f"has the text {value!r}, which may stand for the clock")


def expect_no_effects(
    code: CodeType, outer: frozenset[str], owner: str, has_real_values: bool
) -> None:
    """Refuses statements with effects. `outer` names the closure, and `owner` the step."""
    loaded, listing = None, listing_of(code)
    doubtful = frozenset() if has_real_values else _doubtful_names(sys.modules.get("pandas"))
    expect(has_real_values or not listing.swallows_errors, "has `try`")
    for index, instruction in enumerate(listing.steps):
        op, name = instruction.opname, instruction.argval
        if op in _STATEMENTS:
            refuse(_STATEMENTS[op])
        if op == "LOAD_CONST":
            expect_no_clock(name)
        if op == "IS_OP" and not has_real_values:
            subject, other = listing.steps[index - 2], listing.steps[index - 1]
            is_setting = subject.opname == "LOAD_ATTR" and subject.argval != "empty"
            current.get().tests_identity |= type(other.argval) is bool and not is_setting
        if op in ("STORE_DEREF", "DELETE_DEREF"):
            expect(name not in outer, f"changes the outer variable `{name}`")
        if op == "STORE_ATTR":
            # A local variable that is not the step holds a stand-in, as in `X.age = ...`.
            is_local = loaded not in (None, owner, *outer) and not has_real_values
            is_column = is_local and not name.startswith("_") and name not in doubtful
            is_own = loaded == owner and not has_real_values  # whose view looks at the value
            expect(name == "columns" or is_column or is_own, f"sets the attribute `{name}`")
            current.get().stored |= {name} if is_own else set()
        # What leads only to an exception gives no answer.
        if op in LOADS_ATTRIBUTE and (has_real_values or index not in listing.failing):
            is_doubtful = name.startswith("_") or name in doubtful or name in _CLOCKS
            is_class_name = name == "__class__" and listing.steps[index + 1].argval == "__name__"
            is_own = loaded == owner and (is_class_name or not name.startswith("__"))
            # A logger's `info` takes a message, unlike that of a frame.
            is_log = name == "info" and listing.steps[index + 1].opname.startswith("LOAD_")
            # Any other real object would quietly differ from a stand-in.
            compares_names = name == "equals" and listing.steps[index - 1].argval == "columns"
            is_harmless = is_own or is_log or compares_names or name in _TITLES
            expect(not is_doubtful or is_harmless, f"uses `{name}`")
        is_load = "LOAD_FAST" in op or op == "LOAD_DEREF"
        loaded = (name[-1] if isinstance(name, tuple) else name) if is_load else None
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            expect_no_effects(inner, outer & set(inner.co_freevars), owner, has_real_values)
