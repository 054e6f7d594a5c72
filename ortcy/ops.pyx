# cython: cdivision=True
"""The base of operators written in Cython, and what their `compute` may call."""

from libc.stdint cimport SIZE_MAX, uintptr_t
from libc.stdlib cimport malloc
from libc.string cimport memcpy
from libcpp.atomic cimport atomic

from ortcy._operators.call cimport Computation, Node, call_guarded, status_of_failure
from ortcy._runtime.api cimport check, error_from, ort, runtime
from ortcy.capi cimport OrtKernelContext, OrtStatus, OrtValue

from ortcy._dtypes import dtype_of


cdef extern from "Python.h":
    bint Py_IsInitialized() nogil


cdef enum:
    ALIGNMENT = 16

ctypedef OrtStatus* (*ParallelFor)(
    const OrtKernelContext*, void (*)(void*, size_t) noexcept nogil, size_t, size_t, void*
) noexcept nogil

ctypedef int (*UncheckedTask)(void*, size_t, size_t) noexcept nogil

cdef struct Loop:
    const Node* node
    Task task
    void* data
    size_t count
    size_t block
    atomic[uintptr_t]* failure  # the first status, if any

cdef struct Block:
    const Loop* loop
    size_t begin


cdef class Kernel:
    """One node of an operator: `__init__` takes its attributes, and `compute` runs it."""

    def __init__(self, **attributes):
        if attributes:
            raise TypeError(
                f"{type(self).__name__} has no __init__ that takes {', '.join(attributes)}"
            )

    cdef int compute(self, Context* context) except -1 nogil:
        with gil:
            raise NotImplementedError(
                f"{type(self).__name__} must define, in Cython, "
                "`cdef int compute(self, Context* context) except -1 nogil`"
            )


cdef size_t input_count(const Context* context) noexcept nogil:
    return (<const Computation*>context).node.input_count


cdef size_t output_count(const Context* context) noexcept nogil:
    return (<const Computation*>context).node.output_count


cdef bint has_input(const Context* context, size_t index) noexcept nogil:
    cdef const Node* node = (<const Computation*>context).node
    return index < node.input_count and node.inputs[index].used


cdef bint has_output(const Context* context, size_t index) noexcept nogil:
    cdef const Node* node = (<const Computation*>context).node
    return index < node.output_count and node.outputs[index].used


cdef void* context_handle(const Context* context) noexcept nogil:
    return (<const Computation*>context).handle


cdef int refuse(const char* message, size_t index) except -1 with gil:
    raise ValueError(message.decode().format(index))


cdef const Tensor* get_input(const Context* context, size_t index) except NULL nogil:
    if not has_input(context, index):
        refuse("the node has no input {}; ask has_input before reading an optional one", index)
    return &(<const Computation*>context).inputs[index]


cdef const Tensor* new_output(
    Context* context, size_t index, const int64_t* shape, size_t rank
) except NULL nogil:
    cdef Computation* call = <Computation*>context
    if not has_output(context, index):
        refuse("the node has no output {}; ask has_output before creating an optional one", index)
    cdef Tensor* tensor = &call.outputs[index]
    cdef OrtValue** value = &call.output_values[index]
    if tensor.data != NULL:
        refuse("output {} was created twice", index)

    cdef int64_t* extents = <int64_t*>scratch(context, rank * sizeof(int64_t))
    cdef size_t axis, size = 1
    for axis in range(rank):
        if shape[axis] < 0:
            refuse("the shape of output {} has a negative extent", index)
        extents[axis] = shape[axis]
        size *= shape[axis]

    cdef void* data = NULL
    cdef int type = call.node.outputs[index].type
    check(ort.KernelContext_GetOutput(call.handle, index, extents, rank, value))
    if type != STRING:
        check(ort.GetTensorMutableData(value[0], &data))
    if data == NULL:
        data = tensor
    tensor[0] = Tensor(data, extents, rank, size, type)
    return tensor


cdef int storage_type(int type) noexcept nogil:
    if type == BOOL or FLOAT8_E4M3FN <= type <= FLOAT8_E5M2FNUZ:
        return UINT8
    return UINT16 if type == FLOAT16 or type == BFLOAT16 else type


cdef int refuse_type(int held, int wanted) except -1 with gil:
    held_name, wanted_name = ("str" if t == STRING else dtype_of(t) for t in (held, wanted))
    raise TypeError(f"a tensor of {held_name} cannot be used through a pointer to {wanted_name}")


cdef void* data_as(const Tensor* tensor, int type) except NULL nogil:
    if type != tensor.type and type != storage_type(tensor.type):
        refuse_type(tensor.type, type)
    return tensor.data


cdef int set_text(
    Context* context, size_t index, size_t position, const char* data, size_t size
) except -1 nogil:
    cdef Tensor* tensor = (<Computation*>context).outputs + index
    if not has_output(context, index) or tensor.data == NULL or tensor.type != STRING:
        refuse("output {} is not a string tensor that new_output has created", index)
    cdef OrtValue* value = (<Computation*>context).output_values[index]
    cdef char* buffer
    check(ort.GetResizedStringTensorElementBuffer(value, position, size, &buffer))
    if size:
        memcpy(buffer, data, size)
    return 0


cdef int out_of_memory() except -1 with gil:
    raise MemoryError


cdef void* scratch(Context* context, size_t size) except NULL nogil:
    cdef Computation* call = <Computation*>context
    if size < call.spare_size:
        size = (size + ALIGNMENT - 1) & ~<size_t>(ALIGNMENT - 1)
        call.spare += size
        call.spare_size -= size
        return call.spare - size
    cdef char* block = <char*>malloc(ALIGNMENT + size) if size < SIZE_MAX // 2 else NULL
    if block == NULL:
        out_of_memory()
    (<void**>block)[0] = call.blocks
    call.blocks = block
    return block + ALIGNMENT


cdef OrtStatus* run_block(void* argument) noexcept nogil:
    cdef const Loop* loop = (<Block*>argument).loop
    cdef size_t begin = (<Block*>argument).begin
    cdef size_t end = begin + min(loop.block, loop.count - begin)
    if (<UncheckedTask>loop.task)(loop.data, begin, end) == -1:
        return status_of_failure(loop.node)
    return NULL


cdef void run_task(void* argument, size_t index) noexcept nogil:
    cdef const Loop* loop = <const Loop*>argument
    if loop.failure.load():
        return
    cdef Block block = Block(loop, index * loop.block)
    cdef OrtStatus* status = call_guarded(run_block, &block)
    cdef uintptr_t none = 0
    if status != NULL and not loop.failure.compare_exchange_strong(none, <uintptr_t>status):
        discard_status(status)


cdef int parallel_for(
    Context* context, size_t count, size_t block, Task task, void* data
) except -1 nogil:
    cdef Computation* call = <Computation*>context
    if block == 0:
        refuse("parallel_for needs a block of at least 1, not {}", block)
    cdef size_t index, blocks = count // block + (count % block != 0)
    cdef atomic[uintptr_t] failure
    failure.store(0)
    cdef Loop loop = Loop(call.node, task, data, count, block, &failure)
    if blocks < 2 or runtime.parallel_for == NULL or not Py_IsInitialized():
        for index in range(blocks):
            run_task(&loop, index)
    else:
        check((<ParallelFor>runtime.parallel_for)(call.handle, run_task, blocks, 0, &loop))
    return check(<OrtStatus*>failure.load())


cdef void discard_status(OrtStatus* status) noexcept with gil:
    error_from(status)  # which also lets go of the exception
