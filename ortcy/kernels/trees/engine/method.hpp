// One way to score rows. All methods give the same bits, so the engine may pick by cost alone.
#pragma once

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

// What a method is built from. Only `leaves` outlives the building, and so may be referred to.
template <class T>
struct Blueprint {
  const Splits<T>& splits;
  const Leaves<T>& leaves;
  const std::vector<KeyOf<T>>& payloads;
};

template <class T>
class Method {
 public:
  virtual ~Method() = default;
  // An estimate of the cycles that so many rows take.
  virtual double cost(size_t rows) const = 0;
  virtual void score(RowSpan<T> rows, T* scores) const = 0;
};

// Follows each row's path, several paths at a time. Takes any forest.
template <class T>
std::unique_ptr<Method<T>> make_walk(const Blueprint<T>& blueprint);

// Evaluates a branch of 64 trees at once, row by row. Null unless the trees are small.
template <class T>
std::unique_ptr<Method<T>> make_sweep(const Blueprint<T>& blueprint, Isa isa);

// Evaluates every branch for hundreds of rows at once. Null if the trees are too large for that.
template <class T>
std::unique_ptr<Method<T>> make_bit_planes(const Blueprint<T>& blueprint, Isa isa);

}  // namespace ortcy::trees
