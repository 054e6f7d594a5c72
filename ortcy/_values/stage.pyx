"""Copying a small input into a value that exists is quicker than making a value over it."""

cimport cython
from cpython.ref cimport PyObject
from libc.string cimport memcpy

from ortcy._values.arrays cimport from_array, own

cnp.import_array()

cdef extern from "Python.h":
    Py_ssize_t Py_REFCNT(PyObject* item)  # given an object, Cython would add a reference

cdef enum:
    MOST_BYTES = 1024


@cython.final
cdef class Stage:
    cdef object take(self, cnp.ndarray array, int element):
        cdef size_t size = cnp.PyArray_NBYTES(array)
        cdef bint repeated = size == self.last_size
        self.last_size = size
        if not 0 < size <= MOST_BYTES:
            return array
        if self.owner is None or not cnp.PyArray_SAMESHAPE(array, <cnp.ndarray>self.owner.borrowed):
            if not repeated:  # with sizes that vary, a new value would be made for each run
                return array
            copy = cnp.PyArray_NewCopy(array, cnp.NPY_CORDER)
            self.owner = own(from_array(copy, element), copy)
        elif Py_REFCNT(<PyObject*>self.owner) > 1:  # another run is reading it
            return array
        memcpy(cnp.PyArray_DATA(<cnp.ndarray>self.owner.borrowed), cnp.PyArray_DATA(array), size)
        return self.owner
