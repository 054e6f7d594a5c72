# What an `ortcy.ops.Context` really is. Private: its layout may change in any release.

from cpython.ref cimport PyObject

from ortcy.capi cimport OrtKernelContext, OrtStatus, OrtValue
from ortcy.ops cimport Tensor


ctypedef OrtStatus* (*Body)(void*) noexcept nogil

cdef struct NodeEnd:
    int type
    bint used  # false for an optional argument that the node leaves out

cdef struct Node:
    PyObject* kernel
    PyObject* label  # names the node in messages
    const NodeEnd* inputs
    size_t input_count
    const NodeEnd* outputs
    size_t output_count

cdef struct Computation:
    const Node* node
    OrtKernelContext* handle
    Tensor* inputs
    Tensor* outputs  # `data` is NULL until one is created
    OrtValue** output_values
    char* spare  # scratch memory on the stack
    size_t spare_size
    void* blocks  # scratch memory on the heap; a block starts with the address of the next


# Calls `body`, in which Python exceptions may be raised, on whichever thread this is.
cdef OrtStatus* call_guarded(Body body, void* argument) noexcept nogil
# For a caller without the GIL, once a function has raised: the exception, as a status.
cdef OrtStatus* status_of_failure(const Node* node) noexcept nogil
