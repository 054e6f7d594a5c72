#include "trees/transforms.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

namespace ortcy::trees {
namespace {

#define ORTCY_PER_ISA "trees/transforms.inl"
#include "common/per_isa.hpp"

float largest_of(const float* row, size_t columns) {
  float largest = std::numeric_limits<float>::lowest();
  for (size_t j = 0; j < columns; ++j) largest = row[j] > largest ? row[j] : largest;
  return largest;
}

void softmax(Isa isa, float* scores, size_t rows, size_t columns) {
  float* const end = scores + rows * columns;
  for (float* row = scores; row != end; row += columns) {
    const float largest = largest_of(row, columns);
    for (size_t j = 0; j < columns; ++j) row[j] -= largest;
  }
  ORTCY_FOR_ISA(isa, exponentials)(scores, rows * columns);
  for (float* row = scores; row != end; row += columns) {
    float sum = 0;
    for (size_t j = 0; j < columns; ++j) sum += row[j];
    for (size_t j = 0; j < columns; ++j) row[j] /= sum;
  }
}

void softmax_zero(float* row, size_t columns) {
  const float largest = largest_of(row, columns);
  float sum = 0;
  for (size_t j = 0; j < columns; ++j) {
    if (std::abs(row[j]) > 1e-7f)
      sum += row[j] = std::exp(row[j] - largest);
    else
      row[j] *= std::exp(-largest);
  }
  for (size_t j = 0; j < columns; ++j) row[j] /= sum;
}

// Winitzki's approximation. Near 0.5 it cancels badly, so the constants are onnxruntime's too.
float probit(float probability) {
  constexpr float kA = 0.147f, kPi = 3.14159265f;
  const float x = probability * 2 - 1;
  const float logarithm = std::log((1 - x) * (1 + x));
  const float b = 2 / (kPi * kA) + 0.5f * logarithm;
  const float inverse_erf = std::sqrt(std::sqrt(b * b - 1 / kA * logarithm) - b);
  return 1.41421356f * (x < 0 ? -inverse_erf : inverse_erf);
}

}  // namespace

void apply_transform(Transform transform, Isa isa, float* scores, size_t rows, size_t columns) {
  const size_t count = rows * columns;
  // Stale values in the last vector could be subnormal, and so slow.
  std::fill_n(scores + count, kTransformPadding, 0.0f);
  switch (transform) {
    case Transform::None: break;
    case Transform::Softmax: softmax(isa, scores, rows, columns); break;
    case Transform::Logistic: ORTCY_FOR_ISA(isa, logistics)(scores, count); break;
    case Transform::SoftmaxZero:
      for (size_t row = 0; row < rows; ++row) softmax_zero(scores + row * columns, columns);
      break;
    case Transform::Probit: std::transform(scores, scores + count, scores, probit); break;
  }
}

}  // namespace ortcy::trees
