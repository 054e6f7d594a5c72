"""Converts any value to what its input takes, or says why that cannot be done."""

cimport cython
from cpython.object cimport Py_TYPE
from libc.math cimport isinf
from libc.string cimport strstr
from libcpp.vector cimport vector

from ortcy._runtime.api cimport check, env, ort
from ortcy._values.arrays cimport FLOAT, STRING, from_array, item_size, new_array, own, plain
from ortcy._values.scalars cimport read_scalars
from ortcy._values.shapes cimport FRAME_COLUMN, WHOLE_FRAME, reshaped
from ortcy._values.value cimport Value, from_package
from ortcy.capi cimport ONNX_TYPE_MAP, ONNX_TYPE_SEQUENCE, ONNXType, OrtSession
from ortcy.capi cimport OrtValue as Handle

from collections.abc import Mapping
from functools import cache

from ortcy._dtypes import onnx_code_of
from ortcy._values.faults import BadValue, input_error
from ortcy._values.frames import as_frame
from ortcy._values.inputs import conform, describe, frame_matrix, to_array, typed, unnested
from ortcy._values.sparse_tensors import sparse_tensor
from ortcy.errors import InputError
from ortcy.metadata import _ValueType

cnp.import_array()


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


cdef cnp.ndarray in_type(const Port* port, cnp.ndarray array):
    """`typed`, without its microseconds in the common cases."""
    cdef int source = cnp.PyArray_TYPE(array)
    cdef cnp.ndarray narrowed
    if source == port.numpy_type or (source == cnp.NPY_OBJECT and port.element == STRING):
        return array
    if port.element == FLOAT and cnp.PyTypeNum_ISINTEGER(source):
        return cnp.PyArray_Cast(array, cnp.NPY_FLOAT)
    if port.element == FLOAT and source == cnp.NPY_DOUBLE:
        if (narrowed := narrow(array)) is not None:
            return narrowed
    return typed(array, port.element)


cdef Owner tensor(cnp.ndarray array, int element):
    if element != STRING:
        array = plain(array)
    return own(from_array(array, element), array)


@cache
def _empty_sequence(int element):
    """The C API cannot build one, so it is taken from a model that gives one."""
    from onnx import helper
    node = helper.make_node("SequenceEmpty", [], ["s"], dtype=onnx_code_of(element))
    output = helper.make_tensor_sequence_value_info("s", onnx_code_of(element), None)
    graph = helper.make_graph([node], "empty", [], [output])
    cdef bytes model = helper.make_model(
        graph, ir_version=8, opset_imports=[helper.make_opsetid("", 16)]
    ).SerializeToString()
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
        return _empty_sequence(declared.element)
    if declared.kind == "tensor":  # the items' declared shape is ignored, as in onnxruntime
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
    if isinstance(value, Value) and not value.is_tensor():
        if not value.has_value():
            raise ValueError("only an optional input may be empty")
        return (<Value>value).owner
    if declared.kind == "seq":
        return build_sequence(value, declared.inner)
    if declared.kind == "map":
        return build_map(value, declared)
    if declared.kind == "sparse_tensor":
        return (<Value?>from_package(sparse_tensor(value, declared.element))).owner
    if declared.kind != "tensor":
        raise ValueError("ortcy cannot pass values of that kind")
    if isinstance(value, Value):
        value = value.numpy()
    return tensor(conform(to_array(value, declared.element), declared), declared.element)


cdef cnp.ndarray conform_tensor(const Port* port, object value, Origin origin):
    cdef cnp.ndarray array
    if cnp.PyArray_CheckExact(value):
        array = <cnp.ndarray>value
    elif (array := read_scalars(port, value)) is not None:
        return array
    elif (frame := as_frame(value)) is not None:
        array, origin = frame_matrix(frame, port.element), WHOLE_FRAME
    else:
        if isinstance(value, Value):
            value = value.numpy() if value.is_tensor() else value.to_python()
        array = to_array(value, port.element)
    if origin == FRAME_COLUMN and cnp.PyArray_TYPE(array) == cnp.NPY_OBJECT:
        array = unnested(array, port.element)
    return reshaped(port, origin, in_type(port, array))


cdef int locate(object failure, object fault, const Port* port) except -1:
    """Sets the row and the column. Those of a matrix are its two indices."""
    cdef bint has_columns = port.rank == 2 and port.shape[1] != 1
    index = fault.index
    if has_columns and len(index) == 1 and (port.shape[1] > 1 or port.shape[0] == 1):
        index = (0, *index)  # the vector was one row
    failure.row = index[0] if index else 0
    if fault.column is not None:
        failure.row, failure.column = index[0] if index else None, fault.column
    elif has_columns and len(index) == 2:
        failure.column = index[1]
    return 0


cdef object refusal(Side side, Py_ssize_t position, object value, object error):
    name, declared = side.names[position], side.describe(position)
    subject = f"input {name!r} takes {declared}, and was given {describe(value)}"
    failure = input_error(subject, error)
    if isinstance(failure, InputError) and failure is not error:
        failure.reason, failure.column = getattr(error, "reason", str(error)), name
        if isinstance(error, BadValue) and side.ports[position].element:
            locate(failure, error, &side.ports[position])
    return failure


cdef cnp.ndarray conform_input(Side side, Py_ssize_t position, object value, Origin origin):
    try:
        return conform_tensor(&side.ports[position], value, origin)
    except BaseException as error:
        raise refusal(side, position, value, error)


cdef object convert(Side side, Py_ssize_t position, object value, Origin origin):
    cdef const Port* port = &side.ports[position]
    cdef cnp.ndarray array
    if strstr(Py_TYPE(value).tp_name, "OrtValue") != NULL:  # ours, or either of the package's
        if not isinstance(value, Value):
            value = from_package(value)
        if isinstance(value, Value):
            if (<Value>value).array is not None and is_ready(port, (<Value>value).array):
                return (<Value>value).array
            if port.optional and not value.has_value():
                return None
            if (<Value>value).is_on_device():  # the runtime checks its type and shape
                return (<Value>value).owner
    try:
        if not port.element:
            return build(value, side.types[position].present)
        array = conform_tensor(port, value, origin)
        return plain(array) if item_size(port.element) else tensor(array, port.element)
    except BaseException as error:
        raise refusal(side, position, value, error)


@cython.boundscheck(False)
@cython.wraparound(False)
cdef int convert_all(Side side, list values, Origin origin) except -1:
    cdef Py_ssize_t position
    cdef const Port* port
    for position in range(len(values)):
        port, value = &side.ports[position], values[position]
        if not is_ready(port, value) and not (value is None and port.optional):
            values[position] = convert(side, position, value, origin)
    return 0
