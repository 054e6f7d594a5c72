# What the direct calls share. Private to ortcy.
cimport numpy as cnp
from cpython.ref cimport Py_INCREF


cdef extern from "numpy/arrayobject.h":
    object PyArray_Empty(int rank, cnp.npy_intp* shape, cnp.dtype dtype, int fortran)


cdef extern from "common/isa.hpp" namespace "ortcy" nogil:
    cdef enum class Isa:
        Portable
        Avx2
        Avx512

    const char* isa_name(Isa isa)
    bint cpu_supports(Isa isa)
    Isa selected_isa() except +


cdef inline cnp.ndarray plain(object value):
    """`value` as a contiguous, aligned array in this machine's byte order; itself if it is one."""
    if cnp.PyArray_Check(value) and not cnp.PyArray_CheckExact(value):
        if hasattr(value, "mask") and value.mask.any():
            raise ValueError("the array has masked entries; give them a value with its `filled`")
    return cnp.PyArray_FROM_OF(value, cnp.NPY_ARRAY_IN_ARRAY | cnp.NPY_ARRAY_NOTSWAPPED)


cdef inline cnp.ndarray empty_like(cnp.ndarray array, cnp.dtype dtype):
    Py_INCREF(dtype)  # numpy takes this reference
    return PyArray_Empty(cnp.PyArray_NDIM(array), cnp.PyArray_DIMS(array), dtype, 0)
