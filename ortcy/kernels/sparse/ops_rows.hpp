// Sparse rows as they pass between nodes of ai.ortcy: four tensors, which trees/FORMAT.md
// describes.
#pragma once

#include "ortcy/kernel.hpp"

namespace ortcy::sparse {

// Row i has the entries from offsets[i] to offsets[i + 1]. Its columns increase, below `width`.
template <class T>
struct CompressedMatrix {
  size_t rows, width;
  const int64_t* offsets;
  const int64_t* columns;
  const T* values;
};

// Reads the four inputs from `first_input` on, and checks every word of them.
template <class T>
CompressedMatrix<T> read_rows(const Context& context, size_t first_input) {
  const Tensor offsets = context.input(first_input), columns = context.input(first_input + 1);
  const Tensor values = context.input(first_input + 2), shape = context.input(first_input + 3);
  const int64_t* extents = shape.data<int64_t>();
  if (shape.size() != 2 || extents[0] < 0 || extents[1] < 0)
    fail("the shape of sparse rows must be two numbers that are not negative");
  const CompressedMatrix<T> rows{size_t(extents[0]), size_t(extents[1]), offsets.data<int64_t>(),
                                 columns.data<int64_t>(), values.data<T>()};
  if (offsets.size() != rows.rows + 1 || columns.size() != values.size())
    fail(rows.rows, " sparse rows have ", offsets.size(), " offsets, ", columns.size(),
         " columns and ", values.size(), " values");

  const auto count = static_cast<int64_t>(columns.size());
  if (rows.offsets[0] != 0 || rows.offsets[rows.rows] != count)
    fail("the offsets of sparse rows must run from 0 to the number of entries, ", count);
  for (size_t row = 0; row < rows.rows; ++row) {
    const int64_t begin = rows.offsets[row], end = rows.offsets[row + 1];
    if (end < begin || end > count) fail("the offsets of sparse row ", row, " are out of order");
    int64_t previous = -1;
    bool increasing = true;
    for (int64_t i = begin; i < end; previous = rows.columns[i++])
      increasing &= rows.columns[i] > previous;
    if (!increasing || previous >= extents[1])
      fail("the columns of sparse row ", row, " must increase, from 0 to below ", extents[1]);
  }
  return rows;
}

}  // namespace ortcy::sparse
