"""The one rule for skipping onnxruntime's executor, and the call that takes its place.

A call is direct if the model has a plan, and its inputs have the same number of rows, at least one.
The exception is a batch that should use the session's threads when the model fixes its rows: the
threads are borrowed through a run on no rows, which such a model refuses.
A network's plan also has a largest number of rows, beyond which onnxruntime is as fast.
A direct call that fails says nothing: the executor runs, and words the error. Only `run_read`
raises RowRefused for a row that the model refuses.
"""

cimport cython
cimport numpy as cnp
from cpython.dict cimport PyDict_GetItem, PyDict_Size
from cpython.exc cimport PyErr_CheckSignals
from cpython.list cimport PyList_GET_ITEM, PyList_GET_SIZE, PyList_New, PyList_SET_ITEM
from cpython.ref cimport Py_INCREF, Py_XDECREF, Py_XINCREF, PyObject
from libc.string cimport memset
from libcpp.vector cimport vector

from ortcy._inputs.layout cimport layout_of
from ortcy._inputs.reader cimport Match
from ortcy._load.plan cimport Plan
from ortcy._run.convert cimport conform_input, convert_all, is_ready
from ortcy._run.feeds cimport arrange, is_frame, match_of, reader_of, sole_value
from ortcy._runtime.api cimport ort
from ortcy._runtime.bundle cimport (
    DirectCall, KernelInput, KernelOutput, Matrix, Outcome, RowKernel, Storage, library,
)
from ortcy._runtime.execute cimport execute, execute_direct
from ortcy._values.arrays cimport FLOAT, INT32, MAX_RANK, STRING, new_array
from ortcy._values.columns cimport Sources, new_sources, takes_rank
from ortcy._values.shapes cimport ARRAY, Origin
from ortcy._values.tables cimport Table, open_arrow, open_pandas
from ortcy._values.zipmap cimport Zipper
from ortcy.capi cimport OrtValue as Handle

from ortcy._values.faults import input_error
from ortcy._values.frames import frame_library
from ortcy.errors import InputError, OrtError

cnp.import_array()

cdef enum:
    MOST_LABEL_ROWS = 1 << 16  # whose indices are held at a time
    ON_THE_STACK = 32


class RowRefused(OrtError):
    """A check of the model has failed.

    Attributes:
        row: The index of the batch's first refused row.
        column: The index of the user's column that is to blame, or -1.
        reason: What the check says is wrong.
        is_for_users: False if the check came from an ONNX node, whose name the reason then has.
    """

    def __init__(self, row, column, reason, is_for_users):
        super().__init__(row, column, reason, is_for_users)
        self.row, self.column, self.reason, self.is_for_users = row, column, reason, is_for_users


@cython.final
cdef class _Workspace:
    cdef Sources sources
    cdef object inputs  # held, for the caller's list or dict may change while the GIL is released
    cdef vector[char*] outputs  # the data of each of the kernel's, or NULL
    cdef vector[void*] targets  # where the selected rows go
    cdef vector[int64_t] indices  # of their labels
    cdef bint raises_refusal


cdef inline bint takes_rows(Plan plan, size_t rows) noexcept nogil:
    if rows > plan.most_rows:
        return False
    if rows <= plan.kernel.block_rows:
        return rows > 0
    return not plan.has_threads or not plan.empty_values.empty()


cdef int run_on_threads(Model model, DirectCall* call, Control control) except -1 nogil:
    """Runs the graph on no rows, during which its kernel takes up `call`."""
    cdef Handle* output = NULL
    library.defer(call)
    try:
        return execute(
            model.handle, True, control, model.plan.empty_names.data(),
            model.plan.empty_values.data(), model.plan.empty_values.size(),
            &model.outputs.ports[0].name, 1, &output
        )
    finally:
        library.defer(NULL)
        if output != NULL:
            ort.ReleaseValue(output)


cdef inline bint run_call(Model model, DirectCall* call, Control control) except -1 nogil:
    call.outcome = Outcome.Waiting
    if call.rows <= call.kernel.block_rows:
        library.run(call[0])
    elif model.plan.has_threads and model.program is not None:
        run_on_threads(model.program, call, control)
    elif model.plan.has_threads:
        run_on_threads(model, call, control)
    else:
        execute_direct(call, control)
    return call.outcome == Outcome.Done


cdef inline void start_dense(
    DirectCall* call, Model model, size_t rows, const Matrix* matrices, void** targets
) noexcept nogil:
    call.kernel, call.rows, call.sources, call.targets = model.plan.kernel, rows, matrices, targets
    call.narrows = False
    call.staged_count = call.sparse_count = 0


cdef inline bint run_dense(
    Model model, size_t rows, const Matrix* matrices, void** targets, Control control
) except -1 nogil:
    cdef DirectCall call
    start_dense(&call, model, rows, matrices, targets)
    return run_call(model, &call, control)


cdef bint run_matrices(
    Model model, size_t rows, const Matrix* matrices, void** targets, bint narrows
) except -1 nogil:
    cdef DirectCall call
    if not takes_rows(model.plan, rows):
        return False
    start_dense(&call, model, rows, matrices, targets)
    call.narrows = narrows
    return run_call(model, &call, None)


cdef inline bint describe_dense(
    const KernelInput* input, void* data, size_t width, Matrix* matrix
) noexcept nogil:
    """For row-major memory of the input's own type. False if the kernel takes no such width."""
    memset(matrix, 0, sizeof(Matrix))
    matrix.width, matrix.column_stride = width, 4 if input.type in (FLOAT, INT32) else 8
    matrix.first.data, matrix.first.storage = <const char*>data, <Storage>input.type
    matrix.first.stride = width * matrix.column_stride
    return input.min_width <= width <= input.max_width


cdef inline size_t describe_tensor(
    Model model, size_t index, void* data, int rank, const int64_t* shape, Matrix* matrix
) noexcept nogil:
    """Returns the number of rows, or 0 if that input of the kernel takes no such shape."""
    cdef const KernelInput* input = &model.plan.kernel.inputs[index]
    cdef size_t rows = 1
    cdef int axis
    if input.shape.empty():
        if not takes_rank(&model.inputs.ports[index], rank):
            return 0
        return shape[0] if describe_dense(input, data, shape[1] if rank == 2 else 1, matrix) else 0
    if <size_t>rank != input.shape.size():
        return 0
    for axis in range(rank):
        if input.shape[axis] < 0:
            rows = shape[axis]
        elif input.shape[axis] != shape[axis]:
            return 0
    describe_dense(input, data, input.min_width, matrix)
    return rows


cdef inline int shape_of(const KernelOutput* output, size_t rows, int64_t* shape) noexcept nogil:
    """Returns the rank."""
    cdef size_t axis
    for axis in range(output.shape.size()):
        shape[axis] = <int64_t>rows if output.shape[axis] < 0 else output.shape[axis]
    return output.shape.size()


cdef bint read_converted(Model model, Sources sources, size_t input, object value) except -1:
    array = conform_input(model.inputs, input, value, ARRAY)
    sources.kept.append(array)
    return sources.read(input, array, ARRAY)


cdef bint read_whole_frame(Model model, Sources sources, size_t input, object frame) except -1:
    cdef Table table = None
    package = frame_library(type(frame))
    if package == "pandas":
        table = open_pandas(frame, reader_of(model).dictionaries)
    # One row of polars is quicker to copy than to export.
    elif package != "polars" or (len(frame) > 1 and all(layout_of(frame).are_plain)):
        table = open_arrow(frame)
    sources.kept.append(table)
    if table is not None and table.read_whole(sources, input, None):
        return True
    return read_converted(model, sources, input, frame)


cdef inline bint read_value(Model model, Sources sources, size_t input, object value) except -1:
    if sources.read(input, value, ARRAY):
        return True
    if is_frame(value):
        return read_whole_frame(model, sources, input, value)
    return read_converted(model, sources, input, value)


cdef bint read_inputs(Model model, _Workspace space, object inputs) except -1:
    cdef Origin origin
    cdef Py_ssize_t input
    cdef Match match
    cdef Sources sources = space.sources
    if (value := sole_value(model, inputs)) is not None:
        space.inputs = value
        return read_value(model, sources, 0, value)
    if is_frame(inputs):
        if (match := match_of(model, inputs)) is None:
            return read_whole_frame(model, sources, 0, inputs)
        return reader_of(model).fill(sources, inputs, match.layout)
    space.inputs = values = arrange(model, inputs, &origin)
    for input in range(PyList_GET_SIZE(values)):
        if not read_value(model, sources, input, <object>PyList_GET_ITEM(values, input)):
            return False
    return True


cdef inline bint try_to_read(Model model, _Workspace space, object inputs) except -1:
    """Raises what the executor's path would, for which an earlier input may have a fault too."""
    cdef Origin origin
    try:
        return read_inputs(model, space, inputs)
    except BaseException as error:
        failure = input_error("cannot read the inputs", error)
    if isinstance(failure, InputError):
        values = arrange(model, inputs, &origin)
        convert_all(model.inputs, values, origin)
    raise failure


cdef int point_targets(Plan plan, _Workspace space, size_t first, size_t count) except -1:
    if space.indices.size() < count * plan.labels_per_row:
        space.indices.resize(count * plan.labels_per_row)
    cdef int64_t* indices = space.indices.data()
    cdef const KernelOutput* output
    cdef size_t slot
    for slot in range(space.outputs.size()):
        output = &plan.kernel.outputs[slot]
        if space.outputs[slot] == NULL:
            space.targets[slot] = NULL
        elif output.type == STRING:
            space.targets[slot] = indices
            indices += count * output.width
        else:
            space.targets[slot] = space.outputs[slot] + first * output.row_bytes()
    return 0


cdef int write_labels(Plan plan, _Workspace space, size_t first, size_t count) except -1:
    cdef size_t slot, width, index
    cdef PyObject** items
    cdef list labels
    for slot in range(space.outputs.size()):
        if space.outputs[slot] == NULL or plan.kernel.outputs[slot].type != STRING:
            continue
        labels, width = plan.labels[slot], plan.kernel.outputs[slot].width
        items = <PyObject**>space.outputs[slot] + first * width  # the nulls of a new array
        for index in range(count * width):
            items[index] = PyList_GET_ITEM(labels, (<int64_t*>space.targets[slot])[index])
            Py_XINCREF(items[index])
    return 0


cdef bint fill_outputs(Model model, Plan plan, _Workspace space, Control control) except -1:
    """Text in Python's objects needs the GIL at both ends, and so goes a stretch at a time."""
    cdef Sources sources = space.sources
    cdef DirectCall* call = &sources.call
    cdef size_t step = sources.most_rows(), first = 0, count
    cdef bint done
    if plan.labels_per_row:
        step = min(step, <size_t>MOST_LABEL_ROWS)
    while first < sources.rows:
        if first:
            PyErr_CheckSignals()
        if control is not None and control.stopped.load():
            raise control.reason
        count = min(step, sources.rows - first)
        if not sources.select(first, count):
            return False
        point_targets(plan, space, first, count)
        if count == 1 and plan.is_brief:
            done = run_call(model, call, control)
        else:
            with nogil:
                done = run_call(model, call, control)
        if call.outcome == Outcome.Refused and space.raises_refusal:
            reason = call.refusal.reason[0].decode(errors="replace")
            row = first + call.refusal.row
            raise RowRefused(row, call.refusal.column, reason, call.refusal.names_row)
        if not done:
            return False
        if plan.labels_per_row:
            write_labels(plan, space, first, count)
        first += count
    return True


cdef inline list zipped(Model model, size_t position, cnp.ndarray scores):
    return (<Zipper>model.zippers[position]).zip(
        <const float*>cnp.PyArray_DATA(scores), cnp.PyArray_SIZE(scores),
        cnp.PyArray_DIM(scores, cnp.PyArray_NDIM(scores) - 1)
    )


@cython.boundscheck(False)
@cython.wraparound(False)
cdef list answer(Model model, Plan plan, _Workspace space, list wanted, Control control):
    cdef size_t count = plan.slots.size() if wanted is None else len(wanted), index, slot, position
    cdef int64_t[MAX_RANK] shape
    cdef const KernelOutput* output
    cdef cnp.ndarray array
    cdef list results = [None] * <Py_ssize_t>count
    for slot in range(space.outputs.size()):
        space.outputs[slot] = NULL
    for index in range(count):
        position = index if wanted is None else <size_t>wanted[index]
        slot = plan.slots[position]
        if space.outputs[slot] != NULL:  # named twice
            return None
        output = &plan.kernel.outputs[slot]
        array = new_array(output.type, shape_of(output, space.sources.rows, shape), shape)
        space.outputs[slot] = <char*>cnp.PyArray_DATA(array)
        results[index] = array
    if not fill_outputs(model, plan, space, control):
        return None
    for index in range(count if plan.zips else 0):
        position = index if wanted is None else <size_t>wanted[index]
        if model.outputs.ports[position].zipped:
            results[index] = zipped(model, position, <cnp.ndarray>results[index])
    return results


cdef _Workspace new_workspace(Model model):
    cdef _Workspace space = _Workspace.__new__(_Workspace)
    space.sources = new_sources(model.plan.kernel, model.inputs)
    space.outputs.resize(model.plan.kernel.outputs.size())
    space.targets.resize(model.plan.kernel.outputs.size())
    space.sources.call.targets = space.targets.data()
    return space


cdef list run_any(
    Model model, Reader reader, object inputs, Layout layout, list wanted, Control control
):
    cdef Plan plan = model.plan
    cdef bint is_read
    if plan.kernel.has_shapes:
        return None
    cdef _Workspace space = <_Workspace>plan.workspace
    plan.workspace = None
    if space is None:
        space = new_workspace(model)
    space.raises_refusal = reader is not None
    try:
        if reader is None:
            is_read = try_to_read(model, space, inputs)
        else:
            is_read = reader.fill(space.sources, inputs, layout)
        if is_read and takes_rows(plan, space.sources.rows):
            return answer(model, plan, space, wanted, control)
        return None
    finally:
        space.sources.clear()
        space.inputs = None
        plan.workspace = space


@cython.boundscheck(False)
@cython.wraparound(False)
cdef list answer_ready(
    Model model, size_t rows, const Matrix* matrices, list wanted, Control control
):
    cdef const RowKernel* kernel = model.plan.kernel
    cdef size_t count = model.plan.slots.size() if wanted is None else len(wanted)
    cdef size_t index, position, slot
    cdef int64_t[MAX_RANK] shape
    cdef (void*)[ON_THE_STACK] targets
    cdef const KernelOutput* output
    cdef bint done
    cdef list results = PyList_New(count)
    for slot in range(kernel.outputs.size()):
        targets[slot] = NULL
    for index in range(count):
        slot = model.plan.slots[index if wanted is None else <size_t>wanted[index]]
        if targets[slot] != NULL:  # named twice
            return None
        output = &kernel.outputs[slot]
        result = new_array(output.type, shape_of(output, rows, shape), shape)
        targets[slot] = cnp.PyArray_DATA(result)
        Py_INCREF(result)
        PyList_SET_ITEM(results, index, result)
    if control is not None and control.stopped.load():
        raise control.reason
    if rows == 1 and model.plan.is_brief:
        done = run_dense(model, rows, matrices, targets, control)
    else:
        with nogil:
            done = run_dense(model, rows, matrices, targets, control)
    for index in range(count if done and model.plan.zips else 0):
        position = index if wanted is None else <size_t>wanted[index]
        if model.outputs.ports[position].zipped:
            results[index] = zipped(model, position, <cnp.ndarray>results[index])
    return results if done else None


cdef inline PyObject* value_at(Model model, object inputs, size_t index) noexcept:
    """Borrows an input's value from a list or a dict of them all, or returns NULL."""
    cdef Py_ssize_t count = model.inputs.ports.size()
    if type(inputs) is dict:
        if PyDict_Size(inputs) != count:
            return NULL
        return PyDict_GetItem(inputs, <object>PyList_GET_ITEM(model.inputs.names, index))
    if type(inputs) is list:
        return PyList_GET_ITEM(inputs, index) if PyList_GET_SIZE(inputs) == count else NULL
    return <PyObject*>inputs if count == 1 else NULL


cdef list run_ready(Model model, object inputs, list wanted, Control control, bint* are_ready):
    """`run_any` for the commonest call: arrays that need no conversion or workspace."""
    cdef const RowKernel* kernel = model.plan.kernel
    cdef Matrix[ON_THE_STACK] matrices
    # These are held, for the caller's list or dict may change while the GIL is released.
    cdef (PyObject*)[ON_THE_STACK] arrays
    cdef PyObject* value
    cdef size_t rows = 0, taken = 0, index, count
    are_ready[0] = False
    if model.plan.has_text or max(kernel.inputs.size(), kernel.outputs.size()) > ON_THE_STACK:
        return None
    try:
        for index in range(kernel.inputs.size()):
            value = value_at(model, inputs, index)
            if value == NULL or not is_ready(&model.inputs.ports[index], <object>value):
                return None
            Py_XINCREF(value)
            arrays[index] = value
            taken += 1
            count = describe_tensor(
                model, index, cnp.PyArray_DATA(<cnp.ndarray>value),
                cnp.PyArray_NDIM(<cnp.ndarray>value),
                <const int64_t*>cnp.PyArray_DIMS(<cnp.ndarray>value), &matrices[index]
            )
            if count == 0 or (index and count != rows):
                return None
            rows = count
        are_ready[0] = True
        if not takes_rows(model.plan, rows):
            return None
        return answer_ready(model, rows, matrices, wanted, control)
    finally:
        for index in range(taken):
            Py_XDECREF(arrays[index])


cdef list run_direct(Model model, object inputs, list wanted, Control control):
    cdef bint are_ready
    if model.plan is None:
        return None
    results = run_ready(model, inputs, wanted, control, &are_ready)
    return results if are_ready else run_any(model, None, inputs, None, wanted, control)


cdef list run_read(Model model, Reader reader, object data, Layout layout, list wanted):
    return None if model.plan is None else run_any(model, reader, data, layout, wanted, None)


cdef size_t describe_spans(
    Model model, const Span* inputs, const Span* outputs, Matrix* matrices, void** targets
) noexcept nogil:
    """Fills `matrices` and `targets`. Returns the rows, or 0 if the executor has to run."""
    cdef const RowKernel* kernel = model.plan.kernel
    cdef size_t rows = 0, index, slot, count
    cdef const Span* span
    cdef int64_t[MAX_RANK] shape
    cdef int axis
    cdef bint wants_any = False
    for index in range(kernel.inputs.size()):
        span = &inputs[index]
        count = describe_tensor(model, index, span.data, span.rank, span.shape, &matrices[index])
        if count == 0 or (index and count != rows):
            return 0
        rows = count
    for slot in range(kernel.outputs.size()):
        targets[slot] = NULL
    for index in range(model.plan.slots.size()):
        if outputs[index].type == 0:
            continue
        slot = model.plan.slots[index]
        if outputs[index].rank != shape_of(&kernel.outputs[slot], rows, shape):
            return 0
        for axis in range(outputs[index].rank):
            if outputs[index].shape[axis] != shape[axis]:
                return 0
        targets[slot], wants_any = outputs[index].data, True
    return rows if wants_any and takes_rows(model.plan, rows) else 0


cdef int prepare_spans(
    Model model, const Span* inputs, const Span* outputs, DirectSpans* spans
) except -1 nogil:
    spans.rows, spans.is_brief = 0, False
    if model.plan is not None:
        spans.matrices.resize(model.plan.kernel.inputs.size())
        spans.targets.resize(model.plan.kernel.outputs.size())
        spans.rows = describe_spans(
            model, inputs, outputs, spans.matrices.data(), spans.targets.data()
        )
        spans.is_brief = spans.rows == 1 and model.plan.is_brief
    return 0


cdef bint run_prepared(Model model, DirectSpans* spans) except -1 nogil:
    if spans.rows == 0 or model.plan is None:
        return False
    return run_dense(model, spans.rows, spans.matrices.data(), spans.targets.data(), None)


cdef bint run_direct_spans(Model model, const Span* inputs, const Span* outputs) except -1 nogil:
    cdef Matrix[ON_THE_STACK] matrices
    cdef (void*)[ON_THE_STACK] targets
    cdef DirectSpans on_the_heap
    if model.plan is None:
        return False
    if max(model.plan.kernel.inputs.size(), model.plan.kernel.outputs.size()) > ON_THE_STACK:
        prepare_spans(model, inputs, outputs, &on_the_heap)
        return run_prepared(model, &on_the_heap)
    cdef size_t rows = describe_spans(model, inputs, outputs, matrices, targets)
    return rows > 0 and run_dense(model, rows, matrices, targets, None)
