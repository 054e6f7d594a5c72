// A function of a later C API that ortcy uses where the runtime has it.
#pragma once

#include <cstdio>
#include <cstring>

#ifndef ORT_API_VERSION  // `.ci/check-abi` brings the official declarations
#include "ortcy/ort_abi.h"
#endif

namespace ortcy {

// GetTensorElementTypeAndShapeDataReference, which unlike GetTensorTypeAndShape allocates nothing.
using PeekShape = OrtStatus* (*)(const OrtValue*, ONNXTensorElementDataType*, const int64_t**,
                                 size_t*);
constexpr int kPeekShapeVersion = 24, kPeekShapeSlot = 414;

inline PeekShape find_peek_shape(const OrtApiBase* base) {
  int major = 0, minor = 0;
  std::sscanf(base->GetVersionString(), "%d.%d", &major, &minor);
  if (major <= 1 && minor < kPeekShapeVersion) return nullptr;
  const auto* slots = reinterpret_cast<const char*>(base->GetApi(kPeekShapeVersion));
  PeekShape function = nullptr;
  if (slots) std::memcpy(&function, slots + kPeekShapeSlot * sizeof(void*), sizeof(void*));
  return function;
}

}  // namespace ortcy
