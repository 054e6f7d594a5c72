/* The baseline of embedding.py: the values are made once, and the loop is nothing but Run. */
#include "ortcy/ort_abi.h"

static int run_in_c(const void* table, void* session, float* x, float* y, int64_t size, long n) {
  const OrtApi* api = (const OrtApi*)table;
  const char *input = "x", *output = "y";
  const ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
  OrtMemoryInfo* cpu;
  OrtValue *in, *out;
  if (api->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &cpu) ||
      api->CreateTensorWithDataAsOrtValue(cpu, x, 4 * size, &size, 1, type, &in) ||
      api->CreateTensorWithDataAsOrtValue(cpu, y, 4 * size, &size, 1, type, &out))
    return 1;
  for (; n > 0; --n)
    if (api->Run((OrtSession*)session, NULL, &input, (const OrtValue* const*)&in, 1, &output, 1,
                 &out))
      return 1;
  api->ReleaseValue(in);
  api->ReleaseValue(out);
  api->ReleaseMemoryInfo(cpu);
  return 0;
}
