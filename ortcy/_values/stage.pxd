cimport cython
cimport numpy as cnp

from ortcy._values.arrays cimport Owner


# A value of the runtime that is reused for one input, as long as that is small and keeps its shape.
@cython.final
cdef class Stage:
    cdef Owner owner  # None, or a value over an array of its own
    cdef size_t last_size

    # An Owner that holds a copy of `array`, which is plain and numeric, or else `array` itself.
    cdef object take(self, cnp.ndarray array, int element)
