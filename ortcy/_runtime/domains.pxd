from libcpp.vector cimport vector

from ortcy._runtime.api cimport OrtcyRuntime
from ortcy.capi cimport (
    ONNXTensorElementDataType, OrtApi, OrtCustomOp, OrtCustomOpDomain, OrtKernelContext,
    OrtKernelInfo, OrtSessionOptions, OrtStatus,
)


cdef extern from "ortcy/op.h" nogil:
    enum:
        ORTCY_OPTIONAL
        ORTCY_VARIADIC
        ORTCY_MIXED_TYPES
        ORTCY_ON_HOST

    ctypedef struct OrtcyArgument:
        ONNXTensorElementDataType type
        unsigned flags

    ctypedef struct OrtcyOpSpec

    ctypedef struct OrtcyOpSpec:
        const char* domain
        const char* name
        const char* provider
        const OrtcyArgument* inputs
        size_t input_count
        const OrtcyArgument* outputs
        size_t output_count
        OrtStatus* (*create)(
            const OrtcyOpSpec*, const OrtcyRuntime*, const OrtKernelInfo*, void**
        ) noexcept nogil
        OrtStatus* (*compute)(void*, OrtKernelContext*) noexcept nogil
        void (*destroy)(void*) noexcept nogil
        void* user_data

    ctypedef struct OrtcyOpTable:
        const OrtcyOpSpec* specs
        size_t count

    ctypedef struct OrtcyOp:
        OrtCustomOp base

    void ortcy_op_init(OrtcyOp* op, const OrtcyOpSpec* spec, OrtcyRuntime runtime)
    OrtStatus* ortcy_claim_table(
        const OrtApi* api, OrtSessionOptions* options, const OrtcyOpTable* table, int* first
    )


cdef class Domains:
    cdef vector[OrtCustomOpDomain*] domains
    cdef vector[OrtcyOp*] ops
    cdef dict positions
    cdef list owners

    # `owner` keeps `spec` valid, and is held as long as this object.
    cdef int add(self, const OrtcyOpSpec* spec, object owner) except -1
    # Of a library of ortcy's kind, it adds only the operators in `names`, unless that is None.
    cdef int add_library(self, OrtSessionOptions* options, object path, object names) except -1
    # Call once, after everything is added.
    cdef int register(self, OrtSessionOptions* options) except -1
