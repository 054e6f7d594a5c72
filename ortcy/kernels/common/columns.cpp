#include "common/columns.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <type_traits>

#include "common/refuse.hpp"

namespace ortcy {
namespace {

template <class T>
constexpr Storage kStorage = std::is_same_v<T, float>     ? Storage::Float
                             : std::is_same_v<T, double>  ? Storage::Double
                             : std::is_same_v<T, int32_t> ? Storage::Int32
                                                          : Storage::Int64;

// Whether a value of type From may be out of the range of To.
template <class From, class To>
constexpr bool kNarrows = (std::is_same_v<From, double> && std::is_same_v<To, float>) ||
                          (std::is_same_v<From, int64_t> && std::is_same_v<To, int32_t>);

// Calls `sink(row, value)` with each of `count` elements as a To.
template <class From, class To, class Sink>
void convert(const Column& column, size_t count, Sink sink) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    refuse("an input of integers was given floats");
  } else {
    const char* const data = column.data;
    const auto element = [data](size_t row, ptrdiff_t stride) {
      From value;
      std::memcpy(&value, data + ptrdiff_t(row) * stride, sizeof value);
      return value;
    };
    // An infinity is only a suspect, for it may have been one before. This test vectorizes.
    int suspect = 0;
    const auto loop = [&](auto stride) {
      for (size_t row = 0; row < count; ++row) {
        const From value = element(row, stride);
        sink(row, To(value));
        if constexpr (kNarrows<From, To> && std::is_integral_v<To>) suspect |= To(value) != value;
        if constexpr (kNarrows<From, To> && !std::is_integral_v<To>)
          suspect |= std::fabs(To(value)) > std::numeric_limits<To>::max();
      }
    };
    if (column.stride == sizeof(From))
      loop(std::integral_constant<ptrdiff_t, sizeof(From)>());
    else
      loop(column.stride);
    for (size_t row = 0; suspect && row < count; ++row) {
      const From value = element(row, column.stride);
      if (std::is_integral_v<To> || (std::isinf(To(value)) && !std::isinf(value)))
        refuse("a value is outside the range of the input's type");
    }
  }
}

template <class To, class Sink>
void convert_any(const Column& column, size_t count, Sink sink) {
  switch (column.storage) {
    case Storage::Float: return convert<float, To>(column, count, sink);
    case Storage::Double: return convert<double, To>(column, count, sink);
    case Storage::Int32: return convert<int32_t, To>(column, count, sink);
    case Storage::Int64: return convert<int64_t, To>(column, count, sink);
  }
}

// Whether a dense matrix is quicker to read row by row than column by column.
bool reads_by_rows(const Matrix& matrix, size_t count) {
  if (matrix.columns) return false;
  return count == 1 ||
         (matrix.width >= 8 && std::abs(matrix.column_stride) < std::abs(matrix.first.stride));
}

// The elements of one row, as if they were a column.
Column row_of(const Matrix& matrix, size_t row) {
  return {matrix.first.from_row(row).data, matrix.column_stride, matrix.first.storage};
}

// Whether each row's first `width` elements are followed at once by the next row's.
bool rows_adjoin(const Matrix& matrix, size_t width) {
  return !matrix.columns && matrix.first.stride == ptrdiff_t(width) * matrix.column_stride;
}

}  // namespace

template <class T>
void read_column(const Column& column, size_t first, size_t count, T* target) {
  if (column.storage == kStorage<T> && column.stride == sizeof(T) && count > 1) {
    std::memcpy(target, column.data + first * sizeof(T), count * sizeof(T));
    return;
  }
  convert_any<T>(column.from_row(first), count,
                 [target](size_t row, T value) { target[row] = value; });
}

template <class T>
void read_rows(const Matrix& matrix, size_t first, size_t count, size_t width, T* target) {
  if (rows_adjoin(matrix, width)) {
    read_column(row_of(matrix, first), 0, count * width, target);
  } else if (reads_by_rows(matrix, count)) {
    for (size_t row = 0; row < count; ++row)
      read_column(row_of(matrix, first + row), 0, width, target + row * width);
  } else {
    // The target's lines stay in the cache from one column to the next.
    constexpr size_t kTileRows = 64;
    for (size_t done = 0; done < count; done += kTileRows, target += kTileRows * width)
      for (size_t index = 0; index < width; ++index)
        convert_any<T>(matrix.column(index).from_row(first + done),
                       std::min(kTileRows, count - done),
                       [=](size_t row, T value) { target[row * width + index] = value; });
  }
}

template <class T>
void check_range(const Matrix& matrix, size_t first, size_t count) {
  using Wide = std::conditional_t<std::is_integral_v<T>, int64_t, double>;
  const auto check = [](const Column& column, size_t size) {
    if (kNarrows<Wide, T> && column.storage == kStorage<Wide>)
      convert<Wide, T>(column, size, [](size_t, T) {});
  };
  if (rows_adjoin(matrix, matrix.width)) {
    check(row_of(matrix, first), count * matrix.width);
  } else if (reads_by_rows(matrix, count)) {
    for (size_t row = first; row < first + count; ++row) check(row_of(matrix, row), matrix.width);
  } else {
    for (size_t index = 0; index < matrix.width; ++index)
      check(matrix.column(index).from_row(first), count);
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

#define ORTCY_INSTANTIATE(T)                                          \
  template void read_column(const Column&, size_t, size_t, T*);       \
  template void read_rows(const Matrix&, size_t, size_t, size_t, T*); \
  template void check_range<T>(const Matrix&, size_t, size_t);        \
  template DenseBlock<T> rows_in_place(const Matrix&, size_t)
ORTCY_INSTANTIATE(float);
ORTCY_INSTANTIATE(double);
ORTCY_INSTANTIATE(int32_t);
ORTCY_INSTANTIATE(int64_t);

}  // namespace ortcy
