cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t
from libcpp.vector cimport vector

from ortcy._runtime.bundle cimport (
    Cells, Column, DirectCall, Matrix, Piece, RowKernel, SparseInput, StagedColumn, TextStore,
)
from ortcy._values.shapes cimport Origin
from ortcy._values.side cimport Port, Side


# A column whose text is Python's objects, and so must be encoded under the GIL.
cdef struct ObjectColumn:
    size_t input
    size_t column
    Piece piece


# Where the inputs of one direct call lie. It is used again after `clear`.
#
# A method that returns False did not recognise its value, which is then left to the general
# conversion. Another value may be read in its place.
@cython.final
cdef class Sources:
    cdef const RowKernel* kernel
    cdef Side side
    cdef size_t rows  # those of the first input, which all others must have
    cdef DirectCall call
    cdef list kept  # what owns the memory, unless the caller holds that
    # How the next value is read. `clear` resets both.
    cdef const char* null_text  # if set, two C strings in a row: the texts for None and for NaN
    cdef bint absent_is_missing  # in a sparse matrix

    cdef vector[Matrix] matrices
    cdef vector[vector[Column]] columns  # of the inputs whose columns lie apart
    cdef vector[int64_t] scalars  # room for one element of each input
    cdef vector[Piece] pieces
    cdef vector[StagedColumn] staged
    cdef vector[SparseInput] sparse
    cdef vector[ObjectColumn] objects
    cdef vector[int32_t] codes  # those of `objects`, for the selected rows
    # Where the kernel takes an input's text, a code is the index of a copy in `texts`.
    cdef TextStore texts
    cdef size_t lasting_texts  # how many of those all rows need, whichever are selected

    cdef bint read(self, size_t input, object value, Origin origin) except -1
    # Starts an input of that shape. Each of its columns is then added.
    cdef bint open(self, size_t input, Origin origin, size_t rows, size_t width) except -1
    cdef bint add(self, size_t input, size_t column, Piece* pieces, size_t count) except -1

    # How many rows may be selected at a time.
    cdef size_t most_rows(self) noexcept
    # Points `call` at rows that follow those selected before. False if an object is not text.
    cdef bint select(self, size_t first, size_t count) except -1
    cdef void clear(self) noexcept

cdef Sources new_sources(const RowKernel* kernel, Side side)

# The cells along one axis of `array`, from its first element. Their format may be Unknown.
cdef Cells cells_of(cnp.ndarray array, int axis) noexcept


cdef inline bint takes_rank(const Port* port, int rank) noexcept nogil:
    """Where the rank is not declared, a vector could be a row or a column."""
    return rank == 2 or rank == port.rank == 1
