cimport cython

from ortcy._load.plan cimport Plan
from ortcy._runtime.domains cimport Domains
from ortcy._values.side cimport Side
from ortcy.capi cimport OrtSession


@cython.final
cdef class Model:
    cdef OrtSession* handle
    cdef Domains domains
    cdef bint has_kernels  # false if it cannot use the bundled library
    cdef long process
    cdef bint stale  # inherited through fork in a state that could hang
    cdef Plan plan  # None unless the executor can be skipped
    cdef Model program  # of a small network: the model whose kernel `plan` calls
    cdef readonly Side inputs  # the graph's inputs, then its overridable initializers
    cdef readonly Side outputs
    cdef readonly Py_ssize_t input_count
    cdef Py_ssize_t required_count  # the inputs up to the last that is not optional
    cdef object reader  # of frames, made when the first one comes
    cdef list stages  # one for each input
    cdef list zippers  # for each output, None or what turns it into dicts
    cdef readonly object prepared
    cdef readonly object options
    cdef readonly str token
    cdef readonly dict captured  # the values that each captured graph runs on

    cdef int open(self, object source) except -1
    cdef int open_program(self, object network) except -1
    cdef int read_signature(self) except -1
    cdef int reopen(self) except -1
