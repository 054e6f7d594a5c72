// Scores rows with a forest, by the fastest method for its shape and for the number of rows.
#pragma once

#include <cstddef>
#include <memory>

#include "common/isa.hpp"
#include "trees/forest.hpp"

namespace ortcy::trees {

// How a target combines its weights, in tree order. It starts at 0 for Sum, at +infinity for Min
// and at -infinity for Max.
enum class Aggregate { Sum, Min, Max };

// Compares in T and adds in S, as `Forest` does.
template <class T, class S = T>
class Engine {
 public:
  // `forest` must be valid: every index in range, and no cycle.
  Engine(Forest<T, S> forest, Aggregate aggregate, Isa isa);
  ~Engine();

  // How many rows to hand to one call of `score`, or to one thread, for full speed.
  size_t block_rows() const;

  // Reads `count` rows that lie `stride` elements apart, each wider than the highest feature, and
  // writes count x target_count scores. Their bits depend on neither `count` nor the instruction
  // set. Safe from many threads; scratch memory is per thread, and does not grow with `count`.
  void score(const T* rows, size_t stride, size_t count, S* scores) const;

 private:
  struct Parts;
  std::unique_ptr<const Parts> parts_;
};

}  // namespace ortcy::trees
