#include "text/weighting.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>

namespace ortcy::text {
namespace {

float log_of_one_plus(float value) { return static_cast<float>(std::log(double{value + 1})); }

// Made as the library loads. A local static has a lock, which a fork could leave held.
constexpr int kCounts = 64;
const auto kLogOfCount = [] {
  std::array<float, kCounts> table{};
  for (int count = 0; count < kCounts; ++count) table[count] = log_of_one_plus(count);
  return table;
}();

void take_logarithms(std::vector<float>& values) {
  for (float& value : values) {
    const bool is_count = value >= 0 && value < kCounts && value == static_cast<int>(value);
    value = is_count ? kLogOfCount[static_cast<int>(value)] : log_of_one_plus(value);
  }
}

void normalize_l1(std::vector<float>& values) {
  float sum = 0;
  for (const float value : values) sum += std::fabs(value);
  if (sum == 0) return;
  for (float& value : values) value /= sum;
}

void normalize_l2(std::vector<float>& values) {
  float sum = 0;
  for (const float value : values) sum += value * value;
  if (sum == 0) return;
  for (float& value : values) value = std::copysign(std::sqrt(value * value / sum), value);
}

// `Width` outputs at a time, whose sums stay in registers.
template <size_t Width, class T>
void multiply_from(size_t first, const Row<T>& row, const T* matrix, size_t outputs,
                   const float* bias, T* out) {
  for (; first + Width <= outputs; first += Width) {
    double sums[Width] = {};
    for (size_t i = 0; i < row.size(); ++i) {
      const T* weights = matrix + row.columns[i] * outputs + first;
      const double value = row.values[i];
      for (size_t j = 0; j < Width; ++j) sums[j] += value * weights[j];
    }
    for (size_t j = 0; j < Width; ++j)
      out[first + j] = static_cast<T>(bias ? sums[j] + bias[first + j] : sums[j]);
  }
  if constexpr (Width > 1) multiply_from<Width / 2>(first, row, matrix, outputs, bias, out);
}

}  // namespace

Step::Step(const std::string& name, std::vector<float> factors, const std::vector<int64_t>& columns,
           size_t width)
    : output_width_(width), factors_(std::move(factors)) {
  static const char* const names[] = {"multiply", "divide", "add_up", "above", "non_zero",
                                      "log1p",    "l1",     "l2",     "select"};
  const auto known = std::find(std::begin(names), std::end(names), name);
  if (known == std::end(names)) throw std::invalid_argument("there is no step '" + name + "'");
  kind_ = static_cast<Kind>(known - names);

  const bool by_column = kind_ == Kind::Multiply || kind_ == Kind::Divide || kind_ == Kind::AddUp;
  if (by_column && factors_.size() != 1 && factors_.size() != width)
    throw std::invalid_argument("step '" + name + "' has " + std::to_string(factors_.size()) +
                                " floats for " + std::to_string(width) + " columns");
  if (kind_ == Kind::Above && (factors_.size() != 1 || !(factors_[0] >= 0)))
    throw std::invalid_argument("step 'above' needs one float, which is not negative");
  if (kind_ != Kind::Select) return;
  selection_ = Selection(columns, width);
  output_width_ = columns.size();
}

void Step::apply(Row<float>& row) const {
  const size_t size = row.size();
  float* values = row.values.data();
  const uint32_t column_mask = factors_.size() == 1 ? 0 : UINT32_MAX;
  const auto factor = [&](size_t i) { return factors_[row.columns[i] & column_mask]; };
  switch (kind_) {
    case Kind::Multiply:
      for (size_t i = 0; i < size; ++i) values[i] *= factor(i);
      return;
    case Kind::Divide:
      for (size_t i = 0; i < size; ++i) values[i] /= factor(i);
      return;
    case Kind::AddUp:
      for (size_t i = 0; i < size; ++i) {
        float sum = factor(i);
        for (auto count = static_cast<size_t>(values[i]); count > 1; --count) sum += factor(i);
        values[i] = sum;
      }
      return;
    case Kind::Above:
      for (float& value : row.values) value = value > factors_[0];
      return;
    case Kind::NonZero:
      for (float& value : row.values) value = value != 0;
      return;
    case Kind::LogOfOnePlus: return take_logarithms(row.values);
    case Kind::L1: return normalize_l1(row.values);
    case Kind::L2: return normalize_l2(row.values);
    case Kind::Select:
      return row.resize(
          selection_.apply(row.columns.data(), values, size, row.columns.data(), values));
  }
}

template <class T>
void multiply(const Row<T>& row, const T* matrix, size_t outputs, const float* bias, T* out) {
  for (const uint32_t column : row.columns) __builtin_prefetch(matrix + column * outputs);
  multiply_from<16>(0, row, matrix, outputs, bias, out);
}

template void multiply(const Row<float>&, const float*, size_t, const float*, float*);
template void multiply(const Row<double>&, const double*, size_t, const float*, double*);

}  // namespace ortcy::text
