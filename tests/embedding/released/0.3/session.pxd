# OrtSession for Cython. This file needs neither numpy nor a header.
#
# Modules compiled against it must run on every later release: no field is ever added or moved,
# and a new method goes at the end of its class. Subclass these types in Python only.

from libc.stdint cimport int64_t


cdef enum:
    BUFFER_MAX_RANK = 8

# A row-major tensor in memory that the caller owns. ortcy.buffers has ways to fill one in.
cdef struct Buffer:
    void* data
    int type  # an ONNX element type; 0 leaves out an optional input, or any output
    int rank
    int64_t shape[BUFFER_MAX_RANK]


cdef class Binding:
    cdef object _state

    # Reads the bound inputs and fills the bound outputs.
    cdef int run(self) except -1 nogil


cdef class OrtSession:
    cdef object _state
    cdef object __weakref__

    # Both take one buffer for each input and output, in the graph's order. An output must have the
    # very type and shape of the result. Any number of threads may run one session at once.
    cdef int run_buffers(
        self, const Buffer* inputs, size_t input_count, const Buffer* outputs, size_t output_count
    ) except -1 nogil
    # The memory must outlast the binding's last run. `owner` is held as long as the binding.
    cdef Binding bind_buffers(
        self, const Buffer* inputs, size_t input_count, const Buffer* outputs, size_t output_count,
        object owner
    )

    # The `const OrtApi*` and `OrtEnv*` of ortcy.capi, which last as long as the process.
    cdef const void* api_handle(self) except NULL nogil
    cdef void* env_handle(self) except NULL nogil
    # The `OrtSession*`. It stays valid until `release_handle`, even if the session is closed.
    cdef void* acquire_handle(self) except NULL nogil
    cdef void release_handle(self) noexcept nogil


cdef class CompiledMethod:
    cdef object _state

    # `rows` is a matrix of the example's type and columns. `answers` has the type and the shape of
    # the method's result for them. Any number of threads may call it at once.
    cdef int run(self, const Buffer* rows, const Buffer* answers) except -1 nogil
