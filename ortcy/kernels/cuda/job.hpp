// One checked product on device memory: what the operators and the direct call hand to the GPU.
#pragma once

#include <cstddef>

#include "gemm/attributes.hpp"

namespace ortcy::cuda {

using gemm::Activation;
using gemm::Attributes;
using gemm::ComputeType;

// The values are ONNX's.
enum class Type { Float = 1, Half = 10, BFloat16 = 16, Float8 = 17 };

constexpr int64_t size_of(Type type) {
  return type == Type::Float ? 4 : type == Type::Float8 ? 1 : 2;
}

// Strides count elements. They are 0 along an axis that is broadcast or has one element.
struct Matrix {
  void* data;
  Type type;
  int64_t rows, columns, row_stride, column_stride;
};

constexpr Matrix packed(void* data, Type type, int64_t rows, int64_t columns) {
  return {data, type, rows, columns, rows > 1 ? columns : 0, columns > 1 ? 1 : 0};
}

constexpr Matrix transposed(const Matrix& m) {
  return {m.data, m.type, m.columns, m.rows, m.column_stride, m.row_stride};
}

constexpr bool is_empty(const Matrix& m) { return m.rows == 0 || m.columns == 0; }

// Each row is one run of memory, and the rows follow one another without overlap.
constexpr bool has_contiguous_rows(const Matrix& m) {
  return (m.columns == 1 || m.column_stride == 1) && (m.rows == 1 || m.row_stride >= m.columns);
}

// One number in device memory, or 1 if `data` is null.
struct Scale {
  const void* data;
  Type type;
};

struct GemmJob {
  Matrix a, b;  // op(A) and op(B): the transposes are in the strides
  Matrix c;     // broadcast to Y; `data` is null, and beta 0, if there is nothing to add
  Matrix y;     // with contiguous rows
  Scale scale_a, scale_b, scale_y;
  Attributes attributes;
};

// Queues `job` on a stream of `device` and returns without waiting. Thread-safe.
void run(const GemmJob& job, int device, void* stream);

// Also puts the time that the job takes in `seconds`, on the device. Y must not be C.
void run_timed(const GemmJob& job, double* seconds, int device, void* stream);

// `run` as the library exports it. A non-zero result comes with a message.
using Entry = int (*)(const GemmJob* job, int device, void* stream, char* message, size_t capacity);
enum { kRefused = 1, kFailed = 2 };

}  // namespace ortcy::cuda
