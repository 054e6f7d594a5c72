cimport numpy as cnp
from libc.stdint cimport int64_t

from ortcy._values.arrays cimport Owner
from ortcy._load.model cimport Model, Port, Side, fits


# A new list with one value for each input, or None where it is left out. It may end early.
cdef list arrange(Model model, object inputs)
# A plain array of the port's type and shape, or else an Owner.
cdef object convert(Side side, Py_ssize_t position, object value)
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
