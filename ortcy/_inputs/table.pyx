"""Reads a table in any container as a model's inputs, for a direct call or for the executor.

Records and rows are read value by value, and each as if it came alone. Frames and arrays are read
column by column.
"""

cimport cython
cimport numpy as cnp
from cpython.dict cimport PyDict_Values
from cpython.list cimport PyList_GET_ITEM, PyList_GET_SIZE
from cpython.ref cimport Py_INCREF, PyObject
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from ortcy._inputs.cells cimport Rule, write_cell
from ortcy._inputs.layout cimport (
    ARROW, DICT, MIXED, NDARRAY, PANDAS, POLARS, RECORDS, ROWS, SPARSE, VALUES, is_cell, layout_of,
    layout_of_dict, take_values,
)
from ortcy._inputs.reader cimport Match, fill_input
from ortcy._values.arrays cimport DOUBLE, STRING, new_array
from ortcy._values.columns cimport Sources
from ortcy._values.scalars cimport is_missing
from ortcy._values.shapes cimport ARRAY

from collections.abc import Mapping
from numbers import Integral

import numpy as np

from ortcy._ir.description import MISSING_TEXT, NONE_TEXT, Column
from ortcy._values.casts import cast
from ortcy._values.faults import BadValue, input_error
from ortcy._values.frames import as_frame, column_array, factorized, has_time_zone, library_of
from ortcy._values.inputs import to_array
from ortcy._values.sparse import checked_rows
from ortcy.errors import InputError

cnp.import_array()

cdef enum:
    FEW_ROWS = 8  # up to these, an array is quicker to read value by value
    MANY_ROWS = 256  # above these, it pays to prepare each distinct text once
    MOST_DENSE_CELLS = 1 << 22

# Two C strings in a row: what None or a null is read as, and then what NaN is.
cdef bytes NULL_TEXTS = f"{MISSING_TEXT}\0{MISSING_TEXT}".encode()
cdef bytes DISTINCT_NULL_TEXTS = f"{NONE_TEXT}\0{MISSING_TEXT}".encode()
cdef tuple CATEGORICAL = ("cat", "enum", "dictionary<")  # how the names of such dtypes begin


cdef object refusal(TableReader reader, Py_ssize_t position, object error, object row=None):
    """Returns the InputError for a fault in the used column at `position`."""
    if row is None and isinstance(error, BadValue) and error.index:
        row = error.index[0]
    label = reader.features.label(reader.features.sources[position])
    return InputError(getattr(error, "reason", str(error)), row=row, column=label)


@cython.final
@cython.no_gc
cdef class _Rows:
    """Collects rows of values in the arrays of the inputs."""

    cdef TableReader reader
    cdef list arrays
    cdef vector[char*] targets  # where the next value of each input goes
    cdef Py_ssize_t row
    cdef bint checks_text

    @cython.boundscheck(False)
    @cython.wraparound(False)
    cdef int add(self, list cells, list indices, bint are_codes) except -1:
        """Adds the cells at `indices`, or all of them, which are in the used columns' order."""
        cdef list rules = self.reader.rules
        cdef Py_ssize_t position = 0, index
        cdef char** target = self.targets.data()
        cdef bint is_matrix = self.reader.is_matrix
        cdef PyObject* rule
        try:
            for position in range(PyList_GET_SIZE(rules)):
                index = position if indices is None else indices[position]
                if index >= PyList_GET_SIZE(cells):
                    raise BadValue("its row changed while it was read")
                rule, cell = PyList_GET_ITEM(rules, position), cells[index]
                if are_codes:
                    cell = (<Rule>rule).decode(cell)
                if type(cell) is str and (<Rule>rule).is_text and not self.checks_text:
                    Py_INCREF(cell)
                    (<PyObject**>target[0])[0] = <PyObject*>cell  # over the null of a new array
                else:
                    write_cell(<Rule>rule, cell, target[0])
                target[0] += (<Rule>rule).item_size
                target += not is_matrix
        except BadValue as fault:
            raise refusal(self.reader, position, fault, self.row) from None
        self.row += 1
        return 0

    cdef list finish(self):
        cdef Rule rule
        if not self.reader.casts_cells:
            return self.arrays
        for position, rule in enumerate(self.reader.rules):
            if rule.element == STRING and not rule.is_text:
                self.arrays[position] = convert(self.reader, position, self.arrays[position][:, 0])
        return self.arrays


cdef _Rows new_rows(TableReader reader, Py_ssize_t count):
    cdef _Rows rows = _Rows.__new__(_Rows)
    cdef int64_t[2] shape = [count, reader.count if reader.is_matrix else 1]
    cdef Py_ssize_t input
    rows.reader, rows.arrays, rows.checks_text = reader, [], True
    rows.targets.resize(1 if reader.is_matrix else len(reader.rules))
    for input in range(<Py_ssize_t>rows.targets.size()):
        array = new_array((<Rule>reader.rules[input]).element, 2, shape)
        rows.targets[input] = <char*>cnp.PyArray_DATA(array)
        rows.arrays.append(array)
    return rows


cdef list from_cells(TableReader reader, list cells, list indices):
    cdef _Rows rows = new_rows(reader, 1)
    rows.add(cells, indices, False)
    return rows.finish()


cdef object convert(TableReader reader, Py_ssize_t position, values, bint are_codes=False):
    """Returns a vector of the used column at `position` as a matrix of one column."""
    try:
        return (<Rule>reader.rules[position]).convert(values, are_codes)[:, None]
    except ValueError as error:
        raise refusal(reader, position, error) from None


cdef list joined(TableReader reader, list columns):
    return [np.hstack(columns)] if reader.is_matrix and len(columns) > 1 else columns


cdef list from_records(TableReader reader, list records, bint checks_text):
    cdef _Rows rows = new_rows(reader, len(records))
    cdef Match match = None
    cdef list values = None
    rows.checks_text = checks_text
    for record in records:
        if type(record) is not dict:
            if not isinstance(record, Mapping):
                raise InputError(f"it is a {type(record).__name__}, and not a dict", row=rows.row)
            record = dict(record)
        if match is None or not take_values(<dict>record, match.layout.names, values):
            try:
                match = reader.match(layout_of_dict(<dict>record))
            except InputError as error:
                raise InputError(error.reason, row=rows.row, column=error.column) from None
            values = PyDict_Values(record)
        rows.add(values, match.indices, False)
    return rows.finish()


cdef cnp.ndarray as_array(object value, int element):
    """Given a list, numpy would choose one dtype for all rows, and turn numbers into text."""
    if isinstance(value, (list, tuple)) or is_cell(value):
        return np.array(value, object)
    return to_array(value, element)


cdef list from_dict(TableReader reader, dict mapping, Layout layout):
    """Reads one record, or a column for each name."""
    cdef list values = PyDict_Values(mapping), indices = reader.match(layout).indices, columns = []
    for index in indices:
        if not is_cell(values[index]):
            break
    else:
        return from_cells(reader, values, indices)
    for position, index in enumerate(indices):
        try:
            column = np.atleast_1d(as_array(values[index], DOUBLE))
            if column.shape[1:] not in ((), (1,)):
                raise ValueError(f"it has the shape {column.shape}, not one value for each row")
            if columns and len(column) != len(columns[0]):
                raise ValueError(f"it has {len(column)} rows, and others have {len(columns[0])}")
        except ValueError as error:
            raise refusal(reader, position, error) from None
        columns.append(convert(reader, position, column.reshape(-1)))
    return joined(reader, columns)


cdef bint holds_codes(TableReader reader, list cells) except -1:
    """Whether a row of a list is one of numbers, in which a booster takes codes for categories."""
    cdef bint has_code = not reader.has_text
    for position, index in enumerate(reader.features.sources):
        if isinstance(cells[index], str):
            return False
        has_code |= (<Rule>reader.rules[position]).is_text and not is_missing(cells[index])
    # If all its text is missing, only a row of floats can have come from an array of numbers.
    return has_code or all([isinstance(cell, (float, np.floating)) for cell in cells])


cdef list rounded_if_integers(list cells):
    for cell in cells:
        if type(cell) is not int and (type(cell) is float or not isinstance(cell, Integral)):
            return cells
    return [<float><double>cell if abs(cell) < 2**63 else cell for cell in cells]


cdef list cells_of(object row):
    if cnp.PyArray_Check(row) and row.ndim and row.dtype.kind not in "mM":
        return row.tolist()
    return None if is_cell(row) or isinstance(row, (Mapping, set)) else list(row)


cdef list from_rows(TableReader reader, list items):
    cdef _Rows rows = new_rows(reader, len(items))
    cdef list cells
    for item in items:
        cells = <list>item if type(item) is list else cells_of(item)
        if cells is None:
            raise InputError(f"it is a {type(item).__name__}, and not a list", row=rows.row)
        if len(cells) != reader.count:
            if all([hasattr(other, "__len__") and len(other) == len(cells) for other in items]):
                reader.features.check_width(len(cells), "the array")
            raise InputError(
                f"the rows differ in length: it has {len(cells)} values, not {reader.count}",
                row=rows.row,
            )
        if reader.rounds_integers:
            cells = rounded_if_integers(cells)
        rows.add(cells, reader.used, reader.takes_codes and holds_codes(reader, cells))
    return rows.finish()


cdef list from_list(TableReader reader, list items, Layout layout):
    if layout.container == VALUES:
        is_column = reader.count == 1 or not items
        return from_rows(reader, [[item] for item in items] if is_column else [items])
    if layout.container == RECORDS or (layout.container == MIXED and isinstance(items[0], Mapping)):
        return from_records(reader, items, True)
    return from_rows(reader, items)


cdef list from_array(TableReader reader, object array, bint are_codes):
    if array.ndim < 2 and not array.size:
        array = array.reshape(0, reader.count)
    elif array.ndim < 2:
        array = array.reshape((-1, 1) if reader.count == 1 else (1, -1))
    if array.ndim > 2:
        raise InputError(f"the array has the shape {array.shape}, and not rows and columns")
    if array.shape[1] != reader.count:
        reader.features.check_width(array.shape[1], "the array")
    kind = array.dtype.kind
    if reader.rounds_integers and kind in "biu":
        array = array.astype(np.float32)
    cdef _Rows rows
    if len(array) <= FEW_ROWS and kind in "biufO" and (reader.count < 512 or not reader.is_matrix):
        rows = new_rows(reader, len(array))
        for cells in array.tolist():
            rows.add(cells, reader.used, are_codes)
        return rows.finish()
    if reader.is_matrix and not reader.refuses_unseen and kind != "O":
        try:
            matrix = cast(array, reader.features.dtypes[0])
            if not reader.refuses_missing or np.isfinite(matrix).all():
                return [matrix]
        except ValueError:
            pass  # the column is named below
    return joined(reader, [
        convert(reader, position, array[:, index], are_codes)
        for position, index in enumerate(reader.features.sources)
    ])


cdef list from_frame(TableReader reader, object data, Layout layout):
    cdef Match match = reader.match(layout)
    if len(data) == 1 and (cells := reader.only_row(reader.open(data, match), match)) is not None:
        return from_cells(reader, cells, None)
    frame = as_frame(data)
    return joined(reader, [
        reader.convert_column(position, frame, index)
        for position, index in enumerate(match.indices)
    ])


cdef list from_other(TableReader reader, object data, Layout layout):
    if isinstance(data, np.generic):
        return reader.read(np.asarray(data))
    if layout.names:  # of a structured array
        return reader.read({name: data[name] for name in layout.names})
    if library_of(type(data)) == "pandas" and hasattr(data, "iloc"):
        if reader.count > 1 and reader.features.used_names:  # a Series that is a frame's row
            return reader.read(data.to_dict())
    array = as_array(data, DOUBLE)
    if array.ndim == 0 and array.dtype.kind == "O" and not isinstance(data, (str, int, float)):
        raise InputError(
            "the data must be a frame, a dict, a list of dicts, an array or a sparse matrix, "
            f"not {type(data).__name__}"
        )
    # A mask turns an array into objects, but its numbers are codes all the same.
    dtype = data.dtype if cnp.PyArray_Check(data) else array.dtype
    return from_array(reader, array, dtype.kind in "biuf")


cdef list from_any(TableReader reader, object data, Layout layout):
    cdef int container = layout.container
    if container == DICT:
        return from_dict(reader, data if type(data) is dict else dict(data), layout)
    if container in (RECORDS, ROWS, VALUES, MIXED):
        return from_list(reader, (<list>data)[:] if type(data) is list else list(data), layout)
    if container == NDARRAY:
        return from_array(reader, data, data.dtype.kind in "biuf")
    if container in (PANDAS, POLARS, ARROW):
        return from_frame(reader, data, layout)
    if container == SPARSE:
        return from_array(reader, np.vstack(list(reader.dense_pieces(data))), True)
    return from_other(reader, data, layout)


@cython.boundscheck(False)
@cython.wraparound(False)
cdef bint fill_dict(TableReader reader, Sources sources, dict record, Layout layout) except -1:
    cdef list indices = reader.match(layout).indices, values = PyDict_Values(record)
    cdef Py_ssize_t input
    if PyList_GET_SIZE(values) != len(layout.names):
        return False
    if reader.prepared:
        return reader.fill_row(sources, [values[<Py_ssize_t>index] for index in indices])
    for input in range(PyList_GET_SIZE(indices)):
        if not fill_input(reader, sources, input, values[<Py_ssize_t>indices[input]]):
            return False
    return True


cdef bint prepare_cells(TableReader reader, list cells) except -1:
    """False leaves a row to the slower way, which reads columns too, and words any fault."""
    for input in reader.prepared:
        if not is_cell(cells[input]):
            return False
        try:
            cells[input] = (<Rule>reader.rules[input]).preparer.one(cells[input])
        except BadValue:
            return False
    return True


cdef object prepare_column(Rule rule, object column, str library):
    """Returns a matrix of one column."""
    if has_time_zone(column):
        raise BadValue("it holds dates with a time zone; pass the local times without one")
    if len(column) > MANY_ROWS and (coded := factorized(column, library)) is not None:
        try:
            return rule.convert(coded[1], False)[coded[0], None]
        except BadValue:
            pass  # the row is found below
    return rule.convert(column_array(column, library), False)[:, None]


cdef bint fill_in_place(TableReader reader, Sources sources, object data, Layout layout) except -1:
    cdef int container = layout.container
    if container in (PANDAS, POLARS, ARROW):
        return Reader.fill(reader, sources, data, layout)
    if not reader.is_matrix:
        if container == VALUES and reader.prepared and reader.count == 1 == len(data):
            return reader.fill_row(sources, [data[0]] * len(reader.rules))
        if container == RECORDS and len(data) == 1:
            data, layout = data[0], layout_of(data[0])
        return type(data) is dict and fill_dict(reader, sources, <dict>data, layout)
    if container == NDARRAY:
        if reader.rounds_integers and cnp.PyArray_ISINTEGER(<cnp.ndarray>data):
            return False
    elif container != SPARSE or reader.features.description.refuses_sparse:
        return False
    else:
        sources.absent_is_missing = reader.features.description.absent_is_missing
    return sources.read(0, data, ARRAY)


cdef bint fill_arrays(TableReader reader, Sources sources, list arrays) except -1:
    cdef Py_ssize_t input
    sources.clear()
    for input in range(len(arrays)):
        if not fill_input(reader, sources, input, arrays[input]):
            return False
    return True


cdef list by_input(TableReader reader, list indices):
    """Repeats the index of each used column for all the inputs that are read from it."""
    if not reader.prepared:
        return indices
    index_of = dict(zip(reader.features.used, indices))
    return [index_of[source] for source in reader.used]


@cython.final
cdef class TableReader(Reader):
    def __cinit__(self, features):
        cdef Rule rule
        description = features.description
        self.features, self.count = features, features.count
        self.is_matrix = not features.own_inputs
        self.rounds_integers = description.rounds_integer_arrays
        if self.is_matrix:  # which may be very wide, and whose columns mostly share one rule
            plain = Column(place=0, refuses_missing=description.refuses_missing)
            self.rules = [Rule(plain, features.dtypes[0], False)] * self.count
            for column in description.columns:
                index = column.place
                self.rules[index] = Rule(features.column(index), features.dtypes[0], False)
        else:
            self.used = list(features.sources)
            self.rules = [
                Rule(x if x.is_prepared else features.column(x.place), dtype, features.is_export)
                for x, dtype in zip(features.own_inputs, features.dtypes)
            ]
        self.prepared = [input for input, x in enumerate(features.own_inputs) if x.is_prepared]
        self.texts.resize(len(features.dtypes))
        for input, rule in enumerate(() if self.is_matrix else self.rules):
            self.texts[input].spells_integers = rule.spells_integers
            if not rule.refuses_missing:
                self.texts[input].null_text = DISTINCT_NULL_TEXTS if rule.keeps_none else NULL_TEXTS
        for rule in self.rules:
            self.has_text |= rule.is_text
            self.takes_codes |= rule.categories is not None
            self.refuses_missing |= rule.refuses_missing
            self.refuses_unseen |= rule.known is not None
            self.casts_cells |= rule.element == STRING and not rule.is_text

    cdef Match match(self, Layout layout):
        cdef Match match = Reader.match(self, layout)
        if self.prepared and match.exported[self.prepared[0]] >= 0:  # it cannot be read in place
            match.exported = [-1 if i in self.prepared else x for i, x in enumerate(match.exported)]
        return match

    cdef list find_columns(self, Layout layout):
        features = self.features
        if layout.container == DICT:
            if not features.used_names:
                raise InputError(
                    "the dict names its values, and the model was trained without names; pass an "
                    f"array with its {self.count} columns in order"
                )
            return by_input(self, features.indices_in(layout.names, "the dict"))
        cdef list indices = by_input(self, features.indices_in(layout.names, "the frame"))
        if features.is_export or features.description.library.startswith("scikit-learn"):
            return indices
        # A booster would take the frame's own codes, which mean nothing without the training frame.
        for position, index in enumerate(indices):
            if layout.dtypes[index].startswith(CATEGORICAL):
                column = features.column(features.sources[position])
                if not (column.categories or (<Rule>self.rules[position]).is_text):
                    raise refusal(self, position, BadValue(
                        "it holds categories, and the model has no names for them; pass the "
                        "numbers that it was trained on, or convert it with a sample of its frame"
                    ))
        return indices

    cdef object convert_column(self, Py_ssize_t position, object frame, Py_ssize_t index):
        try:
            if (<Rule>self.rules[position]).preparer is not None:
                return prepare_column(self.rules[position], frame.column(index), frame.library)
            values = column_array(frame.column(index), frame.library)
            if values.ndim != 1:
                raise ValueError("it holds several values a row")
        except ValueError as error:
            raise refusal(self, position, error) from None
        return convert(self, position, values)

    cdef bint fill_row(self, Sources sources, list cells) except -1:
        if self.is_matrix:
            return fill_arrays(self, sources, from_cells(self, cells, None))
        return prepare_cells(self, cells) and Reader.fill_row(self, sources, cells)

    cdef bint fill(self, Sources sources, object data, Layout layout) except -1:
        try:
            if fill_in_place(self, sources, data, layout):
                return True
            if layout.container == RECORDS:  # the kernel checks their text itself
                return fill_arrays(self, sources, from_records(self, list(data), False))
        except BaseException as error:
            raise input_error(f"cannot read this {type(data).__name__}", error)
        return layout.container != SPARSE and fill_arrays(self, sources, self.arrays(data, layout))

    cdef list arrays(self, object data, Layout layout):
        try:
            return from_any(self, data, layout)
        except BaseException as error:
            raise input_error(f"cannot read this {type(data).__name__}", error)

    def read(self, data):
        """Returns a matrix for each of the model's inputs, or raises InputError."""
        return self.arrays(data, layout_of(data))

    def dense_pieces(self, matrix):
        """Yields a sparse matrix's rows as arrays of bounded size. There is always at least one."""
        description = self.features.description
        if description.refuses_sparse:
            raise InputError(
                "the library answers otherwise for sparse data, and this model was converted for "
                "dense data; convert it with a sparse sample"
            )
        try:
            matrix = checked_rows(matrix)
            self.features.check_width(matrix.shape[1], "the sparse matrix")
        except BaseException as error:
            raise input_error(f"cannot read this {type(matrix).__name__}", error)
        absent = np.nan if description.absent_is_missing else 0
        step = max(MOST_DENSE_CELLS // self.count, 1)
        for first in range(0, max(matrix.shape[0], 1), step):
            rows = matrix[first : first + step].tocoo()
            dense = np.full(rows.shape, absent, np.result_type(rows.dtype, np.float32))
            dense[rows.row, rows.col] = rows.data
            yield dense
