// A forest laid out so that one step of a walk is a comparison and an addition, with no branch.
#pragma once

#include "trees/engine/categories.hpp"
#include "trees/engine/method.hpp"

namespace ortcy::trees {

// A row is first turned into columns, and a node moves on by `delta + (bound < column's key)`:
// its two children are neighbours.
//
//   Column 0 has the lowest key. A leaf reads it with a delta of 0, and so stays where it is.
//   An ordered column has a feature's key, with NaN at one end.
//   A category column covers kCategoriesPerColumn categories. It has the key 1, and a mask with the
//   bit of the row's category, or no bit if it covers another range. A node's bound has the bits of
//   its set, so `(bound & mask) < 1` takes a member to the first child and others to the second.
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

  struct CategoryColumns {
    Categories<T> categories;
    size_t first_column;
  };

  explicit WalkLayout(const Blueprint<T>& blueprint);

  // Ordered columns, which follow column 0.
  std::vector<int32_t> features;
  std::vector<Key> missing_keys;
  std::vector<CategoryColumns> categories;
  size_t column_count = 0;

  std::vector<Node<int32_t>> nodes;
  std::vector<uint32_t> roots;
};

}  // namespace ortcy::trees
