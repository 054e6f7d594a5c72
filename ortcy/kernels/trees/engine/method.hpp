// One way to score rows. All methods give the same bits, so the engine may pick by speed alone.
#pragma once

#include <cmath>
#include <memory>

#include "trees/engine/leaves.hpp"

namespace ortcy::trees {

// The most rows that a method takes in one call.
inline constexpr size_t kBlockRows = 512;

template <class T>
struct RowSpan {
  const T* data;
  size_t stride;
  size_t count;

  const T* operator[](size_t row) const { return data + row * stride; }
  RowSpan slice(size_t first, size_t most) const {
    return {(*this)[first], stride, std::min(most, count - first)};
  }
};

// The trees, with a payload for each leaf. Their layout does not depend on the type of the sums.
template <class T>
struct Outline {
  const Splits<T>& splits;
  const std::vector<KeyOf<T>>& payloads;
};

// What a method is built from. Only `leaves` outlives the building, and so may be referred to.
template <class T, class S = T>
struct Blueprint : Outline<T> {
  const Leaves<T, S>& leaves;
};

// An estimate. Its ends differ where the time depends on the paths that rows take.
struct Cycles {
  double low, high = low;

  double likely() const { return std::cbrt(low * low * high); }
};

template <class T, class S = T>
class Method {
 public:
  virtual ~Method() = default;
  virtual Cycles cost(size_t rows) const = 0;
  virtual void score(RowSpan<T> rows, S* scores) const = 0;
};

template <class T, class S = T>
using Methods = std::vector<std::shared_ptr<const Method<T, S>>>;

// A method whose lowest estimate is above this will not beat all of `methods`.
template <class T, class S>
double plausible_cycles(const Methods<T, S>& methods, size_t rows) {
  constexpr double kErrorOfEstimates = 2.5;
  double least = std::numeric_limits<double>::infinity();
  for (const auto& method : methods) least = std::min(least, method->cost(rows).high);
  return kErrorOfEstimates * least;
}

// Follows each row's path, several paths at a time. Takes any forest.
template <class T, class S>
void add_walks(const Blueprint<T, S>& blueprint, Methods<T, S>& methods);

// Skips the branches that read absent values. Adds nothing unless those lead down long paths.
template <class T, class S>
void add_shortcuts(const Blueprint<T, S>& blueprint, Methods<T, S>& methods);

// Evaluates a branch of 64 trees at once, row by row. Adds nothing unless the trees are small, and
// it may beat `methods`.
template <class T, class S>
void add_sweep(const Blueprint<T, S>& blueprint, Isa isa, Methods<T, S>& methods);

// Evaluates every branch for hundreds of rows at once. Adds nothing if the trees are too large for
// that, or if it cannot beat `methods`.
template <class T, class S>
void add_bit_planes(const Blueprint<T, S>& blueprint, Isa isa, Methods<T, S>& methods);

// Scores the first levels of lopsided trees by those two, and leaves the rows that go deeper to the
// first of `methods`.
template <class T, class S>
void add_crowns(const Blueprint<T, S>& blueprint, Isa isa, Methods<T, S>& methods);

}  // namespace ortcy::trees
