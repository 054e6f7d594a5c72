cdef extern from "_system/calls.hpp" namespace "ortcy::os" nogil:
    void* load_library(const char* path)
    const char* loading_error()
    void* find_symbol(void* library, const char* name)
    int process_id()
    void trim_heap()
