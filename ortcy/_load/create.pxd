from ortcy._runtime.domains cimport Domains
from ortcy.capi cimport OrtSession


cdef extern from "shortcut.h" nogil:
    ctypedef struct OrtcyShortcut:
        int offers
        int input_type
        size_t min_columns
        size_t max_rows
        size_t output_count
        int output_types[2]
        size_t output_columns[2]
        const void* kernel
        int (*run)(const void*, const void*, size_t, size_t, void* const*) noexcept nogil


# `domains` receives the session's operators, and `shortcut` what a bundled kernel offers.
cdef OrtSession* create_session(
    object source, object options, Domains domains, OrtcyShortcut* shortcut
) except NULL
