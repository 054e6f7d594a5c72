// What stands between counts and a model: steps that keep 0 at 0, and the product with a matrix.
#pragma once

#include <string>

#include "text/row.hpp"
#include "text/selection.hpp"

namespace ortcy::text {

// Each step but the logarithm rounds exactly as onnxruntime's dense operator does, so that a
// forest that follows takes the same branches.
class Step {
 public:
  // FORMAT.md lists the names. `factors` and `columns` are the step's operand, if it has
  // one; `width` is that of the rows which it gets. Throws std::invalid_argument.
  Step(const std::string& name, std::vector<float> factors, const std::vector<int64_t>& columns,
       size_t width);

  size_t output_width() const { return output_width_; }
  // `add_up` takes time in proportion to its values, so it may only see counts.
  bool needs_counts() const { return kind_ == Kind::AddUp; }
  void apply(Row<float>& row) const;

 private:
  enum class Kind { Multiply, Divide, AddUp, Above, NonZero, LogOfOnePlus, L1, L2, Select };

  Kind kind_;
  size_t output_width_;
  std::vector<float> factors_;  // one, or one for each column
  Selection selection_;
};

// out = row @ matrix + bias, summed in double. `matrix` has `outputs` columns; `bias` may be null.
template <class T>
void multiply(const Row<T>& row, const T* matrix, size_t outputs, const float* bias, T* out);

}  // namespace ortcy::text
