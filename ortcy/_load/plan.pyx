"""Matches a graph's ends to those of the kernel that it consists of."""

cimport cython
from libc.stdint cimport SIZE_MAX, int64_t
from libcpp.vector cimport vector

from ortcy._runtime.api cimport allocator, check, ort
from ortcy._runtime.bundle cimport KernelInput, KernelOutput
from ortcy._values.arrays cimport MAX_RANK, STRING
from ortcy._values.shapes cimport fits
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
        if port.rank > 2 and kernel.inputs[index].shape.empty():
            return False
        if port.rank == 1 and kernel.vector_is_one_row:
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


cdef vector[int64_t] shape_of_no_rows(const KernelInput* input, const Port* port):
    cdef vector[int64_t] shape
    cdef size_t axis
    for axis in range(input.shape.size()):
        shape.push_back(max(input.shape[axis], 0))
    if shape.empty():
        shape.push_back(0)
        if port.rank != 1:
            shape.push_back(port.shape[1] if port.rank and port.shape[1] >= 0 else input.min_width)
    return shape


cdef int add_empty_feeds(Plan plan, Side inputs) except -1:
    cdef size_t index
    cdef const Port* port
    cdef Handle* value
    cdef vector[vector[int64_t]] shapes
    for index in range(inputs.ports.size()):
        shapes.push_back(shape_of_no_rows(&plan.kernel.inputs[index], &inputs.ports[index]))
        if not fits(&inputs.ports[index], shapes[index].size(), shapes[index].data()):
            return 0
    for index in range(inputs.ports.size()):
        port = &inputs.ports[index]
        check(ort.CreateTensorAsOrtValue(
            allocator, shapes[index].data(), shapes[index].size(),
            <ONNXTensorElementDataType>port.element, &value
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
    plan.most_rows = 1 if kernel.is_one_row else SIZE_MAX
    plan.is_brief = not kernel.takes_text
    plan.slots = [end[0] for end in route]
    for position in range(len(route)):
        plan.zips |= outputs.ports[position].zipped
    for position in range(<Py_ssize_t>inputs.ports.size()):
        plan.has_text |= inputs.ports[position].element == STRING
    plan.labels = [None] * <Py_ssize_t>kernel.outputs.size()
    for slot in plan.slots:
        output = &kernel.outputs[slot]
        if output.type == STRING:
            plan.labels_per_row += output.width
            plan.has_text = True
            try:
                plan.labels[slot] = [label.decode() for label in <list>output.labels]
            except UnicodeDecodeError:  # an error only for a row that gets such a label
                return None
    if has_threads and not kernel.is_one_row:
        add_empty_feeds(plan, inputs)
    return plan
