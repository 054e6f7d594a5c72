cimport cython
from libcpp.atomic cimport atomic
from libcpp.vector cimport vector

from ortcy._run.direct cimport DirectSpans, Span
from ortcy._run.runner cimport Runner
from ortcy.capi cimport OrtIoBinding, OrtSession
from ortcy.capi cimport OrtValue as Handle


# A run on the caller's memory. The second half is what the executor needs.
cdef struct Job:
    const Span* inputs
    size_t input_count
    const Span* outputs
    size_t output_count

    size_t feed_count
    size_t fetch_count
    const char** names  # the feeds, then the fetches
    Handle** values
    bint has_repeats  # some output is an input, passed straight through
    bint has_copies  # some output is made by the runtime and then copied; its value is NULL


@cython.final
cdef class BoundJob:
    cdef Runner runner
    cdef int generation  # the runner's, when this was bound
    cdef Job job
    cdef vector[Span] spans
    cdef object owner
    cdef tuple inputs, outputs  # the arrays, if it was bound from Python
    cdef DirectSpans direct
    cdef OrtIoBinding* binding  # saves the runtime from copying names and values at each run
    cdef OrtSession* bound_session  # the one that `binding` is for, or NULL
    cdef atomic[int] binding_in_use  # a run writes to `binding`, so only one may use it at a time

    cdef int make_binding(self, OrtSession* session) except -1
    cdef int run(self) except -1 nogil


cdef int run_once(
    Runner runner, const Span* inputs, size_t input_count, const Span* outputs, size_t output_count
) except -1 nogil
cdef BoundJob bind_spans(
    Runner runner, const Span* inputs, size_t input_count, const Span* outputs, size_t output_count,
    object owner
)
cdef BoundJob bind_arrays(Runner runner, object inputs, object outputs)
