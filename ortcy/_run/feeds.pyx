"""Matches what a caller passes to the model's inputs, and converts it."""

from libc.math cimport isinf
from libcpp.vector cimport vector

from ortcy._values.arrays cimport FLOAT, STRING, from_array, item_size, new_array, own, plain
from ortcy._runtime.api cimport check, env, ort
from ortcy._values.value cimport OrtValue
from ortcy.capi cimport ONNX_TYPE_MAP, ONNX_TYPE_SEQUENCE, ONNXType, OrtSession
from ortcy.capi cimport OrtValue as Handle

from collections.abc import Mapping

from ortcy._values.frames import Column, as_frame, library_of, match_columns
from ortcy._values.inputs import conform, describe, empty_sequence_model, to_array
from ortcy.errors import InputError
from ortcy.metadata import _ValueType

cnp.import_array()


cdef list by_name(Model model, object feeds):
    cdef Side side = model.inputs
    cdef list values = [None] * len(side.names)
    cdef Py_ssize_t position
    for name, value in (<dict>feeds if type(feeds) is dict else dict(feeds)).items():
        values[side.find(name, "input")] = value
    for position in range(model.required_count):
        if values[position] is None and not side.ports[position].optional:
            missing = [
                name for index, name in enumerate(side.names)
                if not side.ports[index].optional and name not in feeds
            ]
            if missing:
                raise InputError(f"the inputs {missing} are missing; {list(feeds)} were given")
    return values


cdef list from_frame(Model model, object table, object frame):
    cdef Side side = model.inputs
    cdef const Port* port = side.ports.data()
    if model.input_count == 1:
        one_column = port.rank == 1 or (port.rank == 2 and port.shape[1] == 1)
        if not one_column or side.names[0] not in frame.names():
            return [table]
    wanted = side.names[:model.input_count]
    required = [name for index, name in enumerate(wanted) if not side.ports[index].optional]
    cdef list columns = match_columns(frame, required, wanted)
    cdef Py_ssize_t position
    for position in range(len(columns)):
        if port[position].rank == 2 and port[position].shape[1] != 1:
            if columns[position] is not None:
                columns[position] = Column(columns[position])
    return columns


cdef list arrange(Model model, object inputs):
    cdef list values
    if type(inputs) is dict:
        return by_name(model, inputs)
    if type(inputs) is list:
        values = (<list>inputs)[:]
    elif isinstance(inputs, (list, tuple)):
        values = list(inputs)
    elif cnp.PyArray_Check(inputs):
        values = [inputs]
    elif (frame := as_frame(inputs)) is not None:
        return from_frame(model, inputs, frame)
    elif isinstance(inputs, Mapping) and not library_of(type(inputs)):
        return by_name(model, inputs)
    else:
        values = [] if inputs is None else [inputs]
    if not model.required_count <= len(values) <= model.input_count:
        raise InputError(
            f"the model takes the inputs {model.inputs.names[:model.input_count]}, and "
            f"{len(values)} were given; pass a list with one value for each, or a dict by name"
        )
    return values


cdef cnp.ndarray narrow(cnp.ndarray array):
    """float64 as float32, or None if a value overflows."""
    array = plain(array)
    cdef cnp.ndarray result = new_array(
        FLOAT, cnp.PyArray_NDIM(array), <const int64_t*>cnp.PyArray_DIMS(array)
    )
    cdef const double* source = <const double*>cnp.PyArray_DATA(array)
    cdef float* target = <float*>cnp.PyArray_DATA(result)
    cdef Py_ssize_t i
    for i in range(cnp.PyArray_SIZE(array)):
        target[i] = <float>source[i]
        if isinf(target[i]) and not isinf(source[i]):
            return None
    return result


cdef cnp.ndarray conform_quickly(const Port* port, cnp.ndarray array):
    """The common cases of `conform`, which costs microseconds. None for all others."""
    cdef int source = cnp.PyArray_TYPE(array), rank = cnp.PyArray_NDIM(array)
    cdef int64_t[2] column
    cdef cnp.PyArray_Dims dimensions
    if rank == 1 and port.rank == 2 and port.shape[1] >= 0:
        column[0] = cnp.PyArray_DIM(array, 0) if port.shape[1] == 1 else 1
        column[1] = 1 if port.shape[1] == 1 else cnp.PyArray_DIM(array, 0)
        dimensions.ptr, dimensions.len = <cnp.npy_intp*>&column[0], 2
        array, rank = cnp.PyArray_Newshape(array, &dimensions, cnp.NPY_CORDER), 2
    if not fits(port, rank, <const int64_t*>cnp.PyArray_DIMS(array)):
        return None
    if source == port.numpy_type or (source == cnp.NPY_OBJECT and port.element == STRING):
        return array
    if port.element == FLOAT and source == cnp.NPY_DOUBLE:
        return narrow(array)
    if port.element == FLOAT and cnp.PyTypeNum_ISINTEGER(source):
        return cnp.PyArray_Cast(array, cnp.NPY_FLOAT)
    return None


cdef Owner tensor(cnp.ndarray array, int element):
    if element != STRING:
        array = plain(array)
    return own(from_array(array, element), array)


cdef Owner empty_sequence(int element):
    cdef bytes model = empty_sequence_model(element)
    cdef const char* name = "s"
    cdef OrtSession* session
    cdef Owner result = own(NULL, None)
    check(ort.CreateSessionFromArray(env, <const char*>model, len(model), NULL, &session))
    try:
        check(ort.Run(session, NULL, NULL, NULL, 0, &name, 1, &result.handle))
    finally:
        ort.ReleaseSession(session)
    return result


cdef Owner combine(list parts, ONNXType kind):
    cdef vector[const Handle*] handles
    cdef Owner result = own(NULL, parts)
    for part in parts:
        handles.push_back((<Owner>part).handle)
    check(ort.CreateValue(handles.data(), handles.size(), kind, &result.handle))
    return result


cdef Owner build_sequence(object items, object declared):
    if not isinstance(items, (list, tuple)):
        raise ValueError("a sequence is passed as a list")
    if not items:
        if declared.kind != "tensor":
            raise ValueError("the C API cannot make an empty sequence of maps")
        return empty_sequence(declared.element)
    if declared.kind == "tensor":  # onnxruntime does not hold items to a declared shape either
        declared = _ValueType("tensor", declared.element)
    parts = []
    for position, item in enumerate(items):
        try:
            parts.append(build(item, declared))
        except ValueError as error:
            raise ValueError(f"in item {position}, {error}") from None
    return combine(parts, ONNX_TYPE_SEQUENCE)


cdef Owner build_map(object entries, object declared):
    if isinstance(entries, list) and len(entries) == 1:  # as skl2onnx's users often pass one
        entries = entries[0]
    if not isinstance(entries, Mapping):
        raise ValueError("a map is passed as one dict")
    size = (len(entries),)
    keys = build(list(entries), _ValueType("tensor", declared.element, size))
    values = build(list(entries.values()), _ValueType("tensor", declared.inner.element, size))
    return combine([keys, values], ONNX_TYPE_MAP)


cdef Owner build(object value, object declared):
    if isinstance(value, OrtValue) and not value.is_tensor():
        if not value.has_value():
            raise ValueError("only an optional input may be empty")
        return (<OrtValue>value).owner
    if declared.kind == "seq":
        return build_sequence(value, declared.inner)
    if declared.kind == "map":
        return build_map(value, declared)
    if declared.kind != "tensor":
        raise ValueError("ortcy cannot pass values of that kind")
    if isinstance(value, OrtValue):
        value = value.numpy()
    return tensor(conform(to_array(value, declared.element), declared), declared.element)


cdef object convert_tensor(const Port* port, object value, object declared):
    if isinstance(value, OrtValue):
        value = value.numpy() if value.is_tensor() else value.to_python()
    if not cnp.PyArray_CheckExact(value):
        given, value = value, to_array(value, port.element)
        if port.rank == 1 and port.shape[0] < 0 and value.ndim == 2 and as_frame(given) is not None:
            if value.shape[1] != 1:  # or a frame of one row would pass for several rows
                raise ValueError("it has several values a row; pass one column")
    cdef cnp.ndarray array = conform_quickly(port, value)
    if array is None:
        array = conform(value, declared.present)
    return plain(array) if item_size(port.element) else tensor(array, port.element)


cdef object convert(Side side, Py_ssize_t position, object value):
    cdef const Port* port = &side.ports[position]
    if port.optional and isinstance(value, OrtValue) and not value.has_value():
        return None
    try:
        if port.element:
            return convert_tensor(port, value, side.types[position])
        return build(value, side.types[position].present)
    except ValueError as error:
        raise InputError(
            f"input {side.names[position]!r} takes {side.describe(position)}, and was given "
            f"{describe(value)}: {error}"
        ) from None
