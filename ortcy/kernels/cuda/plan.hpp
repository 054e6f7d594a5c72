// Decides what to ask of cuBLASLt. Needs nothing of CUDA.
//
// cuBLASLt is column-major, and a row-major matrix read that way is its transpose. So it computes
// Y' = op(B)' @ op(A)': its first factor is our B, and a bias vector runs along our columns.
//
// With no scales, or float8 with scaleA and scaleB, cuBLASLt does it all, C and GELU included.
// Other scales are first folded into alpha and beta by a kernel of one thread. RELU is one more
// pass in place, because cuBLASLt's own is reported to turn NaN into 0. cuBLASLt writes floats for
// one more pass to finish if scaleY meets an activation, if C is a column, a scalar or a transposed
// view, or if it refuses the fusion.
#pragma once

#include <string>

#include "cuda/job.hpp"

namespace ortcy::cuda {

// A column-major matrix as it lies in memory.
struct Layout {
  void* data;
  Type type;
  int64_t rows, columns, leading;
  bool transposed;
};

// d = activation(alpha * scale_first * scale_second * op(first) @ op(second) + beta * c + bias)
struct Matmul {
  Layout first, second, c, d;
  const void* bias;
  const void *scale_first, *scale_second;
  float alpha, beta;
  Activation activation;
  ComputeType compute_type;
  bool fast_accumulation;
  int32_t sm_count;
  // cuBLASLt takes scales for float8 factors only, and none for our results. A one-thread kernel
  // then multiplies alpha by all three scales, and beta by scaleY, in device memory.
  bool folds_scales;
  // cuBLASLt's RELU is max(x, 0), which is reported to turn NaN into 0. A kernel of ours then
  // rectifies d in place, and `activation` is None.
  bool rectifies_after;
};

// The whole job as one call. False if cuBLASLt cannot express it.
bool plan_fused(const GemmJob& job, Matmul& matmul);

// The job that applies RELU to Y in place, when it is finished without a product.
GemmJob plan_rectifying(const GemmJob& job);

// Only op(A) @ op(B), in float, for a kernel of ours to finish. `d.data` is null if the product
// needs memory of its own.
Matmul plan_product(const GemmJob& job);

// Why cuBLASLt has no algorithm for `job`, and the way out.
std::string explain_refusal(const GemmJob& job, int compute_capability);

// The largest power of two, up to 256, that divides an address.
inline uint32_t alignment_of(const void* data) {
  const auto bits = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(data)) | 256u;
  return bits & -bits;
}

}  // namespace ortcy::cuda
