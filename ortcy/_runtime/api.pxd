# The one copy of onnxruntime that ortcy calls. The variables are set once `load()` has returned.

from libc.stdint cimport int64_t

from ortcy.capi cimport (
    ONNXTensorElementDataType, OrtAllocator, OrtApi, OrtApiBase, OrtEnv, OrtMemoryInfo,
    OrtRunOptions, OrtStatus, OrtValue,
)


cdef extern from "ortcy/op.h" nogil:
    ctypedef struct OrtcyRuntime:
        const OrtApi* api
        void* parallel_for

    OrtcyRuntime ortcy_runtime(const OrtApiBase* base)


ctypedef OrtStatus* (*PeekShape)(
    const OrtValue*, ONNXTensorElementDataType*, const int64_t**, size_t*
) noexcept nogil

cdef const OrtApi* ort
cdef PeekShape peek_shape  # NULL before onnxruntime 1.24
cdef OrtcyRuntime runtime
cdef OrtEnv* env
cdef OrtAllocator* allocator
cdef OrtMemoryInfo* cpu_memory
cdef OrtRunOptions* default_run_options  # without options, Run would build some each time

cdef int load() except -1

# Releases `status`, and returns the exception that stands for it.
cdef object error_from(OrtStatus* status, object error_type=*, str context=*)
cdef int raise_status(OrtStatus* status) except -1 nogil

# For callbacks: a status that `error_from` turns back into this very exception.
cdef OrtStatus* status_from(object exception) noexcept

# Decodes a string that `allocator` gave, and frees it.
cdef str take_string(char* text)

# `dlopen` with a message. The library stays loaded.
cdef void* open_library(object path, object error_type, str advice) except NULL


cdef inline int check(OrtStatus* status) except -1 nogil:
    return 0 if status == NULL else raise_status(status)
