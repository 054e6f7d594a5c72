cimport numpy as cnp
from cpython.list cimport PyList_GET_ITEM, PyList_GET_SIZE

from ortcy._load.model cimport Model
from ortcy._values.shapes cimport Origin


# A new list with one value for each input, or None where it is left out. It may end early.
cdef list arrange(Model model, object inputs, Origin* origin)
# A Frame, or None for any other value.
cdef object frame_of(object value)
# The place of each input's column, or None for an absent optional one. None in place of the list
# means that the whole frame is the only input.
cdef list places_in(Model model, object frame)


cdef inline object sole_value(Model model, object inputs):
    """The value in the usual ways to pass a model's only input, or else None."""
    if model.inputs.ports.size() != 1:
        return None
    if type(inputs) is list:
        return <object>PyList_GET_ITEM(inputs, 0) if PyList_GET_SIZE(inputs) == 1 else None
    if type(inputs) is dict:
        return (<dict>inputs).get(model.inputs.names[0]) if len(<dict>inputs) == 1 else None
    return inputs if cnp.PyArray_CheckExact(inputs) else None
