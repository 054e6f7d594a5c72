// Queues a job: as one call of cuBLASLt if possible, else as a plain product and a kernel of ours.
#include <cstdio>

#include "cuda/device/kernels.hpp"
#include "cuda/device/matmul.hpp"

namespace ortcy::cuda {
namespace {

void finish(const GemmJob& job, const Matrix& product, cudaStream_t stream) {
  launch_finish(job, product, stream);
  check(cudaGetLastError(), "launching the kernel that finishes the product");
}

bool try_fused(const Gpu& gpu, const GemmJob& job, cudaStream_t stream) {
  Matmul matmul;
  if (!plan_fused(job, matmul)) return false;
  const Scratch scratch(gpu, matmul.folds_scales ? sizeof(Factors) : 0, stream);
  auto* const factors = static_cast<Factors*>(scratch.data());
  if (factors) {
    launch_fold(job, matmul.beta, factors, stream);
    check(cudaGetLastError(), "launching the kernel that multiplies the scales");
  }
  if (!try_matmul(gpu, matmul, factors, stream)) return false;
  if (matmul.rectifies_after) finish(plan_rectifying(job), Matrix{}, stream);
  return true;
}

void run_in_two_steps(const Gpu& gpu, const GemmJob& job, cudaStream_t stream) {
  const bool has_terms = job.a.columns > 0;
  Matmul matmul = plan_product(job);
  Matrix product = packed(nullptr, Type::Float, job.y.rows, job.y.columns);
  const size_t bytes = sizeof(float) * product.rows * product.columns;
  const Scratch scratch(gpu, has_terms && !matmul.d.data ? bytes : 0, stream);
  if (has_terms) {
    if (scratch.data()) matmul.c.data = matmul.d.data = scratch.data();
    if (!try_matmul(gpu, matmul, nullptr, stream))
      refuse(explain_refusal(job, gpu.compute_capability));
    product.data = matmul.d.data;
    product.row_stride = matmul.d.leading;
  }
  finish(job, product, stream);
}

void queue(const Gpu& gpu, const GemmJob& job, cudaStream_t stream) {
  if (!is_empty(job.y) && !try_fused(gpu, job, stream)) run_in_two_steps(gpu, job, stream);
}

void queue_with_clock(const Gpu& gpu, const GemmJob& job, double* seconds, cudaStream_t stream) {
  const char* action = "launching the kernel that reads the clock";
  launch_clock(seconds, false, stream);
  check(cudaGetLastError(), action);
  queue(gpu, job, stream);
  launch_clock(seconds, true, stream);
  check(cudaGetLastError(), action);
}

}  // namespace

void run(const GemmJob& job, int device, void* stream) {
  if (is_empty(job.y)) return;
  const OnGpu scope(device);
  queue(scope.gpu(), job, static_cast<cudaStream_t>(stream));
}

void run_timed(const GemmJob& job, double* seconds, int device, void* stream) {
  const OnGpu scope(device);
  const Gpu& gpu = scope.gpu();
  const size_t searches = searches_on_this_thread();
  queue_with_clock(gpu, job, seconds, static_cast<cudaStream_t>(stream));
  // The clock ran on while cuBLASLt searched for an algorithm and loaded its code.
  if (searches_on_this_thread() != searches)
    queue_with_clock(gpu, job, seconds, static_cast<cudaStream_t>(stream));
}

// An Entry, private to ortcy.kernels.cuda.
extern "C" __attribute__((visibility("default"))) int ortcy_cuda_run(const GemmJob* job, int device,
                                                                     void* stream, char* message,
                                                                     size_t capacity) {
  try {
    run(*job, device, stream);
    return 0;
  } catch (const std::exception& error) {
    std::snprintf(message, capacity, "%s", error.what());
    return dynamic_cast<const std::invalid_argument*>(&error) ? kRefused : kFailed;
  }
}

}  // namespace ortcy::cuda
