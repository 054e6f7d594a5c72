"""Makes rows to try a model on, from what the model itself holds."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers.inputs import Inputs
from ortcy._inputs.layout import layout_of
from ortcy._ir.description import ANY_DATES, ISO_FORMATS, Column
from ortcy._ir.ops import FLOAT32, FLOAT64, TEXT
from ortcy._ir.program import Program
from ortcy._stages.containers import Schema

_FEWEST_ROWS, _MOST_ROWS = 32, 256
_MOST_CELLS = 2**20
_UNSEEN = "never seen in training"


def _numbers(rng: np.random.Generator, typical: Array, is_between: Array, dtype: Any) -> Array:
    """Returns values on and beside the typical ones, and some between them."""
    typical, rows = typical[np.abs(typical) < 1e30].astype(dtype), len(is_between)
    if not len(typical):
        return rng.uniform(0.5, 3, rows).astype(dtype)
    beside = [np.nextafter(typical, dtype.type(side)) for side in (-np.inf, np.inf)]
    between = rng.uniform(typical.min(), typical.max() + (np.ptp(typical) == 0), rows)
    near = rng.choice(np.concatenate([typical, *beside]), rows)
    return np.where(is_between | (rng.random(rows) < 0.25), between.astype(dtype), near)


def _dates(rng: np.random.Generator, rows: int, accepted: str) -> Array:
    """Returns dates, or their text if the model was written for that."""
    seconds = rng.integers(1_400_000_000, 1_800_000_000, rows)
    dates = np.where(rng.random(rows) < 0.5, seconds, seconds // 86400 * 86400).astype("M8[s]")
    if accepted == ANY_DATES:
        return dates.astype("M8[us]")
    spelling = accepted if accepted in ISO_FORMATS else "%Y-%m-%d %H:%M:%S"
    return np.array([date.strftime(spelling) for date in dates.tolist()], TEXT)


def _columns(program: Program, inputs: Inputs, rows: int, is_plain: bool) -> Iterator[Array]:
    """With `is_plain`, no value is missing, unseen or below 0."""
    rng = np.random.default_rng(0)
    sampled = layout_of(inputs.sample).dtypes_of(inputs.names, inputs.count)
    texts = {x.attributes["name"] for x in program.inputs if x.dtype == TEXT}
    dates = {x.place: x.dates for x in inputs.prepared.values() if x.dates}
    dates |= {x.place: x.dates for x in inputs.prepared.values() if x.dates == ANY_DATES}
    texts_of_functions = {
        x.place for x in inputs.prepared.values() if x.function and x.function.takes_text
    }
    for index in range(inputs.count):
        column = inputs.columns.get(index) or Column(place=index)
        typical = inputs.typical.get(index, np.empty(0))
        is_narrow = sampled[index] == "float32" if sampled[index] else inputs.was_float32[index]
        dtype = TEXT if column.input in texts else FLOAT32 if is_narrow else FLOAT64
        hint = inputs.hint(index) if inputs.sample is None else None
        takes_text = index in texts_of_functions or getattr(hint, "kind", "") in ("O", "T")
        dtype = TEXT if takes_text else dtype
        if index in dates and not column.categories:
            values = _dates(rng, rows, dates[index])
            if typical.dtype.kind == "M":
                values = rng.choice(typical, rows)
        elif getattr(hint, "kind", "") in ("b", "M"):
            yield rng.random(rows) < 0.5 if hint.kind == "b" else _dates(rng, rows, ANY_DATES)  # type: ignore[union-attr]
            continue
        elif column.categories or dtype == TEXT:
            known = column.categories or typical.tolist() or ["a", "b"]
            takes_unseen = dtype == TEXT and not (
                is_plain or column.refuses_unseen or column.takes_codes
            )
            kept = TEXT if dtype == TEXT else FLOAT64
            values = rng.permutation(
                np.resize(np.array([_UNSEEN] * takes_unseen + known, kept), rows)
            )
        else:
            # A row that lay on the mean in all columns would have no direction, and only ties.
            is_between = np.arange(rows) % max(inputs.count, 2) == index
            values = _numbers(rng, typical, is_between, dtype)
            values = np.abs(values) + (values == 0) if is_plain else values
        if not (is_plain or column.refuses_missing or inputs.refuses_missing[index]):
            is_none = index in inputs.trained_with_none or values.dtype.kind == "M"
            values[rng.random(rows) < 0.1] = None if is_none else np.nan
        yield values


def _table(columns: list[Array], schema: Schema) -> Any:
    if not schema.names:
        is_text = len(columns) == 1 and columns[0].dtype == TEXT
        return columns[0] if is_text else np.stack(columns, axis=1)
    import pandas

    def typed(name: str, values: Array) -> Any:
        dtype = schema.dtypes.get(name)
        if isinstance(dtype, np.dtype) and dtype.kind in "biu" and values.dtype.kind == "f":
            return np.nan_to_num(values).astype(dtype)
        is_of_pandas = getattr(dtype, "name", "") in ("category", "str")
        return pandas.Series(values, dtype=dtype if is_of_pandas else values.dtype)

    pairs = zip(schema.names, columns, strict=True)
    return pandas.DataFrame({name: typed(name, values) for name, values in pairs})


def probes_for(program: Program, inputs: Inputs, schema: Schema) -> Iterator[Any]:
    """Yields tables in the form of the training data. The library may refuse the first."""
    most_categories = max((len(x.categories) + 1 for x in inputs.columns.values()), default=0)
    rows = min(max(most_categories, _FEWEST_ROWS), _MOST_ROWS, _MOST_CELLS // inputs.count)
    if rows < _FEWEST_ROWS * 4 and inputs.count > 2**12:  # the first batch has to do
        return
    for is_plain in (False, True):
        try:
            table = _table(list(_columns(program, inputs, rows, is_plain)), schema)
        except ImportError:  # of pandas
            return
        yield table
        if table.ndim == 1:  # which suits a vectorizer, but no encoder
            yield table[:, None]
