// A forest laid out so that one step of a walk is a comparison and an addition, with no branch.
#pragma once

#include "trees/engine/method.hpp"

namespace ortcy::trees {

enum class SetForm { None, Chain, Bitmap };

// A row is read as columns, and a node moves on by `delta + (bound < column's key)`: its two
// children are neighbours.
//
//   Column 0 has the lowest key. A leaf reads it with a delta of 0, and so stays where it is.
//   An ordered column has a feature's key, with NaN at one end.
//
// In a forest with sets, each column also has a mask, and all sets take one of two forms:
//
//   Chain: a category column covers kCategoriesPerColumn categories. It has the key 1, and a mask
//   with the bit of the row's category, or no bit if it covers another range. A set has a node for
//   each column in which it has members, whose bound has their bits. So `(bound & mask) < 1` takes
//   a member to the first child and others to the second.
//   Bitmap: a feature has one column, whose key is the row's category. A set has one node, whose
//   bound is where its bits start in `bitmaps`, and is above any category. Members go second.
template <class T>
struct WalkLayout {
  using Key = KeyOf<T>;
  // Unsigned, because that comparison leaves a carry, which the addition takes for free.
  using Word = std::make_unsigned_t<Key>;
  static constexpr size_t kCategoriesPerColumn = std::numeric_limits<Word>::digits;

  static Word to_word(Key key) { return Word(key) ^ Word(kLowestKey<T>); }

  template <class Index>
  struct Node {
    Word bound;  // or a leaf's payload
    std::make_unsigned_t<Index> column;
    Index delta;
  };

  struct Input {
    int32_t feature;
    Key missing_key;
  };

  struct CategoryColumns {
    Categories<T> categories;
    size_t first_column;
  };

  explicit WalkLayout(const Outline<T>& outline);

  std::vector<Input> inputs{{}};  // column 0 and the ordered ones
  std::vector<CategoryColumns> categories;
  SetForm set_form = SetForm::None;
  std::vector<uint64_t> bitmaps;
  size_t column_count = 0;

  std::vector<Node<int32_t>> nodes;
  std::vector<uint32_t> roots;
};

}  // namespace ortcy::trees
