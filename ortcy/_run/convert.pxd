cimport numpy as cnp
from libc.stdint cimport int64_t

from ortcy._values.arrays cimport Owner
from ortcy._values.shapes cimport Origin, fits
from ortcy._values.side cimport Port, Side


# For an input that is a tensor: an array of its type and shape, in any layout.
cdef cnp.ndarray conform_input(Side side, Py_ssize_t position, object value, Origin origin)
# Replaces each value by a plain array of its input's type and shape, an Owner, or None.
cdef int convert_all(Side side, list values, Origin origin) except -1
cdef Owner build(object value, object declared)


cdef inline bint is_ready(const Port* port, object value) noexcept:
    """Whether the runtime can read `value` where it lies."""
    return (
        cnp.PyArray_CheckExact(value)
        and cnp.PyArray_TYPE(<cnp.ndarray>value) == port.numpy_type
        and port.numpy_type != cnp.NPY_BOOL
        and cnp.PyArray_ISCARRAY_RO(<cnp.ndarray>value)
        and fits(
            port, cnp.PyArray_NDIM(<cnp.ndarray>value),
            <const int64_t*>cnp.PyArray_DIMS(<cnp.ndarray>value)
        )
    )
