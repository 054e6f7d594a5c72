"""Reads values as JSON gives them. What these accept, `casts` would convert to the same bits."""

cimport cython
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.list cimport PyList_GET_ITEM, PyList_GET_SIZE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport Py_TYPE
from cpython.ref cimport Py_INCREF, PyObject
from libc.math cimport NAN, fabs, isinf, isnan
from libc.stdint cimport int32_t, int64_t
from libc.string cimport strcmp

from ortcy._values.arrays cimport (
    BOOL, DOUBLE, FLOAT, INT32, INT64, MAX_RANK, STRING, item_size, new_array,
)
from ortcy._values.shapes cimport ARRAY, coerce_shape

import numpy as np

cnp.import_array()

# A double holds every integer up to this.
cdef int64_t MOST_EXACT = 2**53
cdef object float32 = np.float32, float64 = np.float64, int32 = np.int32, int64 = np.int64
cdef set SCALARS = {float, int, bool, str, float32, float64, int32, int64}


cdef inline bint write_real(double number, int element, void* target) noexcept:
    if element == FLOAT:
        (<float*>target)[0] = <float>number
        return isinf(number) or not isinf(<float>number)
    if element == DOUBLE:
        (<double*>target)[0] = number
        return True
    if not fabs(number) <= MOST_EXACT or <int64_t>number != number:
        return False
    return write_integer(<int64_t>number, element, target)


cdef bint write_integer(int64_t number, int element, void* target) noexcept:
    if element == INT64:
        (<int64_t*>target)[0] = number
        return True
    if element == INT32:
        (<int32_t*>target)[0] = <int32_t>number
        return <int32_t>number == number
    if element == BOOL:
        (<char*>target)[0] = <char>number
        return number == 0 or number == 1
    if element != FLOAT and element != DOUBLE:
        return False
    return -MOST_EXACT <= number <= MOST_EXACT and write_real(<double>number, element, target)


cdef bint read_number(object value, int element, void* target) except -1:
    cdef int overflows
    cdef int64_t integer
    if type(value) is float or type(value) is float64:
        return write_real(PyFloat_AS_DOUBLE(value), element, target)
    if type(value) is int or type(value) is bool or type(value) is int64 or type(value) is int32:
        integer = PyLong_AsLongLongAndOverflow(value, &overflows)
        return not overflows and write_integer(integer, element, target)
    return type(value) is float32 and write_real(value, element, target)


cdef bint is_missing(object value) noexcept:
    if type(value) is int or type(value) is str:
        return False
    if isinstance(value, float):
        return isnan(PyFloat_AS_DOUBLE(value))
    return value is None or strcmp(Py_TYPE(value).tp_name, "NAType") == 0


cdef inline bint read_item(object item, int element, char* target) except -1:
    if element != STRING:
        if item is None:
            return write_real(NAN, element, target)
        return read_number(item, element, target)
    if type(item) is not str:
        return False
    Py_INCREF(item)
    (<PyObject**>target)[0] = <PyObject*>item  # over the null of a new array
    return True


cdef bint read_list(object items, Py_ssize_t count, int element, char* target) except -1:
    cdef size_t size = item_size(element) or sizeof(PyObject*)
    cdef Py_ssize_t index
    if type(items) is not list or PyList_GET_SIZE(items) != count:
        return False
    for index in range(count):
        if not read_item(<object>PyList_GET_ITEM(items, index), element, target + index * size):
            return False
    return True


@cython.cdivision(True)
cdef cnp.ndarray read_scalars(const Port* port, object value):
    cdef int64_t[2] given
    cdef int64_t[MAX_RANK] shape
    cdef int given_rank = 0, element = port.element
    if element not in (FLOAT, DOUBLE, INT32, INT64, BOOL, STRING):
        return None
    first = value
    while given_rank < 2 and type(first) is list and PyList_GET_SIZE(first):
        given[given_rank] = PyList_GET_SIZE(first)
        given_rank += 1
        first = <object>PyList_GET_ITEM(first, 0)
    if given_rank == 0 and type(value) not in SCALARS:
        return None
    cdef int rank = coerce_shape(port, ARRAY, given_rank, given, shape)
    if rank < 0:
        return None
    cdef cnp.ndarray array = new_array(element, rank, shape)
    cdef char* target = <char*>cnp.PyArray_DATA(array)
    if given_rank == 0:
        return array if read_item(value, element, target) else None
    if given_rank == 1:
        return array if read_list(value, given[0], element, target) else None
    cdef Py_ssize_t row_bytes = cnp.PyArray_NBYTES(array) // given[0], row
    for row in range(given[0]):
        if not read_list((<list>value)[row], given[1], element, target + row * row_bytes):
            return None
    return array
