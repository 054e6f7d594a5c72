// A tree ensemble in the one form that every reader produces and the engine consumes.
#pragma once

#include <cstdint>
#include <vector>

namespace ortcy::trees {

// A branch is true if `x <mode> threshold` holds under IEEE rules, or if x is NaN and the mode
// carries kMissingGoesTrue. Member asks whether x is in a set; MemberTruncated, whether trunc(x)
// is.
enum Mode : uint8_t { kLeq, kLt, kGte, kGt, kEq, kNeq, kMember, kMemberTruncated };
inline constexpr uint8_t kModeMask = 7;
inline constexpr uint8_t kMissingGoesTrue = 8;

// A branch's index, or the complement (~) of a leaf's.
using Link = int32_t;

// Indexes a table with one entry for all leaves, and then one for each branch. Which of the two a
// link is cannot be predicted, so this takes no jump.
inline uint32_t entry_of(Link link) { return uint32_t((link | link >> 31) + 1); }

// Branches may be shared, within a tree or between trees, but form no cycle. T is float or double.
template <class T>
struct Branches {
  std::vector<Link> roots;

  std::vector<int32_t> features;
  std::vector<uint8_t> modes;
  std::vector<T> thresholds;
  std::vector<Link> true_children;
  std::vector<Link> false_children;

  // The k-th branch with a set, in index order, owns members[set_offsets[k]] up to [k + 1].
  std::vector<uint32_t> set_offsets{0};
  std::vector<T> members;
};

// The branches compare in T, and the leaves are added in S, which is at least as wide.
template <class T, class S = T>
struct Forest : Branches<T> {
  // Leaf i owns the targets and weights from leaf_offsets[i] up to [i + 1]; there may be none.
  std::vector<uint32_t> leaf_offsets{0};
  std::vector<int32_t> leaf_targets;
  std::vector<S> leaf_weights;
  int32_t target_count = 1;
};

}  // namespace ortcy::trees
