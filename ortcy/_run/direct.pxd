from libc.stdint cimport int64_t

from ortcy._load.model cimport Model
from ortcy._runtime.execute cimport Control


# Has the layout of the public Buffer. That is declared in ortcy.session, which imports this module.
cdef struct Span:
    void* data
    int type
    int rank
    int64_t shape[8]


# The outputs at the positions `wanted`, or all of them. None if the executor has to run.
cdef list run_direct(Model model, object inputs, list wanted, Control control)
# For checked spans, one for each input and output. False if the executor has to run.
cdef bint run_direct_spans(Model model, const Span* inputs, const Span* outputs) except -1 nogil
# Whether a run on these inputs is over sooner than the GIL could change hands.
cdef bint is_brief(Model model, const Span* inputs) noexcept
