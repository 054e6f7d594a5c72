from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from ortcy._inputs.layout cimport Layout
from ortcy._inputs.reader cimport Reader
from ortcy._load.model cimport Model
from ortcy._runtime.bundle cimport Matrix
from ortcy._runtime.execute cimport Control


# Has the layout of the public Buffer. That is declared in ortcy.session, which imports this module.
cdef struct Span:
    void* data
    int type
    int rank
    int64_t shape[8]

cdef struct DirectSpans:
    size_t rows  # 0 if the executor has to run
    bint is_brief  # the run is over sooner than the GIL could change hands
    vector[Matrix] matrices
    vector[void*] targets


# The outputs at the positions `wanted`, or all of them. None if the executor has to run.
cdef list run_direct(Model model, object inputs, list wanted, Control control)
# The same for the data that `reader` reads, but a refused row raises RowRefused.
cdef list run_read(Model model, Reader reader, object data, Layout layout, list wanted)
# For checked spans, one for each input and output. False if the executor has to run.
cdef bint run_direct_spans(Model model, const Span* inputs, const Span* outputs) except -1 nogil
# The same in two steps, for spans that are run again and again.
cdef int prepare_spans(
    Model model, const Span* inputs, const Span* outputs, DirectSpans* spans
) except -1 nogil
cdef bint run_prepared(Model model, DirectSpans* spans) except -1 nogil
# For a model with a plan: a matrix for each of its kernel's inputs, and a target or NULL for each
# of its outputs. `narrows` says that some matrix has a wider type than its input.
cdef bint run_matrices(
    Model model, size_t rows, const Matrix* matrices, void** targets, bint narrows
) except -1 nogil
