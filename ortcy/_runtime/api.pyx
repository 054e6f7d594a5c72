"""Loads onnxruntime, owns its one environment, and turns its statuses into exceptions."""

from cpython.ref cimport PyObject

from ortcy._runtime.later cimport later_api
from ortcy._system.calls cimport as_path, find_symbol, load_library, loading_error
from ortcy.capi cimport (
    ORT_FAIL, ORT_LOGGING_LEVEL_WARNING, ORTCY_API_VERSION, OrtDeviceAllocator, OrtLoggingLevel,
    OrtMemTypeDefault,
)

import itertools
import os
import re

from ortcy._runtime.locate import INSTALL, find_library
from ortcy._system import encode_path
from ortcy._system.locks import new_lock
from ortcy.errors import OrtError, RuntimeUnavailable


cdef extern from "registrar.hpp" namespace "ortcy":
    const OrtApiBase* registrar
    const void* registered_options

cdef extern from "package_objects.hpp" namespace "ortcy":
    void* wrapped_object(PyObject* instance)

ctypedef const OrtApiBase* (*GetApiBase)() noexcept nogil

cdef const OrtApiBase* base = NULL
cdef const OrtApiBase* package_base = NULL
cdef object library = None
cdef object loading = new_lock()

# Exceptions on their way through onnxruntime, by the number in their status's message.
cdef dict in_transit = {}
cdef object transit_numbers = itertools.count()
cdef object transit_mark = re.compile(r" \[Python exception (\d+)\]")
# A status that goes to a caller of the raw API never comes back for its exception.
cdef Py_ssize_t MOST_IN_TRANSIT = 256


cdef void* open_library(object path, object error_type, str advice) except NULL:
    encoded = encode_path(path)
    cdef void* handle = load_library(as_path(encoded))
    if handle == NULL:
        cause = os.fsdecode(loading_error())
        raise error_type(f"cannot load {os.fsdecode(path)}: {cause}; {advice}")
    return handle


cdef const OrtApiBase* find_package_base() except NULL:
    global package_base
    if package_base == NULL:
        import onnxruntime
        options = onnxruntime.SessionOptions()
        options.register_custom_ops_library(__file__)
        if wrapped_object(<PyObject*>options) != registered_options:
            raise RuntimeUnavailable(
                f"ortcy cannot read the objects of onnxruntime {onnxruntime.__version__}; upgrade "
                "ortcy, or install an earlier onnxruntime"
            )
        package_base = registrar
    return package_base


cdef object usable_library():
    """The package's runtime, or else the separate library, if its objects cannot be read."""
    found = find_library()
    try:
        if found.shared:
            find_package_base()
    except RuntimeUnavailable:
        return found._replace(shared=False)
    return found


cdef const OrtApiBase* find_base(found) except NULL:
    if found.shared:
        return find_package_base()
    advice = f"name a libonnxruntime in ORTCY_RUNTIME, or unset it and run {INSTALL}"
    cdef void* handle = open_library(found.path, RuntimeUnavailable, advice)
    cdef void* entry = find_symbol(handle, "OrtGetApiBase")
    if entry == NULL:
        raise RuntimeUnavailable(f"{found.path} is not onnxruntime's C library; {advice}")
    return (<GetApiBase>entry)()


cdef int load() except -1:
    global allocator, base, cpu_memory, default_run_options, env, library, ort, peek_shape, runtime
    if library is not None:
        return 0
    with loading:
        if library is not None:
            return 0
        # The runtime reads this as it starts, and may send an event before any call could stop it.
        silent = os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1") != "0"
        found = usable_library()
        base = find_base(found)
        runtime = ortcy_runtime(base)
        if runtime.api == NULL:
            raise RuntimeUnavailable(
                f"{found.path} is onnxruntime {base.GetVersionString().decode()}, which lacks "
                f"version {ORTCY_API_VERSION} of the C API; run {INSTALL}"
            )
        ort = runtime.api
        peek_shape = later_api(base).GetTensorElementTypeAndShapeDataReference
        check(ort.CreateEnv(ORT_LOGGING_LEVEL_WARNING, "ortcy", &env))  # never released
        if silent:
            check(ort.DisableTelemetryEvents(env))
        check(ort.GetAllocatorWithDefaultOptions(&allocator))
        check(ort.CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &cpu_memory))
        check(ort.CreateRunOptions(&default_run_options))
        library = found
    return 0


cdef object error_from(OrtStatus* status, object error_type=None, str context=""):
    message = ort.GetErrorMessage(status).decode("utf-8", "replace").strip()
    code = ort.GetErrorCode(status)
    ort.ReleaseStatus(status)
    mark = transit_mark.search(message)
    if mark is not None and int(mark[1]) in in_transit:
        return in_transit.pop(int(mark[1]))
    error = (error_type or OrtError)(context + message)
    error._status_code = code
    return error


cdef int raise_status(OrtStatus* status) except -1 nogil:
    with gil:
        raise error_from(status)


cdef OrtStatus* status_from(object exception) noexcept:
    number = next(transit_numbers)
    in_transit[number] = exception
    in_transit.pop(number - MOST_IN_TRANSIT, None)
    try:
        text = f"{type(exception).__name__}: {exception}".replace("\0", "")
    except Exception:
        text = type(exception).__name__
    message = f"{text} [Python exception {number}]".encode("utf-8", "replace")
    return ort.CreateStatus(ORT_FAIL, message)


cdef str take_string(char* text):
    try:
        return text.decode("utf-8", "replace")
    finally:
        allocator.Free(allocator, text)


def get_ort_c_api_supported_version():
    """The version of onnxruntime's C API that ortcy calls.

    Example:
        >>> ortcy.get_ort_c_api_supported_version()
        16
    """
    return ORTCY_API_VERSION


def ort_get_available_providers():
    """The execution providers that the runtime was built with, most preferred first.

    Example:
        >>> ortcy.ort_get_available_providers()[-1]
        'CPUExecutionProvider'
    """
    cdef char** names
    cdef int count
    load()
    check(ort.GetAvailableProviders(&names, &count))
    try:
        return [names[i].decode() for i in range(count)]
    finally:
        check(ort.ReleaseAvailableProviders(names, count))


def get_ort_version():
    """The release of the runtime that ortcy loaded, such as "1.19.2".

    Example:
        >>> ortcy.get_ort_version()
        '1...'
    """
    load()
    return base.GetVersionString().decode()


def get_ort_build_info():
    """The runtime's own account of how it was built.

    Example:
        >>> ortcy.get_ort_build_info()
        'ORT Build Info: ...'
    """
    load()
    return ort.GetBuildInfoString().decode()


def get_ort_library_path():
    """The libonnxruntime that ortcy found.

    Example:
        >>> ortcy.get_ort_library_path()
        '...onnxruntime...'
    """
    load()
    return library.path


def is_shared():
    """Whether ortcy calls the same copy of the runtime as `onnxruntime.InferenceSession`."""
    load()
    return library.shared


def set_default_logger_severity(int severity):
    """Sets the least severity that the process logs by default.

    Args:
        severity: From 0 (verbose) to 4 (fatal errors only).

    Example:
        >>> ortcy.set_default_logger_severity(2)
    """
    if not 0 <= severity <= 4:
        raise ValueError(f"severity is {severity}; it goes from 0 (verbose) to 4 (fatal errors)")
    load()
    check(ort.UpdateEnvWithCustomLogLevel(env, <OrtLoggingLevel>severity))


def base_address():
    load()
    return <size_t>base


def package_base_address():
    load()
    with loading:
        return <size_t>find_package_base()
