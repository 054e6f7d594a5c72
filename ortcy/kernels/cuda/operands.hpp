// Checks arrays as callers give them, and turns them into a GemmJob. Needs nothing of CUDA.
#pragma once

#include <vector>

#include "cuda/job.hpp"

namespace ortcy::cuda {

struct Array {
  bool present = false;
  void* data = nullptr;
  Type type = Type::Float;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;  // in elements; empty if the array is packed
};

struct Operands {
  Array a, b, c, scale_a, scale_b, scale_y;
};

// Everything but `y.data` and its strides, so that the caller can allocate the result.
GemmJob make_job(const Operands& operands, const Attributes& attributes, Type output);

// Completes `job` with an array that the caller did not allocate for it.
void set_output(GemmJob& job, const Array& out);

}  // namespace ortcy::cuda
