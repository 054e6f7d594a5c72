// Runs an ensemble on any kind of input: feeds the engine, and hands its sums to the head.
#pragma once

#include <memory>
#include <variant>

#include "common/columns.hpp"
#include "sparse/encoding.hpp"
#include "trees/head.hpp"

namespace ortcy::trees {

template <class Element>
struct DenseRows {
  const Element* values;
  size_t columns;
};

// Checked rows in compressed form. An absent entry is 0.
template <class Element>
struct CompressedRows {
  const int64_t *offsets, *columns;
  const Element* values;
};

// In onnx-extended's encoding an absent entry is missing.
using AnyRows =
    std::variant<DenseRows<float>, DenseRows<double>, DenseRows<int32_t>, DenseRows<int64_t>,
                 CompressedRows<float>, CompressedRows<double>, sparse::Entries>;

class Scorer {
 public:
  // `ensemble` must be valid. `kind` shows which alternative every later input will be.
  static std::shared_ptr<const Scorer> create(Ensemble ensemble, const AnyRows& kind);
  virtual ~Scorer() = default;

  size_t min_columns() const { return min_columns_; }
  size_t score_columns() const { return score_columns_; }
  size_t block_rows() const { return block_rows_; }

  // Answers for `count` rows from `first`, at most `block_rows()`. Safe from many threads.
  virtual void predict(const AnyRows& rows, size_t first, size_t count, Answers answers) const = 0;
  // The same for a scorer of DenseRows, whose input has any layout and type. Each value is first
  // converted to the element of those rows.
  virtual void predict_matrix(const Matrix& matrix, size_t first, size_t count,
                              Answers answers) const = 0;

 protected:
  size_t min_columns_ = 0, score_columns_ = 0, block_rows_ = 0;
};

}  // namespace ortcy::trees
