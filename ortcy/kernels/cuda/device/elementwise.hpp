// The arithmetic of our kernels. It also compiles for the host, where tests run it.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <math.h>

#include "cuda/job.hpp"

#ifdef __CUDACC__
#define ORTCY_ON_DEVICE __device__ __forceinline__
#else
#define ORTCY_ON_DEVICE inline
#endif

namespace ortcy::cuda {

ORTCY_ON_DEVICE float load(const void* data, Type type, int64_t index) {
  if (type == Type::Float) return static_cast<const float*>(data)[index];
  if (type == Type::Half) return __half2float(static_cast<const __half*>(data)[index]);
  return __bfloat162float(static_cast<const __nv_bfloat16*>(data)[index]);
}

ORTCY_ON_DEVICE void store(void* data, Type type, int64_t index, float value) {
  if (type == Type::Float)
    static_cast<float*>(data)[index] = value;
  else if (type == Type::Half)
    static_cast<__half*>(data)[index] = __float2half(value);
  else
    static_cast<__nv_bfloat16*>(data)[index] = __float2bfloat16(value);
}

ORTCY_ON_DEVICE float value_of(const Scale& scale) {
  return scale.data ? load(scale.data, scale.type, 0) : 1.f;
}

// What multiplies op(A) @ op(B).
ORTCY_ON_DEVICE float product_factor(const GemmJob& job) {
  return job.attributes.alpha * value_of(job.scale_a) * value_of(job.scale_b);
}

// alpha and beta, for cuBLASLt to read from device memory.
struct Factors {
  alignas(16) float alpha;
  alignas(16) float beta;
};

ORTCY_ON_DEVICE Factors folded(const GemmJob& job, float beta) {
  const float scale_y = value_of(job.scale_y);
  return {product_factor(job) * scale_y, beta * scale_y};
}

ORTCY_ON_DEVICE float activate(Activation activation, float x) {
  if (activation == Activation::Relu) return x < 0 ? 0.f : x;
  if (activation == Activation::None) return x;
  return 0.5f * x * (1 + tanhf(0.79788456f * (x + 0.044715f * x * x * x)));
}

// Finishes every `step`th element of a column of Y. Without data, the product is 0.
ORTCY_ON_DEVICE void finish_column(const GemmJob& job, const Matrix& product, int64_t column,
                                   int64_t first_row, int64_t step) {
  const Matrix &c = job.c, &y = job.y;
  const float factor = product_factor(job), scale_y = value_of(job.scale_y);
  for (int64_t row = first_row; row < y.rows; row += step) {
    float x = 0;
    if (product.data)
      x = factor * load(product.data, Type::Float, row * product.row_stride + column);
    if (c.data)
      x +=
          job.attributes.beta * load(c.data, c.type, row * c.row_stride + column * c.column_stride);
    store(y.data, y.type, row * y.row_stride + column,
          scale_y * activate(job.attributes.activation, x));
  }
}

}  // namespace ortcy::cuda
