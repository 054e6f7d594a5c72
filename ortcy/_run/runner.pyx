"""Runs a model on Python values, and keeps it alive until the last run after `close` has ended."""

cimport cython
cimport numpy as cnp
from cpython.list cimport PyList_GET_ITEM, PyList_GET_SIZE
from cpython.ref cimport PyObject
from libc.stdlib cimport calloc, free

from ortcy._run.convert cimport build, convert_all
from ortcy._run.direct cimport run_direct
from ortcy._run.feeds cimport arrange
from ortcy._runtime.api cimport check, ort
from ortcy._runtime.execute cimport execute
from ortcy._values.arrays cimport (
    Layout, Owner, copy_of, from_array, item_size, own, read_layout, to_python, view_of,
)
from ortcy._values.shapes cimport Origin
from ortcy._values.side cimport Port
from ortcy._values.stage cimport Stage
from ortcy._values.value cimport adopt
from ortcy._values.zipmap cimport Zipper
from ortcy.capi cimport OrtValue as Handle

import weakref
from collections.abc import KeysView, ValuesView

from ortcy._run.capture import check_plain_run
from ortcy._system import after_fork
from ortcy._system.locks import new_lock
from ortcy.errors import InputError, OrtError

cnp.import_array()

cdef enum:
    # `state` is the number of runs times IN_USE, plus CLOSED.
    CLOSED = 1
    IN_USE = 2
    # Smaller outputs are copied: that is quicker, and a view keeps the arena from being freed.
    SMALLEST_VIEW = 32768
    LOCAL_SLOTS = 32

cdef object runners = weakref.WeakSet()
cdef object reopening = new_lock()


def _reset_in_child():
    """Marks for reloading each session that could hang in the child.

    One that was running may hold a lock, and the parallel mode waits for threads that are gone.
    """
    cdef Runner runner
    for runner in list(runners):
        if runner.model is not None:
            if runner.state.load() >= IN_USE or runner.model.options.parallel_execution:
                runner.model.stale = True


after_fork(_reset_in_child)


# The arguments of one Run.
cdef struct RunArguments:
    size_t input_count
    size_t output_count
    const char** input_names
    Handle** inputs
    const char** output_names
    Handle** outputs
    const Port** output_ports
    void** buffers  # those of the inputs, then of the outputs that are views
    size_t buffer_count


@cython.boundscheck(False)
@cython.wraparound(False)
cdef int stage_inputs(Model model, list values) except -1:
    cdef Py_ssize_t position
    cdef int element
    for position in range(len(values)):
        value, element = values[position], model.inputs.ports[position].element
        if cnp.PyArray_CheckExact(value) and item_size(element):
            values[position] = (<Stage>model.stages[position]).take(<cnp.ndarray>value, element)
    return 0


@cython.boundscheck(False)
@cython.wraparound(False)
cdef int add_inputs(RunArguments* call, Model model, list values) except -1:
    cdef Py_ssize_t position
    cdef const Port* port
    for position in range(len(values)):
        value = values[position]
        if value is None:
            continue
        port = &model.inputs.ports[position]
        if type(value) is Owner:
            call.inputs[call.input_count] = (<Owner>value).handle
        else:
            call.inputs[call.input_count] = from_array(<cnp.ndarray>value, port.element)
            call.buffers[call.buffer_count] = cnp.PyArray_DATA(<cnp.ndarray>value)
            call.buffer_count += 1
        call.input_names[call.input_count] = port.name
        call.input_count += 1
    return 0


cdef void release(RunArguments* call, list values) noexcept:
    cdef size_t index = 0
    cdef Py_ssize_t position
    cdef PyObject* value
    for position in range(PyList_GET_SIZE(values)):
        value = PyList_GET_ITEM(values, position)
        if value != <PyObject*>None and index < call.input_count:
            if type(<object>value) is not Owner:
                ort.ReleaseValue(call.inputs[index])
            index += 1
    for index in range(call.output_count):
        if call.outputs[index] != NULL:
            ort.ReleaseValue(call.outputs[index])


cdef bint claim_buffer(RunArguments* call, void* data) noexcept:
    """Notes that an output views `data`. False if an input or an earlier output lies there."""
    cdef size_t index
    for index in range(call.buffer_count):
        if call.buffers[index] == data:
            return False
    call.buffers[call.buffer_count] = data
    call.buffer_count += 1
    return True


cdef inline Owner take(RunArguments* call, size_t index, object borrowed):
    cdef Owner owner = own(call.outputs[index], borrowed)
    call.outputs[index] = NULL
    return owner


cdef inline bint is_sparse(const Handle* value) except -1:
    """The runtime declares an output that is a sparse initializer as a plain tensor."""
    cdef int answer = 0
    if value != NULL:
        check(ort.IsSparseTensor(value, &answer))
    return answer != 0


cdef object output_object(RunArguments* call, Model model, size_t index, list values):
    cdef const Port* port = call.output_ports[index]
    cdef Handle* value = call.outputs[index]
    cdef Layout layout
    try:
        if port.element == 0 or port.optional or value == NULL:
            return to_python(value)
        read_layout(value, &layout)
    except OrtError:  # asking first would cost every call
        if not is_sparse(value):
            raise
        return adopt(take(call, index, values)).as_sparse_tensor()
    if port.zipped:
        if not 1 <= layout.rank <= 2:
            raise OrtError(f"the ZipMap of output {port.name.decode()!r} needs 1 or 2 dimensions")
        return (<Zipper>model.zippers[port - model.outputs.ports.data()]).zip(
            <const float*>layout.data, layout.size, layout.shape[layout.rank - 1]
        )
    if layout.size * item_size(layout.element) >= SMALLEST_VIEW and claim_buffer(call, layout.data):
        return view_of(take(call, index, None), &layout)
    return copy_of(value, &layout)


cdef object output_value(RunArguments* call, Model model, size_t index, list values):
    cdef const Port* port = call.output_ports[index]
    cdef Layout layout
    # An input that is also an output is copied, for the caller's memory may be read-only.
    if port.zipped or (port.source >= 0 and port.element and not port.optional):
        declared = model.outputs.types[port - model.outputs.ports.data()]
        return adopt(build(output_object(call, model, index, values), declared))
    cdef bint is_dense = call.outputs[index] != NULL and not is_sparse(call.outputs[index])
    if port.element and not port.optional and port.source < 0 and is_dense:
        read_layout(call.outputs[index], &layout)
        if claim_buffer(call, layout.data):
            return adopt(take(call, index, None))
    return adopt(take(call, index, values))  # it may point into an input


@cython.boundscheck(False)
@cython.wraparound(False)
cdef list run_executor(Model model, list values, list wanted, Control control, bint as_values):
    cdef size_t inputs = len(values), index, position
    cdef size_t outputs = model.outputs.ports.size() if wanted is None else len(wanted)
    cdef (void*)[LOCAL_SLOTS] local
    cdef void** slots = local
    if 3 * inputs + 4 * outputs > LOCAL_SLOTS:
        slots = <void**>calloc(3 * inputs + 4 * outputs, sizeof(void*))
        if slots == NULL:
            raise MemoryError
    cdef RunArguments call
    call.input_count = call.buffer_count = 0
    call.output_count = outputs
    call.input_names = <const char**>slots
    call.inputs = <Handle**>(slots + inputs)
    call.output_names = <const char**>(slots + 2 * inputs)
    call.outputs = <Handle**>(slots + 2 * inputs + outputs)
    call.output_ports = <const Port**>(slots + 2 * inputs + 2 * outputs)
    call.buffers = slots + 2 * inputs + 3 * outputs
    for index in range(outputs):
        position = index if wanted is None else <size_t>wanted[index]
        call.output_ports[index] = &model.outputs.ports[position]
        call.output_names[index] = call.output_ports[index].name
        call.outputs[index] = NULL

    cdef list results
    try:
        add_inputs(&call, model, values)
        with nogil:
            execute(
                model.handle, model.has_kernels, control, call.input_names, call.inputs,
                call.input_count, call.output_names, outputs, call.outputs
            )
        if as_values:
            return [output_value(&call, model, index, values) for index in range(outputs)]
        results = [None] * <Py_ssize_t>outputs
        for index in range(outputs):
            results[index] = output_object(&call, model, index, values)
        return results
    finally:
        release(&call, values)
        if slots != local:
            free(slots)


cdef list find_outputs(Model model, object names):
    if not isinstance(names, (list, tuple, cnp.ndarray, KeysView, ValuesView)):
        raise InputError(f"output_names must be a list of names or None, not {names!r:.80}")
    return [model.outputs.find(name, "output") for name in names] or None


cdef list run_model(Model model, object inputs, object names, Control control, bint as_values):
    cdef list results, wanted = None if names is None else find_outputs(model, names)
    if not as_values and (results := run_direct(model, inputs, wanted, control)) is not None:
        return results
    if model.captured is not None:
        check_plain_run(getattr(control, "run_options", None))
    cdef Origin origin
    cdef list values = arrange(model, inputs, &origin)
    convert_all(model.inputs, values, origin)
    if not as_values and model.plan is not None and model.plan.kernel.has_shapes:
        # Such a kernel reads only arrays that need no conversion, as these now are.
        if (results := run_direct(model, values, wanted, control)) is not None:
            return results
    if not as_values:  # an OrtValue may point into its input, which a Stage would overwrite
        stage_inputs(model, values)
    return run_executor(model, values, wanted, control, as_values)


@cython.final
@cython.no_gc_clear
cdef class Runner:
    def __cinit__(self):
        self.state.store(CLOSED)

    cdef int open(self, Model model) except -1:
        self.model, self.opened = model, True
        self.state.fetch_and(~CLOSED)
        runners.add(self)
        return 0

    def replace(self, Model model not None):
        """Puts another model in the place of the open one, which nothing may be running."""
        cdef long idle = 0
        self.current()
        if not self.state.compare_exchange_strong(idle, CLOSED):
            raise OrtError("the session is running; wait for its runs before changing providers")
        previous, self.model = self.model, model  # released only once the session is open again
        self.generation += 1
        self.state.fetch_and(~CLOSED)
        return previous

    cdef Model current(self):
        self.enter()
        model = self.model
        self.leave()
        return model

    cdef void close(self) noexcept:
        if self.state.fetch_or(CLOSED) == 0:
            self.model = None

    cdef int enter(self) except -1 nogil:
        if self.state.fetch_add(IN_USE) & CLOSED or self.model.stale:
            with gil:
                return self.recover()
        return 0

    cdef void leave(self) noexcept nogil:
        if self.state.fetch_sub(IN_USE) == IN_USE + CLOSED:
            with gil:
                self.model = None

    cdef int recover(self) except -1:
        try:
            if self.state.load() & CLOSED:
                raise OrtError("this OrtSession is closed")
            with reopening:
                if self.model.stale:
                    self.model.reopen()
        except BaseException:
            self.leave()
            raise
        return 0

    cdef list run(self, object inputs, object output_names, Control control, bint as_values):
        self.enter()
        try:
            return run_model(self.model, inputs, output_names, control, as_values)
        finally:
            self.leave()
