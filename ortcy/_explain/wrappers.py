"""Divides a program into its members, and a head that turns their scores into one of its outputs.

A member is a forest or a product that some importer has described. Nothing here knows the class of
a wrapper, so voting, stacking, calibration, links and a user's traced blend are all alike.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._explain.flow import Flow
from ortcy._ir.explained import Explained, unexplained
from ortcy._ir.ops import BOOL, FLOAT32, FLOAT64, INT64
from ortcy._ir.value import Value, constant, in_order

_LINEAR = ("add", "subtract", "negative", "cast", "take", "concat", "sum", "cumsum", "product")
_DISCRETE = ("argmax", "argsort", "forest", "measure", "couple", "one_hot", "encode", "hash")


@dataclass(frozen=True, eq=False)
class Division:
    """One output of a program, as a head over members.

    Attributes:
        members: The members that the output reads.
        scores: The head's one input, which holds the members' results side by side.
        head: The output, as a function of `scores` in float64.
        is_affine: Whether that function is a weighted sum and a constant.
    """

    members: dict[Value, Explained]
    scores: Value
    head: Value
    is_affine: bool


def _stacked_columns(flow: Flow, x: Value, columns: Array, subject: str) -> Array:
    """Return those of some columns that hold other members' answers, and not the user's data."""
    kinds = {source.op == "input" for source in flow.sources(x, columns)}
    if len(kinds) < 2:
        return columns if False in kinds else columns[:0]
    if len(columns) == 1:
        raise unexplained(subject, "one of its features mixes an estimator's answer with a column")
    return np.concatenate(
        [_stacked_columns(flow, x, y, subject) for y in np.array_split(columns, 2)]
    )


def _unstacked(members: dict[Value, Explained], subject: str) -> Flow:
    """Move each linear model over other members into the head, except for what passes through."""
    whole, stops, stand_ins = Flow(members), dict(members), {}
    for value, member in members.items():
        (x,) = value.arguments
        if value.op != "product":
            if (sources := whole.sources(x)) and all(source in members for source in sources):
                del stops[value]  # it would be explained by nothing that the user knows
            continue
        if not len(stacked := _stacked_columns(whole, x, np.arange(x.width), subject)):
            continue
        weights, passed = value.attributes["weights"], np.setdiff1d(np.arange(x.width), stacked)
        del stops[value]
        if len(passed):
            rest = x[:, passed] @ weights[passed]
            stops[rest] = replace(member, players=passed.tolist())
            stand_ins[value] = x[:, stacked] @ weights[stacked] + rest
    return Flow(stops, stand_ins)


def _is_nan(x: Value) -> bool:
    is_real = x.op == "constant" and x.dtype.kind == "f"
    return is_real and bool(np.isnan(x.attributes["values"]).all())


def _guarded(value: Value) -> Value | None:
    """Return the real answer behind a choice that only gives NaN for rows without one."""
    branches = value.arguments[1:] if value.op == "where" else ()
    reals = [x for x in branches if not _is_nan(x)]
    return reals[0] if len(reals) == 1 and reals[0].width == value.width else None


def _in_doubles(value: Value, arguments: list[Value]) -> Value:
    def widened(attribute: Any) -> Any:
        if isinstance(attribute, np.dtype):
            return FLOAT64 if attribute == FLOAT32 else attribute
        is_narrow = isinstance(attribute, np.ndarray) and attribute.dtype == FLOAT32
        return attribute.astype(FLOAT64) if is_narrow else attribute

    attributes = {name: widened(attribute) for name, attribute in value.attributes.items()}
    result = Value(value.op, *arguments, **attributes)
    return result.astype(FLOAT64) if result.dtype == FLOAT32 else result


def _jumps(value: Value) -> bool:
    is_counted = value.op == "cast" and (value.arguments[0].dtype == BOOL or value.dtype == INT64)
    return is_counted or value.op in _DISCRETE


def divide(output: Value, members: dict[Value, Explained], subject: str) -> Division:
    """Raise ModelError about `subject` unless the output follows from members' scores alone."""
    flow = _unstacked(members, subject)
    for value in in_order([output], flow.arguments):
        if (answer := _guarded(value)) is not None:
            flow.stand_ins[value] = answer
    sources = flow.sources(output)
    if not sources or any(source.op == "input" for source in sources):
        raise unexplained(subject)
    stops: Any = flow.stops
    read = {value: member for value, member in stops.items() if value in sources}
    width = sum(value.width for value in read)
    scores = Value("input", name="ortcy/scores", dtype=FLOAT64, width=width)
    starts = np.cumsum([0, *(value.width for value in read)]).tolist()
    new = {x: scores[:, start : start + x.width] for x, start in zip(read, starts, strict=False)}
    varying, is_affine = set(read), True
    unread: set[Value] = set()

    def converted(value: Value) -> Value:
        if value not in unread:
            return new[value]
        # The output takes none of its columns.
        return constant(np.zeros(value.width), FLOAT64 if value.dtype == FLOAT32 else value.dtype)

    for value in in_order([output], flow.arguments):
        arguments = flow.arguments(value)
        varies = [x in varying for x in arguments]
        if value in read or value.op == "switch":
            continue
        if not any(varies) and (value.op == "input" or value in stops or unread & set(arguments)):
            unread.add(value)
            continue
        varying.update([value] * any(varies))
        if flow.stand_in(value) is not None:
            new[value] = converted(arguments[0])
            continue
        if any(varies) and _jumps(value):
            raise unexplained(subject, "it chooses or counts among its members' answers")
        new[value] = _in_doubles(value, list(map(converted, arguments)))
        is_scaled = (value.op, varies) == ("divide", [True, False])
        is_scaled |= value.op == "multiply" and not all(varies)
        is_affine &= value.op in _LINEAR or is_scaled or not any(varies)
    return Division(read, scores, new[output], is_affine)
