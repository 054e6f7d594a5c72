cimport cython
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from ortcy._runtime.bundle cimport Piece


# The structures of Arrow's C data interface.
cdef struct ArrowSchema:
    const char* format
    const char* name
    const char* metadata
    int64_t flags
    int64_t n_children
    ArrowSchema** children
    ArrowSchema* dictionary
    void (*release)(ArrowSchema*) noexcept
    void* private_data

cdef struct ArrowArray:
    int64_t length
    int64_t null_count
    int64_t offset
    int64_t n_buffers
    int64_t n_children
    const char** buffers
    ArrowArray** children
    ArrowArray* dictionary
    void (*release)(ArrowArray*) noexcept
    void* private_data


# Keeps the memory of a column's or a table's chunks.
@cython.final
cdef class Chunks:
    cdef ArrowSchema schema
    cdef vector[ArrowArray] arrays
    cdef size_t rows

    # Appends a piece for each chunk of a table's column, or of the only one if `place` is -1.
    # False for a type that Cells cannot describe.
    cdef bint list_pieces(self, Py_ssize_t place, vector[Piece]& pieces) except -1


# None if `source` cannot export itself.
cdef Chunks export(object source)
