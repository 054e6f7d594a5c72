cimport cython

from ortcy._load.model cimport Model
from ortcy._runtime.execute cimport Control
from ortcy.capi cimport OrtRunOptions


@cython.final
cdef class Limit(Control):
    cdef object timeout
    cdef readonly object run_options
    cdef double deadline
    # `handle` is one of these two.
    cdef OrtRunOptions* copy
    cdef OrtRunOptions* original  # that of `run_options`, if the runtime can read it

    cdef int start(self, Model model) except -1
    cdef object blame(self, object error)
    cdef int end(self) except -1
    cdef int take(self, object run_options) except -1
    cdef double enforce(self, double now) except -1
