// The sizes that bound the memory of explanations. docs/limits.md states them.
#pragma once

#include <cstddef>

#include "common/refuse.hpp"

namespace ortcy::shap {

// Past these, a forest is refused.
inline constexpr size_t kMostBranches = size_t(1) << 24;
inline constexpr size_t kMostPairs = size_t(1) << 21;
inline constexpr size_t kMostPairsOnPaths = size_t(1) << 26;
inline constexpr size_t kMostBackgroundBytes = size_t(2) << 30;
inline constexpr size_t kMostScratchBytes = size_t(1) << 30;
inline constexpr size_t kMostRowValues = size_t(1) << 27;

// Past this, the remaining trees get no tables, and are slower.
inline constexpr size_t kMostTableBytes = size_t(128) << 20;

inline void check_branch_count(size_t count) {
  if (count > kMostBranches)
    refuse("its trees have over ", kMostBranches, " branches, counted once for each output");
}

}  // namespace ortcy::shap
