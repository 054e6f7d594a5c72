#include "cuda/device/matmul.hpp"

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

namespace ortcy::cuda {
namespace {

constexpr uint64_t kMaxWorkspaceBytes = 32 << 20;  // what NVIDIA recommends for Hopper
constexpr size_t kWorkspaceAlignment = 256;
// With an epilogue, cuBLASLt may need more than it asks for. NVIDIA's nvmath-python adds this.
constexpr size_t kWorkspaceMargin = 16;
constexpr size_t kMaxAlgorithms = 4096;

thread_local size_t searches = 0;

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cublasStatus_t (*)(Handle)>;

cudaDataType data_type(Type type) {
  switch (type) {
    case Type::Half: return CUDA_R_16F;
    case Type::BFloat16: return CUDA_R_16BF;
    case Type::Float8: return CUDA_R_8F_E4M3;
    default: return CUDA_R_32F;
  }
}

cublasComputeType_t compute_type(ComputeType type) {
  switch (type) {
    case ComputeType::Half: return CUBLAS_COMPUTE_16F;
    case ComputeType::FastHalf: return CUBLAS_COMPUTE_32F_FAST_16F;
    case ComputeType::FastBFloat16: return CUBLAS_COMPUTE_32F_FAST_16BF;
    case ComputeType::FastTf32: return CUBLAS_COMPUTE_32F_FAST_TF32;
    default: return CUBLAS_COMPUTE_32F;
  }
}

uint32_t epilogue(const Matmul& matmul) {
  if (matmul.activation == Activation::Gelu)
    return matmul.bias ? CUBLASLT_EPILOGUE_GELU_BIAS : CUBLASLT_EPILOGUE_GELU;
  return matmul.bias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT;
}

// Not a fault of the GPU: cuBLASLt has queued nothing, and may take another form of the job.
bool is_refusal(cublasStatus_t status) {
  return status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_INVALID_VALUE ||
         status == CUBLAS_STATUS_ARCH_MISMATCH;
}

Owned<cublasLtMatrixLayout_t> describe(const Layout& layout) {
  cublasLtMatrixLayout_t made = nullptr;
  check(cublasLtMatrixLayoutCreate(&made, data_type(layout.type), layout.rows, layout.columns,
                                   layout.leading),
        "describing a matrix to cuBLASLt");
  return {made, cublasLtMatrixLayoutDestroy};
}

Owned<cublasLtMatmulDesc_t> describe(const Matmul& matmul) {
  const char* action = "describing the product to cuBLASLt";
  const bool in_half = matmul.compute_type == ComputeType::Half;
  cublasLtMatmulDesc_t made = nullptr;
  check(cublasLtMatmulDescCreate(&made, compute_type(matmul.compute_type),
                                 in_half ? CUDA_R_16F : CUDA_R_32F),
        action);
  Owned<cublasLtMatmulDesc_t> operation(made, cublasLtMatmulDescDestroy);
  const auto set = [&](cublasLtMatmulDescAttributes_t name, auto value) {
    check(cublasLtMatmulDescSetAttribute(made, name, &value, sizeof value), action);
  };
  if (matmul.first.transposed) set(CUBLASLT_MATMUL_DESC_TRANSA, int32_t{CUBLAS_OP_T});
  if (matmul.second.transposed) set(CUBLASLT_MATMUL_DESC_TRANSB, int32_t{CUBLAS_OP_T});
  set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue(matmul));
  if (matmul.bias) set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, matmul.bias);
  if (matmul.scale_first) set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, matmul.scale_first);
  if (matmul.scale_second) set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, matmul.scale_second);
  if (matmul.fast_accumulation) set(CUBLASLT_MATMUL_DESC_FAST_ACCUM, int8_t{1});
  if (matmul.sm_count) set(CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET, matmul.sm_count);
  if (matmul.folds_scales)
    set(CUBLASLT_MATMUL_DESC_POINTER_MODE, int32_t{CUBLASLT_POINTER_MODE_DEVICE});
  return operation;
}

// Made for each call, because it holds addresses and threads share none.
struct Descriptors {
  Owned<cublasLtMatmulDesc_t> operation;
  Owned<cublasLtMatrixLayout_t> first, second, c, d;
};

using Algorithm = std::optional<cublasLtMatmulHeuristicResult_t>;

Algorithm search(const Gpu& gpu, const Matmul& matmul, const Descriptors& descriptors) {
  const char* action = "choosing a cuBLASLt algorithm";
  cublasLtMatmulPreference_t made = nullptr;
  check(cublasLtMatmulPreferenceCreate(&made), action);
  const Owned<cublasLtMatmulPreference_t> preference(made, cublasLtMatmulPreferenceDestroy);
  const auto set = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
    check(cublasLtMatmulPreferenceSetAttribute(made, name, &value, sizeof value), action);
  };
  set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kMaxWorkspaceBytes);
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(matmul.first.data));
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(matmul.second.data));
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(matmul.c.data));
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(matmul.d.data));
  // The other schemes round partial sums to the result's 16 bits.
  if (matmul.d.type != Type::Float)
    set(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
        uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});

  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
      gpu.handle, descriptors.operation.get(), descriptors.first.get(), descriptors.second.get(),
      descriptors.c.get(), descriptors.d.get(), made, 1, &best, &found);
  if (is_refusal(status)) return std::nullopt;
  check(status, action);
  return found && best.state == CUBLAS_STATUS_SUCCESS ? Algorithm(best) : std::nullopt;
}

// All that the choice of an algorithm may depend on.
using Key = std::array<int64_t, 35>;

Key key_of(const Gpu& gpu, const Matmul& m) {
  Key key{};
  size_t size = 0;
  const auto add = [&](auto... values) { ((key.at(size++) = static_cast<int64_t>(values)), ...); };
  for (const Layout* layout : {&m.first, &m.second, &m.c, &m.d})
    add(layout->rows, layout->columns, layout->leading, layout->type, layout->transposed,
        alignment_of(layout->data));
  add(gpu.index, epilogue(m), alignment_of(m.bias), m.scale_first != nullptr,
      m.scale_second != nullptr, m.folds_scales, m.compute_type, m.fast_accumulation, m.sm_count,
      m.c.data == m.d.data, m.beta == 0);
  return key;
}

// Remembers refusals too.
Algorithm choose(const Gpu& gpu, const Matmul& matmul, const Descriptors& descriptors) {
  static std::mutex mutex;
  static auto& chosen = *new std::map<Key, Algorithm>;
  const Key key = key_of(gpu, matmul);
  std::unique_lock<std::mutex> lock(mutex);
  if (const auto known = chosen.find(key); known != chosen.end()) return known->second;
  lock.unlock();
  ++searches;
  const Algorithm algorithm = search(gpu, matmul, descriptors);
  lock.lock();
  if (chosen.size() >= kMaxAlgorithms) chosen.clear();
  return chosen[key] = algorithm;
}

}  // namespace

size_t searches_on_this_thread() { return searches; }

bool try_matmul(const Gpu& gpu, const Matmul& matmul, const Factors* factors, cudaStream_t stream) {
  const Descriptors descriptors{describe(matmul), describe(matmul.first), describe(matmul.second),
                                describe(matmul.c), describe(matmul.d)};
  const Algorithm algorithm = choose(gpu, matmul, descriptors);
  if (!algorithm) return false;

  const void *alpha = &matmul.alpha, *beta = &matmul.beta;
  const __half halves[] = {__float2half(matmul.alpha), __float2half(matmul.beta)};
  if (factors) {
    alpha = &factors->alpha;
    beta = &factors->beta;
  } else if (matmul.compute_type == ComputeType::Half) {
    alpha = &halves[0];
    beta = &halves[1];
  }
  // A pool promises less alignment than cuBLASLt asks for.
  const size_t bytes = algorithm->workspaceSize ? algorithm->workspaceSize + kWorkspaceMargin : 0;
  const Scratch scratch(gpu, bytes ? bytes + kWorkspaceAlignment : 0, stream);
  const auto workspace = (reinterpret_cast<uintptr_t>(scratch.data()) + kWorkspaceAlignment - 1) &
                         -kWorkspaceAlignment;

  const cublasStatus_t status =
      cublasLtMatmul(gpu.handle, descriptors.operation.get(), alpha, matmul.first.data,
                     descriptors.first.get(), matmul.second.data, descriptors.second.get(), beta,
                     matmul.c.data, descriptors.c.get(), matmul.d.data, descriptors.d.get(),
                     &algorithm->algo, reinterpret_cast<void*>(workspace), bytes, stream);
  if (is_refusal(status)) return false;
  check(status, "cublasLtMatmul");
  return true;
}

}  // namespace ortcy::cuda
