"""Transformers of categories. Each is asked itself what it makes of every category."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from datetime import date
from numbers import Real
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._importers import observing
from ortcy._importers.cuts import exact_at_cuts
from ortcy._importers.data import ALWAYS_FLOAT32, Data, precision_of, side_by_side
from ortcy._importers.dates import microseconds
from ortcy._importers.sklearn.imputers import means_missing
from ortcy._importers.sklearn.registry import plain_transform, transformer
from ortcy._ir.description import MISSING_TEXT, NONE_TEXT, OTHER_TEXT, interval_text
from ortcy._ir.ops import FLOAT32, FLOAT64, TEXT
from ortcy._ir.value import encode, one_hot, searchsorted
from ortcy.errors import ModelError


def _answers(encoder: Any, probes: list[list[Any]]) -> Any:
    """Returns what `encoder` gives for a table with these columns. The short ones are repeated."""
    table = np.empty((max(map(len, probes)), len(probes)), object)
    for column, values in zip(table.T, probes, strict=True):
        column[:] = np.resize(np.array(values, object), len(column))
    sparse = copy(encoder)
    sparse.sparse_output = True
    return plain_transform(sparse)(table)


def _source(data: Data, index: int, names: list[Any], has_gap: bool) -> Data:
    """An encoder's categories tell where the imputer before it did nothing in training."""
    data.select(index).needs_exact_values("an encoder looks for its categories in the result")
    if data.is_computed_text(index) and names and not isinstance(names[0], str):
        data.inputs.withdraw_text(int(data.origins[index]))
        return data.before_imputing(index)
    # An imputer of NaN lets None pass, and so the nulls of polars and Arrow.
    return data.before_imputing(index) if has_gap else data.select(index)


def _leave_odd_gaps(data: Data, index: int, is_text: bool) -> None:
    """Leaves to the library the missing values that it tells from NaN, and the reader does not.

    Those are pandas' NA in a column of text, and None among numbers that come as objects.
    """
    if data.probe is None or not (column := data.select(index)).is_raw:
        return
    dtypes = observing.dtype_names(data.probe)
    dtype = dtypes[index if len(dtypes) > 1 else 0]
    if is_text and hasattr(data.probe, "iloc") and "string" in dtype:
        data.leave_to_library_unless(encode(column.values(TEXT), [MISSING_TEXT]) != 0)
    elif not is_text and dtype == "object" and data.inputs.may_hold_none[data.origins[index]]:
        data.leave_to_library_unless(~np.isnan(column.values(FLOAT64)))


def _plain_column(data: Data, index: int, categories: Array) -> tuple[Data, Array] | None:
    """Returns a column of dates or of intervals, and its categories, as numbers or as text."""
    if isinstance(categories[0], str):
        return None
    column, known = data.select(index), [x for x in categories if not means_missing(x)]
    if known and all(type(x).__name__ == "Interval" for x in known):
        column.note_typical(0, np.array(known, object))
        texts = [x if means_missing(x) else interval_text(x) for x in categories]
        return column.mapped(column.values(TEXT)), np.array(texts, object)
    if not known or not all(isinstance(x, date | np.datetime64) for x in known):
        return None
    dtypes = [""] if data.probe is None else observing.dtype_names(data.probe)
    if "str" in dtypes[index % len(dtypes)]:
        raise ModelError(f"{column.label(0)} holds text, and its categories are dates")
    dates = column.dates(0)
    column.note_typical(0, np.array(known, "M8[us]"))
    if len(known) < len(categories):  # whether NaT finds itself depends on the dtype
        column.leave_to_library_unless(~np.isnan(dates))
    return column.derived(dates, is_filled=False), np.array(list(map(microseconds, categories)))


def _with_plain_categories(encoder: Any, data: Data) -> tuple[Any, Data]:
    """Returns an equal encoder, and its data, in which all categories are numbers or text."""
    pieces, order, encoder = [data], np.arange(data.width), copy(encoder)
    encoder.categories_ = list(encoder.categories_)
    for index, categories in enumerate(encoder.categories_):
        if categories.dtype.kind in "OM" and (plain := _plain_column(data, index, categories)):
            order[index], encoder.categories_[index] = data.width + len(pieces) - 1, plain[1]
            pieces.append(plain[0])
    return encoder, replace(side_by_side(pieces).select(order), probe=data.probe)


def _written_intervals(categories: Array) -> dict[str, int]:
    """Returns each interval's index by the texts that stand for it in a file, such as `(0, 5]`."""
    indices = {}
    for index, x in enumerate(x for x in categories if not means_missing(x)):
        if type(x).__name__ != "Interval":
            return {}
        indices[str(x)] = index
        if isinstance(x.left, Real) and all(float(end).is_integer() for end in (x.left, x.right)):
            for kind in (int, float):  # pandas turns the ends into floats if the column has a gap
                indices[str(type(x)(kind(x.left), kind(x.right), x.closed))] = index
    return indices


def _encoded(encoder: Any, data: Data, widths: list[int]) -> Iterator[tuple[Data, list[Any], Any]]:
    """Yields each column, its categories, and the table for `Data.look_up_category`.

    The table ends early where the encoder refuses unseen categories.
    """
    written = list(map(_written_intervals, encoder.categories_))
    encoder, data = _with_plain_categories(encoder, data)
    refuses = getattr(encoder, "handle_unknown", "") == "error"
    known, probes, sources = [], [], []
    for index, categories in enumerate(encoder.categories_):
        names = [name for name in categories.tolist() if not means_missing(name)]
        gaps = [name for name in categories.tolist() if means_missing(name)]
        is_text = not names or isinstance(names[0], str)
        keeps_none, asked = is_text and data.keeps_none(index), names
        if keeps_none and any(gap is None for gap in gaps):  # it is a category like any other
            names, asked = [*names, NONE_TEXT], [*names, None]
            gaps = [gap for gap in gaps if gap is not None]
        elif gaps and gaps[-1] is None and data.columns["is_verbatim"][index]:
            data.inputs.trained_with_none.add(int(data.origins[index]))
        if gaps:
            _leave_odd_gaps(data, index, is_text)
        gaps, unseen = gaps[-1:], OTHER_TEXT if is_text else -np.pi * 1e30
        known.append(names)
        probes.append(asked + gaps + [unseen] * (0 if refuses else 3 - len(gaps)))
        sources.append(_source(data, index, names, bool(gaps) and not keeps_none))
        if refuses and not gaps and not keeps_none:
            sources[index].note_refuses_missing()
    answers, ends = _answers(encoder, probes), np.cumsum(widths)
    for index, (names, probed) in enumerate(zip(known, probes, strict=True)):
        table = answers[: len(probed), ends[index] - widths[index] : ends[index]]
        if texts := written[index]:
            table, names = table[[*texts.values(), *range(len(probed))]], [*texts, *names]
        yield sources[index], names, table


@transformer("OneHotEncoder")
def _one_hot(step: Any, data: Data) -> Data:
    pieces = [data.select([])]
    precision = ALWAYS_FLOAT32 if np.can_cast(step.dtype, np.float32) else None
    for index, (source, names, table) in enumerate(_encoded(step, data, step._n_features_outs)):
        if width := table.shape[1]:
            hot = np.asarray(table @ np.arange(1, width + 1)).astype(np.int64) - 1
            columns = one_hot(source.look_up_category(0, names, hot), width)
            pieces.append(data.select(index).derived(columns, precision, is_finite=True))
    return replace(side_by_side(pieces), is_sparse=step.sparse_output)


@transformer("OrdinalEncoder TargetEncoder")
def _by_table(step: Any, data: Data) -> Data:
    width = len(step.classes_) if getattr(step, "target_type_", "") == "multiclass" else 1
    precision, pieces = precision_of(getattr(step, "dtype", float)), []
    for index, (source, names, table) in enumerate(_encoded(step, data, [width] * data.width)):
        is_finite = not np.isnan(table).any()
        is_filled = is_finite or bool(source.columns["is_filled"][0])
        columns = source.look_up_category(0, names, table.astype(FLOAT64))
        pieces.append(
            data.select(index).derived(columns, precision, is_filled=is_filled, is_finite=is_finite)
        )
    return side_by_side(pieces)


@transformer("KBinsDiscretizer")
def _bins(step: Any, data: Data) -> Data:
    edges: list[Array] = [of_column[1:-1] for of_column in step.bin_edges_]
    for index, cuts in enumerate(edges):
        data.note_typical(index, cuts)
    if data.is_observed:  # its result has another dtype than it computes in
        data = data.observed(observing.is_validated_as_float32(data.probe), False)
    is_narrow = step.dtype == FLOAT32 or (step.dtype is None and data.precision == ALWAYS_FLOAT32)
    data = exact_at_cuts(data, lambda: edges, FLOAT32 if is_narrow else FLOAT64, "right")
    if step.dtype is not None:
        x, precision = data.values(FLOAT32 if step.dtype == FLOAT32 else FLOAT64), None
    else:
        x, precision = data.compute(), data.precision
    data.require_finite(x)
    bins = searchsorted(edges, x)
    if step.encode == "ordinal":
        return data.derived(bins, precision, origin=data.origins, is_finite=True, rounding=0)
    pieces = [
        data.select(index).derived(
            one_hot(bins[:, index], count), precision, is_finite=True, rounding=0
        )
        for index, count in enumerate(step.n_bins_)
    ]
    return replace(side_by_side(pieces), is_sparse=step.encode == "onehot")
