from libcpp.vector cimport vector

from ortcy._runtime.bundle cimport Piece
from ortcy._values.columns cimport Sources


# A frame's columns, where they lie. As in Sources, False means "not recognised".
cdef class Table:
    cdef size_t rows
    cdef size_t width
    cdef vector[Piece] pieces

    # Lists in `pieces` the column at `place`.
    cdef bint find(self, size_t place, Sources sources) except -1
    # Reads all columns as one input, or those at `places`.
    cdef bint read_whole(self, Sources sources, size_t input, list places) except -1
    cdef bint read_column(self, Sources sources, size_t input, size_t place) except -1


# None if the frame does not show its memory. The result must be held until the call has ended.
cdef Table open_table(object frame)
