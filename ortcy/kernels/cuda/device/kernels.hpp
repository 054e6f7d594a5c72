// Queues our own kernels. The caller checks cudaGetLastError.
#pragma once

#include <cuda_runtime_api.h>

#include "cuda/device/elementwise.hpp"

namespace ortcy::cuda {

void launch_fold(const GemmJob& job, float beta, Factors* factors, cudaStream_t stream);
void launch_finish(const GemmJob& job, const Matrix& product, cudaStream_t stream);
void launch_clock(double* seconds, bool stop, cudaStream_t stream);

}  // namespace ortcy::cuda
