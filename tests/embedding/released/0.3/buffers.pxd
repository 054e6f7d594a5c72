# cython: boundscheck=False
# Describes memory to OrtSession.run_buffers and bind_buffers. All of it is inline.
# Modules compiled against this file must run on every later release, so Buffer never changes.

from libc.stdint cimport int64_t

from ortcy.elements cimport number, type_of
from ortcy.session cimport BUFFER_MAX_RANK, Buffer


cdef inline Buffer raw_buffer(
    const void* data, int type, int rank, const int64_t* shape
) noexcept nogil:
    """Row-major elements of the ONNX element `type`."""
    cdef Buffer result
    cdef int axis
    result.data, result.type, result.rank = <void*>data, type, rank
    for axis in range(BUFFER_MAX_RANK):
        result.shape[axis] = shape[axis] if axis < rank else 0
    return result


cdef inline Buffer no_buffer() noexcept nogil:
    """Stands for an output that is not wanted, or an optional input that is left out."""
    return raw_buffer(NULL, 0, 0, NULL)


cdef inline Buffer tensor_at(const number* data, int rank, const int64_t* shape) noexcept nogil:
    return raw_buffer(data, type_of(data), rank, shape)


cdef inline Buffer vector_at(const number* data, int64_t size) noexcept nogil:
    return tensor_at(data, 1, &size)


cdef inline Buffer matrix_at(const number* data, int64_t rows, int64_t columns) noexcept nogil:
    cdef int64_t[2] shape
    shape[0], shape[1] = rows, columns
    return tensor_at(data, 2, &shape[0])


cdef inline Buffer vector_of(const number[::1] view) noexcept nogil:
    return vector_at(&view[0] if view.shape[0] else NULL, view.shape[0])


cdef inline Buffer matrix_of(const number[:, ::1] view) noexcept nogil:
    cdef const number* data = &view[0, 0] if view.shape[0] and view.shape[1] else NULL
    return matrix_at(data, view.shape[0], view.shape[1])
