// Functions of later C APIs, which ortcy uses where the runtime has them.
#pragma once

#include <cstdio>
#include <cstring>

#ifndef ORT_API_VERSION  // `.ci/check-abi` brings the official declarations
#include "ortcy/ort_abi.h"
enum OrtDeviceMemoryType : int {};
#endif

struct OrtEpAssignedNode;
struct OrtEpAssignedSubgraph;
struct OrtEpDevice;
struct OrtKeyValuePairs;

// Name, first version, slot in OrtApi, result and parameters.
#define ORTCY_LATER_CALLS(CALL)                                                                    \
  CALL(AddExternalInitializersFromFilesInMemory, 18, 279, OrtStatus*, OrtSessionOptions*,          \
       const ORTCHAR_T* const*, char* const*, const size_t*, size_t)                               \
  CALL(SetEpDynamicOptions, 20, 284, OrtStatus*, OrtSession*, const char* const*,                  \
       const char* const*, size_t)                                                                 \
  CALL(GetKeyValuePairs, 22, 298, void, const OrtKeyValuePairs*, const char* const**,              \
       const char* const**, size_t*)                                                               \
  CALL(ReleaseKeyValuePairs, 22, 300, void, OrtKeyValuePairs*)                                     \
  CALL(GetEpDevices, 22, 303, OrtStatus*, const OrtEnv*, const OrtEpDevice* const**, size_t*)      \
  CALL(SessionOptionsAppendExecutionProvider_V2, 22, 304, OrtStatus*, OrtSessionOptions*, OrtEnv*, \
       const OrtEpDevice* const*, size_t, const char* const*, const char* const*, size_t)          \
  CALL(MemoryInfoGetDeviceMemType, 23, 321, OrtDeviceMemoryType, const OrtMemoryInfo*)             \
  CALL(MemoryInfoGetVendorId, 23, 322, uint32_t, const OrtMemoryInfo*)                             \
  CALL(GetRunConfigEntry, 23, 373, const char*, const OrtRunOptions*, const char*)                 \
  CALL(GetSessionOptionsConfigEntries, 23, 379, OrtStatus*, const OrtSessionOptions*,              \
       OrtKeyValuePairs**)                                                                         \
  CALL(SessionGetMemoryInfoForInputs, 23, 380, OrtStatus*, const OrtSession*,                      \
       const OrtMemoryInfo**, size_t)                                                              \
  CALL(SessionGetMemoryInfoForOutputs, 23, 381, OrtStatus*, const OrtSession*,                     \
       const OrtMemoryInfo**, size_t)                                                              \
  CALL(SessionGetEpDeviceForInputs, 23, 382, OrtStatus*, const OrtSession*, const OrtEpDevice**,   \
       size_t)                                                                                     \
  CALL(Session_GetEpGraphAssignmentInfo, 24, 407, OrtStatus*, const OrtSession*,                   \
       const OrtEpAssignedSubgraph* const**, size_t*)                                              \
  CALL(EpAssignedSubgraph_GetEpName, 24, 408, OrtStatus*, const OrtEpAssignedSubgraph*,            \
       const char**)                                                                               \
  CALL(EpAssignedSubgraph_GetNodes, 24, 409, OrtStatus*, const OrtEpAssignedSubgraph*,             \
       const OrtEpAssignedNode* const**, size_t*)                                                  \
  CALL(EpAssignedNode_GetName, 24, 410, OrtStatus*, const OrtEpAssignedNode*, const char**)        \
  CALL(EpAssignedNode_GetDomain, 24, 411, OrtStatus*, const OrtEpAssignedNode*, const char**)      \
  CALL(EpAssignedNode_GetOperatorType, 24, 412, OrtStatus*, const OrtEpAssignedNode*,              \
       const char**)                                                                               \
  /* Unlike GetTensorTypeAndShape, it allocates nothing. */                                        \
  CALL(GetTensorElementTypeAndShapeDataReference, 24, 414, OrtStatus*, const OrtValue*,            \
       ONNXTensorElementDataType*, const int64_t**, size_t*)

// Later than any header that `.ci/check-abi` can fetch, so `.ci/check-webgpu` tries it instead.
#define ORTCY_NEWEST_CALLS(CALL) \
  CALL(SessionReleaseCapturedGraph, 27, 421, OrtStatus*, OrtSession*, int)

namespace ortcy {

// A function that the runtime lacks is null.
struct LaterApi {
#define ORTCY_DECLARE(name, version, slot, Result, ...) Result (*name)(__VA_ARGS__);
  ORTCY_LATER_CALLS(ORTCY_DECLARE)
  ORTCY_NEWEST_CALLS(ORTCY_DECLARE)
#undef ORTCY_DECLARE
};

inline LaterApi later_api(const OrtApiBase* base) {
  int major = 0, minor = 0;
  std::sscanf(base->GetVersionString(), "%d.%d", &major, &minor);
  LaterApi later{};
  auto find = [&](void* function, int version, int slot) {
    if (major <= 1 && minor < version) return;  // asking would print an error
    if (const auto* slots = reinterpret_cast<const char*>(base->GetApi(version)))
      std::memcpy(function, slots + slot * sizeof(void*), sizeof(void*));
  };
#define ORTCY_FIND(name, version, slot, ...) find(&later.name, version, slot);
  ORTCY_LATER_CALLS(ORTCY_FIND)
  ORTCY_NEWEST_CALLS(ORTCY_FIND)
#undef ORTCY_FIND
  return later;
}

}  // namespace ortcy
