"""What a trace knows about computed numbers that may be integers: their dtype and their range."""

from collections.abc import Sequence

from ortcy._importers.tracing.columns import Column
from ortcy._importers.tracing.trace import current

_CLOSED = ("add", "subtract", "multiply", "absolute", "floor_divide", "remainder", "round", "clip")


def noted(name: str, result: Column, operands: Sequence[Column]) -> Column:
    """Notes it, if the result of an operation holds integers just when some columns do."""
    # A division of integers by 0 makes floats of the whole batch.
    may_fail = name in ("floor_divide", "remainder") and not operands[1].scalar
    if not result.may_be_integer or name not in _CLOSED or may_fail:
        return result
    known, sources = current.get().integer_sources, list[Column]()
    for x in operands:
        if x.is_date_part or (x.value is None and x.data.is_raw and x.may_be_integer):
            sources.append(x)
        elif x.value in known:
            sources += known[x.value]
        elif x.kind not in "iu":
            return result
    known[result.value] = sources
    return result


def range_of(column: Column) -> range | None:
    """Returns all values but NaN that a part of dates may have."""
    return current.get().ranges.get(column.value) if column.is_date_part else None
