"""Runs a model on memory that the caller owns, without the GIL."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport INT64_MAX, int64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcmp, memcpy, memmove, memset
from libcpp.atomic cimport memory_order_release

from ortcy._load.model cimport Model
from ortcy._run.direct cimport prepare_spans, run_direct_spans, run_prepared
from ortcy._run.feeds cimport arrange
from ortcy._runtime.api cimport check, ort
from ortcy._runtime.execute cimport execute, execute_bound
from ortcy._values.arrays cimport BOOL, Layout, borrow, item_size, read_layout
from ortcy._values.shapes cimport Origin, fits
from ortcy._values.side cimport Port, Side

from ortcy._dtypes import code_of, onnx_name
from ortcy._values.inputs import view_to_bind
from ortcy.errors import InputError

cnp.import_array()

cdef enum:
    SPAN_MAX_RANK = 8


cdef int refuse(
    Model model, bint output, size_t position, const Span* span, const char* fault
) except -1 with gil:
    cdef Side side = model.outputs if output else model.inputs
    shape = [span.shape[axis] for axis in range(min(span.rank, SPAN_MAX_RANK))]
    given = f"{onnx_name(span.type)} {shape}" if span.type else "nothing"
    raise InputError(
        f"{'output' if output else 'input'} {side.names[position]!r} is "
        f"{side.describe(position)}, and was given {given}: {fault.decode()}"
    )


cdef int refuse_counts(Model model, const Job* job) except -1 with gil:
    raise InputError(
        f"the model has the inputs {model.inputs.names[:model.input_count]} and the outputs "
        f"{model.outputs.names}, and was given {job.input_count} and {job.output_count} buffers"
    )


@cython.cdivision(True)
cdef int64_t byte_count(const Span* span) noexcept nogil:
    """-1 if the shape is impossible."""
    cdef int64_t size = item_size(span.type)
    cdef int axis
    for axis in range(span.rank):
        if span.shape[axis] < 0 or <double>size * span.shape[axis] > INT64_MAX // 2:
            return -1
        size *= span.shape[axis]
    return size


cdef const char* fault_of(const Span* span, const Port* port) noexcept nogil:
    if port.zipped:
        return "open the model with zipmap=False to get the scores as an array"
    if item_size(port.element) == 0:
        return "only numeric tensors of whole bytes can be bound"
    if span.type != port.element:
        return "a bound buffer is not converted, so its type must be the model's"
    if not 0 <= span.rank <= SPAN_MAX_RANK:
        return "a bound buffer has at most 8 dimensions"
    cdef int64_t size = byte_count(span)
    if size < 0:
        return "no buffer has that shape"
    if size and (span.data == NULL or <size_t>span.data & (item_size(span.type) - 1)):
        return "its address is null or unaligned"
    return NULL


cdef inline bint is_same(const Span* span, const Span* other) noexcept nogil:
    cdef bint is_alike = span.data == other.data and span.type == other.type
    return is_alike and has_shape(span, other.rank, other.shape)


cdef bint is_in_place(const Job* job, size_t position) noexcept nogil:
    """Whether the output's buffer is that of an input, which it replaces."""
    cdef size_t index
    for index in range(job.input_count if job.outputs[position].type else 0):
        if is_same(&job.outputs[position], &job.inputs[index]):
            return True
    return False


cdef bint may_skip_executor(Model model, const Job* job) noexcept nogil:
    cdef size_t position
    if model.plan is None or model.plan.kernel.works_in_place:
        return model.plan is not None
    for position in range(job.output_count):
        if is_in_place(job, position):
            return False
    return True


cdef bint overlaps_any(
    const Span* span, const Span* others, size_t count, bint may_be_same
) noexcept nogil:
    cdef const char* start = <const char*>span.data
    cdef const char* end = start + byte_count(span)
    cdef const char* other
    cdef size_t index
    for index in range(count):
        if may_be_same and is_same(span, &others[index]):
            continue
        other = <const char*>others[index].data
        if others[index].type and max(start, other) < min(end, other + byte_count(&others[index])):
            return True
    return False


cdef inline const Span* repeated_input(const Job* job, const Port* port) noexcept nogil:
    """The input that is passed straight through as `port`, whose buffer the runtime skips."""
    if 0 <= port.source < <Py_ssize_t>job.input_count and job.inputs[port.source].type:
        return &job.inputs[port.source]
    return NULL


cdef inline bint has_shape(const Span* span, int rank, const int64_t* shape) noexcept nogil:
    return span.rank == rank and memcmp(span.shape, shape, rank * sizeof(int64_t)) == 0


cdef int check_job(Model model, const Job* job) except -1 nogil:
    cdef const Span* span
    cdef const Span* source
    cdef const Port* port
    cdef const char* fault
    cdef size_t position
    if not <size_t>model.required_count <= job.input_count <= model.inputs.ports.size():
        refuse_counts(model, job)
    if job.output_count != model.outputs.ports.size():
        refuse_counts(model, job)
    for position in range(job.input_count):
        span, port = &job.inputs[position], &model.inputs.ports[position]
        if span.type == 0:
            fault = NULL
            if not port.optional:
                fault = "it is not optional"
        else:
            fault = fault_of(span, port)
            if fault == NULL and not fits(port, span.rank, span.shape):
                fault = "the shapes differ"
        if fault != NULL:
            refuse(model, False, position, span, fault)
    for position in range(job.output_count):
        span, port = &job.outputs[position], &model.outputs.ports[position]
        if span.type == 0:
            continue
        fault, source = fault_of(span, port), repeated_input(job, port)
        if fault != NULL:
            pass
        elif port.optional:
            fault = "an optional output may have no value to write"
        elif port.duplicate:  # the runtime would write only one of the buffers
            fault = "the model lists that output twice; bind it once, by name"
        elif overlaps_any(span, job.inputs, job.input_count, source == NULL):
            fault = "it overlaps an input; to update one in place, pass the very same array"
        elif overlaps_any(span, job.outputs, position, False):
            fault = "it overlaps another output"
        elif source != NULL and not has_shape(span, source.rank, source.shape):
            fault = "it repeats an input, whose shape differs"
        if fault != NULL:
            refuse(model, True, position, span, fault)
    return 0


cdef inline int add_value(Job* job, const Port* port, const Span* span) except -1 nogil:
    cdef size_t index = job.feed_count + job.fetch_count
    job.names[index] = port.name
    job.values[index] = borrow(span.data, span.type, span.rank, span.shape)
    return 0


cdef int wrap(Model model, Job* job) except -1 nogil:
    """Makes the executor's values. `unwrap` must follow, even after a failure."""
    cdef size_t total = job.input_count + job.output_count, position
    cdef const Port* port
    job.names = <const char**>calloc(2 * total, sizeof(void*))
    if job.names == NULL:
        raise MemoryError
    job.values = <Handle**>(job.names + total)
    for position in range(job.input_count):
        if job.inputs[position].type:
            add_value(job, &model.inputs.ports[position], &job.inputs[position])
            job.feed_count += 1
    for position in range(job.output_count):
        port = &model.outputs.ports[position]
        if job.outputs[position].type == 0:
            continue
        if repeated_input(job, port) != NULL:
            job.has_repeats = True
            continue
        is_declared = fits(port, job.outputs[position].rank, job.outputs[position].shape)
        if is_declared and not is_in_place(job, position):
            add_value(job, port, &job.outputs[position])
        else:
            job.names[job.feed_count + job.fetch_count] = port.name
            job.has_copies = True
        job.fetch_count += 1
    return 0


cdef void unwrap(Job* job) noexcept nogil:
    cdef size_t index
    for index in range(job.feed_count + job.fetch_count):
        if job.values[index] != NULL:
            ort.ReleaseValue(job.values[index])
    free(job.names)


cdef void copy_repeats(Model model, const Job* job) noexcept nogil:
    cdef const Span* source
    cdef size_t position
    for position in range(job.output_count):
        source = repeated_input(job, &model.outputs.ports[position])
        if source != NULL and job.outputs[position].type and byte_count(source):
            memcpy(job.outputs[position].data, source.data, byte_count(source))


cdef inline int fetch(Model model, const Job* job, Handle** results) except -1 nogil:
    return execute(
        model.handle, model.has_kernels, None, job.names, job.values, job.feed_count,
        job.names + job.feed_count, job.fetch_count, results
    )


cdef int copy_result(
    Model model, size_t position, Handle* result, const Span* span
) except -1 nogil:
    cdef Layout layout
    read_layout(result, &layout)
    if not has_shape(span, layout.rank, layout.shape):
        with gil:
            shape = [layout.shape[axis] for axis in range(layout.rank)]
            refuse(model, True, position, span, f"the result's shape is {shape}".encode())
    if layout.size:
        memmove(span.data, layout.data, byte_count(span))
    return 0


cdef int fetch_and_copy(Model model, const Job* job) except -1 nogil:
    """Lets the runtime allocate each output that it cannot write to the caller's buffer.

    Exporters often declare a wrong shape, and the runtime would refuse a buffer of the right one.
    And it may write an output before it has read the input that lies there.
    """
    cdef Handle** given = job.values + job.feed_count
    cdef Handle** results = <Handle**>calloc(job.fetch_count, sizeof(Handle*))
    cdef size_t index = 0, position
    if results == NULL:
        raise MemoryError
    memcpy(results, given, job.fetch_count * sizeof(Handle*))
    try:
        fetch(model, job, results)
        for position in range(job.output_count):
            if job.outputs[position].type == 0:
                continue
            if repeated_input(job, &model.outputs.ports[position]) == NULL:
                if given[index] == NULL:
                    copy_result(model, position, results[index], &job.outputs[position])
                index += 1
    finally:
        for index in range(job.fetch_count):
            if results[index] != given[index]:
                ort.ReleaseValue(results[index])
        free(results)
    return 0


cdef inline int run_executor(Model model, const Job* job) except -1 nogil:
    if job.has_repeats:
        copy_repeats(model, job)
        if job.fetch_count == 0:
            return 0
    if job.has_copies:
        return fetch_and_copy(model, job)
    return fetch(model, job, job.values + job.feed_count)


cdef inline void start(
    Job* job, const Span* inputs, size_t input_count, const Span* outputs, size_t output_count
) noexcept nogil:
    memset(job, 0, sizeof(Job))
    job.inputs, job.input_count = inputs, input_count
    job.outputs, job.output_count = outputs, output_count


cdef inline int check_bools(Model model, const Job* job) except -1 nogil:
    """onnxruntime compares bools by their bytes, and the caller may rewrite those at any time."""
    cdef const Span* span
    cdef size_t position, index
    cdef unsigned char bits = 0
    for position in range(job.input_count):
        span = &job.inputs[position]
        if span.type != BOOL:
            continue
        for index in range(<size_t>byte_count(span)):
            bits |= (<const unsigned char*>span.data)[index]
        if bits > 1:
            refuse(model, False, position, span, "a bool must be the byte 0 or 1; bind `x != 0`")
    return 0


cdef int refuse_captured() except -1 with gil:
    raise InputError("a session that captures its graph cannot bind buffers; use io_binding")


cdef int run_once(
    Runner runner, const Span* inputs, size_t input_count, const Span* outputs, size_t output_count
) except -1 nogil:
    cdef Job job
    start(&job, inputs, input_count, outputs, output_count)
    runner.enter()
    try:
        if runner.model.captured is not None:
            refuse_captured()
        check_job(runner.model, &job)
        check_bools(runner.model, &job)
        is_direct = may_skip_executor(runner.model, &job)
        if not (is_direct and run_direct_spans(runner.model, inputs, outputs)):
            wrap(runner.model, &job)
            run_executor(runner.model, &job)
    finally:
        unwrap(&job)
        runner.leave()
    return 0


cdef int refuse_outdated() except -1 with gil:
    raise InputError("this Binding was made before set_providers; call bind again")


@cython.final
@cython.no_gc_clear
cdef class BoundJob:
    def __dealloc__(self):
        if self.binding != NULL:
            ort.ReleaseIoBinding(self.binding)
        unwrap(&self.job)

    cdef int make_binding(self, OrtSession* session) except -1:
        cdef const Job* job = &self.job
        cdef size_t index
        check(ort.CreateIoBinding(session, &self.binding))
        for index in range(job.feed_count):
            check(ort.BindInput(self.binding, job.names[index], job.values[index]))
        for index in range(job.feed_count, job.feed_count + job.fetch_count):
            check(ort.BindOutput(self.binding, job.names[index], job.values[index]))
        self.bound_session = session
        return 0

    cdef int run(self) except -1 nogil:
        self.runner.enter()
        try:
            if self.generation != self.runner.generation:
                refuse_outdated()
            check_bools(self.runner.model, &self.job)
            if run_prepared(self.runner.model, &self.direct):
                return 0
            if self.bound_session != self.runner.model.handle or self.binding_in_use.exchange(1):
                return run_executor(self.runner.model, &self.job)
            try:
                return execute_bound(
                    self.bound_session, self.runner.model.has_kernels, self.binding
                )
            finally:
                self.binding_in_use.store(0, memory_order_release)
        finally:
            self.runner.leave()


cdef BoundJob bind_spans(
    Runner runner, const Span* inputs, size_t input_count, const Span* outputs, size_t output_count,
    object owner
):
    cdef Model model = runner.current()
    if model.captured is not None:
        refuse_captured()
    cdef BoundJob bound = BoundJob()
    bound.generation = runner.generation
    cdef Job* job = &bound.job
    cdef size_t index
    start(job, inputs, input_count, outputs, output_count)
    check_job(model, job)
    for index in range(input_count):
        bound.spans.push_back(inputs[index])
    for index in range(output_count):
        bound.spans.push_back(outputs[index])
    job.inputs = bound.spans.data()
    job.outputs = job.inputs + input_count
    wrap(model, job)
    if job.fetch_count == 0 and not job.has_repeats:
        raise InputError(f"bind at least one of the outputs {model.outputs.names}")
    # For a device, the runtime would copy the inputs now and never look at them again.
    if not (job.has_repeats or job.has_copies or model.options.offloads):
        bound.make_binding(model.handle)
    bound.runner, bound.owner, bound.inputs, bound.outputs = runner, owner, (), ()
    bound.direct.rows, bound.direct.is_brief = 0, False
    if may_skip_executor(model, job):
        prepare_spans(model, job.inputs, job.outputs, &bound.direct)
    return bound


cdef tuple add_spans(vector[Span]& spans, Side side, list values, bint output):
    cdef Span span
    cdef cnp.ndarray array
    cdef int axis
    arrays = []
    for name, value in zip(side.names, values):
        memset(&span, 0, sizeof(Span))
        if value is not None:
            array = view_to_bind(value, name, output)
            arrays.append(array)
            span.data, span.type = cnp.PyArray_DATA(array), code_of(array.dtype)
            span.rank = cnp.PyArray_NDIM(array)
            for axis in range(min(span.rank, SPAN_MAX_RANK)):
                span.shape[axis] = cnp.PyArray_DIM(array, axis)
        spans.push_back(span)
    return tuple(arrays)


cdef list arrange_outputs(Model model, object outputs):
    if not isinstance(outputs, dict):
        values = list(outputs) if isinstance(outputs, (list, tuple)) else [outputs]
        if len(values) != len(model.outputs.names):
            raise InputError(
                f"the model has the outputs {model.outputs.names}, and {len(values)} arrays were "
                "given; pass one for each, or a dict of those that are wanted"
            )
        return values
    values = [None] * len(model.outputs.names)
    for name, value in outputs.items():
        values[model.outputs.find(name, "output")] = value
    return values


cdef BoundJob bind_arrays(Runner runner, object inputs, object outputs):
    cdef Model model = runner.current()
    cdef vector[Span] sources, targets
    cdef Origin origin
    input_arrays = add_spans(sources, model.inputs, arrange(model, inputs, &origin), False)
    if outputs is None:
        outputs = runner.run(inputs, None, None, False)
    output_arrays = add_spans(targets, model.outputs, arrange_outputs(model, outputs), True)
    bound = bind_spans(runner, sources.data(), sources.size(), targets.data(), targets.size(), None)
    bound.inputs, bound.outputs = input_arrays, output_arrays
    return bound
