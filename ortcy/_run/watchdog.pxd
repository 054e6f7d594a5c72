cimport cython

from ortcy._runtime.execute cimport Control


@cython.final
cdef class Limit(Control):
    cdef object timeout
    cdef readonly object run_options
    cdef double deadline
    cdef bint borrows  # whether `handle` borrows from `run_options`

    cdef int renew(self) except -1
    cdef int start(self) except -1
    cdef int end(self) except -1
    cdef int take(self, object run_options) except -1
    cdef double enforce(self, double now) except -1
