"""Texts that a function of a row makes of its values, with f-strings, `format` and `join`.

An f-string needs real texts, so each value gives a token. The bytecode must show that the function
returns the result at once, for any other code would take the tokens for the values.
"""

import dis
from collections.abc import Iterable, Sequence
from functools import partial, reduce
from itertools import pairwise
from string import Formatter
from types import CodeType, FrameType
from typing import Any

from ortcy._importers.tracing import columns as scalar
from ortcy._importers.tracing import texts
from ortcy._importers.tracing.cached import Operation
from ortcy._importers.tracing.columns import Column
from ortcy._importers.tracing.stand_ins import call, holds_stand_in
from ortcy._importers.tracing.tables import Table
from ortcy._importers.tracing.trace import current, expect
from ortcy._ir.ops import FLOAT64, INT64

_TOKEN = "\0ortcy's value\0"
_FORMATS = ("FORMAT_VALUE", "FORMAT_SIMPLE", "FORMAT_WITH_SPEC")
# The first take nothing from the stack. The others leave a result in place of what they take.
_PUSHES = ("LOAD_CONST", "LOAD_FAST", "LOAD_DEREF", "LOAD_GLOBAL", "LOAD_SMALL_INT", "EXTENDED_ARG")
_COMPUTES = ("LOAD_ATTR", "LOAD_METHOD", "BINARY_", "BUILD_SLICE", "PRECALL", "CALL", "PUSH_NULL")


def _is_returned(frame: FrameType) -> bool:
    """Whether the text that this frame is formatting only goes into the f-string it returns."""
    steps = [x for x in dis.get_instructions(frame.f_code) if x.offset >= frame.f_lasti]
    if not steps or steps[0].offset != frame.f_lasti or steps[0].opname not in _FORMATS:
        return False
    above, target = 0, 0  # how many values lie on that text, and where a jump has led
    for step in steps[1:]:
        if step.offset < target:
            continue
        if step.opname == "RETURN_VALUE":
            return above == 0
        if step.opname == "JUMP_FORWARD":
            target = step.argval
            continue
        before, above = above, above + dis.stack_effect(step.opcode, step.arg)
        stays_above = step.opname.startswith(_COMPUTES + _FORMATS) and min(before, above) > 0
        if step.opname == "BUILD_STRING":
            above = max(above, 0)
        elif not (stays_above or step.opname.startswith(_PUSHES)):
            return False
    return False


def _expect_own_type(column: Column) -> None:
    """pandas makes floats of the integers in a row, unless the row also has text."""
    row = current.get().branching.row
    witness = next((x for x in row.columns if x.holds_text and x.kind == "T"), None)
    if witness is None:
        column.assume(scalar.text_dtype())
    expect(witness is not None, "spells a number of a row that has no text")
    assert witness is not None
    # A text that is missing from all records would be a column of floats.
    witness.data.leave_to_library_unless(~scalar.is_missing(witness).truths())


def spelled(column: Column, spec: str = "") -> Column:
    """Does what `format` does to a value of a row."""
    branching, dtype = current.get().branching, scalar.text_dtype()
    expect(branching.row, "spells a single value")
    expect(column.kind in "bifT", f"spells a value of {column.dtype}")
    if not column.holds_text:
        # A computed number may be an integer in one row and a float in the next.
        expect(column in branching.originals, "spells a number that it has computed")
        column = branching.originals[column]
        _expect_own_type(column)
        expect(column.dtype in (INT64, FLOAT64) or not spec, f"formats a value of {column.dtype}")
    if not spec:
        return texts.spelled(column, dtype, "nan")
    expect(not spec.endswith("n"), "formats a number for the locale")
    operations = [*texts.own_values(column), Operation(lambda x: format(x, spec))]
    return texts.applied(column, operations, "T", dtype)


def joined(pieces: Iterable[Column | str]) -> Column:
    columns = [scalar.repeated(x) if isinstance(x, str) else x for x in pieces if x != ""]
    return reduce(partial(texts.joined, dtype=scalar.text_dtype()), columns)


def expect_text(column: Column) -> Column:
    """Refuses the rows in which Python would raise, for a missing text is a float or None."""
    if column.is_assumed:
        column.assume(scalar.text_dtype())
    expect(column.holds_text, f"takes a value of {column.dtype} for text")
    is_there = ~scalar.is_missing(column).truths()
    column.data.require(is_there, "the step's own code needs a text here")
    return column


def with_separator(separator: str, columns: Sequence[Column]) -> Column:
    """Does what `str.join` does."""
    return joined([x for column in columns for x in (separator, expect_text(column))][1:])


def token(column: Column, spec: str, frame: FrameType) -> str:
    """Returns what stands for a value in the f-string that `frame` is making."""
    branching = current.get().branching
    is_result = frame.f_back is branching.caller and _is_returned(frame)
    expect(is_result, "formats a value, and does more with the text than return it")
    branching.tokens.append(spelled(column, spec))
    return _TOKEN


def from_tokens(text: str, columns: Sequence[Column]) -> Column:
    first, *others = text.split(_TOKEN)
    return joined([first, *(x for pair in zip(columns, others, strict=True) for x in pair)])


def _formatted(template: str, /, *arguments: Any, **options: Any) -> Table:
    by_field = options | {str(index): x for index, x in enumerate(arguments)}
    pieces: list[Column | str] = []
    parsed, following = list(Formatter().parse(template)), iter(arguments)
    fields = [field for _, field, _, _ in parsed if field is not None]
    expect(all(fields) or not any(fields), "names only some fields of a format")
    for literal, field, spec, conversion in parsed:
        pieces.append(literal)
        if field is None or spec is None:
            continue
        is_plain = (not field or field in by_field) and not conversion and "{" not in spec
        expect(is_plain, "has an unusual field in a format")
        x = by_field[field] if field else next(following)
        expect(isinstance(x, Table | str | int | float), f"formats a {type(x).__name__}")
        pieces.append(spelled(x.columns[0], spec) if isinstance(x, Table) else format(x, spec))
    return Table([joined(pieces)], 1, [None])


def _join(separator: str, parts: Sequence[Any]) -> Table:
    expect(type(parts) in (list, tuple), "joins something other than a list of texts")
    columns = [x.columns[0] if isinstance(x, Table) else scalar.repeated(x) for x in parts]
    return Table([with_separator(separator, columns)], 1, [None])


class _Template(str):
    """Stands for a constant text, whose `format` and `join` may be given a row's values."""

    def format(self, /, *arguments: Any, **options: Any) -> Any:
        if holds_stand_in([arguments, options]):
            return call(_formatted, str(self), *arguments, **options)
        return super().format(*arguments, **options)

    def join(self, parts: Any, /) -> Any:
        parts = list(parts)
        return call(_join, str(self), parts) if holds_stand_in(parts) else super().join(parts)


def with_templates(code: CodeType) -> CodeType:
    """Returns the same code, with a `_Template` for each text whose `format` or `join` it calls."""
    constants = list(code.co_consts)
    for load, use in pairwise(dis.get_instructions(code)):
        is_text = load.opname == "LOAD_CONST" and type(load.argval) is str
        if (
            is_text
            and use.opname in ("LOAD_ATTR", "LOAD_METHOD")
            and use.argval in ("format", "join")
        ):
            constants[load.arg or 0] = _Template(load.argval)
    return code.replace(co_consts=tuple(constants))
