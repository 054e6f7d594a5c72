"""DictVectorizer. Each key that it saw is one of the user's columns."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ortcy._importers.data import MIXED, Data, precision_of, side_by_side
from ortcy._importers.inputs import Inputs
from ortcy._importers.sklearn.registry import transformer
from ortcy._ir.ops import FLOAT32, FLOAT64, TEXT
from ortcy._ir.value import Value, constant, encode, in_order, one_hot
from ortcy.errors import ModelError

_MOST_KEYS = 256  # more are mostly absent from a record, as the words of a text are


def keys_of(step: Any) -> dict[str, dict[str | None, int]]:
    """Returns for each key the column of each of its texts, or under None that of its number."""
    keys: dict[str, dict[str | None, int]] = defaultdict(dict)
    for index, name in enumerate(step.feature_names_):
        key, separator, text = name.partition(step.separator)
        keys[key][text if separator else None] = index
    if len(keys) > _MOST_KEYS:
        raise ModelError(f"its DictVectorizer has over {_MOST_KEYS} keys")
    for key, columns in keys.items():
        if None in columns and len(columns) > 1:
            raise ModelError(f"its DictVectorizer saw both text and numbers under {key!r}")
    return keys


def _is_absent_like_nan(inputs: Inputs, index: int) -> bool:
    """Whether the steps on the way to XGBoost keep both a key's absence and its NaN."""
    for columns in inputs.absent_as_nan.values():
        own = columns[columns["origin"] == index]
        if MIXED in columns["origin"] or own["is_filled"].any() or not own["pattern"].all():
            return False
    return True


def _note_optional_keys(
    step: Any, inputs: Inputs, numbers: dict[int, Value], values: list[Value]
) -> None:
    """XGBoost takes a number that a sparse matrix lacks for missing, and all others for 0."""
    tells_zeros_apart = step.sparse and inputs.drops_stored_zeros
    arguments = {argument for value in values for argument in value.arguments}
    roots = [value for value in values if value not in arguments]
    read_by_others = set(
        in_order(roots, lambda x: () if x in inputs.absent_as_nan else x.arguments)
    )
    for index in range(len(keys_of(step))):
        if index not in numbers or not tells_zeros_apart:
            inputs.note(index, may_be_absent=True)
        elif numbers[index] not in read_by_others and _is_absent_like_nan(inputs, index):
            inputs.note(index, is_missing_if_absent=True)


@transformer("DictVectorizer")
def _vectorizer(step: Any, data: Data) -> Data:
    keys, dtype = keys_of(step), np.dtype(step.dtype)
    names, numbers = list(data.names), dict[int, Value]()
    is_first = not data.inputs.traced and data.is_raw and data.inputs.names == list(keys)
    # Traced code gives a record of all its columns for each row.
    is_traced = data.inputs.traced and set(keys) <= set(names)
    is_traced = is_traced and all(type(x) is str and step.separator not in x for x in names)
    if dtype not in (FLOAT32, FLOAT64) or not (is_first or is_traced):
        raise ModelError("ortcy compiles a DictVectorizer of floats that is the first step")
    if is_first:
        data.inputs.key_separator = step.separator
        data.inputs.last_steps.append(partial(_note_optional_keys, step, data.inputs, numbers))
    else:
        data = data.select([names.index(key) for key in keys])
    pieces, order = [], list[int]()
    for index, columns in enumerate(keys.values()):
        column = data.select(index)
        traits: dict[str, Any] = {"is_filled": False}
        if None in columns:
            numbers[index] = result = column.values(dtype)
            if step.sparse:  # it stores even a 0
                traits |= column.stored_like(constant(1, FLOAT32))
        else:
            column.note(0, categories=list(columns))
            result = one_hot(encode(column.values(TEXT), list(columns)), len(columns))
            traits = {"is_finite": True}
        pieces.append(column.derived(result, precision_of(dtype), **traits))
        order += columns.values()
    return replace(side_by_side(pieces).select(np.argsort(order)), is_sparse=step.sparse)
