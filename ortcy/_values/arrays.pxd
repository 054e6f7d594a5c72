cimport numpy as cnp
from libc.stdint cimport int64_t

from ortcy.capi cimport OrtValue as Handle


cdef enum:
    MAX_RANK = 32  # numpy 1's limit
    FLOAT = 1
    INT32 = 6
    INT64 = 7
    STRING = 8
    BOOL = 9
    FLOAT16 = 10
    DOUBLE = 11
    BFLOAT16 = 16
    FIRST_PACKED = 21

cdef struct Layout:
    int element
    int rank
    int64_t shape[MAX_RANK]
    size_t size  # in elements
    void* data


# Releases a value. Arrays that view the value hold this as their base.
cdef class Owner:
    cdef Handle* handle
    cdef object borrowed  # whatever owns memory that the value points into

cdef Owner own(Handle* handle, object borrowed)

# 0 where numpy's bytes are not the runtime's: strings, packed types and unknown ones.
cdef size_t item_size(int element) noexcept nogil
cdef cnp.ndarray new_array(int element, int rank, const int64_t* shape)
# `array` contiguous, aligned, in native byte order, and with bools of 0 or 1.
cdef cnp.ndarray plain(cnp.ndarray array)

cdef int read_layout(Handle* value, Layout* layout) except -1 nogil
cdef Handle* borrow(void* data, int element, int rank, const int64_t* shape) except NULL nogil
# Borrows the memory of `array`, which is plain, unless its type has no item size.
cdef Handle* from_array(cnp.ndarray array, int element) except NULL

cdef cnp.ndarray copy_of(Handle* value, const Layout* layout)
cdef cnp.ndarray view_of(Owner owner, const Layout* layout)
# An array, list, dict or None that shares nothing with `value`.
cdef object to_python(Handle* value)
