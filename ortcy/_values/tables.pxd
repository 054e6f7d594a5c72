cimport numpy as cnp
from libcpp.vector cimport vector

from ortcy._runtime.bundle cimport Piece
from ortcy._values.columns cimport Sources


# A frame's columns, where they lie. It must be held until the call has ended. As in Sources, False
# means "not recognised", and so does None.
cdef class Table:
    cdef size_t rows
    cdef size_t width
    cdef vector[Piece] pieces

    # Lists in `pieces` the column at `index`.
    cdef bint find(self, size_t index) except -1
    # Reads all columns as one input, or those at `indices`.
    cdef bint read_whole(self, Sources sources, size_t input, list indices) except -1
    cdef bint read_column(self, Sources sources, size_t input, Py_ssize_t index) except -1
    # The first value of each column at `indices`, as a Python number, a str or None.
    cdef list first_row(self, list indices)
    cdef object first_value(self, size_t index)


# `dictionaries` remembers exported categories from one frame to the next.
cdef Table open_pandas(object frame, dict dictionaries)
# These export every column, so each must have a plain type.
cdef Table open_polars(object frame)
cdef Table open_arrow(object frame)

# For each column of a pandas frame, its block or its row in that: a contiguous vector of intp.
cdef cnp.ndarray block_numbers(object manager, bint of_rows)
