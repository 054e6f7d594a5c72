cimport cython

from ortcy._inputs.layout cimport Layout
from ortcy._inputs.table cimport TableReader
from ortcy._run.runner cimport Runner


@cython.final
cdef class Served:
    cdef readonly object session
    cdef readonly object features
    cdef readonly TableReader reader
    cdef Runner runner
    cdef list output_names
    cdef object complete  # None, or what adds the inputs that the reader does not make

    # The outputs at the positions in `wanted`. `layout` is that of `data`.
    cpdef list answer(self, object data, Layout layout, list wanted)
