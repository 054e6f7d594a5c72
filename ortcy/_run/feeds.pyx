"""Matches what a caller passes to the model's inputs."""

cimport cython
from libc.math cimport NAN
from libc.stdint cimport int64_t

from ortcy._values.arrays cimport BFLOAT16, DOUBLE, FLOAT, FLOAT16, MAX_RANK
from ortcy._values.shapes cimport ARRAY, FRAME_COLUMN, coerce_shape
from ortcy._values.side cimport Port, Side

from collections.abc import Mapping

from ortcy._values.faults import input_error
from ortcy._values.frames import as_frame, library_of, match_columns
from ortcy.errors import InputError

cnp.import_array()


cdef inline bint takes_one_float(const Port* port) noexcept:
    cdef int64_t[MAX_RANK] shape
    if port.optional or port.element not in (FLOAT, DOUBLE, FLOAT16, BFLOAT16):
        return False
    return coerce_shape(port, ARRAY, 0, NULL, shape) >= 0


@cython.boundscheck(False)
@cython.wraparound(False)
cdef list by_name(Model model, dict feeds):
    cdef Side side = model.inputs
    cdef Py_ssize_t count = side.ports.size(), position
    cdef list values = [None] * count
    cdef Py_ssize_t turn = 0
    for name, value in feeds.items():
        position = side.find_again(name, turn)
        turn += 1
        if value is None and takes_one_float(&side.ports[position]):
            value = NAN
        values[position] = value
    for position in range(model.required_count):
        if values[position] is None and not side.ports[position].optional:
            missing = [
                name for index, name in enumerate(side.names)
                if not side.ports[index].optional and name not in feeds
            ]
            if missing:
                raise InputError(f"the inputs {missing} are missing; {list(feeds)} were given")
    return values


cdef object frame_of(object value):
    if type(value) is dict or type(value) is list or cnp.PyArray_CheckExact(value):
        return None
    return as_frame(value)


cdef list places_in(Model model, object frame):
    cdef Side side = model.inputs
    cdef const Port* port = side.ports.data()
    cdef bint is_sole = model.input_count == 1
    if is_sole and not (port.rank == 1 or (port.rank == 2 and port.shape[1] == 1)):
        return None
    cdef list names = frame.names()
    cdef tuple layout = model.last_layout
    if layout is not None and (layout[0] is names or layout[0] == names):
        return layout[1]
    if is_sole and side.names[0] not in names:
        return None
    wanted = side.names[:model.input_count]
    required = [name for index, name in enumerate(wanted) if not side.ports[index].optional]
    places = match_columns(names, required, wanted)
    if set(map(type, names)) == {str}:  # 1 equals 1.0, and yet matches another input
        model.last_layout = names, places
    return places


cdef list from_frame(Model model, object frame, Origin* origin):
    try:
        places = places_in(model, frame)
        if places is None:
            return [frame.table]
        origin[0] = FRAME_COLUMN
        return [None if place is None else frame.column(place) for place in places]
    except BaseException as error:
        raise input_error(f"cannot take the inputs from this {type(frame.table).__name__}", error)


cdef dict as_dict(object mapping):
    try:
        return dict(mapping)
    except BaseException as error:
        raise input_error(f"cannot take the inputs from this {type(mapping).__name__}", error)


cdef list arrange(Model model, object inputs, Origin* origin):
    cdef list values
    origin[0] = ARRAY
    if type(inputs) is dict:
        return by_name(model, <dict>inputs)
    if type(inputs) is list:
        values = (<list>inputs)[:]
    elif isinstance(inputs, (list, tuple)):
        values = list(inputs)
    elif cnp.PyArray_Check(inputs):
        values = [inputs]
    elif (frame := as_frame(inputs)) is not None:
        return from_frame(model, frame, origin)
    elif isinstance(inputs, Mapping) and not library_of(type(inputs)):
        return by_name(model, as_dict(inputs))
    else:
        values = [] if inputs is None else [inputs]
    if not model.required_count <= len(values) <= model.input_count:
        raise InputError(
            f"the model takes the inputs {model.inputs.names[:model.input_count]}, and "
            f"{len(values)} were given; pass a list with one value for each, or a dict by name"
        )
    return values
