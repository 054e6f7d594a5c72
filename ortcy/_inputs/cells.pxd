cimport cython
cimport numpy as cnp


# How the values of one column become elements of an input.
@cython.final
cdef class Rule:
    cdef object dtype  # of the input
    cdef int element  # as `write` stores values: the input's type, or STRING for objects to cast
    cdef bint is_text
    cdef bint refuses_missing  # and infinities
    cdef bint spells_integers
    cdef bint takes_bytes
    cdef set known  # the only values that the model has an answer for, or None
    cdef tuple categories  # what the codes stand for, or None if the column takes none

    # These raise BadValue.
    cdef int write(self, object value, char* target) except -1
    cdef object decode(self, object code)
    # A vector of the input's dtype.
    cdef cnp.ndarray convert(self, cnp.ndarray values, bint are_codes)
