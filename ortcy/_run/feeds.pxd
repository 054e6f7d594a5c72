cimport numpy as cnp
from cpython.list cimport PyList_GET_ITEM, PyList_GET_SIZE

from ortcy._inputs.reader cimport Match, Reader
from ortcy._load.model cimport Model
from ortcy._values.shapes cimport Origin


# A new list with one value for each input, or None where it is left out. It may end early.
cdef list arrange(Model model, object inputs, Origin* origin)
cdef bint is_frame(object value) except -1
cdef Reader reader_of(Model model)
# Where the inputs are among a frame's columns. None means that the whole frame is the only input.
cdef Match match_of(Model model, object frame)


cdef inline object sole_value(Model model, object inputs):
    """The value in the usual ways to pass a model's only input, or else None."""
    if model.inputs.ports.size() != 1:
        return None
    if type(inputs) is list:
        return <object>PyList_GET_ITEM(inputs, 0) if PyList_GET_SIZE(inputs) == 1 else None
    if type(inputs) is dict:
        return (<dict>inputs).get(model.inputs.names[0]) if len(<dict>inputs) == 1 else None
    return inputs if cnp.PyArray_CheckExact(inputs) else None
