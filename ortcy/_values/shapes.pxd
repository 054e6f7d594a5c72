cimport numpy as cnp
from libc.stdint cimport int64_t

from ortcy._values.side cimport Port


# What a value was taken from. A frame's rows stay rows.
cdef enum Origin:
    ARRAY
    FRAME_COLUMN
    WHOLE_FRAME

cdef enum:
    MISFIT = -1
    ROW_OR_COLUMN = -2
    SEVERAL_A_ROW = -3


# Writes the shape that `port` reads a value as, and returns its rank, or one of the faults above.
# `result` has room for MAX_RANK sizes. Only axes of size 1 are ever added or dropped.
cdef int coerce_shape(
    const Port* port, Origin origin, int rank, const int64_t* shape, int64_t* result
) noexcept nogil
# `array` in that shape. Raises ValueError with a phrase about it.
cdef cnp.ndarray reshaped(const Port* port, Origin origin, cnp.ndarray array)


cdef inline bint fits(const Port* port, int rank, const int64_t* shape) noexcept nogil:
    cdef int axis
    if port.rank != rank:
        return port.rank == 0
    for axis in range(rank):
        if port.shape[axis] != shape[axis] and port.shape[axis] >= 0:
            return False
    return True
