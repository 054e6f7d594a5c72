from ortcy.capi cimport OrtIoBinding, OrtRunOptions, OrtSession, OrtStatus, OrtValue


# These enclose a call that is made without the GIL, and that the process must not exit under.
cdef void begin_call() noexcept nogil
cdef void end_call() noexcept nogil

# The C API's Run and RunWithBinding, so enclosed.
cdef OrtStatus* execute(
    OrtSession* session, const OrtRunOptions* options, const char* const* input_names,
    const OrtValue* const* inputs, size_t input_count, const char* const* output_names,
    size_t output_count, OrtValue** outputs
) noexcept nogil
cdef OrtStatus* execute_bound(OrtSession* session, const OrtIoBinding* binding) noexcept nogil
