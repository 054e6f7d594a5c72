"""Runs whose outputs stay on a device, and values from a session's own allocator."""

cimport cython
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

cimport numpy as cnp

cimport ortcy.capi as capi
from ortcy._load.model cimport Model
from ortcy._run.convert cimport convert_all
from ortcy._run.feeds cimport arrange
from ortcy._run.runner cimport Runner
from ortcy._run.watchdog cimport Limit
from ortcy._runtime.api cimport allocator, check, error_from, ort
from ortcy._runtime.execute cimport begin_call, end_call
from ortcy._runtime.package cimport handle_of
from ortcy._values.arrays cimport Owner, from_array, own
from ortcy._values.shapes cimport Origin
from ortcy._values.side cimport Port
from ortcy._values.value cimport Value, adopt

from ortcy.errors import InputError

cnp.import_array()


@cython.final
@cython.no_gc
cdef class _Allocator:
    cdef capi.OrtAllocator* handle
    cdef Model model

    def __dealloc__(self):
        if self.handle != NULL:
            ort.ReleaseAllocator(self.handle)


cdef inline const capi.OrtMemoryInfo* memory_of(object memory_info) except NULL:
    return <const capi.OrtMemoryInfo*>handle_of(memory_info, "OrtMemoryInfo")


def allocate(Model model not None, vector[int64_t] shape, int element, memory_info):
    cdef _Allocator source = _Allocator()
    source.model = model
    check(ort.CreateAllocator(model.handle, memory_of(memory_info), &source.handle))
    cdef Owner owner = own(NULL, source)
    check(ort.CreateTensorAsOrtValue(
        source.handle, shape.data(), shape.size(), <capi.ONNXTensorElementDataType>element,
        &owner.handle
    ))
    return adopt(owner)


cdef list bind_inputs(capi.OrtIoBinding* binding, Model model, object inputs):
    """Returns what the bound values point into."""
    cdef Origin origin
    cdef const Port* port
    cdef list values = arrange(model, inputs, &origin)
    convert_all(model.inputs, values, origin)
    for position, value in enumerate(values):
        if value is not None:
            port = &model.inputs.ports[position]
            if type(value) is not Owner:
                value = own(from_array(<cnp.ndarray>value, port.element), value)
            check(ort.BindInput(binding, port.name, (<Owner>value).handle))
    return values


cdef int bind_outputs(capi.OrtIoBinding* binding, Model model, object targets) except -1:
    cdef const Port* port
    for name, target in targets.items():
        port = &model.outputs.ports[model.outputs.find(name, "output")]
        if port.zipped or (port.source >= 0 and isinstance(target, Value)):
            raise InputError(
                f"output {name!r} is a ZipMap or an input, which a run on a device cannot write; "
                "fetch it with run"
            )
        if isinstance(target, Value):
            check(ort.BindOutput(binding, port.name, (<Value>target).owner.handle))
        else:
            check(ort.BindOutputToDevice(binding, port.name, memory_of(target)))
    return 0


cdef list take_outputs(capi.OrtIoBinding* binding, object borrowed):
    cdef capi.OrtValue** handles
    cdef size_t count
    check(ort.GetBoundOutputValues(binding, allocator, &handles, &count))
    try:
        return [adopt(own(handles[index], borrowed)) for index in range(count)]
    finally:
        allocator.Free(allocator, handles)


def run_on_device(Runner runner not None, inputs, targets, Limit limit not None):
    """Each target is the OrtValue to fill, or the OrtMemoryInfo of where to make one."""
    cdef capi.OrtIoBinding* binding = NULL
    cdef capi.OrtStatus* status
    cdef Model model
    runner.enter()
    try:
        model = runner.model
        check(ort.CreateIoBinding(model.handle, &binding))
        values = bind_inputs(binding, model, inputs)
        bind_outputs(binding, model, targets)
        check(ort.SynchronizeBoundInputs(binding))
        limit.start(model)
        with nogil:
            begin_call()
            status = ort.RunWithBinding(model.handle, limit.handle, binding)
            end_call()
        limit.end()
        if status != NULL:
            error = error_from(status)
            raise limit.reason or limit.blame(error)
        # A device's memory needs its provider, and an input may come back as an output.
        passes_through = any([port.source >= 0 for port in model.outputs.ports])
        outputs = take_outputs(binding, (model, values if passes_through else None))
        return [
            target if isinstance(target, Value) else output
            for target, output in zip(targets.values(), outputs)
        ]
    finally:
        if binding != NULL:
            ort.ReleaseIoBinding(binding)
        runner.leave()
