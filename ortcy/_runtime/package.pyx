"""The onnxruntime package, whose options, values and devices ortcy takes as they are."""

from cpython.ref cimport PyObject
from libc.stdint cimport int64_t

cimport ortcy.capi as capi
from ortcy._runtime.api cimport allocator, check, env, ort
from ortcy._runtime.later cimport OrtEpDevice, later_api

import os

import numpy as np

from ortcy._runtime import api
from ortcy.errors import RuntimeUnavailable


cdef extern from "package_objects.hpp" namespace "ortcy":
    void* wrapped_object(PyObject* instance)
    const bint kHasOurStandardLibrary
    void share_value(void* target, const void* source)
    long owner_count(const void* value)
    bint have_value_layout(const void* first, const void* second)

cdef LaterApi later_calls
cdef bint has_later_calls = False


cdef const OrtApiBase* package_base() except NULL:
    return <const OrtApiBase*><size_t>api.package_base_address()


cdef const LaterApi* later() except NULL:
    global has_later_calls, later_calls
    if not has_later_calls:
        later_calls = later_api(<const OrtApiBase*><size_t>api.base_address())
        has_later_calls = True
    return &later_calls


def _run_options_are_readable(module):
    cdef int level = 0
    options = module.RunOptions()
    options.log_severity_level = 3
    handle = <capi.OrtRunOptions*>wrapped_object(<PyObject*>options)
    check(ort.RunOptionsGetRunLogSeverityLevel(handle, &level))
    return level == 3


def _memory_infos_are_readable(module):
    cdef int number = 0
    kinds = module.OrtAllocatorType.ORT_DEVICE_ALLOCATOR, 5, module.OrtMemType.DEFAULT
    memory = module.OrtMemoryInfo("Cuda", *kinds)  # only a description, which needs no device
    check(ort.MemoryInfoGetId(<capi.OrtMemoryInfo*>wrapped_object(<PyObject*>memory), &number))
    return number == 5


def _devices_are_readable(module):
    cdef const OrtEpDevice* const* devices
    cdef size_t count
    check(later().GetEpDevices(env, &devices, &count))
    device = module.get_ep_devices()[0]
    return count > 0 and wrapped_object(<PyObject*>device) == <void*>devices[0]


def _values_are_readable(module):
    """Compares the layouts, and only then tries to share a new tensor with the package."""
    cdef int64_t length = 3
    cdef void* data
    cdef capi.OrtValue* ours
    wrapper = package("sharing values").OrtValue.ortvalue_from_numpy(np.zeros(1))
    theirs = wrapper._get_c_value()
    cdef void* handle = wrapped_object(<PyObject*>theirs)
    check(ort.CreateTensorAsOrtValue(
        allocator, &length, 1, capi.ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &ours
    ))
    try:
        if not (have_value_layout(ours, handle) and owner_count(ours) == owner_count(handle) == 1):
            return False
        share_value(handle, ours)
        check(ort.GetTensorMutableData(ours, &data))
    finally:
        ort.ReleaseValue(ours)
    return owner_count(handle) == 1 and (theirs.data_ptr(), theirs.shape()) == (<size_t>data, [3])


# A release may change any of these classes. Loading the runtime has verified SessionOptions.
VERIFIERS = {
    "OrtEpDevice": _devices_are_readable,
    "OrtMemoryInfo": _memory_infos_are_readable,
    "OrtValue": _values_are_readable,
    "RunOptions": _run_options_are_readable,
}
cdef dict verdicts = {"SessionOptions": True}
cdef object compiled = None


cdef bint is_readable(str kind) except -1:
    global compiled
    if compiled is None:
        from onnxruntime.capi import onnxruntime_pybind11_state as module
        compiled = module
    if kind not in verdicts:
        verdicts[kind] = api.is_shared() and VERIFIERS[kind](compiled)
    return verdicts[kind]


cdef bint shares_values() except -1:
    return kHasOurStandardLibrary and api.is_shared() and is_readable("OrtValue")


cdef void* handle_of(object instance, str kind) except NULL:
    cdef void* handle = NULL
    if kind == "OrtValue" and not kHasOurStandardLibrary:
        raise RuntimeUnavailable(
            "on Windows, ortcy and onnxruntime's package can exchange only dense tensors on the "
            "CPU; pass numpy arrays, or run a model of sparse tensors with InferenceSession"
        )
    if not is_readable(kind):
        raise RuntimeUnavailable(
            f"ortcy cannot read the {kind} of onnxruntime {api.get_ort_version()}; upgrade ortcy, "
            "or install an earlier onnxruntime"
        )
    if issubclass(type(instance), getattr(compiled, kind)):
        handle = wrapped_object(<PyObject*>instance)
    if handle == NULL:
        raise TypeError(f"an onnxruntime.{kind} is needed, not this {type(instance).__name__}")
    return handle


def too_old(feature, release="1.23"):
    """The message for something that ortcy's runtime cannot do."""
    if os.environ.get("ORTCY_RUNTIME"):
        return f"{feature} needs the runtime inside the onnxruntime package; unset ORTCY_RUNTIME"
    return (
        f"{feature} needs onnxruntime {release} or later, and this is {api.get_ort_version()}; "
        "upgrade it"
    )


def package(feature):
    """The module onnxruntime, if ortcy calls its runtime."""
    if not api.is_shared():
        raise RuntimeUnavailable(too_old(feature))
    import onnxruntime
    return onnxruntime


def ep_devices():
    """The package's OrtEpDevice for each pair of provider and device; none in an older runtime."""
    return list(package("listing devices").get_ep_devices()) if api.is_shared() else []
