# Calls beyond API 16, as `later_api.hpp` declares them. One that the runtime lacks is NULL.

from libc.stdint cimport int64_t, uint32_t

from ortcy.capi cimport (
    ORTCHAR_T, ONNXTensorElementDataType, OrtApiBase, OrtEnv, OrtMemoryInfo, OrtRunOptions,
    OrtSession, OrtSessionOptions, OrtStatus, OrtValue,
)

ctypedef const char* const* Texts


cdef extern from "_runtime/later_api.hpp" nogil:
    ctypedef struct OrtEpAssignedNode
    ctypedef struct OrtEpAssignedSubgraph
    ctypedef struct OrtEpDevice
    ctypedef struct OrtKeyValuePairs
    ctypedef int OrtDeviceMemoryType

    ctypedef struct LaterApi "ortcy::LaterApi":
        OrtStatus* (*AddExternalInitializersFromFilesInMemory)(
            OrtSessionOptions*, const ORTCHAR_T* const*, char* const*, const size_t*, size_t
        ) nogil
        OrtStatus* (*SetEpDynamicOptions)(OrtSession*, Texts, Texts, size_t) nogil
        void (*GetKeyValuePairs)(const OrtKeyValuePairs*, Texts*, Texts*, size_t*) nogil
        void (*ReleaseKeyValuePairs)(OrtKeyValuePairs*) nogil
        OrtStatus* (*GetEpDevices)(const OrtEnv*, const OrtEpDevice* const**, size_t*) nogil
        OrtStatus* (*SessionOptionsAppendExecutionProvider_V2)(
            OrtSessionOptions*, OrtEnv*, const OrtEpDevice* const*, size_t, Texts, Texts, size_t
        ) nogil
        OrtDeviceMemoryType (*MemoryInfoGetDeviceMemType)(const OrtMemoryInfo*) nogil
        uint32_t (*MemoryInfoGetVendorId)(const OrtMemoryInfo*) nogil
        const char* (*GetRunConfigEntry)(const OrtRunOptions*, const char*) noexcept nogil
        OrtStatus* (*GetSessionOptionsConfigEntries)(
            const OrtSessionOptions*, OrtKeyValuePairs**
        ) nogil
        OrtStatus* (*SessionGetMemoryInfoForInputs)(
            const OrtSession*, const OrtMemoryInfo**, size_t
        ) nogil
        OrtStatus* (*SessionGetMemoryInfoForOutputs)(
            const OrtSession*, const OrtMemoryInfo**, size_t
        ) nogil
        OrtStatus* (*SessionGetEpDeviceForInputs)(
            const OrtSession*, const OrtEpDevice**, size_t
        ) nogil
        OrtStatus* (*Session_GetEpGraphAssignmentInfo)(
            const OrtSession*, const OrtEpAssignedSubgraph* const**, size_t*
        ) nogil
        OrtStatus* (*EpAssignedSubgraph_GetEpName)(const OrtEpAssignedSubgraph*, const char**) nogil
        OrtStatus* (*EpAssignedSubgraph_GetNodes)(
            const OrtEpAssignedSubgraph*, const OrtEpAssignedNode* const**, size_t*
        ) nogil
        OrtStatus* (*EpAssignedNode_GetName)(const OrtEpAssignedNode*, const char**) nogil
        OrtStatus* (*EpAssignedNode_GetDomain)(const OrtEpAssignedNode*, const char**) nogil
        OrtStatus* (*EpAssignedNode_GetOperatorType)(const OrtEpAssignedNode*, const char**) nogil
        OrtStatus* (*GetTensorElementTypeAndShapeDataReference)(
            const OrtValue*, ONNXTensorElementDataType*, const int64_t**, size_t*
        ) noexcept nogil
        OrtStatus* (*SessionReleaseCapturedGraph)(OrtSession*, int) nogil

    LaterApi later_api "ortcy::later_api"(const OrtApiBase* base)
