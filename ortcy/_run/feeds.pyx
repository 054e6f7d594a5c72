"""Matches what a caller passes to the model's inputs."""

cimport cython
from libc.math cimport NAN
from libc.stdint cimport int64_t

from ortcy._inputs.layout cimport Layout, layout_of
from ortcy._run.convert cimport conform_input
from ortcy._values.arrays cimport BFLOAT16, DOUBLE, FLOAT, FLOAT16, MAX_RANK
from ortcy._values.shapes cimport ARRAY, FRAME_COLUMN, coerce_shape
from ortcy._values.side cimport Port, Side

from collections.abc import Mapping

from ortcy._inputs.names import match_columns
from ortcy._values.faults import input_error
from ortcy._values.frames import as_frame, frame_library, library_of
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


@cython.final
cdef class _FrameReader(Reader):
    """Gives each of a session's inputs the column of its name."""

    cdef Side side
    cdef list names, optional

    def __cinit__(self, Model model):
        self.side, self.names = model.inputs, model.inputs.names[:model.input_count]
        self.texts.resize(len(self.names))
        self.optional = [
            name for index, name in enumerate(self.names) if self.side.ports[index].optional
        ]

    cdef list find_columns(self, Layout layout):
        if len(self.names) == 1 and self.names[0] not in layout.names:
            return None
        return match_columns(layout.names, self.names, "the frame", (), self.optional)

    cdef object convert_column(self, Py_ssize_t position, object frame, Py_ssize_t index):
        return conform_input(self.side, position, frame.column(index), FRAME_COLUMN)


cdef bint is_frame(object value) except -1:
    if type(value) is dict or type(value) is list or cnp.PyArray_CheckExact(value):
        return False
    return bool(frame_library(type(value)))


cdef Reader reader_of(Model model):
    if model.reader is None:
        model.reader = _FrameReader(model)
    return <Reader>model.reader


cdef Match match_of(Model model, object frame):
    cdef const Port* port = model.inputs.ports.data()
    if model.input_count == 1 and not (port.rank == 1 or (port.rank == 2 and port.shape[1] == 1)):
        return None
    cdef Match match = reader_of(model).match(layout_of(frame))
    return None if match.indices is None else match


cdef list from_frame(Model model, object table, Origin* origin):
    cdef Match match
    try:
        if (match := match_of(model, table)) is None:
            return [table]
        frame, origin[0] = as_frame(table), FRAME_COLUMN
        return [None if index < 0 else frame.column(index) for index in match.indices]
    except BaseException as error:
        raise input_error(f"cannot take the inputs from this {type(table).__name__}", error)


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
    elif is_frame(inputs):
        return from_frame(model, inputs, origin)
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
