// A block of rows while a program runs on it, and the moves between its columns and row-major
// memory.
#pragma once

#include <algorithm>
#include <cstring>

#include "common/isa.hpp"
#include "rows/program.hpp"

namespace ortcy::rows {

// Some columns of a block. layout.hpp has a picture.
template <class T>
struct Columns {
  char* memory;
  size_t stride;
  const uint32_t* places;

  T* operator[](size_t column) const {
    return reinterpret_cast<T*>(memory + places[column] * stride);
  }
  Columns from(size_t column) const { return {memory, stride, places + column}; }
  Columns below(size_t row) const { return {memory + row * sizeof(T), stride, places}; }
};

namespace detail {

// Four vectors of four become their transpose. Elements of 8 bytes go in squares of two.
template <class T, std::enable_if_t<sizeof(T) == 8, int> = 0>
ORTCY_INLINE void transpose_tile(const T* const (&from)[4], T* const (&to)[4]) {
  typedef T Two __attribute__((vector_size(2 * sizeof(T))));
#pragma GCC unroll 4
  for (size_t square = 0; square < 4; ++square) {
    const size_t i = square % 2 * 2, j = square / 2 * 2;
    Two a, b;
    std::memcpy(&a, from[i] + j, sizeof a), std::memcpy(&b, from[i + 1] + j, sizeof b);
    const Two low = __builtin_shufflevector(a, b, 0, 2), high = __builtin_shufflevector(a, b, 1, 3);
    std::memcpy(to[j] + i, &low, sizeof low), std::memcpy(to[j + 1] + i, &high, sizeof high);
  }
}

template <class T, std::enable_if_t<sizeof(T) == 4, int> = 0>
ORTCY_INLINE void transpose_tile(const T* const (&from)[4], T* const (&to)[4]) {
  typedef T Four __attribute__((vector_size(4 * sizeof(T))));
  Four a, b, c, d;
  std::memcpy(&a, from[0], sizeof a), std::memcpy(&b, from[1], sizeof b);
  std::memcpy(&c, from[2], sizeof c), std::memcpy(&d, from[3], sizeof d);
  const Four low_ab = __builtin_shufflevector(a, b, 0, 4, 1, 5);
  const Four low_cd = __builtin_shufflevector(c, d, 0, 4, 1, 5);
  const Four high_ab = __builtin_shufflevector(a, b, 2, 6, 3, 7);
  const Four high_cd = __builtin_shufflevector(c, d, 2, 6, 3, 7);
  a = __builtin_shufflevector(low_ab, low_cd, 0, 1, 4, 5);
  b = __builtin_shufflevector(low_ab, low_cd, 2, 3, 6, 7);
  c = __builtin_shufflevector(high_ab, high_cd, 0, 1, 4, 5);
  d = __builtin_shufflevector(high_ab, high_cd, 2, 3, 6, 7);
  std::memcpy(to[0], &a, sizeof a), std::memcpy(to[1], &b, sizeof b);
  std::memcpy(to[2], &c, sizeof c), std::memcpy(to[3], &d, sizeof d);
}

}  // namespace detail

// Writes `count` rows of `width` columns to `rows`, one every `step` elements.
template <class T>
void to_rows(Columns<T> columns, size_t width, size_t count, T* rows, size_t step) {
  constexpr size_t kStrip = 32;  // rows whose lines stay in the first cache until they are full
  for (; count >= 2 * kStrip && width > 16; count -= kStrip, rows += kStrip * step) {
    to_rows(columns, width, kStrip, rows, step);
    columns = columns.below(kStrip);
  }
  const size_t tiled = count >= 4 ? width / 4 * 4 : 0;
  for (size_t j = 0; j < tiled; j += 4) {
    const T *a = columns[j], *b = columns[j + 1], *c = columns[j + 2], *d = columns[j + 3];
    for (size_t next = 0; next < count; next += 4) {
      const size_t i = std::min(next, count - 4);  // the last tile overlaps the one before
      T* const to = rows + i * step + j;
      detail::transpose_tile<T>({a + i, b + i, c + i, d + i},
                                {to, to + step, to + 2 * step, to + 3 * step});
    }
  }
  if (count == 1) {
    for (size_t j = 0; j < width; ++j) rows[j] = *columns[j];
    return;
  }
  for (size_t j = tiled; j < width; ++j) {
    const T* column = columns[j];
    for (size_t i = 0; i < count; ++i) rows[i * step + j] = column[i];
  }
}

// The reverse of `to_rows`, into the columns that one instruction defines.
template <class T>
void to_columns(const T* rows, size_t step, size_t width, size_t count, Columns<T> columns) {
  if (columns.stride == 1) {
    std::copy_n(rows, width, columns[0]);
    return;
  }
  const size_t tiled = count >= 4 ? width / 4 * 4 : 0;
  for (size_t j = 0; j < tiled; j += 4) {
    T *a = columns[j], *b = columns[j + 1], *c = columns[j + 2], *d = columns[j + 3];
    for (size_t next = 0; next < count; next += 4) {
      const size_t i = std::min(next, count - 4);
      const T* const from = rows + i * step + j;
      detail::transpose_tile<T>({from, from + step, from + 2 * step, from + 3 * step},
                                {a + i, b + i, c + i, d + i});
    }
  }
  for (size_t j = tiled; j < width; ++j) {
    T* column = columns[j];
    for (size_t i = 0; i < count; ++i) column[i] = rows[i * step + j];
  }
}

}  // namespace ortcy::rows
