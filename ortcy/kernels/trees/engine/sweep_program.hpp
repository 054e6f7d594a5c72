// Scores one row against 64 small trees at once. A vector holds one byte for each tree.
//
// The row is first turned into byte columns, each the rank of a feature among up to 255 cuts. Then
// come the steps. Each gives every tree one of its branches, parents before children. A tree's
// state is the number of the last step at which the row went high, or 0. A branch knows the state
// of the rows that reach it, and acts only on that state. The final state names the leaf:
//
//   step 1, branch A:  if state == 0 and x > 3, state = 1      A -low-> leaf of state 0
//   step 2, branch B:  if state == 1 and y > 5, state = 2      A -high-> B -low-> leaf of state 1
//                                                              A -high-> B -high-> leaf of state 2
//
// All branches of a step read one window of 32 columns, which is as far as two byte shuffles reach.
// A tree whose next branches all lie in other windows does nothing in that step.
//
// A feature with sets has a window of its own, filled with the highest rank. A step on it has one
// line of cuts for each category, and the row uses its own category's line. There the cut is low
// for the trees whose set holds that category, so just those go high.
//
// Where all 64 trees are symmetric, a step instead sets the bit of its level in the state.
#pragma once

#include <optional>

#include "trees/engine/method.hpp"

namespace ortcy::trees {

template <class T>
struct SweepProgram {
  using Key = KeyOf<T>;
  static constexpr size_t kTrees = 64;
  static constexpr size_t kWindow = 32;
  static constexpr size_t kMaxWindows = 64;
  // Ranks are found in two rounds of this many comparisons.
  static constexpr size_t kFanOut = 16;
  static constexpr size_t kMaxCuts = kFanOut * kFanOut - 1;

  // A shuffle gives 0 where the top bit is set, so that bit picks the half of the window.
  static int8_t to_selector(size_t column) {
    return static_cast<int8_t>(column % 16 | (column & 16) << 3);
  }
  // Ranks are shifted into signed bytes, for only those compare in one instruction.
  static int8_t to_byte(size_t rank) { return static_cast<int8_t>(int(rank) - 128); }

  struct alignas(64) Cuts {
    Key keys[kFanOut];
  };
  // `cuts[first]` has the last key of each of the Cuts that follow it.
  struct Column {
    int32_t feature;
    uint32_t first;
    Key missing_key;
  };
  struct alignas(64) Line {
    int8_t bytes[kTrees];
  };
  // A step's lines, from `first_line` on: each tree's column, as a selector; the state that its
  // branch acts on or, if symmetric, the bit to set; the highest rank that goes low.
  enum { kColumnLine, kStateLine, kCutLine };
  struct Step {
    uint32_t first_line;
    uint32_t window;
  };
  struct Group {
    uint32_t step_count;
    uint32_t state_count;
    bool symmetric;
  };

  size_t tree_count = 0;
  std::vector<Categories<T>> categories;  // one for each of the first windows
  std::vector<Column> columns;            // those of the other windows
  std::vector<Cuts> cuts;
  std::vector<Group> groups;
  std::vector<Step> steps;  // group by group
  std::vector<Line> lines;
  std::vector<Key> payloads;  // group by group: kTrees x state_count
};

// Empty if the forest needs too many windows or lines, or more steps than a byte counts.
template <class T>
std::optional<SweepProgram<T>> plan_sweep(const Outline<T>& outline);

}  // namespace ortcy::trees
