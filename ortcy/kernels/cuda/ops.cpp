// CustomGemm for CUDAExecutionProvider, and the entry points of the CUDA library.
#include "cuda/operands.hpp"
#include "gemm/problem.hpp"
#include "ortcy/op.hpp"

// Tests run these operators on the CPU, over a stand-in for the GPU.
#ifndef ORTCY_CUDA_PROVIDER
#define ORTCY_CUDA_PROVIDER "CUDAExecutionProvider"
#endif

namespace ortcy::cuda {
namespace {

Array array_of(const Context& context, gemm::Input input) {
  const Tensor tensor = context.input(input);
  if (!tensor) return {};
  return {true,
          const_cast<void*>(tensor.bytes()),
          static_cast<Type>(tensor.type()),
          tensor.shape(),
          {}};
}

int device_of(const OrtApi& api, const OrtValue* value) {
  const OrtMemoryInfo* memory = nullptr;
  int device = 0;
  check(api, api.GetTensorMemoryInfo(value, &memory));
  check(api, api.MemoryInfoGetId(memory, &device));
  return device;
}

template <Type kOutput>
class CustomGemm {
 public:
  explicit CustomGemm(const KernelInfo& info) : attributes_(gemm::read_attributes(info)) {}

  void compute(const Context& context) const {
    const OrtApi& api = context.api();
    const Operands operands{array_of(context, gemm::kA),      array_of(context, gemm::kB),
                            array_of(context, gemm::kC),      array_of(context, gemm::kScaleA),
                            array_of(context, gemm::kScaleB), array_of(context, gemm::kScaleY)};
    GemmJob job = make_job(operands, attributes_, kOutput);
    OrtValue* y = context.output_value(0, {job.y.rows, job.y.columns});
    void* stream = nullptr;
    check(api, api.GetTensorMutableData(y, &job.y.data));
    check(api, api.KernelContext_GetGPUComputeStream(context.handle(), &stream));
    const int device = device_of(api, y);

    if (double* seconds = context.output<double>(1, {1}))
      run_timed(job, seconds, device, stream);
    else
      run(job, device, stream);
  }

 private:
  Attributes attributes_;
};

template <Type kInput, Type kOutput = kInput>
void add(OperatorTable& table, const char* name, OrtcyArgument scale, bool timed = false) {
  const auto input = static_cast<ElementType>(kInput), output = static_cast<ElementType>(kOutput);
  OperatorTable::Arguments outputs{{output, 0}};
  if (timed) outputs.push_back(optional<double>);
  table.add<CustomGemm<kOutput>>(
      "onnx_extended.ortops.tutorial.cuda", name,
      {{input, 0}, {input, 0}, {output, ORTCY_OPTIONAL}, scale, scale, scale}, outputs,
      ORTCY_CUDA_PROVIDER);
}

void add_operators(OperatorTable& table) {
  // onnx-extended documents CustomGemm's scales with the type of A; its other operators take float.
  const OrtcyArgument any_type{ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED, ORTCY_OPTIONAL};
  add<Type::Float>(table, "CustomGemm", any_type);
  add<Type::Half>(table, "CustomGemm", any_type);
  add<Type::BFloat16>(table, "CustomGemm", any_type);
  add<Type::Float>(table, "CustomGemmFloat", optional<float>);
  add<Type::Half>(table, "CustomGemmFloat16", optional<float>);
  add<Type::Float8, Type::Float>(table, "CustomGemmFloat8E4M3FN", optional<float>);
  add<Type::Float8, Type::Float>(table, "CustomGemmFloat8E4M3FNTime", optional<float>, true);
}

}  // namespace
}  // namespace ortcy::cuda

ORTCY_OPERATOR_LIBRARY(table) { ortcy::cuda::add_operators(table); }
