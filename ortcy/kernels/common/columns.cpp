#include "common/columns.hpp"

#include <cmath>
#include <cstring>
#include <type_traits>

#include "common/refuse.hpp"

namespace ortcy {
namespace {

template <class T>
constexpr Storage kStorage = std::is_same_v<T, float>     ? Storage::Float
                             : std::is_same_v<T, double>  ? Storage::Double
                             : std::is_same_v<T, int32_t> ? Storage::Int32
                                                          : Storage::Int64;

template <class From, class To>
void convert(const Column& column, size_t first, size_t count, To* target) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    refuse("an input of integers was given floats");
  } else {
    const char* source = column.data + ptrdiff_t(first) * column.stride;
    bool changed = false;
    for (size_t row = 0; row < count; ++row, source += column.stride) {
      From value;
      std::memcpy(&value, source, sizeof value);
      target[row] = To(value);
      if constexpr (sizeof(To) < sizeof(From) && std::is_integral_v<To>)
        changed |= target[row] != value;
      else if constexpr (sizeof(To) < sizeof(From) && std::is_floating_point_v<From>)
        changed |= std::isinf(target[row]) & !std::isinf(value);
    }
    if (changed) refuse("a value is outside the range of the input's type");
  }
}

}  // namespace

template <class T>
void read_column(const Column& column, size_t first, size_t count, T* target) {
  if (column.storage == kStorage<T> && column.stride == sizeof(T) && count > 1) {
    std::memcpy(target, column.data + first * sizeof(T), count * sizeof(T));
    return;
  }
  switch (column.storage) {
    case Storage::Float: return convert<float>(column, first, count, target);
    case Storage::Double: return convert<double>(column, first, count, target);
    case Storage::Int32: return convert<int32_t>(column, first, count, target);
    case Storage::Int64: return convert<int64_t>(column, first, count, target);
  }
}

template <class T>
DenseBlock<T> rows_in_place(const Matrix& matrix, size_t first) {
  const Column& column = matrix.first;
  const bool is_row_major = !matrix.columns && !matrix.is_sparse() &&
                            (matrix.width < 2 || matrix.column_stride == sizeof(T));
  const bool is_aligned = (uintptr_t(column.data) | uintptr_t(column.stride)) % sizeof(T) == 0;
  if (!is_row_major || !is_aligned || column.storage != kStorage<T> || column.stride < 0) return {};
  const size_t stride = size_t(column.stride) / sizeof(T);
  return {reinterpret_cast<const T*>(column.data) + first * stride, stride};
}

#define ORTCY_INSTANTIATE(T)                                    \
  template void read_column(const Column&, size_t, size_t, T*); \
  template DenseBlock<T> rows_in_place(const Matrix&, size_t)
ORTCY_INSTANTIATE(float);
ORTCY_INSTANTIATE(double);
ORTCY_INSTANTIATE(int32_t);
ORTCY_INSTANTIATE(int64_t);

}  // namespace ortcy
