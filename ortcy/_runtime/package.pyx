"""The onnxruntime package, whose options, values and devices ortcy takes as they are."""

from cpython.ref cimport PyObject

from ortcy._runtime.later cimport later_api

import os

from ortcy._runtime import api
from ortcy.errors import RuntimeUnavailable


cdef extern from "package_objects.hpp" namespace "ortcy":
    void* wrapped_object(PyObject* instance)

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


cdef object compiled = None


cdef void* handle_of(object instance, str kind) except NULL:
    global compiled
    cdef void* handle = NULL
    if compiled is None:
        from onnxruntime.capi import onnxruntime_pybind11_state as module
        compiled = module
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
