"""Makes a converted model's inputs of any data, and words what is wrong with it.

`feeder` reads the usual forms in place, and leaves all others to this module.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ortcy._dtypes import Array
from ortcy._predict.cells import conform, decode
from ortcy._predict.features import Features
from ortcy._values.casts import cast
from ortcy._values.faults import input_error
from ortcy._values.frames import Frame, as_frame, column_array, library_of
from ortcy.errors import InputError

_MOST_DENSE_CELLS = 1 << 22


def _objects(items: Sequence[Any]) -> Array:
    """numpy would turn numbers beside text into text."""
    return np.fromiter(items, object, len(items))


def _array_of(value: Any) -> Array:
    if isinstance(value, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(value), None, value.data.astype(object))  # type: ignore[call-overload, no-any-return, unused-ignore]
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    if library := library_of(type(value)):  # type: ignore[arg-type, unused-ignore]
        return column_array(value, library)
    return np.asarray(value) if hasattr(value, "__array__") else np.array(value, object)


def _conformed(features: Features, index: int, values: Array, are_codes: bool = False) -> Array:
    """The used column at `index`, as a matrix of one column."""
    place = features.used[index]
    column, dtype = features.column(place), features.dtype(index)
    try:
        if are_codes and column.takes_codes:
            values = decode(values, column, dtype)
        return conform(values, column, dtype)[:, None]
    except ValueError as error:
        raise input_error(features.label(place), error) from None


def frame_column(features: Features, index: int, frame: Frame, place: int) -> Array:
    held, own_place = frame.column(place), features.used[index]
    is_by_name = features.column(own_place).categories or features.dtype(index).kind == "O"
    is_booster = not features.description.library.startswith("scikit-learn")
    # A booster would take the frame's own codes, which mean nothing without the training frame.
    if frame.is_categorical(held) and not is_by_name and is_booster:
        raise InputError(
            f"{features.label(own_place)} holds categories, and the model has no names for them; "
            "pass the numbers that it was trained on, or convert it with a sample of its frame"
        )
    return _conformed(features, index, column_array(held, frame.library))


def _keys_in(features: Features, record: Mapping[Any, Any], holder: str) -> list[Any]:
    if not features.used_names:
        raise InputError(
            f"{holder} names its values, and the model was trained without names; pass an array "
            f"with its {features.count} columns in order"
        )
    keys = list(record)
    return [keys[place] for place in features.places_in(keys, holder)]


def _from_mapping(features: Features, mapping: Mapping[Any, Any]) -> list[Array]:
    """One record, or a column for each name."""
    columns: list[Array] = []
    for index, key in enumerate(_keys_in(features, mapping, "the dict")):
        values, label = np.atleast_1d(_array_of(mapping[key])), features.label(features.used[index])
        if values.shape[1:] not in ((), (1,)):
            raise InputError(f"{label} has the shape {values.shape}, not one value for each row")
        if columns and len(values) != len(columns[0]):
            raise InputError(f"{label} has {len(values)} rows, and others have {len(columns[0])}")
        columns.append(_conformed(features, index, values.reshape(-1)))
    return columns


def _from_records(features: Features, records: Sequence[Any]) -> list[Array]:
    rows = []
    keys: list[Any] = []
    for number, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise InputError(f"record {number} is a {type(record).__name__}, and not a dict")
        if not keys or not all(key in record for key in keys):
            keys = _keys_in(features, record, f"record {number}")
        rows.append([record[key] for key in keys])
    columns = enumerate(zip(*rows, strict=True))
    return [_conformed(features, index, _objects(values)) for index, values in columns]


def _from_array(features: Features, array: Array) -> list[Array]:
    if array.ndim < 2 and not array.size:
        array = array.reshape(0, features.count)
    elif array.ndim < 2:
        array = array.reshape((-1, 1) if features.count == 1 else (1, -1))
    if array.ndim > 2:
        raise InputError(f"the array has the shape {array.shape}, and not rows and columns")
    features.check_width(array.shape[1], "the array")
    is_numeric = array.dtype.kind in "biuf"
    if array.dtype.kind in "biu" and features.description.rounds_integer_arrays:
        array = array.astype(np.float32)
    if not features.own_inputs:
        try:
            matrix = cast(array, features.dtypes[0])
            if features.takes_all_of(matrix):
                return [matrix]
        except ValueError:
            pass  # the column is named below
    return [
        _conformed(features, index, array[:, place], is_numeric)
        for index, place in enumerate(features.used)
    ]


def _from_list(features: Features, items: Sequence[Any]) -> list[Array]:
    if items and isinstance(items[0], Mapping):
        return _from_records(features, items)
    array = np.array(items, object)
    kinds = set(map(type, array.ravel().tolist()))
    if kinds & {list, tuple, np.ndarray}:
        raise InputError("the rows differ in length")
    return _from_array(features, np.array(items) if kinds <= {int, float} else array)


def _columns(features: Features, value: Any) -> list[Array]:
    if (frame := as_frame(value)) is not None:
        places = enumerate(features.places_in(frame.names(), "the frame"))
        return [frame_column(features, index, frame, place) for index, place in places]
    if isinstance(value, Mapping):
        return _from_mapping(features, value)
    if isinstance(value, list | tuple):
        return _from_list(features, value)
    is_row = features.count > 1 and features.used_names and hasattr(value, "iloc")
    if is_row:  # of a pandas frame
        return _from_mapping(features, value.to_dict())
    array = _array_of(value)
    if array.dtype.names:
        return _from_mapping(features, {name: array[name] for name in array.dtype.names})
    if array.ndim == 0 and array.dtype.kind == "O" and not isinstance(value, str | int | float):
        raise InputError(
            "the data must be a frame, a dict, a list of dicts, an array or a sparse matrix, "
            f"not {type(value).__name__}"
        )
    return _from_array(features, array)


def _dense_pieces(features: Features, matrix: Any) -> Iterator[Array]:
    from ortcy._values.sparse import checked_rows

    if features.description.refuses_sparse:
        raise InputError(
            "the library answers otherwise for sparse data, and this model was converted for dense "
            "data; convert it with a sparse sample"
        )
    matrix = checked_rows(matrix)
    features.check_width(matrix.shape[1], "the sparse matrix")
    absent = np.nan if features.description.absent_is_missing else 0
    step = max(_MOST_DENSE_CELLS // features.count, 1)
    for first in range(0, max(matrix.shape[0], 1), step):
        rows = matrix[first : first + step].tocoo()
        dense = np.full(rows.shape, absent, np.result_type(rows.dtype, np.float32))
        dense[rows.row, rows.col] = rows.data
        yield dense


def feeds_of(features: Features, value: Any) -> Iterator[list[Array]]:
    """The inputs of one run, or of several runs on consecutive rows."""
    try:
        is_sparse = library_of(type(value)) == "scipy"  # type: ignore[arg-type, unused-ignore]
        for piece in _dense_pieces(features, value) if is_sparse else [value]:
            columns = _columns(features, piece)
            yield columns if features.own_inputs or len(columns) == 1 else [np.hstack(columns)]
    except GeneratorExit:
        raise
    except BaseException as error:
        raise input_error(f"cannot read this {type(value).__name__}", error) from error.__cause__
