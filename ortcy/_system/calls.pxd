cdef extern from "ortcy/ort_abi.h":
    ctypedef char ORTCHAR_T


cdef extern from "_system/calls.hpp" namespace "ortcy::os" nogil:
    # Views the result of `ortcy._system.encode_path`, which must outlive the view.
    const ORTCHAR_T* as_path(const char* encoded)
    void* load_library(const ORTCHAR_T* path)
    const char* loading_error()
    void* find_symbol(void* library, const char* name)
    int process_id()
    void trim_heap()
