// One call of cuBLASLt.
#pragma once

#include "cuda/device/elementwise.hpp"
#include "cuda/device/gpu.hpp"
#include "cuda/plan.hpp"

namespace ortcy::cuda {

// Queues `matmul`, or returns false if cuBLASLt has no algorithm for it. `factors`, in device
// memory, replaces alpha and beta unless it is null.
bool try_matmul(const Gpu& gpu, const Matmul& matmul, const Factors* factors, cudaStream_t stream);

// How often `try_matmul` has met a product for which it knew no algorithm yet.
size_t searches_on_this_thread();

}  // namespace ortcy::cuda
