"""Creates the runtime's session from a model and its options."""

from libcpp.vector cimport vector

cimport ortcy.capi as capi
from ortcy._load.given cimport GivenOptions
from ortcy._runtime.api cimport check, env, error_from, ort
from ortcy._runtime.bundle cimport bundled, library, load_bundle
from ortcy._runtime.domains cimport OrtcyOpTable
from ortcy._runtime.execute cimport RunWatch, begin_call, end_call, end_watch, start_watch
from ortcy._runtime.later cimport OrtEpDevice
from ortcy._runtime.package cimport handle_of, later
from ortcy._system.calls cimport as_path
from ortcy.capi cimport OrtSessionOptions, OrtStatus

from ortcy._files import get_ort_ext_libs
from ortcy._load import session_options
from ortcy._load.options import CUDA, TENSORRT
from ortcy._load.source import serialize
from ortcy._runtime.api import ort_get_available_providers
from ortcy._runtime.package import ep_devices, package
from ortcy._system import encode_path
from ortcy.errors import ModelError, RuntimeUnavailable

ctypedef const OrtcyOpTable* (*GetTable)() noexcept nogil

cdef str CUDA_DOMAIN = "onnx_extended.ortops.tutorial.cuda"
# The C API knows a provider by its name without "ExecutionProvider", except for these.
cdef dict SHORT_NAMES = {"Azure": "AZURE", "Xnnpack": "XNNPACK", "WebGpu": "WebGPU"}


cdef OrtSessionOptions* start_options(object options) except NULL:
    """A copy of the caller's SessionOptions, or new ones."""
    cdef GivenOptions given = options.given
    cdef OrtSessionOptions* handle
    if given is not None and given.applies:
        return given.clone()
    if options.flags:
        package(f"the option {min(options.flags)}")
        given = GivenOptions(session_options.build(options.flags), True)
        return given.clone()
    check(ort.CreateSessionOptions(&handle))
    return handle


cdef int apply_settings(OrtSessionOptions* handle, object options) except -1:
    """Sets even the defaults, since `handle` may hold others."""
    if options.graph_optimization_level >= 0:
        check(ort.SetSessionGraphOptimizationLevel(handle, options.graph_optimization_level))
    if options.inter_op_num_threads >= 0:
        check(ort.SetInterOpNumThreads(handle, options.inter_op_num_threads))
    if options.intra_op_num_threads >= 0:
        check(ort.SetIntraOpNumThreads(handle, options.intra_op_num_threads))
    check(ort.SetSessionExecutionMode(
        handle, capi.ORT_PARALLEL if options.parallel_execution else capi.ORT_SEQUENTIAL
    ))
    if options.log_severity_level >= 0:
        check(ort.SetSessionLogSeverityLevel(handle, options.log_severity_level))
    check(ort.SetSessionLogVerbosityLevel(handle, options.log_verbosity_level))
    check(ort.SetSessionLogId(handle, options.logid.encode()))
    set_arena = ort.EnableCpuMemArena if options.enable_cpu_mem_arena else ort.DisableCpuMemArena
    check(set_arena(handle))
    check((ort.EnableMemPattern if options.enable_mem_pattern else ort.DisableMemPattern)(handle))
    path = encode_path(options.optimized_file_path or "")
    check(ort.SetOptimizedModelFilePath(handle, as_path(path)))
    if options.profile_prefix:
        path = encode_path(options.profile_prefix)
        check(ort.EnableProfiling(handle, as_path(path)))
    else:
        check(ort.DisableProfiling(handle))
    present = options.given.entries() if options.given and options.given.applies else {}
    for key, value in options.config.items():
        if present.get(key) != value:  # the runtime warns of an entry that is set twice
            check(ort.AddSessionConfigEntry(handle, key.encode(), value.encode()))
    return 0


cdef str LOAD_FORMAT = "session.load_model_format"
cdef str CUDA_LIBRARIES = (
    "it needs NVIDIA's driver (libcuda) and CUDA's libraries: to take these from PyPI, run "
    "`pip install 'onnxruntime-gpu[cuda,cudnn]'` and call onnxruntime.preload_dlls() first"
)


cdef OrtStatus* append_cuda(
    OrtSessionOptions* handle, const char* const* keys, const char* const* values, size_t count
) noexcept:
    cdef capi.OrtCUDAProviderOptionsV2* cuda
    cdef OrtStatus* status = ort.CreateCUDAProviderOptions(&cuda)
    if status == NULL:
        status = ort.UpdateCUDAProviderOptions(cuda, keys, values, count)
        if status == NULL:
            status = ort.SessionOptionsAppendExecutionProvider_CUDA_V2(handle, cuda)
        ort.ReleaseCUDAProviderOptions(cuda)
    return status


cdef OrtStatus* append_tensorrt(
    OrtSessionOptions* handle, const char* const* keys, const char* const* values, size_t count
) noexcept:
    cdef capi.OrtTensorRTProviderOptionsV2* tensorrt
    cdef OrtStatus* status = ort.CreateTensorRTProviderOptions(&tensorrt)
    if status == NULL:
        status = ort.UpdateTensorRTProviderOptions(tensorrt, keys, values, count)
        if status == NULL:
            status = ort.SessionOptionsAppendExecutionProvider_TensorRT_V2(handle, tensorrt)
        ort.ReleaseTensorRTProviderOptions(tensorrt)
    return status


cdef const OrtEpDevice* plug_in_device(str name, dict settings) except? NULL:
    """The provider's first device, or that of its `device_id`. NULL for a built-in provider."""
    if name in ort_get_available_providers():
        return NULL
    devices = [device for device in ep_devices() if device.ep_name == name]
    index = settings.get("device_id", "0")
    if not index.isdecimal() or int(index) >= len(devices):
        raise RuntimeUnavailable(f"{name} has {len(devices)} devices, and no device_id {index}")
    return <const OrtEpDevice*>handle_of(devices[int(index)], "OrtEpDevice")


cdef int append_provider(OrtSessionOptions* handle, str name, dict settings) except -1:
    cdef list encoded = [(key.encode(), value.encode()) for key, value in settings.items()]
    cdef vector[const char*] keys, values
    cdef OrtStatus* status
    for key, value in encoded:
        keys.push_back(key)
        values.push_back(value)
    cdef const OrtEpDevice* device = plug_in_device(name, settings)
    if device != NULL:
        status = later().SessionOptionsAppendExecutionProvider_V2(
            handle, env, &device, 1, keys.data(), values.data(), keys.size()
        )
    elif name == CUDA:
        status = append_cuda(handle, keys.data(), values.data(), keys.size())
    elif name == TENSORRT:
        status = append_tensorrt(handle, keys.data(), values.data(), keys.size())
    else:
        short_name = name.removesuffix("ExecutionProvider")
        status = ort.SessionOptionsAppendExecutionProvider(
            handle, SHORT_NAMES.get(short_name, short_name).encode(), keys.data(), values.data(),
            keys.size()
        )
    if status != NULL:
        error = error_from(status, RuntimeUnavailable, f"cannot start {name}: ")
        if name == CUDA and "cannot open shared object" in str(error):
            raise RuntimeUnavailable(f"{error}; {CUDA_LIBRARIES}")
        raise error
    return 0


cdef bint needs_bundle(object source) except -1:
    """Whether it may use our operators, which take longer to register than a small model."""
    cdef const OrtcyOpTable* table = (<GetTable>bundled("ortcy_op_table"))()
    if table == NULL or not source.is_onnx:
        return True
    if source.op_types is not None:
        return any([table.specs[i].name.decode() in source.op_types for i in range(table.count)])
    return source.mentions({table.specs[index].domain.decode() for index in range(table.count)})


def cuda_libraries(source):
    """Ours needs cuBLAS, so only a model that may use its operators loads it."""
    if source.is_onnx and not source.mentions([CUDA_DOMAIN]):
        return []
    from ortcy.kernels.cuda import _library
    try:
        return [_library.load()[0]]
    except AssertionError:  # built without CUDA; the runtime names any operator that it lacks
        return []
    except OSError as error:
        if not source.is_onnx and CUDA_DOMAIN.encode() not in source.read():
            return []
        raise RuntimeUnavailable(str(error)) from None


cdef int add_libraries(
    object source, object options, Domains domains, OrtSessionOptions* handle
) except -1:
    paths = get_ort_ext_libs() if needs_bundle(source) else []
    if paths and not options.offloads:
        # Our kernels can be stopped only on the caller's thread. Nothing is lost: the parallel
        # mode runs the nodes of one device in order too, but on another thread.
        check(ort.SetSessionExecutionMode(handle, capi.ORT_SEQUENTIAL))
    if CUDA in dict(options.providers) or options.has_given_providers:
        paths += cuda_libraries(source)
    for path in paths:
        domains.add_library(handle, path, source.op_types)
    for path in options.custom_libs:
        domains.add_library(handle, path, None)
    return 0


cdef object add_custom_ops(
    object source, object options, Domains domains, OrtSessionOptions* handle
):
    """Returns the source to load, in which each node says which of those operators it is."""
    from ortcy._operators.nodes import attach, is_kernel_type
    model = source.parse()
    attach(domains, options.custom_ops, model)
    if not all(is_kernel_type(op.__wrapped__) for op in options.custom_ops):
        # On the inter-op pool, a function that runs its own session could wait for its own thread.
        check(ort.SetSessionExecutionMode(handle, capi.ORT_SEQUENTIAL))
    return source.edited(serialize(model))


cdef OrtSession* load_model(
    object source, OrtSessionOptions* handle, Offers* offers
) except NULL:
    load_bundle()
    cdef bint from_file = source.path is not None
    cdef bytes argument = encode_path(source.path) if from_file else source.read()
    cdef const char* data = argument
    cdef size_t size = len(argument)
    cdef OrtSession* session = NULL
    cdef OrtStatus* status
    cdef RunWatch watch
    with nogil:
        start_watch(&watch, True, None)  # a kernel may take long to prepare a large background
        begin_call()
        library.collect_offers(offers)
        if from_file:
            status = ort.CreateSession(env, as_path(data), handle, &session)
        else:
            status = ort.CreateSessionFromArray(env, data, size, handle, &session)
        library.collect_offers(NULL)
        end_call()
    try:
        end_watch(&watch, NULL)
    except BaseException:
        ort.ReleaseStatus(status)
        ort.ReleaseSession(session)
        raise
    if status != NULL:
        raise error_from(status, ModelError, f"cannot load {source.name}: ")
    return session


cdef OrtSession* create_session(
    object source, object options, Domains domains, Offers* offers
) except NULL:
    cdef OrtSessionOptions* handle = start_options(options)
    try:
        apply_settings(handle, options)
        if source.is_onnx and options.config.get(LOAD_FORMAT) == "ORT":  # see ort_format.py
            check(ort.AddSessionConfigEntry(handle, LOAD_FORMAT.encode(), b"ONNX"))
        for name, settings in options.providers:
            append_provider(handle, name, settings)
        add_libraries(source, options, domains, handle)
        if options.custom_ops:
            source = add_custom_ops(source, options, domains, handle)
        domains.register(handle)
        return load_model(source, handle, offers)
    finally:
        ort.ReleaseSessionOptions(handle)


def load_and_release(source, options):
    """Loads a model only so that the runtime writes the file in `optimized_file_path`."""
    cdef Domains domains = Domains()
    cdef Offers offers
    ort.ReleaseSession(create_session(source, options, domains, &offers))
