"""Asks a loaded model which providers and devices it uses."""

from libcpp.vector cimport vector

cimport ortcy.capi as capi
from ortcy._load.model cimport Model
from ortcy._runtime.api cimport check, ort
from ortcy._runtime.later cimport OrtEpAssignedNode, OrtEpAssignedSubgraph, OrtEpDevice
from ortcy._runtime.package cimport handle_of, later

from ortcy._load.options import CPU
from ortcy._runtime.package import package, too_old
from ortcy.errors import RuntimeUnavailable
from ortcy.metadata import AssignedNode, AssignedSubgraph


cdef object read_node(const OrtEpAssignedNode* node):
    cdef const char* texts[3]
    check(later().EpAssignedNode_GetName(node, &texts[0]))
    check(later().EpAssignedNode_GetDomain(node, &texts[1]))
    check(later().EpAssignedNode_GetOperatorType(node, &texts[2]))
    return AssignedNode(*[texts[i].decode("utf-8", "replace") for i in range(3)])


def assignments(Model model not None):
    cdef const OrtEpAssignedSubgraph* const* subgraphs
    cdef const OrtEpAssignedNode* const* nodes
    cdef const char* name
    cdef size_t count, node_count, index
    if later().Session_GetEpGraphAssignmentInfo == NULL:
        raise RuntimeUnavailable(too_old("get_provider_graph_assignment_info", "1.24"))
    check(later().Session_GetEpGraphAssignmentInfo(model.handle, &subgraphs, &count))
    found = []
    for index in range(count):
        check(later().EpAssignedSubgraph_GetEpName(subgraphs[index], &name))
        check(later().EpAssignedSubgraph_GetNodes(subgraphs[index], &nodes, &node_count))
        members = [read_node(nodes[i]) for i in range(node_count)]
        found.append(AssignedSubgraph(name.decode(), tuple(members)))
    return found


def input_devices(Model model not None):
    cdef vector[const OrtEpDevice*] devices
    known = {
        <size_t>handle_of(device, "OrtEpDevice"): device
        for device in package("get_input_epdevices").get_ep_devices()
    }
    devices.resize(model.input_count)
    if model.input_count:
        check(later().SessionGetEpDeviceForInputs(model.handle, devices.data(), devices.size()))
    return [known.get(<size_t>device) for device in devices]


cdef object copy_memory_info(object onnxruntime, const capi.OrtMemoryInfo* memory):
    cdef const char* name
    cdef int number
    cdef capi.OrtMemoryInfoDeviceType kind
    cdef capi.OrtAllocatorType allocator
    check(ort.MemoryInfoGetName(memory, &name))
    check(ort.MemoryInfoGetId(memory, &number))
    check(ort.MemoryInfoGetType(memory, &allocator))
    ort.MemoryInfoGetDeviceType(memory, &kind)
    return onnxruntime.OrtMemoryInfo.create_v2(
        name.decode(), onnxruntime.OrtMemoryInfoDeviceType(<int>kind),
        later().MemoryInfoGetVendorId(memory), number,
        onnxruntime.OrtDeviceMemoryType(<int>later().MemoryInfoGetDeviceMemType(memory)), 0,
        onnxruntime.OrtAllocatorType(<int>allocator),
    )


def memory_infos(Model model not None, bint of_outputs):
    cdef vector[const capi.OrtMemoryInfo*] infos
    onnxruntime = package("asking where inputs and outputs lie")
    infos.resize(len(model.outputs.names) if of_outputs else model.input_count)
    if of_outputs:
        check(later().SessionGetMemoryInfoForOutputs(model.handle, infos.data(), infos.size()))
    elif model.input_count:
        check(later().SessionGetMemoryInfoForInputs(model.handle, infos.data(), infos.size()))
    return [None if info == NULL else copy_memory_info(onnxruntime, info) for info in infos]


def providers_in_use(Model model not None):
    """The options of each, by name. No call lists those of a SessionOptions: they show by use."""
    providers = {name: dict(settings) for name, settings in model.options.providers}
    if model.options.has_given_providers:
        if later().Session_GetEpGraphAssignmentInfo == NULL:
            users = filter(None, input_devices(model))
        else:
            users = assignments(model)
        providers |= {user.ep_name: {} for user in users if user.ep_name != CPU}
    return providers | {CPU: {}}


def set_dynamic_options(Model model not None, options):
    cdef vector[const char*] keys, values
    if later().SetEpDynamicOptions == NULL:
        raise RuntimeUnavailable(too_old("set_ep_dynamic_options", "1.20"))
    encoded = [(key.encode(), str(value).encode()) for key, value in options.items()]
    for key, value in encoded:
        keys.push_back(key)
        values.push_back(value)
    check(later().SetEpDynamicOptions(model.handle, keys.data(), values.data(), keys.size()))


def release_graph(Model model not None, int graph):
    if later().SessionReleaseCapturedGraph == NULL:
        raise RuntimeUnavailable(too_old("release_captured_graph", "1.27"))
    check(later().SessionReleaseCapturedGraph(model.handle, graph))
    if model.captured:
        model.captured.pop(graph, None)
