"""The layout of some data: its kind of container, and its columns' names and dtypes.

All that a call decides from its data's form is cached by layout. A layout is read from the data at
every call, and remembered only by what cannot change, so no call depends on an earlier one.
"""

cimport cython
cimport numpy as cnp
from cpython.dict cimport PyDict_Next
from cpython.list cimport PyList_GET_ITEM, PyList_GET_SIZE
from cpython.ref cimport PyObject
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE
from libc.string cimport memcmp

from ortcy._values.tables cimport block_numbers

import re
from collections.abc import Mapping
from functools import cache

import numpy as np

from ortcy._inputs.names import find_columns
from ortcy._values.faults import input_error
from ortcy._values.frames import frame_library, library_of

cnp.import_array()

cdef extern from "Python.h":
    bint is_str "PyUnicode_CheckExact"(PyObject* item)
    Py_ssize_t length_of "PyUnicode_GET_LENGTH"(PyObject* text)
    int width_of "PyUnicode_KIND"(PyObject* text)  # in bytes, of each character
    void* data_of "PyUnicode_DATA"(PyObject* text)

cdef enum:
    MOST_LAYOUTS = 256
    NUMBER_TYPES = 24  # numpy's type numbers up to float16's

cdef tuple KINDS = (
    "array", "dict", "records", "rows", "values", "mixed", "pandas", "polars", "arrow", "sparse",
    "stream", "other",
)
cdef dict FRAMES = {"pandas": PANDAS, "polars": POLARS, "pyarrow": ARROW}
# As polars and Arrow spell them. polars 1.33 aborts the process if asked to export objects.
cdef object PLAIN_DTYPE = re.compile(
    r"([iuf]|u?int|float)(8|16|32|64)|double|bool|str|(large_)?string(_view)?|cat|enum|dictionary.*"
)
cdef object NUMPY_SCALAR = np.generic

cdef dict layouts = {}
cdef list recent = [None] * <int>CONTAINER_COUNT  # the last layout of each container
cdef list dtype_names = [None] * <int>NUMBER_TYPES
cdef tuple last_index = (None, ())  # the immutable storage of a pandas Index, and its names
cdef tuple last_strings = (None, None, None)  # a class of pandas' text, its null, its dtype's name
cdef tuple last_schema = (None, None)  # an Arrow schema, and its layout


@cython.final
cdef class Layout:
    """The form of some data. Layouts are hashable, and equal for data of the same form.

    Attributes:
        kind: "array", "sparse", "pandas", "polars", "arrow", "dict" (of values or of columns), a
            list of "records", of "rows" or of "values", "stream" or "other". A list whose records
            or rows differ in their dtypes is "mixed".
        names: The name of each column. Empty if they go by position.
        dtypes: The name of each column's dtype, as its library spells it, or a single one for all
            columns. Python's own values have None, and data with only such values has no dtypes.
    """

    @property
    def kind(self):
        return KINDS[<int>self.container]

    def dtypes_of(self, names, count):
        """Returns the dtypes of a model's `count` columns, with None for any that has none.

        `names` are those of the model's columns, and may be empty.
        """
        if not (names and self.names and self.dtypes):
            dtypes = list(self.dtypes) * (count if len(self.dtypes) == 1 else 1)
            return dtypes if len(dtypes) == count else [None] * count
        matches = find_columns(self.names, names)
        return [self.dtypes[matches[name][0]] if name in matches else None for name in names]

    def __hash__(self):
        return self.hash

    def __eq__(self, other):
        return type(other) is Layout and self.key == (<Layout>other).key

    def __reduce__(self):
        return _restore, (self.kind, self.names, self.dtypes)

    def __repr__(self):
        return f"Layout({self.kind!r}, names={self.names!r}, dtypes={self.dtypes!r})"


def _restore(kind, names, dtypes):
    return intern(<Container><int>KINDS.index(kind), names, dtypes)


cdef inline bint is_same_name(PyObject* name, PyObject* other) noexcept:
    if name == other:
        return True
    if not (is_str(name) and is_str(other)):
        return False
    cdef Py_ssize_t length = length_of(name), width = width_of(name)
    if length != length_of(other) or width != width_of(other):
        return False
    return memcmp(data_of(name), data_of(other), length * width) == 0


cdef bint are_same_names(tuple names, tuple others) except -1:
    cdef Py_ssize_t index
    if PyTuple_GET_SIZE(names) != PyTuple_GET_SIZE(others):
        return False
    for index in range(0 if names is others else PyTuple_GET_SIZE(names)):
        if not is_same_name(PyTuple_GET_ITEM(names, index), PyTuple_GET_ITEM(others, index)):
            return False
    return True


cdef Layout intern(Container container, tuple names, tuple dtypes):
    cdef Layout layout = <Layout>recent[container]
    if layout is not None and are_same_names(layout.names, names):
        if are_same_names(layout.dtypes, dtypes):
            return layout
    # 1 equals 1.0 and True, but each of them matches another of a model's names.
    spellings = tuple([repr(name) for name in names if type(name) is not str])
    cdef tuple key = (container, names, dtypes, spellings)
    layout = <Layout>layouts.get(key)
    if layout is None:
        layout = Layout.__new__(Layout)
        layout.container, layout.names, layout.dtypes = container, names, dtypes
        layout.key, layout.hash = key, hash(key)
        if container == POLARS or container == ARROW:
            layout.are_plain = [PLAIN_DTYPE.fullmatch(dtype) is not None for dtype in dtypes]
        if len(layouts) >= MOST_LAYOUTS:
            layouts.clear()
        layouts[key] = layout
    recent[container] = layout
    return layout


cdef str name_of(cnp.dtype dtype):
    """numpy takes microseconds to name a dtype."""
    cdef int number = dtype.type_num
    if not (cnp.PyTypeNum_ISNUMBER(number) or number == cnp.NPY_OBJECT):
        return dtype.kind.to_bytes(1, "big").decode()  # without the length of its text
    if dtype_names[number] is None:
        dtype_names[number] = (<object>dtype).name
    return dtype_names[number]


cdef inline bint is_python_value(object value) noexcept:
    return (
        type(value) is float or type(value) is str or type(value) is int or value is None
        or type(value) is bool
    )


cdef bint is_cell(object value) except -1:
    if is_python_value(value) or isinstance(value, (str, bytes, NUMPY_SCALAR)):
        return True
    return not (hasattr(value, "__len__") or hasattr(value, "__array__") or hasattr(value, "numpy"))


cdef object dtype_of(object value):
    """The name of the dtype of a value or a column, or None."""
    if is_python_value(value):
        return None
    if cnp.PyArray_Check(value):
        return name_of((<cnp.ndarray>value).descr)
    if isinstance(value, NUMPY_SCALAR):
        return None if isinstance(value, str) else name_of(value.dtype)
    dtype = getattr(value, "dtype", None) if library_of(type(value)) else None
    return name_of(dtype) if isinstance(dtype, cnp.dtype) else None if dtype is None else str(dtype)


cdef inline bint are_python_values(list values) noexcept:
    cdef Py_ssize_t index
    for index in range(PyList_GET_SIZE(values)):
        if not is_python_value(<object>PyList_GET_ITEM(values, index)):
            return False
    return True


cdef tuple dtypes_in(object values):
    cdef tuple dtypes = tuple([dtype_of(value) for value in values])
    return dtypes if any(dtypes) else ()


cdef Layout layout_of_dict(dict record):
    # Fast path: the keys of the last record, with Python's own values.
    cdef Layout layout = <Layout>recent[DICT]
    cdef Py_ssize_t cursor = 0, index = 0
    cdef PyObject* key
    cdef PyObject* value
    if layout is not None and not layout.dtypes and len(layout.names) == len(record):
        while PyDict_Next(record, &cursor, &key, &value):
            if not is_same_name(key, PyTuple_GET_ITEM(layout.names, index)):
                break
            if not is_python_value(<object>value):
                break
            index += 1
        else:
            return layout
    return intern(DICT, tuple(record), dtypes_in(list(record.values())))


@cython.boundscheck(False)
@cython.wraparound(False)
cdef bint take_values(dict record, tuple names, list values) except -1:
    cdef Py_ssize_t cursor = 0, index = 0, count = len(names)
    cdef PyObject* key
    cdef PyObject* value
    if len(record) != count or len(values) != count:
        return False
    while index < count and PyDict_Next(record, &cursor, &key, &value):
        if not is_same_name(key, PyTuple_GET_ITEM(names, index)):
            return False
        values[index] = <object>value
        index += 1
    return index == count


cdef Layout layout_of_array(cnp.ndarray array):
    if not cnp.PyArray_TYPE(array) == cnp.NPY_VOID or not array.dtype.names:
        return intern(NDARRAY, (), (name_of(array.descr),))
    names = array.dtype.names
    return intern(OTHER, names, tuple([name_of(array.dtype[name]) for name in names]))


cdef tuple dtypes_of_row(object row):
    if type(row) is list and are_python_values(<list>row):
        return ()
    if isinstance(row, (list, tuple)):
        return dtypes_in(row)
    return dtypes_in((row,))


cdef bint holds_python_values(dict record) noexcept:
    cdef Py_ssize_t cursor = 0
    cdef PyObject* value
    while PyDict_Next(record, &cursor, NULL, &value):
        if not is_python_value(<object>value):
            return False
    return True


cdef Layout layout_of_records(list records):
    """The names are those of the first record. Others may differ, as long as none has dtypes."""
    cdef Layout first = layout_of(records[0]), layout
    cdef Py_ssize_t index
    for index in range(1, len(records)):
        record = records[index]
        if not first.dtypes and type(record) is dict and holds_python_values(<dict>record):
            continue
        layout = layout_of(record) if isinstance(record, Mapping) else first
        if (layout.dtypes or first.dtypes) and layout is not first:
            return intern(MIXED, (), ())
    return intern(RECORDS, first.names, first.dtypes)


cdef Layout layout_of_list(list items):
    cdef tuple dtypes
    cdef Py_ssize_t index
    first = items[0] if items else None
    if type(first) is not list and type(first) is not dict and is_cell(first):
        dtypes = dtypes_of_row(items)
        return intern(VALUES, (), dtypes[:1] if dtypes and len(set(dtypes)) == 1 else dtypes)
    if type(first) is not list and isinstance(first, (dict, Mapping)):
        return layout_of_records(items)
    dtypes = dtypes_of_row(first)
    for index in range(1, len(items)):
        if not are_same_names(dtypes_of_row(items[index]), dtypes):
            return intern(MIXED, (), ())
    return intern(ROWS, (), dtypes)


cdef tuple pandas_names(object index):
    """An Index can be changed in place, but a range or an Arrow array behind it cannot."""
    global last_index
    storage = getattr(index, "_range", None)
    if storage is None:
        values = getattr(index, "_data", None)
        if cnp.PyArray_CheckExact(values) and cnp.PyArray_ISOBJECT(<cnp.ndarray>values):
            return tuple(cnp.PyArray_ToList(<cnp.ndarray>values))
        if (storage := getattr(values, "_pa_array", None)) is None:
            return tuple(index.tolist())
    cdef tuple last = last_index
    cdef bint is_range = type(storage) is range
    if last[0] is not storage and not (is_range and type(last[0]) is range and last[0] == storage):
        # pandas reads its Arrow-backed strings several times slower than Arrow does.
        last = last_index = storage, tuple(storage if is_range else storage.to_pylist())
    return last[1]


cdef object extension_name(object values):
    """pandas takes longer to name the dtypes of its text than a small model takes to run."""
    global last_strings
    dtype = getattr(values, "_dtype", None)
    if dtype is None:
        return values.dtype.name
    null = getattr(dtype, "_na_value", None)
    cdef tuple last = last_strings
    if last[0] is type(dtype) and last[1] is null:
        return last[2]
    name = values.dtype.name
    if name == "str" or name == "string":
        last_strings = type(dtype), null, name
    return name


cdef Layout layout_of_pandas(object frame):
    manager = frame._mgr
    cdef tuple names = pandas_names(manager.axes[0])
    cdef list block_dtypes = []
    for block in manager.blocks:
        values = block.values
        if cnp.PyArray_CheckExact(values):
            block_dtypes.append(name_of((<cnp.ndarray>values).descr))
        else:
            block_dtypes.append(extension_name(values))
    cdef cnp.ndarray blocks = block_numbers(manager, False)
    cdef const cnp.npy_intp* numbers = <const cnp.npy_intp*>cnp.PyArray_DATA(blocks)
    if cnp.PyArray_DIM(blocks, 0) != len(names):
        raise ValueError("its blocks do not fit its columns; build it again")
    cdef Py_ssize_t index
    cdef tuple dtypes = tuple([block_dtypes[numbers[index]] for index in range(len(names))])
    return intern(PANDAS, names, dtypes)


cdef Layout layout_of_polars(object frame):
    inner = getattr(frame, "_df", None)
    if hasattr(inner, "dtype_strings"):  # several times quicker than the public way
        return intern(POLARS, tuple(<list?>inner.columns()), tuple(<list?>inner.dtype_strings()))
    return intern(POLARS, tuple(frame.columns), tuple(map(str, frame.dtypes)))


cdef Layout layout_of_arrow(object table):
    global last_schema
    schema = table.schema
    cdef tuple last = last_schema
    if last[0] is None or not schema.equals(last[0]):
        dtypes = tuple(["float32" if name == "float" else name for name in map(str, schema.types)])
        last = last_schema = schema, intern(ARROW, tuple(schema.names), dtypes)
    return last[1]


@cache
def _container_of(kind):
    library = library_of(kind)
    if frame_library(kind):
        return FRAMES[library]
    if library == "scipy":
        return SPARSE
    # Columns that lie in memory offer an Arrow stream too.
    if hasattr(kind, "collect_schema" if library == "polars" else "__arrow_c_stream__"):
        return OTHER if library and hasattr(kind, "__len__") else STREAM
    if issubclass(kind, (list, tuple)):
        return ROWS
    return DICT if issubclass(kind, Mapping) else OTHER


cdef Layout layout_of_any(object data):
    if type(data) is list:
        return layout_of_list(<list>data)
    cdef int container = _container_of(type(data))
    if container == PANDAS:
        return layout_of_pandas(data)
    if container == POLARS:
        return layout_of_polars(data)
    if container == ARROW:
        return layout_of_arrow(data)
    if container == ROWS:
        return layout_of_list(list(data))
    if container == DICT:
        return layout_of_dict(dict(data))
    if cnp.PyArray_Check(data) and data.dtype.names:
        return layout_of_array(<cnp.ndarray>data)
    return intern(<Container>container, (), () if container == STREAM else dtypes_in((data,)))


cpdef Layout layout_of(object data):
    """Returns the Layout of any data. It reads no values, and consumes no stream."""
    if type(data) is dict:
        return layout_of_dict(<dict>data)
    if cnp.PyArray_CheckExact(data):
        return layout_of_array(<cnp.ndarray>data)
    try:
        return layout_of_any(data)
    except BaseException as error:
        raise input_error(f"cannot read this {type(data).__name__}", error)
