cimport cython
from libcpp.vector cimport vector

from ortcy._runtime.bundle cimport RowKernel
from ortcy._values.side cimport Side
from ortcy.capi cimport OrtValue as Handle


# What a direct call needs to know about a graph that is one RowKernel. Its inputs are the graph's.
@cython.final
cdef class Plan:
    cdef const RowKernel* kernel  # belongs to the runtime's session
    cdef vector[size_t] slots  # the kernel's output that each of the graph's is
    cdef list labels  # for each of the kernel's outputs, a list of str or None
    cdef size_t labels_per_row
    cdef bint zips  # some output becomes dicts
    cdef bint has_threads
    cdef size_t most_rows  # a larger call goes to the executor
    cdef bint has_text  # among its inputs or its outputs, for which it needs a workspace
    cdef bint is_brief  # one row is over sooner than the GIL could change hands

    # Inputs of no rows, for a run that only lends its threads. Empty if the rows are fixed.
    cdef vector[const char*] empty_names
    cdef vector[Handle*] empty_values

    cdef object workspace  # left by the last call for the next


# None unless the graph's inputs and outputs are the kernel's, of the same types.
cdef Plan make_plan(const RowKernel* kernel, Side inputs, Side outputs, route, bint has_threads)
