"""Turns one of the user's columns into what a converted model's input takes."""

from numbers import Integral
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._ir.description import MISSING_TEXT, OTHER_TEXT, Column
from ortcy._values.casts import cast, is_missing


def _text_of(item: Any, row: int, column: Column) -> str:
    if isinstance(item, str):
        return item
    if is_missing(item) or (isinstance(item, float | np.floating) and item != item):
        if column.refuses_missing:
            raise ValueError(f"row {row} has no value, and the model has no answer for that")
        return MISSING_TEXT
    if column.spells_integers and isinstance(item, Integral | np.bool_):
        return str(int(item))
    wanted = "text or integers" if column.spells_integers else "text"
    raise ValueError(f"row {row} holds the {type(item).__name__} {item!r:.40}, not {wanted}")


def _texts(values: Array, column: Column) -> Array:
    if column.spells_integers and values.dtype.kind in "biu":
        distinct, places = np.unique(values, return_inverse=True)
        return np.array([str(int(number)) for number in distinct], object)[places]
    items = values.tolist() if values.dtype.kind not in "mM" else list(values)
    if values.dtype.kind == "O" and set(map(type, items)) == {str}:
        return values
    return np.array([_text_of(item, row, column) for row, item in enumerate(items)], object)


def unseen_rows(values: Array, column: Column) -> Array:
    """Which of the converted `values` are neither missing nor a category from training."""
    if values.dtype.kind != "O":
        return np.asarray(~(np.isin(values, column.categories) | np.isnan(values)))
    known = {*column.categories, MISSING_TEXT}
    return np.fromiter((value not in known for value in values.tolist()), bool, len(values))


def conform(values: Array, column: Column, dtype: np.dtype[Any]) -> Array:
    """Raises ValueError, with a phrase about the column, for what the model has no answer for."""
    values = _texts(values, column) if dtype.kind == "O" else cast(values, dtype)
    if column.refuses_missing and dtype.kind == "f" and not np.isfinite(values).all():
        row = int(np.argmin(np.isfinite(values)))
        fault = "has no value" if np.isnan(values[row]) else "is infinite"
        raise ValueError(f"row {row} {fault}, and the model has no answer for that")
    if column.refuses_unseen:
        for row in np.flatnonzero(unseen_rows(values, column)).tolist():
            if values[row] not in (OTHER_TEXT, np.inf) or not column.takes_codes:
                raise ValueError(
                    f"row {row} holds {values[row : row + 1].tolist()[0]!r:.80}, a category that "
                    "the model never saw and has no answer for; if it means 'missing', pass None"
                )
    return values


def decode(codes: Array, column: Column, dtype: np.dtype[Any]) -> Array:
    """The categories that an array's numbers stand for."""
    codes, count = codes.astype(np.float64), len(column.categories)
    is_missing = np.isnan(codes)
    if len(fractions := np.flatnonzero((codes != np.floor(codes)) & ~is_missing)):
        raise ValueError(f"row {fractions[0]} holds {codes[fractions[0]]}, which is no code")
    stand_ins = [MISSING_TEXT, OTHER_TEXT] if dtype.kind == "O" else [np.nan, np.inf]
    places = np.where((codes >= 0) & (codes < count), codes, count + ~is_missing)
    return np.array([*column.categories, *stand_ins], dtype)[places.astype(np.intp)]
