// Finds the copy of the runtime inside the onnxruntime package, which exports no entry point to it.
// The module that includes this poses as an operator library. When the package registers it, the
// package passes its own OrtApiBase.
#pragma once

#ifndef ORT_API_VERSION  // `.ci/check-abi` brings the official declarations
#include "ortcy/ort_abi.h"
#endif

namespace ortcy {
inline const OrtApiBase* registrar = nullptr;
}

extern "C" __attribute__((visibility("default"))) OrtStatus* RegisterCustomOps(
    OrtSessionOptions*, const OrtApiBase* base) {
  ortcy::registrar = base;
  return nullptr;
}
