cimport cython
from libcpp.vector cimport vector

from ortcy._run.direct cimport Span
from ortcy._run.runner cimport Runner


@cython.final
cdef class MethodCall:
    cdef object method  # the Predictor's own, for the calls that the kernel does not answer
    cdef Runner runner
    cdef int generation  # the runner's, when this was made
    cdef size_t slot  # among the kernel's outputs
    cdef vector[size_t] columns  # the first of each of the kernel's inputs
    cdef Span rows, answers  # their types and shapes, whatever the number of rows

    cdef int run(self, const Span* rows, const Span* answers) except -1 nogil
