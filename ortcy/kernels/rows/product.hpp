// Rows times a matrix of weights, plus a table's row for each category, plus a bias.
//
// The order of every sum follows from the matrix's shape alone, so a row has the same bits in any
// batch, on any instruction set, and whether it comes dense or sparse.
#pragma once

#include <vector>

#include "rows/block.hpp"

namespace ortcy::rows {

template <class T>
class Product {
 public:
  // `numbers` holds rows of `width`: one of weights for each feature, the bias, then the tables.
  Product(const T* numbers, size_t features, size_t width, const std::vector<size_t>& categories,
          Isa isa);

  Product(const Product&) = delete;

  // The elements from one row of sums to the next.
  size_t step() const { return step_; }

  // `rows` lie `stride` elements apart, and their sums `step`.
  void multiply(const T* rows, size_t stride, size_t count, T* sums, size_t step) const;
  void multiply(const T* rows, size_t stride, size_t count, T* sums) const {
    multiply(rows, stride, count, sums, step_);
  }
  // One row, whose `columns` increase.
  void multiply_sparse(const T* values, const int64_t* columns, size_t count, T* sums) const;
  // These complete the sums of either, in this order.
  void add_tables(Columns<int32_t> codes, size_t count, T* sums) const;
  void add_bias(size_t count, T* sums, size_t step) const;

 private:
  size_t features_, width_, step_;
  // With few outputs and many features, vectors run along the features, and each output has its
  // weights side by side. Otherwise they run along the outputs, in panels of kPadding bytes.
  bool along_features_;
  bool skips_zeros_;  // in a row that comes alone
  Isa isa_;
  std::vector<T> storage_;
  T *weights_, *tables_;              // in `storage_`
  std::vector<size_t> table_starts_;  // the bias is row 0
};

}  // namespace ortcy::rows
