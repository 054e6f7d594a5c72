// A GPU made of main memory: the CUDA and cuBLASLt calls that ortcy makes, and its kernels as
// loops.
//
// It refuses what NVIDIA's manual for cublasLtMatmul rules out on Hopper, and aborts on what would
// be undefined there. It is stricter where NVIDIA's own clients are: in float8's sizes, and in the
// workspace of an epilogue. It shows that ortcy follows those rules, not that a GPU does.
#include <cublasLt.h>
#include <cuda_fp8.h>

#include <atomic>
#include <cassert>
#include <chrono>
#include <cstring>
#include <map>
#include <vector>

#include "cuda/device/kernels.hpp"

// Tests read and write this through ctypes.
struct State {
  std::atomic<long> handles, searches, matmuls, finishes, allocations, stream, device,
      matmul_device;
  std::atomic<long> compute_capability{90}, refuses_epilogues, matmul_status, allocation_status;
  std::atomic<long> timed_setups;  // handles and searches, within the last span of the clock
} state;

namespace {

constexpr size_t kWorkspace = 1000;

struct Attributes {
  std::map<int, int64_t> values;

  cublasStatus_t set(int name, const void* value, size_t size, size_t expected) {
    if (size != expected) return CUBLAS_STATUS_INVALID_VALUE;
    std::memcpy(&(values[name] = 0), value, size);
    return CUBLAS_STATUS_SUCCESS;
  }
  int64_t get(int name, int64_t fallback = 0) const {
    return values.count(name) ? values.at(name) : fallback;
  }
  const void* pointer(int name) const { return reinterpret_cast<const void*>(get(name)); }
};

struct Matrix {
  cudaDataType type;
  int64_t rows, columns, leading;

  int size() const { return type == CUDA_R_32F ? 4 : type == CUDA_R_8F_E4M3 ? 1 : 2; }
  bool fits_tensor_cores(int64_t alignment) const {
    return (rows | leading * size() | alignment) % 16 == 0;
  }
};

const Attributes& as(const void* handle) { return *static_cast<const Attributes*>(handle); }
const Matrix& as(cublasLtMatrixLayout_t handle) { return *reinterpret_cast<Matrix*>(handle); }

ortcy::cuda::Type our(cudaDataType type) {
  using ortcy::cuda::Type;
  return type == CUDA_R_32F ? Type::Float : type == CUDA_R_16F ? Type::Half : Type::BFloat16;
}

double read(const void* data, cudaDataType type, int64_t index) {
  if (type == CUDA_R_8F_E4M3) return float(static_cast<const __nv_fp8_e4m3*>(data)[index]);
  return ortcy::cuda::load(data, our(type), index);
}

bool supported(const Attributes& op, const Matrix& a, const Matrix& b, const Matrix& c,
               const Matrix& d, const int64_t* alignments) {
  const auto compute = op.get(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE);
  const auto scale_type = op.get(CUBLASLT_MATMUL_DESC_SCALE_TYPE);
  const auto epilogue = op.get(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_DEFAULT);
  if (state.refuses_epilogues && epilogue != CUBLASLT_EPILOGUE_DEFAULT) return false;
  if (a.type == CUDA_R_8F_E4M3) {
    assert(compute == CUBLAS_COMPUTE_32F && scale_type == CUDA_R_32F);
    assert(!(epilogue & CUBLASLT_EPILOGUE_BIAS) || d.type != CUDA_R_32F);  // it would be bfloat16
    return state.compute_capability >= 89 && op.get(CUBLASLT_MATMUL_DESC_TRANSA) == CUBLAS_OP_T &&
           op.get(CUBLASLT_MATMUL_DESC_TRANSB) == CUBLAS_OP_N &&
           a.fits_tensor_cores(alignments[0]) && b.fits_tensor_cores(alignments[1]) &&
           c.fits_tensor_cores(alignments[2]) && d.fits_tensor_cores(alignments[3]);
  }
  assert(!op.get(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER) && !op.get(CUBLASLT_MATMUL_DESC_FAST_ACCUM));
  assert(!op.get(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER));
  assert(scale_type == (compute == CUBLAS_COMPUTE_16F ? CUDA_R_16F : CUDA_R_32F));
  if (compute == CUBLAS_COMPUTE_32F)
    assert(d.type == a.type || d.type == CUDA_R_32F);
  else
    assert(a.type == scale_type && d.type == scale_type);
  return true;
}

}  // namespace

extern "C" {

cudaError_t cudaGetLastError() { return cudaSuccess; }
const char* cudaGetErrorName(cudaError_t) { return "cudaErrorMemoryAllocation"; }
const char* cudaGetErrorString(cudaError_t) { return "out of memory"; }
cudaError_t cudaGetDevice(int* device) { return *device = state.device, cudaSuccess; }
cudaError_t cudaSetDevice(int device) { return state.device = device, cudaSuccess; }
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr name, int) {
  const long capability = state.compute_capability;
  *value = name == cudaDevAttrComputeCapabilityMajor ? capability / 10 : capability % 10;
  return cudaSuccess;
}
cudaError_t cudaMemPoolCreate(cudaMemPool_t*, const cudaMemPoolProps*) { return cudaSuccess; }
cudaError_t cudaMemPoolDestroy(cudaMemPool_t) { return cudaSuccess; }
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr, void*) { return cudaSuccess; }
cudaError_t cudaMallocFromPoolAsync(void** data, size_t size, cudaMemPool_t, cudaStream_t) {
  if (state.allocation_status) return static_cast<cudaError_t>(state.allocation_status.load());
  ++state.allocations;
  *data = std::memset(std::malloc(size), 0xff, size);
  return cudaSuccess;
}
cudaError_t cudaFreeAsync(void* data, cudaStream_t) {
  return --state.allocations, std::free(data), cudaSuccess;
}

#define DONE(effect) (effect, CUBLAS_STATUS_SUCCESS)
const char* cublasLtGetStatusName(cublasStatus_t) { return "CUBLAS_STATUS_EXECUTION_FAILED"; }
const char* cublasLtGetStatusString(cublasStatus_t) { return "the function failed to launch"; }
cublasStatus_t cublasLtCreate(cublasLtHandle_t*) { return DONE(++state.handles); }
cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* made, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
  auto* matrix = new Matrix{type, int64_t(rows), int64_t(columns), leading};
  return DONE(*made = reinterpret_cast<cublasLtMatrixLayout_t>(matrix));
}
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t it) {
  return DONE(delete &as(it));
}
cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* made, cublasComputeType_t compute,
                                        cudaDataType_t scale) {
  auto* op = new Attributes{
      {{CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, compute}, {CUBLASLT_MATMUL_DESC_SCALE_TYPE, scale}}};
  return DONE(*made = reinterpret_cast<cublasLtMatmulDesc_t>(op));
}
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t it) { return DONE(delete &as(it)); }
cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t it,
                                              cublasLtMatmulDescAttributes_t name,
                                              const void* value, size_t size) {
  const bool pointer = name == CUBLASLT_MATMUL_DESC_BIAS_POINTER ||
                       name == CUBLASLT_MATMUL_DESC_A_SCALE_POINTER ||
                       name == CUBLASLT_MATMUL_DESC_B_SCALE_POINTER;
  const size_t expected = pointer ? 8 : name == CUBLASLT_MATMUL_DESC_FAST_ACCUM ? 1 : 4;
  return reinterpret_cast<Attributes*>(it)->set(name, value, size, expected);
}
cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* made) {
  return DONE(*made = reinterpret_cast<cublasLtMatmulPreference_t>(new Attributes));
}
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t it) {
  return DONE(delete &as(it));
}
cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t it,
                                                    cublasLtMatmulPreferenceAttributes_t name,
                                                    const void* value, size_t size) {
  const size_t expected = name == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES ? 8 : 4;
  return reinterpret_cast<Attributes*>(it)->set(name, value, size, expected);
}

// An algorithm holds the alignments that it counts on, and the sizes that it was chosen for.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t op,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int,
                                              cublasLtMatmulHeuristicResult_t* result, int* found) {
  ++state.searches;
  int64_t algorithm[8] = {0, 0, 0, 0, as(a).rows, as(a).columns, as(b).rows, as(b).columns};
  for (int i = 0; i < 4; ++i)
    algorithm[i] = as(preference).get(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + i, 256);
  if (!supported(as(op), as(a), as(b), as(c), as(d), algorithm)) return CUBLAS_STATUS_NOT_SUPPORTED;
  std::memcpy(&result->algo, algorithm, sizeof algorithm);
  result->workspaceSize = kWorkspace;
  return DONE(*found = 1);
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t operation, const void* alpha,
                              const void* a_data, cublasLtMatrixLayout_t a_layout,
                              const void* b_data, cublasLtMatrixLayout_t b_layout, const void* beta,
                              const void* c_data, cublasLtMatrixLayout_t c_layout, void* d_data,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* algo,
                              void* workspace, size_t workspace_size, cudaStream_t stream) {
  if (state.matmul_status) return static_cast<cublasStatus_t>(state.matmul_status.load());
  ++state.matmuls;
  state.stream = reinterpret_cast<long>(stream);
  state.matmul_device = state.device.load();
  const Attributes& op = as(operation);
  const Matrix &a = as(a_layout), &b = as(b_layout), &c = as(c_layout), &d = as(d_layout);
  const auto* chosen = reinterpret_cast<const int64_t*>(algo);
  const void* data[] = {a_data, b_data, c_data, d_data};
  for (int i = 0; i < 4; ++i) assert(reinterpret_cast<uintptr_t>(data[i]) % chosen[i] == 0);
  assert(chosen[4] == a.rows && chosen[5] == a.columns && chosen[6] == b.rows);
  assert(chosen[7] == b.columns && supported(op, a, b, c, d, chosen));
  const auto epilogue = op.get(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_DEFAULT);
  const size_t used = kWorkspace + (epilogue == CUBLASLT_EPILOGUE_DEFAULT ? 0 : 16);
  assert(workspace_size >= used && reinterpret_cast<uintptr_t>(workspace) % 256 == 0);
  std::memset(workspace, 0, used);

  const bool flip_a = op.get(CUBLASLT_MATMUL_DESC_TRANSA),
             flip_b = op.get(CUBLASLT_MATMUL_DESC_TRANSB);
  const int64_t depth = flip_a ? a.rows : a.columns;
  assert(d.rows == (flip_a ? a.columns : a.rows) && d.columns == (flip_b ? b.rows : b.columns));
  assert(depth == (flip_b ? b.columns : b.rows) && depth > 0 && d.rows > 0 && d.columns > 0);
  assert(a.type == b.type && c.type == d.type && c.rows == d.rows && c.columns == d.columns);
  assert(a.leading >= a.rows && b.leading >= b.rows && d.leading >= d.rows);
  assert(c_data == d_data ? c.leading == d.leading : c.leading == 0 || c.leading >= c.rows);

  const auto scale_type = static_cast<cudaDataType>(op.get(CUBLASLT_MATMUL_DESC_SCALE_TYPE));
  double factor = read(alpha, scale_type, 0);
  for (const int name :
       {CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER})
    if (op.pointer(name)) factor *= read(op.pointer(name), CUDA_R_32F, 0);
  const double c_factor = read(beta, scale_type, 0);
  for (int64_t j = 0; j < d.columns; ++j) {
    for (int64_t i = 0; i < d.rows; ++i) {
      double x = 0;
      for (int64_t k = 0; k < depth; ++k)
        x += read(a_data, a.type, flip_a ? k + i * a.leading : i + k * a.leading) *
             read(b_data, b.type, flip_b ? j + k * b.leading : k + j * b.leading);
      x *= factor;
      if (c_factor != 0) x += c_factor * read(c_data, c.type, i + j * c.leading);
      if (epilogue & CUBLASLT_EPILOGUE_BIAS)
        x += read(op.pointer(CUBLASLT_MATMUL_DESC_BIAS_POINTER), d.type, i);
      if (epilogue & CUBLASLT_EPILOGUE_RELU) x = x > 0 ? x : 0;  // loses NaN
      if (epilogue & CUBLASLT_EPILOGUE_GELU)
        x *= (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2;
      ortcy::cuda::store(d_data, our(d.type), i + j * d.leading, x);
    }
  }
  return CUBLAS_STATUS_SUCCESS;
}

}  // extern "C"

namespace ortcy::cuda {

void launch_fold(const GemmJob& job, float beta, Factors* factors, cudaStream_t) {
  *factors = folded(job, beta);
}

void launch_finish(const GemmJob& job, const Matrix& product, cudaStream_t) {
  ++state.finishes;
  for (int64_t column = 0; column < job.y.columns; ++column)
    for (const int64_t row : {0, 1, 2}) finish_column(job, product, column, row, 3);
}

void launch_clock(double* seconds, bool stop, cudaStream_t) {
  const std::chrono::duration<double> now = std::chrono::steady_clock::now().time_since_epoch();
  state.timed_setups = state.handles + state.searches - (stop ? state.timed_setups.load() : 0);
  *seconds = now.count() - (stop ? *seconds : 0);
}

}  // namespace ortcy::cuda
