from cpython.ref cimport PyObject
from libcpp cimport bool
from libcpp.atomic cimport atomic

from ortcy._runtime.bundle cimport DirectCall, Watch
from ortcy.capi cimport OrtIoBinding, OrtRunOptions, OrtSession, OrtStatus, OrtValue


cdef class Control:
    cdef OrtRunOptions* handle
    cdef atomic[bool] stopped
    cdef object reason  # what the run raises, once it is stopped

    cpdef stop(self, reason)


# These enclose a call that is made without the GIL, and that the process must not exit under.
cdef void begin_call() noexcept nogil
cdef void end_call() noexcept nogil

cdef struct RunWatch:
    Watch watch  # first, so that its address is that of the whole
    Watch** slot
    Watch* outer  # that of a run whose operator started this one
    PyObject* control
    PyObject* interruption  # what a kernel was stopped for; an owned reference

# Between these, Ctrl-C or `control` stops the bundled kernels on this thread. The second raises
# what stopped them, or else the error of `status`, which may be null.
cdef void start_watch(RunWatch* run, bint has_kernels, Control control) noexcept nogil
cdef int end_watch(RunWatch* run, OrtStatus* status) except -1 nogil

# The C API's Run and RunWithBinding, and a direct call on this thread. The bundled kernels stop
# between blocks if `control`, which may be None, is stopped, or if a signal's handler raises.
# A session without such kernels is spared the cost of that.
cdef int execute(
    OrtSession* session, bint has_kernels, Control control, const char* const* input_names,
    const OrtValue* const* inputs, size_t input_count, const char* const* output_names,
    size_t output_count, OrtValue** outputs
) except -1 nogil
cdef int execute_bound(
    OrtSession* session, bint has_kernels, const OrtIoBinding* binding
) except -1 nogil
cdef int execute_direct(DirectCall* call, Control control) except -1 nogil
