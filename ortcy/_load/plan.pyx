"""Matches a graph's ends to those of the kernel that it consists of."""

cimport cython
from libc.stdint cimport int64_t

from ortcy._runtime.api cimport allocator, check, ort
from ortcy._runtime.bundle cimport KernelOutput
from ortcy._values.arrays cimport MAX_RANK, STRING
from ortcy._values.side cimport Port
from ortcy.capi cimport ONNXTensorElementDataType


@cython.final
cdef class Plan:
    def __dealloc__(self):
        for value in self.empty_values:
            ort.ReleaseValue(value)


cdef bint inputs_match(const RowKernel* kernel, Side inputs) noexcept:
    cdef size_t index
    cdef const Port* port
    if kernel.inputs.empty() or inputs.ports.size() != kernel.inputs.size():
        return False
    for index in range(inputs.ports.size()):
        port = &inputs.ports[index]
        if port.optional or port.element != kernel.inputs[index].type:
            return False
        if port.rank > 2 or (port.rank == 1 and kernel.vector_is_one_row):
            return False
    return True


cdef bint outputs_match(const RowKernel* kernel, Side outputs, route) except -1:
    cdef size_t position, slot
    if not len(route) == len(dict(route)) == len(outputs.names):
        return False
    for position, (slot, cast) in enumerate(route):
        element = outputs.ports[position].element
        if slot >= kernel.outputs.size() or cast not in (0, element):
            return False
        if kernel.outputs[slot].type != element or kernel.outputs[slot].shape.size() > MAX_RANK:
            return False
        if outputs.ports[position].zipped and not 1 <= kernel.outputs[slot].shape.size() <= 2:
            return False
    return True


cdef int add_empty_feeds(Plan plan, Side inputs) except -1:
    cdef size_t index
    cdef const Port* port
    cdef Handle* value
    cdef int64_t[2] shape = [0, 0]
    for index in range(inputs.ports.size()):
        if inputs.ports[index].rank and inputs.ports[index].shape[0] >= 0:
            return 0
    for index in range(inputs.ports.size()):
        port = &inputs.ports[index]
        shape[1] = plan.kernel.inputs[index].min_width
        if port.rank == 2 and port.shape[1] >= 0:
            shape[1] = port.shape[1]
        check(ort.CreateTensorAsOrtValue(
            allocator, shape, port.rank or 2, <ONNXTensorElementDataType>port.element, &value
        ))
        plan.empty_values.push_back(value)
        plan.empty_names.push_back(port.name)
    return 0


cdef Plan make_plan(const RowKernel* kernel, Side inputs, Side outputs, route, bint has_threads):
    if not (inputs_match(kernel, inputs) and outputs_match(kernel, outputs, route)):
        return None
    cdef Plan plan = Plan.__new__(Plan)
    cdef const KernelOutput* output
    cdef size_t slot
    plan.kernel, plan.has_threads = kernel, has_threads
    plan.slots = [end[0] for end in route]
    for position in range(len(route)):
        plan.zips |= outputs.ports[position].zipped
    plan.labels = [None] * <Py_ssize_t>kernel.outputs.size()
    for slot in plan.slots:
        output = &kernel.outputs[slot]
        if output.type == STRING:
            plan.labels_per_row += output.width
            try:
                plan.labels[slot] = [label.decode() for label in <list>output.labels]
            except UnicodeDecodeError:  # an error only for a row that gets such a label
                return None
    if has_threads:
        add_empty_feeds(plan, inputs)
    return plan
