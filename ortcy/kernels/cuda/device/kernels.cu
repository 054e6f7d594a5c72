#include <algorithm>

#include "cuda/device/kernels.hpp"

namespace ortcy::cuda {
namespace {

constexpr unsigned kBlock = 256;
constexpr int64_t kRowsPerThread = 4;  // spreads the cost of reading the scales
constexpr int64_t kMaxGridY = 65535;

__global__ void fold(const GemmJob job, float beta, Factors* factors) {
  *factors = folded(job, beta);
}

__global__ void finish(const GemmJob job, const Matrix product) {
  const int64_t column = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (column < job.y.columns)
    finish_column(job, product, column, blockIdx.y * blockDim.y + threadIdx.y,
                  gridDim.y * blockDim.y);
}

// Until the clock stops, `seconds` holds the bits of the start, in nanoseconds.
__global__ void read_clock(double* seconds, bool stop) {
  long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  *seconds = stop ? 1e-9 * (now - __double_as_longlong(*seconds)) : __longlong_as_double(now);
}

int64_t divide_up(int64_t count, int64_t size) { return (count + size - 1) / size; }

}  // namespace

void launch_fold(const GemmJob& job, float beta, Factors* factors, cudaStream_t stream) {
  fold<<<1, 1, 0, stream>>>(job, beta, factors);
}

void launch_finish(const GemmJob& job, const Matrix& product, cudaStream_t stream) {
  unsigned width = 1;
  while (width < kBlock && width < job.y.columns) width *= 2;
  const dim3 block(width, kBlock / width);
  const dim3 grid(divide_up(job.y.columns, block.x),
                  std::min(divide_up(job.y.rows, block.y * kRowsPerThread), kMaxGridY));
  finish<<<grid, block, 0, stream>>>(job, product);
}

void launch_clock(double* seconds, bool stop, cudaStream_t stream) {
  read_clock<<<1, 1, 0, stream>>>(seconds, stop);
}

}  // namespace ortcy::cuda
