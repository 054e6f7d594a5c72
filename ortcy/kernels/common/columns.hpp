// A caller's numbers, read where they lie: an array of any strides, a frame's columns, or CSR.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

namespace ortcy {

// How a column's elements are stored. The numbers are ONNX's.
enum class Storage : int { Float = 1, Int32 = 6, Int64 = 7, Double = 11 };

struct Column {
  const char* data;
  ptrdiff_t stride;  // bytes from one row to the next
  Storage storage;

  Column from_row(size_t row) const { return {data + ptrdiff_t(row) * stride, stride, storage}; }
};

// One input of a kernel. Text comes as Int32 codes, from RowKernel::encode.
struct Matrix {
  size_t width;
  Column first;             // column 0
  ptrdiff_t column_stride;  // bytes from one column to the next
  const Column* columns;    // if set, these are the columns, wherever each lies

  // If set, the matrix is sparse: row r has the entries from offsets[r] up to offsets[r + 1] of
  // `first`, in the increasing columns that `indices` gives. The caller has checked both.
  const int64_t* offsets;
  const int64_t* indices;
  bool absent_is_missing;  // otherwise it is 0

  bool is_sparse() const { return offsets != nullptr; }
  template <class T>
  T absent() const {
    return absent_is_missing ? std::numeric_limits<T>::quiet_NaN() : T(0);
  }
  Column column(size_t index) const {
    if (columns) return columns[index];
    return {first.data + ptrdiff_t(index) * column_stride, first.stride, first.storage};
  }
};

// T is float, double, int32_t or int64_t. Each of these throws std::invalid_argument for a value
// that T cannot hold, rounding to a float aside.

// Writes `count` elements of `column`, from `first` on, side by side.
template <class T>
void read_column(const Column& column, size_t first, size_t count, T* target);

// Writes the first `width` columns of `count` rows of a dense `matrix`, row-major.
template <class T>
void read_rows(const Matrix& matrix, size_t first, size_t count, size_t width, T* target);

// Only throws, as reading all columns of those rows of a dense `matrix` would.
template <class T>
void check_range(const Matrix& matrix, size_t first, size_t count);

template <class T>
struct DenseBlock {
  const T* values;
  size_t stride;  // elements from one row to the next
};

// The rows of a dense `matrix` from `first` on, if they lie row-major as T. Else `values` is null.
template <class T>
DenseBlock<T> rows_in_place(const Matrix& matrix, size_t first);

}  // namespace ortcy
