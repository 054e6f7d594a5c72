cimport cython


cdef enum Container:
    NDARRAY
    DICT
    RECORDS
    ROWS
    VALUES
    MIXED
    PANDAS
    POLARS
    ARROW
    SPARSE
    STREAM
    OTHER
    CONTAINER_COUNT


@cython.final
cdef class Layout:
    cdef Container container
    cdef readonly tuple names
    cdef readonly tuple dtypes
    cdef tuple key
    cdef Py_hash_t hash
    # For polars and Arrow: whether each column has a type that is safe and cheap to export.
    cdef list are_plain

cpdef Layout layout_of(object data)
# `layout_of`, for a dict.
cdef Layout layout_of_dict(dict record)
# Whether `value` is one value, and not a row or a column of them.
cdef bint is_cell(object value) except -1
# Puts a record's values in `values`. False unless its keys are `names`, in their order.
cdef bint take_values(dict record, tuple names, list values) except -1
