cimport cython
cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE
from libc.float cimport FLT_MAX
from libc.math cimport fabs

from ortcy._values.arrays cimport DOUBLE


# How the values of one column become elements of an input.
@cython.final
cdef class Rule:
    cdef object dtype  # of the input
    cdef int element  # as `write` stores values: the input's type, or STRING for objects to cast
    cdef size_t item_size  # of that element
    cdef bint takes_any_float  # that is finite, even as a float32
    cdef bint is_text
    cdef bint refuses_missing  # and infinities
    cdef bint spells_integers
    cdef bint keeps_none
    cdef bint takes_bytes
    # Computes the input from the column's values, which `write` then only collects. Or None.
    cdef object preparer
    cdef set known  # the only values that the model has an answer for, or None
    cdef tuple categories  # what the codes stand for, or None if the column takes none

    # These raise BadValue.
    cdef int write(self, object value, char* target) except -1
    cdef object decode(self, object code)
    # A vector of the input's dtype.
    cdef cnp.ndarray convert(self, cnp.ndarray values, bint are_codes)


cdef inline int write_cell(Rule rule, object value, char* target) except -1:
    """`rule.write`, with a fast path for ordinary floats."""
    if not (rule.takes_any_float and type(value) is float):
        return rule.write(value, target)
    cdef double number = PyFloat_AS_DOUBLE(value)
    if not fabs(number) <= FLT_MAX:
        return rule.write(value, target)
    if rule.element == DOUBLE:
        (<double*>target)[0] = number
    else:
        (<float*>target)[0] = <float>number
    return 0
