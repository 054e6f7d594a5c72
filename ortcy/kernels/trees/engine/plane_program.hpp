// A forest as operations on bit planes. A plane is one vector, with one bit for each row of a
// block.
//
// 1. Each feature's values are ranked among its cuts. A rank has a high and a low digit, each with
//    a plane for every value, and for a cut whose own digits are h and l
//        above the cut = (high > h) | ((high >= h) & (low > l))
//    Any other test (a set; a cut that sends NaN the other way) is derived from those.
// 2. With a tree's leaves numbered from the low side, let reach[m] be the rows whose leaf is m or
//    later. A branch over the leaves [first, end), whose high child starts at `middle`, gives
//        reach[middle] = reach[end] | (reach[first] & test)
//    which is one operation a branch, whatever the tree's shape.
// 3. Bit k of the Gray code of a row's leaf is the XOR of reach[m] over the m that have k trailing
//    zeros. Transposed, those planes give each row's index into the tree's table of payloads.
//
// In a tree that is nearly full, a leaf's index is instead its path, with one bit for each level.
// The rows that get to a branch are split between its children, and those that go high are added to
// the level's bit. That needs more operations, but the lowest levels stay in registers.
//
// plane_program.cpp follows four rows through these steps.
#pragma once

#include <optional>
#include <utility>

#include "trees/engine/method.hpp"

namespace ortcy::trees {

// Consecutive trees whose planes can be numbered in 16 bits.
template <class T>
struct PlaneStage {
  using Key = KeyOf<T>;
  using PlaneIndex = uint16_t;

  static constexpr size_t kMaxLeaves = 2048;
  // A Branch holds its indices into `reach` times this. An x86 address multiplies by at most 8,
  // which then still gives the offset of a vector of up to 64 bytes.
  static constexpr size_t kPlaceScale = 8;
  // Lookups load whole vectors, past the end of a small table.
  static constexpr size_t kTablePadding = 32;
  // The planes of so many branches ahead are prefetched, and `branches` has that many spare ones.
  static constexpr size_t kBranchesAhead = 16;
  static constexpr size_t kTwigDepth = 3;

  // The rows that go high: plane `low`, or, with digits, planes `high + 1 | (high & low)`. Planes 0
  // and 1 hold all rows and none, so a `high` of 0 leaves plane `low` as it is.
  struct Test {
    PlaneIndex low, high;

    bool operator<(const Test& other) const {
      return std::pair(low, high) < std::pair(other.low, other.high);
    }
  };

  // Plane `first_plane + k` holds the rows above cut k or, in a stage that keeps digits, those
  // whose low digit is above k. The planes "high >= h" then follow, for h from 0.
  struct Column {
    typename Splits<T>::Source source;
    uint32_t cut_count;
    uint32_t levels;  // of the search tree, whose level d starts at search[first_cut + 2^d]
    uint32_t first_cut;
    uint32_t first_plane;
    // With digits, the rows that are NaN, if some cut sends them low. The high planes then follow a
    // second time, without those rows.
    std::optional<Test> missing{};

    uint32_t low_bits() const { return (levels + 1) / 2; }
    uint32_t low_planes() const { return 1u << low_bits(); }
    uint32_t high_planes() const { return (1u << levels / 2) + 1; }
    uint32_t digit_planes() const { return low_planes() + high_planes() * (missing ? 2 : 1); }
  };

  // Its first eight bytes are read as one word.
  struct Branch {
    uint16_t first, middle, end;  // as in step 2 above, times kPlaceScale
    Test test;
  };
  static_assert(offsetof(Branch, test) == 6);

  // In a full tree, `reach[n]` holds the rows that get to node n, whose children are 2n and 2n + 1.
  struct Fork {
    Test test;
    uint16_t place;  // n, times kPlaceScale
    uint16_t bit;
  };
  // The last levels below node n of a full tree, in preorder.
  struct Twig {
    Test tests[(1 << kTwigDepth) - 1];
    uint32_t place;
  };

  // A symmetric tree has one branch a level, whose test is itself a bit of the index. A full one
  // has forks in place of branches, and twigs.
  enum class Form : uint8_t { Any, Symmetric, Full };
  struct Tree {
    uint16_t branch_count, twig_count;
    uint8_t index_bits;
    Form form;
  };

  static size_t table_size(size_t index_bits) {
    return size_t(1) << std::max<size_t>(index_bits, 4);
  }

  size_t first_tree = 0;
  // Where few branches share a cut, as in a random forest, a plane for each cut would cost more
  // than each branch's combining the digits, and would not stay in the cache.
  bool keeps_digits = false;
  size_t plane_count = 0;
  std::vector<Column> columns;
  std::vector<Key> search;
  // The last planes are each the XOR of the next `term_counts[i]` tests that `terms` lists.
  std::vector<uint32_t> term_counts;
  std::vector<Test> terms;
  std::vector<Tree> trees;
  std::vector<Branch> branches;  // tree by tree, parents first
  std::vector<Fork> forks;       // likewise
  std::vector<Twig> twigs;
  std::vector<Key> payloads;  // tree by tree, a table each
};

// Splits the forest into stages. Empty if some tree is too large for this method.
template <class T>
std::optional<std::vector<PlaneStage<T>>> plan_stages(const Outline<T>& outline);

}  // namespace ortcy::trees
