cimport cython

from ortcy._runtime.execute cimport Control


@cython.final
cdef class Limit(Control):
    cdef object timeout
    cdef object run_options
    cdef double deadline

    cdef double enforce(self, double now) except -1
