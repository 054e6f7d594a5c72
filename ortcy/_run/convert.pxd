cimport numpy as cnp

from ortcy._values.arrays cimport Owner
from ortcy._values.shapes cimport Origin
from ortcy._values.side cimport Side


# For an input that is a tensor: an array of its type and shape, in any layout.
cdef cnp.ndarray conform_input(Side side, Py_ssize_t position, object value, Origin origin)
# Replaces each value by a plain array of its input's type and shape, an Owner, or None.
cdef int convert_all(Side side, list values, Origin origin) except -1
cdef Owner build(object value, object declared)
