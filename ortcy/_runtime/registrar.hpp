// Finds the copy of the runtime inside the onnxruntime package, which exports no entry point to it.
// The module that includes this poses as an operator library. When the package registers it, the
// package passes its own OrtApiBase.
#pragma once

#include "ortcy/ort_abi.h"

namespace ortcy {
inline const OrtApiBase* registrar = nullptr;
inline const void* registered_options = nullptr;
}  // namespace ortcy

ORTCY_EXPORT OrtStatus* RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base) {
  ortcy::registrar = base;
  ortcy::registered_options = options;
  return nullptr;
}
