cimport cython


@cython.final
cdef class Zipper:
    cdef str output
    cdef tuple keys
    cdef Py_ssize_t* columns
    cdef dict template

    cdef list zip(self, const float* scores, size_t count, size_t width)
