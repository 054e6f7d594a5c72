cimport numpy as cnp

from ortcy._values.side cimport Port


# Writes `value` as one element of a numeric type. False leaves it to the general conversion.
cdef bint read_number(object value, int element, void* target) except -1
# A scalar, a list of them or a list of such lists, as an array of the port's type and shape.
# None leaves it to the general conversion.
cdef cnp.ndarray read_scalars(const Port* port, object value)
# None, a float's NaN, or pandas' NA. It runs no Python code.
cdef bint is_missing(object value) noexcept
