cimport cython
from libcpp.atomic cimport atomic

from ortcy._load.model cimport Model
from ortcy._runtime.execute cimport Control


@cython.final
cdef class Runner:
    cdef Model model  # valid between enter and leave
    cdef atomic[long] state
    cdef bint opened
    cdef bint falls_back  # to the CPU, if a provider cannot start
    cdef int generation  # counts the models that `replace` has put in
    cdef object __weakref__

    cdef int open(self, Model model) except -1
    cdef Model current(self)
    cdef void close(self) noexcept
    cdef int enter(self) except -1 nogil
    cdef void leave(self) noexcept nogil
    cdef int recover(self) except -1
    cdef list run(self, object inputs, object output_names, Control control, bint as_values)
