#include "rows/product.hpp"

#include <cmath>
#include <limits>
#include <type_traits>

namespace ortcy::rows {
namespace {

#define ORTCY_PER_ISA "rows/product.inl"
#include "common/per_isa.hpp"

size_t rounded_up(size_t count, size_t multiple) {
  return (count + multiple - 1) / multiple * multiple;
}

}  // namespace

template <class T>
Product<T>::Product(const T* numbers, size_t features, size_t width,
                    const std::vector<size_t>& categories, Isa isa)
    : features_(features),
      width_(width),
      step_(rounded_up(width, kPadding / sizeof(T))),
      along_features_(width <= 8 && features >= 32 * (width + 1)),
      isa_(isa) {
  using Shape = portable::Multiplier<T>;
  const size_t padded = rounded_up(features + 1, Shape::kPartials), panel = Shape::kPanel;
  const size_t weight_count = along_features_ ? padded * width : features * step_;
  size_t table_size = width;
  for (const size_t count : categories) {
    table_starts_.push_back(table_size);
    table_size += count * width;
  }

  // A vector that straddles two lines of the cache takes two loads, so both parts are aligned.
  storage_.resize(weight_count + table_size + 2 * panel);
  weights_ = storage_.data() + -reinterpret_cast<uintptr_t>(storage_.data()) % kPadding / sizeof(T);
  tables_ = weights_ + weight_count;
  for (size_t k = 0; k < features; ++k)
    for (size_t j = 0; j < width; ++j)
      weights_[along_features_ ? j * padded + k : (j / panel * features + k) * panel + j % panel] =
          numbers[k * width + j];
  // Zero times an infinite weight is NaN.
  skips_zeros_ =
      !along_features_ && features >= 32 &&
      std::all_of(numbers, numbers + features * width, [](T x) { return std::isfinite(x); });
  std::copy_n(numbers + features * width, table_size, tables_);
}

template <class T>
void Product<T>::multiply(const T* rows, size_t stride, size_t count, T* sums, size_t step) const {
  if (count == 1 && skips_zeros_ &&
      ORTCY_FOR_ISA(isa_, Multiplier<T>::skipping_zeros)(rows, weights_, features_, width_, sums))
    return;
  const auto loop = along_features_ ? ORTCY_FOR_ISA(isa_, Multiplier<T>::along_features)
                                    : ORTCY_FOR_ISA(isa_, Multiplier<T>::template along_outputs<>);
  loop(rows, stride, count, weights_, features_, width_, sums, step);
}

template <class T>
void Product<T>::multiply_sparse(const T* values, const int64_t* columns, size_t count,
                                 T* sums) const {
  const auto loop = along_features_ ? ORTCY_FOR_ISA(isa_, Multiplier<T>::sparse_along_features)
                                    : ORTCY_FOR_ISA(isa_, Multiplier<T>::sparse_along_outputs);
  loop(values, columns, count, weights_, features_, width_, sums);
}

template <class T>
void Product<T>::add_tables(Columns<int32_t> codes, size_t count, T* sums) const {
  const auto add_rows = ORTCY_FOR_ISA(isa_, Multiplier<T>::template add_tables<>);
  add_rows(tables_, table_starts_.data(), table_starts_.size(), codes, count, width_, sums, step_);
}

template <class T>
void Product<T>::add_bias(size_t count, T* sums, size_t step) const {
  ORTCY_FOR_ISA(isa_, Multiplier<T>::add_bias)(tables_, count, width_, sums, step);
}

template class Product<float>;
template class Product<double>;

}  // namespace ortcy::rows
