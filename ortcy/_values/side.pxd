cimport cython
from libc.stdint cimport int64_t
from libcpp.vector cimport vector


# An input or output, as far as code without the GIL needs to know it.
cdef struct Port:
    const char* name
    int element  # 0 unless it is a tensor
    int numpy_type  # that of an array that can be passed as it is, or -1
    int rank  # 0 for any: the C API does not tell a scalar from an unknown rank
    const int64_t* shape  # -1 for any size
    bint optional
    bint zipped  # an output that the session turns into dicts
    bint duplicate  # an output that the model lists again later
    Py_ssize_t source  # the input that is passed straight through as this output, or -1


@cython.final
cdef class Side:
    cdef vector[Port] ports
    cdef vector[vector[int64_t]] shapes
    cdef list encoded_names
    cdef readonly list names
    cdef readonly list types
    cdef dict positions
    cdef list last_names  # the keys of the last dict of inputs, in its order
    cdef vector[Py_ssize_t] last_positions

    cdef str describe(self, Py_ssize_t position)
    cdef Py_ssize_t find(self, object name, str role) except -1
    # `find` for the key of a dict of inputs, which is often the very object that it was last time.
    cdef Py_ssize_t find_again(self, object name, Py_ssize_t turn) except -1
