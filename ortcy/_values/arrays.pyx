"""Moves data between numpy arrays and the runtime's values."""

cimport cython
from cpython.ref cimport Py_INCREF
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8
from libc.string cimport memcpy

from ortcy._runtime.api cimport allocator, check, cpu_memory, ort, peek_shape
from ortcy.capi cimport (
    ONNX_TYPE_MAP, ONNX_TYPE_SEQUENCE, ONNX_TYPE_TENSOR, ONNXTensorElementDataType, ONNXType,
    OrtTensorTypeAndShapeInfo,
)

import numpy as np

from ortcy._dtypes import PACKED_BITS, dtype_of, pack, unpack
from ortcy._values.faults import BadValue
from ortcy.errors import OrtError

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    # Steals the reference to the dtype.
    object PyArray_NewFromDescr(
        type subtype, cnp.dtype dtype, int rank, const cnp.npy_intp* shape,
        const cnp.npy_intp* strides, void* data, int flags, void* owner
    )

cdef enum:
    TYPE_COUNT = 27

cdef size_t[TYPE_COUNT] ITEM_SIZES = [
    0, 4, 1, 1, 2, 2, 4, 8, 0, 1, 2, 8, 4, 8, 8, 16, 2, 1, 1, 1, 1, 0, 0, 0, 0, 0, 1
]
cdef list dtypes = [None] * TYPE_COUNT


@cython.final
@cython.no_gc
cdef class Owner:
    def __dealloc__(self):
        if self.handle != NULL:
            ort.ReleaseValue(self.handle)


cdef Owner own(Handle* handle, object borrowed):
    cdef Owner owner = Owner.__new__(Owner)
    owner.handle = handle
    owner.borrowed = borrowed
    return owner


cdef size_t item_size(int element) noexcept nogil:
    return ITEM_SIZES[element] if 0 <= element < TYPE_COUNT else 0


@cython.boundscheck(False)
@cython.wraparound(False)
cdef inline cnp.ndarray array_over(void* data, int element, int rank, const int64_t* shape):
    dtype = dtypes[element] if 0 <= element < TYPE_COUNT else None
    if dtype is None:
        dtype = dtype_of(element)
        dtypes[element] = dtype
    Py_INCREF(dtype)
    return <cnp.ndarray>PyArray_NewFromDescr(
        cnp.ndarray, <cnp.dtype>dtype, rank, <const cnp.npy_intp*>shape, NULL, data,
        cnp.NPY_ARRAY_CARRAY if data else 0, NULL
    )


cdef cnp.ndarray new_array(int element, int rank, const int64_t* shape):
    return array_over(NULL, element, rank, shape)


cdef cnp.ndarray plain(cnp.ndarray array):
    if not cnp.PyArray_ISNOTSWAPPED(array):
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    elif not cnp.PyArray_ISCARRAY_RO(array):
        array = cnp.PyArray_NewCopy(array, cnp.NPY_CORDER)
    if cnp.PyArray_TYPE(array) != cnp.NPY_BOOL:
        return array
    cdef const unsigned char* flags = <const unsigned char*>cnp.PyArray_DATA(array)
    cdef unsigned char seen = 0
    cdef Py_ssize_t i
    for i in range(cnp.PyArray_SIZE(array)):
        seen |= flags[i]
    return array if seen <= 1 else array.view(np.uint8).astype(np.bool_)


cdef size_t count_of(int rank, const int64_t* shape) noexcept nogil:
    cdef size_t count = 1
    cdef int axis
    for axis in range(rank):
        count *= shape[axis]
    return count


cdef int refuse_rank(size_t rank) except -1 with gil:
    raise OrtError(f"a tensor has {rank} dimensions, and the limit is {MAX_RANK}")


cdef int read_layout(Handle* value, Layout* layout) except -1 nogil:
    cdef OrtTensorTypeAndShapeInfo* info
    cdef ONNXTensorElementDataType element
    cdef const int64_t* shape
    cdef size_t rank, axis
    if peek_shape != NULL:
        check(peek_shape(value, &element, &shape, &rank))
        for axis in range(min(rank, <size_t>MAX_RANK)):
            layout.shape[axis] = shape[axis]
    else:
        check(ort.GetTensorTypeAndShape(value, &info))
        try:
            check(ort.GetTensorElementType(info, &element))
            check(ort.GetDimensionsCount(info, &rank))
            check(ort.GetDimensions(info, layout.shape, min(rank, <size_t>MAX_RANK)))
        finally:
            ort.ReleaseTensorTypeAndShapeInfo(info)
    if rank > MAX_RANK:
        refuse_rank(rank)
    layout.element = element
    layout.rank = rank
    layout.size = count_of(rank, layout.shape)
    return check(ort.GetTensorMutableData(value, &layout.data))


cdef Handle* borrow(void* data, int element, int rank, const int64_t* shape) except NULL nogil:
    cdef Handle* value
    check(ort.CreateTensorWithDataAsOrtValue(
        cpu_memory, data, count_of(rank, shape) * item_size(element), shape, rank,
        <ONNXTensorElementDataType>element, &value
    ))
    return value


cdef object not_text(cnp.ndarray array, Py_ssize_t position, object item, str fault):
    index = tuple(map(int, np.unravel_index(position, (<object>array).shape)))
    message = f"element {position} is {item!r:.40}, which is not {fault}"
    return BadValue(f"it holds {item!r:.40}, which is not {fault}", index, message)


cdef int fill_strings(Handle* value, cnp.ndarray array) except -1:
    cdef const char* text
    cdef char* target
    cdef Py_ssize_t length, position
    cdef list items = cnp.PyArray_ToList(cnp.PyArray_Ravel(array, cnp.NPY_CORDER))
    for position, item in enumerate(items):
        if not isinstance(item, (str, bytes)):
            raise not_text(array, position, item, "text")
        try:
            decoded = item if isinstance(item, str) else item.decode()
            text = PyUnicode_AsUTF8AndSize(decoded, &length)
        except UnicodeError as error:
            raise not_text(array, position, item, f"UTF-8 ({error.reason})") from None
        check(ort.GetResizedStringTensorElementBuffer(value, position, length, &target))
        memcpy(target, text, length)
    return 0


cdef int fill_packed(Handle* value, cnp.ndarray array, int element) except -1:
    cdef void* target
    cdef cnp.ndarray packed = pack(array, element)
    check(ort.GetTensorMutableData(value, &target))
    if packed.size:
        memcpy(target, cnp.PyArray_DATA(packed), packed.size)
    return 0


cdef Handle* from_array(cnp.ndarray array, int element) except NULL:
    cdef const int64_t* shape = <const int64_t*>cnp.PyArray_DIMS(array)
    cdef int rank = cnp.PyArray_NDIM(array)
    if item_size(element):
        return borrow(cnp.PyArray_DATA(array), element, rank, shape)
    cdef Handle* value
    check(ort.CreateTensorAsOrtValue(
        allocator, shape, rank, <ONNXTensorElementDataType>element, &value
    ))
    try:
        if element == STRING:
            fill_strings(value, array)
        else:
            fill_packed(value, array, element)
    except BaseException:
        ort.ReleaseValue(value)
        raise
    return value


cdef list read_strings(Handle* value, size_t count):
    cdef size_t length, i
    if count == 0:
        return []
    check(ort.GetStringTensorDataLength(value, &length))
    cdef bytearray storage = bytearray((count + 1) * sizeof(size_t) + length)
    cdef size_t* starts = <size_t*><char*>storage
    cdef char* text = <char*>(starts + count + 1)
    check(ort.GetStringTensorContent(value, text, length, starts, count))
    starts[count] = length
    try:
        return [
            PyUnicode_DecodeUTF8(text + starts[i], starts[i + 1] - starts[i], NULL)
            for i in range(count)
        ]
    except UnicodeDecodeError as error:
        raise OrtError(f"the model gave the string {error.object!r:.60}, not UTF-8") from None


cdef cnp.ndarray copy_of(Handle* value, const Layout* layout):
    cdef size_t size = layout.size * item_size(layout.element)
    cdef cnp.ndarray array
    if layout.element >= FIRST_PACKED and layout.element in PACKED_BITS:
        size = (layout.size * PACKED_BITS[layout.element] + 7) // 8
        shape = tuple([layout.shape[axis] for axis in range(layout.rank)])
        return unpack((<char*>layout.data)[:size] if size else b"", layout.element, shape)
    array = array_over(NULL, layout.element, layout.rank, layout.shape)
    if layout.element == STRING:
        array.reshape(-1)[:] = read_strings(value, layout.size)
    elif size:
        memcpy(cnp.PyArray_DATA(array), layout.data, size)
    return array


cdef cnp.ndarray view_of(Owner owner, const Layout* layout):
    if layout.size * item_size(layout.element) == 0:
        return copy_of(owner.handle, layout)
    cdef cnp.ndarray array = array_over(layout.data, layout.element, layout.rank, layout.shape)
    cnp.set_array_base(array, owner)
    return array


cdef object part_of(Handle* value, int index):
    cdef Handle* part
    check(ort.GetValue(value, index, allocator, &part))
    try:
        return to_python(part)
    finally:
        ort.ReleaseValue(part)


cdef object to_python(Handle* value):
    cdef Layout layout
    cdef ONNXType kind
    cdef size_t count
    cdef int present = 0
    if value != NULL:
        check(ort.HasValue(value, &present))
    if not present:
        return None
    check(ort.GetValueType(value, &kind))
    if kind == ONNX_TYPE_TENSOR:
        read_layout(value, &layout)
        return copy_of(value, &layout)
    if kind == ONNX_TYPE_MAP:
        return dict(zip(part_of(value, 0).tolist(), part_of(value, 1).tolist()))
    if kind != ONNX_TYPE_SEQUENCE:
        raise OrtError("the model gave a sparse or opaque value, which ortcy cannot return")
    check(ort.GetValueCount(value, &count))
    return [part_of(value, index) for index in range(count)]
