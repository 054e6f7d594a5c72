# Operators in Cython. docs/operators/cython.md is the manual.
#
# Modules compiled against this file must run on every later release. Subclasses embed the layout
# of Kernel, so it can never gain a field or a method: new abilities are new functions, which are
# linked by name. Tensor is only ever passed by pointer, and may gain fields at its end.

from libc.stdint cimport int64_t

from ortcy.elements cimport (
    BFLOAT16, BOOL, FLOAT8_E4M3FN, FLOAT8_E4M3FNUZ, FLOAT8_E5M2, FLOAT8_E5M2FNUZ, FLOAT16, FLOAT32,
    FLOAT64, INT8, INT16, INT32, INT64, STRING, UINT8, UINT16, UINT32, UINT64, number, type_of,
)


# One call of `compute`. All that it hands out is valid until that call returns.
cdef struct Context:
    char _opaque

cdef struct Tensor:
    void* data  # row-major, and never NULL
    const int64_t* shape
    size_t rank
    size_t size  # in elements
    int type

# An element of a string input: UTF-8, with no final NUL.
cdef struct Text:
    const char* data
    size_t size

ctypedef int (*Task)(void* data, size_t begin, size_t end) except -1 nogil


cdef class Kernel:
    cdef int compute(self, Context* context) except -1 nogil


cdef size_t input_count(const Context* context) noexcept nogil
cdef size_t output_count(const Context* context) noexcept nogil
cdef bint has_input(const Context* context, size_t index) noexcept nogil
cdef bint has_output(const Context* context, size_t index) noexcept nogil

cdef const Tensor* get_input(const Context* context, size_t index) except NULL nogil
cdef const Tensor* new_output(
    Context* context, size_t index, const int64_t* shape, size_t rank
) except NULL nogil
cdef void* data_as(const Tensor* tensor, int type) except NULL nogil
cdef int set_text(
    Context* context, size_t index, size_t position, const char* data, size_t size
) except -1 nogil

cdef void* scratch(Context* context, size_t size) except NULL nogil
cdef int parallel_for(
    Context* context, size_t count, size_t block, Task task, void* data
) except -1 nogil

# The `OrtKernelContext*` of ortcy.capi.
cdef void* context_handle(const Context* context) noexcept nogil


cdef inline const Tensor* read_input(
    const Context* context, size_t index, const number** data
) except NULL nogil:
    cdef const Tensor* tensor = get_input(context, index)
    data[0] = <const number*>data_as(tensor, type_of(<const number*>NULL))
    return tensor


cdef inline const Tensor* write_output(
    Context* context, size_t index, const int64_t* shape, size_t rank, number** data
) except NULL nogil:
    cdef const Tensor* tensor = new_output(context, index, shape, rank)
    data[0] = <number*>data_as(tensor, type_of(<const number*>NULL))
    return tensor
