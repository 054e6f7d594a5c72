cimport cython
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from ortcy._load.create cimport OrtcyShortcut
from ortcy._runtime.domains cimport Domains
from ortcy.capi cimport OrtSession


# An input or output, as far as code without the GIL needs to know it.
cdef struct Port:
    const char* name
    int element  # 0 unless it is a tensor
    int numpy_type  # that of an array that can be passed as it is, or -1
    int rank  # 0 for any: the C API does not tell a scalar from an unknown rank
    const int64_t* shape  # -1 for any size
    bint optional
    bint zipped  # an output that the session turns into dicts
    bint duplicate  # an output whose name stands for another position
    Py_ssize_t source  # the input that an output merely repeats, or -1
    size_t slot  # the output of the shortcut that an output is


@cython.final
cdef class Side:
    cdef vector[Port] ports
    cdef vector[vector[int64_t]] shapes
    cdef list encoded_names
    cdef readonly list names
    cdef readonly list types
    cdef dict positions

    cdef str describe(self, Py_ssize_t position)
    cdef Py_ssize_t find(self, object name, str role) except -1


@cython.final
cdef class Model:
    cdef OrtSession* handle
    cdef Domains domains
    cdef long process
    cdef bint stale  # inherited through fork in a state that could hang
    cdef OrtcyShortcut shortcut  # `run` is NULL if there is none
    cdef readonly Side inputs  # the graph's inputs, then its overridable initializers
    cdef readonly Side outputs
    cdef readonly Py_ssize_t input_count
    cdef Py_ssize_t required_count  # the inputs up to the last that is not optional
    cdef list stages  # one for each input
    cdef list zippers  # for each output, None or what turns it into dicts
    cdef readonly object prepared
    cdef readonly object options
    cdef readonly str token

    cdef int open(self, object source) except -1
    cdef int read_signature(self) except -1
    cdef bint shortcut_applies(self) except -1
    cdef int reopen(self) except -1


cdef inline bint fits(const Port* port, int rank, const int64_t* shape) noexcept nogil:
    cdef int axis
    if port.rank != rank:
        return port.rank == 0
    for axis in range(rank):
        if port.shape[axis] != shape[axis] and port.shape[axis] >= 0:
            return False
    return True


cdef inline bint takes_shortcut(
    const OrtcyShortcut* shortcut, int rank, const int64_t* shape
) noexcept nogil:
    return (
        shortcut.run != NULL and rank == 2 and 0 < <size_t>shape[0] <= shortcut.max_rows
        and <size_t>shape[1] >= shortcut.min_columns
    )
